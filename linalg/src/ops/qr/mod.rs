//! Qr.

#[cfg(feature = "cuda")]
mod cuda;

use super::prelude::*;

const THRESHOLD: Threshold = Threshold([112, 96, 112, 80]);

/// The Householder QR factorisation of a matrix of any shape and rank: `input = q * r`.
///
/// `q` has orthonormal columns, as many as the matrix's shorter side, or with `full_matrices` as its rows. `r` is
/// upper triangular, with a real diagonal whose signs are not normalised. Without `compute_q`, `q` is empty.
/// NaN propagates.
///
/// ```
/// let (q, r) = opsmith::linalg::qr(&[[3.0], [4.0]])?;
/// assert_eq!((q.shape(), r.as_slice()), (&[2, 1][..], &[-5.0][..]));
/// # Ok::<(), opsmith::Error>(())
/// ```
#[op(
    name = "Qr",
    outputs(q if compute_q, r),
    dims(P = if full_matrices { M } else { M.min(N) }),
    cost = 2 * M * (N + P + 8) * M.min(N),
    large(when = THRESHOLD.is_past_shape::<T>(M, N.max(P)), run = one_at_a_time),
    __native = native!(cuda::KERNEL),
    __formula = formula!(|it, [a]| a.call(Routine::Qr { is_full: it.named("full_matrices") }, &[])),
    law = multiplies_back
)]
pub fn qr<T: Field>(
    input: Mat<T, M, N>,
    #[attr(default = false)] full_matrices: bool,
    #[attr(default = true)] compute_q: bool,
) -> (Option<Mat<T, M, P>>, Mat<T, P, N>) {
    input.qr().pair_with(P, compute_q)
}

fn one_at_a_time<T: Faer<Entry: Dense>>(
    large: &mut Worker<'_>,
    input: In<'_, T>,
    _full_matrices: bool,
    _compute_q: bool,
    q: Option<Out<'_, T>>,
    r: Out<'_, T>,
) -> Result<Status> {
    run(large, |scratch, par| Dense::qr(scratch, par, read(input), q.map(write), write(r)))
}

fn multiplies_back(trial: &Trial) -> bool {
    let (r, input) = (&trial["r"], &trial["input"]);
    let has_real_diagonal = (0..r.rows().min(r.cols())).all(|k| r[(k, k)].im == 0.0);
    let fits = if trial.flag("compute_q") {
        is_orthonormal(trial, &trial["q"]) && trial.is_near(&(&trial["q"] * r), input, input.norm())
    } else {
        trial.is_near(&(&r.adjoint() * r), &(&input.adjoint() * input), input.rows() as f64 * input.norm().powi(2))
    };
    fits && has_real_diagonal && *r == r.only(|i, j| i <= j)
}
