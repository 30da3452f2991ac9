//! The products of vectors, and the trace.

use super::arithmetic::SameShape;
use super::long::long_sum;
use super::{Mat, Vector};
use opsmith_kernels::lane::{Const, Dim, Ring};
use opsmith_macros::lanewise;

#[lanewise]
impl<T: Ring, R: Dim, C: Dim> Mat<T, R, C> {
    /// The sum of the products of the entries in each place. Those of `self` are conjugated.
    pub fn dot(&self, other: impl SameShape<T, R, C>) -> T {
        let (own, other) = (self.entries(), self.alike(&other).entries());
        long_sum(self.dims(), T::zero(), 0..own.len(), |at, sum| own[at].conj().mul_add(other[at], sum))
    }
}

#[lanewise]
impl<T: Ring, N: Dim> Vector<T, N> {
    /// `self * otherᴴ`.
    pub fn outer<K: Dim>(&self, other: impl SameShape<T, K, Const<1>>) -> Mat<T, N, K> {
        let other = other.matrix();
        Mat::from_fn(self.dims().0, other.dims().0, |i, j| self[i] * other[j].conj())
    }
}

#[lanewise]
impl<T: Ring> Vector<T, Const<3>> {
    /// The cross product. That of a vector with itself is exactly zero.
    pub fn cross(&self, other: impl SameShape<T, Const<3>, Const<1>>) -> Self {
        let other = other.matrix();
        let minor = |j: usize, k: usize| self[j] * other[k] - self[k] * other[j];
        Self::new([minor(1, 2), minor(2, 0), minor(0, 1)])
    }
}

#[lanewise]
impl<T: Ring, N: Dim> Mat<T, N, N> {
    /// The sum of the diagonal.
    pub fn trace(&self) -> T {
        long_sum((self.dims().0, Const::<1>), T::zero(), 0..self.order(), |i, sum| sum + self[(i, i)])
    }
}
