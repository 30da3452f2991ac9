//! Gaussian elimination with partial pivoting, in a pipeline of panels.
//!
//! Panels are row-major, which makes exchanging rows cheap. The search for pivots runs down columns, so each is factored
//! in a column-major copy, recursively: Toledo, "Locality of reference in LU decomposition with partial pivoting" (1997).

use std::ops::Range;
use std::sync::Mutex;

use faer::linalg::matmul::matmul;
use faer::linalg::triangular_solve::solve_unit_lower_triangular_in_place;
use faer::reborrow::{IntoConst, Reborrow, ReborrowMut};
use faer::traits::math_utils::{one, recip};
use faer::{Accum, MatMut, MatRef, Par};

use crate::copy::copy;
use crate::fault::Fault;
use crate::lu::panels::Panels;
use crate::number::Number;
use crate::pipeline::{panel_width, pipeline, pipeline_threads};
use crate::scaling::{divide, is_safe};
use crate::simd::vectorized;
use crate::threads::lock;
use crate::triangular::is_pivot;
use crate::views::{column, column_mut};

/// Panels up to this wide are factored one column at a time.
const LEAF_WIDTH: usize = 8;

/// Writes these columns of the matrix that is to be factored.
pub(crate) type Fill<'a, T> = &'a (dyn Fn(MatMut<T>, Range<usize>) + Sync);

/// Step `i` exchanges rows `i` and `swaps[i]`, in its own panel and later ones. `room` is column-major, and holds a panel.
pub(crate) fn eliminate<T: Number>(
    par: Par,
    fill: Fill<T>,
    panels: &mut Panels<T>,
    swaps: &mut [usize],
    room: MatMut<T>,
) -> Result<(), Fault> {
    let (n, width, room) = (swaps.len(), panel_width::<T>(swaps.len()), Mutex::new(room));
    pipeline(
        pipeline_threads::<T>(par, n),
        panels.blocks_mut().zip(swaps.chunks_mut(width)),
        |((cols, panel), _)| fill(panel.rb_mut(), cols.clone()),
        |(), ((_, panel), _), k, &(lower, swaps): &(MatRef<T>, &[usize])| {
            swap_rows(panel.rb_mut(), k * width, swaps);
            update(lower, panel.rb_mut().get_mut(k * width.., ..));
        },
        |(), ((cols, panel), swaps)| {
            // Every earlier panel is done, so no other thread needs the room.
            let (mut own, mut room) = (panel.get_mut(cols.start.., ..), lock(&room));
            let mut room = room.rb_mut().submatrix_mut(0, 0, own.nrows(), own.ncols());
            copy(room.rb_mut(), own.rb());
            factor_panel(room.rb_mut(), swaps);
            copy(own.rb_mut(), room.rb());
            swaps.iter_mut().for_each(|row| *row += cols.start);
            Ok((own.into_const(), &*swaps))
        },
    )
}

/// Exchanges row `first + i` with row `swaps[i]`, in turn.
pub(crate) fn swap_rows<T>(mut a: MatMut<T>, first: usize, swaps: &[usize]) {
    if a.row_stride() == 1 {
        return swap_within_columns(a, first, swaps);
    }
    vectorized(
        #[inline(always)]
        || {
            for (i, &other) in (first..).zip(swaps).filter(|&(i, &other)| i != other) {
                let (x, y) = a.rb_mut().transpose_mut().two_cols_mut(i, other);
                column_mut(x.as_mat_mut(), 0).swap_with_slice(column_mut(y.as_mat_mut(), 0));
            }
        },
    );
}

/// Carries the steps whose multipliers are in `lower` over to the columns `rest`.
pub(crate) fn update<T: Number>(lower: MatRef<T>, rest: MatMut<T>) {
    let ((triangle, multipliers), (mut upper, rest)) =
        (lower.split_at_row(lower.ncols()), rest.split_at_row_mut(lower.ncols()));
    solve_unit_lower_triangular_in_place(triangle, upper.rb_mut(), Par::Seq);
    matmul(rest, Accum::Add, multipliers, upper.rb(), -one::<T>(), Par::Seq);
}

/// Factors a column-major matrix that is no wider than tall.
fn factor_panel<T: Number>(a: MatMut<T>, swaps: &mut [usize]) {
    if a.ncols() <= LEAF_WIDTH {
        return vectorized(
            #[inline(always)]
            || factor_leaf(a, swaps),
        );
    }
    let half = (a.ncols() / 2).next_multiple_of(LEAF_WIDTH);
    let ((mut left, mut right), (left_swaps, right_swaps)) = (a.split_at_col_mut(half), swaps.split_at_mut(half));
    factor_panel(left.rb_mut(), left_swaps);
    swap_within_columns(right.rb_mut(), 0, left_swaps);
    update(left.rb(), right.rb_mut());
    factor_panel(right.get_mut(half.., ..), right_swaps);
    swap_within_columns(left.get_mut(half.., ..), 0, right_swaps);
    right_swaps.iter_mut().for_each(|row| *row += half);
}

#[inline(always)]
fn swap_within_columns<T>(mut a: MatMut<T>, first: usize, swaps: &[usize]) {
    for j in 0..a.ncols() {
        let column = column_mut(a.rb_mut(), j);
        (first..).zip(swaps).for_each(|(i, &other)| column.swap(i, other));
    }
}

#[inline(always)]
fn factor_leaf<T: Number>(mut a: MatMut<T>, swaps: &mut [usize]) {
    for (k, swap) in swaps.iter_mut().enumerate() {
        *swap = k + largest(&column(a.rb(), k)[k..]);
        (0..a.ncols()).for_each(|j| column_mut(a.rb_mut(), j).swap(k, *swap));
        let (done, mut rest) = a.rb_mut().split_at_col_mut(k + 1);
        let (pivot, multipliers) = column_mut(done, k)[k..].split_first_mut().expect("it is no wider than tall");
        if is_safe::<T>(pivot.magnitude()) {
            let reciprocal = recip(pivot);
            multipliers.iter_mut().for_each(|x| *x *= reciprocal);
        } else if is_pivot(*pivot) {
            divide_all(multipliers, *pivot);
        }
        for j in 0..rest.ncols() {
            let (above, below) = column_mut(rest.rb_mut(), j).split_at_mut(k + 1);
            let top = above[k];
            below.iter_mut().zip(&*multipliers).for_each(|(x, &multiplier)| *x -= multiplier * top);
        }
    }
}

#[cold]
fn divide_all<T: Number>(column: &mut [T], pivot: T) {
    column.iter_mut().for_each(|x| *x = divide(*x, pivot));
}

/// Where the first element with the largest `|re| + |im|` is.
#[inline(always)]
fn largest<T: Number>(column: &[T]) -> usize {
    const RUN: usize = 16;
    let most = column.iter().map(|x| x.pivot_key()).fold(T::zeroed().pivot_key(), Ord::max);
    let has_most = |run: &[T; RUN]| run.iter().fold(false, |found, x| found | (x.pivot_key() == most));
    let skipped = RUN * column.as_chunks().0.iter().take_while(|run| !has_most(run)).count();
    skipped + column[skipped..].iter().take_while(|x| x.pivot_key() != most).count()
}
