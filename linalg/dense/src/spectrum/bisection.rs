//! Finds again, each to its own precision, the values that divide and conquer knows only beside the largest.
//!
//! Counting the negative pivots of a shifted tridiagonal matrix is exact for entries that are each off by a few ulps:
//! Barlow and Demmel, "Computing accurate eigensystems of scaled diagonally dominant matrices" (1990).

use crate::simd::vectorized;
use opsmith_rules::pivots::dwindled;

const LANES: usize = 8;

/// `values` ascend.
pub(crate) fn refine_eigenvalues(main: &[f64], off_diagonal: &[f64], values: &mut [f64]) {
    refine(main.len(), |i| (main[i], if i == 0 { 0.0 } else { off_diagonal[i - 1] }), values);
}

/// `values` descend. With their negatives, they are the eigenvalues of a tridiagonal matrix with a zero diagonal.
pub(crate) fn refine_singular_values(main: &[f64], above: &[f64], values: &mut [f64]) {
    let before = |i: usize| if i % 2 == 1 { main[i / 2] } else { (i / 2).checked_sub(1).map_or(0.0, |k| above[k]) };
    values.reverse();
    refine(2 * main.len(), |i| (0.0, before(i)), values);
    values.reverse();
}

/// `row` gives an entry of the diagonal and the one before it. `values` are the last eigenvalues of that matrix.
fn refine(order: usize, row: impl Fn(usize) -> (f64, f64), values: &mut [f64]) {
    let (count, skipped) = (values.len(), order - values.len());
    let bar = values[0].abs().max(values[count - 1].abs()) * dwindled(f64::EPSILON);
    let small = values.partition_point(|&value| value < -bar)..values.partition_point(|&value| value <= bar);
    let bracket = [if skipped > 0 { 0 } else { -(bar.to_bits() as i64) }, bar.to_bits() as i64];
    for first in small.clone().step_by(LANES) {
        let found = vectorized(
            #[inline(always)]
            || bisect(order, &row, skipped + first, bracket),
        );
        for (k, value) in (first..small.end).zip(found) {
            values[k] = if value.abs() <= 2.0 * f64::MIN_POSITIVE { 0.0 } else { value };
        }
    }
}

/// The eigenvalues from number `first` on. It halves the count of floats in a bracket, so 64 steps always suffice.
#[inline(always)]
fn bisect(order: usize, row: impl Fn(usize) -> (f64, f64), first: usize, bracket: [i64; 2]) -> [f64; LANES] {
    let float = |rank: i64| f64::from_bits(rank.unsigned_abs()).copysign(rank as f64);
    let mut brackets = [bracket; LANES];
    for _ in 0..i64::BITS {
        let middles = brackets.map(|[low, high]| low.midpoint(high));
        let (shifts, mut pivots, mut below) = (middles.map(float), [1.0_f64; LANES], [0; LANES]);
        for (diagonal, before) in (0..order).map(&row) {
            for lane in 0..LANES {
                let pivot = (diagonal - shifts[lane]) - before * (before / pivots[lane]);
                pivots[lane] = if pivot.abs() < f64::MIN_POSITIVE { -f64::MIN_POSITIVE } else { pivot };
                below[lane] += usize::from(pivots[lane] < 0.0);
            }
        }
        (0..LANES).for_each(|lane| brackets[lane][usize::from(below[lane] > first + lane)] = middles[lane]);
    }
    brackets.map(|[_, high]| float(high))
}
