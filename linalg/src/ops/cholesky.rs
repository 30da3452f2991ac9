//! Cholesky.

use super::prelude::*;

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
    large(when = CHOLESKY.is_past::<T>(N), run = dense::cholesky),
    __cooperative(when = outgrows::cholesky::<T>(N), run = |job| cuda::cholesky(job, N)),
    law = multiplies_back
)]
pub fn cholesky<T: Field>(#[sample(dominant)] input: Mat<T, N, N>) -> Checked<Mat<T, N, N>> {
    input.cholesky()?.into_lower()
}

fn multiplies_back(trial: &Trial) -> bool {
    let l = &trial["output"];
    *l == l.only(|i, j| i >= j) && multiply_to(trial, l, &l.adjoint(), &mirrored(&trial["input"]))
}
