//! The least-squares solution of least norm, for any rank, by one-sided Jacobi rotations: Hestenes, "Inversion of
//! matrices by biorthogonalization and related results" (1958).
//!
//! Rotating the equations until their rows are orthogonal needs no singular vectors, and is little code.

use super::prelude::*;

/// Under ten sweeps are usual.
const MOST_SWEEPS: u32 = 60;

/// The matrix, the right-hand sides, and the items that the last sweep changed.
type Equations<T, P, N, K> = (Mat<T, P, N>, Mat<T, P, K>, Mask<T>);

#[lanewise]
impl<T: Field, M: Dim, N: Dim> Mat<T, M, N> {
    /// The Moore-Penrose pseudo-inverse, in which singular values up to `cutoff` times the largest count as zero.
    ///
    /// It fails with `NotFinite`, or in theory `NotConverged`.
    pub fn pseudo_inverse(self, cutoff: T::Real) -> Checked<Mat<T, N, M>> {
        let ((rows, cols), is_tall) = (self.dims(), self.rows() > self.cols());
        let (long, short) = (Longer(rows, cols), Shorter(rows, cols));
        // The pseudo-inverse of the transpose is the transpose of the pseudo-inverse.
        let mut wide = Mat::from_fn(short, long, |i, j| if is_tall { self[(j, i)] } else { self[(i, j)] });
        let down = wide.normalise()?.recip();
        let x = wide.least_norm(Mat::identity(short, short), cutoff)?;
        Mat::from_fn(cols, rows, |i, j| if is_tall { x[(j, i)] } else { x[(i, j)] }.scale(down))
    }

    /// The pseudo-inverse times `rhs`, for a matrix that is not tall, and whose largest singular value is not far
    /// above 1.
    pub(crate) fn least_norm<K: Dim>(self, rhs: Mat<T, M, K>, cutoff: T::Real) -> Checked<Mat<T, N, K>> {
        let ((count, len), sides) = (self.dims(), rhs.dims().1);
        // Shorter rows than this are dropped in the end, and too short to change the others.
        let noise = cutoff.min(T::Real::from(T::Real::EPSILON));
        let floor = (noise * noise).max(T::Real::from(T::Real::MIN_POSITIVE / T::Real::EPSILON));
        let mut state = (self, rhs, Mask::<T>::from(true));
        let converged = repeat(MOST_SWEEPS, &mut state, |state| state.2, |state, _| sweep(state, floor));
        require(converged, Failure::NotConverged)?;

        let (a, b, _) = state;
        let squares = Mat::from_fn(count, Const::<1>, |i, _| inner(a.row(i), a.row(i)).re());
        let mut least = floor;
        for i in 0..count.get() {
            least = least.max(squares[i] * (cutoff * cutoff));
        }
        let mut x = Mat::zeros(len, sides);
        for i in 0..count.get() {
            let (kept, shrink) = (squares[i].gt(least), squares[i].sqrt().recip());
            for k in 0..sides.get() {
                let along = b[(i, k)].scale(shrink);
                for j in 0..len.get() {
                    x[(j, k)] = select::<T>(kept, a[(i, j)].conj().scale(shrink).mul_add(along, x[(j, k)]), x[(j, k)]);
                }
            }
        }
        x
    }
}

/// `x · conj(y)`.
#[lanewise]
fn inner<T: Field>(x: &[T], y: &[T]) -> T {
    let mut sum = T::zero();
    for j in 0..x.len() {
        sum = x[j].mul_add(y[j].conj(), sum);
    }
    sum
}

/// Makes each pair of rows orthogonal in turn, unless one has a square below `floor`.
#[lanewise]
fn sweep<T: Field, P: Dim, N: Dim, K: Dim>((a, b, changed): &mut Equations<T, P, N, K>, floor: T::Real) {
    let tolerance = T::Real::EPSILON.powi(2) * (a.cols() + 2) as f64;
    *changed = Mask::<T>::from(false);
    for lower in 1..a.rows() {
        for upper in 0..lower {
            let (x, y) = a.two_rows_mut(upper, lower);
            let (mut first, mut second, mut overlap) = (T::zero(), T::zero(), T::zero());
            for j in 0..x.len() {
                first = x[j].mul_add(x[j].conj(), first);
                second = y[j].mul_add(y[j].conj(), second);
                overlap = x[j].mul_add(y[j].conj(), overlap);
            }
            let (long_enough, (_, down)) = (first.re().min(second.re()).gt(floor), (first.re() + second.re()).binade());
            let (first, second, overlap) = (first.re() * down, second.re() * down, overlap.scale(down));
            let square = overlap.abs_squared();
            let askew =
                long_enough & square.gt((first * second).mul_add(tolerance.into(), T::Real::MIN_POSITIVE.into()));
            if askew.maybe() {
                let half_gap = (first - second) * 0.5;
                let across = half_gap.abs() + half_gap.mul_add(half_gap, square).sqrt();
                let shrink = across.mul_add(across, square).sqrt().recip();
                let (cos, sin) = (across * shrink, overlap.scale(shrink.copysign(half_gap)));
                for (x, y) in [(x, y), b.two_rows_mut(upper, lower)] {
                    for j in 0..x.len() {
                        let turned = (sin.mul_add(y[j], x[j].scale(cos)), (-sin.conj()).mul_add(x[j], y[j].scale(cos)));
                        (x[j], y[j]) = select(askew, turned, (x[j], y[j]));
                    }
                }
                *changed = *changed | askew;
            }
        }
    }
}
