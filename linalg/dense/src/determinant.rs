//! Determinants, as the product of LU pivots with the exponent kept apart.

use std::f64::consts::LN_2;

use faer::{MatRef, Par};

use crate::fault::Fault;
use crate::lu::Lu;
use crate::number::{Number, c128};
use crate::scaling::{are_well_scaled, exponent, largest_part, ldexp, split};
use crate::scratch::Scratch;
use crate::triangular::is_pivot;

pub(crate) fn determinant<T: Number>(s: &mut Scratch, par: Par, a: MatRef<T>) -> Result<T, Fault> {
    let Unbounded { mantissa, exponent } = unbounded_determinant(s, par, a)?;
    let beyond_any_float = 4096;
    Ok(T::narrow(ldexp(mantissa, exponent.clamp(-beyond_any_float, beyond_any_float) as i32)))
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
    let sign = if lu.is_odd() { -c128::ONE } else { c128::ONE };
    Ok(lu.pivots().fold(Unbounded { mantissa: sign, exponent }, Unbounded::times))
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
