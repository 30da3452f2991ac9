//! Runs calls on CUDA: a graph is printed as C++, and an axis plan fills in a template. NVRTC compiles either.

mod axis;
mod copy;
mod job;
mod queue;
mod tiles;
mod traced;

pub use job::Job;
pub use opsmith_gpu::cuda as gpu;

use crate::codegen::Template;
use crate::error::Result;
use crate::op::{Accelerator, Backend, LoopNest, RowPlan, TracedBody, Which};
use crate::tensor::Queue;
use gpu::{Gpu, Stream};
use job::{THREADS, covering};
use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::Ordering;

/// A kernel in which threads share each item, for those that are too large for a thread each. A spec lists it as native.
pub struct Cooperative {
    takes: fn(&LoopNest<'_>) -> bool,
    run: fn(Job<'_>) -> Result<()>,
}

impl Cooperative {
    /// # Safety
    /// The templates that `run` launches write all the outputs of each item that does not fail, and stay within the
    /// call's items and their own scratch.
    pub const unsafe fn new(takes: fn(&LoopNest<'_>) -> bool, run: fn(Job<'_>) -> Result<()>) -> Self {
        Self { takes, run }
    }

    /// The op's, if that takes the call.
    fn of(nest: &LoopNest<'_>) -> Option<&'static Self> {
        let mut native = nest.launch.arguments.spec.native.iter();
        native.find_map(|&kernel| (kernel as &dyn Any).downcast_ref::<Self>()).filter(|kernel| (kernel.takes)(nest))
    }
}

/// Whether a call that finds no kernel would succeed. A graph cannot capture a round trip.
pub fn may_go_through_host(nest: &LoopNest<'_>) -> bool {
    !nest.launch.context.is_strict && Job::of(nest).is_none_or(|job| !job.is_captured())
}

#[derive(Debug)]
pub(crate) struct CudaBackend;

impl Backend for CudaBackend {
    fn name(&self) -> &'static str {
        "CUDA"
    }

    fn is_native(&self, nest: &LoopNest<'_>) -> bool {
        Cooperative::of(nest).is_some()
    }

    fn run_body(&self, nest: &mut LoopNest<'_>, body: &TracedBody<'_>) -> Result<()> {
        match Cooperative::of(nest) {
            Some(kernel) => {
                nest.launch.report.native.store(true, Ordering::Relaxed);
                Job::of(nest).map_or(Ok(()), kernel.run)
            }
            None => traced::run_body(nest, body),
        }
    }

    fn run_rows(&self, nest: &LoopNest<'_>, plan: RowPlan<'_>) -> Result<()> {
        Job::of(nest).map_or(Ok(()), |job| axis::run(job, plan))
    }
}

impl Accelerator for CudaBackend {
    fn device_count(&self) -> Result<u32> {
        Ok(gpu::device_count()?)
    }

    unsafe fn open(&self, ordinal: u32, which: Which) -> Result<Arc<dyn Queue>> {
        let gpu = Gpu::open(ordinal)?;
        Ok(Arc::new(match which {
            Which::Default => Stream::legacy(gpu),
            Which::New => Stream::new(gpu)?,
            // SAFETY: the caller's promise.
            Which::Borrowed(handle) => unsafe { Stream::from_raw(gpu, handle) },
        }))
    }

    fn blank_failed(&self, nest: &LoopNest<'_>) -> Result<()> {
        static BLANK: Template = Template { name: "blank", sources: &[include_str!("source/blank.cu")] };
        let constants = [("THREADS", THREADS as i64), ("FIRST_OUTPUT", nest.launch.arguments.inputs.len() as i64)];
        Job::of(nest).map_or(Ok(()), |job| job.run(&BLANK, &constants, covering(nest.count), &[]))
    }
}
