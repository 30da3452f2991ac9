//! What pulp lacks for AVX2.

use super::Register;
use super::register::Masks;
use super::tiles::Quads;
use opsmith_macros::lanewise;
use std::arch::x86_64::*;

#[lanewise]
impl Masks for pulp::x86::V3 {
    /// A selection that is stored over one of its inputs would become a masked store, which is very slow on AMD.
    fn opaque<V: Register>(selected: V) -> V {
        const { assert!(size_of::<V>() == size_of::<__m256>()) };
        // SAFETY: the same bits come back, and this runs only after detection.
        unsafe { std::mem::transmute_copy(&untraceable(std::mem::transmute_copy(&selected))) }
    }

    fn any_single(self, mask: Self::m32s) -> bool {
        self.avx._mm256_movemask_ps(pulp::cast!(mask)) != 0
    }

    fn any_double(self, mask: Self::m64s) -> bool {
        self.avx._mm256_movemask_pd(pulp::cast!(mask)) != 0
    }
}

#[inline]
#[target_feature(enable = "avx")]
fn untraceable(mut bits: __m256) -> __m256 {
    // SAFETY: it is no instruction at all.
    unsafe { std::arch::asm!("/* {0} */", inout(ymm_reg) bits, options(pure, nomem, nostack, preserves_flags)) };
    bits
}

#[lanewise]
impl Quads for pulp::x86::V3 {
    type Bits = __m256;

    fn out_of_line(work: impl FnOnce()) {
        // SAFETY: code that is generic over this instruction set runs only after detection.
        unsafe { super::Outlined::with_vectors(work) }
    }

    unsafe fn read(from: impl Fn(usize) -> *const f32, bytes: usize) -> __m256 {
        // SAFETY: the caller's promise, and as in `out_of_line`.
        unsafe { _mm256_set_m128(read_quad(from(1), bytes), read_quad(from(0), bytes)) }
    }

    unsafe fn write(to: impl Fn(usize) -> *mut f32, bits: __m256, bytes: usize) {
        // SAFETY: as in `read`.
        unsafe {
            write_quad(to(0), _mm256_castps256_ps128(bits), bytes);
            write_quad(to(1), _mm256_extractf128_ps::<1>(bits), bytes);
        }
    }

    fn zip_singles(a: __m256, b: __m256) -> [__m256; 2] {
        // SAFETY: as in `out_of_line`.
        unsafe { [_mm256_unpacklo_ps(a, b), _mm256_unpackhi_ps(a, b)] }
    }

    fn zip_doubles(a: __m256, b: __m256) -> [__m256; 2] {
        // SAFETY: as in `out_of_line`.
        unsafe { [_mm256_shuffle_ps::<0x44>(a, b), _mm256_shuffle_ps::<0xEE>(a, b)] }
    }
}

/// # Safety
/// `from` points to `bytes` readable bytes: 4, 8, 12 or 16.
#[lanewise]
pub(super) unsafe fn read_quad(from: *const f32, bytes: usize) -> __m128 {
    // SAFETY: the caller's promise.
    unsafe {
        let pair = || _mm_castsi128_ps(_mm_loadu_si64(from.cast()));
        match bytes {
            4 => _mm_load_ss(from),
            8 => pair(),
            12 => _mm_movelh_ps(pair(), _mm_load_ss(from.add(2))),
            _ => _mm_loadu_ps(from),
        }
    }
}

/// # Safety
/// `to` points to `bytes` writable bytes: 4, 8, 12 or 16.
#[lanewise]
pub(super) unsafe fn write_quad(to: *mut f32, words: __m128, bytes: usize) {
    // SAFETY: the caller's promise.
    unsafe {
        match bytes {
            4 => _mm_store_ss(to, words),
            16 => _mm_storeu_ps(to, words),
            _ => _mm_storeu_si64(to.cast(), _mm_castps_si128(words)),
        }
        if bytes == 12 {
            _mm_store_ss(to.add(2), _mm_movehl_ps(words, words));
        }
    }
}
