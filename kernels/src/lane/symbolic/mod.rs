//! Lanes that have no values, and record a graph of what is done to them. Loops are recorded as loops.

mod elementary;
mod lanes;

pub use lanes::Symbolic;

use super::{Dim, Float, Mask, Ring, State};
use crate::graph::{
    self, Array, Cap, For, Length, Location, Node, Operation, Reduction, Region, RowIndex, Type, Var, While,
};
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

/// A [`State`] without its type, so that all of them share the code that follows.
pub trait Variables {
    fn visit(&mut self, visit: &mut dyn FnMut(&mut Var));
}

impl<S: State> Variables for S {
    fn visit(&mut self, visit: &mut dyn FnMut(&mut Var)) {
        self.each_var(visit);
    }
}

/// The variables of a state, in order.
pub fn vars(state: &mut dyn Variables) -> Vec<Var> {
    let mut vars = Vec::new();
    state.visit(&mut |var| vars.push(*var));
    vars
}

/// Gives a state the first of these variables.
pub fn assign(state: &mut dyn Variables, vars: &[Var]) {
    let mut vars = vars.iter();
    state.visit(&mut |var| *var = *vars.next().expect("there is one for each"));
}

pub(super) fn stop(state: &mut dyn Variables) {
    state.visit(&mut |var| *var = graph::stopped(*var));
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
pub fn read_row(array: Array, index: RowIndex, row: &mut dyn Variables) {
    let loaded = graph::fresh(kinds(&vars(row)));
    assign(row, &loaded);
    graph::push(Node::Load(loaded, Location::Row(array, index)));
}

pub fn write_row(array: Array, index: RowIndex, row: &mut dyn Variables) {
    graph::push(Node::Store(vars(row), Location::Row(array, index)));
}

/// A loop along a dimension, whose step is being recorded.
pub(super) struct OpenLoop {
    start: Vec<Var>,
    pub counter: Var,
}

impl OpenLoop {
    pub fn new(state: &mut dyn Variables) -> Self {
        let start = vars(state);
        let parameters = graph::open([kinds(&start), vec![Type::Counter]].concat());
        assign(state, &parameters);
        Self { counter: parameters[start.len()], start }
    }

    pub fn close(self, length: Length, backwards: bool, state: &mut dyn Variables) {
        let (step, end) = (graph::close(carried(vars(state), &self.start)), graph::fresh(kinds(&self.start)));
        assign(state, &end);
        graph::push(Node::For(Box::new(For { length, backwards, start: self.start, step, end })));
    }
}

/// An iteration whose test or step is being recorded.
struct OpenIteration {
    start: Vec<Var>,
    test: Option<Region>,
}

impl OpenIteration {
    fn new(state: &mut dyn Variables) -> Self {
        let start = vars(state);
        assign(state, &graph::open(kinds(&start)));
        Self { start, test: None }
    }

    fn close_test(&mut self, state: &mut dyn Variables, is_pending: &mut dyn Variables) {
        self.test = Some(graph::close([carried(vars(state), &self.start), vars(is_pending)].concat()));
        assign(state, &graph::open(kinds(&self.start)));
    }

    fn close(self, cap: Cap, state: &mut dyn Variables, is_pending: &mut dyn Variables) {
        let (start, test) = (self.start, self.test.expect("the test comes first"));
        let (step, end) = (graph::close(carried(vars(state), &start)), graph::fresh(kinds(&test.results)));
        assign(state, &end);
        assign(is_pending, &end[start.len()..]);
        graph::push(Node::While(Box::new(While { cap, start, test, step, end })));
    }
}

pub(super) fn repeat<S: State>(
    cap: Cap,
    state: &mut S,
    pending: impl Fn(&mut S) -> Mask<S>,
    step: impl Fn(&mut S, Mask<S>),
) -> Mask<S> {
    let mut iteration = OpenIteration::new(state);
    let mut is_pending = pending(state);
    iteration.close_test(state, &mut is_pending);
    step(state, true.into());
    iteration.close(cap, state, &mut is_pending);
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
