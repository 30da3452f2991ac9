//! Elementary functions from exactly rounded operations, so that they give the same bits everywhere.
//!
//! Each brings its argument near zero, and sums enough of a series for the lane's precision.

mod angle;
mod circular;
mod error_function;
mod exponential;
mod parts;
mod wide;

pub(super) use angle::{atan2, hypot};
pub(super) use circular::sin_cos;
pub(super) use error_function::erf;
pub(super) use exponential::{cbrt, cosh, exp, exp_m1, exp2, ln, ln_1p, log2, powf, sinh, tanh};
pub(super) use parts::{binade, floor, round, times_power_of_two, to_int};

use super::Float;
use opsmith_macros::lanewise;

#[lanewise]
fn by_precision<R: Float, X>(single: X, double: X) -> X {
    if R::FRACTION_BITS < 32 { single } else { double }
}

/// The sum of `coefficient(k) * x^k` over the first `terms` values of `k`.
#[lanewise]
fn polynomial<R: Float>(x: R, terms: usize, coefficient: impl Fn(usize) -> f64) -> R {
    let mut sum = R::from(coefficient(terms - 1));
    for k in (0..terms - 1).rev() {
        sum = sum.mul_add(x, R::from(coefficient(k)));
    }
    sum
}

/// `2^exponent`, for an exponent in the normal range.
#[inline(always)]
const fn two_to(exponent: i64) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}
