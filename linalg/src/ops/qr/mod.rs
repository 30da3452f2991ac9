//! Qr.

#[cfg(feature = "cuda")]
mod cuda;

use super::prelude::*;

const THRESHOLD: Threshold = Threshold([112, 96, 112, 80]);

/// The Householder QR factorisation of a matrix of any shape and rank: `input = q * r`.
///
/// `q` has orthonormal columns, as many as the matrix's shorter side, or with `full_matrices` as its rows. `r` is
/// upper triangular, with a real diagonal whose signs are not normalised. NaN propagates.
///
/// ```
/// let (q, r) = opsmith::linalg::qr(&[[3.0], [4.0]])?;
/// assert_eq!((q.shape(), r.as_slice()), (&[2, 1][..], &[-5.0][..]));
/// # Ok::<(), opsmith::Error>(())
/// ```
#[op(
    name = "Qr",
    outputs(q, r),
    dims(P = if full_matrices { M } else { M.min(N) }),
    cost = 2 * M * (N + P + 8) * M.min(N),
    large(when = THRESHOLD.is_past_shape::<T>(M, N.max(P)), run = one_at_a_time),
    __native = native!(cuda::KERNEL),
    __formula = formula!(|it, [a]| a.call(Routine::Qr { is_full: it.named("full_matrices") }, &[])),
    law = multiplies_back
)]
pub fn qr<T: Field>(input: Mat<T, M, N>, #[attr(default = false)] full_matrices: bool) -> (Mat<T, M, P>, Mat<T, P, N>) {
    input.qr().pair(P)
}

fn one_at_a_time<T: Faer<Entry: Dense>>(
    large: &mut Worker<'_>,
    input: In<'_, T>,
    _full_matrices: bool,
    q: Out<'_, T>,
    r: Out<'_, T>,
) -> Result<Status> {
    run(large, |scratch, par| Dense::qr(scratch, par, read(input), write(q), write(r)))
}

fn multiplies_back(trial: &Trial) -> bool {
    let (q, r, input) = (&trial["q"], &trial["r"], &trial["input"]);
    let has_real_diagonal = (0..r.rows().min(r.cols())).all(|k| r[(k, k)].im == 0.0);
    has_real_diagonal
        && *r == r.only(|i, j| i <= j)
        && is_orthonormal(trial, q)
        && trial.is_near(&(q * r), input, input.norm())
}
