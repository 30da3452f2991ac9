//! Plain numbers among lanes.

use crate::lane::{Field, Ring, State};
use opsmith_macros::lanewise;
use std::ops::{Add, Div, Mul, Sub};

/// A lane or an `f64`: what a matrix can be scaled by, or made from.
pub trait Scalar: Copy {}

impl<T: Ring> Scalar for T {}
impl Scalar for f64 {}

/// What an entry of type `T` can be made from. Unlike with `Into`, a lane says what `T` is.
#[diagnostic::on_unimplemented(message = "an entry of type `{T}` cannot be made from `{Self}`")]
pub trait IntoLane<T>: Copy {
    fn into_lane(self) -> T;
}

#[lanewise]
#[diagnostic::do_not_recommend]
impl<T: State + Copy> IntoLane<T> for T {
    fn into_lane(self) -> T {
        self
    }
}

#[lanewise]
#[diagnostic::do_not_recommend]
impl<T: Ring + From<f64>> IntoLane<T> for f64 {
    fn into_lane(self) -> T {
        self.into()
    }
}

/// A float literal on the left of an operator, where the orphan rule keeps `f64` itself from meeting a lane.
pub struct Literal(pub f64);

/// A named constant on the left of an operator is a [`Literal`] if it is an `f64`.
pub trait NamedFloat {
    fn __on_the_left(self) -> Literal;
}

#[lanewise]
impl NamedFloat for f64 {
    fn __on_the_left(self) -> Literal {
        Literal(self)
    }
}

/// Any other stays as it is. A method that borrows is tried after one that does not.
#[lanewise]
pub trait NamedOther: Clone {
    fn __on_the_left(&self) -> Self {
        self.clone()
    }
}

impl<X: Clone> NamedOther for X {}

macro_rules! on_the_left {
    ($($trait:ident $method:ident |$constant:ident, $x:ident| $on_lanes:expr;)*) => {$(
        #[lanewise]
        impl<T: Field> $trait<T> for Literal {
            type Output = T;

            fn $method(self, $x: T) -> T {
                let $constant = self.0;
                $on_lanes
            }
        }

        on_the_left!(@plain $trait $method: f32 => f32, f64 => f64, &f64 => f64);
    )*};
    (@plain $trait:ident $method:ident: $($right:ty => $float:ty),*) => {$(
        #[lanewise]
        impl $trait<$right> for Literal {
            type Output = $float;

            fn $method(self, x: $right) -> $float {
                (self.0 as $float).$method(x)
            }
        }
    )*};
}

on_the_left! {
    Add add |constant, x| x + constant;
    Sub sub |constant, x| T::from(constant) - x;
    Mul mul |constant, x| x * constant;
    Div div |constant, x| T::from(constant) / x;
}

/// A float literal as the lane or the float that its place asks for.
#[diagnostic::on_unimplemented(message = "`{Self}` may be an integer, so a constant for it has no decimal point")]
pub trait Fractional {
    fn fractional(literal: f64) -> Self;
}

#[lanewise]
#[diagnostic::do_not_recommend]
impl<T: Field> Fractional for T {
    fn fractional(literal: f64) -> T {
        T::from(literal)
    }
}

#[lanewise]
impl Fractional for f32 {
    fn fractional(literal: f64) -> f32 {
        literal as f32
    }
}

#[lanewise]
impl Fractional for f64 {
    fn fractional(literal: f64) -> f64 {
        literal
    }
}

/// The same for a named constant, whose type the macros do not know.
#[lanewise]
pub fn from<X: From<Named>, Named>(constant: Named) -> X {
    X::from(constant)
}
