//! MatrixSolve.

#[cfg(feature = "cuda")]
mod cuda;

use super::prelude::*;

pub(super) const THRESHOLD: Threshold = Threshold([96, 80, 96, 72]);

/// Solves `matrix * x = rhs`, or `matrixᴴ * x = rhs` with `adjoint`, by LU with partial pivoting.
///
/// A matrix with a pivot that is zero, NaN or only rounding error fails as singular. A matrix that is broadcast over
/// many right-hand sides is factored once by each thread.
///
/// ```
/// let x = opsmith::linalg::solve(&[[1.0, 2.0], [2.0, 8.0]], &[[5.0], [18.0]])?;
/// assert_eq!(x.as_slice(), [1.0, 2.0]);
/// # Ok::<(), opsmith::Error>(())
/// ```
#[op(
    name = "MatrixSolve",
    cost = N * N * (N + 8 + 2 * K),
    last_fixed = 6,
    independent = K,
    large(when = THRESHOLD.is_past_with::<T>(N, K), run = one_at_a_time),
    __native = native!(cuda::KERNEL),
    __formula = formula!(|it, [a, b]| [a.adjoint_if(it.named("adjoint")).solve(b)]),
    law = leaves_no_residual
)]
pub fn solve<T: Field>(
    #[adjoint_if(adjoint)] matrix: Mat<T, N, N>,
    rhs: Mat<T, N, K>,
    #[attr(default = false)] adjoint: bool,
) -> Checked<Mat<T, N, K>> {
    #[once]
    let lu = matrix.lu()?;
    lu.solve(rhs)
}

fn one_at_a_time<T: Faer<Entry: Dense>>(
    large: &mut Worker<'_>,
    matrix: In<'_, T>,
    rhs: In<'_, T>,
    adjoint: bool,
    x: Out<'_, T>,
) -> Result<Status> {
    let same_matrix = large.repeats();
    run(large, |scratch, par| Dense::solve(scratch, par, read(matrix), read(rhs), adjoint, same_matrix, write(x)))
}

fn leaves_no_residual(trial: &Trial) -> bool {
    multiply_to(trial, &trial["matrix"].adjoint_if(trial.flag("adjoint")), &trial["output"], &trial["rhs"])
}
