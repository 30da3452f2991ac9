//! Merges each row into one number.

use super::CpuPlan;
use crate::dtype::{self, Value};
use crate::error::Result;
use crate::lane::pairwise::Pairwise;
use crate::lane::{Float, State};
use crate::op::LoopNest;
use crate::op::rows::{ROW, Reduce};
use opsmith_macros::lanewise;

/// Partial results kept side by side, which the compiler can put in vector registers.
const WAYS: usize = 16;
/// Elements merged before their result joins the others, pairwise, so that rounding errors do not grow with the row.
const STRETCH: usize = 64 * WAYS;

impl<D: dtype::Float, T: Float, S: State + Copy, Lift, Merge, Finish> CpuPlan<D> for Reduce<T, S, Lift, Merge, Finish>
where
    Lift: Fn(T) -> S + Sync,
    Merge: Fn(S, S) -> S + Sync,
    Finish: Fn(S) -> T + Sync,
{
    #[inline(always)]
    fn run(self, nest: &LoopNest<'_>) -> Result<()> {
        reduce::<D, T, S>(nest, self.start, self.lift, self.merge, self.finish)
    }
}

#[lanewise]
pub(in crate::cpu) fn reduce<D: dtype::Element, T: Float, S: Copy + Sync>(
    nest: &LoopNest<'_>,
    start: S,
    lift: impl Fn(T) -> S + Sync,
    merge: impl Fn(S, S) -> S + Sync,
    finish: impl Fn(S) -> T + Sync,
) -> Result<()> {
    #[expect(clippy::redundant_closure, reason = "`&merge` is called through a shim, which may stay out of line")]
    let merge = |a, b| merge(a, b);
    nest.each_run(8, 1, |run, spare: &mut Vec<D>| {
        let (plane, mut output) = (run.input::<D>(ROW), run.output(0));
        for item in 0..run.items {
            let (mut earlier, mut subtotal) = (Pairwise::default(), start);
            for first in (0..plane.len()).step_by(STRETCH) {
                if first > 0 {
                    earlier.push(std::mem::replace(&mut subtotal, start), merge);
                }
                let stretch = plane.part(item..item + 1, first..plane.len().min(first + STRETCH));
                let (chunks, rest) = stretch.row_in(0, spare)?.as_chunks::<WAYS>();
                let mut partials = [start; WAYS];
                for chunk in chunks {
                    for way in 0..WAYS {
                        partials[way] = merge(partials[way], lift(T::constant(chunk[way].to_value())));
                    }
                }
                for &partial in &partials[..if chunks.is_empty() { 0 } else { WAYS }] {
                    subtotal = merge(subtotal, partial);
                }
                for element in rest {
                    subtotal = merge(subtotal, lift(T::constant(element.to_value())));
                }
            }
            let total = earlier.total(subtotal, merge);
            output.put(item, 0, D::from_value(Value::Float(finish(total).item(0))));
        }
        Ok(())
    })
}
