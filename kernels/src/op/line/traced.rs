//! Lines in a graph, where each pass is a loop and each new line an array of scratch.

use super::{Elements, Line, LineForm, Lines};
use crate::graph::{self, Array, Binary, Location, Node, Operation, RowIndex, Type};
use crate::lane::steps::Steps;
use crate::lane::symbolic::{assign, vars, write_row};
use crate::lane::{Dim, Int, Ring, Signed, State, select};
use std::marker::PhantomData;

/// A loop has no room for a tree. So that sums drift less, it merges this many elements before they join the others.
const BLOCK: i64 = 128;

/// Scratch holds only numbers, so a truth value goes through it as an integer.
fn stored(kind: Type) -> Type {
    if kind == Type::Truth { Type::Int } else { kind }
}

pub(super) fn read<S: State>(array: Array, position: RowIndex, mut element: S) -> S {
    let kinds = Vec::from_iter(vars(&mut element).iter().map(|var| var.kind()));
    let mut loaded = graph::fresh(kinds.iter().copied().map(stored));
    graph::push(Node::Load(loaded.clone(), Location::Row(array, position)));
    for (var, _) in loaded.iter_mut().zip(kinds).filter(|(_, kind)| *kind == Type::Truth) {
        *var = graph::compute(Type::Truth, Operation::Binary(Binary::Eq, *var, graph::constant(Type::Int, 1)));
    }
    assign(&mut element, &loaded);
    element
}

/// Makes each element with `element`, which carries `state` along.
pub(super) fn made<S: State + Copy, N: Dim, Carried: State>(
    (len, form): (N, LineForm),
    state: &mut Carried,
    element: impl Fn(&mut Carried, RowIndex) -> S,
) -> Line<S, N> {
    let (array, mut steps, mut example) = (graph::scratch(len.length(), 0), Steps::new(len, false), None);
    while let Some(step) = steps.next(state) {
        let mut numbers = vars(example.insert(element(state, step.in_trace)));
        for var in numbers.iter_mut().filter(|var| var.kind() == Type::Truth) {
            let [no, yes] = [0, 1].map(|bits| graph::constant(Type::Int, bits));
            *var = graph::compute(Type::Int, Operation::Select(*var, yes, no));
        }
        // Only now is it known how wide an element is.
        if let Array::Scratch(index) = array {
            graph::in_hand(|graph| graph.scratch[index].1 = numbers.len());
        }
        graph::push(Node::Store(numbers, Location::Row(array, step.in_trace)));
    }
    Line { len, form, elements: Elements::Traced(array, example.expect("a trace takes one step")), marker: PhantomData }
}

/// The earlier blocks, the one at hand, and the number of elements in that.
type Blocks<S> = (S, S, Int<S>);

/// Gives all the elements so far, merged.
fn take_in<S: State + Copy>(blocks: &mut Blocks<S>, start: S, lifted: S, merge: &impl Fn(S, S) -> S) -> S {
    let (block, count) = (merge(blocks.1, lifted), blocks.2 + 1);
    let all = merge(blocks.0, block);
    *blocks = select::<Blocks<S>>(count.eq(BLOCK.into()), (all, start, Ring::zero()), (blocks.0, block, count));
    all
}

pub(super) fn reduce<S: State + Copy>(
    len: impl Dim,
    start: S,
    lifted: impl Fn(RowIndex) -> S,
    merge: impl Fn(S, S) -> S,
) -> S {
    let (mut blocks, mut steps) = ((start, start, Ring::zero()), Steps::new(len, false));
    while let Some(step) = steps.next(&mut blocks) {
        take_in(&mut blocks, start, lifted(step.in_trace), &merge);
    }
    merge(blocks.0, blocks.1)
}

pub(super) fn scan<S: State + Copy, N: Dim>(
    shape: (N, LineForm),
    start: S,
    lifted: impl Fn(RowIndex) -> S,
    merge: impl Fn(S, S) -> S,
) -> Line<S, N> {
    made(shape, &mut (start, start, Ring::zero()), |blocks, position| take_in(blocks, start, lifted(position), &merge))
}

pub(super) fn store<T: Ring, N: Dim>(line: &Line<T, N>, output: Array) {
    let mut steps = Steps::new(line.len, false);
    while let Some(step) = steps.next(&mut None::<T>) {
        write_row(output, step.in_trace, &mut line.traced(step.in_trace));
    }
}
