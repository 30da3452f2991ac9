//! The steps of a loop along a long dimension, which a trace records once and never unrolls.

use super::{Dim, Float, Ring, State};
use crate::cuda::trace::{control::Loop, numbers};
use crate::dtype::Value;
use opsmith_gpu::program::Symbol;
use opsmith_macros::lanewise;

/// A position along the dimension: a number on the CPU, and the loop's counter in a trace.
#[derive(Clone, Copy)]
pub struct Step {
    pub index: usize,
    pub(crate) symbol: Option<Symbol>,
}

impl Step {
    /// A position that is the same in a trace.
    #[inline(always)]
    pub fn fixed(index: usize) -> Self {
        Self { index, symbol: None }
    }
}

/// Like an iterator, but it is shown the loop's state at each step and at the end.
pub struct Steps<N> {
    len: N,
    backwards: bool,
    taken: usize,
    // It is closed by the step after the one that opens it, and dropping it must cost the CPU nothing.
    open: std::mem::ManuallyDrop<Option<Loop>>,
}

#[lanewise]
impl<N: Dim> Steps<N> {
    pub fn new(len: N, backwards: bool) -> Self {
        Self { len, backwards, taken: 0, open: std::mem::ManuallyDrop::new(None) }
    }

    pub fn next<S: State>(&mut self, state: &mut S) -> Option<Step> {
        if const { S::Real::TRACED } {
            return self.next_traced(state);
        }
        let left = self.len.get() - self.taken;
        if left == 0 {
            return None;
        }
        self.taken += 1;
        Some(Step::fixed(if self.backwards { left - 1 } else { self.taken - 1 }))
    }

    fn next_traced(&mut self, state: &mut impl State) -> Option<Step> {
        match self.open.take() {
            Some(open) => open.close(state),
            None => *self.open = Some(Loop::along(self.len.length(), self.backwards, state)),
        }
        Some(Step { index: 0, symbol: Some(self.open.as_ref()?.counter) })
    }

    /// The number of steps, as a lane.
    pub fn count<R: Float>(len: N) -> R::Int {
        if const { R::TRACED } { numbers::length(len.length()) } else { Ring::constant(Value::Int(len.get() as i128)) }
    }
}
