//! Records a body's loops as loops. A thread leaves one as soon as its own item is done.

use super::{numbers, replace, symbols};
use crate::lane::{Limit, Mask, State};
use opsmith_gpu::program::{Length, Symbol, Type, define, statement};

/// A loop whose closing brace is still to come, and the variables that carry its state round.
pub struct Loop {
    carried: Vec<Symbol>,
    pub(crate) counter: Symbol,
}

fn copy(symbol: Symbol) -> Symbol {
    define(symbol.kind(), format_args!("{symbol}"))
}

impl Loop {
    /// `header` gives the three parts of a `for`, from its counter.
    fn open(state: &mut impl State, header: &dyn Fn(Symbol) -> String) -> Self {
        let carried = Vec::from_iter(symbols(state).into_iter().map(copy));
        let counter = define(Type::Position, format_args!("0"));
        statement(format_args!("#pragma unroll 1\nfor ({}) {{", header(counter)));
        // The step works on copies, so that it may exchange parts of its state.
        replace(state, &mut |index, _| copy(carried[index]));
        Self { carried, counter }
    }

    pub(crate) fn along(length: Length, backwards: bool, state: &mut impl State) -> Self {
        Self::open(state, &|at| match backwards {
            true => format!("{at} = {length} - 1; {at} >= 0; --{at}"),
            false => format!("; {at} < {length}; ++{at}"),
        })
    }

    fn keep(&self, state: &mut impl State) {
        let now = symbols(state);
        assert!(now.len() == self.carried.len(), "a loop's step changed the shape of its state");
        self.carried.iter().zip(now).for_each(|(carried, now)| statement(format_args!("{carried} = {now};")));
    }

    pub(crate) fn close(self, state: &mut impl State) {
        self.keep(state);
        statement(format_args!("}}"));
        replace(state, &mut |index, _| self.carried[index]);
    }
}

/// A mask that statements may assign to.
fn flag<S: State>() -> (Mask<S>, Symbol) {
    let (mut mask, symbol) = (Mask::<S>::from(false), define(Type::Truth, format_args!("false")));
    replace(&mut mask, &mut |_, _| symbol);
    (mask, symbol)
}

pub(crate) fn iterate<S: State>(limit: Limit, state: &mut S, step: impl Fn(&mut S) -> Mask<S>) -> Mask<S> {
    let ((finished, done), limit) = (flag::<S>(), numbers::limit(limit));
    let turns = Loop::open(state, &|turn| format!("; !{done} && {turn} < {limit}; ++{turn}"));
    let now = symbols(&mut step(state))[0];
    statement(format_args!("{done} = {now};"));
    turns.close(state);
    finished
}

pub(crate) fn repeat<S: State>(
    limit: Limit,
    state: &mut S,
    pending: impl Fn(&mut S) -> Mask<S>,
    step: impl Fn(&mut S, Mask<S>),
) -> Mask<S> {
    let ((finished, done), limit) = (flag::<S>(), numbers::limit(limit));
    let turns = Loop::open(state, &|turn| format!("; ; ++{turn}"));
    let active = symbols(&mut pending(state))[0];
    turns.keep(state);
    statement(format_args!("{done} = !{active};\nif ({done} || {} == {limit}) break;", turns.counter));
    step(state, true.into());
    turns.close(state);
    finished
}
