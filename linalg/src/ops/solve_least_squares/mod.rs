//! MatrixSolveLs.

mod lanes;

use super::prelude::*;
use crate::mat::Rows;
use opsmith_kernels::Error;

const NORMAL_EQUATIONS: Threshold = Threshold([96, 88, 120, 72]);
const ANY_RANK: Threshold = Threshold([48, 32, 32, 24]);

/// The `x` that minimises `|matrix * x - rhs|`, for a matrix of any shape.
///
/// With `fast`, it minimises `|matrix * x - rhs|² + l2_regularizer * |x|²` by the normal equations, which square the
/// condition number, and a matrix without full rank may fail as not positive definite, as one does whose squares leave
/// the dtype's range.
///
/// Without `fast`, `l2_regularizer` is ignored, and the result is the solution of least norm, for any rank. Singular
/// values count as zero if rounding errors could explain them, or up to `max(m, n) * 2.2e-16` times the largest. A matrix
/// that is not finite fails.
///
/// ```
/// let (line, heights) = ([[1.0, -1.0], [1.0, -1.0], [1.0, 1.0], [1.0, 1.0]], [[0.0], [2.0], [4.0], [6.0]]);
/// assert_eq!(opsmith::linalg::solve_least_squares(&line, &heights, 0.0)?.as_slice(), [3.0, 2.0]);
/// # Ok::<(), opsmith::Error>(())
/// ```
#[op(
    name = "MatrixSolveLs",
    dims(P = M.min(N)),
    check = is_a_penalty(l2_regularizer),
    cost = P * (M + N) * (N + 2 * K + 8),
    independent = K,
    large(
        when = if fast { &NORMAL_EQUATIONS } else { &ANY_RANK }.is_past_equations::<T>(M, N, K),
        run = one_at_a_time
    ),
    __formula = formula!(|it, [a, b]| {
        let is_tall = a.rows() >= a.cols();
        let gram = if is_tall { a.adjoint() * a } else { a * a.adjoint() };
        let gram = gram + gram.identity().scaled(it.host(2));
        match it.named("fast") {
            true if is_tall => [gram.solve(a.adjoint() * b)],
            true => [a.adjoint() * gram.solve(b)],
            false => [a.call(Routine::PseudoInverse { cutoff: -1.0 }, &[])[0] * b],
        }
    }),
    law = solves_the_normal_equations
)]
pub fn solve_least_squares<T: Field>(
    #[sample(of_full_rank)] matrix: Rows<T, M, N>,
    rhs: Rows<T, M, K>,
    #[host] l2_regularizer: f64,
    #[attr(default = true)] fast: bool,
) -> Checked<Mat<T, N, K>> {
    if fast {
        matrix.solve_normal_equations(&rhs, l2_regularizer, (P, N, K))?
    } else {
        matrix.solve_any_rank(&rhs, (P, N, K))?
    }
}

fn one_at_a_time<T: Faer<Entry: Dense>>(
    large: &mut Worker<'_>,
    matrix: In<'_, T>,
    rhs: In<'_, T>,
    l2_regularizer: f64,
    fast: bool,
    x: Out<'_, T>,
) -> Result<Status> {
    run(large, |scratch, par| match fast {
        true => Dense::normal_equations(scratch, par, read(matrix), read(rhs), l2_regularizer, write(x)),
        false => Dense::least_norm(scratch, par, read(matrix), Some(read(rhs)), None, write(x)),
    })
}

fn is_a_penalty(l2_regularizer: f64) -> Result<()> {
    match l2_regularizer >= 0.0 {
        true => Ok(()),
        false => Err(Error::invalid(format_args!("`l2_regularizer` must be 0 or more, but is {l2_regularizer}"))),
    }
}

fn solves_the_normal_equations(trial: &Trial) -> bool {
    let (a, b, x) = (&trial["matrix"], &trial["rhs"], &trial["output"]);
    let ridge = if trial.flag("fast") { trial.number("l2_regularizer") } else { 0.0 };
    let left = &(&a.adjoint() * &(a * x)) + &x.map(|_, _, entry| entry * ridge.into());
    trial.is_near(&left, &(&a.adjoint() * b), (a.norm().powi(2) + ridge) * x.norm() + a.norm() * b.norm())
}
