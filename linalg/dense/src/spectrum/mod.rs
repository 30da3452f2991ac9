//! What the self-adjoint eigenproblem and the SVD share. Reflectors reduce the matrix to two real diagonals, and divide
//! and conquer decomposes those.
//!
//! Both reductions pass over the matrix once for each column, applying one step while they gather the sums for the next:
//! Van Zee, van de Geijn, Quintana-Ortí and Elizondo, "Families of algorithms for reducing a matrix to condensed form"
//! (2012). They need the largest element to be near one.

pub(crate) mod bidiagonal;
pub(crate) mod bisection;
pub(crate) mod divide;
mod merge;
mod secular;
pub(crate) mod tridiagonal;

use faer::MatMut;
use faer::reborrow::ReborrowMut;

use crate::number::{Number, c128};
use crate::scaling::split;
use crate::views::{clear, column_mut};

/// The diagonal of a reduced matrix, and the one beside it.
pub(crate) struct Diagonals<'a> {
    pub main: &'a mut [f64],
    pub off_diagonal: &'a mut [f64],
}

/// Clears all but the leading `rows` by `cols` of `a`, and returns those.
pub(crate) fn within_padding<T: Number>(mut a: MatMut<'_, T>, rows: usize, cols: usize) -> MatMut<'_, T> {
    clear(a.rb_mut().get_mut(.., cols..));
    (0..cols).for_each(|j| column_mut(a.rb_mut(), j)[rows..].fill(T::zeroed()));
    a.submatrix_mut(0, 0, rows, cols)
}

/// The first `N` columns.
#[inline(always)]
fn columns<T, const N: usize>(a: MatMut<'_, T>) -> [&mut [T]; N] {
    let (mut rest, mut columns) = (a, [(); N].map(|()| <&mut [T]>::default()));
    for column in &mut columns {
        let (first, others) = rest.split_at_col_mut(1);
        (*column, rest) = (column_mut(first, 0), others);
    }
    columns
}

/// The modulus of `x`, and the phase of `x` times that of `turn`.
fn polar<T: Number>(x: T, turn: T) -> (f64, T) {
    let x = x.widen();
    if x == c128::ZERO {
        (0.0, turn)
    } else if T::IS_REAL {
        (x.re.abs(), turn.times(x.re.signum()))
    } else {
        let turned = split(x).0 * turn.widen();
        (x.norm(), T::narrow(turned / turned.norm_sqr().sqrt()))
    }
}
