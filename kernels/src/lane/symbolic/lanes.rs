//! The lane traits on variables of the graph in hand.

use super::elementary;
use crate::dtype::Value;
use crate::graph::{self, Binary, Integral, Node, Operation, Type, Unary, Var, compute, constant};
use crate::lane::integer::integer_operators;
use crate::lane::simd::Word;
use crate::lane::{
    Boolean, Field, Float, Integer, Lanewise, Real, Ring, Sealed, Signed, State, derived_operators, fit, real_field,
};
use std::marker::PhantomData;

macro_rules! lanes {
    ($($(#[$doc:meta])* $lane:ident;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug)]
        #[repr(transparent)]
        pub struct $lane<W>(pub(crate) Var, PhantomData<W>);

        impl<W> $lane<W> {
            #[inline(always)]
            pub(crate) fn of(var: Var) -> Self {
                Self(var, PhantomData)
            }
        }

        impl<W: Word> Sealed for $lane<W> {}

        impl<W: Word> Lanewise for $lane<W> {
            type Real = Symbolic<W>;
        }

        impl<W: Word> State for $lane<W> {
            fn blend(mask: SymbolicMask<W>, yes: Self, no: Self) -> Self {
                Self::of(choose(mask.0, yes.0, no.0))
            }

            fn snapshot(&self) -> Self {
                *self
            }

            fn permuted(&self, _: impl Fn(usize) -> usize + Copy) -> Self {
                *self
            }

            fn each_var(&mut self, visit: &mut dyn FnMut(&mut Var)) {
                visit(&mut self.0);
            }
        }
    )*};
}

lanes! {
    /// A real number as wide as `W`, for one item.
    Symbolic;
    SymbolicInt;
    SymbolicMask;
}

// These stay out of line, so that a traced body compiles to little but calls.

#[inline(never)]
fn choose(mask: Var, yes: Var, no: Var) -> Var {
    if yes == no { yes } else { compute(yes.kind(), Operation::Select(mask, yes, no)) }
}

#[inline(never)]
fn unary(kind: Type, operator: Unary, a: Var) -> Var {
    compute(kind, Operation::Unary(operator, a))
}

#[inline(never)]
fn binary(operator: Binary, a: Var, b: Var) -> Var {
    compute(operator.result(a.kind()), Operation::Binary(operator, a, b))
}

#[inline(never)]
fn fused(a: Var, b: Var, c: Var) -> Var {
    compute(Type::Real, Operation::MulAdd(a, b, c))
}

macro_rules! operators {
    ($($lane:ident: $trait:ident $method:ident |$a:ident $(, $b:ident)?| $var:expr;)*) => {$(
        impl<W: Word> std::ops::$trait for $lane<W> {
            type Output = Self;

            fn $method(self $(, Self($b, _): Self)?) -> Self {
                let $a = self.0;
                Self::of($var)
            }
        }
    )*};
}

operators! {
    SymbolicMask: BitAnd bitand |a, b| binary(Binary::And, a, b);
    SymbolicMask: BitOr bitor |a, b| binary(Binary::Or, a, b);
    SymbolicMask: Not not |a| unary(Type::Truth, Unary::Not, a);
    Symbolic: Add add |a, b| binary(Binary::Add, a, b);
    Symbolic: Sub sub |a, b| binary(Binary::Sub, a, b);
    Symbolic: Mul mul |a, b| binary(Binary::Mul, a, b);
    Symbolic: Div div |a, b| binary(Binary::Div, a, b);
    Symbolic: Neg neg |a| unary(Type::Real, Unary::Neg, a);
    SymbolicInt: Add add |a, b| binary(Binary::Add, a, b);
    SymbolicInt: Sub sub |a, b| binary(Binary::Sub, a, b);
    SymbolicInt: Mul mul |a, b| binary(Binary::Mul, a, b);
    SymbolicInt: Neg neg |a| unary(Type::Int, Unary::Neg, a);
}
derived_operators!(field [W: Word] Symbolic<W>);
derived_operators!(integer [W: Word] SymbolicInt<W>);
integer_operators!([W: Word] SymbolicInt<W>);

macro_rules! comparisons {
    ($($lane:ident)*) => {$(
        impl<W: Word> Signed for $lane<W> {
            fn lt(self, other: Self) -> SymbolicMask<W> {
                SymbolicMask::of(binary(Binary::Lt, self.0, other.0))
            }

            fn le(self, other: Self) -> SymbolicMask<W> {
                SymbolicMask::of(binary(Binary::Le, self.0, other.0))
            }

            fn eq(self, other: Self) -> SymbolicMask<W> {
                SymbolicMask::of(binary(Binary::Eq, self.0, other.0))
            }
        }
    )*};
}
comparisons!(Symbolic SymbolicInt);

impl<W: Word> From<bool> for SymbolicMask<W> {
    fn from(truth: bool) -> Self {
        Self::of(constant(Type::Truth, truth.into()))
    }
}

impl<W: Word> Boolean for SymbolicMask<W> {
    fn maybe(self) -> bool {
        true
    }

    fn rarely(self) -> bool {
        let speculates = graph::tracing().speculates;
        if speculates {
            graph::push(Node::Unless(self.0));
        }
        !speculates
    }
}

impl<W: Word> From<f64> for Symbolic<W> {
    fn from(value: f64) -> Self {
        Self::of(constant(Type::Real, W::from_float(value).int()))
    }
}

impl<W: Word> Ring for Symbolic<W> {
    fn mul_add(self, factor: Self, addend: Self) -> Self {
        Self::of(fused(self.0, factor.0, addend.0))
    }

    fn constant(value: Value) -> Self {
        Self::from(value.re())
    }

    fn counting(first: usize) -> Self {
        Self::from(first as f64)
    }
}

real_field!([W: Word] Symbolic<W>, |x| Self::of(unary(Type::Real, Unary::Abs, x.0)));

macro_rules! elementary {
    ($($function:ident($($other:ident)?) -> $result:ty;)*) => {$(
        fn $function(self $(, $other: Self)?) -> $result {
            elementary::$function(self $(, $other)?)
        }
    )*};
}

impl<W: Word> Float for Symbolic<W> {
    type Mask = SymbolicMask<W>;
    type Int = SymbolicInt<W>;

    const EPSILON: f64 = W::EPSILON;
    const MIN_POSITIVE: f64 = W::MIN_POSITIVE;
    const FRACTION_BITS: u32 = W::FRACTION_BITS;
    const EXPONENT_BIAS: i64 = W::EXPONENT_BIAS;
    const TRACED: bool = true;

    fn sqrt(self) -> Self {
        Self::of(unary(Type::Real, Unary::Sqrt, self.0))
    }

    fn copysign(self, sign: Self) -> Self {
        Self::of(binary(Binary::CopySign, self.0, sign.0))
    }

    elementary! {
        ln() -> Self; ln_1p() -> Self; exp() -> Self; exp_m1() -> Self; tanh() -> Self; sin_cos() -> (Self, Self);
        powf(exponent) -> Self; atan2(x) -> Self; floor() -> Self; round() -> Self;
        log2() -> Self; exp2() -> Self; cbrt() -> Self; erf() -> Self; sinh() -> Self; cosh() -> Self;
    }

    fn to_bits(self) -> SymbolicInt<W> {
        SymbolicInt::of(unary(Type::Int, Unary::Reinterpret, self.0))
    }

    fn from_bits(bits: SymbolicInt<W>) -> Self {
        Self::of(unary(Type::Real, Unary::Reinterpret, bits.0))
    }

    fn item(&self, _: usize) -> f64 {
        unreachable!("a variable has no value yet")
    }

    fn set_item(&mut self, _: usize, _: f64) {
        unreachable!("a variable has no value yet")
    }
}

impl<W: Word> From<i64> for SymbolicInt<W> {
    fn from(value: i64) -> Self {
        Self::of(constant(Type::Int, fit::exact_or_limit::<Self>(value)))
    }
}

impl<W: Word> Ring for SymbolicInt<W> {
    const LIMITS: (i128, i128) = fit::limits::<W>();

    fn mul_add(self, factor: Self, addend: Self) -> Self {
        self * factor + addend
    }

    fn constant(value: Value) -> Self {
        Self::of(constant(Type::Int, fit::exact::<W>(value.int()).int()))
    }

    fn counting(first: usize) -> Self {
        Self::from(first as i64)
    }
}

impl<W: Word> Integer for SymbolicInt<W> {
    fn to_float(self) -> Symbolic<W> {
        Symbolic::of(unary(Type::Real, Unary::ToFloat, self.0))
    }

    fn to_int(self) -> Self {
        self
    }

    fn from_int(int: Self) -> Self {
        int
    }

    fn integral(self, operator: Integral, other: Self) -> Self {
        Self::of(compute(Type::Int, Operation::Integral(operator, self.0, other.0)))
    }

    fn shift_left(self, bits: u32) -> Self {
        Self::of(unary(Type::Int, Unary::ShiftLeft(bits), self.0))
    }

    fn shift_right(self, bits: u32) -> Self {
        Self::of(unary(Type::Int, Unary::ShiftRight(bits), self.0))
    }
}
