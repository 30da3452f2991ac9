//! Logarithms, powers, and what is made from them.
//!
//! The argument reductions are those of Cody and Waite, *Software Manual for the Elementary Functions* (1980).

use super::parts::{nearest, power_of_two, rounder};
use super::wide::{Constant, Wide};
use super::{by_precision, polynomial};
use crate::lane::{Float, Integer, Ring, Signed, select};
use opsmith_macros::lanewise;
use std::f64::consts::{self, LOG2_E, SQRT_2};

const LN_2: Constant = Constant([consts::LN_2, 2.319_046_813_846_299_6e-17, 5.707_708_438_416_212e-34]);
const PER_LN_2: Constant = Constant([LOG2_E, 2.035_527_374_093_103_3e-17, -1.061_465_995_611_725_8e-33]);
const TWO_THIRDS: Constant = Constant([2.0 / 3.0, 3.700_743_415_417_188e-17, 2.054_325_274_013_051_5e-33]);

/// A positive `x` as `(1 + f) * 2^exponent`, with `1 + f` in [1/√2, √2).
#[lanewise]
fn split<R: Float>(x: R) -> (R, R) {
    let subnormal = x.lt(R::from(R::MIN_POSITIVE));
    let normal = select(subnormal, x * (1.0 / R::EPSILON), x);
    let exponent = (normal.to_bits() - R::from(1.0 / SQRT_2).to_bits()).shift_right(R::FRACTION_BITS);
    let f = R::from_bits(normal.to_bits() - exponent.shift_left(R::FRACTION_BITS)) - 1.0;
    (f, exponent.to_float() - select(subnormal, R::from(f64::from(R::FRACTION_BITS)), R::zero()))
}

/// `ordinary` where `x` is positive and finite, and elsewhere the logarithm of `x`.
#[lanewise]
fn with_edges<R: Float>(x: R, ordinary: R) -> R {
    let edge = select(x.eq(R::zero()), R::from(f64::NEG_INFINITY), select(x.lt(R::zero()), R::from(f64::NAN), x));
    select(x.gt(R::zero()) & x.is_finite(), ordinary, edge)
}

#[lanewise]
pub fn ln<R: Float>(x: R) -> R {
    let ((f, exponent), ln_2) = (split(x), LN_2.wide::<R>());
    // With s = f / (2 + f), ln(1 + f) = 2 atanh s = f - f²/2 + s (f²/2 + 2s²/3 + 2s⁴/5 + ...).
    let (s, half_square) = (f / (f + 2.0), f * f * 0.5);
    let mut series = R::zero();
    for term in (1..by_precision::<R, _>(6, 12)).rev() {
        series = (series + 2.0 / f64::from(2 * term + 1)) * (s * s);
    }
    let small = s.mul_add(half_square + series, exponent * ln_2.low);
    with_edges(x, exponent.mul_add(ln_2.high, f - (half_square - small)))
}

#[lanewise]
pub fn ln_1p<R: Float>(x: R) -> R {
    let sum = Wide::sum(x, R::one());
    let correction = sum.low / sum.high;
    (ln(sum.high) + select(correction.is_finite(), correction, R::zero())).copysign(x)
}

/// The logarithm of a positive finite number, with the dozen extra bits that a power magnifies.
#[lanewise]
fn wide_ln<R: Float>(x: R) -> Wide<R> {
    let (f, exponent) = split(x);
    let below = Wide::sum(f, R::from(2.0));
    let high = f / below.high;
    let s = Wide { high, low: (-high).mul_add(below.low, (-high).mul_add(below.high, f)) / below.high };
    let square = s.times(s);
    let tail = polynomial(square.high, by_precision::<R, _>(5, 11), |k| 2.0 / (2 * k + 5) as f64);
    let series = TWO_THIRDS.wide().plus(square.times(Wide::new(tail))).times(square).plus(Wide::new(R::from(2.0)));
    LN_2.wide().times(Wide::new(exponent)).plus(series.times(s))
}

#[lanewise]
pub fn log2<R: Float>(x: R) -> R {
    let Wide { high, low } = wide_ln(x).times(PER_LN_2.wide());
    with_edges(x, high + low)
}

/// `x` as `r + k ln 2` with the least `r`, unless it is so large that its exponential is out of range anyway.
#[lanewise]
fn reduce<R: Float>(x: R) -> (R, R::Int) {
    let (reach, ln_2) = (R::from(R::EXPONENT_BIAS as f64), LN_2.wide::<R>());
    let x = x.clamp(-reach, reach);
    let rounded = x.mul_add(R::from(LOG2_E), rounder());
    let k = rounded - rounder::<R>();
    ((-k).mul_add(ln_2.low, (-k).mul_add(ln_2.high, x)), rounded.to_bits() - rounder::<R>().to_bits())
}

