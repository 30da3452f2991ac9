//! Cholesky.

#[cfg(feature = "cuda")]
mod cuda;

use super::prelude::*;

const THRESHOLD: Threshold = Threshold([96, 88, 120, 72]);

/// The lower factor `l` of a Hermitian positive definite matrix, so that `input = l * lᴴ`.
///
/// The upper triangle and the imaginary part of the diagonal are not read. `l` has a positive diagonal and zeros above
/// it. A matrix that is not positive definite, by more than rounding error, fails.
///
/// ```
/// let l = opsmith::linalg::cholesky(&[[4.0, 2.0], [2.0, 10.0]])?;
/// assert_eq!(l.as_slice(), [2.0, 0.0, 1.0, 3.0]);
/// # Ok::<(), opsmith::Error>(())
/// ```
#[op(
    name = "Cholesky",
    cost = N * N * N / 4 + 8 * N,
    last_fixed = 6,
    large(when = THRESHOLD.is_past::<T>(N), run = one_at_a_time),
    __native = native!(cuda::KERNEL),
    __formula = formula!(|_, [a]| a.call(Routine::Cholesky, &[])),
    law = multiplies_back
)]
pub fn cholesky<T: Field>(
    #[hermitian]
    #[sample(dominant)]
    input: Mat<T, N, N>,
) -> Checked<Mat<T, N, N>> {
    input.cholesky()?.into_lower()
}

fn one_at_a_time<T: Faer<Entry: Dense>>(large: &mut Worker<'_>, input: In<'_, T>, l: Out<'_, T>) -> Result<Status> {
    run(large, |scratch, par| Dense::cholesky(scratch, par, read(input), write(l)))
}

fn multiplies_back(trial: &Trial) -> bool {
    let l = &trial["output"];
    *l == l.only(|i, j| i >= j) && multiply_to(trial, l, &l.adjoint(), &mirrored(&trial["input"]))
}
