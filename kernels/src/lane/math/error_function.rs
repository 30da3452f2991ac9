//! The error function, from polynomials that interpolate it at Chebyshev's points.

use super::{by_precision, exp, polynomial};
use crate::lane::{Float, select};
use opsmith_macros::lanewise;

/// For single and for double precision.
type Coefficients = [&'static [f64]; 2];

/// `erf(x) / x - 1` in `x²`, up to 1.
#[rustfmt::skip]
const NEAR_ZERO: Coefficients = [
    &[0.12837916584835093, -0.37612626666720334, 0.11283594715160218, -0.026854212010626412, 0.005189087423433974,
      -0.000801686428716587, 7.875875062685488e-5],
    &[0.1283791670955126, -0.3761263890318375, 0.11283791670954879, -0.026866170645076792, 0.0052239776248180145,
      -0.000854832698083379, 0.0001205533111164271, -1.4925595266831182e-5, 1.6461000484121368e-6,
      -1.6350312701054695e-7, 1.4659775274047436e-8, -1.1372848856791674e-9, 5.957176147748911e-11],
];

/// `erfc(x) exp(x²)` in `(x - 2) / (x + 2)`, from 1 to where `erf` rounds to 1.
#[rustfmt::skip]
const TAIL: Coefficients = [
    &[0.25539567631050575, -0.4271859897684867, 0.2416582015255602, -0.07896830612793473, 0.0037323717589395444,
      0.006811140131085635, -0.0008379754387023134],
    &[0.2553956763105057, -0.4271858474139585, 0.24165819424248763, -0.07897858101571269, 0.0037328924016564484,
      0.006997461739200575, -0.0008471431229415333, -0.0009819771114740715, 4.355265359817883e-5,
      0.00017436477257256738, 2.7560352756678313e-5, -2.7640727821912852e-5, -1.4166339069117108e-5,
      1.859427387429402e-6, 4.146302183268488e-6, -2.22812957637235e-7],
];

#[lanewise]
fn series<R: Float>(x: R, [single, double]: Coefficients) -> R {
    let coefficients = by_precision::<R, _>(single, double);
    polynomial(x, coefficients.len(), |k| coefficients[k])
}

#[lanewise]
pub fn erf<R: Float>(x: R) -> R {
    let size = x.abs().min(R::from(by_precision::<R, _>(4.0, 6.0)));
    let square = size * size;
    let far = (-exp(-square)).mul_add(series((size - 2.0) / (size + 2.0), TAIL), R::one());
    select(size.lt(R::one()), size.mul_add(series(square, NEAR_ZERO), size), far).copysign(x)
}
