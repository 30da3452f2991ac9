//! Runs calls on OpenCL: a graph is printed as C, and an axis plan fills in a template. The driver compiles either.

mod copy;
mod job;
mod queue;
mod traced;

use super::DeviceInfo;
use crate::codegen::Template;
use crate::codegen::axis::{self, ORDER};
use crate::codegen::launcher::{BUFFERS, Launcher};
use crate::device::OpenCl;
use crate::dtype::DType;
use crate::error::Result;
use crate::op::{Accelerator, Backend, LoopNest, RowPlan, TracedBody, Which};
use crate::tensor::Queue;
use job::Job;
use opsmith_gpu::opencl::{self as driver, Device};
use std::sync::Arc;

const TASK: &str = include_str!("source/task.h");
const ROWS: &str = include_str!("source/rows.cl");
/// The most entries of a top-k that one thread keeps.
const DEEPEST: usize = 32;

static FIRST: Template = Template { name: "first", sources: &[TASK, ORDER, include_str!("source/first.h"), ROWS] };
static COUNT: Template = Template { name: "count", sources: &[TASK, ORDER, include_str!("source/count.h"), ROWS] };
static TOP: Template = Template { name: "top", sources: &[TASK, ORDER, include_str!("source/top.cl")] };
static BLANK: Template = Template { name: "blank", sources: &[include_str!("source/blank.cl")] };

pub(super) fn devices() -> Result<Vec<DeviceInfo>> {
    let described = (0..).zip(driver::devices()?).map(|(ordinal, info)| DeviceInfo {
        device: OpenCl(ordinal),
        name: info.name.clone(),
        is_gpu: info.is_gpu,
        has_f64: info.has_f64,
        has_cpu_bits: info.has_subnormals && info.rounds_correctly,
    });
    Ok(described.collect())
}

#[derive(Debug)]
pub(super) struct OpenClBackend;

impl Backend for OpenClBackend {
    fn name(&self) -> &'static str {
        "OpenCL"
    }

    fn run_body(&self, nest: &mut LoopNest<'_>, body: &TracedBody<'_>) -> Result<()> {
        traced::run_body(nest, body)
    }

    fn run_rows(&self, nest: &LoopNest<'_>, plan: RowPlan<'_>) -> Result<()> {
        let Some(job) = Job::of(nest, &[])? else { return Ok(()) };
        match plan {
            RowPlan::First(keys) => axis::first(&job, &FIRST, keys),
            RowPlan::Top(keys, count) if count > DEEPEST => axis::top_by_sorting(&job, keys),
            RowPlan::Top(keys, count) => axis::top_by_lists(&job, &TOP, keys, count, [1, DEEPEST]),
            RowPlan::Count { keys, targets, limit, ties } => axis::count(&job, &COUNT, keys, targets, limit, ties),
            RowPlan::Gather(sources) => axis::gather(&job, sources),
            RowPlan::Reduce { fields, width, trace } => traced::reduce(job, fields, width, trace),
        }
    }
}

impl Accelerator for OpenClBackend {
    fn device_count(&self) -> Result<u32> {
        Ok(driver::devices()?.len() as u32)
    }

    #[cfg(feature = "conformance")]
    fn compiles_slowly(&self) -> bool {
        true
    }

    #[expect(unsafe_code)]
    unsafe fn open(&self, ordinal: u32, which: Which) -> Result<Arc<dyn Queue>> {
        Ok(Arc::new(queue::InOrder(match which {
            Which::Default | Which::New => Device::open(ordinal)?,
            // SAFETY: the caller's promise.
            Which::Borrowed(handle) => unsafe { Device::join(ordinal, handle) }?,
        })))
    }

    fn blank_failed(&self, nest: &LoopNest<'_>) -> Result<()> {
        let Some(job) = Job::of(nest, &[])? else { return Ok(()) };
        let fillers = nest.operands.iter().map(|operand| match operand.dtype.real() {
            DType::Bool => 0,
            DType::F16 => 0x7e00_7e00_7e00_7e00,
            DType::BF16 => 0x7fc0_7fc0_7fc0_7fc0,
            DType::F32 => 0x7fc0_0000_7fc0_0000,
            DType::F64 => 0x7ff8 << 48,
            _ => u64::MAX,
        });
        let constants = [("THREADS", job.threads()), ("FIRST_OUTPUT", nest.launch.arguments.inputs.len())];
        let words = Vec::from_iter([0; BUFFERS].into_iter().chain(fillers));
        job.cover(&BLANK, &constants.map(|(name, value)| (name, value as i64)), nest.count, &words)
    }
}
