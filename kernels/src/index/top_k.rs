//! TopKV2 and TopKAlong.

use crate::error::{Error, Result};
use crate::op::law::Trial;
use crate::op::{Order, Row};
use opsmith_macros::op;

/// The `k` largest elements along the last axis, in descending order, and their positions.
///
/// Among equal elements the lower positions are chosen, and come first. NaN ranks above infinity. With `sorted` off,
/// the order is unspecified. The last position of the axis must fit `index_type`.
///
/// ```
/// let (values, indices) = opsmith::top_k(&[3, 9, 4, 9], 3)?;
/// assert_eq!((values.as_slice(), indices.as_slice()), (&[9, 9, 4][..], &[1, 3, 2][..]));
/// # Ok::<(), opsmith::Error>(())
/// ```
#[op(name = "TopKV2", outputs(values, indices), dims(K = within_row(k, N)?), law = |trial| is_start_of_stable_sort(trial, true))]
pub fn top_k<T: Ordered, #[attr(index_type = i32)] I: Index>(
    input: Row<T, N>,
    #[host] k: i64,
    #[attr(default = true)] sorted: bool,
) -> (Row<T, K>, Row<I, K>) {
    input.first(K, Order::Largest)
}

/// The `k` largest elements along `axis`, or without `largest` the smallest, best first, and their positions.
///
/// A negative axis counts from the end. Among equal elements the lower positions are chosen, and come first. NaN comes
/// first in both orders, so `k = 1` agrees with ArgMax and ArgMin.
///
/// ```
/// let (values, indices) = opsmith::TopKAlong::new().largest(false).run(&[[3, 9], [4, 2]], 1, 0)?;
/// assert_eq!((values.as_slice(), indices.as_slice()), (&[3, 2][..], &[0, 1][..]));
/// # Ok::<(), opsmith::Error>(())
/// ```
#[op(
    name = "TopKAlong",
    outputs(values, indices),
    dims(K = within_row(k, N)?),
    law = |trial| is_start_of_stable_sort(trial, trial.flag("largest"))
)]
pub fn top_k_along<T: Ordered, #[attr(index_type = i64)] I: Index>(
    #[along(axis)] input: Row<T, N>,
    #[host] k: i64,
    #[host] axis: i64,
    #[attr(default = true)] largest: bool,
) -> (Row<T, K>, Row<I, K>) {
    input.first(K, if largest { Order::Largest } else { Order::Smallest })
}

fn within_row(k: i64, len: usize) -> Result<usize> {
    let count = usize::try_from(k).ok().filter(|&count| count <= len);
    count.ok_or_else(|| Error::invalid(format_args!("`k` must be in [0, {len}], the length of the axis, but is {k}")))
}

fn is_start_of_stable_sort(trial: &Trial, largest: bool) -> bool {
    let (row, sign) = (trial["input"].reals(), if largest { 1.0 } else { -1.0 });
    let mut order = Vec::from_iter(0..row.len());
    order.sort_by(|&a, &b| {
        (sign * row[b]).partial_cmp(&(sign * row[a])).unwrap_or(row[b].is_nan().cmp(&row[a].is_nan()))
    });
    let mut found = trial["values"].reals().into_iter().zip(trial["indices"].reals()).zip(order);
    found.all(|((value, index), at)| index as usize == at && value.to_bits() == row[at].to_bits())
}
