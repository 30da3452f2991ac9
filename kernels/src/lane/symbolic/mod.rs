//! Lanes that have no values, and record a graph of what is done to them. Loops are recorded as loops.

mod elementary;
mod lanes;

pub use lanes::Symbolic;

use super::{Dim, Float, Mask, Ring, State};
use crate::graph::{self, Array, Cap, For, Length, Location, Node, Operation, Reduction, RowIndex, Type, Var, While};
use crate::tensor::dim::sealed::Sealed;

/// In a trace, the op's dimension `INDEX` if it is only swept along. The graph serves any length unless it is read.
#[derive(Clone, Copy, Debug)]
pub struct Long<const INDEX: usize>(usize);

impl<const INDEX: usize> Dim for Long<INDEX> {
    const FIXED: Option<usize> = None;
    type Array<X> = [X; 0];
    type IfFixed<Yes, No> = No;

    fn get(self) -> usize {
        graph::in_hand(|graph| graph.depends_on_lengths = true);
        self.0
    }

    fn with_length(length: usize) -> Self {
        Self(length)
    }

    fn length(self) -> Length {
        Length::Dim(INDEX)
    }
}

impl<const INDEX: usize> Sealed for Long<INDEX> {}

/// The variables of a state, in order.
#[inline(never)]
pub fn vars(state: &mut impl State) -> Vec<Var> {
    let mut vars = Vec::new();
    state.each_var(&mut |var| vars.push(*var));
    vars
}

/// Gives a state the first of these variables.
#[inline(never)]
pub fn assign(state: &mut impl State, vars: &[Var]) {
    let mut vars = vars.iter();
    state.each_var(&mut |var| *var = *vars.next().expect("there is one for each"));
}

#[inline(never)]
pub(super) fn stop(state: &mut impl State) {
    state.each_var(&mut |var| *var = graph::stopped(*var));
}

fn kinds(vars: &[Var]) -> Vec<Type> {
    vars.iter().map(|var| var.kind()).collect()
}

/// The state after a step, which has to have the shape of `start`.
fn carried(now: Vec<Var>, start: &[Var]) -> Vec<Var> {
    assert!(now.len() == start.len(), "a loop's step changed the shape of its state");
    now
}

/// A number whose parts are each the result of an operation, or else zero.
pub(crate) fn number<T: Ring>(operation: impl Fn(usize) -> Option<Operation>) -> T {
    let mut lane = T::zero();
    let parts = vars(&mut lane).into_iter().enumerate();
    let parts = parts.map(|(part, zero)| operation(part).map_or(zero, |it| graph::compute(zero.kind(), it)));
    assign(&mut lane, &Vec::from_iter(parts));
    lane
}

/// Replaces every lane of `row`.
pub fn read_row(array: Array, index: RowIndex, row: &mut impl State) {
    let loaded = graph::fresh(kinds(&vars(row)));
    assign(row, &loaded);
    graph::push(Node::Load(loaded, Location::Row(array, index)));
}

pub fn write_row(array: Array, index: RowIndex, row: &mut impl State) {
    graph::push(Node::Store(vars(row), Location::Row(array, index)));
}

/// A loop along a dimension, whose step is being recorded.
pub(super) struct OpenLoop {
    start: Vec<Var>,
    pub counter: Var,
}

impl OpenLoop {
    pub fn new(state: &mut impl State) -> Self {
        let start = vars(state);
        let parameters = graph::open([kinds(&start), vec![Type::Counter]].concat());
        assign(state, &parameters);
        Self { counter: parameters[start.len()], start }
    }

    pub fn close(self, length: Length, backwards: bool, state: &mut impl State) {
        let (step, end) = (graph::close(carried(vars(state), &self.start)), graph::fresh(kinds(&self.start)));
        assign(state, &end);
        graph::push(Node::For(Box::new(For { length, backwards, start: self.start, step, end })));
    }
}

pub(super) fn repeat<S: State>(
    cap: Cap,
    state: &mut S,
    pending: impl Fn(&mut S) -> Mask<S>,
    step: impl Fn(&mut S, Mask<S>),
) -> Mask<S> {
    let start = vars(state);
    assign(state, &graph::open(kinds(&start)));
    let mut is_pending = pending(state);
    let test = graph::close([carried(vars(state), &start), vars(&mut is_pending)].concat());
    assign(state, &graph::open(kinds(&start)));
    step(state, true.into());
    let (step, end) = (graph::close(carried(vars(state), &start)), graph::fresh(kinds(&test.results)));
    assign(state, &end);
    assign(&mut is_pending, &end[start.len()..]);
    graph::push(Node::While(Box::new(While { cap, start, test, step, end })));
    !is_pending
}

pub(crate) fn reduction<T: Float, S: State + Copy>(
    mut state: S,
    lift: impl Fn(T) -> S,
    merge: impl Fn(S, S) -> S,
    finish: impl Fn(S) -> T,
) -> Reduction {
    let (start, mut element) = (vars(&mut state), T::zero());
    assign(&mut element, &graph::open([Type::Real]));
    let lift = graph::close(carried(vars(&mut lift(element)), &start));
    let mut pair = (state, state);
    assign(&mut pair, &graph::open(kinds(&start).repeat(2)));
    let merge = graph::close(carried(vars(&mut merge(pair.0, pair.1)), &start));
    assign(&mut state, &graph::open(kinds(&start)));
    let finish = graph::close(vars(&mut finish(state)));
    Reduction { graph: graph::in_hand(|graph| graph.clone()), start, lift, merge, finish }
}

/// How many variables a state has.
pub(crate) fn count_vars(mut state: impl State) -> usize {
    vars(&mut state).len()
}
