//! Unsigned lanes, which hold their bits in signed ones.

use super::integer::integer_operators;
use super::{Float, Integer, Lanewise, Ring, Sealed, Signed, State, derived_operators, fit, operators, select};
use crate::dtype::Value;
use crate::graph::{Integral, Var};
use opsmith_macros::lanewise;

/// One unsigned integer per item, as wide as the real lane `R`. A body writes it as [`UInt<T>`](super::UInt).
#[derive(Clone, Copy, Debug)]
#[repr(transparent)]
pub struct Natural<R: Float>(R::Int);

impl<R: Float> Sealed for Natural<R> {}

impl<R: Float> Lanewise for Natural<R> {
    type Real = R;
}

#[lanewise]
impl<R: Float> State for Natural<R> {
    fn blend(mask: R::Mask, yes: Self, no: Self) -> Self {
        Self(select::<R::Int>(mask, yes.0, no.0))
    }

    fn snapshot(&self) -> Self {
        *self
    }

    fn permuted(&self, source: impl Fn(usize) -> usize + Copy) -> Self {
        Self(self.0.permuted(source))
    }

    fn each_var(&mut self, visit: &mut dyn FnMut(&mut Var)) {
        self.0.each_var(visit);
    }
}

operators!(impl<R: Float> Natural<R> {
    Add: fn add(self, other: Self) { Self(self.0 + other.0) }
    Sub: fn sub(self, other: Self) { Self(self.0 - other.0) }
    Mul: fn mul(self, other: Self) { Self(self.0 * other.0) }
    Neg: fn neg(self) { Self(-self.0) }
});
derived_operators!(integer [R: Float] Natural<R>);
integer_operators!([R: Float] Natural<R>);

#[lanewise]
impl<R: Float> From<i64> for Natural<R> {
    fn from(value: i64) -> Self {
        if value == i64::MAX {
            !Self::zero()
        } else {
            Self::wrapping_from(fit::exact_or_limit::<Self>(value).cast_unsigned())
        }
    }
}

#[lanewise]
impl<R: Float> Ring for Natural<R> {
    const LIMITS: (i128, i128) = (0, 2 * R::Int::LIMITS.1 + 1);

    fn mul_add(self, factor: Self, addend: Self) -> Self {
        self * factor + addend
    }

    fn constant(value: Value) -> Self {
        Self::wrapping_from(fit::within(value.int(), Self::LIMITS) as u64)
    }

    fn counting(first: usize) -> Self {
        Self(Ring::counting(first))
    }
}

#[lanewise]
impl<R: Float> Signed for Natural<R> {
    fn lt(self, other: Self) -> R::Mask {
        let sign = R::Int::from(i64::MIN);
        (self.0 ^ sign).lt(other.0 ^ sign)
    }

    fn le(self, other: Self) -> R::Mask {
        !other.lt(self)
    }

    fn eq(self, other: Self) -> R::Mask {
        self.0.eq(other.0)
    }
}

#[lanewise]
impl<R: Float> Integer for Natural<R> {
    fn to_float(self) -> R {
        // The bit that halving drops is kept in the last place, where it still decides a tie.
        let half = (self >> 1 | self & 1).0.to_float();
        select(self.0.lt(Ring::zero()), half + half, self.0.to_float())
    }

    fn to_int(self) -> R::Int {
        self.0
    }

    fn from_int(int: R::Int) -> Self {
        Self(int)
    }

    fn integral(self, operator: Integral, other: Self) -> Self {
        let operator = match operator {
            Integral::ShiftRight => Integral::ShiftRightUnsigned,
            Integral::Div => Integral::DivUnsigned,
            same => same,
        };
        Self(self.0.integral(operator, other.0))
    }

    fn shift_left(self, bits: u32) -> Self {
        self << i64::from(bits)
    }

    fn shift_right(self, bits: u32) -> Self {
        self >> i64::from(bits)
    }
}
