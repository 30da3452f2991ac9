//! What an author can say about derivatives. None of it changes a value.

use super::symbolic::{assign, stop, vars};
use super::{Float, Ring, State, select};
use crate::graph;
use opsmith_macros::lanewise;

/// The same value, as a constant for every derivative.
#[lanewise]
pub fn stop_gradient<S: State>(value: S) -> S {
    if const { has_rules::<S::Real>() } {
        graph::in_hand(|graph| graph.stops_gradient = true);
    }
    held(value)
}

/// `value(input)`, with a derivative of your own in place of that of its steps.
///
/// `tangent` gets the input, the output and a change of the input, and gives the change of the output. It must be linear
/// in the change. Pull-backs and higher derivatives follow from it. What `value` captures is differentiated through
/// its steps, but only once.
///
/// # Panics
/// If the change differs in shape from the output.
#[lanewise]
pub fn with_derivative<X: State, Y: State<Real = X::Real>>(
    input: X,
    value: impl FnOnce(X) -> Y,
    tangent: impl Fn(&X, &Y, X) -> Y,
) -> Y {
    if const { has_rules::<X::Real>() } && graph::wants_rules() {
        return ruled(input, value, tangent);
    }
    value(input)
}

/// The same however deep in other rules, so `tangent` must not need the function itself.
pub(super) fn ruled<X: State, Y: State>(
    mut input: X,
    value: impl FnOnce(X) -> Y,
    tangent: impl Fn(&X, &Y, X) -> Y,
) -> Y {
    let mut output = value(held(input.snapshot()));
    if const { has_rules::<X::Real>() } && graph::tracing().order > 0 {
        graph::attach(&vars(&mut input), &vars(&mut output), &mut |outputs, tangents| {
            let mut change = input.snapshot();
            assign(&mut output, outputs);
            assign(&mut change, tangents);
            vars(&mut tangent(&input, &output, change))
        });
    }
    output
}

/// Whether these lanes may be differentiated.
pub const fn has_rules<R: Float>() -> bool {
    R::TRACED && cfg!(feature = "gradients")
}

/// As [`stop_gradient`], for a value whose derivative is zero or comes from a rule.
#[lanewise]
pub fn held<S: State>(mut value: S) -> S {
    if const { has_rules::<S::Real>() } {
        stop(&mut value);
    }
    value
}

/// The root of a sum of squares. Like `abs`, it has the derivative zero at zero.
#[lanewise]
pub fn length_from<R: Float>(square: R) -> R {
    if const { has_rules::<R>() } && graph::tracing().order > 0 {
        return select(square.eq(Ring::zero()), Ring::zero(), square.sqrt());
    }
    square.sqrt()
}
