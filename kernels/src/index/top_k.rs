//! TopKV2.

use crate::driver::axis::{Order, Row};
use crate::error::{Error, Result};
use crate::law::Trial;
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
#[op(name = "TopKV2", outputs(values, indices), dims(K = within_row(k, N)?), law = is_start_of_stable_sort)]
pub fn top_k<T: Ordered, #[attr(index_type = i32)] I: Index>(
    input: Row<T, N>,
    #[host] k: i64,
    #[attr(default = true)] sorted: bool,
) -> (Row<T, K>, Row<I, K>) {
    input.first(K, Order::Largest)
}

fn within_row(k: i64, len: usize) -> Result<usize> {
    let count = usize::try_from(k).ok().filter(|&count| count <= len);
    count.ok_or_else(|| {
        Error::invalid(format_args!("`k` must be in [0, {len}], the length of the last axis, but is {k}"))
    })
}

fn is_start_of_stable_sort(trial: &Trial) -> bool {
    let row = trial["input"].reals();
    let mut order = Vec::from_iter(0..row.len());
    order.sort_by(|&a, &b| row[b].partial_cmp(&row[a]).unwrap_or(row[b].is_nan().cmp(&row[a].is_nan())));
    let mut found = trial["values"].reals().into_iter().zip(trial["indices"].reals()).zip(order);
    found.all(|((value, index), at)| index as usize == at && value.to_bits() == row[at].to_bits())
}
