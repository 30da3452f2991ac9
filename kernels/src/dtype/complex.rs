//! The complex dtypes.

use bytemuck::{Pod, Zeroable};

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

macro_rules! arithmetic {
    ($($real:ty),*) => {$(
        impl Complex<$real> {
            /// The complex conjugate.
            #[must_use]
            pub fn conj(self) -> Self {
                Self::new(self.re, -self.im)
            }
        }

        impl From<$real> for Complex<$real> {
            fn from(re: $real) -> Self {
                Self::new(re, 0.0)
            }
        }

        impl std::ops::Add for Complex<$real> {
            type Output = Self;

            fn add(self, z: Self) -> Self {
                Self::new(self.re + z.re, self.im + z.im)
            }
        }

        impl std::ops::Sub for Complex<$real> {
            type Output = Self;

            fn sub(self, z: Self) -> Self {
                Self::new(self.re - z.re, self.im - z.im)
            }
        }

        impl std::ops::Mul for Complex<$real> {
            type Output = Self;

            fn mul(self, z: Self) -> Self {
                Self::new(self.re * z.re - self.im * z.im, self.re * z.im + self.im * z.re)
            }
        }
    )*};
}
arithmetic!(f32, f64);
