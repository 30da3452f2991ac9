//! A table that stays in memory while a body reads it by index.
#![expect(unsafe_code)]

use super::LoopNest;
use crate::graph::{self, Array, Location, Node, RowIndex, Type};
use crate::lane::symbolic::{assign, vars};
use crate::lane::{Entries, Float};
use opsmith_macros::lanewise;
use std::mem::MaybeUninit;
use std::ops::Range;

/// Fills all its lanes from a slot of these items, with zeros where the index is out of range.
type LookUp<R> = fn(&LoopNest<'_>, usize, Range<usize>, <R as Float>::Int, &mut [MaybeUninit<R>]);

/// The table in one slot, for one group of items.
#[derive(Clone, Copy)]
pub struct TableReader<R: Float> {
    nest: *const LoopNest<'static>,
    slot: usize,
    items: (usize, usize),
    /// The quick way, where it applies.
    entries: Entries,
    look_up: LookUp<R>,
}

// SAFETY: it only reads an input.
unsafe impl<R: Float> Sync for TableReader<R> {}

#[lanewise]
impl<R: Float> TableReader<R> {
    /// # Safety
    /// It is not used after the launch, `entries` are those of all the `items`, and `look_up` does as its type says.
    pub(crate) unsafe fn new(
        nest: &LoopNest<'_>,
        slot: usize,
        items: Range<usize>,
        entries: Entries,
        look_up: LookUp<R>,
    ) -> Self {
        Self { nest: std::ptr::from_ref(nest).cast(), slot, items: (items.start, items.end), entries, look_up }
    }

    /// Fills all of `lanes` if it gives true, which it does for the usual table and index.
    pub fn try_read(&self, index: R::Int, lanes: &mut [MaybeUninit<R>]) -> bool {
        R::gather(self.entries, index, lanes)
    }

    /// Fills all of `lanes`, with zeros where the index is out of range.
    pub fn read(&self, index: R::Int, lanes: &mut [MaybeUninit<R>]) {
        // SAFETY: the launch is still running.
        (self.look_up)(unsafe { &*self.nest }, self.slot, self.items.0..self.items.1, index, lanes);
    }

    /// For symbolic lanes.
    pub(super) fn traced(nest: &LoopNest<'_>, slot: usize) -> Self {
        // SAFETY: a trace ends before its launch, and `record_look_up` fills all its lanes.
        unsafe { Self::new(nest, slot, 0..1, Entries::NONE, record_look_up::<R>) }
    }
}

fn record_look_up<R: Float>(
    nest: &LoopNest<'_>,
    slot: usize,
    _: Range<usize>,
    mut index: R::Int,
    lanes: &mut [MaybeUninit<R>],
) {
    let operand = &nest.operands[slot];
    assert!(lanes.len() == operand.cols * operand.parts(), "a body's entry differs from its spec's shape");
    let loaded = graph::fresh(vec![if operand.dtype.is_inexact() { Type::Real } else { Type::Int }; lanes.len()]);
    for (lane, &var) in lanes.iter_mut().zip(&loaded) {
        assign(lane.write(R::zero()), &[var]);
    }
    let entry = RowIndex::Entry(vars(&mut index)[0]);
    graph::push(Node::Load(loaded, Location::Row(Array::Operand { slot, is_transposed: false }, entry)));
}
