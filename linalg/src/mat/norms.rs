//! The sizes of vectors, and of matrices taken as vectors. NaN propagates through all of them.

use super::Mat;
use super::long::long_sum;
use opsmith_kernels::__private::length_from;
use opsmith_kernels::lane::{Dim, Field, Float, Mask, Ring, Signed, select};
use opsmith_macros::lanewise;

#[lanewise]
impl<T: Field, R: Dim, C: Dim> Mat<T, R, C> {
    /// The Euclidean or Frobenius norm. Only the result can overflow or underflow.
    pub fn norm(&self) -> T::Real {
        let (up, near_one) = self.near_one();
        length_from(near_one.norm_squared()) * up
    }

    /// The sum of the entries' squared moduli.
    pub fn norm_squared(&self) -> T::Real {
        let entries = self.entries();
        long_sum(self.dims(), T::Real::zero(), 0..entries.len(), |at, sum| sum + entries[at].abs_squared())
    }

    /// The sum of the entries' moduli.
    pub fn norm_l1(&self) -> T::Real {
        self.map(|entry| entry.abs()).sum()
    }

    /// The largest of the entries' moduli.
    pub fn norm_max(&self) -> T::Real {
        let mut largest = T::Real::zero();
        for entry in self.entries() {
            let size = entry.abs();
            largest = select::<T::Real>(size.is_nan(), size, largest.max(size));
        }
        largest
    }

    /// It divided by its norm. Zero gives NaN.
    pub fn normalized(&self) -> Self {
        let (_, near_one) = self.near_one();
        let norm = near_one.norm_squared().sqrt();
        near_one.map(|entry| entry.map_parts(|part| part / norm))
    }

    /// The product with a real number.
    pub fn scale(&self, factor: T::Real) -> Self {
        self.map(|entry| entry.scale(factor))
    }

    /// Whether no entry is infinite or NaN.
    pub fn is_finite(&self) -> Mask<T> {
        let mut finite = Mask::<T>::from(true);
        for entry in self.entries() {
            finite = finite & entry.is_finite();
        }
        finite
    }

    /// A power of two, and the matrix divided by it, whose squares are in range.
    fn near_one(&self) -> (T::Real, Self) {
        let mut largest = T::Real::zero();
        for entry in self.entries() {
            largest = largest.max(entry.abs1());
        }
        let (up, down) = largest.binade();
        (up, self.scale(down))
    }
}
