//! The polar coordinates of a point.

use super::wide::{Constant, HALF_PI, Wide};
use super::{by_precision, polynomial};
use crate::lane::derivative::length_from;
use crate::lane::{Float, select};
use opsmith_macros::lanewise;

const ATAN_HALF: Constant =
    Constant([0.463_647_609_000_806_1, 2.269_877_745_296_168_7e-17, -5.247_356_382_839_165e-34]);

#[lanewise]
pub fn hypot<R: Float>(x: R, y: R) -> R {
    let (up, down) = x.abs().max(y.abs()).binade();
    let (a, b, infinity) = (x * down, y * down, R::from(f64::INFINITY));
    select(x.abs().eq(infinity) | y.abs().eq(infinity), infinity, length_from(a.mul_add(a, b * b)) * up)
}

#[lanewise]
pub fn atan2<R: Float>(y: R, x: R) -> R {
    let (zero, one, infinity) = (R::zero(), R::one(), R::from(f64::INFINITY));
    let is_steep = y.abs().gt(x.abs());
    let (rise, run) = select(is_steep, (x.abs(), y.abs()), (y.abs(), x.abs()));
    let (rise, run) = select(run.eq(infinity), (select(rise.eq(infinity), one, rise * 0.0), one), (rise, run));
    let down = select(run.eq(zero), one, run).binade().1;
    let (rise, run) = (rise * down, select(run.eq(zero), one, run * down));

    // Turns the point back by the angle whose tangent is 0, 1/2 or 1, which leaves a tangent below 0.3.
    let (half, quarter) = (ATAN_HALF.wide::<R>(), HALF_PI.wide::<R>());
    let turned =
        select(rise.gt(run * 0.72), (one, quarter.high * 0.5, quarter.low * 0.5), (R::from(0.5), half.high, half.low));
    let (slope, high, low) = select(rise.gt(run * 0.3), turned, (zero, zero, zero));
    let t = (-slope).mul_add(run, rise) / slope.mul_add(rise, run);
    let series = polynomial(-(t * t), by_precision::<R, _>(7, 15), |k| -1.0 / (2 * k + 3) as f64);
    let small = t + (t * t * t).mul_add(series, low);

    // The whole angle is 0, 1 or 2 quarter turns, and then this one forwards or backwards.
    let is_behind = one.copysign(x).lt(zero);
    let quarters = select(is_steep, one, select(is_behind, R::from(2.0), zero));
    let sense = select(select(is_steep, is_behind, !is_behind), one, -one);
    let large = Wide::sum(quarters * quarter.high, sense * high);
    (large.high + sense.mul_add(small, quarters.mul_add(quarter.low, large.low))).copysign(y)
}
