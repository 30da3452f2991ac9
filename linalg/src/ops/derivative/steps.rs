//! The ops that only the steps of formulas need.

use crate::formula::{Function, Operator};
use crate::ops::determinant::THRESHOLD;
use crate::ops::prelude::*;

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

#[op(
    name = "Adjugate",
    cost = 2 * N * N * (N + 6),
    last_fixed = 0,
    large(when = may_divide && THRESHOLD.is_past::<T>(N), run = adjugate_one_at_a_time),
    devices(cpu)
)]
pub(super) fn adjugate<T: Field>(input: Mat<T, N, N>, #[attr(default = true)] may_divide: bool) -> Mat<T, N, N> {
    input.adjugate()
}

/// Blocked substitution divides by the pivots. The body does not, so it takes the matrices where that fails.
fn adjugate_one_at_a_time<T: Faer<Entry: Dense>>(
    large: &mut Worker<'_>,
    input: In<'_, T>,
    _may_divide: bool,
    mut output: Out<'_, T>,
) -> Result<Status> {
    let status = run(large, |scratch, par| Dense::adjugate(scratch, par, read(input), write(output.view_mut())))?;
    if status != Status::OK {
        Adjugate::op().call().input(input).attr("may_divide", false).run_into(&mut [output.into()])?;
    }
    Ok(Status::OK)
}

/// Solves `matrix * x = rhs` and `matrixᴴ * y = adjoint_rhs`, from one factorisation of a large matrix.
#[op(name = "SolveBothWays", outputs(x, y), cost = N * N * (N + 8 + 2 * (K + L)), run = solve_one_at_a_time)]
pub(super) fn solve_both_ways<T: Field>(
    matrix: Mat<T, N, N>,
    rhs: Mat<T, N, K>,
    adjoint_rhs: Mat<T, N, L>,
) -> Checked<(Mat<T, N, K>, Mat<T, N, L>)>;

fn solve_one_at_a_time<T: Faer<Entry: Dense>>(
    large: &mut Worker<'_>,
    matrix: In<'_, T>,
    rhs: In<'_, T>,
    adjoint_rhs: In<'_, T>,
    x: Out<'_, T>,
    y: Out<'_, T>,
) -> Result<Status> {
    let same_matrix = large.repeats();
    run(large, |scratch, par| {
        Dense::solve(scratch, par, read(matrix), read(rhs), false, same_matrix, write(x))?;
        Dense::solve(scratch, par, read(matrix), read(adjoint_rhs), true, true, write(y))
    })
}
