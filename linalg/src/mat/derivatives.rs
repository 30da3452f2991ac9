//! Derivatives inside a body.

use super::{Mat, Vector};
use opsmith_kernels::__private::{self as graph, assign_vars, vars};
use opsmith_kernels::lane::{Dim, Float, Real, State};

const fn check<R: Float>() {
    assert!(R::TRACED, "a body that takes derivatives runs from its graph: add `interpreted` to the op's options");
}

/// The value of `function` at a point, and its Jacobian: entry `(i, j)` is the slope of result `i` along coordinate `j`.
///
/// What the function captures is constant to it. The op needs the option `interpreted`, or else it does not build.
pub fn jacobian<T: Float, N: Dim, M: Dim>(
    at: &Vector<T, N>,
    function: impl Fn(&Vector<T, N>) -> Vector<T, M>,
) -> (Vector<T, M>, Mat<T, M, N>) {
    const { check::<T>() };
    let (mut point, mut value) = (at.clone(), None);
    let columns = graph::jacobian(&vars(&mut point), &mut |parameters| {
        assign_vars(&mut point, parameters);
        vars(value.insert(function(&point)))
    });
    let value = value.expect("the function has run");
    let mut slopes = Mat::zeros(at.dims().0, value.dims().0);
    assign_vars(&mut slopes, &columns.concat());
    (value, slopes.t())
}

/// The value of a real `function` at a point, and its gradient, which has the form of the point: a lane, a matrix or a
/// tuple of those.
///
/// What the function captures is constant to it. The op needs the option `interpreted`, or else it does not build.
pub fn gradient<X: State>(at: &X, function: impl Fn(&X) -> Real<X>) -> (Real<X>, X) {
    const { check::<Real<X>>() };
    let (mut point, mut value) = (at.snapshot(), None);
    let slopes = graph::gradient(&vars(&mut point), &mut |parameters| {
        assign_vars(&mut point, parameters);
        vars(value.insert(function(&point)))
    });
    assign_vars(&mut point, &slopes);
    (value.expect("the function has run"), point)
}
