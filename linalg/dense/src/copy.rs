//! Moving matrices between the caller's layouts and ours.

use bytemuck::Pod;
use faer::reborrow::{IntoConst, Reborrow, ReborrowMut};
use faer::traits::math_utils::{as_real, conj, one};
use faer::{MatMut, MatRef, unzip, zip};

use crate::fault::Fault;
use crate::number::Number;
use crate::pool::Pool;
use crate::transpose;
use crate::views::{blocks, clear, column, column_mut, prefers_rows, update};

pub(crate) fn copy<T: Pod>(to: MatMut<T>, from: MatRef<T>) {
    assert_eq!(to.shape(), from.shape());
    let (mut to, from) = if prefers_rows(to.rb()) { (to.transpose_mut(), from.transpose()) } else { (to, from) };
    if to.row_stride() == 1 && from.row_stride() == 1 {
        for j in 0..to.ncols() {
            column_mut(to.rb_mut(), j).copy_from_slice(column(from, j));
        }
    } else if !transpose::copy_in_vector_tiles(to.rb_mut(), from) {
        // Short runs, so that the cache lines of `from` are still there for the next column.
        for rows in blocks(to.nrows(), 32) {
            for j in 0..to.ncols() {
                rows.clone().for_each(|i| to[(i, j)] = from[(i, j)]);
            }
        }
    }
}

/// Copies to another precision.
pub(crate) fn convert<T: Number, From: Number>(to: MatMut<T>, from: MatRef<From>) {
    zip!(to, from).for_each(|unzip!(to, from)| *to = T::narrow(from.widen()));
}

/// Whether `a` is laid out as a caller's fresh matrix would be, apart from gaps between its rows.
fn is_by_rows<T>(a: MatRef<T>) -> bool {
    match a.shape() {
        (0, _) | (_, 0) | (1, 1) => true,
        (_, 1) => a.row_stride() == 1,
        _ => a.col_stride() == 1,
    }
}

/// Each of `matrices` that is not [by rows](is_by_rows) gives way to a copy that is.
pub(crate) fn by_rows<'a, T: Pod, const N: usize>(
    pool: &'a mut Pool,
    mut matrices: [MatRef<'a, T>; N],
) -> Result<[MatRef<'a, T>; N], Fault> {
    let len = |a: &MatRef<T>| if is_by_rows(*a) { 0 } else { a.nrows().saturating_mul(a.ncols()) };
    if !matrices.iter().copied().all(is_by_rows) {
        let mut rest = pool.slice(matrices.iter().map(len).fold(0, usize::saturating_add))?;
        for a in matrices.iter_mut().filter(|a| !is_by_rows(**a)) {
            let elements = rest.split_off_mut(..len(a)).expect("the lengths were added up");
            let mut own = MatMut::from_row_major_slice_mut(elements, a.nrows(), a.ncols());
            copy(own.rb_mut(), *a);
            *a = own.into_const();
        }
    }
    Ok(matrices)
}

/// Copies `from`, or its adjoint.
pub(crate) fn copy_adjoint_if<T: Number>(adjoint: bool, mut to: MatMut<T>, from: MatRef<T>) {
    copy(to.rb_mut(), if adjoint { from.transpose() } else { from });
    if adjoint && !T::IS_REAL {
        update(to, |x| conj(&x));
    }
}

/// Copies the lower trapezoid of `from`, and writes zeros above it.
pub(crate) fn copy_lower<T: Pod>(mut to: MatMut<T>, from: MatRef<T>) {
    let (m, n) = to.shape();
    for strip in blocks(m.min(n), 256 / size_of::<T>()) {
        copy(to.rb_mut().get_mut(strip.start.., strip.clone()), from.get(strip.start.., strip));
    }
    match (to.row_stride(), to.col_stride()) {
        (1, _) => (1..n).for_each(|j| column_mut(to.rb_mut(), j)[..j.min(m)].fill(T::zeroed())),
        (_, 1) => (0..m.min(n)).for_each(|i| column_mut(to.rb_mut().transpose_mut(), i)[i + 1..].fill(T::zeroed())),
        _ => (1..n).for_each(|j| (0..j.min(m)).for_each(|i| to[(i, j)] = T::zeroed())),
    }
}

/// Writes the columns of the identity from `first` on.
pub(crate) fn set_identity_columns<T: Number>(mut a: MatMut<T>, first: usize) {
    clear(a.rb_mut());
    (0..a.ncols()).for_each(|j| a[(first + j, j)] = one());
}

pub(crate) fn make_diagonal_real<T: Number>(mut a: MatMut<T>) {
    if !T::IS_REAL {
        (0..a.nrows()).for_each(|i| a[(i, i)] = as_real(&a[(i, i)]));
    }
}
