//! Wrapping integer products, in blocks that are copied to fit whole [tiles](super::tiles).

use faer::reborrow::{Reborrow, ReborrowMut};
use faer::{MatMut, MatRef, Par};

use super::tiles::{ROWS, Tiles, WIDE};
use crate::copy::copy;
use crate::fault::Fault;
use crate::pool::Pool;
use crate::simd::MultiplyAdd;
use crate::threads::share;
use crate::views::{blocks, clear, column_blocks, prefers_rows};

/// A strip of `y` this deep stays in the first-level cache, and three blocks of this order in the second.
const BLOCK: usize = 128;
/// Fewer multiplications than this do not pay for waking a thread.
const WORK_PER_THREAD: usize = 1 << 19;

pub(crate) fn matmul<T: MultiplyAdd>(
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

    // Registers run along the rows of the output: make those its contiguous side, unless that is too short to fill one.
    let ((m, n), lanes) = (out.shape(), WIDE / size_of::<T>());
    let transpose = if m.min(n) < lanes { n < m } else { !prefers_rows(out.rb()) };
    let (x, y, out) = if transpose { (y.transpose(), x.transpose(), out.transpose_mut()) } else { (x, y, out) };

    let ((m, n), k) = (out.shape(), x.ncols());
    let threads = ((m * n).saturating_mul(k) / WORK_PER_THREAD).clamp(1, par.degree());
    let side = m.max(n).max(k).clamp(1, BLOCK).next_multiple_of(2 * lanes);
    let height = m.div_ceil(if n > side { 1 } else { threads }).clamp(1, side).next_multiple_of(ROWS);
    let jobs = column_blocks(out.transpose_mut(), height).flat_map(|(rows, band)| {
        column_blocks(band.transpose_mut(), side).map(move |(cols, block)| (rows.clone(), cols, block))
    });
    let [memory] = pool.matrices([(side, (side + 2 * height) * threads)])?;
    // The padding holds leftovers, which reach only sums that are thrown away.
    share(column_blocks(memory, side + 2 * height), jobs, |(_, own), (rows, cols, out)| {
        let (own_y, rest) = own.rb_mut().transpose_mut().split_at_row_mut(side);
        let (own_x, sums) = rest.split_at_row_mut(height);
        let (tall, wide) = (rows.len().next_multiple_of(ROWS), cols.len().next_multiple_of(2 * lanes));
        let (mut own_x, mut own_y) = (own_x.subrows_mut(0, tall), own_y.subcols_mut(0, wide));
        let mut sums = sums.submatrix_mut(0, 0, tall, wide);
        clear(sums.rb_mut());
        for terms in blocks(k, side) {
            let (mut left, mut right) =
                (own_x.rb_mut().subcols_mut(0, terms.len()), own_y.rb_mut().subrows_mut(0, terms.len()));
            copy(left.rb_mut().subrows_mut(0, rows.len()), x.get(rows.clone(), terms.clone()));
            copy(right.rb_mut().subcols_mut(0, cols.len()), y.get(terms, cols.clone()));
            Tiles { x: left.rb(), y: right.rb(), out: sums.rb_mut() }.multiply::<true>(left.nrows());
        }
        copy(out, sums.rb().submatrix(0, 0, rows.len(), cols.len()));
    });
    Ok(())
}
