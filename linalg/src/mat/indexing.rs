//! The entries of a matrix by place.

use super::Mat;
use opsmith_kernels::lane::{Const, Dim, State};
use opsmith_macros::lanewise;
use std::ops::{Index, IndexMut};

/// A row and a column, or a row alone if there is one column.
#[diagnostic::on_unimplemented(
    message = "a matrix cannot be indexed by `{Self}`",
    label = "expected plain numbers: `(row, column)`, or just a row of a vector",
    note = "each item would pick another entry with a lane; make the argument a `Table`, or choose with `select`"
)]
pub trait Place<C> {
    fn row_and_column(self) -> (usize, usize);
}

#[lanewise]
#[diagnostic::do_not_recommend]
impl<C> Place<C> for (usize, usize) {
    fn row_and_column(self) -> Self {
        self
    }
}

#[lanewise]
#[diagnostic::do_not_recommend]
impl Place<Const<1>> for usize {
    fn row_and_column(self) -> (usize, usize) {
        (self, 0)
    }
}

// Row and column are checked apart, which lets the compiler drop both checks in loops over the shape.
#[lanewise]
impl<T: State + Copy, R: Dim, C: Dim, At: Place<C>> Index<At> for Mat<T, R, C> {
    type Output = T;

    fn index(&self, at: At) -> &T {
        let (i, j) = at.row_and_column();
        &self.row(i)[j]
    }
}

#[lanewise]
impl<T: State + Copy, R: Dim, C: Dim, At: Place<C>> IndexMut<At> for Mat<T, R, C> {
    fn index_mut(&mut self, at: At) -> &mut T {
        let (i, j) = at.row_and_column();
        &mut self.row_mut(i)[j]
    }
}
