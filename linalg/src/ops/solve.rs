//! MatrixSolve.

use super::prelude::*;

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
    independent = K,
    large(when = LU.is_past_with::<T>(N, K), run = dense::solve),
    __cooperative(when = outgrows::solve::<T>(N, K), run = |job| cuda::solve(job, N, K)),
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

fn leaves_no_residual(trial: &Trial) -> bool {
    multiply_to(trial, &trial["matrix"].adjoint_if(trial.flag("adjoint")), &trial["output"], &trial["rhs"])
}
