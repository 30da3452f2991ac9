//! Exact similarities that expose eigenvalues and shrink the norm: Parlett and Reinsch, "Balancing a matrix for
//! calculation of eigenvalues and eigenvectors" (1969).

use std::ops::Range;

use faer::c64;

use super::Square;
use super::scalar::{ZERO, size};
use crate::scaling::{exponent, power_of_two};

/// Scaling may stop anywhere, and usually does after one or two passes.
const MOST_PASSES: usize = 100;

/// Element `(i, j)` of the balanced matrix is element `(order[i], order[j])` times `2^(shifts[j] - shifts[i])`.
pub(crate) struct Balance<'a> {
    pub order: &'a mut [usize],
    pub shifts: &'a mut [i32],
    /// Outside these rows and columns it is triangular, so the eigenvalues there are exact.
    pub coupled: Range<usize>,
}

impl<'a> Balance<'a> {
    pub fn new(order: &'a mut [usize], shifts: &'a mut [i32]) -> Self {
        Self { order, shifts, coupled: 0..0 }
    }

    pub fn apply(&mut self, a: &mut Square<c64>, with_scaling: bool) {
        self.order.iter_mut().enumerate().for_each(|(i, place)| *place = i);
        self.shifts.fill(0);
        self.isolate(a);
        for _ in 0..MOST_PASSES {
            if !with_scaling || !self.scale(a) {
                break;
            }
        }
    }

    /// Whether undoing it can magnify an error much: Watkins, "A case where balancing is harmful" (2006).
    pub fn may_harm(&self) -> bool {
        self.shifts.iter().max().zip(self.shifts.iter().min()).is_some_and(|(most, least)| most - least > 2)
    }

    /// Moves rows that are zero off the diagonal to the bottom, and such columns to the left.
    fn isolate(&mut self, a: &mut Square<c64>) {
        let (mut start, mut end) = (0, a.order());
        while let Some(i) = (start..end).rfind(|&i| (start..end).all(|j| i == j || a[(i, j)] == ZERO)) {
            end -= 1;
            self.exchange(a, i, end);
        }
        while let Some(j) = (start..end).find(|&j| (start..end).all(|i| i == j || a[(i, j)] == ZERO)) {
            self.exchange(a, start, j);
            start += 1;
        }
        self.coupled = start..end;
    }

    fn exchange(&mut self, a: &mut Square<c64>, first: usize, second: usize) {
        if first < second {
            self.order.swap(first, second);
            let (left, right) = a.two_columns(first, second);
            left.swap_with_slice(right);
            (0..a.order()).for_each(|j| a.column_mut(j).swap(first, second));
        }
    }

    /// Evens out each row with its column, and says whether anything changed. The norms count the diagonal, so that a
    /// nearly triangular matrix is left alone: James, Langou and Lowery, "On matrix balancing and eigenvector
    /// computation" (2014).
    fn scale(&mut self, a: &mut Square<c64>) -> bool {
        let (n, mut changed) = (a.order(), false);
        for k in 0..n {
            let (row, column) = (0..n).fold((0.0, 0.0), |sums, i| (sums.0 + size(a[(k, i)]), sums.1 + size(a[(i, k)])));
            let gap = exponent(row).zip(exponent(column)).map_or(0, |(row, column)| row - column);
            if gap.abs() >= 3 {
                let shift = (gap / 2).clamp(-1000, 1000);
                for i in (0..n).filter(|&i| i != k) {
                    a[(i, k)] *= power_of_two(shift);
                    a[(k, i)] *= power_of_two(-shift);
                }
                self.shifts[k] += shift;
                changed = true;
            }
        }
        changed
    }
}
