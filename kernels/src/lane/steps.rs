//! The steps of a loop along a long dimension, which a trace records once and never unrolls.

use super::symbolic::{self, OpenLoop};
use super::{Dim, Float, Ring, State};
use crate::dtype::Value;
use crate::graph::{Operation, RowIndex};
use opsmith_macros::lanewise;

/// A position along the dimension: a number on the CPU, and the loop's counter in a trace.
#[derive(Clone, Copy)]
pub struct Step {
    pub index: usize,
    pub in_trace: RowIndex,
}

impl Step {
    /// A position that is the same in a trace.
    #[inline(always)]
    pub fn fixed(index: usize) -> Self {
        Self { index, in_trace: RowIndex::Fixed(index) }
    }
}

/// Like an iterator, but it is shown the loop's state at each step and at the end.
pub struct Steps<N> {
    len: N,
    backwards: bool,
    taken: usize,
    // It is closed by the step after the one that opens it, and dropping it must cost the CPU nothing.
    open: std::mem::ManuallyDrop<Option<OpenLoop>>,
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
            Some(open) => open.close(self.len.length(), self.backwards, state),
            None => *self.open = Some(OpenLoop::new(state)),
        }
        Some(Step { index: 0, in_trace: RowIndex::Counter(self.open.as_ref()?.counter) })
    }

    /// The number of steps, as a lane.
    pub fn count<R: Float>(len: N) -> R::Int {
        if const { R::TRACED } {
            symbolic::number(|_| Some(Operation::Length(len.length())))
        } else {
            Ring::constant(Value::Int(len.get() as i128))
        }
    }
}
