//! `num_complex::Complex`, which nalgebra, ndarray and faer use, as another spelling of `c64` and `c128`.

use crate::dtype::sets::Complexes;
use crate::dtype::{Complex, ComplexFloat, Convert, DType, Element, Field, Ring, Stored, Value};

impl<T> From<num_complex::Complex<T>> for Complex<T> {
    fn from(z: num_complex::Complex<T>) -> Self {
        Self::new(z.re, z.im)
    }
}

impl<T> From<Complex<T>> for num_complex::Complex<T> {
    fn from(z: Complex<T>) -> Self {
        Self::new(z.re, z.im)
    }
}

macro_rules! spellings {
    ($($real:ty),*) => {$(
        impl Element for num_complex::Complex<$real> {
            const DTYPE: DType = Complex::<$real>::DTYPE;
        }

        impl Stored for num_complex::Complex<$real> {
            type Family = Complexes;
            type Word = $real;
            type Work = Complex<$real>;
            type Real = $real;
            type Complex = Self;
        }

        impl Convert for num_complex::Complex<$real> {
            fn to_value(self) -> Value {
                Complex::from(self).to_value()
            }

            fn from_value(value: Value) -> Self {
                Complex::from_value(value).into()
            }
        }

        impl ComplexFloat for num_complex::Complex<$real> {}
        impl Field for num_complex::Complex<$real> {}
        impl Ring for num_complex::Complex<$real> {}

        super::items::single!(0, [] num_complex::Complex<$real>);
    )*};
}
spellings!(f32, f64);
