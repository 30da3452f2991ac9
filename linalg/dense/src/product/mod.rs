//! Floating-point matrix products.

mod cached;
pub(crate) mod integer;
mod short;
mod thin;
mod tiles;
mod vector;

pub use cached::Stacked;
pub use thin::THIN;

use faer::linalg::matmul::matmul_with_conj;
use faer::reborrow::{Reborrow, ReborrowMut};
use faer::traits::math_utils::{one, zero};
use faer::{Accum, Conj, MatMut, MatRef, Par, unzip, zip};

use crate::copy::by_rows;
use crate::fault::Fault;
use crate::headroom::claim_packing_buffer;
use crate::number::Number;
use crate::pool::Pool;
use crate::threads::{NARROWEST_BAND, band_width, share};
use crate::views::{blocks, clear, column_blocks, prefers_rows};

/// A product of fewer multiply-adds is done before another thread has woken.
pub(crate) const WORTH_SHARING: usize = 1 << 17;

pub(crate) fn matmul<T: Number>(
    pool: &mut Pool,
    par: Par,
    x: MatRef<T>,
    adj_x: bool,
    y: MatRef<T>,
    adj_y: bool,
    mut out: MatMut<T>,
) -> Result<(), Fault> {
    let (left, right) = (adjoint_if(adj_x, x).0, adjoint_if(adj_y, y).0);
    if T::IS_REAL
        && (thin::try_multiply(par, left, right, out.rb_mut())
            || cached::try_multiply(pool, left, right, out.rb_mut())?)
    {
        return Ok(());
    }
    claim_packing_buffer(par)?;
    // faer sums a product with a vector in an order that follows the layout.
    let [x, y] = if out.nrows().min(out.ncols()) == 1 { by_rows(pool, [x, y])? } else { [x, y] };
    multiply_conjugates(par, out, Accum::Replace, adjoint_if(adj_x, x), adjoint_if(adj_y, y));
    Ok(())
}

/// `x y`, on bands as in [`multiply_conjugates`].
pub(crate) fn multiply<T: Number>(par: Par, out: MatMut<T>, accum: Accum, x: MatRef<T>, y: MatRef<T>) {
    multiply_conjugates(par, out, accum, (x, Conj::No), (y, Conj::No));
}

/// Takes `x y` from `out`, on bands as in [`multiply_conjugates`].
pub(crate) fn subtract_product<T: Number>(par: Par, out: MatMut<T>, x: (MatRef<T>, Conj), y: MatRef<T>) {
    in_bands(par, out, Accum::Add, x, (y, Conj::No), -one::<T>());
}

/// `xᴴ y`, with an error that does not grow with the number of rows. `carry` is scratch, in the shape of `out`.
///
/// Runs of rows are added up as in Kahan, "Further remarks on reducing truncation errors" (1965).
pub(crate) fn inner_products<T: Number>(
    par: Par,
    mut out: MatMut<T>,
    x: MatRef<T>,
    y: MatRef<T>,
    mut carry: MatMut<T>,
) {
    const RUN: usize = 256;
    if x.nrows() <= 4 * RUN {
        return multiply_conjugates(par, out, Accum::Replace, adjoint_if(true, x), (y, Conj::No));
    }
    clear(out.rb_mut());
    clear(carry.rb_mut());
    // Threads need longer runs to pay for meeting.
    for run in blocks(x.nrows(), if par.degree() > 1 { 4 * RUN * par.degree() } else { RUN }) {
        let (x, y) = (x.get(run.clone(), ..), y.get(run, ..));
        multiply_conjugates(par, carry.rb_mut(), Accum::Add, adjoint_if(true, x), (y, Conj::No));
        zip!(out.rb_mut(), carry.rb_mut()).for_each(|unzip!(sum, carry)| {
            let before = *sum;
            *sum += *carry;
            *carry -= *sum - before;
        });
    }
}

/// Gives each thread its own band of `out` if those are large enough, and otherwise its own terms of the sums.
pub(crate) fn multiply_conjugates<T: Number>(
    par: Par,
    out: MatMut<T>,
    accum: Accum,
    x: (MatRef<T>, Conj),
    y: (MatRef<T>, Conj),
) {
    in_bands(par, out, accum, x, y, one());
}

