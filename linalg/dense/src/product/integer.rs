//! Wrapping integer matrix products, blocked as in Goto and van de Geijn, "Anatomy of high-performance matrix
//! multiplication" (2008). A tile of `ROWS` by `COLS` sums stays in vector registers.

use std::num::Wrapping;
use std::ops::{Add, Mul};

use bytemuck::Pod;
use faer::reborrow::{Reborrow, ReborrowMut};
use faer::{MatMut, MatRef, Par};

use crate::copy::copy;
use crate::fault::Fault;
use crate::pool::Pool;
use crate::views::{blocks, column_mut, prefers_rows, update};

/// A strip of `y` this deep stays in the first cache level.
const BLOCK_DEPTH: usize = 256;
/// A block of `x` this tall stays in the second.
const BLOCK_ROWS: usize = 96;
const BLOCK_COLS: usize = 512;
/// Fewer multiplications than this do not pay for waking a thread.
const WORK_PER_THREAD: usize = 1 << 18;

pub(crate) trait Integer: Pod + Send + Sync {
    /// `self + x * y`, wrapping around.
    fn plus_product(self, x: Self, y: Self) -> Self;
    /// `self + x`, wrapping around.
    fn plus(self, x: Self) -> Self;
}

impl<T: Pod + Send + Sync> Integer for T
where
    Wrapping<T>: Add<Output = Wrapping<T>> + Mul<Output = Wrapping<T>>,
{
    #[inline(always)]
    fn plus_product(self, x: T, y: T) -> T {
        self.plus((Wrapping(x) * Wrapping(y)).0)
    }

    #[inline(always)]
    fn plus(self, x: T) -> T {
        (Wrapping(self) + Wrapping(x)).0
    }
}

pub(crate) fn matmul<T: Integer, const ROWS: usize, const COLS: usize>(
    pool: &mut Pool,
    par: Par,
    x: MatRef<T>,
    adj_x: bool,
    y: MatRef<T>,
    adj_y: bool,
    out: MatMut<T>,
) -> Result<(), Fault> {
    let (x, y) = (if adj_x { x.transpose() } else { x }, if adj_y { y.transpose() } else { y });
    assert_eq!((x.nrows(), x.ncols(), y.ncols()), (out.nrows(), y.nrows(), out.ncols()));

    // Vectors run along the rows of the output: make those its contiguous side, unless that is too short to fill one.
    let (m, n) = out.shape();
    let transpose = if m.min(n) < COLS { n < m } else { !prefers_rows(out.rb()) };
    let (x, y, out) = if transpose { (y.transpose(), x.transpose(), out.transpose_mut()) } else { (x, y, out) };

    let threads = ((m * n).saturating_mul(x.ncols()) / WORK_PER_THREAD).clamp(1, par.degree());
    let packed = pool.slice(threads * packed_lens::<T, ROWS, COLS>(x, y).iter().sum::<usize>())?;
    share::<T, ROWS, COLS>(threads, packed, x, y, out);
    Ok(())
}

/// The room for one block of `x` and one of `y`, each padded to whole tiles.
fn packed_lens<T, const ROWS: usize, const COLS: usize>(x: MatRef<T>, y: MatRef<T>) -> [usize; 2] {
    let sides = [x.nrows().min(BLOCK_ROWS).next_multiple_of(ROWS), y.ncols().min(BLOCK_COLS).next_multiple_of(COLS)];
    sides.map(|side| (side * x.ncols().min(BLOCK_DEPTH)).next_multiple_of(COLS))
}

