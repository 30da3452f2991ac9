//! The lane traits on top of a register.

use super::{Entries, Primitives, Register, Tiles, Word};
use crate::dtype::Value;
use crate::graph::{Integral, Var};
use crate::lane::integer::integer_operators;
use crate::lane::{
    Boolean, Field, Float, Integer, Lanewise, Real, Ring, Sealed, Signed, State, derived_operators, fit, operators,
    real_field,
};
use opsmith_macros::lanewise;
use std::mem::MaybeUninit;

#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Lanes<V>(pub(crate) V);

#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Ints<V>(pub(crate) V);

#[derive(Clone, Copy)]
pub struct Truths<V: Register>(V::Mask);

#[lanewise]
impl<V: Register> Lanes<V> {
    pub(crate) fn registers(lanes: &[Self]) -> &[V] {
        // SAFETY: `repr(transparent)`.
        unsafe { std::slice::from_raw_parts(lanes.as_ptr().cast(), lanes.len()) }
    }

    pub(crate) fn uninit_registers(lanes: &mut [MaybeUninit<Self>]) -> &mut [MaybeUninit<V>] {
        // SAFETY: `repr(transparent)`.
        unsafe { std::slice::from_raw_parts_mut(lanes.as_mut_ptr().cast(), lanes.len()) }
    }

    fn bits(int: i64) -> V {
        V::splat(V::Word::from_int(int))
    }

    fn sign_bit() -> V {
        V::splat(V::Word::from_float(-0.0))
    }
}

/// A primitive of the registers `V`.
macro_rules! primitive {
    ($($expression:tt)*) => {
        // SAFETY: registers of a vector instruction set appear only below `Entry`, which is made after detection.
        unsafe { super::primitive!(V::Isa; $($expression)*) }
    };
}

macro_rules! states {
    ($($lane:ident: |$mask:ident, $yes:ident, $no:ident| $blend:expr, |$own:ident, $source:ident| $permuted:expr;)*) => {$(
        impl<V: Register> Sealed for $lane<V> {}

        impl<V: Register> Lanewise for $lane<V> {
            type Real = Lanes<V>;
        }

        #[lanewise]
        impl<V: Register> State for $lane<V> {
            fn blend($mask: Truths<V>, $yes: Self, $no: Self) -> Self {
                primitive!($mask = &$mask, $yes = &$yes, $no = &$no => $blend)
            }

            fn snapshot(&self) -> Self {
                *self
            }

            fn permuted(&self, $source: impl Fn(usize) -> usize + Copy) -> Self {
                let $own = self;
                $permuted
            }

            fn each_var(&mut self, _: &mut dyn FnMut(&mut Var)) {}
        }
    )*};
}

