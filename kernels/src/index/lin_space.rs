//! LinSpace.

use crate::error::{Error, Result};
use crate::lane::{Int, select};
use crate::op::law::{Grid, Trial};
use opsmith_macros::op;

/// `num` evenly spaced numbers, the first exactly `start` and the last exactly `stop`.
///
/// `num` must be positive; 1 gives `[start]`. The numbers are those of `numpy.linspace`: they are worked out in `f64`
/// whatever the dtype, and meet zero and the whole numbers wherever NumPy's do.
///
/// ```
/// assert_eq!(opsmith::lin_space(0.0, 1.0, 5)?.as_slice(), [0.0, 0.25, 0.5, 0.75, 1.0]);
/// assert_eq!(opsmith::lin_space(-1.0, 1.0, 11)?[[5]], 0.0);
/// # Ok::<(), opsmith::Error>(())
/// ```
#[op(name = "LinSpace", law = divides_the_distance)]
pub fn lin_space<T: Float>(
    #[position(positive(num)?)] i: T,
    #[host] start: T,
    #[host] stop: T,
    #[host] num: Int<T>,
) -> T {
    let last = num.to_float() - 1.0;
    let distance = stop - start;
    let step = distance / last;
    // Rounding the product undoes the rounding of the step, which a fused multiply-add would carry into the sum.
    let number = i * step + start;
    // Few calls need more, and the others save a selection.
    let underflows = step.eq(T::zero());
    let loses_a_sign = start.eq(T::zero()) & T::one().copysign(start).lt(T::zero());
    if (!step.is_finite() | underflows | loses_a_sign).maybe() {
        let (half_start, half_stop) = (start * 0.5, stop * 0.5);
        let in_halves = (i * ((half_stop - half_start) / last) + half_start) * 2.0;
        let number = select(underflows, i / last * distance + start, select(step.is_finite(), number, in_halves));
        select(i.eq(T::zero()), start, select(i.eq(last), stop, number))
    } else {
        select(i.eq(last), stop, number)
    }
}

fn positive(num: i64) -> Result<usize> {
    let count = usize::try_from(num).ok().filter(|&count| count > 0);
    count.ok_or_else(|| Error::invalid(format_args!("`num` must be positive, but is {num}")))
}

fn divides_the_distance(trial: &Trial) -> bool {
    let (start, stop) = (trial.number("start"), trial.number("stop"));
    let share = trial.position() as f64 / (trial.number("num") - 1.0).max(1.0);
    let wanted = Grid::from_fn(1, 1, |_, _| start * (1.0 - share) + stop * share);
    let is_end = share == 0.0 || share == 1.0;
    trial.is_near(&trial["output"], &wanted, if is_end { 0.0 } else { start.abs() + stop.abs() })
}
