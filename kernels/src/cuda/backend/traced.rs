//! Compiles graphs and launches them: a lane body with a thread for each item, and a reduction in the loops over rows.

use super::axis::{ROWS, Sharing};
use super::job::{Job, MOST_KERNELS};
use super::print::{self, MOST_SHARED_BYTES, Printer};
use crate::error::Result;
use crate::graph::{Graph, Length, Reduction, Tracing};
use crate::op::{LoopNest, Memo, TracedBody};
use opsmith_gpu::{Geometry, Kernel, WARP};
use std::sync::Arc;

#[derive(Clone)]
enum Known {
    Traced(Arc<Traced>),
    TooLarge,
    /// The body looks at a long dimension, so the key needs that too.
    ByLength,
}

struct Traced {
    kernel: Kernel,
    threads: usize,
    rounds: usize,
    scratch: Vec<(Length, usize)>,
}

pub(super) fn run_body(nest: &mut LoopNest<'_>, body: &TracedBody<'_>) -> Result<()> {
    if !body.divide(nest, Tracing::FOR_COMPILER) {
        return nest.launch.decline();
    }
    let Some(job) = Job::of(nest) else {
        return body.graph(nest, Tracing::FOR_COMPILER).map_or_else(|_| nest.launch.decline(), |_| Ok(()));
    };
    let Known::Traced(traced) = known(job, body)? else { return nest.launch.decline() };
    let lanes = traced.scratch.iter().map(|&(rows, width)| rows.among(&nest.dims).saturating_mul(width));
    let lanes = lanes.fold(0, usize::saturating_add);
    let scratch = (lanes > 0).then(|| job.scratch(&[nest.count, lanes, body.width])).transpose()?;
    let words = print::words([scratch.as_ref().map_or(0, |it| it.address() as u64), 0, 0], nest);
    let blocks = nest.count.div_ceil(traced.threads * traced.rounds);
    job.launch(traced.kernel, Geometry { blocks, threads: traced.threads, shared_bytes: 0 }, &words)
}

fn known(job: Job<'_>, body: &TracedBody<'_>) -> Result<Known> {
    static KNOWN: Memo<Known> = Memo::new(MOST_KERNELS);
    let (nest, long_dims) = (job.nest, job.nest.launch.arguments.spec.long_dims);
    let key = |unknown_dims| {
        let packings = (0..nest.operands.len()).map(|slot| print::tiled(nest, slot).map_or(0, |it| 1 + it as u64));
        let mut key = job.key(0);
        key.extend(body.key(nest, unknown_dims));
        key.extend(packings.chain([unknown_dims.into()]));
        key
    };
    let known = match KNOWN.get(&key(long_dims)) {
        Some(Known::ByLength) => KNOWN.get(&key(0)),
        known => known,
    };
    if let Some(known) = known {
        return Ok(known);
    }
    let graph = body.graph(nest, Tracing::FOR_COMPILER).ok();
    // One that was given up may have been too large only at this length.
    let unknown_dims = if graph.as_ref().is_none_or(|graph| graph.depends_on_lengths) { 0 } else { long_dims };
    let known = match graph {
        Some(graph) => Known::Traced(Arc::new(compile(job, body.width, graph)?)),
        None => Known::TooLarge,
    };
    if unknown_dims != long_dims {
        KNOWN.insert(&key(long_dims), Known::ByLength);
    }
    KNOWN.insert(&key(unknown_dims), known.clone());
    Ok(known)
}

fn compile(job: Job<'_>, width: usize, graph: Graph) -> Result<Traced> {
    let (nest, spec) = (job.nest, job.nest.launch.arguments.spec);
    let tiled = (0..nest.operands.len()).filter(|&slot| print::tiled(nest, slot).is_some());
    let tile_bytes = tiled.map(|slot| print::tile_bytes(&nest.operands[slot])).fold(16, usize::max);
    let threads = WARP * (MOST_SHARED_BYTES / tile_bytes).min(4);
    // A thread that moves only a number or two would leave memory idle, so it takes several items.
    let is_brief = (0..nest.operands.len()).all(|slot| nest.core(slot).is_empty()) && graph.vars < 300;
    let rounds = if is_brief { 4 } else { 1 };
    let (lanes, loops) = (lane_source(width), include_str!("source/threads.cu"));
    let body = Printer { nest, graph: &graph }.statements();
    let code = format!("{lanes}{loops}\nINLINE void body(const Call& call, const Thread& thread) {{\n{body}}}\n");
    let dims = (0..spec.dims.len()).filter(|&dim| !spec.is_long(dim));
    let name = dims.fold(spec.name.to_owned(), |name, dim| format!("{name}_{}", nest.dims[dim]));
    let sizes = [("THREADS", threads), ("ROUNDS", rounds), ("TILE_BYTES", tile_bytes)];
    let words = print::words([0; 3], nest).len();
    let kernel = job.compile(&name, &sizes.map(|(name, size)| (name, size as i64)), words, &code)?;
    Ok(Traced { kernel, threads, rounds, scratch: graph.scratch })
}

pub(super) fn reduce(job: Job<'_>, fields: usize, width: usize, trace: &dyn Fn() -> Reduction) -> Result<()> {
    static KERNELS: Memo<Kernel> = Memo::new(MOST_KERNELS);
    let (sharing, nest) = (Sharing::of(job), job.nest);
    let (constants, mut key) = (sharing.constants(fields * width), job.key(0));
    key.extend(nest.trace_key(0).into_iter().chain(constants.map(|(_, value)| value as u64)));
    let kernel = KERNELS.get_or_make(&key, || {
        let (reduction, lanes, loops) = (trace(), lane_source(width), include_str!("source/reduce.cu"));
        let body = Printer { nest, graph: &reduction.graph }.reduction(&reduction);
        let code = format!("{lanes}{ROWS}{loops}\nKERNEL(THREADS) {{\n{body}}}\n");
        job.compile(nest.launch.arguments.spec.name, &constants, print::words([0; 3], nest).len(), &code)
    })?;
    sharing.run(job, fields * width, |geometry, own| job.launch(kernel, geometry, &print::words(own, nest)))
}

/// The source that gives lanes their types.
fn lane_source(width: usize) -> String {
    format!("using Real = f{};\n{}", 8 * width, include_str!("source/lane.cuh"))
}
