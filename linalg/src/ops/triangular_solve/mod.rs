//! MatrixTriangularSolve.

#[cfg(feature = "cuda")]
mod cuda;

use super::prelude::*;
use crate::factor::Triangle;
use opsmith_dense::Triangular;
use opsmith_kernels::Failure;
use opsmith_kernels::lane::{Dim, Field, Mask, require};
use opsmith_macros::lanewise;

const THRESHOLD: Threshold = Threshold([120, 96, 96, 72]);

/// Solves `matrix * x = rhs`, or `matrixᴴ * x = rhs` with `adjoint`, for a triangular matrix.
///
/// `lower` names the triangle that is stored, before `adjoint` applies; the other is not read, nor with `unit_diagonal`
/// is the diagonal, for which ones stand. A matrix with zero or NaN on its diagonal fails as singular. With `check_finite`,
/// so does, as not finite, one that has NaN or infinity anywhere, or whose `rhs` has.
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
        let a = if it.named("unit_diagonal") { a.keep(Part::OffDiagonal) + a.identity() } else { a };
        [a.adjoint_if(adjoint).solve_with(Some(if lower == adjoint { Part::Upper } else { Part::Lower }), b)]
    }),
    law = leaves_no_residual
)]
pub fn triangular_solve<T: Field>(
    #[adjoint_if(adjoint)]
    #[sample(near_unit)]
    matrix: Mat<T, N, N>,
    rhs: Mat<T, N, K>,
    #[attr(default = true)] lower: bool,
    #[attr(default = false)] adjoint: bool,
    #[attr(default = false)] unit_diagonal: bool,
    #[attr(default = false)] check_finite: bool,
) -> Checked<Mat<T, N, K>> {
    #[once]
    let (is_finite, triangular) = prepared(matrix, unit_diagonal, check_finite);
    require(is_finite, Failure::NotFinite)?;
    let has_finite_rhs = if check_finite { rhs.is_finite() } else { is_finite };
    let x = triangular.solve_triangular(if lower == adjoint { Triangle::Upper } else { Triangle::Lower }, rhs)?;
    // Last, so that all the columns of an item give one cause.
    require(has_finite_rhs, Failure::NotFinite)?;
    x
}

#[lanewise]
fn prepared<T: Field, N: Dim>(
    mut matrix: Mat<T, N, N>,
    unit_diagonal: bool,
    check_finite: bool,
) -> (Mask<T>, Mat<T, N, N>) {
    let is_finite = if check_finite { matrix.is_finite() } else { true.into() };
    if unit_diagonal {
        for i in 0..matrix.rows() {
            matrix[(i, i)] = T::one();
        }
    }
    (is_finite, matrix)
}

#[expect(clippy::too_many_arguments, reason = "they are the op's")]
fn one_at_a_time<T: Faer<Entry: Dense>>(
    large: &mut Worker<'_>,
    matrix: In<'_, T>,
    rhs: In<'_, T>,
    lower: bool,
    adjoint: bool,
    unit_diagonal: bool,
    check_finite: bool,
    x: Out<'_, T>,
) -> Result<Status> {
    let system = Triangular { lower, adjoint, unit_diagonal, check_finite };
    run(large, |scratch, par| Dense::triangular_solve(scratch, par, read(matrix), read(rhs), system, write(x)))
}

/// It is well conditioned with its own diagonal, and with ones there.
fn near_unit(random: Grid) -> Grid {
    let shrink = 1.5 / (2.0 * random.norm() + 1.0);
    dominant(random).map(|_, _, entry| entry * shrink.into())
}

fn leaves_no_residual(trial: &Trial) -> bool {
    let stored = trial["matrix"].only(|i, j| i == j || (i > j) == trial.flag("lower"));
    let stored = stored.map(|i, j, entry| if i == j && trial.flag("unit_diagonal") { 1.0.into() } else { entry });
    multiply_to(trial, &stored.adjoint_if(trial.flag("adjoint")), &trial["output"], &trial["rhs"])
}
