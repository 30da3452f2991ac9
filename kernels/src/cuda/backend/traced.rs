//! Compiles graphs and launches them: a lane body with a thread for each item, and a reduction in the loops over rows.

use super::axis::ROWS;
use super::job::{Job, covering};
use super::tiles::{MOST_SHARED_BYTES, tile_bytes, tiled};
use crate::codegen::axis::Sharing;
use crate::codegen::launcher::{MOST_KERNELS, OWN_WORDS};
use crate::codegen::print::{self, Printer};
use crate::codegen::stages::{is_worth_staging, stages};
use crate::codegen::traced::{Traces, WRAPPING, body_name, reduction_key};
use crate::error::Result;
use crate::graph::{Graph, Node, Reduction, Tracing};
use crate::op::{LoopNest, Memo, TracedBody};
use opsmith_gpu::cuda::{Geometry, Kernel, WARP};

struct Compiled {
    kernel: Kernel,
    threads: usize,
    rounds: usize,
}

pub(super) fn run_body(nest: &mut LoopNest<'_>, body: &TracedBody<'_>) -> Result<()> {
    static TRACES: Traces<Compiled> = Traces::new(is_manageable);
    if !body.divide(nest, Tracing::FOR_COMPILER) {
        return nest.launch.decline();
    }
    let nest = &*nest;
    let Some(job) = Job::of(nest) else { return TRACES.survey(nest, body) };
    let packing = |slot| tiled(nest, slot).map_or(is_worth_staging(nest, slot).into(), |it| 2 + it as u64);
    let packings = (0..nest.operands.len()).map(packing);
    let Some(traced) = TRACES.find(&job, body, packings, |graph| compile(job, body.width, graph))? else {
        return nest.launch.decline();
    };
    let (scratch, Compiled { kernel, threads, rounds }) = (traced.scratch(&job, body.width)?, &traced.kernel);
    let words = print::words([scratch.as_ref().map_or(0, |it| it.address as u64), 0, 0, 0], nest);
    let blocks = nest.count.div_ceil(threads * rounds);
    job.launch(*kernel, Geometry { blocks, threads: *threads, shared_bytes: 0 }, &words)
}

/// Whether NVRTC should take under 3 s, and leave a thread under 1 KB of stack, which the driver reserves for every thread
/// that the device can hold. Both bounds were fitted to our ops and their derivatives on `sm_90`.
fn is_manageable(graph: &mut Graph, width: usize) -> bool {
    const MOST_WORDS: usize = 400;
    const MOST_EFFORT: usize = 3_000_000;
    let words = graph.most_live() * width / size_of::<u32>();
    words <= MOST_WORDS && graph.vars * (100 + words) <= MOST_EFFORT
}

fn compile(job: Job<'_>, width: usize, graph: &Graph) -> Result<Compiled> {
    let nest = job.nest;
    let in_tiles = (0..nest.operands.len()).filter(|&slot| tiled(nest, slot).is_some());
    let loops = graph.nodes.iter().filter_map(|node| if let Node::For(each) = node { Some(each) } else { None });
    let staged = loops.flat_map(|each| stages(nest, each)).flatten().map(|stage| WARP * (stage.offset + stage.bytes));
    let tile_bytes = in_tiles.map(|slot| tile_bytes(&nest.operands[slot])).chain(staged).fold(16, usize::max);
    let threads = WARP * (MOST_SHARED_BYTES / tile_bytes).min(4);
    // A thread that moves only a number or two would leave memory idle, so it takes several items.
    let is_brief = (0..nest.operands.len()).all(|slot| nest.core(slot).is_empty()) && graph.vars < 300;
    let rounds = if is_brief { 4 } else { 1 };
    let (lanes, loops) = (lane_source(width), include_str!("source/threads.cu"));
    let body = Printer { nest, graph, tiled: Some(tiled) }.statements();
    let code = format!("{lanes}{loops}\nINLINE void body(const Call& call, const Thread& thread) {{\n{body}}}\n");
    let sizes = [("THREADS", threads), ("ROUNDS", rounds), ("TILE_BYTES", tile_bytes)];
    let words = print::words([0; OWN_WORDS], nest).len();
    let kernel = job.compile(&body_name(nest), &sizes.map(|(name, size)| (name, size as i64)), words, &code)?;
    Ok(Compiled { kernel, threads, rounds })
}

pub(super) fn reduce(job: Job<'_>, fields: usize, width: usize, trace: &dyn Fn() -> Reduction) -> Result<()> {
    static KERNELS: Memo<Kernel> = Memo::new(MOST_KERNELS);
    let (sharing, nest, state_bytes) = (Sharing::of(&job), job.nest, fields * width);
    let kernel = KERNELS.get_or_make(&reduction_key(&job, sharing, state_bytes), || {
        let (reduction, lanes, loops) = (trace(), lane_source(width), include_str!("source/reduce.cu"));
        let functions = Printer { nest, graph: &reduction.graph, tiled: None }.reduction(&reduction);
        let (constants, words) = (sharing.constants(&job, state_bytes), print::words([0; OWN_WORDS], nest).len());
        job.compile(nest.launch.arguments.spec.name, &constants, words, &[&lanes, ROWS, &functions, loops].concat())
    })?;
    sharing.run(&job, state_bytes, |threads, own| job.launch(kernel, covering(threads), &print::words(own, nest)))
}

/// The source that gives lanes their types.
fn lane_source(width: usize) -> String {
    format!("using Real = f{};\n{}{WRAPPING}", 8 * width, include_str!("source/lane.cuh"))
}