states! {
    Lanes: |mask, yes, no| Self(V::select(mask.0, yes.0, no.0)),
        |own, source| Self(V::from_fn(#[inline(always)] |lane| own.0.words()[source(lane)]));
    Ints: |mask, yes, no| Self(V::select(mask.0, yes.0, no.0)),
        |own, source| Lanes(own.0).permuted(source).to_bits();
    Truths: |mask, yes, no| Self(V::either(V::both(mask.0, yes.0), V::both(V::not(mask.0), no.0))),
        |own, source| own.to_int().permuted(source).ne(Ring::zero());
}

operators!(impl<V: Register> Truths<V> {
    BitAnd: fn bitand(self, other: Self) { primitive!(a = &self, b = &other => Self(V::both(a.0, b.0))) }
    BitOr: fn bitor(self, other: Self) { primitive!(a = &self, b = &other => Self(V::either(a.0, b.0))) }
    Not: fn not(self) { primitive!(a = &self => Self(V::not(a.0))) }
});

#[lanewise]
impl<V: Register> From<bool> for Truths<V> {
    fn from(truth: bool) -> Self {
        primitive!(truth = truth => Self(Lanes::<V>::bits(truth.into()).int_eq(Lanes::bits(1))))
    }
}

#[lanewise]
impl<V: Register> Boolean for Truths<V> {
    fn maybe(self) -> bool {
        primitive!(a = &self => V::any(a.0))
    }
}

operators!(impl<V: Register> Lanes<V> {
    Add: fn add(self, other: Self) { primitive!(a = &self, b = &other => Self(a.0.add(b.0))) }
    Sub: fn sub(self, other: Self) { primitive!(a = &self, b = &other => Self(a.0.sub(b.0))) }
    Mul: fn mul(self, other: Self) { primitive!(a = &self, b = &other => Self(a.0.mul(b.0))) }
    Div: fn div(self, other: Self) { primitive!(a = &self, b = &other => Self(a.0.div(b.0))) }
    // The compiler knows this for a negation, and folds it into a multiply-add. An `xor` of singles would stay.
    Neg: fn neg(self) { primitive!(a = &self => Self(Self::sign_bit().sub(a.0))) }
});
derived_operators!(field [V: Register] Lanes<V>);

#[lanewise]
impl<V: Register> From<f64> for Lanes<V> {
    fn from(value: f64) -> Self {
        primitive!(value = value => Self(V::splat(V::Word::from_float(value))))
    }
}

#[lanewise]
impl<V: Register> Ring for Lanes<V> {
    fn mul_add(self, factor: Self, addend: Self) -> Self {
        primitive!(a = &self, b = &factor, c = &addend => Self(a.0.mul_add(b.0, c.0)))
    }

    fn zero() -> Self {
        primitive!(() = () => Self::from(0.0))
    }

    fn one() -> Self {
        primitive!(() = () => Self::from(1.0))
    }

    fn constant(value: Value) -> Self {
        Self::from(value.re())
    }

    fn counting(first: usize) -> Self {
        Self::from(first as i64 as f64) + Self(V::from_fn(|lane| V::Word::from_float(lane as f64)))
    }
}

#[lanewise]
impl<V: Register> Signed for Lanes<V> {
    fn lt(self, other: Self) -> Truths<V> {
        primitive!(a = &self, b = &other => Truths(a.0.lt(b.0)))
    }

    fn le(self, other: Self) -> Truths<V> {
        primitive!(a = &self, b = &other => Truths(a.0.le(b.0)))
    }

    fn eq(self, other: Self) -> Truths<V> {
        primitive!(a = &self, b = &other => Truths(a.0.eq(b.0)))
    }
}

real_field!([V: Register] Lanes<V>, |x| primitive!(a = &x => Self(a.0.and(Self::sign_bit().xor(Self::bits(-1))))));

#[lanewise]
impl<V: Register> Float for Lanes<V> {
    type Mask = Truths<V>;
    type Int = Ints<V>;

    const EPSILON: f64 = V::Word::EPSILON;
    const MIN_POSITIVE: f64 = V::Word::MIN_POSITIVE;
    const FRACTION_BITS: u32 = V::Word::FRACTION_BITS;
    const EXPONENT_BIAS: i64 = V::Word::EXPONENT_BIAS;
    const ITEMS: usize = V::LANES;

    fn sqrt(self) -> Self {
        primitive!(a = &self => Self(a.0.sqrt()))
    }

    fn copysign(self, sign: Self) -> Self {
        primitive!(a = &self, b = &sign => Self(a.abs().0.or(b.0.and(Self::sign_bit()))))
    }

    fn to_bits(self) -> Ints<V> {
        Ints(self.0)
    }

    fn from_bits(bits: Ints<V>) -> Self {
        Self(bits.0)
    }

    fn without_fraction(self) -> Self {
        primitive!(a = &self => Self(a.0.and(V::splat(V::Word::from_float(f64::INFINITY)))))
    }

    fn primitive<A, B, C, X>(a: A, b: B, c: C, work: impl FnOnce(A, B, C) -> X) -> X {
        // SAFETY: as in `primitive!`.
        unsafe { V::Isa::primitive(a, b, c, work) }
    }

    fn outlined(work: impl FnOnce()) {
        V::Isa::outlined(work);
    }

    fn gather(entries: Entries, index: Ints<V>, lanes: &mut [MaybeUninit<Self>]) -> bool {
        entries.gather(index, Self::uninit_registers(lanes))
    }

    fn item(&self, index: usize) -> f64 {
        self.0.words()[index].float()
    }

    fn set_item(&mut self, index: usize, value: f64) {
        self.0.words_mut()[index] = Word::from_float(value);
    }
}

operators!(impl<V: Register> Ints<V> {
    Add: fn add(self, other: Self) { primitive!(a = &self, b = &other => Self(a.0.int_add(b.0))) }
    Sub: fn sub(self, other: Self) { primitive!(a = &self, b = &other => Self(a.0.int_sub(b.0))) }
    Mul: fn mul(self, other: Self) { primitive!(a = &self, b = &other => Self(a.0.int_mul(b.0))) }
    Neg: fn neg(self) { Self::zero() - self }
});
derived_operators!(integer [V: Register] Ints<V>);
integer_operators!([V: Register] Ints<V>);

#[lanewise]
impl<V: Register> From<i64> for Ints<V> {
    fn from(value: i64) -> Self {
        primitive!(int = fit::exact_or_limit::<Self>(value) => Self(Lanes::bits(int)))
    }
}

#[lanewise]
impl<V: Register> Ring for Ints<V> {
    const LIMITS: (i128, i128) = fit::limits::<V::Word>();

    fn mul_add(self, factor: Self, addend: Self) -> Self {
        self * factor + addend
    }

    fn zero() -> Self {
        Self(Lanes::zero().0)
    }

    fn constant(value: Value) -> Self {
        primitive!(word = fit::exact(value.int()) => Self(V::splat(word)))
    }

    fn counting(first: usize) -> Self {
        Self(V::splat(V::Word::from_int(first as i64))) + Self(V::from_fn(|lane| V::Word::from_int(lane as i64)))
    }
}

#[lanewise]
impl<V: Register> Signed for Ints<V> {
    fn lt(self, other: Self) -> Truths<V> {
        primitive!(a = &self, b = &other => Truths(a.0.int_lt(b.0)))
    }

    fn le(self, other: Self) -> Truths<V> {
        !other.lt(self)
    }

    fn eq(self, other: Self) -> Truths<V> {
        primitive!(a = &self, b = &other => Truths(a.0.int_eq(b.0)))
    }
}

#[lanewise]
impl<V: Register> Integer for Ints<V> {
    fn to_float(self) -> Lanes<V> {
        Lanes(self.0.map(|word| word.int_to_float()))
    }

    fn to_int(self) -> Self {
        self
    }

    fn from_int(int: Self) -> Self {
        int
    }

    fn integral(self, operator: Integral, other: Self) -> Self {
        match operator {
            Integral::And => primitive!(a = &self, b = &other => Self(a.0.and(b.0))),
            Integral::Or => primitive!(a = &self, b = &other => Self(a.0.or(b.0))),
            Integral::Xor => primitive!(a = &self, b = &other => Self(a.0.xor(b.0))),
            _ => Self(self.0.zip(other.0, |a, b| a.integral(operator, b))),
        }
    }

    fn shift_left(self, bits: u32) -> Self {
        Self(self.0.map(|word| word.shift_left(bits)))
    }

    fn shift_right(self, bits: u32) -> Self {
        Self(self.0.map(|word| word.shift_right(bits)))
    }
}
