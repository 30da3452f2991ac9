//! Tells a singular matrix from its LU factors, by the rules of [`pivots`](crate::pivots).

use crate::lu::Lu;
use crate::number::Number;
use opsmith_rules::pivots::{LOST_WEIGHT, dwindled, entry_allowance, pivot_allowance};

impl<T: Number> Lu<'_, T> {
    /// Whether the first pivot that is small beside its own terms is nothing but their rounding error.
    pub fn has_lost_pivot(&self) -> bool {
        let (n, mut largest) = (self.swaps.len(), 0.0_f64);
        let is_doubtful = |pivot: T| {
            largest = largest.max(pivot.magnitude());
            pivot.magnitude() < largest * T::EPSILON.sqrt()
        };
        if !self.pivots().any(is_doubtful) {
            return false;
        }
        let upper = |i: usize, j: usize| size(self.panels.entry(i, j));
        let Some(k) = (1..n).find(|&k| upper(k, k) < self.error((k, k), k, dwindled(T::EPSILON))) else { return false };

        let (mut in_row, mut in_column, allowance) = (0, 0, entry_allowance(T::EPSILON, n));
        for j in 0..k {
            let multiplier = self.multipliers(k, j + 1).next().map_or(0.0, |(_, multiplier)| multiplier);
            if multiplier * upper(j, j) > self.error((k, j), in_row, allowance) {
                in_row = j + 1;
            }
            if upper(j, k) > self.error((j, k), in_column, allowance) {
                in_column = j + 1;
            }
        }
        upper(k, k) < self.error((k, k), in_row.min(in_column), pivot_allowance(T::EPSILON, n, k))
    }

    /// The error of an entry, if the terms before `sound` are each off by `allowance`, and the others are lost.
    fn error(&self, (i, j): (usize, usize), sound: usize, allowance: f64) -> f64 {
        let weight = |p: usize| if p < sound { allowance } else { LOST_WEIGHT };
        self.multipliers(i, i.min(j))
            .map(|(p, multiplier)| weight(p) * multiplier * size(self.panels.entry(p, j)))
            .sum()
    }

    /// The sizes of the first `count` entries in row `i` of `L`, last first, each with its column.
    fn multipliers(&self, i: usize, count: usize) -> impl Iterator<Item = (usize, f64)> {
        let mut row = i;
        self.panels.blocks().rev().flat_map(move |(cols, panel)| {
            let own = row;
            // Earlier panels lack these exchanges.
            for step in cols.clone().rev() {
                row = if row == step {
                    self.swaps[step]
                } else if row == self.swaps[step] {
                    step
                } else {
                    row
                };
            }
            (cols.start..cols.end.min(count)).rev().map(move |p| (p, size(panel[(own, p - cols.start)])))
        })
    }
}

fn size<T: Number>(x: T) -> f64 {
    x.widen().l1_norm()
}
