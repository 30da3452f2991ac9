//! A long matrix times a tiny one, such as points times a rotation. faer's packing takes several times the arithmetic.
//!
//! Each entry is one running sum of fused multiply-adds, so it has the bits that lanes would give it, in any layout.

use faer::reborrow::ReborrowMut;
use faer::{MatMut, MatRef, Par};
use pulp::Arch;

use super::WORTH_SHARING;
use crate::simd::{MultiplyAdd, vectorized};
use crate::threads::share;
use crate::views::{column, column_blocks, column_mut};

/// The sides of a thin product.
pub struct Thin {
    /// The most that either side of the tiny factor has.
    pub short: usize,
    /// The long side has more.
    pub long: usize,
}

/// Such a product has the bits that lanes would give it.
pub const THIN: Thin = Thin { short: TINY, long: RUN };
const TINY: usize = 8;
/// The rows that stay in the first-level cache between the terms of a sum.
const RUN: usize = 256;
/// The rows that a thread takes at a time.
const BAND: usize = 32 * RUN;

/// The tiny factor's rows, padded to whole registers.
type Tiny<T> = [[T; TINY]; TINY];

/// Writes `x * y`, or gives false if the shapes or the processor do not suit.
pub(super) fn try_multiply<T: MultiplyAdd>(par: Par, x: MatRef<T>, y: MatRef<T>, out: MatMut<T>) -> bool {
    let (x, y, out) =
        if out.nrows() < out.ncols() { (y.transpose(), x.transpose(), out.transpose_mut()) } else { (x, y, out) };
    let ((rows, depth), cols) = (x.shape(), y.ncols());
    if rows <= RUN || ![depth, cols].iter().all(|side| (1..=TINY).contains(side)) || matches!(Arch::new(), Arch::Scalar)
    {
        return false;
    }
    let mut tiny = [[T::zeroed(); TINY]; TINY];
    (0..depth).for_each(|k| (0..cols).for_each(|j| tiny[k][j] = y[(k, j)]));
    let threads = par.degree().min(rows.saturating_mul(depth * cols) / WORTH_SHARING).max(1);
    share(0..threads, column_blocks(out.transpose_mut(), BAND), |_, (rows, out)| {
        multiply(x.get(rows, ..), &tiny, out.transpose_mut());
    });
    true
}

fn multiply<T: MultiplyAdd>(x: MatRef<T>, y: &Tiny<T>, out: MatMut<T>) {
    vectorized(
        #[inline(always)]
        || match out.ncols() {
            _ if x.row_stride() == 1 && out.row_stride() == 1 => by_columns(x, y, out),
            1 => by_rows::<T, 1>(x, y, out),
            2 => by_rows::<T, 2>(x, y, out),
            3 => by_rows::<T, 3>(x, y, out),
            4 => by_rows::<T, 4>(x, y, out),
            5 => by_rows::<T, 5>(x, y, out),
            6 => by_rows::<T, 6>(x, y, out),
            7 => by_rows::<T, 7>(x, y, out),
            _ => by_rows::<T, TINY>(x, y, out),
        },
    );
}

#[inline(always)]
fn by_rows<T: MultiplyAdd, const COLS: usize>(x: MatRef<T>, y: &Tiny<T>, mut out: MatMut<T>) {
    let (y, is_contiguous) = (&y[..x.ncols()], out.col_stride() == 1);
    for i in 0..x.nrows() {
        let mut sums = [T::zeroed(); COLS];
        for (k, row) in y.iter().enumerate() {
            let factor = x[(i, k)];
            for j in 0..COLS {
                sums[j] = factor.multiply_add(row[j], sums[j]);
            }
        }
        if is_contiguous {
            column_mut(out.rb_mut().transpose_mut(), i).copy_from_slice(&sums);
        } else {
            for (j, sum) in sums.into_iter().enumerate() {
                out[(i, j)] = sum;
            }
        }
    }
}

#[inline(always)]
fn by_columns<T: MultiplyAdd>(x: MatRef<T>, y: &Tiny<T>, mut out: MatMut<T>) {
    for first in (0..x.nrows()).step_by(RUN) {
        let run = first..x.nrows().min(first + RUN);
        for j in 0..out.ncols() {
            let sums = &mut column_mut(out.rb_mut(), j)[run.clone()];
            sums.fill(T::zeroed());
            for (k, row) in y[..x.ncols()].iter().enumerate() {
                let factor = row[j];
                for (sum, term) in sums.iter_mut().zip(&column(x, k)[run.clone()]) {
                    *sum = term.multiply_add(factor, *sum);
                }
            }
        }
    }
}
