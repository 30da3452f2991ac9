//! What the generic code needs from the four floating-point types.

use faer::complex::Complex;
use faer::traits::ComplexField;
use faer::traits::math_utils::abs1;

use crate::simd::InRegisters;

/// Two `f32`, as in opsmith and NumPy. faer names a complex type after one of its parts.
#[expect(non_camel_case_types)]
pub(crate) type c64 = Complex<f32>;
/// Two `f64`.
#[expect(non_camel_case_types)]
pub(crate) type c128 = Complex<f64>;

/// A real or complex float. Scalar work that is not hot goes through [`c128`], which holds them all exactly.
pub(crate) trait Number: ComplexField + InRegisters + Send + Sync {
    /// The type of its real part.
    type Part: Number;
    /// The same in double precision.
    type Wide: Number;

    type Key: Copy + Ord;

    /// The exponent of the largest finite power of two.
    const MAX_EXPONENT: i32;
    /// The distance from one to the next number.
    const EPSILON: f64;

    fn widen(self) -> c128;

    /// Rounds to this type. A real type drops the imaginary part.
    fn narrow(wide: c128) -> Self;

    /// Multiplies each part by a real factor.
    fn times(self, factor: f64) -> Self;

    /// The largest absolute value of any real or imaginary part, or NaN if there is one.
    fn largest_part(values: &[Self]) -> f64;

    fn are_finite(values: &[Self]) -> bool;

    /// An integer that sorts as `|re| + |im|` does, with NaN on top.
    fn pivot_key(self) -> Self::Key;

    /// The larger of the absolute values of the two parts, or NaN if either is.
    fn magnitude(self) -> f64 {
        Self::largest_part(&[self])
    }

    #[inline(always)]
    fn from_real(value: f64) -> Self {
        Self::narrow(value.into())
    }
}

macro_rules! impl_number {
    ($number:ty, $real:ty, $double:ty, $bits:ty, |$value:ident| $widen:expr, |$wide:ident| $narrow:expr) => {
        impl Number for $number {
            type Part = $real;
            type Wide = $double;
            type Key = $bits;

            const MAX_EXPONENT: i32 = <$real>::MAX_EXP - 1;
            const EPSILON: f64 = <$real>::EPSILON as f64;

            #[inline(always)]
            fn widen(self) -> c128 {
                let $value = self;
                $widen
            }

            #[inline(always)]
            fn narrow($wide: c128) -> Self {
                $narrow
            }

            #[inline(always)]
            fn times(self, factor: f64) -> Self {
                self * factor as $real
            }

            #[inline(always)]
            fn pivot_key(self) -> $bits {
                bytemuck::cast::<$real, $bits>(abs1(&self)) & <$bits>::MAX
            }

            #[inline(always)]
            fn are_finite(values: &[Self]) -> bool {
                let parts: &[$real] = bytemuck::cast_slice(values);
                parts.iter().fold(0, |bits, part| bits | (part * 0.0).to_bits()) << 1 == 0
            }

            #[inline(always)]
            fn largest_part(values: &[Self]) -> f64 {
                // Without their signs, floats sort as integers with NaN on top, and an integer maximum vectorises.
                let parts: &[$bits] = bytemuck::cast_slice(values);
                let largest = parts.iter().fold(0, |largest, part| largest.max(part & <$bits>::MAX));
                bytemuck::cast::<$bits, $real>(largest).into()
            }
        }
    };
}

impl_number!(f32, f32, f64, i32, |x| f64::from(x).into(), |z| z.re as f32);
impl_number!(f64, f64, f64, i64, |x| x.into(), |z| z.re);
impl_number!(c64, f32, c128, i32, |x| c128::new(x.re.into(), x.im.into()), |z| c64::new(z.re as f32, z.im as f32));
impl_number!(c128, f64, c128, i64, |x| x, |z| z);
