//! Triangular systems.

use faer::linalg::triangular_solve::{
    solve_lower_triangular_in_place_with_conj, solve_unit_lower_triangular_in_place_with_conj,
};
use faer::reborrow::{Reborrow, ReborrowMut};
use faer::traits::math_utils::conj;
use faer::{Conj, MatMut, MatRef, Par};

use crate::copy::{by_rows, copy};
use crate::fault::Fault;
use crate::number::Number;
use crate::product::{WORTH_SHARING, adjoint_if, subtract_product};
use crate::scaling::{apply_shift, are_well_scaled, divide, is_finite, make_safe};
use crate::scratch::Scratch;
use crate::threads::{NARROWEST_BAND, band_width, share};
use crate::views::column_blocks;

/// How a matrix stands for a triangular system.
#[derive(Clone, Copy, Debug, Default)]
pub struct Triangular {
    /// Names the stored triangle. The other is ignored.
    pub lower: bool,
    /// Whether to solve with the conjugate transpose.
    pub adjoint: bool,
    /// Whether ones stand for the diagonal.
    pub unit_diagonal: bool,
    /// Whether to fail unless all of both inputs is finite.
    pub check_finite: bool,
}

pub(crate) fn solve<T: Number>(
    s: &mut Scratch,
    par: Par,
    a: MatRef<T>,
    rhs: MatRef<T>,
    Triangular { lower, adjoint, unit_diagonal, check_finite }: Triangular,
    mut x: MatMut<T>,
) -> Result<(), Fault> {
    let [a] = by_rows(&mut s.pool, [a])?;
    let check = |input| if check_finite && !is_finite(input) { Err(Fault::NotFinite) } else { Ok(()) };
    check(a)?;
    if !unit_diagonal && !(0..a.nrows()).all(|i| is_pivot(a[(i, i)])) {
        return Err(Fault::Singular);
    }
    check(rhs)?;
    let (a, conjugate) = adjoint_if(adjoint, a);
    copy(x.rb_mut(), rhs);
    let shift = make_safe(x.rb_mut());
    let triangle = Triangle { a, conjugate, is_upper: lower == adjoint, unit_diagonal };
    triangle.solve(par, x.rb_mut());
    apply_shift(x, -shift);
    Ok(())
}

/// Whether `x` is neither zero nor NaN.
pub(crate) fn is_pivot<T: Number>(x: T) -> bool {
    x.magnitude() > 0.0
}

pub(crate) fn solve_upper<T: Number>(par: Par, a: MatRef<T>, conjugate: Conj, x: MatMut<T>) {
    Triangle { a, conjugate, is_upper: true, unit_diagonal: false }.solve(par, x);
}

pub(crate) fn solve_lower<T: Number>(par: Par, a: MatRef<T>, conjugate: Conj, x: MatMut<T>) {
    Triangle { a, conjugate, is_upper: false, unit_diagonal: false }.solve(par, x);
}

#[derive(Clone, Copy)]
struct Triangle<'a, T> {
    a: MatRef<'a, T>,
    conjugate: Conj,
    is_upper: bool,
    unit_diagonal: bool,
}

impl<'a, T: Number> Triangle<'a, T> {
    fn solve(self, par: Par, x: MatMut<T>) {
        // faer multiplies rows of the matrix by reciprocals of the diagonal. Either step can overflow when `x` would not.
        if !self.unit_diagonal && !are_well_scaled((0..self.a.nrows()).map(|i| self.a[(i, i)])) {
            return self.substitute(x);
        }
        let width = band_width::<T>(par, x.ncols());
        if width >= x.ncols() {
            return self.by_halves(par, x);
        }
        share(0..par.degree(), column_blocks(x, width), |_, (_, band)| self.by_faer(band));
    }

    /// An upper triangle is a lower one, with the rows and columns reversed.
    fn as_lower(self, x: MatMut<'_, T>) -> (MatRef<'a, T>, MatMut<'_, T>) {
        if self.is_upper { (self.a.reverse_rows_and_cols(), x.reverse_rows_mut()) } else { (self.a, x) }
    }

    fn by_faer(self, x: MatMut<T>) {
        let (lower, x) = self.as_lower(x);
        match self.unit_diagonal {
            true => solve_unit_lower_triangular_in_place_with_conj(lower, self.conjugate, x, Par::Seq),
            false => solve_lower_triangular_in_place_with_conj(lower, self.conjugate, x, Par::Seq),
        }
    }

    /// For too few columns to share. The threads share the product between the halves, and ours is the faster one for
    /// a vector.
    fn by_halves(self, par: Par, x: MatMut<T>) {
        let half = self.a.nrows() / 2;
        let is_shared =
            par.degree() > 1 && half >= 2 * NARROWEST_BAND && (half * half).saturating_mul(x.ncols()) >= WORTH_SHARING;
        if !(is_shared || (x.ncols() == 1 && half >= NARROWEST_BAND)) {
            return self.by_faer(x);
        }
        let ((top_left, top_right, bottom_left, bottom_right), (top, bottom)) =
            (self.a.split_at(half, half), x.split_at_row_mut(half));
        let (first, between, second, mut known, mut rest) = match self.is_upper {
            true => (bottom_right, top_right, top_left, bottom, top),
            false => (top_left, bottom_left, bottom_right, top, bottom),
        };
        Self { a: first, ..self }.by_halves(par, known.rb_mut());
        subtract_product(par, rest.rb_mut(), (between, self.conjugate), known.rb());
        Self { a: second, ..self }.by_halves(par, rest);
    }

    /// With true divisions.
    #[cold]
    fn substitute(self, x: MatMut<T>) {
        let (lower, x) = self.as_lower(x);
        let at = |i, j| if self.conjugate == Conj::Yes { conj(&lower[(i, j)]) } else { lower[(i, j)] };
        for mut x in x.col_iter_mut() {
            for i in 0..x.nrows() {
                let remainder = (0..i).fold(x[i], |remainder, j| remainder - at(i, j) * x[j]);
                x[i] = divide(remainder, at(i, i));
            }
        }
    }
}
