//! MatrixLogarithm.

use super::prelude::*;

/// The principal logarithm of a complex matrix: its eigenvalues have imaginary parts in `(-π, π]`.
///
/// A matrix that is singular or not finite fails, and so does one whose logarithm would be lost in rounding.
///
/// ```
/// use opsmith::dtype::c128;
///
/// let logarithm = opsmith::linalg::logarithm(&[[c128::from(-1.0)]])?;
/// assert_eq!(logarithm.as_slice(), [c128::new(0.0, std::f64::consts::PI)]);
/// # Ok::<(), opsmith::Error>(())
/// ```
#[op(
    name = "MatrixLogarithm",
    cost = N * N * (200 * N + 1000),
    run = one_at_a_time,
    __formula = formula!(|_, [a]| a.call(Routine::Logarithm, &[])),
    law = undoes_the_exponential
)]
pub fn logarithm<T: ComplexFloat>(input: Mat<T, N, N>) -> Checked<Mat<T, N, N>>;

fn one_at_a_time<T: Faer<Entry: Dense>>(
    large: &mut Worker<'_>,
    input: In<'_, T>,
    output: Out<'_, T>,
) -> Result<Status> {
    run(large, |scratch, par| Dense::logarithm(scratch, par, read(input), write(output)))
}

fn undoes_the_exponential(trial: &Trial) -> bool {
    is_exponential(trial, &trial["input"], &trial["output"], (1.0 + trial["output"].norm()).powi(2))
}
