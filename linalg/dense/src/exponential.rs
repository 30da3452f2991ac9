//! The exponential, by scaling and squaring a Taylor polynomial, as on lanes.

use faer::reborrow::{Reborrow, ReborrowMut};
use faer::traits::math_utils::one;
use faer::{Accum, MatMut, MatRef, Par};
use opsmith_rules::taylor;

use crate::copy::copy;
use crate::fault::Fault;
use crate::number::Number;
use crate::pool::at_least;
use crate::product::multiply;
use crate::scaling::{apply_shift, exponent, largest_part, ldexp};
use crate::scratch::Scratch;
use crate::views::{clear, column, column_mut, prefers_rows};

pub(crate) fn exponential<T: Number>(s: &mut Scratch, par: Par, a: MatRef<T>, mut out: MatMut<T>) -> Result<(), Fault> {
    if is_diagonal(a) {
        return of_diagonal(a, out);
    }
    let (n, stride) = (a.nrows(), taylor::stride(T::EPSILON));
    let square = (n, n);
    let [mut x, mut next, mut excess, powers @ ..] =
        s.pool.matrices([square, square, (n, 1), square, square, square, (n, n * (stride - 3))])?;
    let (mut powers, excess) = (powers, column_mut(excess.rb_mut(), 0));
    copy(powers[0].rb_mut(), a);
    let (mut squarings, shifts) = (squarings_for(powers[0].rb())?, at_least(&mut s.shifts, n)?);
    let is_balanced = squarings > taylor::HARMLESS_SQUARINGS && would_underflow(powers[0].rb(), squarings);
    if is_balanced {
        balance(powers[0].rb_mut(), shifts);
        squarings = squarings_for(powers[0].rb())?;
    }
    apply_shift(powers[0].rb_mut(), -squarings);
    for k in 1..stride {
        let (lower, higher) = powers.split_at_mut(k);
        multiply(par, higher[0].rb_mut(), Accum::Replace, lower[k - 1].rb(), lower[0].rb());
    }

    for block in (0..stride).rev() {
        let (coefficients, is_last) = (&taylor::COEFFICIENTS[block * stride..], block + 1 == stride);
        for j in 0..n {
            let sum = column_mut(next.rb_mut(), j);
            sum.fill(T::zeroed());
            for k in (1..stride + usize::from(is_last)).rev() {
                sum.iter_mut().zip(column(powers[k - 1].rb(), j)).for_each(|(sum, x)| *sum += x.times(coefficients[k]));
            }
            sum[j] += T::from_real(coefficients[0]);
        }
        if !is_last {
            multiply(par, next.rb_mut(), Accum::Add, x.rb(), powers[stride - 1].rb());
        }
        std::mem::swap(&mut x, &mut next);
    }

    // A diagonal element near 1 keeps its digits in `excess`, so that squaring more than needed does no harm.
    (0..n).for_each(|i| (excess[i], x[(i, i)]) = (x[(i, i)], x[(i, i)] + one::<T>()));
    for _ in 0..squarings {
        multiply(par, next.rb_mut(), Accum::Replace, x.rb(), x.rb());
        for (i, excess) in excess.iter_mut().enumerate() {
            if excess.magnitude() < 0.5 {
                let own = *excess * (x[(i, i)] + one::<T>());
                *excess = (0..n).filter(|&k| k != i).fold(own, |sum, k| sum + x[(i, k)] * x[(k, i)]);
            }
            if excess.magnitude() < 0.5 {
                next[(i, i)] = *excess + one::<T>();
            }
        }
        std::mem::swap(&mut x, &mut next);
    }
    if is_balanced {
        (0..n).for_each(|j| (0..n).for_each(|i| out[(i, j)] = ldexp(x[(i, j)], shifts[i] - shifts[j])));
    } else {
        copy(out, x.rb());
    }
    Ok(())
}

fn is_diagonal<T: Number>(a: MatRef<T>) -> bool {
    let a = if prefers_rows(a) { a.transpose() } else { a };
    (0..a.ncols()).all(|j| largest_part(a.get(..j, j..j + 1)) == 0.0 && largest_part(a.get(j + 1.., j..j + 1)) == 0.0)
}

fn of_diagonal<T: Number>(a: MatRef<T>, mut out: MatMut<T>) -> Result<(), Fault> {
    clear(out.rb_mut());
    for i in 0..a.nrows() {
        let entry = Some(a[(i, i)].widen()).filter(|entry| entry.is_finite()).ok_or(Fault::NotFinite)?;
        // A real overflow would otherwise get NaN for its imaginary part.
        out[(i, i)] = if entry.im == 0.0 { T::from_real(entry.re.exp()) } else { T::narrow(entry.exp()) };
    }
    Ok(())
}

/// Underflow is the only harm in bad scaling, since products round alike under any diagonal similarity.
fn would_underflow<T: Number>(a: MatRef<T>, squarings: i32) -> bool {
    let is_lost = |x: &T| exponent(x.magnitude()).is_some_and(|own| own - squarings <= -T::MAX_EXPONENT);
    (0..a.ncols()).any(|j| column(a, j).iter().any(is_lost))
}

/// Evens out each row with its column, but shrinks neither below 1 or their diagonal element, which would gain nothing.
/// Element `(i, j)` is multiplied by `2^(shifts[j] - shifts[i])`.
#[cold]
fn balance<T: Number>(mut a: MatMut<T>, shifts: &mut [i32]) {
    shifts.fill(0);
    for _ in 0..taylor::MOST_BALANCING_PASSES {
        let mut changed = false;
        for (k, total) in shifts.iter_mut().enumerate() {
            let level = |line: MatRef<T>| exponent(largest_part(line).max(1.0)).unwrap_or(0);
            let shift = (level(a.rb().subrows(k, 1)) - level(a.rb().subcols(k, 1))) / 2;
            for i in (0..a.nrows()).filter(|&i| i != k) {
                (a[(i, k)], a[(k, i)]) = (ldexp(a[(i, k)], shift), ldexp(a[(k, i)], -shift));
            }
            *total += shift;
            changed |= shift != 0;
        }
        if !changed {
            return;
        }
    }
}

/// How often a column-major matrix must be halved to bring its 1-norm within the radius.
fn squarings_for<T: Number>(a: MatRef<T>) -> Result<i32, Fault> {
    let largest = largest_part(a);
    if !largest.is_finite() {
        return Err(Fault::NotFinite);
    }
    let shift = exponent(largest).unwrap_or(0).max(0);
    let (down, mut norm) = (ldexp(1.0, -shift), 0.0_f64);
    for j in 0..a.ncols() {
        norm = norm.max(column(a, j).iter().map(|x| (x.widen() * down).l1_norm()).sum());
    }
    Ok(exponent(norm / taylor::RADIUS).map_or(0, |own| own + shift + 1).max(0))
}
