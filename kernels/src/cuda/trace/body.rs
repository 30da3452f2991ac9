//! Runs a lane body on a device, with a thread for each item.

use super::io::{MOST_SHARED_BYTES, Staging};
use super::{lane_source, numbers};
use crate::cuda::job::Job;
use crate::cuda::memo::Memo;
use crate::driver::{Body, Walk};
use crate::error::Result;
use crate::lane::simd::Word;
use crate::op::Target;
use crate::op::spec::Extent;
use opsmith_gpu::program::{COLUMNS_HELD, Length, MOST_ENTRIES, Program, record};
use opsmith_gpu::{Geometry, Kernel, WARP};
use std::sync::Arc;

/// A body, and what its spec says of its dimensions.
pub struct Outline {
    trace: fn(&Walk<'_>, &Staging),
    /// Bytes in a real lane.
    width: usize,
    /// A bit for each dimension that the body only sweeps along. One kernel serves all its lengths.
    long: u32,
    independent: Option<usize>,
}

#[derive(Clone)]
enum Known {
    Traced(Arc<Traced>),
    TooLong,
    /// The body looks at a long dimension, so the key needs that too.
    ByLength,
}

struct Traced {
    kernel: Kernel,
    threads: usize,
    rounds: usize,
    spools: Vec<(Length, usize)>,
}

impl Outline {
    pub fn new<B: Body, W: Word>(long: u32, independent: Option<usize>) -> Self {
        Self { trace: B::on_symbols::<W>, width: size_of::<W>(), long, independent }
    }

    fn is_long(&self, walk: &Walk<'_>, slot: usize) -> bool {
        walk.core(slot).iter().any(|extent| matches!(extent, Extent::Named(dim) if self.long >> dim & 1 == 1))
    }

    fn is_small(&self, walk: &Walk<'_>) -> bool {
        let mut dims = 0..walk.launch.arguments.spec.dims.len();
        let mut short_ports = walk.ports.iter().enumerate().filter(|(slot, _)| !self.is_long(walk, *slot));
        // A kernel could not report that a count of rows does not fit its lane.
        let most_rows = if self.width < size_of::<i64>() { i32::MAX as usize } else { usize::MAX };
        dims.all(|dim| walk.dims[dim] <= if self.long >> dim & 1 == 1 { most_rows } else { MOST_ENTRIES })
            && short_ports.all(|(_, port)| port.rows.saturating_mul(port.cols) <= MOST_ENTRIES)
    }

    fn known(&self, job: Job<'_>, staging: &Staging) -> Result<Known> {
        static KNOWN: Memo<Known> = Memo::new();
        let key = |long| {
            let packings = staging.packings.iter().map(|packing| packing.map_or(0, |packing| 1 + packing as u64));
            let mut key = job.trace_key(long);
            key.extend(packings.chain([long.into()]));
            key
        };
        let known = match KNOWN.get(&key(self.long)) {
            Some(Known::ByLength) => KNOWN.get(&key(0)),
            known => known,
        };
        if let Some(known) = known {
            return Ok(known);
        }
        let (program, fits) = record(|| (self.trace)(job.walk, staging));
        let long = if program.depends_on_lengths { 0 } else { self.long };
        let known = match fits {
            Some(()) => Known::Traced(Arc::new(self.compile(job, program, staging)?)),
            None => Known::TooLong,
        };
        if long != self.long {
            KNOWN.insert(&key(self.long), Known::ByLength);
        }
        KNOWN.insert(&key(long), known.clone());
        Ok(known)
    }

    fn compile(&self, job: Job<'_>, program: Program, staging: &Staging) -> Result<Traced> {
        let (walk, Program { constants, statements, spools, .. }) = (job.walk, program);
        let (spec, tile_bytes) = (walk.launch.arguments.spec, staging.tile_bytes.get().max(16));
        let threads = WARP * (MOST_SHARED_BYTES / tile_bytes).min(4);
        // A thread that moves only a number or two would leave memory idle, so it takes several items.
        let is_brief = (0..walk.ports.len()).all(|slot| walk.core(slot).is_empty()) && statements.len() < 8000;
        let rounds = if is_brief { 4 } else { 1 };
        let code = format!(
            "{}{}\nINLINE void body(const Call& call, const Thread& thread) {{\n{constants}{statements}}}\n",
            lane_source(self.width),
            include_str!("../source/threads.cu")
        );
        let dims = (0..spec.dims.len()).filter(|dim| self.long >> dim & 1 == 0);
        let name = dims.fold(spec.name.to_owned(), |name, dim| format!("{name}_{}", walk.dims[dim]));
        let sizes = [("THREADS", threads), ("ROUNDS", rounds), ("TILE_BYTES", tile_bytes)]
            .map(|(name, size)| (name, size as i64));
        let kernel = job.compile(&name, &sizes, numbers::word_count(&walk.launch.arguments), &code)?;
        Ok(Traced { kernel, threads, rounds, spools })
    }

    fn launch(&self, job: Job<'_>, Traced { kernel, threads, rounds, spools }: &Traced) -> Result<()> {
        let lanes = spools.iter().map(|&(rows, lanes)| job.walk.length(rows).saturating_mul(lanes));
        let lanes = lanes.fold(0, usize::saturating_add);
        let scratch = (lanes > 0).then(|| job.scratch(&[job.walk.count, lanes, self.width])).transpose()?;
        let words =
            numbers::after([scratch.as_ref().map_or(0, |it| it.address() as u64), 0, 0], &job.walk.launch.arguments);
        let blocks = job.walk.count.div_ceil(threads * rounds);
        job.launch(*kernel, Geometry { blocks, threads: *threads, shared_bytes: 0 }, &words)
    }
}

/// Declines a call that is too large to trace.
pub fn run_traced(walk: &mut Walk<'_>, outline: &Outline) -> Result<()> {
    if let Some(dim) = outline.independent.filter(|&dim| walk.dims[dim] > COLUMNS_HELD) {
        walk.spread(dim);
    }
    let walk = &*walk;
    if walk.launch.shapes.large || !outline.is_small(walk) {
        return walk.launch.decline();
    }
    let staging = Staging::new(walk, |slot| outline.is_long(walk, slot));
    if matches!(walk.launch.target, Target::Survey) {
        return record(|| (outline.trace)(walk, &staging)).1.map_or_else(|| walk.launch.decline(), Ok);
    }
    walk.on_device(|job| match outline.known(job, &staging)? {
        Known::Traced(traced) => outline.launch(job, &traced),
        _ => walk.launch.decline(),
    })
}
