//! How nearly a number is an eigenvalue of a triangle, and for which vector.
//!
//! The step is one of inverse iteration on `(t - value)ᴴ (t - value)`. On `t - value` alone it would tend to an
//! eigenvector, whose residual can be far from the least: Ipsen, "Computing an eigenvector with inverse iteration"
//! (1997).

use std::ops::Range;

use super::scalar::{add_multiple, length, quotient, shrinking, size};
use super::square::Square;
use crate::number::c128;

/// `t - value`, in a block on the diagonal of the triangle `t`.
pub(crate) struct Shifted<'s, 'a> {
    pub t: &'s Square<'a, c128>,
    pub block: Range<usize>,
    pub value: c128,
    /// That of the block, roughly.
    pub norm: f64,
}

impl Shifted<'_, '_> {
    /// Turns `x` towards the unit vector that it shrinks most, and gives the length of its image.
    pub fn least_residual(&self, x: &mut [c128]) -> f64 {
        let down = shrinking(self.norm);
        let above = |j: usize| &self.t.column(self.block.start + j)[self.block.start..][..j];
        let pivot = |j: usize| {
            let gap = (self.t[(self.block.start + j, self.block.start + j)] - self.value) * down;
            if size(gap) < f64::EPSILON / 4.0 { (f64::EPSILON / 4.0).into() } else { gap }
        };
        for j in 0..x.len() {
            let known = above(j).iter().zip(&*x).map(|(t, x)| t.conj() * x).sum::<c128>();
            x[j] = quotient(x[j] - known * down, pivot(j).conj());
            confine(x, j);
        }
        normalize(x);
        let mut kept = 1.0;
        for j in (0..x.len()).rev() {
            x[j] = quotient(x[j], pivot(j));
            kept *= confine(x, j);
            let factor = x[j] * -down;
            add_multiple(&mut x[..j], factor, above(j));
        }
        kept / normalize(x) / down
    }

    /// Whether a change of `noise` can make the value an eigenvalue. `work` has room for a column.
    pub fn is_singular_within(&self, noise: f64, work: &mut [c128]) -> bool {
        let x = &mut work[..self.block.len()];
        fill_irregularly(x);
        self.least_residual(x) <= noise
    }
}

/// A start to which no structure makes a vector orthogonal.
pub(crate) fn fill_irregularly(x: &mut [c128]) {
    x.iter_mut().enumerate().for_each(|(i, x)| *x = c128::cis((i * i) as f64));
}

/// Shrinks `x` until its element `j` is at most 1, so that nothing overflows, and gives the factor.
fn confine(x: &mut [c128], j: usize) -> f64 {
    let shrink = size(x[j]).max(1.0).recip();
    if shrink < 1.0 {
        x.iter_mut().for_each(|x| *x *= shrink);
    }
    shrink
}

/// Gives the length that it had.
fn normalize(x: &mut [c128]) -> f64 {
    let norm = length(x);
    x.iter_mut().for_each(|x| *x /= norm);
    norm
}
