//! MatrixTriangularSolve.

#[cfg(feature = "cuda")]
mod cuda;

use super::prelude::*;
use crate::factor::Triangle;

const THRESHOLD: Threshold = Threshold([120, 96, 96, 72]);

/// Solves `matrix * x = rhs`, or `matrixᴴ * x = rhs` with `adjoint`, for a triangular matrix.
///
/// `lower` names the triangle that is stored, before `adjoint` applies; the other is not read. A matrix with zero or
/// NaN on its diagonal fails as singular.
///
/// ```
/// let x = opsmith::linalg::triangular_solve(&[[2.0, 0.0], [1.0, 4.0]], &[[2.0], [9.0]])?;
/// assert_eq!(x.as_slice(), [1.0, 2.0]);
/// # Ok::<(), opsmith::Error>(())
/// ```
#[op(
    name = "MatrixTriangularSolve",
    cost = N * (N + 4) * K / 2,
    independent = K,
    large(when = THRESHOLD.is_past_with::<T>(N, K), run = one_at_a_time),
    __native = native!(cuda::KERNEL),
    __formula = formula!(|it, [a, b]| {
        let (lower, adjoint): (bool, _) = (it.named("lower"), it.named("adjoint"));
        [a.adjoint_if(adjoint).solve_with(Some(if lower == adjoint { Part::Upper } else { Part::Lower }), b)]
    }),
    law = leaves_no_residual
)]
pub fn triangular_solve<T: Field>(
    #[adjoint_if(adjoint)]
    #[sample(dominant)]
    matrix: Mat<T, N, N>,
    rhs: Mat<T, N, K>,
    #[attr(default = true)] lower: bool,
    #[attr(default = false)] adjoint: bool,
) -> Checked<Mat<T, N, K>> {
    #[once]
    let triangular = matrix;
    triangular.solve_triangular(if lower == adjoint { Triangle::Upper } else { Triangle::Lower }, rhs)?
}

fn one_at_a_time<T: Faer<Entry: Dense>>(
    large: &mut Worker<'_>,
    matrix: In<'_, T>,
    rhs: In<'_, T>,
    lower: bool,
    adjoint: bool,
    x: Out<'_, T>,
) -> Result<Status> {
    run(large, |scratch, par| Dense::triangular_solve(scratch, par, read(matrix), read(rhs), lower, adjoint, write(x)))
}

fn leaves_no_residual(trial: &Trial) -> bool {
    let stored = trial["matrix"].only(|i, j| i == j || (i > j) == trial.flag("lower"));
    multiply_to(trial, &stored.adjoint_if(trial.flag("adjoint")), &trial["output"], &trial["rhs"])
}
