//! Matrices from their parts, and parts from matrices.

use super::{Mat, Vector};
use opsmith_kernels::__private::notation::IntoLane;
use opsmith_kernels::lane::{Const, Dim, Ring, State};
use opsmith_macros::lanewise;

#[lanewise]
impl<T: State + Copy, const R: usize, const C: usize> Mat<T, Const<R>, Const<C>> {
    /// From rows of lanes or constants: `Mat::from_rows([[1.0, dt], [0.0, 1.0]])`.
    pub fn from_rows(rows: [[impl IntoLane<T>; C]; R]) -> Self {
        Self::from_fn(Const, Const, |i, j| rows[i][j].into_lane())
    }
}

#[lanewise]
impl<T: State + Copy, const N: usize> Vector<T, Const<N>> {
    /// From lanes or constants: `Vector::new([x, y, 1.0])`.
    pub fn new(entries: [impl IntoLane<T>; N]) -> Self {
        Self::from_fn(Const, Const, |i, _| entries[i].into_lane())
    }
}

#[lanewise]
impl<T: Ring, N: Dim> Mat<T, N, N> {
    /// These entries on the diagonal, and zeros elsewhere.
    pub fn from_diagonal(diagonal: &Vector<T, N>) -> Self {
        Self::from_fn(diagonal.dims().0, diagonal.dims().0, |i, j| if i == j { diagonal[i] } else { T::zero() })
    }
}

#[lanewise]
impl<T: Ring, R: Dim, C: Dim> Mat<T, R, C> {
    /// A copy of the block whose first entry is at `corner`: `m.block((0, 3), Const::<3>, N)`.
    ///
    /// # Panics
    /// If the block is not within the matrix.
    pub fn block<P: Dim, Q: Dim>(&self, corner: (usize, usize), rows: P, cols: Q) -> Mat<T, P, Q> {
        Mat::from_fn(rows, cols, |i, j| self[(corner.0 + i, corner.1 + j)])
    }

    /// Overwrites the block whose first entry is at `corner`.
    ///
    /// # Panics
    /// If the block is not within the matrix.
    pub fn set_block<P: Dim, Q: Dim>(&mut self, corner: (usize, usize), block: &Mat<T, P, Q>) {
        for i in 0..block.rows() {
            for j in 0..block.cols() {
                self[(corner.0 + i, corner.1 + j)] = block[(i, j)];
            }
        }
    }
}

#[lanewise]
impl<T: Ring, N: Dim> Vector<T, N> {
    /// A copy of `len` entries from `first` on.
    ///
    /// # Panics
    /// If they are not within the vector.
    pub fn segment<P: Dim>(&self, first: usize, len: P) -> Vector<T, P> {
        self.block((first, 0), len, Const)
    }
}
