//! Compiles graphs and launches them: a lane body with a thread for each item, and a reduction in the loop over rows.

use super::job::Job;
use super::{ROWS, TASK};
use crate::codegen::axis::Sharing;
use crate::codegen::launcher::{Launcher, MOST_KERNELS, OWN_WORDS};
use crate::codegen::print::{self, Printer};
use crate::codegen::traced::{Traces, WRAPPING, body_name, reduction_key};
use crate::error::Result;
use crate::graph::{Graph, Reduction, Tracing};
use crate::op::{LoopNest, Memo, TracedBody};
use opsmith_gpu::opencl::Kernel;

/// Small groups leave each thread more registers.
const THREADS: usize = 64;

pub(super) fn run_body(nest: &mut LoopNest<'_>, body: &TracedBody<'_>) -> Result<()> {
    /// There is no kernel if the body needs `f64` that its operands do not show, and the device has none.
    static TRACES: Traces<Option<&Kernel>> = Traces::new(|_, _| true);
    let is_small = body.divide(nest, Tracing::FOR_COMPILER);
    let nest = &*nest;
    let job = match Job::of(nest, body.absent)? {
        Some(job) if is_small && job.fits() => job,
        None if is_small => return TRACES.survey(nest, body),
        _ => return nest.launch.decline(),
    };
    let threads = job.threads().min(THREADS);
    let traced = TRACES.find(&job, body, [].into_iter(), |graph| compile(job, body.width, threads, graph))?;
    let Some((kernel, traced)) = traced.and_then(|traced| Some((traced.kernel?, traced))) else {
        return nest.launch.decline();
    };
    let scratch = traced.scratch(&job, body.width)?;
    let own = [scratch.as_ref().map_or(0, |it| it.address as u64), 0, 0, 0];
    job.launch(kernel, nest.count, threads, &words(own, nest, body.width))
}

fn compile(job: Job<'_>, width: usize, threads: usize, graph: &Graph) -> Result<Option<&'static Kernel>> {
    let body = printer(job, graph).statements();
    // A sequence has wide lanes whatever its dtype, though one of integers declares no float.
    if width == size_of::<f64>() && !job.device.info.has_f64 && body.contains("Real") {
        return Ok(None);
    }
    let code = format!("{}KERNEL(THREADS) {{\nif (ITEM >= ITEM_COUNT) return;\n{body}}}\n", lane_source(width));
    let words = print::words([0; OWN_WORDS], job.nest).len();
    job.compile(&body_name(job.nest), &[("THREADS", threads as i64)], words, &code).map(Some)
}

pub(super) fn reduce(job: Job<'_>, fields: usize, width: usize, trace: &dyn Fn() -> Reduction) -> Result<()> {
    static KERNELS: Memo<&Kernel> = Memo::new(MOST_KERNELS);
    let (nest, state_bytes) = (job.nest, fields * width);
    // Threads that share a row each leave a state in local memory.
    let may_share = state_bytes * job.threads() <= job.device.info.local_bytes / 2;
    let sharing = Sharing::among(&job, if may_share { job.threads() } else { 1 });
    let kernel = KERNELS.get_or_make(&reduction_key(&job, sharing, state_bytes), || {
        let reduction = trace();
        let functions = printer(job, &reduction.graph).reduction(&reduction);
        let code = [&lane_source(width), TASK, &functions, include_str!("source/reduce.h"), ROWS].concat();
        let (constants, words) = (sharing.constants(&job, state_bytes), print::words([0; OWN_WORDS], nest).len());
        job.compile(nest.launch.arguments.spec.name, &constants, words, &code)
    })?;
    sharing.run(&job, state_bytes, |total, own| job.launch(kernel, total, job.threads(), &words(own, nest, width)))
}

fn printer<'a>(job: Job<'a>, graph: &'a Graph) -> Printer<'a> {
    Printer { nest: job.nest, graph, tiled: None }
}

/// The host rounds the call's floats to the lanes' width, since the device may have no `f64`.
fn words(own: [u64; OWN_WORDS], nest: &LoopNest<'_>, width: usize) -> Vec<u64> {
    let mut words = print::words(own, nest);
    if width == size_of::<f32>() {
        for part in words[OWN_WORDS..].chunks_mut(3).flat_map(|number| &mut number[1..]) {
            *part = (f64::from_bits(*part) as f32).to_bits().into();
        }
    }
    words
}

/// The source that gives lanes their types.
fn lane_source(width: usize) -> String {
    let (bits, lanes) = (8 * width, include_str!("source/lane.h"));
    format!("#define Real f{bits}\n#define Int i{bits}\n#define UInt u{bits}\n{lanes}{WRAPPING}")
}
