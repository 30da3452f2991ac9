//! InTopK, InTopKV2 and TopKHit.

use crate::error::{Error, Result};
use crate::op::AttrValue;
use crate::op::law::Trial;
use crate::op::{Row, Ties};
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

/// Whether each row's target is among its `k` best predictions, for rows with masked classes and any batch rank.
///
/// The classes are the last axis of `predictions`, and `targets` has the other axes. A prediction of -inf masks its
/// class. A row is false if its target is masked or is not a class, or if any prediction is NaN.
///
/// `ties` places the target among the classes that equal it: `"index"` by position, as top-k and ArgMax do;
/// `"optimistic"` before them all; `"pessimistic"` after them all.
///
/// ```
/// let predictions = [[0.5_f32, 0.5, f32::NEG_INFINITY]; 3];
/// assert_eq!(opsmith::top_k_hit(&predictions, &[0, 1, 2], 1)?.as_slice(), [true, false, false]);
/// # Ok::<(), opsmith::Error>(())
/// ```
#[op(name = "TopKHit", outputs(hit), law = counts_those_ahead)]
pub fn top_k_hit<T: Float, I: Index>(
    #[sample(|row| row.map(|_, _, x| if x.re == -2.0 { f64::NEG_INFINITY } else { x.re }))] predictions: Row<T, N>,
    targets: I,
    #[host] k: i64,
    #[attr(default = "index", examples = ["optimistic", "pessimistic"])] ties: &str,
    #[derived(named_rule(ties)?)] rule: Ties,
) -> bool {
    predictions.ranks_within(targets, k, rule)
}

fn named_rule(ties: &str) -> Result<Ties> {
    match ties {
        "index" => Ok(Ties::Index),
        "optimistic" => Ok(Ties::Optimistic),
        "pessimistic" => Ok(Ties::Pessimistic),
        _ => Err(Error::invalid(format_args!(
            r#"`ties` must be "index", "optimistic" or "pessimistic", but is {ties:?}"#
        ))),
    }
}

fn counts_those_ahead(trial: &Trial) -> bool {
    let (row, target) = (trial["predictions"].reals(), trial.number("targets"));
    let wins_tie = |at: usize| match trial.attr("ties") {
        AttrValue::Str("index") => (at as f64) < target,
        rule => rule == AttrValue::Str("pessimistic") && at as f64 != target,
    };
    let is_in = |&bar: &f64| {
        let ahead = (0..row.len()).filter(|&at| row[at] > bar || (row[at] == bar && wins_tie(at)));
        bar > f64::NEG_INFINITY && (ahead.count() as f64) < trial.number("k")
    };
    let wanted = target >= 0.0 && !row.iter().any(|x| x.is_nan()) && row.get(target as usize).is_some_and(is_in);
    trial.number("hit") == f64::from(wanted)
}

fn counts_those_above(trial: &Trial) -> bool {
    let (row, target) = (trial["predictions"].reals(), trial.number("targets"));
    let is_in = |bar: &f64| (row.iter().filter(|x| *x > bar).count() as f64) < trial.number("k");
    let wanted = target >= 0.0 && row.iter().all(|x| x.is_finite()) && row.get(target as usize).is_some_and(is_in);
    trial.number("precision") == f64::from(wanted)
}
