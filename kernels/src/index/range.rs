//! Range.

use crate::dtype::{Element, Value};
use crate::error::{Error, Result, ensure};
use crate::op::law::{Grid, Trial};
use opsmith_macros::op;

/// The numbers `start + i * delta` that come before `limit`.
///
/// There are `ceil((limit - start) / delta)` of them. For integers that is exact. For floats it is worked out in
/// their own precision, so the last one can round to `limit`. The arguments must be finite, and `delta` must lead
/// toward `limit`.
///
/// ```
/// assert_eq!(opsmith::range(10, 0, -3)?.as_slice(), [10, 7, 4, 1]);
/// # Ok::<(), opsmith::Error>(())
/// ```
#[op(name = "Range", law = is_on_the_line)]
pub fn range<T: Signed>(
    #[position(length(start, limit, delta)?)] i: T,
    #[host(or_vector)] start: T,
    #[host(or_vector)] limit: T,
    #[host(or_vector)] delta: T,
) -> T {
    // Few processors can multiply vectors of 64-bit integers, and most steps are 1.
    if delta.ne(T::one()).maybe() { i.mul_add(delta, start) } else { i + start }
}

fn length<T: Element>(start: T, limit: T, delta: T) -> Result<usize> {
    let [start, limit, delta] = [start, limit, delta].map(T::to_value);
    for (name, value) in [("start", start), ("limit", limit), ("delta", delta)] {
        ensure!(value.re().is_finite(), "`{name}` must be finite, but is {value}");
    }
    ensure!(delta.re() != 0.0, "`delta` must not be 0");
    if start == limit {
        return Ok(0);
    }
    let (rises, steps) = match (start, limit, delta) {
        (Value::Int(start), Value::Int(limit), Value::Int(delta)) => {
            (start < limit, start.abs_diff(limit).div_ceil(delta.unsigned_abs()))
        }
        _ => (start.re() < limit.re(), float_steps::<T>(start.re(), limit.re(), delta.re()).ceil().max(1.0) as u128),
    };
    ensure!(
        rises == (delta.re() > 0.0),
        "`delta` is {delta}, which leads away from `limit` {limit} at `start` {start}"
    );
    usize::try_from(steps).map_err(|_| Error::exhausted(format_args!("{start} to {limit} by {delta} is too long")))
}

/// `|limit - start| / |delta|`, each step rounded to `T` unless that overflows.
fn float_steps<T: Element>(start: f64, limit: f64, delta: f64) -> f64 {
    let rounded = |exact: f64| Some(T::from_value(Value::Float(exact)).to_value().re()).filter(|near| near.is_finite());
    let steps = match rounded(limit - start) {
        Some(distance) => distance / delta,
        None => (limit / 2.0 - start / 2.0) / delta * 2.0,
    };
    rounded(steps).unwrap_or(steps).abs()
}

fn is_on_the_line(trial: &Trial) -> bool {
    let wanted = trial.number("start") + trial.position() as f64 * trial.number("delta");
    let scale = wanted.abs() + trial.number("start").abs();
    trial.is_near(&trial["output"], &Grid::from_fn(1, 1, |_, _| wanted), scale)
}