/// Splits the longer side of the output, and the packing memory, between threads.
fn share<T: Integer, const ROWS: usize, const COLS: usize>(
    threads: usize,
    packed: &mut [T],
    x: MatRef<T>,
    y: MatRef<T>,
    out: MatMut<T>,
) {
    if threads == 1 {
        return multiply::<T, ROWS, COLS>(packed, x, y, out);
    }
    let (m, n) = out.shape();
    let half = threads / 2;
    let (packed_0, packed_1) = packed.split_at_mut(packed.len() / threads * half);
    let ((x_0, x_1), (y_0, y_1), (out_0, out_1)) = if m >= n {
        let row = m * half / threads;
        (x.split_at_row(row), (y, y), out.split_at_row_mut(row))
    } else {
        let col = n * half / threads;
        ((x, x), y.split_at_col(col), out.split_at_col_mut(col))
    };
    rayon::join(
        || share::<T, ROWS, COLS>(half, packed_0, x_0, y_0, out_0),
        || share::<T, ROWS, COLS>(threads - half, packed_1, x_1, y_1, out_1),
    );
}

/// The padding of packed blocks holds leftovers. They only reach sums that are thrown away.
fn multiply<T: Integer, const ROWS: usize, const COLS: usize>(
    packed: &mut [T],
    x: MatRef<T>,
    y: MatRef<T>,
    mut out: MatMut<T>,
) {
    let (packed_x, packed_y) = packed.split_at_mut(packed_lens::<T, ROWS, COLS>(x, y)[0]);
    let arch = pulp::Arch::new();
    update(out.rb_mut(), |_| T::zeroed());
    for cols in blocks(y.ncols(), BLOCK_COLS) {
        for inner in blocks(x.ncols(), BLOCK_DEPTH) {
            let depth = inner.len();
            let y = y.get(inner.clone(), cols.clone());
            for (strip, packed) in blocks(cols.len(), COLS).zip(packed_y.chunks_exact_mut(depth * COLS)) {
                let packed = MatMut::from_row_major_slice_mut(packed, depth, COLS);
                copy(packed.subcols_mut(0, strip.len()), y.get(.., strip));
            }
            for rows in blocks(x.nrows(), BLOCK_ROWS) {
                let block = MatMut::from_row_major_slice_mut(&mut packed_x[..rows.len() * depth], rows.len(), depth);
                copy(block, x.get(rows.clone(), inner.clone()));
                let out = out.rb_mut().get_mut(rows, cols.clone());
                arch.dispatch(
                    #[inline(always)]
                    || add_block::<T, ROWS, COLS>(depth, packed_x, packed_y, out),
                );
            }
        }
    }
}

#[inline(always)]
fn add_block<T: Integer, const ROWS: usize, const COLS: usize>(depth: usize, x: &[T], y: &[T], mut out: MatMut<T>) {
    for (cols, y) in blocks(out.ncols(), COLS).zip(y.as_chunks::<COLS>().0.chunks_exact(depth)) {
        for (rows, x) in blocks(out.nrows(), ROWS).zip(x.chunks_exact(ROWS * depth)) {
            let sums = tile::<T, ROWS, COLS>(x, y);
            let mut out = out.rb_mut().get_mut(rows, cols.clone()).transpose_mut();
            for (i, sums) in sums[..out.ncols()].iter().enumerate() {
                if out.row_stride() == 1 {
                    column_mut(out.rb_mut(), i).iter_mut().zip(sums).for_each(|(out, &sum)| *out = out.plus(sum));
                } else {
                    out.rb_mut().col_mut(i).iter_mut().zip(sums).for_each(|(out, &sum)| *out = out.plus(sum));
                }
            }
        }
    }
}

/// The product of `ROWS` consecutive rows in `x` with one strip of `y`.
#[inline(always)]
fn tile<T: Integer, const ROWS: usize, const COLS: usize>(x: &[T], y: &[[T; COLS]]) -> [[T; COLS]; ROWS] {
    let x: [&[T]; ROWS] = std::array::from_fn(|i| &x[i * y.len()..][..y.len()]);
    let mut sums = [[T::zeroed(); COLS]; ROWS];
    for (k, y) in y.iter().enumerate() {
        for i in 0..ROWS {
            for j in 0..COLS {
                sums[i][j] = sums[i][j].plus_product(x[i][k], y[j]);
            }
        }
    }
    sums
}
