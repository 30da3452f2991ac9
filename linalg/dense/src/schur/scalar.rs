//! Arithmetic in double precision that is quick at ordinary scales, and right at all.

use std::ops::Range;

use faer::traits::math_utils::{abs1, abs2};

use crate::number::{Number, c128};
use crate::scaling::{divide, exponent, ldexp, power_of_two};
use crate::simd::vectorized;

/// A shorter column would not pay for choosing the instructions.
const WORTH_VECTORS: usize = 24;
pub(crate) const ZERO: c128 = c128::new(0.0, 0.0);

/// A sum of squares in this range has lost nothing to underflow.
const SAFE_SQUARES: Range<f64> = 1e-280..1e280;

/// `f64` or `c128`.
pub(crate) trait Double: Number<Real = f64> {}

impl<W: Number<Real = f64>> Double for W {}

/// `|re| + |im|`.
#[inline(always)]
pub(crate) fn size<W: Double>(x: W) -> f64 {
    abs1(&x)
}

/// The Euclidean norm.
#[inline(always)]
pub(crate) fn length<W: Double>(x: &[W]) -> f64 {
    let square = x.iter().map(abs2).sum::<f64>();
    if SAFE_SQUARES.contains(&square) { square.sqrt() } else { extreme_length(x) }
}

#[cold]
fn extreme_length<W: Double>(x: &[W]) -> f64 {
    let shift = exponent(W::largest_part(x)).unwrap_or(0);
    ldexp(x.iter().map(|&x| abs2(&ldexp(x, -shift))).sum::<f64>().sqrt(), shift)
}

/// Divides each part by a real number.
#[inline(always)]
pub(crate) fn over<W: Double>(x: W, divisor: f64) -> W {
    W::narrow(x.widen() / divisor)
}

#[inline(always)]
pub(crate) fn quotient(x: c128, y: c128) -> c128 {
    let square = y.norm_sqr();
    if SAFE_SQUARES.contains(&square) { x * (y.conj() / square) } else { divide(x, y) }
}

/// The power of two that brings `magnitude` near 1, or as near as a normal number can.
#[inline(always)]
pub(crate) fn shrinking(magnitude: f64) -> f64 {
    power_of_two(-exponent(magnitude).unwrap_or(0).clamp(-1022, 1022))
}

/// The principal square root.
pub(crate) fn root(z: c128) -> c128 {
    if z.im != 0.0 && size(z) < f64::MIN_POSITIVE {
        // Halving a subnormal number may leave nothing.
        return ldexp(root(ldexp(z, 128)), -64);
    }
    let larger = if z.im == 0.0 { z.re.abs() } else { length(&[z]).midpoint(z.re.abs()) }.sqrt();
    let smaller = if z.im == 0.0 { 0.0 } else { z.im.abs() / (2.0 * larger) };
    if z.re >= 0.0 { c128::new(larger, smaller.copysign(z.im)) } else { c128::new(smaller, larger.copysign(z.im)) }
}

/// The eigenvalues of a 2 x 2 matrix, each near its own diagonal element, and an eigenvector of the first.
pub(crate) fn eigenvalues([[a, b], [c, d]]: [[c128; 2]; 2]) -> ([c128; 2], [c128; 2]) {
    let half_gap = (a - d) * 0.5;
    let down = shrinking(size(half_gap) + size(b) + size(c));
    let (half_gap, product) = (half_gap * down, (b * down) * (c * down));
    let radical = root(half_gap * half_gap + product);
    let far = if (half_gap.conj() * radical).re >= 0.0 { half_gap + radical } else { half_gap - radical };
    let change = if far == ZERO { ZERO } else { quotient(product, far) / down };
    ([a + change, d - change], [far, c * down])
}

/// Adds `factor * x` to `sum`.
#[inline(always)]
pub(crate) fn add_multiple<W: Double>(sum: &mut [W], factor: W, x: &[W]) {
    if sum.len() >= WORTH_VECTORS {
        return add_long_multiple(sum, factor, x);
    }
    sum.iter_mut().zip(x).for_each(|(sum, &x)| *sum += factor * x);
}

#[inline(never)]
fn add_long_multiple<W: Double>(sum: &mut [W], factor: W, x: &[W]) {
    vectorized(
        #[inline(always)]
        || match factor.widen() {
            c128 { re, im: 0.0 } => {
                let (sum, x): (&mut [f64], &[f64]) = (bytemuck::cast_slice_mut(sum), bytemuck::cast_slice(x));
                sum.iter_mut().zip(x).for_each(|(sum, &x)| *sum += re * x);
            }
            _ => sum.iter_mut().zip(x).for_each(|(sum, &x)| *sum += factor * x),
        },
    );
}
