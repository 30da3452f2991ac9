//! Integer lanes.

use super::{Checked, Int, Lanewise, Natural, Ring, Signed, require, select};
use crate::dtype::Value;
use crate::error::abandon::abandon;
use crate::error::{Error, Failure};
use crate::graph::Integral;
use opsmith_macros::lanewise;
use std::ops::{Add, AddAssign, Div, Mul, MulAssign, Not, Rem, Sub, SubAssign};
use std::ops::{BitAnd, BitAndAssign, BitOr, BitOrAssign, BitXor, BitXorAssign, Shl, ShlAssign, Shr, ShrAssign};

/// The unsigned integer lane that goes with `T`. It is as wide as [`Int<T>`].
pub type UInt<T> = Natural<<T as Lanewise>::Real>;

/// The operators on bits, with a lane or a constant on the right.
#[doc(hidden)]
pub trait Bits<Right>:
    BitAnd<Right, Output = Self>
    + BitOr<Right, Output = Self>
    + BitXor<Right, Output = Self>
    + Shl<Right, Output = Self>
    + Shr<Right, Output = Self>
    + BitAndAssign<Right>
    + BitOrAssign<Right>
    + BitXorAssign<Right>
    + ShlAssign<Right>
    + ShrAssign<Right>
{
}

/// One integer per item, with or without a sign. Constants are `Int::<T>::from(3)`, or plain `3` to the right of an
/// operator.
///
/// Arithmetic wraps around at [`BITS`](Self::BITS), and a shift counts modulo that. `/` and `%` round toward zero. By
/// a lane they give a [`Checked`], in which a zero divisor fails its item.
///
/// A constant that does not fit the lane ends the call with an error. In `from`, `i64::MIN` and `i64::MAX` stand for the
/// lane's own limits.
#[lanewise]
pub trait Integer:
    Signed
    + From<i64>
    + Add<i64, Output = Self>
    + Sub<i64, Output = Self>
    + Mul<i64, Output = Self>
    + AddAssign<i64>
    + SubAssign<i64>
    + MulAssign<i64>
    + Div<Output = Checked<Self>>
    + Rem<Output = Checked<Self>>
    + Div<i64, Output = Self>
    + Rem<i64, Output = Self>
    + Not<Output = Self>
    + Bits<Self>
    + Bits<i64>
{
    /// The width: 32 or 64.
    const BITS: u32 = if Self::LIMITS.1 > u32::MAX as i128 { 64 } else { 32 };

    /// The nearest float. In a body it is also `count as T`.
    fn to_float(self) -> Self::Real;
    /// The same bits, with a sign. In a body it is also `x as Int<T>`.
    fn to_int(self) -> Int<Self>;
    /// The same bits. In a body whose `T` is an integer, it is also `x as T`.
    fn from_int(int: Int<Self>) -> Self;

    /// The same bits, with no sign. In a body it is also `x as UInt<T>`.
    fn to_unsigned(self) -> UInt<Self> {
        Natural::from_int(self.to_int())
    }

    /// The low bits of a constant, which need not fit.
    fn wrapping_from(bits: u64) -> Self {
        let spare = u64::BITS - Self::BITS;
        Self::from_int(Ring::constant(Value::Int(((bits << spare).cast_signed() >> spare).into())))
    }

    /// Moves the bits up, and brings in at the bottom those that leave.
    fn rotate_left(self, count: u32) -> Self {
        let (bits, count) = (self.to_unsigned(), i64::from(count % Self::BITS));
        Self::from_int((bits << count | bits >> (i64::from(Self::BITS) - count)).to_int())
    }

    /// The remainder that is never negative, as for an index that wraps around. A zero divisor fails its item.
    fn rem_euclid(self, divisor: Self) -> Checked<Self> {
        let rest = (self % divisor)?;
        select(rest.lt(Self::zero()), select(divisor.lt(Self::zero()), rest - divisor, rest + divisor), rest)
    }

    /// An unsigned lane takes the operators for signed integers as their counterparts.
    #[doc(hidden)]
    fn integral(self, operator: Integral, other: Self) -> Self;
    #[doc(hidden)]
    fn shift_left(self, bits: u32) -> Self;
    #[doc(hidden)]
    fn shift_right(self, bits: u32) -> Self;
}

#[lanewise]
pub(super) fn checked_by<I: Integer>(divisor: I, result: I) -> Checked<I> {
    require(divisor.ne(I::zero()), Failure::DivisionByZero)?;
    result
}

#[lanewise]
pub(super) fn constant_divisor<I: Integer>(divisor: i64) -> I {
    if divisor == 0 {
        abandon(Error::invalid("the body divides an integer by the constant 0"));
    }
    I::constant(Value::Int(divisor.into()))
}

/// Implements the operators that only integers have, from [`Integer::integral`].
macro_rules! integer_operators {
    ([$($generics:tt)*] $lane:ty) => {
        const _: () = {
            use $crate::graph::Integral;
            use $crate::lane::{Checked, integer};

            integer_operators!(@bits [$($generics)*] $lane: BitAnd bitand BitAndAssign bitand_assign And);
            integer_operators!(@bits [$($generics)*] $lane: BitOr bitor BitOrAssign bitor_assign Or);
            integer_operators!(@bits [$($generics)*] $lane: BitXor bitxor BitXorAssign bitxor_assign Xor);
            integer_operators!(@bits [$($generics)*] $lane: Shl shl ShlAssign shl_assign ShiftLeft);
            integer_operators!(@bits [$($generics)*] $lane: Shr shr ShrAssign shr_assign ShiftRight);
            integer_operators!(@division [$($generics)*] $lane: Div div |x, y| x.integral(Integral::Div, y));
            integer_operators!(@division [$($generics)*] $lane: Rem rem |x, y| x - x.integral(Integral::Div, y) * y);

            impl<$($generics)*> integer::Bits<$lane> for $lane {}
            impl<$($generics)*> integer::Bits<i64> for $lane {}

            impl<$($generics)*> std::ops::Not for $lane {
                type Output = Self;

                #[inline(always)]
                fn not(self) -> Self {
                    self ^ Self::wrapping_from(u64::MAX)
                }
            }
        };
    };
    (@bits [$($generics:tt)*] $lane:ty: $trait:ident $method:ident $assign_trait:ident $assign:ident $operator:ident) => {
        impl<$($generics)*> std::ops::$trait for $lane {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                self.integral(Integral::$operator, other)
            }
        }

        impl<$($generics)*> std::ops::$assign_trait for $lane {
            #[inline(always)]
            fn $assign(&mut self, other: Self) {
                *self = self.integral(Integral::$operator, other);
            }
        }

        derived_operators!(@constant [$($generics)*] $lane, i64: $trait $method $assign_trait $assign |x, c| {
            x.integral(Integral::$operator, Self::constant(Value::Int(c.into())))
        });
    };
    (@division [$($generics:tt)*] $lane:ty: $trait:ident $method:ident |$x:ident, $y:ident| $result:expr) => {
        impl<$($generics)*> std::ops::$trait for $lane {
            type Output = Checked<Self>;

            #[inline(always)]
            fn $method(self, $y: Self) -> Checked<Self> {
                let $x = self;
                integer::checked_by($y, $result)
            }
        }

        impl<$($generics)*> std::ops::$trait<i64> for $lane {
            type Output = Self;

            #[inline(always)]
            fn $method(self, divisor: i64) -> Self {
                let ($x, $y) = (self, integer::constant_divisor::<Self>(divisor));
                $result
            }
        }
    };
}
pub(super) use integer_operators;
