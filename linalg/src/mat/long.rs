//! Sums that do not drift, however many terms they have.
//!
//! Up to [`SHORT_SUM`] terms are added in order, and the rest pairwise in blocks. That depends only on their number, so
//! the bits are the same for constant and run-time dimensions, and in a trace.

use opsmith_kernels::__private::{BLOCK, Pairwise, SHORT_SUM, held};
use opsmith_kernels::lane::{Dim, Field, Float, Ring, select};
use opsmith_macros::lanewise;
use std::ops::Range;

/// Whether a sum over a matrix with these dimensions may have more than [`SHORT_SUM`] terms.
pub(crate) const fn may_be_long<R: Dim, C: Dim>() -> bool {
    !matches!((R::FIXED, C::FIXED), (Some(rows), Some(cols)) if rows * cols <= SHORT_SUM)
}

/// Folds `terms` into `start`. They are no more than the entries of a matrix with the dimensions given.
#[lanewise]
pub(crate) fn long_sum<R: Dim, C: Dim, T: Ring>(
    _: (R, C),
    mut start: T,
    terms: Range<usize>,
    add_term: impl Fn(usize, T) -> T,
) -> T {
    if const { may_be_long::<R, C>() } {
        return in_blocks(start, T::zero(), terms, add_term, |a, b| a + b);
    }
    for term in terms {
        start = add_term(term, start);
    }
    start
}

/// The same for several sums side by side, which `add` adds.
#[lanewise]
pub(crate) fn in_blocks<S: Copy>(
    start: S,
    zero: S,
    terms: Range<usize>,
    add_term: impl Fn(usize, S) -> S,
    add: impl Fn(S, S) -> S + Copy,
) -> S {
    let (mut blocks, mut sum) = (Pairwise::default(), start);
    let mut block = terms.start..terms.end.min(terms.start + SHORT_SUM);
    loop {
        for term in block.clone() {
            sum = add_term(term, sum);
        }
        if block.end == terms.end {
            return blocks.total(sum, add);
        }
        blocks.push(std::mem::replace(&mut sum, zero), add);
        block = block.end..terms.end.min(block.end + BLOCK);
    }
}

/// `left * right`, each stored by rows, where `inner` is long. It stays out of line, so that all products share it.
#[lanewise]
pub(super) fn long_product<T: Ring>(product: &mut [T], left: &[T], right: &[T], inner: usize) {
    T::Real::outlined(move || {
        let (cols, zeros) = (right.len() / inner, (T::zero(), T::zero(), T::zero(), T::zero()));
        for (i, left) in left.chunks(inner).enumerate() {
            // Four sums run side by side. Any past the last column repeat it.
            for first in (0..cols).step_by(4) {
                let [p, q, r, s] =
                    [first, (first + 1).min(cols - 1), (first + 2).min(cols - 1), (first + 3).min(cols - 1)];
                let add_term = |k: usize, (a, b, c, d)| {
                    let (x, row) = (left[k], &right[k * cols..][..cols]);
                    (x.mul_add(row[p], a), x.mul_add(row[q], b), x.mul_add(row[r], c), x.mul_add(row[s], d))
                };
                let row = &mut product[i * cols..][..cols];
                (row[p], row[q], row[r], row[s]) =
                    in_blocks(zeros, zeros, 0..inner, add_term, |x, y| (x.0 + y.0, x.1 + y.1, x.2 + y.2, x.3 + y.3));
            }
        }
    });
}

/// `a + b`, and what rounding took from it if it is finite (Knuth).
#[lanewise]
pub(super) fn two_sum<T: Field>(a: T, b: T) -> (T, T) {
    let sum = a + b;
    let of_b = sum - a;
    let lost = (a - (sum - of_b)) + (b - of_b);
    (sum, held(select::<T>(lost.is_finite(), lost, T::zero())))
}
