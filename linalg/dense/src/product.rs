//! Floating-point matrix products.

use faer::linalg::matmul::matmul_with_conj;
use faer::reborrow::{Reborrow, ReborrowMut};
use faer::traits::math_utils::one;
use faer::{Accum, Conj, MatMut, MatRef, Par};

use crate::copy::{by_rows, column_blocks, prefers_rows};
use crate::field::Field;
use crate::headroom::{check_headroom, claim_packing_buffer};
use crate::threads::{NARROWEST_BAND, band_width, lend_to_faer, share};
use crate::{Fault, Scratch, small_product};

/// A product of fewer multiply-adds is done before another thread has woken.
pub(crate) const WORTH_SHARING: usize = 1 << 17;

pub(crate) fn matmul<T: Field>(
    s: &mut Scratch,
    par: Par,
    x: MatRef<T>,
    adj_x: bool,
    y: MatRef<T>,
    adj_y: bool,
    mut out: MatMut<T>,
) -> Result<(), Fault> {
    if small_product::try_multiply(&mut s.pool, adjoint_if(adj_x, x).0, adjoint_if(adj_y, y).0, out.rb_mut())? {
        return Ok(());
    }
    claim_packing_buffer(par)?;
    // faer sums a product with a vector in an order that follows the layout.
    let [x, y] = if out.nrows().min(out.ncols()) == 1 { by_rows(&mut s.pool, [x, y])? } else { [x, y] };
    check_headroom::<T>(par, out.nrows().max(out.ncols()))?;
    multiply_conjugates(par, out, Accum::Replace, adjoint_if(adj_x, x), adjoint_if(adj_y, y));
    Ok(())
}

/// `x y`, on bands as in [`multiply_conjugates`].
pub(crate) fn multiply<T: Field>(par: Par, out: MatMut<T>, accum: Accum, x: MatRef<T>, y: MatRef<T>) {
    multiply_conjugates(par, out, accum, (x, Conj::No), (y, Conj::No));
}

/// Takes `x y` from `out`, on bands as in [`multiply_conjugates`].
pub(crate) fn subtract_product<T: Field>(par: Par, out: MatMut<T>, x: (MatRef<T>, Conj), y: MatRef<T>) {
    in_bands(par, out, Accum::Add, x, (y, Conj::No), -one::<T>());
}

/// Gives each thread its own band of `out`, if those are large enough.
pub(crate) fn multiply_conjugates<T: Field>(
    par: Par,
    out: MatMut<T>,
    accum: Accum,
    x: (MatRef<T>, Conj),
    y: (MatRef<T>, Conj),
) {
    in_bands(par, out, accum, x, y, one());
}

fn in_bands<'a, T: Field>(
    par: Par,
    mut out: MatMut<T>,
    accum: Accum,
    (mut x, mut conj_x): (MatRef<'a, T>, Conj),
    (mut y, mut conj_y): (MatRef<'a, T>, Conj),
    factor: T,
) {
    let cost = (out.nrows() * out.ncols()).saturating_mul(x.ncols());
    let [by_rows, by_columns] = [out.nrows(), out.ncols()].map(|len| par.degree().min(len / NARROWEST_BAND));
    let bands = by_rows.max(by_columns);
    if bands <= 1 || cost < WORTH_SHARING {
        return lend_to_faer(par, cost, |par| matmul_with_conj(out, accum, x, conj_x, y, conj_y, factor, par));
    }
    // faer packs the factor that runs along the contiguous side, so with bands of that each thread packs only its part.
    if by_rows > by_columns || (by_rows == by_columns && !prefers_rows(out.rb())) {
        (out, x, conj_x, y, conj_y) = (out.transpose_mut(), y.transpose(), conj_y, x.transpose(), conj_x);
    }
    let width = band_width::<T>(Par::rayon(bands), out.ncols());
    share(0..bands, column_blocks(out, width), |_, (cols, band)| {
        matmul_with_conj(band, accum, x, conj_x, y.get(.., cols), conj_y, factor, Par::Seq);
    });
}

/// `a` or its adjoint, as a view and the conjugation that is still to be applied.
pub(crate) fn adjoint_if<T>(adjoint: bool, a: MatRef<T>) -> (MatRef<T>, Conj) {
    if adjoint { (a.transpose(), Conj::Yes) } else { (a, Conj::No) }
}
