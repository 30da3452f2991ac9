//! What a kind of device does for a call. The CPU's kernels are compiled ahead of time, and need none of this.

use super::{LoopNest, Ties, TracedBody};
use crate::dtype::Ranking;
use crate::error::Result;
use crate::graph::Reduction;
use crate::tensor::Queue;
use std::fmt::Debug;
use std::sync::Arc;

/// Its methods for a call queue a kernel, or [`decline`](super::Launch::decline). In a survey they only do the latter.
pub trait Backend: Debug + Sync {
    /// For messages, such as `"CUDA"`.
    fn name(&self) -> &'static str;
    /// Whether a kernel that was written for the device would take the place of the body.
    fn is_native(&self, _: &LoopNest<'_>) -> bool {
        false
    }
    /// Runs a body for each item.
    fn run_body(&self, nest: &mut LoopNest<'_>, body: &TracedBody<'_>) -> Result<()>;
    fn run_rows(&self, nest: &LoopNest<'_>, plan: RowPlan<'_>) -> Result<()>;
}

/// A back end whose devices have memory of their own.
pub trait Accelerator: Backend {
    fn device_count(&self) -> Result<u32>;
    /// If so, tests try fewer kernels on it.
    #[cfg(feature = "conformance")]
    fn compiles_slowly(&self) -> bool {
        false
    }
    /// # Safety
    /// A borrowed handle is a queue of that device, which outlives the result and all memory that is used on it.
    #[expect(unsafe_code)]
    unsafe fn open(&self, ordinal: u32, which: Which) -> Result<Arc<dyn Queue>>;
    /// Fills the outputs of failed items, without waiting to learn whether there are any.
    fn blank_failed(&self, nest: &LoopNest<'_>) -> Result<()>;
}

/// A queue of a device.
#[derive(Clone, Copy)]
pub enum Which {
    Default,
    New,
    Borrowed(usize),
}

/// What the body of an axis op wants of each row. These are the methods of [`Row`](super::Row).
pub enum RowPlan<'a> {
    First(Keys),
    Top(Keys, usize),
    /// With `ties`, -inf masks a class.
    Count {
        keys: Keys,
        targets: usize,
        limit: i64,
        ties: Option<Ties>,
    },
    Gather(&'a [usize]),
    /// A state has so many `fields` of `width` bytes. Tracing is put off, since a kernel may be at hand.
    Reduce {
        fields: usize,
        width: usize,
        trace: &'a dyn Fn() -> Reduction,
    },
}

/// What makes the keys of a [`Ranking`].
#[derive(Clone, Copy)]
pub struct Keys {
    pub flip: i64,
    pub infinity: i64,
}

impl Keys {
    pub(super) fn of(ranking: impl Ranking) -> Self {
        Self { flip: ranking.flip(), infinity: ranking.infinity() }
    }
}
