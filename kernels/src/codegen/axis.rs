//! The plans of axis ops on a device: how rows are shared between threads, and what their kernels are given.
#![expect(unsafe_code)]

use super::launcher::{Constants, Launcher, OWN_WORDS, Template};
use crate::error::Result;
use crate::op::{Keys, Ties};

/// A processor needs about this many threads to keep its memory busy.
const THREADS_AT_ONCE: usize = 2048;
/// About so many threads run in step.
const IN_STEP: usize = 32;
/// The size of `Candidate` and of `Tally`.
const STATE_BYTES: usize = 16;

pub(crate) const ORDER: &str = include_str!("source/order.h");

/// How the loops over rows divide them: `group` threads share each of a row's `segments`.
#[derive(Clone, Copy)]
pub(crate) struct Sharing {
    group: usize,
    is_contiguous: bool,
    segments: usize,
}

impl Sharing {
    pub fn of(job: &impl Launcher) -> Self {
        Self::among(job, job.threads())
    }

    /// With at most so many threads in a group.
    pub fn among(job: &impl Launcher, most: usize) -> Self {
        let nest = job.nest();
        let (operand, size) = (&nest.operands[0], nest.dtype(0).size());
        let interleaves =
            operand.strides[0].unsigned_abs() < operand.row_stride.unsigned_abs() && nest.lengths[0] >= IN_STEP / 2;
        let is_contiguous = operand.row_stride == size as isize;
        let loads = if is_contiguous { operand.rows.div_ceil(16 / size) } else { operand.rows };
        let group = most.min(match loads {
            _ if interleaves => 1,
            ..=4 => 1,
            5..=64 => 8,
            65..=1024 => IN_STEP,
            _ => most,
        });
        // One group merges a row's segments, so they are no more than the loads in each.
        let segments = Self::segments_to_fill(job, group).min((loads / (8 * group)).min(loads.isqrt())).max(1);
        Self { group, is_contiguous: is_contiguous && group > 1, segments }
    }

    /// Every segment fills a list of its first `count` elements, and one group merges those lists.
    pub fn for_lists(job: &impl Launcher, group: usize, count: usize) -> Self {
        let worthwhile = (job.nest().operands[0].rows / count.max(IN_STEP) / 4).isqrt();
        Self { group, is_contiguous: false, segments: Self::segments_to_fill(job, group).min(worthwhile).max(1) }
    }

    fn segments_to_fill(job: &impl Launcher, group: usize) -> usize {
        job.processors() * THREADS_AT_ONCE / job.nest().count.saturating_mul(group)
    }

