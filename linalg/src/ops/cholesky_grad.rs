//! CholeskyGrad.

use super::prelude::*;
use crate::factor::Triangle;

const THRESHOLD: Threshold = Threshold([120, 96, 96, 72]);

/// The gradient with respect to a symmetric matrix, from its Cholesky factor `l` and the gradient with respect to `l`.
///
/// Only the lower triangles are read. With `P` the lower triangle of `lᵀ * grad`, its diagonal halved, the result is
/// the symmetric part of `l⁻ᵀ * P * l⁻¹`. A factor with zero or NaN on its diagonal fails as singular.
///
/// ```
/// assert_eq!(opsmith::linalg::cholesky_grad(&[[2.0]], &[[1.0]])?.as_slice(), [0.25]);
/// # Ok::<(), opsmith::Error>(())
/// ```
#[op(
    name = "CholeskyGrad",
    cost = N * N * (N + 16),
    large(when = THRESHOLD.is_past::<T>(N.saturating_mul(2)), run = one_at_a_time),
    __formula = formula!(|_, [l, grad]| {
        let (upper, triangle) = (l.keep(Part::Lower).t(), Some(Part::Upper));
        let inner = upper * grad.keep(Part::Lower);
        let mirrored = inner.keep(Part::Lower) + inner.keep(Part::StrictlyLower).t();
        [upper.solve_with(triangle, upper.solve_with(triangle, mirrored).t()).hermitian_part().scaled(0.5)]
    }),
    law = reverses_the_factorisation
)]
pub fn cholesky_grad<T: Float>(#[sample(dominant)] l: Mat<T, N, N>, grad: Mat<T, N, N>) -> Checked<Mat<T, N, N>> {
    let (upper, mut x) = (l.t(), Mat::zeros(N, N));
    for i in 0..N.get() {
        for j in 0..i + 1 {
            let mut sum = T::zero();
            for k in i..N.get() {
                sum = upper[(i, k)].mul_add(grad[(k, j)], sum);
            }
            (x[(i, j)], x[(j, i)]) = (sum, sum);
        }
    }
    for _ in 0..2 {
        x = upper.solve_triangular(Triangle::Upper, x)?.t();
    }
    Mat::from_fn(N, N, |i, j| x[(i, j)] * 0.25 + x[(j, i)] * 0.25)
}

fn one_at_a_time<T: Faer<Entry: Dense>>(
    large: &mut Worker<'_>,
    l: In<'_, T>,
    grad: In<'_, T>,
    output: Out<'_, T>,
) -> Result<Status> {
    run(large, |scratch, par| Dense::cholesky_grad(scratch, par, read(l), read(grad), write(output)))
}

/// A change `d` in `l` changes the matrix by `d lᵀ + l dᵀ`, so `grad` is the lower triangle of `2 * output * l`.
fn reverses_the_factorisation(trial: &Trial) -> bool {
    let lower = |matrix: &Grid| matrix.only(|i, j| i >= j);
    let (output, l) = (&trial["output"], lower(&trial["l"]));
    *output == output.adjoint()
        && trial.is_near(&lower(&(&(output + output) * &l)), &lower(&trial["grad"]), 2.0 * output.norm() * l.norm())
}