/// `e^r - 1` for a reduced argument.
#[lanewise]
fn growth<R: Float>(r: R) -> R {
    /// `1 / k!` from `k = 2` on.
    const TERMS: [f64; 13] = {
        let (mut terms, mut factorial, mut at) = ([0.0; 13], 1.0, 0);
        while at < terms.len() {
            factorial *= (at + 2) as f64;
            (terms[at], at) = (1.0 / factorial, at + 1);
        }
        terms
    };
    polynomial(r, by_precision::<R, _>(7, 13), |k| TERMS[k]).mul_add(r * r, r)
}

/// `e^r * 2^k` for what `reduce` gives. Each half of `k` is in the normal range, and only the last product can round.
#[lanewise]
fn scaled_exp<R: Float>(r: R, k: R::Int) -> R {
    let half = k.shift_right(1);
    (growth(r) + 1.0) * power_of_two::<R>(half) * power_of_two::<R>(k - half)
}

#[lanewise]
pub fn exp<R: Float>(x: R) -> R {
    let (r, k) = reduce(x);
    scaled_exp(r, k)
}

#[lanewise]
pub fn exp_m1<R: Float>(x: R) -> R {
    // Beyond 2^±64, one of the two terms is lost in rounding.
    let ((r, k), reach) = (reduce(x), R::Int::from(64));
    let scale = power_of_two::<R>(k.clamp(-reach, reach));
    (scale.mul_add(growth(r), scale - 1.0)).times_power_of_two((k - reach).max(R::Int::zero())).copysign(x)
}

#[lanewise]
pub fn exp2<R: Float>(x: R) -> R {
    let (reach, ln_2) = (R::from(2.0 * R::EXPONENT_BIAS as f64), LN_2.wide::<R>());
    let x = x.clamp(-reach, reach);
    let rounded = x + rounder::<R>();
    let fraction = x - (rounded - rounder::<R>());
    let r = fraction.mul_add(ln_2.high, fraction * ln_2.low);
    (growth(r) + 1.0).times_power_of_two(rounded.to_bits() - rounder::<R>().to_bits())
}

/// `e^x / 2`, which may be finite where `e^x` is not.
#[lanewise]
fn half_exp<R: Float>(x: R) -> R {
    let (r, k) = reduce(x);
    scaled_exp(r, k - 1)
}

#[lanewise]
pub fn sinh<R: Float>(x: R) -> R {
    let more = exp_m1(x.abs());
    select(x.abs().lt(R::from(20.0)), (more + more / (more + 1.0)) * 0.5, half_exp(x.abs())).copysign(x)
}

#[lanewise]
pub fn cosh<R: Float>(x: R) -> R {
    let half = half_exp(x.abs());
    half + R::from(0.25) / half
}

#[lanewise]
pub fn cbrt<R: Float>(x: R) -> R {
    let (f, exponent) = split(x.abs());
    let third = nearest(exponent * (1.0 / 3.0));
    let whole = |number: R| (number + rounder::<R>()).to_bits() - rounder::<R>().to_bits();
    let near_one = (f + 1.0) * power_of_two::<R>(whole(exponent - third * 3.0));
    // One of Newton's steps, with its residual in twice the precision.
    let guess = exp(ln(near_one) * (1.0 / 3.0));
    let square = Wide::product(guess, guess);
    let residual = (-square.low).mul_add(guess, (-square.high).mul_add(guess, near_one));
    let root = (guess + residual / (square.high * 3.0)) * power_of_two::<R>(whole(third));
    select(x.ne(R::zero()) & x.is_finite(), root.copysign(x), x)
}

#[lanewise]
pub fn tanh<R: Float>(x: R) -> R {
    let grown = exp_m1(x.abs().min(R::from(20.0)) * 2.0);
    let below = Wide::sum(grown, R::from(2.0));
    let ratio = grown / below.high;
    (-ratio).mul_add(below.low / below.high, ratio).copysign(x)
}

#[lanewise]
pub fn powf<R: Float>(x: R, y: R) -> R {
    let logarithm = wide_ln(x.abs());
    let Wide { high, low } = Wide { high: with_edges(x.abs(), logarithm.high), ..logarithm }.times(Wide::new(y));
    let (r, k) = reduce(high);
    let size = (growth(r + select(low.abs().lt(R::from(0.01)), low, R::zero())) + 1.0).times_power_of_two(k);

    let (is_whole, is_even) = (nearest(y).eq(y), nearest(y * 0.5).eq(y * 0.5));
    let signed = select(is_whole & !is_even, size.copysign(x), size);
    let is_one = y.eq(R::zero()) | x.eq(R::one()) | (x.eq(-R::one()) & is_even);
    let is_complex = x.lt(R::zero()) & x.is_finite() & !is_whole;
    select(is_complex, R::from(f64::NAN), select(is_one, R::one(), signed))
}
