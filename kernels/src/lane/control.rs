//! Choices and loops that do not branch on one item's values.

use super::{Boolean, Float, Lanewise, Mask, Ring, Signed, symbolic};
use crate::graph::{Cap, Var};
use opsmith_macros::lanewise;

/// What can be selected, and carried round a loop: lanes, matrices, tuples and options of those, and structs that
/// derive it. It cannot be implemented by hand.
pub trait State: Lanewise + Sync + Sized {
    #[doc(hidden)]
    fn blend(mask: Mask<Self>, yes: Self, no: Self) -> Self;
    /// `Clone`, without the call out of line that a tuple's own may make.
    #[doc(hidden)]
    fn snapshot(&self) -> Self;
    /// Gives each item the value of the item that `source` names.
    #[doc(hidden)]
    fn permuted(&self, source: impl Fn(usize) -> usize + Copy) -> Self;
    /// Visits its variables, if it is being traced.
    #[doc(hidden)]
    fn each_var(&mut self, visit: &mut dyn FnMut(&mut Var));
}

/// `yes` in the items where `mask` holds, and `no` in the others.
///
/// # Panics
/// If one is `Some` where the other is `None`, or two matrices differ in shape.
#[lanewise]
pub fn select<S: State>(mask: Mask<S>, yes: S, no: S) -> S {
    S::blend(mask, yes, no)
}

/// A cap on an iteration. A spec's attribute of this type is a `u32` to callers, and a run-time kernel argument.
#[derive(Clone, Copy, Debug)]
pub struct Limit {
    steps: u32,
    in_trace: Cap,
}

impl Limit {
    #[doc(hidden)]
    #[inline(always)]
    pub fn parameter(steps: u32, index: usize) -> Self {
        Self { steps, in_trace: Cap::Parameter(index) }
    }
}

impl From<u32> for Limit {
    #[inline(always)]
    fn from(steps: u32) -> Self {
        Self { steps, in_trace: Cap::Fixed(steps) }
    }
}

/// How an iteration ended.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Outcome<R: Float> {
    /// The items that finished within the limit. To fail the others, [`require`](super::require) it.
    pub converged: R::Mask,
    /// The steps that each item took.
    pub steps: R::Int,
}

/// Runs `step` on each item until it returns true there, at most `limit` times.
///
/// All that changes must be in `state`. An item that has finished keeps its state while its neighbours go on, and one
/// that has not is left with its last.
#[lanewise]
pub fn iterate<S: State>(
    limit: impl Into<Limit>,
    state: &mut S,
    step: impl Fn(&mut S) -> Mask<S> + Sync,
) -> Outcome<S::Real> {
    let mut counted = (state.snapshot(), <S::Real as Float>::Int::zero());
    let converged = until_done(limit.into(), &mut counted, |(state, steps)| {
        *steps += 1;
        step(state)
    });
    *state = counted.0;
    Outcome { converged, steps: counted.1 }
}

/// As [`iterate`], for a `step` that gives the error of the state that it leaves, and is done when that is at most
/// `tolerance`. Each item is left with the first state of least error, or with its start if no error was finite.
#[lanewise]
pub fn iterate_best<S: State>(
    limit: impl Into<Limit>,
    tolerance: impl Into<S::Real>,
    state: &mut S,
    step: impl Fn(&mut S) -> S::Real + Sync,
) -> Outcome<S::Real> {
    let (tolerance, mut search) =
        (tolerance.into(), (state.snapshot(), state.snapshot(), S::Real::from(f64::INFINITY)));
    let outcome = iterate(limit, &mut search, |(state, best, least)| {
        let error = step(state);
        (*best, *least) = (select::<S>(error.lt(*least), state.snapshot(), best.snapshot()), least.min(error));
        error.le(tolerance)
    });
    *state = search.1;
    outcome
}

#[lanewise]
fn until_done<S: State>(limit: Limit, state: &mut S, step: impl Fn(&mut S) -> Mask<S>) -> Mask<S> {
    if const { S::Real::TRACED } {
        let mut both = (state.snapshot(), Mask::<S>::from(false));
        let done = symbolic::repeat(limit.in_trace, &mut both, |both| !both.1, |both, _| both.1 = step(&mut both.0));
        *state = both.0;
        return done;
    }
    let mut done = Mask::<S>::from(false);
    for _ in 0..limit.steps {
        let (frozen, before) = (done, state.snapshot());
        done = done | step(state);
        if frozen.maybe() {
            *state = select(frozen, before, state.snapshot());
        }
        if !(!done).maybe() {
            break;
        }
    }
    done
}

/// Runs `step` while `pending` holds for any item, at most `limit` times. Gives the items that finished.
///
/// Unlike [`iterate`] it copies no state, so `step` itself must leave alone the items outside the mask that it gets.
#[lanewise]
pub fn repeat<S: State>(
    limit: impl Into<Limit>,
    state: &mut S,
    pending: impl Fn(&mut S) -> Mask<S> + Sync,
    step: impl Fn(&mut S, Mask<S>) + Sync,
) -> Mask<S> {
    if const { S::Real::TRACED } {
        return symbolic::repeat(limit.into().in_trace, state, pending, step);
    }
    let mut left = limit.into().steps;
    loop {
        let active = pending(state);
        if left == 0 || !active.maybe() {
            return !active;
        }
        step(state, active);
        left -= 1;
    }
}

impl<S: Lanewise> Lanewise for Option<S> {
    type Real = S::Real;
}

#[lanewise]
impl<S: State> State for Option<S> {
    fn blend(mask: Mask<S>, yes: Self, no: Self) -> Self {
        match (yes, no) {
            (Some(yes), Some(no)) => Some(select(mask, yes, no)),
            (None, None) => None,
            _ => panic!("cannot select between `Some` and `None`"),
        }
    }

    #[expect(clippy::manual_map, reason = "`map` may stay out of line")]
    fn snapshot(&self) -> Self {
        match self {
            Some(state) => Some(state.snapshot()),
            None => None,
        }
    }

    fn permuted(&self, source: impl Fn(usize) -> usize + Copy) -> Self {
        Some(self.as_ref()?.permuted(source))
    }

    fn each_var(&mut self, visit: &mut dyn FnMut(&mut Var)) {
        if let Some(state) = self {
            state.each_var(visit);
        }
    }
}

macro_rules! tuples {
    ($(($($rest:ident $index:tt),*))*) => {$(
        impl<A: Lanewise, $($rest: Lanewise<Real = A::Real>),*> Lanewise for (A, $($rest),*) {
            type Real = A::Real;
        }

        #[lanewise]
        impl<A: State, $($rest: State<Real = A::Real>),*> State for (A, $($rest),*) {
            fn blend(mask: Mask<A>, yes: Self, no: Self) -> Self {
                (select::<A>(mask, yes.0, no.0), $(select::<$rest>(mask, yes.$index, no.$index)),*)
            }

            fn snapshot(&self) -> Self {
                (self.0.snapshot(), $(self.$index.snapshot()),*)
            }

            fn permuted(&self, source: impl Fn(usize) -> usize + Copy) -> Self {
                (self.0.permuted(source), $(self.$index.permuted(source)),*)
            }

            fn each_var(&mut self, visit: &mut dyn FnMut(&mut Var)) {
                self.0.each_var(visit);
                $(self.$index.each_var(visit);)*
            }
        }
    )*};
}
tuples!((B 1) (B 1, C 2) (B 1, C 2, D 3) (B 1, C 2, D 3, E 4) (B 1, C 2, D 3, E 4, F 5));
