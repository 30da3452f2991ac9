//! AVX-512 for a few hot loops. pulp's feature for it would also reach everyone's faer.
#![expect(unsafe_code)]

use std::arch::x86_64::*;
use std::mem::transmute;

use bytemuck::cast_slice;

use crate::number::Number;
use crate::product::tiles::Vectors;

/// Proof that the processor has it.
#[derive(Clone, Copy)]
pub(crate) struct Avx512(());

impl Avx512 {
    #[inline]
    pub fn detect() -> Option<Self> {
        is_x86_feature_detected!("avx512f").then_some(Self(()))
    }

    /// Compiles `work`, which must be `#[inline(always)]`, for it.
    #[inline(always)]
    pub fn vectorize<R>(self, work: impl FnOnce() -> R) -> R {
        #[target_feature(enable = "avx512f")]
        fn enabled<R>(work: impl FnOnce() -> R) -> R {
            work()
        }
        // SAFETY: `self` comes from detection.
        unsafe { enabled(work) }
    }
}

type Bits = [u64; 8];

/// For real types.
impl<T: Number> Vectors<T> for Avx512 {
    type Register = Bits;
    const ARE_MANY: bool = true;

    #[inline(always)]
    fn splat(self, x: T) -> Bits {
        // SAFETY: `self` comes from detection, and any 64 bytes are a register.
        unsafe {
            match size_of::<T>() {
                4 => transmute::<__m512, Bits>(_mm512_set1_ps(cast_slice(&[x])[0])),
                _ => transmute::<__m512d, Bits>(_mm512_set1_pd(cast_slice(&[x])[0])),
            }
        }
    }

    #[inline(always)]
    fn fused(self, a: Bits, b: Bits, c: Bits) -> Bits {
        // SAFETY: as in `splat`.
        unsafe {
            if size_of::<T>() == 4 {
                let [a, b, c] = transmute::<[Bits; 3], [__m512; 3]>([a, b, c]);
                transmute::<__m512, Bits>(_mm512_fmadd_ps(a, b, c))
            } else {
                let [a, b, c] = transmute::<[Bits; 3], [__m512d; 3]>([a, b, c]);
                transmute::<__m512d, Bits>(_mm512_fmadd_pd(a, b, c))
            }
        }
    }
}
