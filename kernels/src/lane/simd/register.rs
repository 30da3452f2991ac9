//! One vector register of `f32` or `f64`, with only the operations that mean the same on every instruction set.

use super::{Pair, Tiles};
use crate::graph::Integral;
use bytemuck::{Pod, cast};
use opsmith_macros::lanewise;
use pulp::Simd;
use std::mem::MaybeUninit;

/// `f32` or `f64`: an element of a register, whose bits may also hold an integer.
pub trait Word: Pod + std::fmt::Debug + Send + Sync {
    #[doc(hidden)]
    type Register<S: Masks>: Register<Word = Self, Isa = S>;
    /// As many of `V` as make up the lanes that it would have with words of `f32`.
    #[doc(hidden)]
    type Block<V: Register<Word = Self>>: Register<Word = Self>;
    #[doc(hidden)]
    #[cfg(target_arch = "x86_64")]
    type Wide: Register<Word = Self>;
    const EPSILON: f64;
    const MIN_POSITIVE: f64;
    const FRACTION_BITS: u32;
    const EXPONENT_BIAS: i64;

    fn from_float(value: f64) -> Self;
    fn float(self) -> f64;
    /// Keeps the low bits.
    fn from_int(value: i64) -> Self;
    fn from_int_saturating(value: i128) -> Self;
    fn int(self) -> i64;
    fn shift_left(self, bits: u32) -> Self;
    fn shift_right(self, bits: u32) -> Self;
    fn int_to_float(self) -> Self;
    fn integral(self, operator: Integral, other: Self) -> Self;
}

/// The `int_` methods read the words as signed integers, and wrap around.
#[lanewise]
pub trait Register: Copy + Send + Sync + 'static {
    type Isa: Tiles;
    type Word: Word;
    type Mask: Copy + Send + Sync;
    /// One of the processor's registers. This is an array of them, and so of words.
    type Part: Register<Isa = Self::Isa, Word = Self::Word>;
    const LANES: usize = size_of::<Self>() / size_of::<Self::Word>();

    fn splat(word: Self::Word) -> Self;
    fn add(self, other: Self) -> Self;
    fn sub(self, other: Self) -> Self;
    fn mul(self, other: Self) -> Self;
    fn div(self, other: Self) -> Self;
    fn and(self, other: Self) -> Self;
    fn or(self, other: Self) -> Self;
    fn xor(self, other: Self) -> Self;
    fn sqrt(self) -> Self;
    fn mul_add(self, factor: Self, addend: Self) -> Self;
    fn lt(self, other: Self) -> Self::Mask;
    fn le(self, other: Self) -> Self::Mask;
    fn eq(self, other: Self) -> Self::Mask;
    fn int_add(self, other: Self) -> Self;
    fn int_sub(self, other: Self) -> Self;
    fn int_mul(self, other: Self) -> Self;
    fn int_lt(self, other: Self) -> Self::Mask;
    fn int_eq(self, other: Self) -> Self::Mask;
    fn select(mask: Self::Mask, yes: Self, no: Self) -> Self;
    fn both(a: Self::Mask, b: Self::Mask) -> Self::Mask;
    fn either(a: Self::Mask, b: Self::Mask) -> Self::Mask;
    fn not(mask: Self::Mask) -> Self::Mask;
    fn any(mask: Self::Mask) -> bool;

    fn words(&self) -> &[Self::Word] {
        // SAFETY: a register is an array of words.
        unsafe { std::slice::from_raw_parts(std::ptr::from_ref(self).cast(), Self::LANES) }
    }

    fn words_mut(&mut self) -> &mut [Self::Word] {
        // SAFETY: as in `words`, and any bits are a valid register.
        unsafe { std::slice::from_raw_parts_mut(std::ptr::from_mut(self).cast(), Self::LANES) }
    }

    fn from_fn(word: impl Fn(usize) -> Self::Word) -> Self {
        let mut register = Self::splat(Self::Word::from_int(0));
        for lane in 0..Self::LANES {
            // SAFETY: as in `words`.
            unsafe { std::ptr::from_mut(&mut register).cast::<Self::Word>().add(lane).write(word(lane)) }
        }
        register
    }

    fn map(self, change: impl Fn(Self::Word) -> Self::Word + Copy) -> Self {
        Self::from_fn(|lane| change(self.words()[lane]))
    }

    fn zip(self, other: Self, combine: impl Fn(Self::Word, Self::Word) -> Self::Word + Copy) -> Self {
        Self::from_fn(|lane| combine(self.words()[lane], other.words()[lane]))
    }

    /// Fills `registers[k]` with word `k` of every item.
    ///
    /// # Safety
    /// For each lane, `item(lane)` points to `registers.len()` readable words.
    unsafe fn load(item: impl Fn(usize) -> *mut Self::Word, registers: &mut [MaybeUninit<Self>]) {
        let (start, parts) = (registers.as_mut_ptr().cast::<Self::Part>(), Self::LANES / Self::Part::LANES);
        each_part::<Self>(|part| {
            let (item, place) =
                (|lane| item(part * Self::Part::LANES + lane), |k| start.wrapping_add(k * parts + part));
            // SAFETY: the caller's promise, and each place is within `registers`.
            unsafe { Self::Isa::load(registers.len(), item, place) }
        });
    }

    /// The reverse of `load`.
    ///
    /// # Safety
    /// For each lane, `item(lane)` points to `registers.len()` writable words.
    unsafe fn store(item: impl Fn(usize) -> *mut Self::Word, registers: &[Self]) {
        let (start, parts) = (registers.as_ptr().cast::<Self::Part>(), Self::LANES / Self::Part::LANES);
        each_part::<Self>(|part| {
            let (item, place) =
                (|lane| item(part * Self::Part::LANES + lane), |k| start.wrapping_add(k * parts + part));
            // SAFETY: as in `load`.
            unsafe { Self::Isa::store(registers.len(), item, place) }
        });
    }
}

