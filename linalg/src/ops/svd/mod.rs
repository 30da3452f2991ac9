//! Svd.

#[cfg(feature = "cuda")]
mod cuda;

use super::prelude::*;
use opsmith_kernels::lane::Const;

const THRESHOLD: Threshold = Threshold([80, 60, 72, 56]);
/// Lanes rotate whole columns of a narrow matrix's vectors, and one at a time only a small triangle's.
const NARROW: Threshold = Threshold([64, 44, 50, 40]);

/// The singular value decomposition of a matrix of any shape and rank: `input = u * diag(s) * vᴴ`.
///
/// `s` descends, and has the input's dtype. `u` and `v` have orthonormal columns, as many as the matrix's shorter
/// side; with `full_matrices` they are square, and without `compute_uv` empty. A matrix that is not finite fails.
///
/// ```
/// let (s, u, v) = opsmith::linalg::svd(&[[0.0, 2.0], [3.0, 0.0], [0.0, 0.0]])?;
/// assert_eq!((s.as_slice(), u.shape(), v.shape()), (&[3.0, 2.0][..], &[3, 2][..], &[2, 2][..]));
/// # Ok::<(), opsmith::Error>(())
/// ```
#[op(
    name = "Svd",
    outputs(s, u if compute_uv, v if compute_uv),
    dims(
        P = M.min(N),
        U = if compute_uv && full_matrices { M } else { P },
        V = if compute_uv && full_matrices { N } else { P }
    ),
    cost = P * (6 * M.max(N) * (U.max(V) + P) + 60 * P),
    large(when = if M.max(N) / 8 >= P { &NARROW } else { &THRESHOLD }.is_past_shape::<T>(M.max(N), U.max(V)), run = one_at_a_time),
    __native = native!(cuda::KERNEL),
    __formula = formula!(|it, [a]| {
        a.call(Routine::Svd { is_full: it.named("compute_uv") && it.named("full_matrices") }, &[])
    }),
    law = multiplies_back
)]
pub fn svd<T: Field>(
    input: Mat<T, M, N>,
    #[attr(default = true)] compute_uv: bool,
    #[attr(default = false)] full_matrices: bool,
) -> Checked<(Vector<T, P>, Option<Mat<T, M, U>>, Option<Mat<T, N, V>>)> {
    let (values, u, v) = input.svd_with(compute_uv.then_some((U, V)))?;
    (Mat::from_fn(P, Const, |i, _| T::from_real(values[i])), u, v)
}

fn one_at_a_time<T: Faer<Entry: Dense>>(
    large: &mut Worker<'_>,
    input: In<'_, T>,
    _compute_uv: bool,
    _full_matrices: bool,
    s: Out<'_, T>,
    u: Option<Out<'_, T>>,
    v: Option<Out<'_, T>>,
) -> Result<Status> {
    run(large, |scratch, par| Dense::svd(scratch, par, read(input), write(s), u.map(write).zip(v.map(write))))
}

fn multiplies_back(trial: &Trial) -> bool {
    let (input, s) = (&trial["input"], &trial["s"]);
    let fits = if trial.flag("compute_uv") {
        let (u, v) = (&trial["u"], &trial["v"]);
        let product = &scaled_columns(u, s, v.cols()) * &v.adjoint();
        is_orthonormal(trial, u) && is_orthonormal(trial, v) && trial.is_near(&product, input, input.norm())
    } else {
        have_equal_norms(trial, s, input)
    };
    fits && s.reals().iter().chain(&[0.0]).rev().is_sorted()
}
