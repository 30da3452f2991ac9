//! MatrixExponential.

use super::prelude::*;

const THRESHOLD: Threshold = Threshold([32, 24, 32, 16]);

/// The matrix exponential, by scaling and squaring. A matrix that is not finite fails.
///
/// ```
/// assert_eq!(opsmith::linalg::exponential(&[[0.0, 3.0], [0.0, 0.0]])?.as_slice(), [1.0, 3.0, 0.0, 1.0]);
/// # Ok::<(), opsmith::Error>(())
/// ```
#[op(
    name = "MatrixExponential",
    cost = 8 * N * N * (N + 3),
    large(when = THRESHOLD.is_past::<T>(N), run = one_at_a_time),
    __formula = formula!(|_, [a]| a.call(Routine::Exponential, &[])),
    law = is_the_series
)]
pub fn exponential<T: Field>(#[sample(of_moderate_norm)] input: Mat<T, N, N>) -> Checked<Mat<T, N, N>> {
    input.exp()?
}

fn one_at_a_time<T: Faer<Entry: Dense>>(
    large: &mut Worker<'_>,
    input: In<'_, T>,
    output: Out<'_, T>,
) -> Result<Status> {
    run(large, |scratch, par| Dense::exponential(scratch, par, read(input), write(output)))
}

fn of_moderate_norm(random: Grid) -> Grid {
    let shrink = 4.0 / random.norm().max(4.0);
    random.map(|_, _, entry| entry * shrink.into())
}

fn is_the_series(trial: &Trial) -> bool {
    is_exponential(trial, &trial["output"], &trial["input"], 1.0 + trial["input"].norm())
}
