//! Lanes on the CPU, and the choice of instruction set.
#![expect(unsafe_code)]

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
mod entries;
mod lanes;
#[cfg(target_arch = "aarch64")]
mod neon;
mod pair;
mod primitive;
mod register;
#[cfg(test)]
mod tests;
mod tiles;

#[cfg(target_arch = "x86_64")]
pub(crate) use avx512::Avx512;
pub use entries::Entries;
pub(crate) use lanes::{Ints, Lanes, Truths};
pub(crate) use pair::Pair;
pub(crate) use primitive::{Primitives, primitive};
pub(crate) use register::Register;
pub use register::Word;
pub(crate) use tiles::Tiles;

use super::Ring;
use std::fmt;
use std::mem::MaybeUninit;

/// The real lane that holds one `W`.
pub type ScalarLane<W> = Lanes<<W as Word>::Register<pulp::Scalar>>;

/// An instruction set that this processor has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Isa(Width);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Width {
    Scalar,
    Vector,
    /// AVX-512, beside AVX2.
    #[cfg(all(feature = "avx512", target_arch = "x86_64"))]
    Wide,
}

/// The vector instructions of this architecture: AVX2 with FMA, or NEON.
#[cfg(target_arch = "x86_64")]
pub(crate) type VectorIsa = pulp::x86::V3;
#[cfg(target_arch = "aarch64")]
pub(crate) type VectorIsa = pulp::aarch64::Neon;
#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
pub(crate) type VectorIsa = pulp::Scalar;

impl Isa {
    /// One item at a time, which any processor can do.
    pub const SCALAR: Self = Self(Width::Scalar);

    /// The widest one. That is AVX-512 only with the `avx512` feature.
    #[inline]
    pub fn best() -> Self {
        #[cfg(all(feature = "avx512", target_arch = "x86_64"))]
        if avx512::is_available() {
            return Self(Width::Wide);
        }
        #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
        if VectorIsa::is_available() {
            return Self(Width::Vector);
        }
        Self::SCALAR
    }

    /// All of them, narrowest first.
    pub fn available() -> impl Iterator<Item = Self> {
        let best = Self::best();
        [Self::SCALAR, Self(Width::Vector)].into_iter().take_while(move |&isa| isa != best).chain([best])
    }

    /// If true, [`VectorIsa`] was detected.
    #[inline]
    pub(crate) fn is_vector(self) -> bool {
        self != Self::SCALAR
    }

    /// If true, AVX-512 was detected, and nothing narrower was asked for. Code that is built once can always use it.
    #[cfg(target_arch = "x86_64")]
    pub(crate) fn allows_wide(self) -> bool {
        self == Self::best() && avx512::is_available()
    }

    /// If true, AVX-512 was detected too.
    #[cfg(all(feature = "avx512", target_arch = "x86_64"))]
    #[inline]
    pub(crate) fn is_wide(self) -> bool {
        self.0 == Width::Wide
    }

    /// Lets the compiler vectorise plain loops in `work`, which must be `#[inline(always)]` all the way down.
    #[inline(always)]
    pub(crate) fn vectorize<T>(self, work: impl FnOnce() -> T) -> T {
        match self.0 {
            Width::Scalar => work.without_vectors(),
            // SAFETY: only detection gives this width.
            Width::Vector => unsafe { work.with_vectors() },
            #[cfg(all(feature = "avx512", target_arch = "x86_64"))]
            // SAFETY: the same.
            Width::Wide => unsafe { work.with_wide_vectors() },
        }
    }
}

impl fmt::Display for Isa {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self.0 {
            Width::Scalar => "scalar",
            Width::Vector if cfg!(target_arch = "x86_64") => "AVX2",
            Width::Vector => "NEON",
            #[cfg(all(feature = "avx512", target_arch = "x86_64"))]
            Width::Wide => "AVX-512",
        })
    }
}

/// Compiles a function for [`VectorIsa`]. NEON needs no attribute: every 64-bit Arm target has it.
macro_rules! for_vectors {
    ($($function:tt)*) => {
        #[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2,fma,bmi1,bmi2,lzcnt,popcnt"))]
        $($function)*
    };
}
pub(crate) use for_vectors;

/// Compiles a function for AVX-512, or leaves it out.
macro_rules! for_wide_vectors {
    ($($function:tt)*) => {
        #[cfg(target_arch = "x86_64")]
        #[target_feature(enable = "avx512f,avx512bw,avx512cd,avx512dq,avx512vl,bmi1,bmi2,lzcnt,popcnt")]
        $($function)*
    };
}
pub(crate) use for_wide_vectors;

/// Calls a closure out of line. These are methods so that each is built in its closure's own code-generation unit.
pub(super) trait Outlined<T>: FnOnce() -> T + Sized {
    #[inline(never)]
    fn without_vectors(self) -> T {
        self()
    }

    for_vectors! {
        /// # Safety
        /// The processor has [`VectorIsa`].
        #[inline(never)]
        unsafe fn with_vectors(self) -> T {
            self()
        }
    }

    for_wide_vectors! {
        /// # Safety
        /// The processor has AVX-512.
        #[inline(never)]
        unsafe fn with_wide_vectors(self) -> T {
            self()
        }
    }
}

impl<T, F: FnOnce() -> T> Outlined<T> for F {}

/// Asks for memory that will soon be needed. Any address will do.
#[inline(always)]
pub(crate) fn prefetch<T>(start: *const T, bytes: usize) {
    #[cfg(target_arch = "x86_64")]
    for line in 0..bytes.div_ceil(64) {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        // SAFETY: a prefetch never faults.
        unsafe { _mm_prefetch::<_MM_HINT_T0>(start.cast::<i8>().wrapping_add(64 * line)) }
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = (start, bytes);
}

/// The real lanes that a run of lanes consists of.
#[inline(always)]
pub fn parts<T: Ring>(lanes: &[T]) -> &[T::Real] {
    // SAFETY: a `Ring` is laid out as an array of real lanes.
    unsafe { std::slice::from_raw_parts(lanes.as_ptr().cast(), lanes.len() * part_count::<T>()) }
}

/// The same, for lanes about to be loaded.
#[inline(always)]
pub fn uninit_parts<T: Ring>(lanes: &mut [MaybeUninit<T>]) -> &mut [MaybeUninit<T::Real>] {
    // SAFETY: as in `parts`.
    unsafe { std::slice::from_raw_parts_mut(lanes.as_mut_ptr().cast(), lanes.len() * part_count::<T>()) }
}

#[inline(always)]
const fn part_count<T: Ring>() -> usize {
    size_of::<T>() / size_of::<T::Real>()
}
