//! The elementary functions with their derivatives, since the bits that they work on have none.

use crate::lane::derivative::{held, ruled, with_derivative};
use crate::lane::{Float, math, select};
use std::f64::consts::{FRAC_2_SQRT_PI, LN_2};

pub fn ln<R: Float>(x: R) -> R {
    ruled(x, math::ln, |&x, _, dx| dx / x)
}

pub fn ln_1p<R: Float>(x: R) -> R {
    ruled(x, math::ln_1p, |&x, _, dx| dx / (x + 1.0))
}

pub fn exp<R: Float>(x: R) -> R {
    ruled(x, math::exp, |_, &y, dx| dx * y)
}

pub fn exp_m1<R: Float>(x: R) -> R {
    ruled(x, math::exp_m1, |&x, _, dx| dx * x.exp())
}

pub fn log2<R: Float>(x: R) -> R {
    ruled(x, math::log2, |&x, _, dx| dx / (x * LN_2))
}

pub fn exp2<R: Float>(x: R) -> R {
    ruled(x, math::exp2, |_, &y, dx| dx * (y * LN_2))
}

pub fn cbrt<R: Float>(x: R) -> R {
    ruled(x, math::cbrt, |_, &y, dx| dx / (y * y * 3.0))
}

pub fn erf<R: Float>(x: R) -> R {
    ruled(x, math::erf, |&x, _, dx| dx * ((-x * x).exp() * FRAC_2_SQRT_PI))
}

pub fn sinh<R: Float>(x: R) -> R {
    with_derivative(x, math::sinh, |&x, _, dx| dx * x.cosh())
}

pub fn cosh<R: Float>(x: R) -> R {
    with_derivative(x, math::cosh, |&x, _, dx| dx * x.sinh())
}

pub fn tanh<R: Float>(x: R) -> R {
    ruled(x, math::tanh, |_, &y, dx| dx * (-y).mul_add(y, R::one()))
}

pub fn sin_cos<R: Float>(x: R) -> (R, R) {
    let tangent = |_: &R, &(sin, cos): &(R, R), dx: R| (dx * cos, -dx * sin);
    ruled(x, math::sin_cos, tangent)
}

pub fn powf<R: Float>(x: R, p: R) -> R {
    with_derivative(
        (x, p),
        |(x, p)| math::powf(x, p),
        |&(x, p), &y, (dx, dp)| {
            let (zero, is_origin) = (R::zero(), x.eq(R::zero()));
            let by_base = select(is_origin & p.eq(zero), zero, p * x.powf(p - 1.0));
            dx.mul_add(by_base, dp * select(is_origin & p.ge(zero), zero, y * x.ln()))
        },
    )
}

pub fn atan2<R: Float>(y: R, x: R) -> R {
    ruled(
        (y, x),
        |(y, x)| math::atan2(y, x),
        |&(y, x), _, (dy, dx)| {
            let length = y.hypot(x);
            dy.mul_add(x / length, -dx * (y / length)) / length
        },
    )
}

pub fn floor<R: Float>(x: R) -> R {
    math::floor(held(x))
}

pub fn round<R: Float>(x: R) -> R {
    math::round(held(x))
}
