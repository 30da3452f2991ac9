//! Lu.

#[cfg(feature = "cuda")]
mod cuda;
mod pivots;

use super::prelude::*;
pub use pivots::*;

const THRESHOLD: Threshold = Threshold([96, 80, 96, 72]);

/// The LU factorisation with partial pivoting: the unit lower `L` and the upper `U` packed in `lu`, and a row order.
///
/// `p` is a permutation, not a list of swaps: row `i` of `L * U` is row `p[i]` of the input. A matrix with a pivot
/// that is zero, NaN or only rounding error fails as singular.
///
/// ```
/// let (lu, p) = opsmith::linalg::lu(&[[1.0, 2.0], [2.0, 8.0]])?;
/// assert_eq!((lu.as_slice(), p.as_slice()), (&[2.0, 8.0, 0.5, -2.0][..], &[1, 0][..]));
/// # Ok::<(), opsmith::Error>(())
/// ```
#[op(
    name = "Lu",
    outputs(lu, p),
    cost = N * N * (N + 8),
    large(when = THRESHOLD.is_past::<T>(N), run = one_at_a_time),
    __native = native!(cuda::KERNEL),
    __formula = formula!(|_, [a]| a.call(Routine::Lu, &[])),
    law = multiplies_back
)]
pub fn lu<T: Field, #[attr(output_idx_type = i32)] I: Index>(
    input: Mat<T, N, N>,
) -> Checked<(Mat<T, N, N>, Vector<I, N>)> {
    input.lu()?.into_packed()
}

fn one_at_a_time<T: Faer<Entry: Dense>>(
    large: &mut Worker<'_>,
    input: In<'_, T>,
    lu: Out<'_, T>,
    p: Out<'_, i64>,
) -> Result<Status> {
    run(large, |scratch, par| Dense::lu(scratch, par, read(input), write(lu), write(p)))
}

fn multiplies_back(trial: &Trial) -> bool {
    let (input, lu, order) = (&trial["input"], &trial["lu"], trial["p"].reals());
    let (lower, upper) = (&lu.only(|i, j| i > j) + &Grid::identity(lu.rows()), lu.only(|i, j| i <= j));
    let is_permutation = (0..order.len()).all(|row| order.contains(&(row as f64)));
    is_permutation && multiply_to(trial, &lower, &upper, &input.map(|i, j, _| input[(order[i] as usize, j)]))
}
