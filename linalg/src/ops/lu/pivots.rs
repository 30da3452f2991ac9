//! PermutationToPivots and PivotsToPermutation, between the row order that Lu gives and LAPACK's list of swaps.

use crate::ops::prelude::*;
use opsmith_kernels::Failure;
use opsmith_kernels::lane::{Const, Mask, require, select};

/// The swaps that put rows in the order `p`, as LAPACK lists them: step `k` swaps row `k` with row `pivots[k]`.
///
/// Rows count from 0. A vector that is not a permutation fails as out of range.
///
/// ```
/// assert_eq!(opsmith::linalg::permutation_to_pivots(&[2, 0, 1])?.as_slice(), [2, 2, 2]);
/// # Ok::<(), opsmith::Error>(())
/// ```
#[op(name = "PermutationToPivots", outputs(pivots), cost = 4 * N * N, law = swaps_give_the_order)]
pub fn permutation_to_pivots<T: Index>(#[sample(ranks)] p: Vector<T, N>) -> Checked<Vector<T, N>> {
    let mut order = Vector::<T, N>::from_fn(N, Const, |i, _| T::from(i as i64));
    let mut pivots = order.clone();
    for k in 0..N {
        for i in k + 1..N {
            let is_next = order[i].eq(p[k]);
            pivots[k] = select(is_next, T::from(i as i64), pivots[k]);
            order.swap_rows_if(is_next, k, i);
        }
        require(order[k].eq(p[k]), Failure::OutOfRange)?;
    }
    pivots
}

/// The order `p` in which LAPACK's swaps leave the rows: step `k` swaps row `k` with row `pivots[k]`.
///
/// Rows count from 0. A pivot that is not a row fails as out of range.
///
/// ```
/// assert_eq!(opsmith::linalg::pivots_to_permutation(&[2, 2, 2])?.as_slice(), [2, 0, 1]);
/// # Ok::<(), opsmith::Error>(())
/// ```
#[op(name = "PivotsToPermutation", outputs(p), cost = 4 * N * N, law = swaps_give_the_order)]
pub fn pivots_to_permutation<T: Index>(#[sample(ranks)] pivots: Vector<T, N>) -> Checked<Vector<T, N>> {
    let mut order = Vector::<T, N>::from_fn(N, Const, |i, _| T::from(i as i64));
    for k in 0..N {
        let mut is_a_row: Mask<T> = pivots[k].eq(T::from(k as i64));
        for i in (0..k).chain(k + 1..N) {
            let is_picked = pivots[k].eq(T::from(i as i64));
            order.swap_rows_if(is_picked, i.min(k), i.max(k));
            is_a_row = is_a_row | is_picked;
        }
        require(is_a_row, Failure::OutOfRange)?;
    }
    order
}

/// The place that each entry would have if they were sorted.
fn ranks(random: Grid) -> Grid {
    let entries = random.reals();
    random.map(|i, _, _| (0..entries.len()).filter(|&j| (entries[j], j) < (entries[i], i)).count() as f64)
}

fn swaps_give_the_order(trial: &Trial) -> bool {
    let pivots = trial["pivots"].reals();
    let mut order = Vec::from_iter((0..pivots.len()).map(|row| row as f64));
    pivots.iter().enumerate().for_each(|(k, &pivot)| order.swap(k, pivot as usize));
    order == trial["p"].reals()
}
