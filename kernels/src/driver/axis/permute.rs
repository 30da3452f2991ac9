//! Rearranges the elements of each row.

use super::{Plan, Row};
use crate::cuda::{axis, job::Job};
use crate::driver::Walk;
use crate::dtype::Element;
use crate::error::{Result, ensure};
use std::marker::PhantomData;

pub struct Gather<T, K, S> {
    pub(super) slot: usize,
    pub(super) sources: S,
    pub(super) marker: PhantomData<(T, K)>,
}

impl<T, K, S: AsRef<[usize]>> Gather<T, K, S> {
    /// The list that is checked is the one that is used, since `as_ref` may give another each time.
    fn sources(&self, walk: &Walk<'_>) -> Result<&[usize]> {
        let (sources, len) = (self.sources.as_ref(), walk.row_len(self.slot));
        ensure!(sources.iter().all(|&source| source < len), "the positions {sources:?} are not all below {len}");
        let (given, wanted) = (sources.len(), walk.row_len(walk.ports.len() - 1));
        ensure!(given == wanted, "`gather` has {given} positions for a result of {wanted} elements");
        Ok(sources)
    }
}

impl<D: Element, T, K, S: AsRef<[usize]>> Plan<D> for Gather<T, K, S> {
    type Gives = Row<T, K>;

    fn run(self, walk: &Walk<'_>) -> Result<()> {
        let (slot, sources) = (self.slot, self.sources(walk)?);
        walk.each_run(2, 1, |run, (): &mut ()| {
            let (plane, mut output) = (run.input::<D>(slot), run.output(0));
            for item in 0..run.items {
                sources.iter().enumerate().for_each(|(to, &from)| output.put(item, to, plane.get(item, from)));
            }
            Ok(())
        })
    }

    fn run_on_device(self, job: Job<'_>) -> Result<()> {
        axis::gather(job, self.sources(job.walk)?)
    }
}
