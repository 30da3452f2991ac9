//! Plain integers among lanes, and casts.

use crate::dtype::Value;
use crate::lane::{Float, Integer, Ring, fit};
use opsmith_macros::lanewise;

/// Which way `min`, `max` or `clamp` limits a number.
#[derive(Clone, Copy)]
pub enum Side {
    Lower,
    Upper,
}

/// An integer literal as the lane or the plain number that its place asks for.
#[lanewise]
pub trait Whole: Sized {
    /// A plain integer's is its own type, so that the compiler refuses one that does not fit.
    type Literal;

    fn whole(literal: Self::Literal) -> Self;

    /// A bound need not fit if it holds nothing back.
    fn bound(literal: Self::Literal, _: Side) -> Self {
        Self::whole(literal)
    }
}

#[lanewise]
impl<T: Ring> Whole for T {
    type Literal = i128;

    fn whole(literal: i128) -> T {
        T::constant(Value::Int(literal))
    }

    fn bound(literal: i128, side: Side) -> T {
        T::whole(match side {
            Side::Lower => literal.max(T::LIMITS.0),
            Side::Upper => literal.min(T::LIMITS.1),
        })
    }
}

/// A named constant that is a bound is treated as a literal if it is an `i64`.
pub trait WholeBound {
    fn __as_bound<X: Whole<Literal: From<i64>>>(self, side: Side) -> X;
}

#[lanewise]
impl WholeBound for i64 {
    fn __as_bound<X: Whole<Literal: From<i64>>>(self, side: Side) -> X {
        X::bound(self.into(), side)
    }
}

/// Any other is converted. A method that borrows is tried after one that does not.
#[lanewise]
pub trait OtherBound: Clone {
    fn __as_bound<X: From<Self>>(&self, _: Side) -> X {
        X::from(self.clone())
    }
}

impl<X: Clone> OtherBound for X {}

/// What lanes have for `as`, on plain numbers.
pub trait Cast {
    fn to_float<R: Float>(self) -> R;
    fn to_int<I: Integer>(self) -> I;
}

macro_rules! plain_numbers {
    ($($($number:ty: $literal:ty),* => |$x:ident| $int:expr;)*) => {$($(
        #[lanewise]
        impl Whole for $number {
            type Literal = $literal;

            fn whole(literal: $literal) -> Self {
                literal as Self
            }
        }

        #[lanewise]
        impl Cast for $number {
            fn to_float<R: Float>(self) -> R {
                R::from(self as f64)
            }

            fn to_int<I: Integer>(self) -> I {
                let $x = self;
                $int
            }
        }
    )*)*};
}

plain_numbers! {
    u8: u8, u16: u16, u32: u32, u64: u64, usize: usize => |x| I::whole(x as i128);
    i8: i8, i16: i16, i32: i32, isize: isize => |x| I::whole(x as i128);
    i128: i128 => |x| I::whole(x);
    i64: i64 => |x| I::from(x);
    // They saturate, as lanes of floats do.
    f32: i128, f64: i128 => |x| I::whole(fit::saturated::<I>(x as i128));
}
