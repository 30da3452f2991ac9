//! The Cholesky factorisation.

use super::prelude::*;
use opsmith_rules::pivots::cholesky_allowance;

/// `l` in `matrix = l * lᴴ`.
#[derive(Debug)]
pub struct CholeskyFactor<T: Field, N: Dim> {
    l: Mat<T, N, N>,
}

impl<T: Field, N: Dim> Lanewise for CholeskyFactor<T, N> {
    type Real = T::Real;
}

#[lanewise]
impl<T: Field, N: Dim> Mat<T, N, N> {
    /// Factors a Hermitian matrix, reading only its lower triangle and the real part of its diagonal.
    ///
    /// A pivot that is not finite, or not positive by more than its rounding error, is `NotPositiveDefinite`.
    pub fn cholesky(self) -> Checked<CholeskyFactor<T, N>> {
        apart_unless_fixed::<T::Real, _, _>(self.dims().0, || self.cholesky_by_columns())?
    }

    fn cholesky_by_columns(mut self) -> Checked<CholeskyFactor<T, N>> {
        let (n, dim, mut positive) = (self.order(), self.dims().0, Mask::<T>::from(true));
        // The first row is free, and keeps the diagonal by which the pivots are judged.
        for j in 1..n {
            self[(0, j)] = self[(j, j)];
        }
        unrolled(dim, |j| {
            sums(
                dim,
                &mut self,
                j + 1..n,
                0..j,
                |a, i| a[(i, j)],
                |a, i, k, sum| (-a[(i, k)]).mul_add(a[(j, k)].conj(), sum),
                |a, i, sum| a[(i, j)] = sum,
            );
            let (pivot, noise) = (self[(j, j)].re(), self[(0, j)].re().abs() * cholesky_allowance(T::Real::EPSILON, j));
            positive = positive & pivot.gt(noise);
            for i in 0..j {
                self[(i, j)] = T::zero();
            }
            let root = pivot.sqrt();
            let reciprocal = root.recip();
            self[(j, j)] = T::from_real(root);
            for i in j + 1..n {
                let (unscaled, entry) = (self[(i, j)], self[(i, j)].scale(reciprocal));
                // The next pivot does not wait for the square root.
                let (left, right) =
                    if i == j + 1 { (unscaled.map_parts(|part| part / pivot), unscaled) } else { (entry, entry) };
                self[(i, i)] = (-left).mul_add(right.conj(), self[(i, i)]);
                self[(i, j)] = entry;
            }
        });
        require(positive, Failure::NotPositiveDefinite)?;
        CholeskyFactor { l: self }
    }
}

#[lanewise]
impl<T: Field, N: Dim> CholeskyFactor<T, N> {
    /// The factor, with a positive real diagonal and zeros above it.
    pub fn into_lower(self) -> Mat<T, N, N> {
        self.l
    }

    /// The same, borrowed.
    pub fn lower(&self) -> &Mat<T, N, N> {
        &self.l
    }

    /// Solves `matrix * x = rhs`.
    pub fn solve<K: Dim>(&self, mut rhs: Mat<T, N, K>) -> Mat<T, N, K> {
        apart_unless_fixed::<T::Real, _, _>(rhs.dims().0, move || {
            let l = &self.l;
            assert!(rhs.rows() == l.order(), "the numbers of rows differ");
            rhs.substitute_down(|i, k| l[(i, k)], |i| Some(l[(i, i)]));
            rhs.substitute_up(|i, k| l[(k, i)].conj(), |i| Some(l[(i, i)]));
            rhs
        })
    }
}
