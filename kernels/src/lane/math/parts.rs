//! The exponent and the whole part of a float. All of this is exact.

use super::two_to;
use crate::lane::{Float, Integer, Ring, Signed, select};
use opsmith_macros::lanewise;

/// For an exponent in the normal range.
#[lanewise]
pub fn power_of_two<R: Float>(exponent: R::Int) -> R {
    R::from_bits((exponent + R::Int::from(R::EXPONENT_BIAS)).shift_left(R::FRACTION_BITS))
}

#[lanewise]
pub fn binade<R: Float>(x: R) -> (R, R) {
    let clamped = R::from(R::MIN_POSITIVE).max(x.abs()).min(R::from(1.0 / R::MIN_POSITIVE));
    let (power, twice_one) = (clamped.without_fraction(), R::Int::from((2 * R::EXPONENT_BIAS) << R::FRACTION_BITS));
    (power, R::from_bits(twice_one - power.to_bits()))
}

#[lanewise]
pub fn times_power_of_two<R: Float>(x: R, exponent: R::Int) -> R {
    // Three normal factors span any two finite numbers. The smallest goes first, so only the last can round.
    let (low, high) = (R::Int::from(1 - R::EXPONENT_BIAS), R::Int::from(R::EXPONENT_BIAS));
    let last = exponent.max(low).min(high);
    let second = (exponent - last).max(low).min(high);
    let first = (exponent - last - second).max(low).min(high);
    x * power_of_two::<R>(first) * power_of_two::<R>(second) * power_of_two::<R>(last)
}

/// Adding this to a much smaller number rounds it to an integer, and leaves that in the low bits.
#[lanewise]
pub fn rounder<R: Float>() -> R {
    R::from(1.5 / R::EPSILON)
}

/// The nearest integer, and the even one of two.
#[lanewise]
pub fn nearest<R: Float>(x: R) -> R {
    let no_fraction = R::from(1.0 / R::EPSILON);
    select(x.abs().lt(no_fraction), (x.abs() + no_fraction - no_fraction).copysign(x), x)
}

#[lanewise]
pub fn floor<R: Float>(x: R) -> R {
    let nearest = nearest(x);
    select(nearest.gt(x), nearest - 1.0, nearest)
}

#[lanewise]
pub fn round<R: Float>(x: R) -> R {
    let below = floor(x.abs());
    select((x.abs() - below).ge(R::from(0.5)), below + 1.0, below).copysign(x)
}

#[lanewise]
pub fn to_int<R: Float>(x: R) -> R::Int {
    // The rounder holds fewer bits than an integer has, so they go in two halves.
    let (half, whole) = (R::FRACTION_BITS / 2 + 1, x.trunc());
    let high = whole.mul_add(R::from(two_to(-i64::from(half))), rounder());
    let low = (rounder::<R>() - high).mul_add(R::from(two_to(half.into())), whole) + rounder::<R>();
    let offset = rounder::<R>().to_bits();
    let exact = (high.to_bits() - offset).shift_left(half) + (low.to_bits() - offset);

    let (least, most) = (R::Int::from(i64::MIN), R::Int::from(i64::MAX));
    let beyond = select(x.gt(R::zero()), most, select(x.lt(R::zero()), least, R::Int::zero()));
    select(x.abs().lt(-least.to_float()), exact, beyond)
}
