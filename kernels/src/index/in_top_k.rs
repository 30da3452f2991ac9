//! InTopK and InTopKV2.

use crate::driver::axis::Row;
use crate::law::Trial;
use opsmith_macros::op;

/// Whether each row's target is among its `k` best predictions.
///
/// `predictions` is `[batch, classes]` and `targets` is `[batch]`. A row is true when fewer than `k` predictions are
/// strictly above the target's, so all that tie at the boundary are in. It is false if the target is not a class, or
/// if any prediction is infinite or NaN.
///
/// ```
/// let predictions = [[0.1_f32, 0.7, 0.2], [0.5, 0.1, 0.4]];
/// assert_eq!(opsmith::in_top_k(&predictions, &[2, 1], 2)?.as_slice(), [true, false]);
/// # Ok::<(), opsmith::Error>(())
/// ```
#[op(name = "InTopKV2", outputs(precision), ranks = 2, law = counts_those_above)]
pub fn in_top_k<T: Float, I: Index>(predictions: Row<T, N>, targets: I, #[host] k: I) -> bool {
    predictions.has_fewer_above(targets, k)
}

/// `InTopKV2` with `k` as an attribute, which is TensorFlow's older form.
#[op(name = "InTopK", outputs(precision), ranks = 2, law = counts_those_above)]
pub fn in_top_k_v1<T: Float, I: Index>(
    predictions: Row<T, N>,
    targets: I,
    #[attr(examples = [0, 2, 5])] k: i64,
) -> bool {
    predictions.has_fewer_above(targets, k)
}

fn counts_those_above(trial: &Trial) -> bool {
    let (row, target) = (trial["predictions"].reals(), trial.number("targets"));
    let is_in = |bar: &f64| (row.iter().filter(|x| *x > bar).count() as f64) < trial.number("k");
    let wanted = target >= 0.0 && row.iter().all(|x| x.is_finite()) && row.get(target as usize).is_some_and(is_in);
    trial.number("precision") == f64::from(wanted)
}
