//! Registers of 512 bits, whose masks have one bit for each lane.
//!
//! They do without pulp. Its feature for AVX-512 would reach faer too, in the caller's code as well as ours, and
//! faer's full pivoting relies on a `first_true` that counts such a mask from the wrong end.

use super::avx2::{read_quad, write_quad};
use super::register::same;
use super::tiles::Quads;
use super::{Register, VectorIsa};
use opsmith_macros::lanewise;
use std::arch::x86_64::*;

/// Whether the processor has all that `for_wide_vectors` enables.
#[inline]
pub(super) fn is_available() -> bool {
    is_x86_feature_detected!("avx512f")
        && is_x86_feature_detected!("avx512bw")
        && is_x86_feature_detected!("avx512cd")
        && is_x86_feature_detected!("avx512dq")
        && is_x86_feature_detected!("avx512vl")
        && VectorIsa::is_available()
}

/// Calls an intrinsic on the bits of its arguments.
macro_rules! call {
    ($intrinsic:expr, $($argument:expr),*) => {
        // SAFETY: these registers appear only below `Entry`, which is made after detection.
        unsafe { same($intrinsic($(same($argument)),*)) }
    };
}

macro_rules! register {
    (
        $name:ident($float:ty, $vector:ty, $mask:ty),
        arithmetic { $($method:ident: $compute:expr),* }
        comparisons { $($comparison:ident: $compare:expr),* }
        $splat:ident $sqrt:ident $mul_add:ident $blend:ident
    ) => {
        #[derive(Clone, Copy)]
        #[repr(transparent)]
        pub struct $name($vector);

        #[lanewise]
        impl Register for $name {
            type Isa = Avx512;
            type Word = $float;
            type Mask = $mask;
            type Part = Self;

            fn splat(word: $float) -> Self { Self(call!($splat, word)) }
            fn sqrt(self) -> Self { Self(call!($sqrt, self.0)) }
            fn mul_add(self, b: Self, c: Self) -> Self { Self(call!($mul_add, self.0, b.0, c.0)) }
            fn select(mask: $mask, yes: Self, no: Self) -> Self { Self(call!($blend, mask, no.0, yes.0)) }
            fn both(a: $mask, b: $mask) -> $mask { a & b }
            fn either(a: $mask, b: $mask) -> $mask { a | b }
            fn not(mask: $mask) -> $mask { !mask }
            fn any(mask: $mask) -> bool { mask != 0 }
            $(fn $method(self, b: Self) -> Self { Self(call!($compute, self.0, b.0)) })*
            $(fn $comparison(self, b: Self) -> $mask { call!($compare, self.0, b.0) })*
        }
    };
}

register! {
    Singles(f32, __m512, __mmask16),
    arithmetic {
        add: _mm512_add_ps, sub: _mm512_sub_ps, mul: _mm512_mul_ps, div: _mm512_div_ps,
        and: _mm512_and_ps, or: _mm512_or_ps, xor: _mm512_xor_ps,
        int_add: _mm512_add_epi32, int_sub: _mm512_sub_epi32, int_mul: _mm512_mullo_epi32
    }
    comparisons {
        lt: _mm512_cmp_ps_mask::<_CMP_LT_OQ>, le: _mm512_cmp_ps_mask::<_CMP_LE_OQ>,
        eq: _mm512_cmp_ps_mask::<_CMP_EQ_OQ>, int_lt: _mm512_cmplt_epi32_mask, int_eq: _mm512_cmpeq_epi32_mask
    }
    _mm512_set1_ps _mm512_sqrt_ps _mm512_fmadd_ps _mm512_mask_blend_ps
}

register! {
    Doubles(f64, __m512d, __mmask8),
    arithmetic {
        add: _mm512_add_pd, sub: _mm512_sub_pd, mul: _mm512_mul_pd, div: _mm512_div_pd,
        and: _mm512_and_pd, or: _mm512_or_pd, xor: _mm512_xor_pd,
        int_add: _mm512_add_epi64, int_sub: _mm512_sub_epi64, int_mul: _mm512_mullo_epi64
    }
    comparisons {
        lt: _mm512_cmp_pd_mask::<_CMP_LT_OQ>, le: _mm512_cmp_pd_mask::<_CMP_LE_OQ>,
        eq: _mm512_cmp_pd_mask::<_CMP_EQ_OQ>, int_lt: _mm512_cmplt_epi64_mask, int_eq: _mm512_cmpeq_epi64_mask
    }
    _mm512_set1_pd _mm512_sqrt_pd _mm512_fmadd_pd _mm512_mask_blend_pd
}

pub struct Avx512;

#[lanewise]
impl Quads for Avx512 {
    type Bits = __m512;

    fn out_of_line(work: impl FnOnce()) {
        // SAFETY: code that is generic over this instruction set runs only after detection.
        unsafe { super::Outlined::with_wide_vectors(work) }
    }

    unsafe fn read(from: impl Fn(usize) -> *const f32, bytes: usize) -> __m512 {
        // SAFETY: the caller's promise, and as in `out_of_line`.
        unsafe {
            let bits = _mm512_castps128_ps512(read_quad(from(0), bytes));
            let bits = _mm512_insertf32x4::<1>(bits, read_quad(from(1), bytes));
            let bits = _mm512_insertf32x4::<2>(bits, read_quad(from(2), bytes));
            _mm512_insertf32x4::<3>(bits, read_quad(from(3), bytes))
        }
    }

    unsafe fn write(to: impl Fn(usize) -> *mut f32, bits: __m512, bytes: usize) {
        // SAFETY: as in `read`.
        unsafe {
            write_quad(to(0), _mm512_castps512_ps128(bits), bytes);
            write_quad(to(1), _mm512_extractf32x4_ps::<1>(bits), bytes);
            write_quad(to(2), _mm512_extractf32x4_ps::<2>(bits), bytes);
            write_quad(to(3), _mm512_extractf32x4_ps::<3>(bits), bytes);
        }
    }

    fn zip_singles(a: __m512, b: __m512) -> [__m512; 2] {
        [call!(_mm512_unpacklo_ps, a, b), call!(_mm512_unpackhi_ps, a, b)]
    }

    fn zip_doubles(a: __m512, b: __m512) -> [__m512; 2] {
        [call!(_mm512_unpacklo_pd, a, b), call!(_mm512_unpackhi_pd, a, b)]
    }
}
