//! Counts the elements of each row that are above a chosen one.

use super::Plan;
use crate::driver::Walk;
use crate::dtype::Ordered;
use crate::error::Result;
use opsmith_macros::lanewise;

pub struct FewerAbove {
    pub(super) slot: usize,
    pub(super) targets: usize,
    pub(super) limit: i64,
}

#[lanewise]
impl<T: Ordered> Plan<T> for FewerAbove {
    type Gives = bool;

    fn run(self, walk: &Walk<'_>) -> Result<()> {
        walk.each_run(2, 1, |run, spare: &mut Vec<T>| {
            let (plane, mut output) = (run.input::<T>(self.slot), run.output(0));
            for item in 0..run.items {
                let above = match usize::try_from(run.index(self.targets, item)) {
                    Ok(target) if target < plane.len() => count_above(plane.row_in(item, spare)?, target),
                    _ => None,
                };
                output.put(item, 0, above.is_some_and(|above| above < self.limit));
            }
            Ok(())
        })
    }
}

/// `None` if any element is not finite.
#[lanewise]
fn count_above<T: Ordered>(row: &[T], target: usize) -> Option<i64> {
    let (bar, mut total) = (row[target].key::<true>(), 0);
    for chunk in row.chunks(1 << 20) {
        let (mut above, mut finite) = (0_u32, 0_u32);
        for element in chunk {
            above += u32::from(element.key::<true>() > bar);
            finite += u32::from(element.is_finite_number());
        }
        if (finite as usize) < chunk.len() {
            return None;
        }
        total += i64::from(above);
    }
    Some(total)
}
