//! Merges each row into one number.

use super::Plan;
use crate::cuda::{job::Job, trace};
use crate::driver::Walk;
use crate::dtype::{self, Value};
use crate::error::Result;
use crate::lane::pairwise::Pairwise;
use crate::lane::{Float, State};
use opsmith_macros::lanewise;
use std::marker::PhantomData;

/// Partial results kept side by side, which the compiler can put in vector registers.
const WAYS: usize = 16;
/// Elements merged before their result joins the others, pairwise, so that rounding errors do not grow with the row.
const STRETCH: usize = 64 * WAYS;

pub struct Reduce<T, S, Lift, Merge, Finish> {
    pub(super) slot: usize,
    pub(super) start: S,
    pub(super) lift: Lift,
    pub(super) merge: Merge,
    pub(super) finish: Finish,
    pub(super) marker: PhantomData<T>,
}

#[lanewise]
impl<D, T, S, Lift, Merge, Finish> Plan<D> for Reduce<T, S, Lift, Merge, Finish>
where
    D: dtype::Float,
    T: Float,
    S: State + Copy,
    Lift: Fn(T) -> S + Sync,
    Merge: Fn(S, S) -> S + Sync,
    Finish: Fn(S) -> T + Sync,
{
    type Gives = T;

    fn run(self, walk: &Walk<'_>) -> Result<()> {
        let Self { slot, start, lift, merge, finish, .. } = self;
        #[expect(clippy::redundant_closure, reason = "`&merge` is called through a shim, which may stay out of line")]
        let merge = |a, b| merge(a, b);
        walk.each_run(8, 1, |run, spare: &mut Vec<D>| {
            let (plane, mut output) = (run.input::<D>(slot), run.output(0));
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

    fn run_on_device(self, job: Job<'_>) -> Result<()> {
        trace::reduce::run(job, self.start, self.lift, self.merge, self.finish)
    }
}
