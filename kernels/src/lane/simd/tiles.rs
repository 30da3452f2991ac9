//! What pulp lacks: handling a mask, and transposing between items in memory and lanes.

use super::Register;
use opsmith_macros::lanewise;
use pulp::Simd;

/// An instruction set. The defaults go word by word.
#[lanewise]
pub trait Tiles: Simd {
    /// Calls `work` out of line, compiled for this instruction set.
    fn outlined(work: impl FnOnce()) {
        super::without_vectors(work);
    }

    /// The result of a selection, with its origin hidden from the compiler if that would misuse it.
    fn opaque<V: Register>(selected: V) -> V {
        selected
    }

    fn any_single(self, mask: Self::m32s) -> bool {
        self.reduce_sum_f32s(self.select_f32s(mask, self.splat_f32s(1.0), self.splat_f32s(0.0))) > 0.0
    }

    fn any_double(self, mask: Self::m64s) -> bool {
        self.reduce_sum_f64s(self.select_f64s(mask, self.splat_f64s(1.0), self.splat_f64s(0.0))) > 0.0
    }

    /// Fills the register at `place(k)` with word `k` of every item.
    ///
    /// # Safety
    /// `V` is one of the processor's registers. For each lane, `item(lane)` points to `width` readable words, and
    /// for each `k` below `width`, `place(k)` is writable.
    unsafe fn load<V: Register>(width: usize, item: impl Fn(usize) -> *mut V::Word, place: impl Fn(usize) -> *mut V) {
        for k in 0..width {
            // SAFETY: the caller's promise.
            unsafe { place(k).write(V::from_fn(|lane| item(lane).add(k).read())) }
        }
    }

    /// The reverse of `load`.
    ///
    /// # Safety
    /// As for `load`, with the items writable and the places readable.
    unsafe fn store<V: Register>(
        width: usize,
        item: impl Fn(usize) -> *mut V::Word,
        place: impl Fn(usize) -> *const V,
    ) {
        for k in 0..width {
            for lane in 0..V::LANES {
                // SAFETY: the caller's promise.
                unsafe { item(lane).add(k).write((*place(k)).words()[lane]) }
            }
        }
    }
}

impl Tiles for pulp::Scalar {}

#[cfg(target_arch = "aarch64")]
impl Tiles for pulp::aarch64::Neon {}

/// A tile is 16 bytes of each item. Two items share a register, so the transposition stays within its halves.
#[cfg(target_arch = "x86_64")]
mod avx2 {
    use super::*;
    use std::arch::x86_64::*;

    #[lanewise]
    impl Tiles for pulp::x86::V3 {
        fn outlined(work: impl FnOnce()) {
            // SAFETY: code that is generic over this instruction set runs only after detection.
            unsafe { super::super::with_vectors(work) }
        }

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

        unsafe fn load<V: Register>(
            width: usize,
            item: impl Fn(usize) -> *mut V::Word,
            place: impl Fn(usize) -> *mut V,
        ) {
            // SAFETY: every tile lies within the items and within the places.
            each_tile::<V>(width, |first, count| unsafe {
                let mut tile = [_mm256_setzero_ps(); 4];
                for (row, pair) in tile.iter_mut().enumerate().take(V::LANES / 2) {
                    let half = |lane| read(item(lane).add(first).cast(), count * size_of::<V::Word>());
                    *pair = _mm256_set_m128(half(row + V::LANES / 2), half(row));
                }
                let tile = transpose::<V>(tile);
                for (k, &register) in tile.iter().enumerate().take(count) {
                    place(first + k).cast::<__m256>().write_unaligned(register);
                }
            });
        }

        unsafe fn store<V: Register>(
            width: usize,
            item: impl Fn(usize) -> *mut V::Word,
            place: impl Fn(usize) -> *const V,
        ) {
            // SAFETY: as in `load`.
            each_tile::<V>(width, |first, count| unsafe {
                let mut tile = [_mm256_setzero_ps(); 4];
                for (k, register) in tile.iter_mut().enumerate().take(count) {
                    *register = place(first + k).cast::<__m256>().read_unaligned();
                }
                let (tile, bytes) = (transpose::<V>(tile), count * size_of::<V::Word>());
                for (row, &pair) in tile.iter().enumerate().take(V::LANES / 2) {
                    write(item(row).add(first).cast(), _mm256_castps256_ps128(pair), bytes);
                    write(item(row + V::LANES / 2).add(first).cast(), _mm256_extractf128_ps::<1>(pair), bytes);
                }
            });
        }
    }

    #[inline]
    #[target_feature(enable = "avx")]
    fn untraceable(mut bits: __m256) -> __m256 {
        // SAFETY: it is no instruction at all.
        unsafe { std::arch::asm!("/* {0} */", inout(ymm_reg) bits, options(pure, nomem, nostack, preserves_flags)) };
        bits
    }

    /// Covers `width` words with tiles. The last overlaps its neighbour, unless the item is narrower than one.
    #[lanewise]
    fn each_tile<V: Register>(width: usize, visit: impl Fn(usize, usize)) {
        let side = V::LANES / 2;
        if width >= side {
            for tile in 0..width / side {
                visit(tile * side, side);
            }
            if !width.is_multiple_of(side) {
                visit(width - side, side);
            }
        } else if width == 1 {
            visit(0, 1);
        } else if side > 2 && width == 2 {
            visit(0, 2);
        } else if side > 3 && width == 3 {
            visit(0, 3);
        }
    }

    /// # Safety
    /// `from` points to `bytes` readable bytes: 4, 8, 12 or 16.
    #[lanewise]
    unsafe fn read(from: *const f32, bytes: usize) -> __m128 {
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
    unsafe fn write(to: *mut f32, words: __m128, bytes: usize) {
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

    /// Transposes 4 x 4 singles or 2 x 2 doubles in each half.
    #[lanewise]
    fn transpose<V: Register>([a, b, c, d]: [__m256; 4]) -> [__m256; 4] {
        // SAFETY: code that is generic over this instruction set runs only after detection.
        unsafe {
            let low = |x, y| _mm256_shuffle_ps::<0x44>(x, y);
            let high = |x, y| _mm256_shuffle_ps::<0xEE>(x, y);
            if V::LANES == 4 {
                return [low(a, b), high(a, b), c, d];
            }
            let (ab0, ab1) = (_mm256_unpacklo_ps(a, b), _mm256_unpackhi_ps(a, b));
            let (cd0, cd1) = (_mm256_unpacklo_ps(c, d), _mm256_unpackhi_ps(c, d));
            [low(ab0, cd0), high(ab0, cd0), low(ab1, cd1), high(ab1, cd1)]
        }
    }
}
