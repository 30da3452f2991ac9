//! The plans of axis ops on a device: how rows are shared between threads, and which kernel runs.

use super::job::{Constants, Job, THREADS, Template, covering};
use crate::error::Result;
use crate::op::{Keys, Ties};
use opsmith_gpu::{Geometry, WARP};

/// A multiprocessor needs about this many threads to keep its memory busy.
const THREADS_AT_ONCE: usize = 2048;
/// The size of `Candidate` and of `Tally`.
const STATE_BYTES: usize = 16;

pub(super) const ROWS: &str = include_str!("source/rows.cuh");
const ORDER: &str = include_str!("source/order.cuh");

/// How `rows.cuh` divides the rows.
#[derive(Clone, Copy)]
pub(super) struct Sharing {
    group: usize,
    is_contiguous: bool,
    segments: usize,
}

impl Sharing {
    pub fn of(job: Job<'_>) -> Self {
        let (operand, size) = (&job.nest.operands[0], job.nest.dtype(0).size());
        let interleaves =
            operand.strides[0].unsigned_abs() < operand.row_stride.unsigned_abs() && job.nest.lengths[0] >= WARP / 2;
        let is_contiguous = operand.row_stride == size as isize;
        let loads = if is_contiguous { operand.rows.div_ceil(16 / size) } else { operand.rows };
        let group = match loads {
            _ if interleaves => 1,
            ..=4 => 1,
            5..=64 => 8,
            65..=1024 => WARP,
            _ => THREADS,
        };
        // One group merges a row's segments, so they are no more than the loads in each.
        let segments = Self::segments_to_fill(job, group).min((loads / (8 * group)).min(loads.isqrt())).max(1);
        Self { group, is_contiguous: is_contiguous && group > 1, segments }
    }

    fn segments_to_fill(job: Job<'_>, group: usize) -> usize {
        job.gpu().multiprocessors * THREADS_AT_ONCE / job.nest.count.saturating_mul(group)
    }

    pub fn constants(self, state_bytes: usize) -> [(&'static str, i64); 4] {
        [
            ("THREADS", THREADS),
            ("GROUP", self.group),
            ("CONTIGUOUS", self.is_contiguous.into()),
            ("STATE_BYTES", state_bytes),
        ]
        .map(|(name, value)| (name, value as i64))
    }

    /// Calls `launch` for the segments, and again to merge them if there are several. Each leaves `state_bytes`.
    pub fn run(
        self,
        job: Job<'_>,
        state_bytes: usize,
        launch: impl Fn(Geometry, [u64; 3]) -> Result<()>,
    ) -> Result<()> {
        let (count, segments) = (job.nest.count, self.segments);
        let partials = (segments > 1).then(|| job.scratch(&[count, segments, state_bytes])).transpose()?;
        let words = |is_merging| [segments as u64, is_merging, partials.as_ref().map_or(0, |it| it.address() as u64)];
        launch(covering((count * segments).saturating_mul(self.group)), words(0))?;
        if segments > 1 { launch(covering(count * self.group), words(1)) } else { Ok(()) }
    }

    fn run_template(self, job: Job<'_>, template: &'static Template, own: Constants<'_>, word: i64) -> Result<()> {
        let constants = [&self.constants(STATE_BYTES)[..], own].concat();
        self.run(job, STATE_BYTES, |geometry, [a, b, c]| {
            job.run(template, &constants, geometry, &[a, b, c, word as u64])
        })
    }
}

fn order(keys: Keys) -> [(&'static str, i64); 2] {
    [("FLIP", keys.flip), ("INFINITE_BITS", keys.infinity)]
}

pub(super) fn first(job: Job<'_>, keys: Keys) -> Result<()> {
    static FIRST: Template = Template { name: "first", sources: &[ROWS, ORDER, include_str!("source/first.cu")] };
    Sharing::of(job).run_template(job, &FIRST, &order(keys), 0)
}

/// With `ties`, -inf masks a class.
pub(super) fn count(job: Job<'_>, keys: Keys, targets: usize, limit: i64, ties: Option<Ties>) -> Result<()> {
    static COUNT: Template = Template { name: "count", sources: &[ROWS, ORDER, include_str!("source/count.cu")] };
    let rule = [
        ("TARGETS", targets as i64),
        ("MASKS", ties.is_some().into()),
        ("EARLIER_TIES", matches!(ties, Some(Ties::Index | Ties::Pessimistic)).into()),
        ("LATER_TIES", (ties == Some(Ties::Pessimistic)).into()),
    ];
    Sharing::of(job).run_template(job, &COUNT, &[&order(keys)[..], &rule].concat(), limit)
}

pub(super) fn top(job: Job<'_>, keys: Keys, count: usize) -> Result<()> {
    static TOP: Template = Template { name: "top", sources: &[ROWS, ORDER, include_str!("source/top.cu")] };
    const DEEPEST: usize = 8;

    let depth = count.div_ceil(WARP).next_power_of_two();
    if depth > DEEPEST {
        return top_by_sorting(job, order(keys));
    }
    // Every segment fills a list of its own, and one warp merges those lists.
    let worthwhile = (job.nest.operands[0].rows / count.max(WARP) / 4).isqrt();
    let sharing = Sharing {
        group: WARP,
        is_contiguous: false,
        segments: Sharing::segments_to_fill(job, WARP).min(worthwhile).max(1),
    };
    let constants = [&sharing.constants(0)[..], &order(keys), &[("DEPTH", depth as i64)]].concat();
    sharing.run(job, count * size_of::<i64>(), |geometry, words| job.run(&TOP, &constants, geometry, &words))
}

fn top_by_sorting(job: Job<'_>, [flip, infinity]: [(&'static str, i64); 2]) -> Result<()> {
    static SORT: Template = Template { name: "sort", sources: &[ORDER, include_str!("source/sort.cu")] };
    let (count, len) = (job.nest.count, job.nest.operands[0].rows);
    let mut sides = [job.scratch(&[count, len, STATE_BYTES])?, job.scratch(&[count, len, STATE_BYTES])?];
    let (constants, geometry) =
        ([("THREADS", THREADS as i64), flip, infinity], covering(count * len.next_multiple_of(THREADS)));
    let runs = std::iter::successors(Some(THREADS), |&run| (run < len).then_some(2 * run));
    [1].into_iter().chain(runs).try_for_each(|run| {
        sides.swap(0, 1);
        job.run(&SORT, &constants, geometry, &[run, sides[0].address(), sides[1].address()].map(|word| word as u64))
    })
}

pub(super) fn gather(job: Job<'_>, sources: &[usize]) -> Result<()> {
    static GATHER: Template = Template { name: "gather", sources: &[include_str!("source/gather.cu")] };
    let table = job.upload(&Vec::from_iter(sources.iter().map(|&source| source as u64)))?;
    job.run(
        &GATHER,
        &[("THREADS", THREADS as i64)],
        covering(job.nest.count * sources.len()),
        &[table.address() as u64],
    )
}