fn in_bands<'a, T: Number>(
    par: Par,
    mut out: MatMut<T>,
    accum: Accum,
    (mut x, mut conj_x): (MatRef<'a, T>, Conj),
    (mut y, mut conj_y): (MatRef<'a, T>, Conj),
    factor: T,
) {
    let cost = (out.nrows() * out.ncols()).saturating_mul(x.ncols());
    let threads = if cost < WORTH_SHARING { 1 } else { par.degree() };
    let [by_rows, by_columns, by_terms] =
        [out.nrows(), out.ncols(), x.ncols()].map(|n| threads.min(n / NARROWEST_BAND));
    let bands = by_rows.max(by_columns);
    // Bands of a vector would cut each run of the matrix in memory, and take twice as long to read it.
    let cuts_runs = (out.ncols() == 1 && !prefers_rows(x)) || (out.nrows() == 1 && prefers_rows(y));
    if by_terms > 1
        && (bands <= 1 || cuts_runs)
        && let Some(mut sums) = partial_sums(by_terms, (x, conj_x), (y, conj_y), factor)
    {
        let (rows, len) = (out.nrows(), out.nrows() * out.ncols());
        let (total, others) = sums.split_at_mut(len);
        others.chunks(len).for_each(|part| total.iter_mut().zip(part).for_each(|(total, &term)| *total += term));
        for (j, column) in total.chunks(rows).enumerate() {
            for (i, &sum) in column.iter().enumerate() {
                out[(i, j)] = if accum == Accum::Add { out[(i, j)] + sum } else { sum };
            }
        }
        return;
    }
    if bands <= 1 {
        return on_one_thread(out, accum, (x, conj_x), (y, conj_y), factor);
    }
    // faer packs the factor that runs along the contiguous side, so with bands of that each thread packs only its part.
    if by_rows > by_columns || (by_rows == by_columns && !prefers_rows(out.rb())) {
        (out, x, conj_x, y, conj_y) = (out.transpose_mut(), y.transpose(), conj_y, x.transpose(), conj_x);
    }
    let width = band_width::<T>(Par::rayon(bands), out.ncols());
    share(0..bands, column_blocks(out, width), |_, (cols, band)| {
        on_one_thread(band, accum, (x, conj_x), (y.get(.., cols), conj_y), factor);
    });
}

fn on_one_thread<T: Number>(mut out: MatMut<T>, accum: Accum, x: (MatRef<T>, Conj), y: (MatRef<T>, Conj), factor: T) {
    if !(const { T::IS_REAL } && vector::try_multiply(out.rb_mut(), accum, x.0, y.0, factor)) {
        matmul_with_conj(out, accum, x.0, x.1, y.0, y.1, factor, Par::Seq);
    }
}

/// Column-major products, one from each thread's share of the terms. `None` if they do not fit in memory.
fn partial_sums<T: Number>(
    threads: usize,
    (x, conj_x): (MatRef<T>, Conj),
    (y, conj_y): (MatRef<T>, Conj),
    factor: T,
) -> Option<Vec<T>> {
    let (rows, terms, columns, mut sums) = (x.nrows(), x.ncols(), y.ncols(), Vec::new());
    sums.try_reserve_exact(threads * rows * columns).ok()?;
    sums.resize(threads * rows * columns, zero());
    share(0..threads, sums.chunks_mut(rows * columns).enumerate(), |_, (nth, sum)| {
        let own = terms * nth / threads..terms * (nth + 1) / threads;
        let sum = MatMut::from_column_major_slice_mut(sum, rows, columns);
        on_one_thread(sum, Accum::Replace, (x.get(.., own.clone()), conj_x), (y.get(own, ..), conj_y), factor);
    });
    Some(sums)
}

/// `a` or its adjoint, as a view and the conjugation that is still to be applied.
pub(crate) fn adjoint_if<T>(adjoint: bool, a: MatRef<T>) -> (MatRef<T>, Conj) {
    if adjoint { (a.transpose(), Conj::Yes) } else { (a, Conj::No) }
}
