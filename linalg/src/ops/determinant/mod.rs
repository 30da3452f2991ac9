//! MatrixDeterminant and LogMatrixDeterminant.

#[cfg(feature = "cuda")]
mod cuda;

use super::prelude::*;
use opsmith_kernels::dtype::c128;

pub(super) const THRESHOLD: Threshold = Threshold([96, 80, 96, 72]);

/// The determinant, from LU with partial pivoting, or up to 3 x 3 from minors that are free of cancellation.
///
/// It is 1 for an empty matrix and 0 for a singular one, and NaN propagates. Only the result itself can overflow.
///
/// ```
/// assert_eq!(opsmith::linalg::determinant(&[[1.0, 2.0], [2.0, 8.0]])?.as_slice(), [4.0]);
/// # Ok::<(), opsmith::Error>(())
/// ```
#[op(
    name = "MatrixDeterminant",
    cost = N * N * (N + 8),
    last_fixed = 6,
    large(when = THRESHOLD.is_past::<T>(N), run = one_at_a_time),
    __native = native!(cuda::KERNEL),
    __formula = formula!(|_, [a]| a.call(Routine::Determinant, &[])),
    law = is_plain
)]
pub fn determinant<T: Field>(#[sample(of_unit_size)] input: Mat<T, N, N>) -> T {
    input.determinant()
}

/// The sign of the determinant, and the logarithm of its modulus, both in the input's dtype.
///
/// A complex sign has modulus 1. A singular matrix gives 0 and -inf, and NaN gives two NaNs.
#[op(
    name = "LogMatrixDeterminant",
    outputs(sign, log_abs_determinant),
    cost = N * N * (N + 8) + 40,
    last_fixed = 6,
    large(when = THRESHOLD.is_past::<T>(N), run = logarithm_one_at_a_time),
    __native = native!(cuda::LOGARITHM),
    __formula = formula!(|_, [a]| a.call(Routine::LogDeterminant, &[])),
    law = is_the_plain_logarithm
)]
pub fn log_determinant<T: Field>(#[sample(of_unit_size)] input: Mat<T, N, N>) -> (T, T) {
    let (sign, logarithm) = input.log_determinant();
    (sign, T::from_real(logarithm))
}

fn one_at_a_time<T: Faer<Entry: Dense>>(
    large: &mut Worker<'_>,
    input: In<'_, T>,
    output: Out<'_, T>,
) -> Result<Status> {
    run(large, |scratch, par| Dense::determinant(scratch, par, read(input)).map(|value| write(output).fill(value)))
}

fn logarithm_one_at_a_time<T: Faer<Entry: Dense>>(
    large: &mut Worker<'_>,
    input: In<'_, T>,
    sign: Out<'_, T>,
    log: Out<'_, T>,
) -> Result<Status> {
    run(large, |scratch, par| {
        (write(sign)[(0, 0)], write(log)[(0, 0)]) = Dense::log_determinant(scratch, par, read(input))?;
        Ok(())
    })
}

/// A well conditioned matrix whose determinant any dtype can hold, and whose rows need exchanging.
fn of_unit_size(random: Grid) -> Grid {
    let (n, shrink) = (random.rows(), c128::from(0.5 / (random.norm() + 1.0)));
    random.map(|i, j, entry| entry * shrink + f64::from((i + 1) % n == j).into())
}

/// Whether `determinant` is that of the input, by elimination in double precision on a matrix from `of_unit_size`.
fn is_determinant(trial: &Trial, determinant: c128) -> bool {
    let (input, n) = (&trial["input"], trial["input"].rows());
    // Moving the last row to the top takes n - 1 exchanges, and puts the large entries on the diagonal.
    let mut rest = input.map(|i, j, _| input[((i + n - 1) % n, j)]);
    let mut product = c128::from(if n > 0 && n % 2 == 0 { -1.0 } else { 1.0 });
    for k in 0..n {
        let pivot = rest[(k, k)];
        let reciprocal = pivot.conj() * (1.0 / pivot.re.hypot(pivot.im).powi(2)).into();
        (product, rest) = (product * pivot, rest.map(|i, j, entry| entry - rest[(i, k)] * reciprocal * rest[(k, j)]));
    }
    let [got, wanted] = [determinant, product].map(|value| Grid::from_fn(1, 1, |_, _| value));
    trial.is_near(&got, &wanted, n as f64 * wanted.norm())
}

fn is_plain(trial: &Trial) -> bool {
    is_determinant(trial, trial["output"][(0, 0)])
}

fn is_the_plain_logarithm(trial: &Trial) -> bool {
    is_determinant(trial, trial["sign"][(0, 0)] * trial.number("log_abs_determinant").exp().into())
}
