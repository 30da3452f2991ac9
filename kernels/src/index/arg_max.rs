//! ArgMax and ArgMin.

use crate::error::{Result, ensure};
use crate::op::law::Trial;
use crate::op::{Order, Row};
use opsmith_macros::op;

/// The position of the largest element along the axis `dimension`, which is removed.
///
/// A negative axis counts from the end. Ties go to the lowest position, and the first NaN wins, as in
/// `numpy.argmax`. The axis must not be empty, and its last position must fit `output_type`.
///
/// ```
/// let logits = opsmith::Tensor::from_vec(vec![0.1_f32, 0.7, 0.2, 0.9, 0.0, 0.9], [2, 3])?;
/// assert_eq!(opsmith::arg_max(&logits, -1)?.as_slice(), [1, 0]);
/// # Ok::<(), opsmith::Error>(())
/// ```
#[op(name = "ArgMax", check = not_empty(N, dimension), law = |trial| is_first_best(trial, 1.0))]
pub fn arg_max<T: Ordered, #[attr(output_type = i64)] I: Index>(
    #[along(dimension)] input: Row<T, N>,
    #[host] dimension: i64,
) -> I {
    input.position_of_first(Order::Largest)
}

/// The position of the smallest element along the axis `dimension`, which is removed.
///
/// A negative axis counts from the end. Ties go to the lowest position, and the first NaN wins, as in
/// `numpy.argmin`. The axis must not be empty, and its last position must fit `output_type`.
#[op(name = "ArgMin", check = not_empty(N, dimension), law = |trial| is_first_best(trial, -1.0))]
pub fn arg_min<T: Ordered, #[attr(output_type = i64)] I: Index>(
    #[along(dimension)] input: Row<T, N>,
    #[host] dimension: i64,
) -> I {
    input.position_of_first(Order::Smallest)
}

fn not_empty(len: usize, dimension: i64) -> Result<()> {
    ensure!(len > 0, "`input` is empty along `dimension` {dimension}");
    Ok(())
}

fn is_first_best(trial: &Trial, sign: f64) -> bool {
    let row = trial["input"].reals();
    let first_best = row
        .iter()
        .position(|x| x.is_nan())
        .or_else(|| row.iter().position(|x| row.iter().all(|y| sign * x >= sign * y)));
    first_best == Some(trial.number("output") as usize)
}
