//! Least squares over any number of equations, which are folded into a small system as they are read.
//!
//! `P` is the shorter side of the matrix throughout.

use crate::factor::prelude::*;
use crate::factor::pseudo_inverse::Cutoff;
use crate::factor::scaling::largest;
use crate::mat::{Rows, Sweep};
use opsmith_kernels::__private::{Refusal, refuse};
use opsmith_rules::rank::ENTRY_NOISE;

#[lanewise]
impl<T: Field, M: Dim, N: Dim> Rows<T, M, N> {
    /// Minimises `|self * x - rhs|² + ridge * |x|²` through the Cholesky factor of the smaller Gram matrix.
    pub(super) fn solve_normal_equations<P: Dim, K: Dim>(
        &self,
        rhs: &Rows<T, M, K>,
        ridge: T::Real,
        (short, cols, sides): (P, N, K),
    ) -> Checked<Mat<T, N, K>> {
        let mut wide = if short.get() < cols.get() { Some(self.to_mat()) } else { None };
        let mut ridges = Mat::from_fn(short, Const::<1>, |_, _| ridge);
        let (mut gram, right) = if let Some(a) = &mut wide {
            let (mut gram, mut b) = (Mat::zeros(short, short), rhs.to_mat());
            for i in 0..short.get() {
                // The solution for the Gram matrix of short rows overflows long before `x` does.
                let (_, down) = largest(a.row(i)).max(ridge.abs().sqrt()).binade();
                for row in [a.row_mut(i), b.row_mut(i)] {
                    for entry in row {
                        *entry = entry.scale(down);
                    }
                }
                ridges[i] = ridge * down * down;
                for j in 0..i + 1 {
                    for k in 0..cols.get() {
                        gram[(i, j)] = a[(i, k)].mul_add(a[(j, k)].conj(), gram[(i, j)]);
                    }
                }
            }
            (gram, Mat::from_fn(short, sides, |i, k| b[(i, k)]))
        } else {
            let start = (Mat::zeros(short, short), Mat::zeros(short, sides));
            (self, rhs).fold(start, |(mut gram, mut right), (a, b)| {
                unrolled(short, |i| {
                    add_multiple(&mut gram.row_mut(i)[..=i], a[i].conj(), a.entries());
                    add_multiple(right.row_mut(i), a[i].conj(), b.entries());
                });
                (gram, right)
            })
        };
        let mut is_normal = Mask::<T>::from(true);
        unrolled(short, |i| {
            gram[(i, i)] += T::from_real(ridges[i]);
            is_normal = is_normal & gram[(i, i)].re().ge(T::Real::MIN_POSITIVE.into());
        });
        // Squares that underflow have lost their digits.
        require(is_normal, Failure::NotPositiveDefinite)?;

        let y = gram.cholesky()?.solve(right);
        let Some(a) = wide else { return Mat::from_fn(cols, sides, |j, k| y[(j, k)]) };
        let mut x = Mat::zeros(cols, sides);
        for j in 0..cols.get() {
            for i in 0..short.get() {
                add_multiple(x.row_mut(j), a[(i, j)].conj(), y.row(i));
            }
        }
        x
    }

    /// The solution of least norm, with the rank that `opsmith_rules::rank` describes.
    pub(super) fn solve_any_rank<P: Dim, K: Dim>(
        &self,
        rhs: &Rows<T, M, K>,
        (short, cols, sides): (P, N, K),
    ) -> Checked<Mat<T, N, K>> {
        if const { has_rules::<T::Real>() } && wants_rules() {
            refuse(Refusal::NotDifferentiable("without the feature `linalg`, least squares for any rank"));
        }
        let (size, finite) = self.fold((T::Real::zero(), Mask::<T>::from(true)), |(size, mut finite), a| {
            for entry in a.entries() {
                finite = finite & entry.is_finite();
            }
            (size.max(largest(a.entries())), finite)
        });
        require(finite, Failure::NotFinite)?;

        let (down, start) = (size.binade().1, (Mat::<T, P, N>::zeros(short, cols), Mat::zeros(short, sides)));
        let (r, right) = (self, rhs).fold(start, |(mut r, mut right), (mut a, mut b)| {
            for entry in a.entries_mut() {
                *entry = entry.scale(down);
            }
            for k in 0..short.get() {
                let (cos, sin, length) = absorbing(r[(k, k)].re(), a[k]);
                r[(k, k)] = T::from_real(length);
                let tails = (&mut r.row_mut(k)[k + 1..], &mut a.entries_mut()[k + 1..]);
                for (x, y) in [tails, (right.row_mut(k), b.entries_mut())] {
                    for j in 0..x.len() {
                        (x[j], y[j]) =
                            (sin.conj().mul_add(y[j], x[j].scale(cos)), (-sin).mul_add(x[j], y[j].scale(cos)));
                    }
                }
            }
            (r, right)
        });
        // Each row has rounded the triangle once, and has left its rows with errors out of all proportion.
        let count = self.count().to_float();
        let cutoff = Cutoff {
            fraction: count.max(T::Real::from(cols.get() as f64)) * f64::EPSILON,
            noise: (count.sqrt() + ENTRY_NOISE) * T::Real::EPSILON,
            has_sound_rows: false,
        };
        // Growing the right-hand sides first could overflow a part that no solution reaches.
        r.least_norm(right.scale(down.min(Ring::one())), cutoff)?.scale(down.max(Ring::one()))
    }
}

#[lanewise]
impl<T: Field, P: Dim, N: Dim> Mat<T, P, N> {
    fn least_norm<K: Dim>(mut self, rhs: Mat<T, P, K>, cutoff: Cutoff<T::Real>) -> Checked<Mat<T, N, K>> {
        let down = self.normalise()?.recip();
        let (v, u) = self.inverse_above(cutoff)?;
        apart::<T::Real, _>(move || {
            // Their product would spread the errors of the least singular value over every direction.
            let x = &v * (&u * &rhs);
            (v * (u * (rhs - self * &x)) + x).scale(down)
        })
    }
}

#[lanewise]
fn add_multiple<T: Field>(sum: &mut [T], factor: T, x: &[T]) {
    let x = &x[..sum.len()];
    for j in 0..sum.len() {
        sum[j] = factor.mul_add(x[j], sum[j]);
    }
}

/// The rotation that moves `entry` of a new row into the `diagonal` of a triangle, and what that becomes.
///
/// If both are zero it exchanges the rows. So a row always ends up in the triangle while that has an empty one.
#[lanewise]
fn absorbing<T: Field>(diagonal: T::Real, entry: T) -> (T::Real, T, T::Real) {
    let square = diagonal.mul_add(diagonal, entry.abs_squared());
    let (length, usable) = (square.sqrt(), square.gt(T::Real::from(T::Real::MIN_POSITIVE / T::Real::EPSILON)));
    let rotation = (diagonal / length, entry.map_parts(|part| part / length), length);
    select(usable, rotation, (T::Real::zero(), T::one(), T::Real::zero()))
}
