//! The ops that only the steps of formulas need.

use crate::formula::{Function, Operator};
use crate::mat::Mat;
use opsmith_macros::op;

#[op(name = "Entrywise")]
pub(super) fn entrywise<T: Field>(a: T, b: T, #[attr] operator: &str) -> T {
    #[once]
    let operator = Operator::named(operator);
    operator.apply(a, b)
}

#[op(name = "DividedDifference", cost = 100)]
pub(super) fn divided_difference<T: Float>(a: T, b: T, #[attr] function: &str, #[attr] exponent: T) -> T {
    Function::named(function).divided_difference(a, b, exponent)
}

#[op(name = "Adjugate", cost = 2 * N * N * (N + 6), devices(cpu))]
pub(super) fn adjugate<T: Field>(input: Mat<T, N, N>) -> Mat<T, N, N> {
    input.adjugate()
}
