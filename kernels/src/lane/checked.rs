//! Failure per item.

use super::simd::primitive;
use super::{Boolean, Float, Lanewise, Plain, Ring, select};
use crate::error::Failure;
use opsmith_macros::lanewise;

/// A value that is meaningless in the items that failed.
///
/// In a spec or a `#[lanewise]` function that returns `Checked`, `checked?` gives the value and records the
/// failures. It does not return early, since the other items go on. An item's first failure is the one reported.
#[derive(Debug)]
#[must_use = "use `?` to record which items failed"]
pub struct Checked<X: Lanewise> {
    value: X,
    verdict: Verdict<X::Real>,
}

/// Fails, with `failure`, the items where `condition` does not hold.
#[inline(always)]
pub fn require<R: Float<Mask = M>, M: Boolean<Real = R>>(condition: M, failure: Failure) -> Checked<M> {
    Checked { value: condition, verdict: Verdict { ok: condition, cause: R::Int::from(failure as i64) } }
}

#[lanewise]
impl<X: Lanewise> Checked<X> {
    /// The value and the items that succeeded, for a body that handles failure itself.
    pub fn into_parts(self) -> (X, <X::Real as Float>::Mask) {
        (self.value, self.verdict.ok)
    }
}

impl<X: Lanewise<Real = Plain>> Checked<X> {
    /// The value.
    ///
    /// # Errors
    /// The first failure, if there was one.
    pub fn into_result(self) -> Result<X, Failure> {
        let cause = Failure::ALL.iter().find(|&&failure| failure as i64 == self.verdict.cause.value());
        cause.filter(|_| !self.verdict.ok.value()).map_or(Ok(self.value), |&failure| Err(failure))
    }
}

/// The failures so far.
#[derive(Clone, Copy, Debug)]
pub struct Verdict<R: Float> {
    pub(crate) ok: R::Mask,
    pub(crate) cause: R::Int,
}

#[lanewise]
impl<R: Float> Verdict<R> {
    /// No failures.
    pub fn clean() -> Self {
        Self { ok: true.into(), cause: R::Int::zero() }
    }

    /// The items that have not failed.
    pub fn ok(self) -> R::Mask {
        self.ok
    }

    /// What `checked?` expands to.
    pub fn settle<X: Lanewise<Real = R>>(checked: Checked<X>, so_far: &mut Self) -> X {
        *so_far = primitive!(R; old = &*so_far, new = &checked.verdict => {
            Self { ok: old.ok & new.ok, cause: select(old.ok, new.cause, old.cause) }
        });
        checked.value
    }
}

impl<R: Float> Verdict<R> {
    /// What the end of a function that returns `Checked` expands to.
    #[inline(always)]
    pub fn attach<X: Lanewise<Real = R>>(value: X, verdict: Self) -> Checked<X> {
        Checked { value, verdict }
    }
}
