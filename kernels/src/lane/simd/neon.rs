//! What pulp lacks for NEON.

use super::register::Masks;
use super::tiles::Quads;
use opsmith_macros::lanewise;
use pulp::aarch64::Neon;
use std::arch::aarch64::*;

#[lanewise]
impl Masks for Neon {
    fn any_single(self, mask: Self::m32s) -> bool {
        // SAFETY: `self` proves that the processor has NEON.
        unsafe { vmaxvq_u32(pulp::cast!(mask)) != 0 }
    }

    fn any_double(self, mask: Self::m64s) -> bool {
        // SAFETY: as in `any_single`.
        unsafe { vmaxvq_u32(pulp::cast!(mask)) != 0 }
    }
}

#[lanewise]
impl Quads for Neon {
    type Bits = float32x4_t;

    fn out_of_line(work: impl FnOnce()) {
        // SAFETY: code that is generic over this instruction set runs only after detection.
        unsafe { super::Outlined::with_vectors(work) }
    }

    unsafe fn read(from: impl Fn(usize) -> *const f32, bytes: usize) -> float32x4_t {
        let from = from(0);
        // SAFETY: the caller's promise, and as in `out_of_line`.
        unsafe {
            match bytes {
                4 => vld1q_dup_f32(from),
                8 => vcombine_f32(vld1_f32(from), vdup_n_f32(0.0)),
                12 => vcombine_f32(vld1_f32(from), vld1_dup_f32(from.add(2))),
                _ => vld1q_f32(from),
            }
        }
    }

    unsafe fn write(to: impl Fn(usize) -> *mut f32, bits: float32x4_t, bytes: usize) {
        let to = to(0);
        // SAFETY: as in `read`.
        unsafe {
            match bytes {
                4 => vst1q_lane_f32::<0>(to, bits),
                16 => vst1q_f32(to, bits),
                _ => vst1_f32(to, vget_low_f32(bits)),
            }
            if bytes == 12 {
                vst1q_lane_f32::<2>(to.add(2), bits);
            }
        }
    }

    fn zip_singles(a: float32x4_t, b: float32x4_t) -> [float32x4_t; 2] {
        // SAFETY: as in `out_of_line`.
        unsafe { [vzip1q_f32(a, b), vzip2q_f32(a, b)] }
    }

    fn zip_doubles(a: float32x4_t, b: float32x4_t) -> [float32x4_t; 2] {
        // SAFETY: as in `out_of_line`.
        unsafe {
            let (a, b) = (vreinterpretq_f64_f32(a), vreinterpretq_f64_f32(b));
            [vreinterpretq_f32_f64(vzip1q_f64(a, b)), vreinterpretq_f32_f64(vzip2q_f64(a, b))]
        }
    }
}
