//! Chooses the team of threads that takes each matrix, and where it keeps its arrays. `team.cuh` is the other side.

use opsmith_kernels::__private::gpu::{Geometry, WARP};
use opsmith_kernels::__private::{Constants, Job, Template};
use opsmith_kernels::Result;
use opsmith_kernels::dtype::DType;

/// Fewer threads than this would save nothing, since shared memory already limits how many teams run at once.
const SMALLEST_TEAM: usize = 8;
/// A block of small teams has up to this many threads and bytes, so that several blocks share a multiprocessor.
const SMALL_BLOCK: (usize, usize) = (128, 32 << 10);
/// It leaves each thread 128 registers.
const LARGEST_TEAM: usize = 512;
const ENTRIES_PER_THREAD: usize = 32;
/// The shared memory that a block's reductions take.
const RESERVED_BYTES: usize = 1 << 10;
/// One row of the banks of shared memory.
const BANK_BYTES: usize = 128;
/// Fewer teams run at once if their arrays would take more global memory than this.
const MOST_SCRATCH_BYTES: usize = 1 << 30;
const MOST_BLOCKS: usize = i32::MAX as usize;

/// What a team does at a time.
pub(crate) struct Task<'a> {
    /// Those of its largest matrix.
    pub sides: [usize; 2],
    /// The number of scalars in each array that the kernel takes from its team.
    pub arrays: &'a [usize],
    /// How many tasks make one item.
    pub parts: usize,
}

/// The scalars in a matrix of so many rows or columns, each of this length.
pub(crate) fn padded(lines: usize, len: usize) -> usize {
    lines.saturating_mul(len | 1)
}

/// The size of the `Scalar` in which a dtype computes.
pub(crate) fn scalar_bytes(dtype: DType) -> usize {
    dtype.size().max(4)
}

/// A task takes the matrix and some of the columns: so many that factoring it again costs less than solving for them.
pub(crate) fn system(
    job: Job<'_>,
    template: &'static Template,
    [n, columns]: [usize; 2],
    switches: &[bool],
) -> Result<()> {
    let width = columns.min(n.max(WARP));
    let task = Task { sides: [n, n.max(width)], arrays: &[padded(n, n + width)], parts: columns.div_ceil(width) };
    let own = Vec::from_iter([task.parts, width].into_iter().chain(switches.iter().map(|&is_on| is_on.into())));
    task.run(job, template, &[], &own)
}

impl<'a> Task<'a> {
    pub fn square(n: usize, arrays: &'a [usize]) -> Self {
        Self { sides: [n, n], arrays, parts: 1 }
    }

    /// Queues the kernel, which gets `own` as `own_word(call, ..)`.
    pub fn run(
        &self,
        job: Job<'_>,
        template: &'static Template,
        constants: Constants<'_>,
        own: &[usize],
    ) -> Result<()> {
        let ([rows, cols], size) = (self.sides, scalar_bytes(job.nest.dtype(0)));
        let bytes = self.arrays.iter().map(|len| len.saturating_mul(size).saturating_add(15) & !15);
        let bytes = bytes.fold(0, usize::saturating_add);
        let tasks = job.nest.count() * self.parts;
        let in_warp = rows.max(cols) <= WARP;
        let in_shared = in_warp || bytes <= job.gpu().shared_bytes - RESERVED_BYTES;

        let (team, teams, stride) = if in_warp {
            let team = rows.max(cols).next_power_of_two().max(SMALLEST_TEAM);
            // The teams of a warp start in different banks.
            let stride = bytes.next_multiple_of(BANK_BYTES) + team * size % BANK_BYTES;
            let warps = (SMALL_BLOCK.1 / (WARP / team * stride)).clamp(1, SMALL_BLOCK.0 / WARP);
            (team, warps * WARP / team, stride)
        } else {
            let team = (rows.saturating_mul(cols) / ENTRIES_PER_THREAD).clamp(2 * WARP, LARGEST_TEAM);
            (team.next_power_of_two(), 1, bytes)
        };
        let most_blocks =
            if in_shared { MOST_BLOCKS } else { (MOST_SCRATCH_BYTES / stride).clamp(1, 2 * job.gpu().multiprocessors) };
        let blocks = tasks.div_ceil(teams).min(most_blocks);
        let scratch = (!in_shared).then(|| job.scratch(&[blocks, stride])).transpose()?;

        let class = [
            ("IN_WARP", in_warp.into()),
            ("IN_SHARED", in_shared.into()),
            ("MOST_THREADS", if in_warp { SMALL_BLOCK.0 } else { LARGEST_TEAM } as i64),
        ];
        let words = [tasks, team, stride, scratch.as_ref().map_or(0, |scratch| scratch.address())];
        let words = Vec::from_iter(words.iter().chain(own).map(|&word| word as u64));
        let shared_bytes = if in_shared { teams * stride } else { 0 };
        job.run(
            template,
            &[&class, constants].concat(),
            Geometry { blocks, threads: teams * team, shared_bytes },
            &words,
        )
    }
}