/// The compiler might keep a loop over a pair, and with that a small matrix in memory.
#[lanewise]
fn each_part<V: Register>(visit: impl Fn(usize)) {
    if const { V::LANES == 2 * V::Part::LANES } {
        visit(0);
        visit(1);
    } else {
        for part in 0..V::LANES / V::Part::LANES {
            visit(part);
        }
    }
}

/// An instruction set of pulp's, with what pulp lacks for handling a mask.
#[lanewise]
pub trait Masks: Simd + Tiles {
    /// The result of a selection, with its origin hidden from the compiler if that would misuse it.
    fn opaque<V: Register>(selected: V) -> V {
        selected
    }

    fn any_single(self, mask: Self::m32s) -> bool;
    fn any_double(self, mask: Self::m64s) -> bool;
}

#[lanewise]
impl Masks for pulp::Scalar {
    fn any_single(self, mask: bool) -> bool {
        mask
    }

    fn any_double(self, mask: bool) -> bool {
        mask
    }
}

/// Rebuilds pulp's proof of an instruction set, so that lanes need not carry one and `T::from(0.5)` can exist.
#[inline(always)]
fn token<S: Simd>() -> S {
    const { assert!(size_of::<S>() == 0) };
    // SAFETY: registers of a vector instruction set appear only below `Entry`, which is made after detection.
    unsafe { std::mem::zeroed() }
}

