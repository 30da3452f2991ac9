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

macro_rules! instruction_sets {
    ($($(#[$attribute:meta])* $isa:ty $(: $compiled:ident)?;)*) => {$(
        $(#[$attribute])*
        impl Primitives for $isa {
            instruction_sets!(@compile $($compiled)? {
                #[inline]
                unsafe fn primitive<A, B, C, X>(a: A, b: B, c: C, work: impl FnOnce(A, B, C) -> X) -> X {
                    work(a, b, c)
                }
            });
        }
    )*};
    (@compile { $function:item }) => { $function };
    (@compile $compiled:ident { $function:item }) => { super::$compiled!($function); };
}

instruction_sets! {
    pulp::Scalar;
    #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
    super::VectorIsa: for_vectors;
    #[cfg(target_arch = "x86_64")]
    super::Avx512: for_wide_vectors;
}

/// An expression of up to three operands, which `$call` makes a primitive. Borrow lanes: a call would copy them.
#[doc(hidden)]
#[macro_export]
macro_rules! __primitive {
    ($call:expr; $a:pat = $first:expr $(, $b:pat = $second:expr)? => $result:expr) => {
        $crate::__primitive!($call; $a = $first, $($b = $second,)? () = () => $result)
    };
    ($call:expr; $a:pat = $first:expr, $b:pat = $second:expr, $c:pat = $third:expr => $result:expr) => {
        $call($first, $second, $third, #[inline(always)] |$a, $b, $c| $result)
    };
}
