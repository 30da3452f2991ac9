//! Builds a graph while a body runs. Lanes are `Copy` and carry no reference, so the graph in hand belongs to the thread.

use super::{Array, Graph, Length, Node, Operation, Region, Type, Var};
use std::cell::RefCell;
use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

/// A device's compiler takes time that grows faster than the graph.
const MOST_VARS: usize = 24_000;
/// A larger matrix is far past the registers of a device's thread.
pub const MOST_ENTRIES: usize = 256;

#[derive(Default)]
struct Recorder {
    graph: Graph,
    /// The regions that are not yet closed, outermost first.
    open: Vec<Region>,
    constants: HashMap<(Type, i64), Var>,
    is_too_large: bool,
}

thread_local!(static IN_HAND: RefCell<Recorder> = RefCell::default());

struct TooLarge;

/// Runs `work` with a new graph in hand. `None` if that grew too large.
pub(crate) fn record<T>(work: impl FnOnce() -> T) -> Option<(Graph, T)> {
    let outer = IN_HAND.take();
    let (outcome, recorder) = (catch_unwind(AssertUnwindSafe(work)), IN_HAND.replace(outer));
    match outcome {
        Err(panic) if !panic.is::<TooLarge>() => resume_unwind(panic),
        outcome => outcome.ok().filter(|_| !recorder.is_too_large).map(|result| (recorder.graph, result)),
    }
}

pub(crate) fn in_hand<T>(work: impl FnOnce(&mut Graph) -> T) -> T {
    IN_HAND.with_borrow_mut(|recorder| work(&mut recorder.graph))
}

/// Says that the body is making a matrix, which ends the trace if that is too large.
#[inline(never)]
pub fn note_matrix(entries: usize) {
    if entries > MOST_ENTRIES {
        IN_HAND.with_borrow_mut(Recorder::give_up);
    }
}

/// A new array, with `width` variables in each row.
pub fn scratch(rows: Length, width: usize) -> Array {
    in_hand(|graph| {
        graph.scratch.push((rows, width));
        Array::Scratch(graph.scratch.len() - 1)
    })
}

/// New variables, for a node or a region to define.
pub(crate) fn fresh(kinds: impl IntoIterator<Item = Type>) -> Vec<Var> {
    IN_HAND.with_borrow_mut(|recorder| kinds.into_iter().map(|kind| recorder.var(kind)).collect())
}

pub(crate) fn push(node: Node) {
    IN_HAND.with_borrow_mut(|recorder| recorder.push(node));
}

#[inline(never)]
pub(crate) fn compute(kind: Type, operation: Operation) -> Var {
    IN_HAND.with_borrow_mut(|recorder| {
        let result = recorder.var(kind);
        recorder.push(Node::Compute(result, operation));
        result
    })
}

#[inline(never)]
pub(crate) fn constant(kind: Type, bits: i64) -> Var {
    IN_HAND.with_borrow_mut(|recorder| {
        if let Some(&known) = recorder.constants.get(&(kind, bits)) {
            return known;
        }
        let new = recorder.var(kind);
        recorder.constants.insert((kind, bits), new);
        recorder.graph.constants.push((new, bits));
        new
    })
}

/// Starts a region that takes the later nodes, and gives its parameters.
pub(crate) fn open(kinds: impl IntoIterator<Item = Type>) -> Vec<Var> {
    let parameters = fresh(kinds);
    IN_HAND.with_borrow_mut(|it| it.open.push(Region { parameters: parameters.clone(), ..Region::default() }));
    parameters
}

pub(crate) fn close(results: Vec<Var>) -> Region {
    Region { results, ..IN_HAND.with_borrow_mut(|recorder| recorder.open.pop()).expect("a region is open") }
}

impl Recorder {
    fn var(&mut self, kind: Type) -> Var {
        if self.graph.vars < MOST_VARS {
            self.graph.vars += 1;
        } else {
            self.give_up();
        }
        Var((self.graph.vars as u32 - 1) << 2 | kind as u32)
    }

    fn push(&mut self, node: Node) {
        if !self.is_too_large {
            self.open.last_mut().map_or(&mut self.graph.nodes, |region| &mut region.nodes).push(node);
        }
    }

    /// A build that cannot unwind runs the body to its end.
    fn give_up(&mut self) {
        self.is_too_large = true;
        if cfg!(panic = "unwind") {
            resume_unwind(Box::new(TooLarge));
        }
    }
}
