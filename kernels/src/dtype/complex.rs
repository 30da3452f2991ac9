//! The complex dtypes.

use bytemuck::{Pod, Zeroable};
use num_traits::{FloatErrorKind, Inv, Num, One, ParseFloatError, Zero};
use std::{fmt, ops};

/// A complex number, laid out as C and `num-complex` do. In an op's body, its parts are lanes.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(C)]
pub struct Complex<T> {
    /// The real part.
    pub re: T,
    /// The imaginary part.
    pub im: T,
}

/// Two `f32`.
#[expect(non_camel_case_types)]
pub type c64 = Complex<f32>;
/// Two `f64`.
#[expect(non_camel_case_types)]
pub type c128 = Complex<f64>;

impl<T> Complex<T> {
    /// `re + im·i`.
    #[inline(always)]
    pub const fn new(re: T, im: T) -> Self {
        Self { re, im }
    }
}

#[expect(unsafe_code)]
// SAFETY: `repr(C)` with two fields of one type has no padding, and is valid whenever they are.
unsafe impl<T: Zeroable> Zeroable for Complex<T> {}
#[expect(unsafe_code)]
// SAFETY: as above.
unsafe impl<T: Pod> Pod for Complex<T> {}

macro_rules! operators {
    ($real:ty: $($trait:ident $method:ident $assign_trait:ident $assign:ident |$a:ident, $b:ident| $result:expr;)*) => {$(
        impl ops::$trait for Complex<$real> {
            type Output = Self;

            #[inline]
            fn $method(self, $b: Self) -> Self {
                let $a = self;
                $result
            }
        }

        impl ops::$assign_trait for Complex<$real> {
            #[inline]
            fn $assign(&mut self, other: Self) {
                *self = ops::$trait::$method(*self, other);
            }
        }
    )*};
}

macro_rules! arithmetic {
    ($($real:ty),*) => {$(
        impl Complex<$real> {
            /// The complex conjugate.
            #[must_use]
            pub fn conj(self) -> Self {
                Self::new(self.re, -self.im)
            }

            /// The modulus. Only the result can overflow.
            pub fn abs(self) -> $real {
                self.re.hypot(self.im)
            }

            /// Itself over a power of two near its size, and that power's exponent.
            fn split(self) -> (Self, i32) {
                let exponent = self.re.abs().max(self.im.abs()).log2().clamp(-2000.0, 2000.0) as i32;
                (self.times_power_of_two(-exponent), exponent)
            }

            /// In steps that are all in range, so that only the result can leave it.
            fn times_power_of_two(mut self, mut exponent: i32) -> Self {
                while exponent != 0 {
                    let step = exponent.clamp(-100, 100);
                    let factor = <$real>::powi(2.0, step);
                    (self, exponent) = (Self::new(self.re * factor, self.im * factor), exponent - step);
                }
                self
            }
        }

        operators! { $real:
            Add add AddAssign add_assign |a, b| Self::new(a.re + b.re, a.im + b.im);
            Sub sub SubAssign sub_assign |a, b| Self::new(a.re - b.re, a.im - b.im);
            Mul mul MulAssign mul_assign |a, b| Self::new(a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re);
            Div div DivAssign div_assign |a, b| {
                let ((a, up), (b, down)) = (a.split(), b.split());
                let (product, square) = (a * b.conj(), b.re * b.re + b.im * b.im);
                Self::new(product.re / square, product.im / square).times_power_of_two(up - down)
            };
            Rem rem RemAssign rem_assign |a, b| {
                let quotient = a / b;
                a - b * Self::new(quotient.re.trunc(), quotient.im.trunc())
            };
        }

        impl ops::Neg for Complex<$real> {
            type Output = Self;

            #[inline]
            fn neg(self) -> Self {
                Self::new(-self.re, -self.im)
            }
        }

        impl Inv for Complex<$real> {
            type Output = Self;

            fn inv(self) -> Self {
                Self::one() / self
            }
        }

        impl From<$real> for Complex<$real> {
            #[inline]
            fn from(re: $real) -> Self {
                Self::new(re, 0.0)
            }
        }

        impl Zero for Complex<$real> {
            fn zero() -> Self {
                Self::default()
            }

            fn is_zero(&self) -> bool {
                *self == Self::default()
            }
        }

        impl One for Complex<$real> {
            fn one() -> Self {
                Self::new(1.0, 0.0)
            }
        }

        /// It reads what `Display` writes, such as `1-2i`.
        impl Num for Complex<$real> {
            type FromStrRadixErr = ParseFloatError;

            fn from_str_radix(text: &str, radix: u32) -> Result<Self, ParseFloatError> {
                let read = num_complex::Complex::<$real>::from_str_radix(text, radix);
                read.map(|z| Self::new(z.re, z.im)).map_err(|_| ParseFloatError { kind: FloatErrorKind::Invalid })
            }
        }

        impl fmt::Display for Complex<$real> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                num_complex::Complex::new(self.re, self.im).fmt(f)
            }
        }
    )*};
}
arithmetic!(f32, f64);
