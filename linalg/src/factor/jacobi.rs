//! Jacobi's rotations, one-sided and two-sided, for matrices whose largest entry is near 1.
//!
//! Unlike a reduction to two diagonals, they never add a large row to a small one. So they find small values to their own
//! precision, however the matrix is scaled: Demmel and Veselić, "Jacobi's method is more accurate than QR" (1992).

use super::prelude::*;
use crate::mat::long::in_blocks;

/// Under ten sweeps are usual.
const MOST_SWEEPS: u32 = 60;

/// A matrix, the product of the rotations that its rows have had, and the items that the last sweep changed.
type Rotated<T, P, L> = (Mat<T, P, L>, Option<Mat<T, P, P>>, Mask<T>);

/// It takes `(x, y)` to `(cos x + sin y, cos y - conj(sin) x)` in the items that are `askew`.
#[derive(Clone, Copy)]
struct Rotation<T: Field> {
    cos: T::Real,
    sin: T,
    askew: Mask<T>,
}

#[lanewise]
impl<T: Field> Rotation<T> {
    /// The smaller rotation that diagonalises `[[first, off], [conj(off), second]]`, and what it adds to `first`.
    fn diagonalising(first: T::Real, second: T::Real, off: T, askew: Mask<T>) -> (Self, T::Real) {
        let half_gap = (first - second) * 0.5;
        let (_, down) = (half_gap.abs() + off.abs1()).binade();
        let (half_gap, near_one) = (half_gap * down, off.scale(down));
        let square = near_one.abs_squared();
        let across = half_gap + half_gap.mul_add(half_gap, square).sqrt().copysign(half_gap);
        let length = across.mul_add(across, square).sqrt().copysign(half_gap);
        let rotation = Self { cos: across / length, sin: near_one.map_parts(|part| part / length), askew };
        (rotation, (near_one * off.conj()).re() / across)
    }

    fn apply(self, x: T, y: T) -> (T, T) {
        let rotated = (self.sin.mul_add(y, x.scale(self.cos)), (-self.sin.conj()).mul_add(x, y.scale(self.cos)));
        select(self.askew, rotated, (x, y))
    }

    fn apply_to_rows<P: Dim, L: Dim>(self, matrix: &mut Mat<T, P, L>, upper: usize, lower: usize) {
        let (x, y) = matrix.two_rows_mut(upper, lower);
        for j in 0..x.len() {
            (x[j], y[j]) = self.apply(x[j], y[j]);
        }
    }
}

#[lanewise]
impl<T: Field, P: Dim, L: Dim> Mat<T, P, L> {
    /// Makes the rows orthogonal in the `wanted` items, but for those no longer than `floor`. Hestenes, "Inversion of
    /// matrices by biorthogonalization and related results" (1958).
    pub(super) fn orthogonalise_rows(&self, wanted: Mask<T>, floor: T::Real, with_product: bool) -> Rotated<T, P, L> {
        // As high as squares allow, which leaves the most room for short rows.
        let headroom = (self.rows() * self.cols()).next_power_of_two().ilog2() / 2 + 4;
        let lift = 1.0 / (T::Real::MIN_POSITIVE.sqrt() * (1_u64 << headroom) as f64);
        let floor = (floor * lift).powi(2).max((T::Real::MIN_POSITIVE / T::Real::EPSILON).into());
        let tolerance = T::Real::EPSILON * (self.cols().min(256) as f64 + 2.0).sqrt();

        let (rows, product, pending) =
            rotate_pairs(self.scale(lift.into()), wanted, with_product, |a, upper, lower| {
                let (x, y) = (a.row(upper), a.row(lower));
                let zeros = (T::zero(), T::zero(), T::zero());
                let add_terms = |j: usize, (xx, yy, xy): (T, T, T)| {
                    (x[j].mul_add(x[j].conj(), xx), y[j].mul_add(y[j].conj(), yy), x[j].mul_add(y[j].conj(), xy))
                };
                let (first, second, overlap) =
                    in_blocks(zeros, zeros, 0..x.len(), add_terms, |a, b| (a.0 + b.0, a.1 + b.1, a.2 + b.2));
                let (first, second) = (first.re(), second.re());
                let askew = wanted & first.min(second).gt(floor) & is_coupled(first, second, overlap, tolerance);
                if !askew.maybe() {
                    return None;
                }
                let (rotation, _) = Rotation::diagonalising(first, second, overlap, askew);
                rotation.apply_to_rows(a, upper, lower);
                Some(rotation)
            });
        (rows.scale((1.0 / lift).into()), product, pending)
    }
}

#[lanewise]
impl<T: Field, N: Dim> Mat<T, N, N> {
    /// Brings the eigenvalues of a Hermitian matrix onto the diagonal in the `wanted` items, and leaves the rest of
    /// the lower triangle negligible. It does not look at the upper one.
    pub(super) fn rotate_to_diagonal(self, wanted: Mask<T>, with_product: bool) -> Rotated<T, N, N> {
        rotate_pairs(self, wanted, with_product, |a, p, q| {
            let (first, second, off) = (a[(p, p)].re(), a[(q, q)].re(), a[(q, p)].conj());
            let askew = wanted & is_coupled(first.abs(), second.abs(), off, T::Real::EPSILON / 2.0);
            if !askew.maybe() {
                return None;
            }
            let (rotation, change) = Rotation::diagonalising(first, second, off, askew);
            let diagonal = select(askew, (first + change, second - change), (first, second));
            (a[(p, p)], a[(q, q)]) = (T::from_real(diagonal.0), T::from_real(diagonal.1));
            a[(q, p)] = select::<T>(askew, T::zero(), a[(q, p)]);
            for j in 0..a.order() {
                if j != p && j != q {
                    let mirrored = |i: usize, entry: T| if i < j { entry.conj() } else { entry };
                    let (upper, lower) = ((p.max(j), p.min(j)), (q.max(j), q.min(j)));
                    let (x, y) = rotation.apply(mirrored(p, a[upper]), mirrored(q, a[lower]));
                    (a[upper], a[lower]) = (mirrored(p, x), mirrored(q, y));
                }
            }
            Some(rotation)
        })
    }
}

/// Whether `off` matters beside the geometric mean of the two entries on the diagonal.
#[lanewise]
fn is_coupled<T: Field>(first: T::Real, second: T::Real, off: T, tolerance: f64) -> Mask<T> {
    off.abs1().gt((first.sqrt() * tolerance).mul_add(second.sqrt(), T::Real::MIN_POSITIVE.into()))
}

/// Calls `rotate` on each pair of rows in turn, until it has changed no item for a whole sweep.
#[lanewise]
fn rotate_pairs<T: Field, P: Dim, L: Dim>(
    matrix: Mat<T, P, L>,
    wanted: Mask<T>,
    with_product: bool,
    rotate: impl Fn(&mut Mat<T, P, L>, usize, usize) -> Option<Rotation<T>> + Sync,
) -> Rotated<T, P, L> {
    let count = matrix.dims().0;
    let mut state = (matrix, if with_product { Some(Mat::identity(count, count)) } else { None }, wanted);
    let sweep = |(matrix, product, changed): &mut Rotated<T, P, L>, _| {
        *changed = Mask::<T>::from(false);
        for upper in 0..count.get() {
            for lower in upper + 1..count.get() {
                let Some(rotation) = rotate(matrix, upper, lower) else { continue };
                if let Some(product) = product {
                    rotation.apply_to_rows(product, upper, lower);
                }
                *changed = *changed | rotation.askew;
            }
        }
    };
    repeat(MOST_SWEEPS, &mut state, |state| state.2, sweep);
    state
}
