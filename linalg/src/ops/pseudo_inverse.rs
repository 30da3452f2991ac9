//! MatrixPseudoInverse.

use super::prelude::*;
use opsmith_kernels::Error;
use opsmith_kernels::lane::Real;

const THRESHOLD: Threshold = Threshold([26, 18, 26, 16]);
/// A long, thin matrix stays on lanes up to the area of a square of this order.
const AREA: Threshold = Threshold([48, 32, 32, 24]);

/// The Moore-Penrose pseudo-inverse of a matrix of any shape and rank.
///
/// Singular values up to `rcond` times the largest count as zero. A negative `rcond` stands for 1e-15, and also
/// drops the values that rounding the entries could explain. A matrix that is not finite fails.
///
/// ```
/// let x = opsmith::linalg::pseudo_inverse(&[[2.0, 0.0, 0.0], [0.0, 0.0, 0.0]])?;
/// assert_eq!((x.shape(), x.as_slice()), (&[3, 2][..], &[0.5, 0.0, 0.0, 0.0, 0.0, 0.0][..]));
/// # Ok::<(), opsmith::Error>(())
/// ```
#[op(
    name = "MatrixPseudoInverse",
    check = is_a_number(rcond),
    cost = M.min(N) * M.min(N) * (20 * (M + N) + 100),
    large(when = THRESHOLD.is_past::<T>(M.min(N)) || AREA.is_past_shape::<T>(M, N), run = one_at_a_time),
    __formula = formula!(|it, [a]| a.call(Routine::PseudoInverse { cutoff: it.named("rcond") }, &[])),
    law = meets_the_penrose_conditions
)]
pub fn pseudo_inverse<T: Field>(
    #[sample(of_full_rank)] input: Mat<T, M, N>,
    #[attr(default = -1.0, examples = [0.0, 1e-3])] rcond: Real<T>,
) -> Checked<Mat<T, N, M>> {
    input.pseudo_inverse(rcond)?
}

fn one_at_a_time<T: Faer<Entry: Dense>>(
    large: &mut Worker<'_>,
    input: In<'_, T>,
    rcond: f64,
    output: Out<'_, T>,
) -> Result<Status> {
    let cutoff = (rcond >= 0.0).then_some(rcond);
    run(large, |scratch, par| Dense::least_norm(scratch, par, read(input), None, cutoff, write(output)))
}

fn is_a_number(rcond: f64) -> Result<()> {
    if rcond.is_nan() { Err(Error::invalid("`rcond` must be a number, but is NaN")) } else { Ok(()) }
}

fn meets_the_penrose_conditions(trial: &Trial) -> bool {
    let (a, x) = (&trial["input"], &trial["output"]);
    let (left, right, scale) = (a * x, x * a, a.norm() * x.norm());
    trial.is_near(&(&left * a), a, scale * a.norm())
        && trial.is_near(&(&right * x), x, scale * x.norm())
        && trial.is_near(&left.adjoint(), &left, scale)
        && trial.is_near(&right.adjoint(), &right, scale)
}
