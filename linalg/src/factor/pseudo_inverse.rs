//! The pseudo-inverse, for any rank, by one-sided Jacobi rotations. They are little code, and their errors in each row
//! and column are in proportion to its own size, so a short column need not be taken for noise.

use super::prelude::*;
use crate::mat::long::long_sum;
use opsmith_rules::rank::{ENTRY_NOISE, PSEUDO_INVERSE_CUTOFF};

/// Which singular values count as zero.
#[derive(Clone, Copy)]
pub(crate) struct Cutoff<R> {
    /// Those up to this fraction of the largest.
    pub fraction: R,
    /// And those that errors of this fraction of each column's length could explain.
    pub noise: R,
    /// Whether those errors are in the same proportion to the rows.
    pub has_sound_rows: bool,
}

/// Two matrices whose product is a pseudo-inverse: `V` and `Uᴴ`, which share the reciprocals of the singular values.
type Factors<T, M, N> = (Mat<T, N, Shorter<M, N>>, Mat<T, Shorter<M, N>, M>);

/// The right singular vectors and the left ones, as rows.
type Vectors<T, M, N> = (Mat<T, M, N>, Mat<T, M, M>);

#[lanewise]
impl<T: Field, M: Dim, N: Dim> Mat<T, M, N> {
    /// The Moore-Penrose pseudo-inverse, in which singular values up to `cutoff` times the largest count as zero.
    ///
    /// A negative `cutoff` stands for 1e-15, and also drops the values that rounding the entries could explain. It fails
    /// with `NotFinite`, or in theory `NotConverged`.
    pub fn pseudo_inverse(mut self, cutoff: T::Real) -> Checked<Mat<T, N, M>> {
        let usual = (PSEUDO_INVERSE_CUTOFF.into(), (ENTRY_NOISE * T::Real::EPSILON).into());
        let (fraction, noise) = select(cutoff.lt(Ring::zero()), usual, (cutoff, Ring::zero()));
        let input = self.set_aside();
        let down = self.normalise()?.recip();
        let (v, u) = self.inverse_above(Cutoff { fraction, noise, has_sound_rows: true })?;
        let mut inverse = apart::<T::Real, _>(move || (v * u).scale(down));
        if const { has_rules::<T::Real>() }
            && let Some(input) = input
        {
            follow(Routine::PseudoInverse { cutoff: f64::NAN }, &[input], &mut [&mut inverse]);
        }
        inverse
    }

    /// For a matrix whose largest entry is near 1.
    pub(crate) fn inverse_above(&self, cutoff: Cutoff<T::Real>) -> Checked<Factors<T, M, N>> {
        let ((rows, cols), is_wide) = (self.dims(), self.rows() < self.cols());
        let (long, short) = (Longer(rows, cols), Shorter(rows, cols));
        if short.get() == 0 {
            return (Mat::zeros(cols, short), Mat::zeros(short, rows));
        }
        // The pseudo-inverse of the transpose is the transpose of the pseudo-inverse.
        let wide = Mat::from_fn(short, long, |i, j| if is_wide { self[(i, j)] } else { self[(j, i)] });
        let (right, left) =
            wide.inverse_of_wide(cutoff, [cutoff.has_sound_rows || !is_wide, cutoff.has_sound_rows || is_wide])?;
        let entry = |is_long: bool, k, i| if is_long { right[(k, i)].conj() } else { left[(k, i)] };
        (
            Mat::from_fn(cols, short, |i, k| entry(is_wide, k, i)),
            Mat::from_fn(short, rows, |k, j| entry(!is_wide, k, j)),
        )
    }

    /// `sound` says whether the noise is in proportion to the rows, and whether it is to the columns.
    fn inverse_of_wide(self, cutoff: Cutoff<T::Real>, sound: [bool; 2]) -> Checked<Vectors<T, M, N>> {
        let (vectors, pending) = apart::<T::Real, _>(move || {
            // Shorter rows than this are dropped in the end, and too short to change the others.
            let floor = self.row_floor().min(cutoff.fraction.max(cutoff.noise));
            let (mut right, Some(mut left), pending) = self.orthogonalise_rows(true.into(), floor, true) else {
                unreachable!("it was asked for")
            };
            let (values, of_rows, of_columns) = (right.row_lengths(), self.row_lengths(), self.t().row_lengths());
            let representable = T::Real::from((T::Real::MIN_POSITIVE / T::Real::EPSILON).sqrt());
            let least = (values.norm_max() * cutoff.fraction).max(floor).max(representable);
            for k in 0..self.rows() {
                let shrink = values[k].recip();
                let (by_rows, by_columns) = (reach(left.row(k), &of_rows), reach(right.row(k), &of_columns) * shrink);
                let reach = match sound {
                    [true, true] => by_rows.min(by_columns),
                    [true, false] => by_rows,
                    _ => by_columns,
                };
                let shrink = select::<T::Real>(values[k].gt(least.max(cutoff.noise * reach)), shrink, Ring::zero());
                for row in [right.row_mut(k), left.row_mut(k)] {
                    for entry in row {
                        *entry = entry.scale(shrink);
                    }
                }
            }
            ((right, left), pending)
        });
        require(!pending, Failure::NotConverged)?;
        vectors
    }

    fn row_lengths(&self) -> Vector<T::Real, M> {
        Mat::from_fn(self.dims().0, Const, |i, _| {
            long_sum(self.dims(), T::Real::zero(), 0..self.cols(), |j, sum| sum + self[(i, j)].abs_squared()).sqrt()
        })
    }
}

/// How far a singular value with this `vector` can move, when the rows or columns move by these `lengths`.
#[lanewise]
pub(crate) fn reach<T: Field, N: Dim>(vector: &[T], lengths: &Vector<T::Real, N>) -> T::Real {
    let mut sum = T::Real::zero();
    for (i, entry) in vector.iter().enumerate() {
        sum = entry.abs1().mul_add(lengths[i], sum);
    }
    sum
}