macro_rules! register {
    (
        $name:ident($float:ty, $int:ty, $vector:ident, $mask:ident),
        block: $block:ty,
        floats { $($method:ident: $floats:ident),* }
        comparisons { $($comparison:ident: $compare:ident),* }
        integers { $($int_method:ident: $integers:ident),* }
        integer comparisons { $($int_comparison:ident: $int_compare:ident),* }
        $splat:ident $sqrt:ident $mul_add:ident $select:ident $both:ident $either:ident $not:ident $any:ident
    ) => {
        #[derive(Clone, Copy)]
        #[repr(transparent)]
        pub struct $name<S: Simd>(S::$vector);

        #[lanewise]
        impl Word for $float {
            type Register<S: Masks> = $name<S>;
            type Block<V: Register<Word = Self>> = $block;
            #[cfg(target_arch = "x86_64")]
            type Wide = super::avx512::$name;
            const EPSILON: f64 = <$float>::EPSILON as f64;
            const MIN_POSITIVE: f64 = <$float>::MIN_POSITIVE as f64;
            const FRACTION_BITS: u32 = <$float>::MANTISSA_DIGITS - 1;
            const EXPONENT_BIAS: i64 = <$float>::MAX_EXP as i64 - 1;

            fn from_float(value: f64) -> Self { value as $float }
            fn float(self) -> f64 { self as f64 }
            fn from_int(value: i64) -> Self { cast(value as $int) }
            fn from_int_saturating(value: i128) -> Self {
                cast(value.clamp(<$int>::MIN.into(), <$int>::MAX.into()) as $int)
            }
            fn int(self) -> i64 { self.to_bits() as $int as i64 }
            fn shift_left(self, bits: u32) -> Self { Self::from_bits(self.to_bits() << bits) }
            fn shift_right(self, bits: u32) -> Self { cast(self.to_bits() as $int >> bits) }
            fn int_to_float(self) -> Self { self.to_bits() as $int as $float }
            fn integral(self, operator: Integral, other: Self) -> Self {
                let (a, b) = (self.to_bits(), other.to_bits());
                Self::from_bits(match operator {
                    Integral::And => a & b,
                    Integral::Or => a | b,
                    Integral::Xor => a ^ b,
                    Integral::ShiftLeft => a.wrapping_shl(b as u32),
                    Integral::ShiftRight => a.cast_signed().wrapping_shr(b as u32).cast_unsigned(),
                    Integral::ShiftRightUnsigned => a.wrapping_shr(b as u32),
                    Integral::Div | Integral::DivUnsigned if b == 0 => 0,
                    Integral::Div => a.cast_signed().wrapping_div(b.cast_signed()).cast_unsigned(),
                    Integral::DivUnsigned => a / b,
                })
            }
        }

        #[lanewise]
        impl<S: Masks> Register for $name<S> {
            type Isa = S;
            type Word = $float;
            type Mask = S::$mask;
            type Part = Self;

            fn splat(word: $float) -> Self { Self(token::<S>().$splat(word)) }
            fn sqrt(self) -> Self { Self(token::<S>().$sqrt(self.0)) }
            fn mul_add(self, b: Self, c: Self) -> Self { Self(token::<S>().$mul_add(self.0, b.0, c.0)) }
            fn select(mask: S::$mask, yes: Self, no: Self) -> Self {
                S::opaque(Self(same(token::<S>().$select(mask, same(yes.0), same(no.0)))))
            }
            fn both(a: S::$mask, b: S::$mask) -> S::$mask { token::<S>().$both(a, b) }
            fn either(a: S::$mask, b: S::$mask) -> S::$mask { token::<S>().$either(a, b) }
            fn not(mask: S::$mask) -> S::$mask { token::<S>().$not(mask) }
            fn any(mask: S::$mask) -> bool { token::<S>().$any(mask) }
            $(fn $method(self, b: Self) -> Self { Self(token::<S>().$floats(self.0, b.0)) })*
            $(fn $comparison(self, b: Self) -> S::$mask { token::<S>().$compare(self.0, b.0) })*
            $(fn $int_method(self, b: Self) -> Self { Self(same(token::<S>().$integers(same(self.0), same(b.0)))) })*
            $(fn $int_comparison(self, b: Self) -> S::$mask { token::<S>().$int_compare(same(self.0), same(b.0)) })*
        }
    };
}

/// `bytemuck::cast`, but sure to be inlined.
#[inline(always)]
pub(super) fn same<A: Pod, B: Pod>(bits: A) -> B {
    const { assert!(size_of::<A>() == size_of::<B>()) };
    // SAFETY: both are plain data of one size.
    unsafe { std::mem::transmute_copy(&bits) }
}

// Selection and logic go through integers, because pulp does not force its forms for floats inline.
register! {
    Singles(f32, i32, f32s, m32s),
    block: V,
    floats { add: add_f32s, sub: sub_f32s, mul: mul_f32s, div: div_f32s }
    comparisons { lt: less_than_f32s, le: less_than_or_equal_f32s, eq: equal_f32s }
    integers { int_add: add_u32s, int_sub: sub_u32s, int_mul: mul_u32s, and: and_u32s, or: or_u32s, xor: xor_u32s }
    integer comparisons { int_lt: less_than_i32s, int_eq: equal_u32s }
    splat_f32s sqrt_f32s mul_add_f32s select_u32s and_m32s or_m32s not_m32s any_single
}

register! {
    Doubles(f64, i64, f64s, m64s),
    block: Pair<V>,
    floats { add: add_f64s, sub: sub_f64s, mul: mul_f64s, div: div_f64s }
    comparisons { lt: less_than_f64s, le: less_than_or_equal_f64s, eq: equal_f64s }
    integers { int_add: add_u64s, int_sub: sub_u64s, int_mul: mul_u64s, and: and_u64s, or: or_u64s, xor: xor_u64s }
    integer comparisons { int_lt: less_than_i64s, int_eq: equal_u64s }
    splat_f64s sqrt_f64s mul_add_f64s select_u64s and_m64s or_m64s not_m64s any_double
}
