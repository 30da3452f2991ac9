//! Determinants and adjugates, from the product of LU pivots with the exponent kept apart.

use std::f64::consts::LN_2;

use faer::reborrow::{Reborrow, ReborrowMut};
use faer::{MatMut, MatRef, Par};

use crate::fault::Fault;
use crate::lu::Lu;
use crate::number::{Number, c128};
use crate::scaling::{apply_shift, are_well_scaled, exponent, largest_part, ldexp, split};
use crate::scratch::Scratch;
use crate::solve::invert;
use crate::triangular::is_pivot;
use crate::views::update;

const BEYOND_ANY_FLOAT: i64 = 4096;

pub(crate) fn determinant<T: Number>(s: &mut Scratch, par: Par, a: MatRef<T>) -> Result<T, Fault> {
    let determinant = unbounded_determinant(s, par, a)?;
    Ok(T::narrow(ldexp(determinant.mantissa, determinant.shift())))
}

/// The determinant times the inverse is accurate however ill conditioned `a` is, if both come from the same factors:
/// Stewart, "On the adjugate matrix" (1998).
pub(crate) fn adjugate<T: Number>(s: &mut Scratch, par: Par, a: MatRef<T>, mut out: MatMut<T>) -> Result<(), Fault> {
    let mut lu = Lu::new(&mut s.lu, a.nrows())?;
    lu.eliminate_scaled(par, a, false, 0)?;
    if !are_well_scaled(lu.pivots()) {
        return Err(Fault::Singular);
    }
    invert(&mut s.pool, par, &lu, 0, out.rb_mut())?;
    let determinant = Unbounded::of_factors(&lu, 0);
    let mantissa = T::narrow(determinant.mantissa);
    update(out.rb_mut(), |x| x * mantissa);
    if !largest_part(out.rb()).is_finite() {
        return Err(Fault::Singular);
    }
    apply_shift(out, determinant.shift());
    Ok(())
}

pub(crate) fn log_determinant<T: Number>(s: &mut Scratch, par: Par, a: MatRef<T>) -> Result<(T, T), Fault> {
    let Unbounded { mantissa, exponent } = unbounded_determinant(s, par, a)?;
    let modulus = mantissa.norm();
    let sign = match modulus {
        0.0 => c128::ZERO,
        f64::INFINITY if T::IS_REAL => mantissa.re.signum().into(),
        _ => mantissa / modulus,
    };
    Ok((T::narrow(sign), T::from_real(modulus.ln() + exponent as f64 * LN_2)))
}

/// The number `mantissa * 2^exponent`.
struct Unbounded {
    mantissa: c128,
    exponent: i64,
}

impl Unbounded {
    /// The determinant of the factors, times `2^exponent`.
    fn of_factors<T: Number>(lu: &Lu<T>, exponent: i64) -> Self {
        let sign = if lu.is_odd() { -c128::ONE } else { c128::ONE };
        lu.pivots().fold(Self { mantissa: sign, exponent }, Self::times)
    }

    fn shift(&self) -> i32 {
        self.exponent.clamp(-BEYOND_ANY_FLOAT, BEYOND_ANY_FLOAT) as i32
    }

    fn times<T: Number>(self, factor: T) -> Self {
        let (factor, factor_exponent) = split(factor.widen());
        // A complex product would make NaN of a real infinity.
        let (mantissa, carry) =
            split(if T::IS_REAL { (self.mantissa.re * factor.re).into() } else { self.mantissa * factor });
        Self { mantissa, exponent: self.exponent + i64::from(factor_exponent + carry) }
    }
}

fn unbounded_determinant<T: Number>(s: &mut Scratch, par: Par, a: MatRef<T>) -> Result<Unbounded, Fault> {
    let exactly = |value: c128| Ok(Unbounded { mantissa: value, exponent: 0 });
    let mut lu = Lu::new(&mut s.lu, a.nrows())?;
    lu.eliminate_scaled(par, a, false, 0)?;

    // Uneven pivots may mean that a multiplier underflowed, or an element overflowed, along the way.
    let mut exponent = 0;
    if !are_well_scaled(lu.pivots()) {
        if largest_part(a).is_nan() {
            return exactly(c128::new(f64::NAN, f64::NAN));
        }
        let (of_rows, of_cols) = s.pool.slice(2 * a.nrows())?.split_at_mut(a.nrows());
        exponent = equilibrate(a, of_rows, of_cols);
        // Each element is shifted only once, so that none underflows between the two steps.
        lu.eliminate(par, &|mut panel, cols| {
            for (i, of_row) in of_rows.iter().enumerate() {
                cols.clone().for_each(|j| panel[(i, j - cols.start)] = ldexp(a[(i, j)], -of_row - of_cols[j]));
            }
        })?;
        if let Some(zero_or_nan) = lu.pivots().find(|&pivot| !is_pivot(pivot)) {
            return exactly(zero_or_nan.magnitude().into());
        }
    }
    if lu.has_lost_pivot() {
        return exactly(c128::ZERO);
    }
    Ok(Unbounded::of_factors(&lu, exponent))
}

/// Finds the exponents to take out of the rows, and then the columns, so that each has a largest element near one.
/// Returns their sum.
#[cold]
fn equilibrate<T: Number>(a: MatRef<T>, of_rows: &mut [i32], of_cols: &mut [i32]) -> i64 {
    for (row, of_row) in a.row_iter().zip(&mut *of_rows) {
        *of_row = row.iter().filter_map(|x| exponent(x.magnitude())).max().unwrap_or(0);
    }
    for (col, of_col) in a.col_iter().zip(&mut *of_cols) {
        let exponents = col.iter().zip(&*of_rows).filter_map(|(x, of_row)| Some(exponent(x.magnitude())? - of_row));
        *of_col = exponents.max().unwrap_or(0);
    }
    of_rows.iter().chain(&*of_cols).copied().map(i64::from).sum()
}
