//! A number of any dtype: the meeting point of conversions, host arguments and messages.

use super::{Complex, bf16, f16};
use std::fmt;

/// Holds any element exactly.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value {
    Int(i128),
    Float(f64),
    Complex(f64, f64),
}

impl Value {
    /// The real part, rounded toward zero and saturated.
    #[inline(always)]
    pub fn int(self) -> i128 {
        match self {
            Self::Int(value) => value,
            Self::Float(re) | Self::Complex(re, _) => re as i128,
        }
    }

    #[inline(always)]
    pub fn re(self) -> f64 {
        match self {
            Self::Int(int) if int as i64 as i128 == int => int as i64 as f64,
            Self::Int(int) => wide_to_float(int),
            Self::Float(re) | Self::Complex(re, _) => re,
        }
    }

    #[inline(always)]
    pub fn im(self) -> f64 {
        if let Self::Complex(_, im) = self { im } else { 0.0 }
    }
}

/// It is slow, and the compiler would compute it for every kind of value if it could see it.
#[cold]
#[inline(never)]
fn wide_to_float(int: i128) -> f64 {
    int as f64
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Int(value) => write!(f, "{value}"),
            Self::Float(value) => write!(f, "{value:?}"),
            Self::Complex(re, im) if im.is_nan() => write!(f, "{re:?}+NaNi"),
            Self::Complex(re, im) => write!(f, "{re:?}{im:+?}i"),
        }
    }
}

/// Conversion by the rules of `as`. Once inlined, no `Value` is left.
pub trait Convert: Sized {
    const LARGEST: i128 = 0;
    const SPACING: f64 = 0.0;

    fn to_value(self) -> Value;
    fn from_value(value: Value) -> Self;
}

macro_rules! convert {
    ($($ty:ty: $name:ident: $kind:ty = $constant:expr, |$x:ident| $to:expr, |$value:ident| $from:expr;)*) => {$(
        impl Convert for $ty {
            const $name: $kind = $constant;

            #[inline(always)]
            fn to_value(self) -> Value {
                let $x = self;
                $to
            }

            #[inline(always)]
            fn from_value($value: Value) -> Self {
                $from
            }
        }
    )*};
    ($($int:ty)*) => {
        convert! { $($int: LARGEST: i128 = <$int>::MAX as i128, |x| Value::Int(x.into()), |v| match v {
            Value::Int(int) => int as $int,
            _ => v.re() as $int,
        };)* }
    };
}

convert!(u8 u16 u32 u64 i8 i16 i32 i64);
convert! {
    bool: LARGEST: i128 = 1, |x| Value::Int(x.into()), |v| v.re() != 0.0 || v.im() != 0.0;
    f16: SPACING: f64 = f16::EPSILON.to_f64_const(), |x| Value::Float(x.to_f32().into()), |v| f16::from_f32(odd(v));
    bf16: SPACING: f64 = bf16::EPSILON.to_f64_const(), |x| Value::Float(x.to_f32().into()), |v| bf16::from_f32(odd(v));
    f32: SPACING: f64 = f32::EPSILON as f64, |x| Value::Float(x.into()), |v| v.re() as f32;
    f64: SPACING: f64 = f64::EPSILON, |x| Value::Float(x), |v| v.re();
    Complex<f32>: SPACING: f64 = f32::EPSILON as f64,
        |z| Value::Complex(z.re.into(), z.im.into()), |v| Complex::new(v.re() as f32, v.im() as f32);
    Complex<f64>: SPACING: f64 = f64::EPSILON, |z| Value::Complex(z.re, z.im), |v| Complex::new(v.re(), v.im());
}

/// Rounds to odd, so that rounding on to 16 bits equals rounding once (Boldo and Melquiond, 2008).
#[inline(always)]
fn odd(value: Value) -> f32 {
    let (exact, near) = (value.re(), value.re() as f32);
    if f64::from(near) == exact || exact.is_nan() {
        return near;
    }
    let toward_zero = near.to_bits() - u32::from(f64::from(near).abs() > exact.abs());
    f32::from_bits(toward_zero | 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn halves_round_once() {
        let just_above_a_tie = Value::Float(2049.0 + 1e-9);
        assert_eq!(f16::from_value(just_above_a_tie).to_f32(), 2050.0);
        assert_eq!(bf16::from_value(Value::Float(-257.0 - 1e-9)).to_f32(), -258.0);
        assert_eq!(f16::from_value(Value::Float(1e300)), f16::INFINITY);
        assert_eq!(bf16::from_value(Value::Float(1e-300)), bf16::ZERO);
    }

    /// Once this fails, `half`'s conversions and num-traits' `AsPrimitive` can take the place of `Convert`.
    #[test]
    fn the_half_crate_rounds_twice() {
        assert_eq!(bf16::from_f64(-257.0 - 1e-9).to_f32(), -256.0);
    }
}
