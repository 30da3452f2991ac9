//! Triangular systems.

use faer::linalg::triangular_solve::solve_lower_triangular_in_place_with_conj;
use faer::reborrow::{Reborrow, ReborrowMut};
use faer::traits::math_utils::conj;
use faer::{Conj, MatMut, MatRef, Par};

use crate::copy::{by_rows, copy};
use crate::fault::Fault;
use crate::number::Number;
use crate::product::{WORTH_SHARING, adjoint_if, subtract_product};
use crate::scaling::{apply_shift, are_well_scaled, divide, make_safe};
use crate::scratch::Scratch;
use crate::threads::{NARROWEST_BAND, band_width, share};
use crate::views::column_blocks;

pub(crate) fn solve<T: Number>(
    s: &mut Scratch,
    par: Par,
    a: MatRef<T>,
    rhs: MatRef<T>,
    lower: bool,
    adjoint: bool,
    mut x: MatMut<T>,
) -> Result<(), Fault> {
    if !(0..a.nrows()).all(|i| is_pivot(a[(i, i)])) {
        return Err(Fault::Singular);
    }
    let [a] = by_rows(&mut s.pool, [a])?;
    let (a, conjugate) = adjoint_if(adjoint, a);
    copy(x.rb_mut(), rhs);
    let shift = make_safe(x.rb_mut());
    if lower == adjoint {
        solve_upper(par, a, conjugate, x.rb_mut());
    } else {
        solve_lower(par, a, conjugate, x.rb_mut());
    }
    apply_shift(x, -shift);
    Ok(())
}

/// Whether `x` is neither zero nor NaN.
pub(crate) fn is_pivot<T: Number>(x: T) -> bool {
    x.magnitude() > 0.0
}

pub(crate) fn solve_upper<T: Number>(par: Par, upper: MatRef<T>, conjugate: Conj, x: MatMut<T>) {
    solve_lower(par, upper.reverse_rows_and_cols(), conjugate, x.reverse_rows_mut());
}

pub(crate) fn solve_lower<T: Number>(par: Par, lower: MatRef<T>, conjugate: Conj, x: MatMut<T>) {
    // faer multiplies rows of the matrix by reciprocals of the diagonal. Either step can overflow when `x` would not.
    if !are_well_scaled((0..lower.nrows()).map(|i| lower[(i, i)])) {
        return substitute(lower, conjugate, x);
    }
    let width = band_width::<T>(par, x.ncols());
    if width >= x.ncols() {
        return by_halves(par, lower, conjugate, x);
    }
    share(0..par.degree(), column_blocks(x, width), |_, (_, band)| {
        solve_lower_triangular_in_place_with_conj(lower, conjugate, band, Par::Seq);
    });
}

/// For too few columns to share. The threads share the product between the halves.
fn by_halves<T: Number>(par: Par, lower: MatRef<T>, conjugate: Conj, x: MatMut<T>) {
    let half = lower.nrows() / 2;
    if par.degree() == 1 || half < 2 * NARROWEST_BAND || (half * half).saturating_mul(x.ncols()) < WORTH_SHARING {
        return solve_lower_triangular_in_place_with_conj(lower, conjugate, x, Par::Seq);
    }
    let ((first, _, between, second), (mut top, mut bottom)) = (lower.split_at(half, half), x.split_at_row_mut(half));
    by_halves(par, first, conjugate, top.rb_mut());
    subtract_product(par, bottom.rb_mut(), (between, conjugate), top.rb());
    by_halves(par, second, conjugate, bottom);
}

/// Forward substitution with true divisions.
#[cold]
fn substitute<T: Number>(lower: MatRef<T>, conjugate: Conj, x: MatMut<T>) {
    let at = |i, j| if conjugate == Conj::Yes { conj(&lower[(i, j)]) } else { lower[(i, j)] };
    for mut x in x.col_iter_mut() {
        for i in 0..x.nrows() {
            let remainder = (0..i).fold(x[i], |remainder, j| remainder - at(i, j) * x[j]);
            x[i] = divide(remainder, at(i, i));
        }
    }
}
