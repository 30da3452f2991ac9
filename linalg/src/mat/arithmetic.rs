//! The operators of matrices.

use super::Mat;
use super::loops::sums;
use opsmith_kernels::lane::{Dim, Ring};
use opsmith_macros::lanewise;
use std::ops::{Add, Mul, Neg, Sub};

#[lanewise]
impl<T: Ring, R: Dim, C: Dim> Mat<T, R, C> {
    pub(super) fn zip_with(&self, other: &Self, combine: impl Fn(T, T) -> T) -> Self {
        assert!((self.rows(), self.cols()) == (other.rows(), other.cols()), "the shapes differ");
        Self::from_fn(self.dims().0, self.dims().1, |i, j| combine(self[(i, j)], other[(i, j)]))
    }

    fn product<K: Dim>(&self, other: &Mat<T, C, K>) -> Mat<T, R, K> {
        assert!(self.cols() == other.rows(), "the inner dimensions differ");
        let mut product = Mat::zeros(self.dims().0, other.dims().1);
        for i in 0..self.rows() {
            sums(
                other.dims().1,
                product.row_mut(i),
                0..other.cols(),
                0..self.cols(),
                |_, _| T::zero(),
                |_, j, k, sum| self[(i, k)].mul_add(other[(k, j)], sum),
                |row, j, sum| row[j] = sum,
            );
        }
        product
    }
}

/// Each operator, for owned and borrowed operands.
macro_rules! operators {
    ($([$($left:tt)?] [$($right:tt)?])*) => {$(
        #[lanewise]
        impl<T: Ring, R: Dim, C: Dim> Add<$($right)? Mat<T, R, C>> for $($left)? Mat<T, R, C> {
            type Output = Mat<T, R, C>;

            fn add(self, other: $($right)? Mat<T, R, C>) -> Self::Output {
                self.zip_with(&other, |a, b| a + b)
            }
        }

        #[lanewise]
        impl<T: Ring, R: Dim, C: Dim> Sub<$($right)? Mat<T, R, C>> for $($left)? Mat<T, R, C> {
            type Output = Mat<T, R, C>;

            fn sub(self, other: $($right)? Mat<T, R, C>) -> Self::Output {
                self.zip_with(&other, |a, b| a - b)
            }
        }

        #[lanewise]
        impl<T: Ring, R: Dim, C: Dim, K: Dim> Mul<$($right)? Mat<T, C, K>> for $($left)? Mat<T, R, C> {
            type Output = Mat<T, R, K>;

            fn mul(self, other: $($right)? Mat<T, C, K>) -> Self::Output {
                self.product(&other)
            }
        }
    )*};
    ($([$($left:tt)?];)*) => {$(
        #[lanewise]
        impl<T: Ring, R: Dim, C: Dim> Mul<T> for $($left)? Mat<T, R, C> {
            type Output = Mat<T, R, C>;

            fn mul(self, factor: T) -> Self::Output {
                self.map(|entry| entry * factor)
            }
        }

        #[lanewise]
        impl<T: Ring, R: Dim, C: Dim> Neg for $($left)? Mat<T, R, C> {
            type Output = Mat<T, R, C>;

            fn neg(self) -> Self::Output {
                self.map(|entry| -entry)
            }
        }
    )*};
}
operators!([] [] [&] [] [] [&] [&] [&]);
operators!([]; [&];);
