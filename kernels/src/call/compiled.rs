//! Joins an op's body to the back ends. An expansion names these, and they instantiate what each kind of op needs.

use super::backends::TRACES;
use crate::cpu::{CpuPlan, choice};
use crate::dtype::Element;
use crate::error::Result;
use crate::graph::{self, Tracing};
use crate::lane::simd::Word;
use crate::op::spec::{Compiled, KernelFn};
use crate::op::trace::Trace;
use crate::op::{Bodies, Body, Finished, LoopNest, TracedBody};

impl Compiled {
    pub const fn new(on_cpu: KernelFn, traced: KernelFn, is_portable: bool) -> Self {
        Self { on_cpu, traced: if TRACES && is_portable { Some(traced) } else { None } }
    }

    pub const fn element<B: Bodies, T: Element<Word: Word>>(is_portable: bool) -> Self {
        Self::new(choice::numbers::<B, T::Word, T>, traced::<B::Traced, T::Word>, is_portable)
    }

    /// A position may need more digits than the dtype has.
    pub const fn sequence<B: Bodies, T: Element>(is_portable: bool) -> Self {
        Self::new(choice::numbers::<B, f64, T>, traced::<B::Traced, f64>, is_portable)
    }

    /// For lanes as wide as `W`.
    #[cfg(feature = "gradients")]
    pub const fn interpreted<B: Bodies, W: Word>(is_portable: bool) -> Self {
        Self::new(interpreted::<B::Traced, W>, traced::<B::Traced, W>, is_portable)
    }

    pub const fn line<B: Bodies, T: Element<Word: Word>>(is_portable: bool) -> Self {
        Self::new(choice::lines::<B, T::Word>, traced::<B::Traced, T::Word>, is_portable)
    }

    pub const fn matrix<B: Bodies, T: Element<Word: Word>>(is_portable: bool) -> Self {
        Self::new(choice::matrices::<B, T::Word, T::Work>, traced::<B::Traced, T::Word>, is_portable)
    }
}

fn traced<B: Body, W: Word>(nest: &mut LoopNest<'_>) -> Result<()> {
    nest.launch.backend().run_body(nest, &TracedBody::new(&B::on_symbols::<W>, size_of::<W>()))
}

#[cfg(feature = "gradients")]
fn interpreted<B: Body, W: Word>(nest: &mut LoopNest<'_>) -> Result<()> {
    let body = TracedBody::new(&B::on_symbols::<W>, size_of::<W>());
    crate::op::Backend::run_body(&crate::cpu::interpreter::Interpreter(Tracing::FOR_INTERPRETER), nest, &body)
}

/// Runs the body of an axis op, whose symbolic lanes need a graph to go into.
pub fn recording(nest: &LoopNest<'_>, body: fn(&LoopNest<'_>) -> Result<Finished>) -> Result<()> {
    // A derivative has brought its own.
    if graph::tracing().order > 0 {
        return body(nest).map(drop);
    }
    graph::record(Tracing::FOR_COMPILER, || body(nest))
        .map_or_else(|_| nest.launch.decline(), |(_, outcome)| outcome.map(drop))
}

/// What the body of an axis op ends in.
#[inline(always)]
pub fn carry_out<D, Gives, const TRACED: bool>(
    plan: impl CpuPlan<D, Gives = Gives>,
    nest: &LoopNest<'_>,
) -> Result<Finished> {
    plan.check(nest)?;
    if const { TRACED } {
        plan.offer(nest)?;
    } else {
        plan.run(nest)?;
        nest.launch.note_written();
    }
    Ok(Finished)
}

/// A kernel for a caller's fixed sizes. It gives `None` for a call that it does not fit.
#[derive(Clone, Copy)]
pub struct Special(pub(super) fn(&LoopNest<'_>) -> Option<Result<()>>);

impl Special {
    /// The kernel for `T`, if that is the `Wanted` dtype.
    ///
    /// # Safety
    /// `#[op]` wrote `B` for `T` and the op that it will run.
    #[expect(unsafe_code)]
    #[inline(always)]
    pub unsafe fn new<B: Body, T: Element<Word: Word>, Wanted: Element>() -> Option<Self> {
        if const { T::DTYPE as u8 == Wanted::DTYPE as u8 } {
            Some(Self(choice::fixed::<B, T::Word, T::Work>))
        } else {
            None
        }
    }
}

#[inline(always)]
pub fn first<const COUNT: usize>(kernels: [Option<Special>; COUNT]) -> Option<Special> {
    kernels.into_iter().flatten().next()
}

/// Leaves out what only the conformance suite calls, unless that is built.
#[cfg(feature = "conformance")]
#[doc(hidden)]
#[macro_export]
macro_rules! __for_conformance {
    ($hook:expr) => {
        Some($hook)
    };
}

#[cfg(not(feature = "conformance"))]
#[doc(hidden)]
#[macro_export]
macro_rules! __for_conformance {
    ($hook:expr) => {
        None
    };
}

/// Leaves out the methods for derivatives, unless those are built.
#[cfg(feature = "gradients")]
#[doc(hidden)]
#[macro_export]
macro_rules! __for_gradients {
    ($($item:tt)*) => { $($item)* };
}

#[cfg(not(feature = "gradients"))]
#[doc(hidden)]
#[macro_export]
macro_rules! __for_gradients {
    ($($item:tt)*) => {};
}
