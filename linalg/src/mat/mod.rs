//! The matrices that bodies compute with.

mod arithmetic;
mod blocks;
#[cfg(feature = "gradients")]
pub(crate) mod derivatives;
mod indexing;
pub(crate) mod long;
pub(crate) mod loops;
mod masks;
mod norms;
mod plain;
mod products;
mod rows;
mod slots;
mod storage;
mod sweep;
mod table;

pub use rows::{Columns, Rows};
pub use storage::Mat;
pub use sweep::Sweep;
pub use table::{Scatter, Table};

use long::long_sum;
use opsmith_kernels::__private::Var;
use opsmith_kernels::lane::{Const, Dim, Field, Lanewise, Mask, Ring, Signed, State, select};
use opsmith_macros::lanewise;

/// A column of lanes. As an op's argument or result it is one axis, not two.
pub type Vector<T, N> = Mat<T, N, Const<1>>;

#[lanewise]
impl<T: State + Copy, R: Dim, C: Dim> Mat<T, R, C> {
    /// Applies `change` to every entry.
    pub fn map<U: State + Copy>(&self, change: impl Fn(T) -> U) -> Mat<U, R, C> {
        let ((rows, cols), entries) = (self.dims(), self.entries());
        Mat::from_flat_fn(rows, cols, |at| change(entries[at]))
    }
}

#[lanewise]
impl<T: Signed, R: Dim, C: Dim> Mat<T, R, C> {
    /// The largest entry. NaN wins, and an empty matrix gives the lane's lowest value.
    pub fn max(&self) -> T {
        let mut largest = T::lowest();
        for &entry in self.entries() {
            largest = largest.max_or_nan(entry);
        }
        largest
    }

    /// The smallest entry. NaN wins, and an empty matrix gives the lane's highest value.
    pub fn min(&self) -> T {
        let mut smallest = T::highest();
        for &entry in self.entries() {
            smallest = smallest.min_or_nan(entry);
        }
        smallest
    }
}

#[lanewise]
impl<T: Ring, R: Dim, C: Dim> Mat<T, R, C> {
    /// All zeros.
    pub fn zeros(rows: R, cols: C) -> Self {
        Self::from_flat_fn(rows, cols, |_| T::zero())
    }

    /// Ones on the diagonal, and zeros elsewhere.
    pub fn identity(rows: R, cols: C) -> Self {
        Self::from_fn(rows, cols, |i, j| if i == j { T::one() } else { T::zero() })
    }

    /// The transpose.
    pub fn t(&self) -> Mat<T, C, R> {
        Mat::from_fn(self.dims().1, self.dims().0, |i, j| self[(j, i)])
    }

    /// The conjugate transpose.
    pub fn adjoint(&self) -> Mat<T, C, R> {
        Mat::from_fn(self.dims().1, self.dims().0, |i, j| self[(j, i)].conj())
    }

    /// A copy of column `j`.
    pub fn column(&self, j: usize) -> Vector<T, R> {
        Mat::from_fn(self.dims().0, Const, |i, _| self[(i, j)])
    }

    /// The sum of all entries.
    pub fn sum(&self) -> T {
        let entries = self.entries();
        long_sum(self.dims(), T::zero(), 0..entries.len(), |at, sum| sum + entries[at])
    }

    /// Swaps rows `upper < lower` in the items that `mask` picks.
    pub(crate) fn swap_rows_if(&mut self, mask: Mask<T>, upper: usize, lower: usize) {
        let (upper, lower) = self.two_rows_mut(upper, lower);
        for j in 0..upper.len() {
            (upper[j], lower[j]) = select(mask, (lower[j], upper[j]), (upper[j], lower[j]));
        }
    }
}

#[lanewise]
impl<T: Ring, N: Dim> Mat<T, N, N> {
    /// The entries on the diagonal.
    pub fn diagonal(&self) -> Vector<T, N> {
        Mat::from_fn(self.dims().0, Const, |i, _| self[(i, i)])
    }

    /// Makes it the Hermitian matrix that its lower triangle stands for.
    pub(crate) fn mirror_lower(&mut self)
    where
        T: Field,
    {
        for i in 0..self.order() {
            self[(i, i)] = T::from_real(self[(i, i)].re());
            for j in 0..i {
                self[(j, i)] = self[(i, j)].conj();
            }
        }
    }

    /// The number of rows, which a run-time dimension does not tie to the number of columns.
    pub(crate) fn order(&self) -> usize {
        assert!(self.rows() == self.cols(), "the matrix is not square");
        self.rows()
    }
}

#[lanewise]
impl<T: State + Copy, R: Dim, C: Dim> Clone for Mat<T, R, C> {
    fn clone(&self) -> Self {
        self.map(|entry| entry)
    }
}

impl<T: State + Copy, R: Dim, C: Dim> Lanewise for Mat<T, R, C> {
    type Real = T::Real;
}

#[lanewise]
impl<T: State + Copy, R: Dim, C: Dim> State for Mat<T, R, C> {
    fn blend(mask: Mask<T>, yes: Self, no: Self) -> Self {
        assert!((yes.rows(), yes.cols()) == (no.rows(), no.cols()), "the shapes differ");
        let ((rows, cols), yes, no) = (yes.dims(), yes.entries(), no.entries());
        Self::from_flat_fn(rows, cols, |at| select::<T>(mask, yes[at], no[at]))
    }

    fn snapshot(&self) -> Self {
        self.clone()
    }

    fn permuted(&self, source: impl Fn(usize) -> usize + Copy) -> Self {
        self.map(|entry| entry.permuted(source))
    }

    fn each_var(&mut self, visit: &mut dyn FnMut(&mut Var)) {
        self.entries_mut().iter_mut().for_each(|entry| entry.each_var(visit));
    }
}
