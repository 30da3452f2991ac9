//! Adds up the outputs that all items contribute to, with the same bits on any number of threads and any registers.
//!
//! Such an output is dense, starts at zero, and has 64-bit words. Each thread gathers what its shard contributes: `sum`
//! has the terms of a sum, and `scatter` the entries for a table.

mod scatter;
mod sum;
mod turns;

use super::shard::Shards;
use crate::error::Result;
use crate::lane::simd::{Ints, Register};
use crate::op::LoopNest;
use crate::op::spec::Total;
use opsmith_macros::lanewise;
use scatter::Log;
use std::cell::RefCell;
use std::ops::Range;
use sum::{Blocks, Ways};
use turns::Turns;

pub(super) use sum::{BLOCK, Partials, first_way};

/// The most items in a shard that adds into a table, so that its log stays in the cache.
const MOST_LOGGED: usize = 2048;

/// One thread's part.
pub(super) struct Totals<'a> {
    nest: &'a LoopNest<'a>,
    turns: &'a Turns,
    shard: Range<usize>,
    /// By output.
    parts: Vec<Part<'a>>,
}

enum Part<'a> {
    Nothing,
    Sum(Ways<'a>),
    Scatter(Log),
}

type Worker<'a> = dyn Fn(&Shards<'_>, Option<&RefCell<Totals<'_>>>) -> Result<()> + Sync + 'a;

/// As [`Context::share`](crate::op::Context), for the items of a nest. A worker gets [`Totals`]
/// if the op has any, and then takes its shards through those.
#[inline]
pub(super) fn share(nest: &LoopNest<'_>, (cost, multiple): (usize, usize), worker: &Worker<'_>) -> Result<()> {
    if nest.launch.arguments.spec.has_totals {
        return share_totals(nest, (cost, multiple), worker);
    }
    nest.launch.context.share(nest.count, cost, multiple, &|shards| worker(shards, None))
}

#[inline(never)]
fn share_totals(nest: &LoopNest<'_>, (cost, multiple): (usize, usize), worker: &Worker<'_>) -> Result<()> {
    let (spec, attrs) = (nest.launch.arguments.spec, nest.launch.arguments.attrs);
    let totals =
        (spec.inputs.len()..).zip(spec.outputs).map(|(slot, it)| (slot, it.total.filter(|_| it.is_wanted(attrs))));
    let has = |wanted| totals.clone().any(|(_, total)| total == Some(wanted));
    let sums =
        totals.clone().map(|(slot, total)| (total == Some(Total::Sum)).then(|| Blocks::new(nest, slot)).transpose());
    let (sums, turns) = (sums.collect::<Result<Vec<_>>>()?, Turns::default());
    let multiple = if has(Total::Sum) { BLOCK } else { multiple };
    let most = if has(Total::Scatter) { MOST_LOGGED } else { usize::MAX };
    nest.launch.context.share_at_most(nest.count, cost, (multiple, most), &|shards| {
        let parts = totals.clone().zip(&sums).map(|((slot, total), blocks)| match (total, blocks) {
            (_, Some(blocks)) => Part::Sum(Ways::new(blocks)),
            (Some(_), None) => Part::Scatter(Log::new(nest, slot)),
            (None, None) => Part::Nothing,
        });
        worker(shards, Some(&RefCell::new(Totals { nest, turns: &turns, shard: 0..0, parts: parts.collect() })))
    })?;
    sums.into_iter().flatten().for_each(Blocks::finish);
    Ok(())
}

#[lanewise]
impl Totals<'_> {
    fn output(&self, slot: usize) -> usize {
        slot - self.nest.launch.arguments.inputs.len()
    }

    /// `lanes` has a term for each of `items`.
    pub fn add_term<V: Register>(&mut self, slot: usize, items: Range<usize>, lanes: &[V]) {
        let output = self.output(slot);
        let Part::Sum(ways) = &mut self.parts[output] else { unreachable!("the output is a sum") };
        ways.add(items, lanes);
    }

    fn log(&mut self, slot: usize) -> &mut Log {
        let output = self.output(slot);
        let Part::Scatter(log) = &mut self.parts[output] else { unreachable!("the output is a table") };
        log
    }

    pub fn add_entry<V: Register>(&mut self, slot: usize, index: Ints<V>, lanes: &[V]) {
        self.log(slot).add(index, lanes);
    }

    /// The entries since the last group were those of these `items`, in registers of so many `lanes`.
    pub fn end_entries(&mut self, slot: usize, items: Range<usize>, lanes: usize) {
        self.log(slot).end_group(items, lanes);
    }

    /// Forgets the entries since the last group.
    pub fn forget_entries(&mut self, slot: usize) {
        self.log(slot).forget_group();
    }
}

impl Totals<'_> {
    /// As [`Ways::open`], for each sum of floats. It hands `found` the slot and the partials.
    pub fn open_sums(
        &mut self,
        items: Range<usize>,
        register: (usize, usize),
        is_lined_up: bool,
        mut found: impl FnMut(usize, *mut Partials),
    ) {
        for (slot, part) in (self.nest.launch.arguments.inputs.len()..).zip(&mut self.parts) {
            if let Part::Sum(ways) = part
                && self.nest.operands[slot].dtype.is_inexact()
            {
                found(slot, ways.open(items.clone(), register, is_lined_up));
            }
        }
    }

    /// Hands in the shard that is done, and takes the next.
    pub fn next_shard(&mut self, mut shards: &Shards<'_>) -> Option<Range<usize>> {
        let (nest, mut has_logs) = (self.nest, false);
        for part in &mut self.parts {
            match part {
                Part::Sum(ways) => ways.hand_in(),
                Part::Scatter(_) => has_logs = true,
                Part::Nothing => {}
            }
        }
        if has_logs && !self.shard.is_empty() {
            self.turns.take(self.shard.clone(), |turn| {
                for part in &mut self.parts {
                    if let Part::Scatter(log) = part {
                        log.apply(nest, turn);
                    }
                }
            });
        }
        self.shard = shards.next().unwrap_or_default();
        Some(self.shard.clone()).filter(|shard| !shard.is_empty())
    }
}

/// A thread that leaves with a shard in hand has ended the call, and no other may wait for it.
impl Drop for Totals<'_> {
    fn drop(&mut self) {
        if !self.shard.is_empty() {
            self.turns.call_off();
        }
    }
}
