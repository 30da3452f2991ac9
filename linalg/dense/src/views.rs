//! Ways through a matrix: by blocks, by columns, along its layout, or in a sorted order.

use std::ops::Range;

use bytemuck::Pod;
use faer::reborrow::{Reborrow, ReborrowMut};
use faer::{MatMut, MatRef};

/// Splits `0..len` into ranges of `width`, the last one shorter.
pub(crate) fn blocks(len: usize, width: usize) -> impl DoubleEndedIterator<Item = Range<usize>> + ExactSizeIterator {
    (0..len).step_by(width).map(move |start| start..len.min(start + width))
}

/// Splits `a` into blocks of `width` columns, each with its place.
pub(crate) fn column_blocks<T>(
    a: MatMut<'_, T>,
    width: usize,
) -> impl ExactSizeIterator<Item = (Range<usize>, MatMut<'_, T>)> {
    let (ranges, mut rest) = (blocks(a.ncols(), width), Some(a));
    ranges.map(move |cols| {
        let (block, others) = rest.take().expect("it is put back").split_at_col_mut(cols.len());
        rest = Some(others);
        (cols, block)
    })
}

/// Whether a loop along the rows of `a` is the faster one.
pub(crate) fn prefers_rows<T>(a: MatRef<T>) -> bool {
    a.ncols() > 1 && (a.nrows() == 1 || a.col_stride().unsigned_abs() < a.row_stride().unsigned_abs())
}

/// Column `j` of a matrix whose row stride is one.
#[inline(always)]
pub(crate) fn column<T>(a: MatRef<'_, T>, j: usize) -> &[T] {
    a.col(j).try_as_col_major().expect("columns are contiguous").as_slice()
}

/// Column `j` of a matrix whose row stride is one.
#[inline(always)]
pub(crate) fn column_mut<T>(a: MatMut<'_, T>, j: usize) -> &mut [T] {
    a.col_mut(j).try_as_col_major_mut().expect("columns are contiguous").as_slice_mut()
}

/// Replaces every element `x` by `f(x)`.
pub(crate) fn update<T: Copy>(a: MatMut<T>, f: impl Fn(T) -> T) {
    let mut a = if prefers_rows(a.rb()) { a.transpose_mut() } else { a };
    for j in 0..a.ncols() {
        if a.row_stride() == 1 {
            column_mut(a.rb_mut(), j).iter_mut().for_each(|x| *x = f(*x));
        } else {
            a.rb_mut().col_mut(j).iter_mut().for_each(|x| *x = f(*x));
        }
    }
}

#[inline(never)]
pub(crate) fn clear<T: Pod>(a: MatMut<T>) {
    update(a, |_| T::zeroed());
}

/// Writes the indices of `keys` in their ascending order. Equal keys keep theirs.
pub(crate) fn argsort(order: &mut [usize], keys: &[f64]) {
    order.iter_mut().enumerate().for_each(|(i, place)| *place = i);
    order.sort_unstable_by(|&i, &j| keys[i].total_cmp(&keys[j]).then(i.cmp(&j)));
}
