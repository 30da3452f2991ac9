//! Elementary functions from exactly rounded operations, so that they give the same bits everywhere.
//!
//! The argument reductions are those of Cody and Waite, *Software Manual for the Elementary Functions* (1980).

use super::{Float, Integer, Signed, select};
use opsmith_macros::lanewise;
use std::f64::consts::{LN_2, LOG2_E, SQRT_2};

#[lanewise]
fn is_single<R: Float>() -> bool {
    R::FRACTION_BITS < 32
}

/// What is left of ln 2 after rounding it to `R`.
#[lanewise]
fn ln_2_remainder<R: Float>() -> R {
    R::from(if is_single::<R>() { LN_2 - LN_2 as f32 as f64 } else { 2.319_046_813_846_299_6e-17 })
}

/// For an exponent in the normal range.
#[lanewise]
fn power_of_two<R: Float>(exponent: R::Int) -> R {
    R::from_bits((exponent + R::Int::from(R::EXPONENT_BIAS)).shift_left(R::FRACTION_BITS))
}

#[lanewise]
pub(super) fn binade<R: Float>(x: R) -> (R, R) {
    let clamped = R::from(R::MIN_POSITIVE).max(x.abs()).min(R::from(1.0 / R::MIN_POSITIVE));
    let bits = clamped.to_bits().shift_right(R::FRACTION_BITS).shift_left(R::FRACTION_BITS);
    let twice_one = R::Int::from((2 * R::EXPONENT_BIAS) << R::FRACTION_BITS);
    (R::from_bits(bits), R::from_bits(twice_one - bits))
}

#[lanewise]
pub(super) fn times_power_of_two<R: Float>(x: R, exponent: R::Int) -> R {
    // Three normal factors span any two finite numbers. The smallest goes first, so only the last can round.
    let (low, high) = (R::Int::from(1 - R::EXPONENT_BIAS), R::Int::from(R::EXPONENT_BIAS));
    let last = exponent.max(low).min(high);
    let second = (exponent - last).max(low).min(high);
    let first = (exponent - last - second).max(low).min(high);
    x * power_of_two::<R>(first) * power_of_two::<R>(second) * power_of_two::<R>(last)
}

#[lanewise]
pub(super) fn ln<R: Float>(x: R) -> R {
    let subnormal = x.lt(R::from(R::MIN_POSITIVE));
    let normal = select(subnormal, x * (1.0 / R::EPSILON), x);
    // Counting from the bits of 1/√2 puts the fraction in [1/√2, √2).
    let exponent = (normal.to_bits() - R::from(1.0 / SQRT_2).to_bits()).shift_right(R::FRACTION_BITS);
    let f = R::from_bits(normal.to_bits() - exponent.shift_left(R::FRACTION_BITS)) - 1.0;
    let exponent = exponent.to_float() - select(subnormal, R::from(f64::from(R::FRACTION_BITS)), R::zero());

    // With s = f / (2 + f), ln(1 + f) = 2 atanh s = f - f²/2 + s (f²/2 + 2s²/3 + 2s⁴/5 + ...).
    let (s, half_square) = (f / (f + 2.0), f * f * 0.5);
    let mut series = R::zero();
    for term in (1..if is_single::<R>() { 6 } else { 12 }).rev() {
        series = (series + 2.0 / f64::from(2 * term + 1)) * (s * s);
    }
    let small = s.mul_add(half_square + series, exponent * ln_2_remainder::<R>());
    let finite = exponent.mul_add(R::from(LN_2), f - (half_square - small));

    let edge = select(x.eq(R::zero()), R::from(f64::NEG_INFINITY), select(x.lt(R::zero()), R::from(f64::NAN), x));
    select(x.gt(R::zero()) & x.is_finite(), finite, edge)
}

#[lanewise]
pub(super) fn exp<R: Float>(x: R) -> R {
    let reach = R::from(R::EXPONENT_BIAS as f64);
    let x = x.max(-reach).min(reach);
    // Adding 1.5 / ε rounds to an integer, and leaves it in the low bits.
    let rounder = R::from(1.5 / R::EPSILON);
    let rounded = x.mul_add(R::from(LOG2_E), rounder);
    let k = rounded - rounder;
    let r = (-k).mul_add(ln_2_remainder::<R>(), (-k).mul_add(R::from(LN_2), x));

    let mut series = R::one();
    for term in (3..if is_single::<R>() { 9 } else { 15 }).rev() {
        series = (series * (1.0 / f64::from(term))).mul_add(r, R::one());
    }
    ((series * 0.5).mul_add(r * r, r) + 1.0).times_power_of_two(rounded.to_bits() - rounder.to_bits())
}
