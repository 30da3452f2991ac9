//! Looking at the numbers in matrices, for tests and debugging.

use super::Mat;
use opsmith_kernels::lane::{Dim, Plain, Ring};
use std::fmt::{self, Debug, Formatter};

impl<R: Dim, C: Dim> Mat<Plain, R, C> {
    /// The entries, row by row.
    pub fn values(&self) -> Vec<f64> {
        self.entries().iter().map(|entry| entry.value()).collect()
    }
}

/// A vector is a list, and a matrix a list of rows. With `{:#?}`, as in `dbg!`, each row has a line.
impl<T: Ring, R: Dim, C: Dim> Debug for Mat<T, R, C> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        fn on_one_line<T: Debug>(entries: &[T]) -> impl Debug {
            fmt::from_fn(move |f| match f.precision() {
                Some(digits) => write!(f, "{entries:.digits$?}"),
                None => write!(f, "{entries:?}"),
            })
        }
        match C::FIXED {
            Some(1) => on_one_line(self.entries()).fmt(f),
            _ => f.debug_list().entries((0..self.rows()).map(|i| on_one_line(self.row(i)))).finish(),
        }
    }
}
