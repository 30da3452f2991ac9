//! SelfAdjointEigV2.

#[cfg(feature = "cuda")]
mod cuda;

use super::prelude::*;

const THRESHOLD: Threshold = Threshold([80, 60, 72, 56]);

/// The eigenvalues `e` of a Hermitian matrix, ascending, and its orthonormal eigenvectors as the columns of `v`.
///
/// The upper triangle and the imaginary part of the diagonal are not read. `e` has the input's dtype. Without
/// `compute_v`, `v` is empty. A matrix that is not finite fails.
///
/// ```
/// let (e, _) = opsmith::linalg::eigh(&[[2.0, 1.0], [1.0, 2.0]])?;
/// assert_eq!(e.as_slice(), [1.0, 3.0]);
/// # Ok::<(), opsmith::Error>(())
/// ```
#[op(
    name = "SelfAdjointEigV2",
    outputs(e, v if compute_v),
    cost = N * N * (6 * N + 30),
    large(when = THRESHOLD.is_past::<T>(N), run = one_at_a_time),
    __native = native!(cuda::KERNEL),
    __formula = formula!(|_, [a]| a.call(Routine::Eigh, &[])),
    law = diagonalises
)]
pub fn eigh<T: Field>(
    #[hermitian] input: Mat<T, N, N>,
    #[attr(default = true)] compute_v: bool,
) -> Checked<(Vector<T, N>, Option<Mat<T, N, N>>)> {
    let (values, vectors) = input.eigh_with(compute_v)?;
    (values.map(|value| T::from_real(value)), vectors)
}

fn one_at_a_time<T: Faer<Entry: Dense>>(
    large: &mut Worker<'_>,
    input: In<'_, T>,
    _compute_v: bool,
    e: Out<'_, T>,
    v: Option<Out<'_, T>>,
) -> Result<Status> {
    run(large, |scratch, par| Dense::eigh(scratch, par, read(input), write(e), v.map(write)))
}

fn diagonalises(trial: &Trial) -> bool {
    let (input, e) = (mirrored(&trial["input"]), &trial["e"]);
    let fits = if trial.flag("compute_v") {
        let v = &trial["v"];
        is_orthonormal(trial, v) && trial.is_near(&(&input * v), &scaled_columns(v, e, v.cols()), input.norm())
    } else {
        have_equal_norms(trial, e, &input)
    };
    fits && e.reals().is_sorted()
}
