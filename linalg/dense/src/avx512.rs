//! Lets the compiler use AVX-512 in plain loops. pulp's feature for that would also reach everyone's faer.
#![expect(unsafe_code)]

#[inline]
pub(crate) fn is_available() -> bool {
    is_x86_feature_detected!("avx512f") && is_x86_feature_detected!("avx512dq")
}

/// Compiles `work`, which must be `#[inline(always)]`, for it.
#[inline(always)]
pub(crate) fn vectorized<R>(work: impl FnOnce() -> R) -> R {
    #[target_feature(enable = "avx512f,avx512dq")]
    fn enabled<R>(work: impl FnOnce() -> R) -> R {
        work()
    }
    assert!(is_available());
    // SAFETY: the processor has both features.
    unsafe { enabled(work) }
}