    pub fn constants(self, job: &impl Launcher, state_bytes: usize) -> [(&'static str, i64); 5] {
        [
            ("THREADS", job.threads()),
            ("GROUP", self.group),
            ("CONTIGUOUS", self.is_contiguous.into()),
            ("STATE_BYTES", state_bytes),
            ("OUTPUT", job.nest().operands.len() - 1),
        ]
        .map(|(name, value)| (name, value as i64))
    }

    /// Calls `launch` with a count of threads for the segments, and again to merge them if there are several. Each leaves
    /// `state_bytes`.
    pub fn run(
        self,
        job: &impl Launcher,
        state_bytes: usize,
        launch: impl Fn(usize, [u64; OWN_WORDS]) -> Result<()>,
    ) -> Result<()> {
        let (count, segments) = (job.nest().count, self.segments);
        let partials = (segments > 1).then(|| job.allocate(&[count, segments, state_bytes])).transpose()?;
        let words = |is_merging| [partials.as_ref().map_or(0, |it| it.address as u64), 0, segments as u64, is_merging];
        launch((count * segments).saturating_mul(self.group), words(0))?;
        if segments > 1 { launch(count * self.group, words(1)) } else { Ok(()) }
    }

    fn run_template(
        self,
        job: &impl Launcher,
        template: &'static Template,
        own: Constants<'_>,
        word: i64,
    ) -> Result<()> {
        let constants = [&self.constants(job, STATE_BYTES)[..], own].concat();
        self.run(job, STATE_BYTES, |threads, [a, b, c, d]| {
            job.cover(template, &constants, threads, &[a, b, c, d, word as u64])
        })
    }
}

fn order(keys: Keys) -> [(&'static str, i64); 2] {
    [("FLIP", keys.flip), ("INFINITE_BITS", keys.infinity)]
}

/// The slots of the outputs of a top-k.
fn top_slots(job: &impl Launcher) -> [(&'static str, i64); 2] {
    let operands = job.nest().operands.len() as i64;
    [("VALUES", operands - 2), ("POSITIONS", operands - 1)]
}

pub(crate) fn first(job: &impl Launcher, template: &'static Template, keys: Keys) -> Result<()> {
    Sharing::of(job).run_template(job, template, &order(keys), 0)
}

/// With `ties`, -inf masks a class.
pub(crate) fn count(
    job: &impl Launcher,
    template: &'static Template,
    keys: Keys,
    targets: usize,
    limit: i64,
    ties: Option<Ties>,
) -> Result<()> {
    let rule = [
        ("TARGETS", targets as i64),
        ("MASKS", ties.is_some().into()),
        ("EARLIER_TIES", matches!(ties, Some(Ties::Index | Ties::Pessimistic)).into()),
        ("LATER_TIES", (ties == Some(Ties::Pessimistic)).into()),
    ];
    Sharing::of(job).run_template(job, template, &[&order(keys)[..], &rule].concat(), limit)
}

/// `group` threads keep a list, with `depth` entries each.
pub(crate) fn top_by_lists(
    job: &impl Launcher,
    template: &'static Template,
    keys: Keys,
    count: usize,
    [group, depth]: [usize; 2],
) -> Result<()> {
    let sharing = Sharing::for_lists(job, group, count);
    let constants =
        [&sharing.constants(job, 0)[..], &order(keys), &top_slots(job), &[("DEPTH", depth as i64)]].concat();
    sharing.run(job, count * size_of::<i64>(), |threads, words| job.cover(template, &constants, threads, &words))
}

pub(crate) fn top_by_sorting(job: &impl Launcher, keys: Keys) -> Result<()> {
    static SORT: Template = Template { name: "sort", sources: &[ORDER, include_str!("source/sort.c")] };
    let (count, len, block) = (job.nest().count, job.nest().operands[0].rows, job.threads());
    let mut sides = [job.allocate(&[count, len, STATE_BYTES])?, job.allocate(&[count, len, STATE_BYTES])?];
    let constants = [&[("THREADS", block as i64)][..], &order(keys), &top_slots(job)].concat();
    let runs = std::iter::successors(Some(block), |&run| (run < len).then_some(2 * run));
    // A run of 0 stands for the launch that sorts blocks.
    [0].into_iter().chain(runs).try_for_each(|run| {
        sides.swap(0, 1);
        let words = [sides[0].address, sides[1].address, run].map(|word| word as u64);
        job.cover(&SORT, &constants, count * len.next_multiple_of(block), &words)
    })
}

pub(crate) fn gather(job: &impl Launcher, sources: &[usize]) -> Result<()> {
    static GATHER: Template = Template { name: "gather", sources: &[include_str!("source/gather.c")] };
    let words = Vec::from_iter(sources.iter().map(|&source| source as u64));
    let table = job.allocate(&[size_of_val(&words[..])])?;
    // SAFETY: the memory is new, and that long.
    unsafe { job.queue().upload(bytemuck::cast_slice(&words), table.address) }?;
    let constants = [("THREADS", job.threads() as i64), ("OUTPUT", job.nest().operands.len() as i64 - 1)];
    job.cover(&GATHER, &constants, job.nest().count * sources.len(), &[table.address as u64, 0])
}
