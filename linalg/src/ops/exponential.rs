//! MatrixExponential.

use super::prelude::*;

/// The matrix exponential, by scaling and squaring. A matrix that is not finite fails.
///
/// ```
/// assert_eq!(opsmith::linalg::exponential(&[[0.0, 3.0], [0.0, 0.0]])?.as_slice(), [1.0, 3.0, 0.0, 1.0]);
/// # Ok::<(), opsmith::Error>(())
/// ```
#[op(
    name = "MatrixExponential",
    cost = 8 * N * N * (N + 3),
    large(when = PRODUCT.is_past::<T>(N), run = dense::exponential),
    law = is_the_series
)]
pub fn exponential<T: Field>(#[sample(of_moderate_norm)] input: Mat<T, N, N>) -> Checked<Mat<T, N, N>> {
    input.exp()?
}

fn of_moderate_norm(random: Grid) -> Grid {
    let shrink = 4.0 / random.norm().max(4.0);
    random.map(|_, _, entry| entry * shrink.into())
}

fn is_the_series(trial: &Trial) -> bool {
    is_exponential(trial, &trial["output"], &trial["input"], 1.0 + trial["input"].norm())
}
