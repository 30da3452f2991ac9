//! Carries out the plans of axis ops, each with the loop that suits the layout.

mod best;
mod count;
mod floats;
mod plane;
pub(super) mod reduce;
mod search;
mod short;
mod top;

use crate::dtype::Element;
use crate::error::{Error, Result};
use crate::op::LoopNest;
use crate::op::rows::{Gather, Plan, ROW};

#[diagnostic::on_unimplemented(message = "the body of an axis op must end in a method of `Row`, not `{Self}`")]
pub trait CpuPlan<D>: Plan<D> {
    /// Writes all of the outputs that it `Gives`.
    fn run(self, nest: &LoopNest<'_>) -> Result<()>;
}

impl<D: Element, T, K, S: AsRef<[usize]>> CpuPlan<D> for Gather<T, K, S> {
    fn run(self, nest: &LoopNest<'_>) -> Result<()> {
        let sources = self.sources(nest)?;
        nest.each_run(2, 1, |run, (): &mut ()| {
            let (plane, mut output) = (run.input::<D>(ROW), run.output(0));
            for item in 0..run.items {
                sources.iter().enumerate().for_each(|(to, &from)| output.put(item, to, plane.get(item, from)));
            }
            Ok(())
        })
    }
}

/// Lengthens per-thread scratch, or says that it cannot.
fn grow<T: Clone>(scratch: &mut Vec<T>, len: usize, filler: T) -> Result<&mut [T]> {
    if let Some(more @ 1..) = len.checked_sub(scratch.len()) {
        let too_large = |_| Error::exhausted(format_args!("cannot allocate scratch for {len} elements"));
        scratch.try_reserve(more).map_err(too_large)?;
        scratch.resize(len, filler);
    }
    Ok(&mut scratch[..len])
}
