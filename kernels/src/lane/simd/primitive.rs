//! Small operations on lanes, which the compiler simplifies once and only then inlines.
//!
//! A vector passes through memory at every call, until all are inlined into a function that has its instructions.
//! Undoing that afresh for each use in a body would take most of the build.

/// An instruction set.
pub trait Primitives {
    /// Calls `work` in a function that has these instructions. Three operands are passed in registers; a tuple is not.
    ///
    /// # Safety
    /// The processor has them.
    unsafe fn primitive<A, B, C, X>(a: A, b: B, c: C, work: impl FnOnce(A, B, C) -> X) -> X;
}

impl Primitives for pulp::Scalar {
    #[inline]
    unsafe fn primitive<A, B, C, X>(a: A, b: B, c: C, work: impl FnOnce(A, B, C) -> X) -> X {
        work(a, b, c)
    }
}

#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
impl Primitives for super::VectorIsa {
    super::for_vectors! {
        #[inline]
        unsafe fn primitive<A, B, C, X>(a: A, b: B, c: C, work: impl FnOnce(A, B, C) -> X) -> X {
            work(a, b, c)
        }
    }
}

#[cfg(target_arch = "x86_64")]
impl Primitives for super::Avx512 {
    super::for_wide_vectors! {
        #[inline]
        unsafe fn primitive<A, B, C, X>(a: A, b: B, c: C, work: impl FnOnce(A, B, C) -> X) -> X {
            work(a, b, c)
        }
    }
}

/// An expression of up to three operands, as a primitive of `$owner`. Lanes are borrowed, since a call would copy them.
macro_rules! primitive {
    ($owner:ty; $a:pat = $first:expr $(, $b:pat = $second:expr)? => $result:expr) => {
        $crate::lane::simd::primitive!($owner; $a = $first, $($b = $second,)? () = () => $result)
    };
    ($owner:ty; $a:pat = $first:expr, $b:pat = $second:expr, $c:pat = $third:expr => $result:expr) => {
        <$owner>::primitive($first, $second, $third, #[inline(always)] |$a, $b, $c| $result)
    };
}
pub(crate) use primitive;
