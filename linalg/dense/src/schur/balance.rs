//! Exact similarities that expose eigenvalues and shrink the norm: Parlett and Reinsch, "Balancing a matrix for
//! calculation of eigenvalues and eigenvectors" (1969).

use std::ops::Range;

use super::blocks::Blocks;
use super::scalar::{ZERO, size};
use super::square::Square;
use crate::number::{Number, c128};
use crate::scaling::{exponent, power_of_two};

/// Scaling may stop anywhere, and usually does after one or two passes.
const MOST_PASSES: usize = 100;
/// Scaling a block must not take the elements beside it past this exponent.
const MOST_EXPONENT: i32 = 900;
/// A block is graded if one row and its column outweigh another pair by this much.
const GRADED_RATIO: f64 = 1024.0;
/// Another row leads it only if that is this much heavier.
const LEAST_GAIN: f64 = 16.0;

/// Element `(i, j)` of the balanced matrix is element `(order[i], order[j])` times `2^(shifts[j] - shifts[i])`.
pub(crate) struct Balance<'a> {
    pub blocks: Blocks<'a>,
    pub shifts: &'a mut [i32],
    /// Whether small eigenvalues may hang on elements that are lost in rounding the large ones.
    pub is_graded: bool,
}

impl<'a> Balance<'a> {
    pub fn new(blocks: Blocks<'a>, shifts: &'a mut [i32]) -> Self {
        Self { blocks, shifts, is_graded: false }
    }

    pub fn apply<'s>(&mut self, a: &mut Square<'s, c128>, spare: &mut Square<'s, c128>, with_scaling: bool) {
        self.blocks.find(a);
        if !self.blocks.order.is_sorted() {
            spare.fill_with(|i, j| a[(self.blocks.order[i], self.blocks.order[j])]);
            std::mem::swap(a, spare);
        }
        self.shifts.fill(0);
        self.is_graded = false;
        for index in 0..self.blocks.count() {
            let block = self.blocks.get(index);
            for _ in 0..MOST_PASSES {
                if !with_scaling || !self.scale(a, &block) {
                    break;
                }
            }
            self.lead_with_the_heaviest(a, &block);
        }
    }

    /// The row or column of the caller's matrix that is at `k`, and its shift.
    pub fn source(&self, k: usize) -> (usize, i32) {
        (self.blocks.order[k], self.shifts[k])
    }

    /// Whether undoing it can magnify an error much: Watkins, "A case where balancing is harmful" (2006).
    pub fn may_harm(&self) -> bool {
        self.shifts.iter().max().zip(self.shifts.iter().min()).is_some_and(|(most, least)| most - least > 2)
    }

    /// Evens out each row with its column, and says whether anything changed. The norms count the diagonal, so that a
    /// nearly triangular matrix is left alone: James, Langou and Lowery, "On matrix balancing and eigenvector
    /// computation" (2014).
    fn scale(&mut self, a: &mut Square<c128>, block: &Range<usize>) -> bool {
        let (n, mut changed) = (a.order(), false);
        for k in block.clone() {
            let (row, column) = weights(a, block, k);
            let gap = exponent(row).zip(exponent(column)).map_or(0, |(row, column)| row - column);
            if gap.abs() < 2 {
                continue;
            }
            let room = |largest: f64| (MOST_EXPONENT - exponent(largest).unwrap_or(0).max(0)).max(0);
            let after = (block.end..n).map(|j| a[(k, j)].magnitude()).fold(0.0, f64::max);
            let shift = (gap / 2).clamp(-room(after), room(c128::largest_part(&a.column(k)[..block.start])));
            for i in (0..n).filter(|&i| i != k) {
                a[(i, k)] *= power_of_two(shift);
                a[(k, i)] *= power_of_two(-shift);
            }
            self.shifts[k] += shift;
            changed |= shift != 0;
        }
        changed
    }

    /// QR iteration keeps the small eigenvalues of a matrix that is graded downwards. The first row is ours to choose,
    /// and the Hessenberg reduction orders the others.
    fn lead_with_the_heaviest(&mut self, a: &mut Square<c128>, block: &Range<usize>) {
        let weight = |k: usize| {
            let (row, column) = weights(a, block, k);
            row + column
        };
        let (mut heaviest, mut most, mut second, mut least) = (block.start, 0.0, 0.0_f64, f64::INFINITY);
        for (k, own) in block.clone().map(|k| (k, weight(k))) {
            (second, least) = (second.max(own.min(most)), least.min(own));
            if own > most {
                (heaviest, most) = (k, own);
            }
        }
        if most <= GRADED_RATIO * least {
            return;
        }
        self.is_graded = true;
        // A new start would undo a Hessenberg form, and mix the other heavy rows into light ones. Only a tridiagonal
        // matrix has that form from its other end too.
        let is_empty = |rows: Range<usize>, j: usize| rows.into_iter().all(|i| a[(i, j)] == ZERO);
        if second > GRADED_RATIO * least && block.clone().all(|j| is_empty(j + 2..block.end, j)) {
            let is_tridiagonal = block.clone().all(|j| is_empty(block.start..j.saturating_sub(1), j));
            heaviest = if is_tridiagonal { block.end - 1 } else { block.start };
        }
        if weight(heaviest) > LEAST_GAIN * weight(block.start) {
            a.exchange(block.start, heaviest);
            self.blocks.order.swap(block.start, heaviest);
            self.shifts.swap(block.start, heaviest);
        }
    }
}

/// The sizes of row `k` and of column `k` within their block.
fn weights(a: &Square<c128>, block: &Range<usize>, k: usize) -> (f64, f64) {
    block.clone().fold((0.0, 0.0), |sums, i| (sums.0 + size(a[(k, i)]), sums.1 + size(a[(i, k)])))
}
