//! Tells a singular matrix from the pivots of LU, which rounding seldom leaves at exactly zero.
//!
//! A pivot is *lost* if it is smaller than the rounding error of the sum that made it. When a row or column depends on
//! earlier ones, the rest of it is lost too, and then its terms in that sum are all error. Pivots that dwindle step by
//! step, as a Hilbert matrix's do, mean ill conditioning and not dependence, so none after a dwindled one counts.

use super::LuFactors;
use super::prelude::*;
use opsmith_rules::pivots::{LOST_WEIGHT, dwindled, entry_allowance, pivot_allowance};

/// A lost pivot is under this many ε of the entries above it.
const DOUBTFUL: f64 = 1024.0;

#[lanewise]
impl<T: Field, N: Dim> LuFactors<T, N> {
    pub(super) fn has_lost_pivot(&self) -> Mask<T> {
        let (a, mut any_doubtful) = (&self.packed, Mask::<T>::from(false));
        unrolled(a.dims().0, |k| any_doubtful = any_doubtful | is_doubtful(k, |p| a[(p, k)].abs1()));
        if !any_doubtful.rarely() {
            return any_doubtful;
        }
        first_small_pivot_is_lost(self.settled(a.map(|entry| entry.abs1())).entries(), a.order())
    }
}

/// `column` gives the sizes in column `k` of `U`.
#[lanewise]
fn is_doubtful<R: Float>(k: usize, column: impl Fn(usize) -> R) -> R::Mask {
    if k == 0 {
        return false.into();
    }
    let mut above = column(0);
    for p in 1..k {
        above += column(p);
    }
    column(k).lt(above * (DOUBTFUL * R::EPSILON))
}

/// It takes the sizes of the entries by rows, so that one copy serves every order.
#[lanewise]
fn first_small_pivot_is_lost<R: Float>(sizes: &[R], n: usize) -> R::Mask {
    let size = |i: usize, j: usize| sizes[i * n + j];
    // The error of an entry, if the terms before `sound` are each off by `allowance`, and the others are lost.
    let error = |(i, j): (usize, usize), sound: R, allowance: f64| {
        let mut sum = R::zero();
        for p in 0..i.min(j) {
            let weight = select::<R>(sound.gt((p as f64).into()), allowance.into(), LOST_WEIGHT.into());
            sum = (weight * size(i, p)).mul_add(size(p, j), sum);
        }
        sum
    };
    apart::<R, _>(|| {
        let (mut is_lost, mut has_dwindled) = (R::Mask::from(false), R::Mask::from(false));
        for k in 1..n {
            let (pivot, is_doubtful) = (size(k, k), is_doubtful(k, |p| size(p, k)) & !has_dwindled);
            if is_doubtful.maybe() {
                let (mut in_row, mut in_column, allowance) = (R::zero(), R::zero(), entry_allowance(R::EPSILON, n));
                for j in 0..k {
                    let (across, past) = (size(k, j) * size(j, j), R::from((j + 1) as f64));
                    in_row = select::<R>(across.gt(error((k, j), in_row, allowance)), past, in_row);
                    in_column = select::<R>(size(j, k).gt(error((j, k), in_column, allowance)), past, in_column);
                }
                let noise = error((k, k), in_row.min(in_column), pivot_allowance(R::EPSILON, n, k));
                is_lost = is_lost | (is_doubtful & pivot.lt(noise));
            }
            has_dwindled = has_dwindled | pivot.lt(error((k, k), (k as f64).into(), dwindled(R::EPSILON)));
        }
        is_lost
    })
}
