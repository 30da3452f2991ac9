//! The lane traits on variables of the program in hand.

use crate::driver::Tape;
use crate::dtype::Value;
use crate::lane::simd::Word;
use crate::lane::{
    Boolean, Field, Float, Integer, Lanewise, Real, Ring, Sealed, Signed, State, derived_operators, fit, real_field,
};
use opsmith_gpu::program::{Symbol, Type, constant, define};
use std::marker::PhantomData;
use std::mem::MaybeUninit;

macro_rules! lanes {
    ($($(#[$doc:meta])* $lane:ident;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug)]
        #[repr(transparent)]
        pub struct $lane<W>(pub(super) Symbol, PhantomData<W>);

        impl<W> $lane<W> {
            #[inline(always)]
            pub(super) fn of(symbol: Symbol) -> Self {
                Self(symbol, PhantomData)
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

            fn each_symbol(&mut self, visit: &mut dyn FnMut(&mut Symbol)) {
                visit(&mut self.0);
            }
        }
    )*};
}

lanes! {
    /// A real number as wide as `W`, in one thread of a kernel.
    Symbolic;
    SymbolicInt;
    SymbolicMask;
}

// These stay out of line, so that a traced body compiles to little but calls.

#[inline(never)]
fn choose(mask: Symbol, yes: Symbol, no: Symbol) -> Symbol {
    if yes == no { yes } else { define(yes.kind(), format_args!("{mask} ? {yes} : {no}")) }
}

#[inline(never)]
fn infix(a: Symbol, operator: &str, b: Symbol) -> Symbol {
    define(a.kind(), format_args!("{a} {operator} {b}"))
}

#[inline(never)]
fn compare(a: Symbol, operator: &str, b: Symbol) -> Symbol {
    define(Type::Truth, format_args!("{a} {operator} {b}"))
}

#[inline(never)]
fn unary(kind: Type, function: &str, a: Symbol) -> Symbol {
    define(kind, format_args!("{function}({a})"))
}

#[inline(never)]
fn binary(function: &str, a: Symbol, b: Symbol) -> Symbol {
    define(a.kind(), format_args!("{function}({a}, {b})"))
}

#[inline(never)]
fn fused(a: Symbol, b: Symbol, c: Symbol) -> Symbol {
    define(Type::Real, format_args!("fma({a}, {b}, {c})"))
}

macro_rules! operators {
    ($($lane:ident: $trait:ident $method:ident |$a:ident $(, $b:ident)?| $symbol:expr;)*) => {$(
        impl<W: Word> std::ops::$trait for $lane<W> {
            type Output = Self;

            fn $method(self $(, Self($b, _): Self)?) -> Self {
                let $a = self.0;
                Self::of($symbol)
            }
        }
    )*};
}

operators! {
    SymbolicMask: BitAnd bitand |a, b| infix(a, "&", b);
    SymbolicMask: BitOr bitor |a, b| infix(a, "|", b);
    SymbolicMask: Not not |a| unary(Type::Truth, "!", a);
    Symbolic: Add add |a, b| infix(a, "+", b);
    Symbolic: Sub sub |a, b| infix(a, "-", b);
    Symbolic: Mul mul |a, b| infix(a, "*", b);
    Symbolic: Div div |a, b| infix(a, "/", b);
    Symbolic: Neg neg |a| unary(Type::Real, "-", a);
    SymbolicInt: Add add |a, b| binary("wrapping_add", a, b);
    SymbolicInt: Sub sub |a, b| binary("wrapping_sub", a, b);
    SymbolicInt: Mul mul |a, b| binary("wrapping_mul", a, b);
    SymbolicInt: Neg neg |a| binary("wrapping_sub", constant(Type::Int, 0), a);
}
derived_operators!(field [W: Word] Symbolic<W>);
derived_operators!(integer [W: Word] SymbolicInt<W>);

macro_rules! comparisons {
    ($($lane:ident)*) => {$(
        impl<W: Word> Signed for $lane<W> {
            fn lt(self, other: Self) -> SymbolicMask<W> {
                SymbolicMask::of(compare(self.0, "<", other.0))
            }

            fn le(self, other: Self) -> SymbolicMask<W> {
                SymbolicMask::of(compare(self.0, "<=", other.0))
            }

            fn eq(self, other: Self) -> SymbolicMask<W> {
                SymbolicMask::of(compare(self.0, "==", other.0))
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
}

impl<W: Word> From<f64> for Symbolic<W> {
    fn from(value: f64) -> Self {
        Self::of(constant(Type::Real, W::from_float(value).int() as u64))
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

real_field!([W: Word] Symbolic<W>, |x| Self::of(unary(Type::Real, "fabs", x.0)));

impl<W: Word> Float for Symbolic<W> {
    type Mask = SymbolicMask<W>;
    type Int = SymbolicInt<W>;

    const EPSILON: f64 = W::EPSILON;
    const MIN_POSITIVE: f64 = W::MIN_POSITIVE;
    const FRACTION_BITS: u32 = W::FRACTION_BITS;
    const EXPONENT_BIAS: i64 = W::EXPONENT_BIAS;
    const TRACED: bool = true;

    fn sqrt(self) -> Self {
        Self::of(unary(Type::Real, "sqrt", self.0))
    }

    fn copysign(self, sign: Self) -> Self {
        Self::of(binary("copysign", self.0, sign.0))
    }

    fn to_bits(self) -> SymbolicInt<W> {
        SymbolicInt::of(unary(Type::Int, "bits_of", self.0))
    }

    fn from_bits(bits: SymbolicInt<W>) -> Self {
        Self::of(unary(Type::Real, "with_bits<Real>", bits.0))
    }

    fn item(&self, _: usize) -> f64 {
        unreachable!("a variable has no value yet")
    }

    fn set_item(&mut self, _: usize, _: f64) {
        unreachable!("a variable has no value yet")
    }

    fn read_row(_: &Tape, _: usize, _: &mut [MaybeUninit<Self>]) {
        unreachable!("a trace reads rows from a `Trail`")
    }
}

impl<W: Word> From<i64> for SymbolicInt<W> {
    fn from(value: i64) -> Self {
        fit::exact_or_limit(value)
    }
}

impl<W: Word> Ring for SymbolicInt<W> {
    const LIMITS: (i128, i128) = fit::limits::<W>();

    fn mul_add(self, factor: Self, addend: Self) -> Self {
        self * factor + addend
    }

    fn constant(value: Value) -> Self {
        Self::of(constant(Type::Int, fit::exact::<W>(value.int()).int() as u64))
    }

    fn counting(first: usize) -> Self {
        Self::from(first as i64)
    }
}

impl<W: Word> Integer for SymbolicInt<W> {
    fn to_float(self) -> Symbolic<W> {
        Symbolic::of(unary(Type::Real, "Real", self.0))
    }

    fn shift_left(self, bits: u32) -> Self {
        Self::of(define(Type::Int, format_args!("Int(Unsigned<Int>({}) << {bits})", self.0)))
    }

    fn shift_right(self, bits: u32) -> Self {
        Self::of(define(Type::Int, format_args!("{} >> {bits}", self.0)))
    }
}
