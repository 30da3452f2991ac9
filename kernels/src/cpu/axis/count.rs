//! Counts the elements of each row that are ahead of a chosen one.

use super::CpuPlan;
use crate::dtype::{Float, Key, Ordered, Ranking, Value};
use crate::error::Result;
use crate::op::LoopNest;
use crate::op::rows::{FewerAbove, ROW, RanksWithin, Ties};
use opsmith_macros::lanewise;

/// Stretches double in length. Each is counted in 32 bits, which vectorises twice as wide.
const FIRST_STRETCH: usize = 64;
const LONGEST_STRETCH: usize = 1 << 20;
const CHUNK: usize = 8;

#[lanewise]
impl FewerAbove {
    /// `ahead` counts for one row and target, or gives `None` to make the row false.
    fn decide<T: Ordered>(self, nest: &LoopNest<'_>, ahead: impl Fn(&[T], usize) -> Option<i64> + Sync) -> Result<()> {
        nest.each_run(2, 1, |run, spare: &mut Vec<T>| {
            let (plane, targets, mut output) = (run.input::<T>(ROW), run.indices(self.targets), run.output(0));
            for item in 0..run.items {
                let ahead = match usize::try_from(targets.get(item)) {
                    Ok(target) if target < plane.len() => ahead(plane.row_in(item, spare)?, target),
                    _ => None,
                };
                output.put(item, 0, ahead.is_some_and(|ahead| ahead < self.limit));
            }
            Ok(())
        })
    }
}

#[lanewise]
impl<T: Ordered> CpuPlan<T> for FewerAbove {
    fn run(self, nest: &LoopNest<'_>) -> Result<()> {
        let limit = self.limit;
        self.decide(nest, |row: &[T], target| {
            count_above(row, row[target].key::<true>(), limit, |x| x.is_finite_number())
        })
    }
}

#[lanewise]
impl<T: Float> CpuPlan<T> for RanksWithin {
    fn run(self, nest: &LoopNest<'_>) -> Result<()> {
        let [masked, nan] = [f64::NEG_INFINITY, f64::NAN].map(|x| T::from_value(Value::Float(x)).key::<true>());
        let limit = self.count.limit;
        self.count.decide(nest, |row: &[T], target| {
            let bar = row[target].key::<true>();
            // The elements before `split` win a tie. If that takes in the target, it has counted itself.
            let (split, itself) = match self.ties {
                Ties::Index => (target, 0),
                Ties::Optimistic => (0, 0),
                Ties::Pessimistic => (row.len(), 1),
            };
            let enough = limit.saturating_add(itself);
            let early = count_above(&row[..split], just_below(bar), enough, |x| x.key::<true>() != nan)?;
            let late = count_above(&row[split..], bar, enough.saturating_sub(early), |x| x.key::<true>() != nan)?;
            (bar != masked).then_some(early + late - itself)
        })
    }
}

/// No float has the lowest key, so this does not overflow.
#[lanewise]
fn just_below<K: Key>(key: K) -> K {
    key + K::from(-1)
}

/// `None` if an element is not valid. It stops at `enough`, since the row is then false whatever follows.
#[lanewise]
fn count_above<T: Ordered>(
    mut row: &[T],
    bar: <T::Ranking as Ranking>::Key,
    enough: i64,
    is_valid: impl Fn(T) -> bool,
) -> Option<i64> {
    if (CHUNK..FIRST_STRETCH).contains(&row.len()) {
        return count_in_chunks(row, bar, is_valid);
    }
    let (mut total, mut len) = (0, FIRST_STRETCH);
    while total < enough && !row.is_empty() {
        let stretch;
        ((stretch, row), len) = (row.split_at(len.min(row.len())), LONGEST_STRETCH.min(2 * len));
        let (mut above, mut valid) = (0_u32, 0_u32);
        for &element in stretch {
            above += u32::from(element.key::<true>() > bar);
            valid += u32::from(is_valid(element));
        }
        if (valid as usize) < stretch.len() {
            return None;
        }
        total += i64::from(above);
    }
    Some(total)
}

/// For a short row, whose time would go on the elements left over from whole registers. The last chunk overlaps.
#[lanewise]
fn count_in_chunks<T: Ordered>(
    row: &[T],
    bar: <T::Ranking as Ranking>::Key,
    is_valid: impl Fn(T) -> bool,
) -> Option<i64> {
    // One sum serves for both, as an invalid element counts for more than a whole row.
    let mut sums = [0_i32; CHUNK];
    for step in 0..row.len().div_ceil(CHUNK) {
        let from = (step * CHUNK).min(row.len() - CHUNK);
        let (chunk, seen) = (&row[from..][..CHUNK], (step * CHUNK - from) as i32);
        for way in 0..CHUNK {
            let counts = (chunk[way].key::<true>() > bar) & (way as i32 >= seen);
            sums[way] += i32::from(counts) + if is_valid(chunk[way]) { 0 } else { FIRST_STRETCH as i32 };
        }
    }
    let mut total = 0;
    for sum in sums {
        total += sum;
    }
    (total < FIRST_STRETCH as i32).then_some(total.into())
}
