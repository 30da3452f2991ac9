//! MatrixInverse.

#[cfg(feature = "cuda")]
mod cuda;

use super::prelude::*;

const THRESHOLD: Threshold = Threshold([96, 80, 96, 72]);

/// The inverse of a matrix, or with `adjoint` of its conjugate transpose, from LU with partial pivoting.
///
/// A matrix with a pivot that is zero, NaN or only rounding error fails as singular. One that is just ill-conditioned
/// gives huge numbers.
///
/// ```
/// assert_eq!(opsmith::linalg::inverse(&[[1.0, 2.0], [2.0, 8.0]])?.as_slice(), [2.0, -0.5, -0.5, 0.25]);
/// # Ok::<(), opsmith::Error>(())
/// ```
#[op(
    name = "MatrixInverse",
    cost = 2 * N * N * (N + 6),
    last_fixed = 6,
    large(when = THRESHOLD.is_past::<T>(N), run = one_at_a_time),
    __native = native!(cuda::KERNEL),
    __formula = formula!(|it, [a]| a.adjoint_if(it.named("adjoint")).call(Routine::Inverse, &[])),
    law = undoes_the_input
)]
pub fn inverse<T: Field>(
    #[adjoint_if(adjoint)] input: Mat<T, N, N>,
    #[attr(default = false)] adjoint: bool,
) -> Checked<Mat<T, N, N>> {
    input.lu()?.inverse()
}

fn one_at_a_time<T: Faer<Entry: Dense>>(
    large: &mut Worker<'_>,
    input: In<'_, T>,
    adjoint: bool,
    output: Out<'_, T>,
) -> Result<Status> {
    run(large, |scratch, par| Dense::inverse(scratch, par, read(input), adjoint, write(output)))
}

fn undoes_the_input(trial: &Trial) -> bool {
    let input = trial["input"].adjoint_if(trial.flag("adjoint"));
    multiply_to(trial, &input, &trial["output"], &Grid::identity(input.rows()))
}
