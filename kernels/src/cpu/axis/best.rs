//! Finds the first element of each row in an order.

use super::plane::{Plane, Run};
use super::search::{Found, across, along};
use super::{CpuPlan, floats, grow, short};
use crate::dtype::{Key, Ordered, Ranking};
use crate::error::Result;
use crate::lane::simd::Isa;
use crate::op::LoopNest;
use crate::op::rows::{First, ROW};
use opsmith_macros::lanewise;
use std::sync::Mutex;

/// Rows are searched this many at a time: few when each is searched alone, many when each has a lane, and most when they
/// interleave.
const FEW: usize = 16;
const MANY: usize = 512;
const WIDE: usize = 4096;
/// Even one thread takes more elements than this in segments, between which it can be cancelled.
const MOST_AT_ONCE: usize = 1 << 26;

impl<D: Ordered> CpuPlan<D> for First {
    fn run(self, nest: &LoopNest<'_>) -> Result<()> {
        search(nest, D::ranking(self.order))
    }
}

#[derive(Default)]
struct Scratch<K> {
    keys: Vec<K>,
    at: Vec<usize>,
    recent: Vec<K>,
    gathered: Vec<K>,
}

/// Takes the findings for a block of rows, and the number of the block's first row.
type Report<'a, K> = &'a mut dyn FnMut(usize, &Found<'_, K>);

fn search<R: Ranking>(nest: &LoopNest<'_>, ranking: R) -> Result<()> {
    let (context, len, cost) = (nest.launch.context, nest.row_len(ROW), size_of::<R::Key>().div_ceil(2));
    let threads = context.threads_for(nest.count.saturating_mul(len).saturating_mul(cost));
    let interleaved =
        (1..nest.operands[ROW].row_stride.unsigned_abs()).contains(&nest.operands[ROW].strides[0].unsigned_abs());
    let too_few_rows = nest.count < 4 * threads || (interleaved && nest.count <= 2 * WIDE && len >= 256);
    if too_few_rows && (threads > 1 || nest.count.saturating_mul(len) > MOST_AT_ONCE) {
        return search_in_segments(nest, ranking, cost);
    }
    // A run of a few short rows would not pay for starting on it.
    let width = nest.lengths[0];
    let crosses = nest.axes > 1 && width < 2 * FEW && len < MANY / width && nest.lengths[1] >= FEW;
    let multiple = match () {
        () if crosses => width * FEW,
        () if interleaved => WIDE,
        () => 1,
    };
    context.share(nest.count, len.saturating_mul(cost), multiple, &|shards| {
        let mut scratch = Scratch::default();
        let mut visit = |run: Run<'_>| {
            let mut output = run.output(0);
            scan(nest, ranking, run.bits(ROW), &mut scratch, &mut |first, found| output.put_per_item(first, found.at))
        };
        for shard in shards {
            if crosses {
                let cached = (2 * WIDE / (width * len)).next_multiple_of(FEW);
                nest.crossing_runs(shard, cached).try_for_each(&mut visit)?;
            } else {
                nest.runs(shard).try_for_each(&mut visit)?;
            }
        }
        Ok(())
    })
}

/// Gives each thread stretches of all the rows, and merges what they find.
#[inline(never)]
fn search_in_segments<R: Ranking>(nest: &LoopNest<'_>, ranking: R, cost: usize) -> Result<()> {
    let (mut keys, mut at) = (Vec::new(), Vec::new());
    let merged = Mutex::new((grow(&mut keys, nest.count, R::Key::MIN)?, grow(&mut at, nest.count, usize::MAX)?));
    nest.launch.context.share(nest.row_len(ROW), nest.count * cost, 4, &|shards| {
        let mut scratch = Scratch::default();
        for positions in shards {
            for run in nest.runs(0..nest.count) {
                let plane = run.bits(ROW).part(0..run.items, positions.clone());
                scan(nest, ranking, plane, &mut scratch, &mut |first, found| {
                    let (keys, at) = &mut *merged.lock().expect("no holder panics");
                    let mut all = Found { keys, at };
                    for (item, (&key, &at)) in found.keys.iter().zip(&*found.at).enumerate() {
                        all.offer(run.first + first + item, key, positions.start + at);
                    }
                })?;
            }
        }
        Ok(())
    })?;
    let (_, at) = merged.into_inner().expect("no holder panics");
    nest.runs(0..nest.count).for_each(|run| run.output(0).put_per_item(0, &at[run.first..][..run.items]));
    Ok(())
}

/// Searches every row of a plane, in the way that suits its layout.
#[inline(never)]
fn scan<R: Ranking>(
    nest: &LoopNest<'_>,
    ranking: R,
    plane: Plane<'_, R::Key>,
    scratch: &mut Scratch<R::Key>,
    report: Report<'_, R::Key>,
) -> Result<()> {
    let (items, len) = (plane.items(), plane.len());
    // A tiny call does without scratch.
    if nest.count.saturating_mul(len) >= MANY && plane.is_interleaved() {
        // A few long rows that interleave are searched as many short ones.
        let ways = (WIDE / items).min(len / FEW);
        let dealt = if ways > 1 && items < WIDE / 8 { plane.dealt(1 << ways.ilog2()) } else { None };
        if dealt.is_some() || items >= FEW / 2 {
            return side_by_side(nest, ranking, plane, dealt, scratch, report);
        }
    }
    let isa = nest.isa();
    if len <= short::LONGEST && items >= FEW {
        in_blocks::<_, MANY>(plane, report, |rows, found| {
            short::search(isa, ranking, rows, found);
            Ok(())
        })
    } else if const { R::HAS_WIDE_FLOATS } && floats::suits::<R, _>(isa, &plane) {
        in_blocks::<_, FEW>(plane, report, |rows, found| {
            floats::search(ranking, rows, found);
            Ok(())
        })
    } else {
        in_blocks::<_, FEW>(plane, report, |rows, found| one_by_one(isa, ranking, rows, found, &mut scratch.gathered))
    }
}

#[inline]
fn in_blocks<K: Key, const ROWS: usize>(
    plane: Plane<'_, K>,
    report: Report<'_, K>,
    mut search: impl FnMut(Plane<'_, K>, &mut Found<'_, K>) -> Result<()>,
) -> Result<()> {
    let (mut keys, mut at) = ([K::MIN; ROWS], [0; ROWS]);
    for first in (0..plane.items()).step_by(ROWS) {
        let count = ROWS.min(plane.items() - first);
        let mut found = Found { keys: &mut keys[..count], at: &mut at[..count] };
        search(plane.part(first..first + count, 0..plane.len()), &mut found)?;
        report(first, &found);
    }
    Ok(())
}

#[lanewise]
fn one_by_one<R: Ranking>(
    isa: Isa,
    ranking: R,
    plane: Plane<'_, R::Key>,
    found: &mut Found<'_, R::Key>,
    gathered: &mut Vec<R::Key>,
) -> Result<()> {
    isa.vectorize(move || {
        for item in 0..plane.items() {
            (found.keys[item], found.at[item]) = along(ranking, &plane, item, gathered)?;
        }
        Ok(())
    })
}

#[lanewise]
fn side_by_side<R: Ranking>(
    nest: &LoopNest<'_>,
    ranking: R,
    plane: Plane<'_, R::Key>,
    dealt: Option<Plane<'_, R::Key>>,
    Scratch { keys, at, recent, gathered }: &mut Scratch<R::Key>,
    report: Report<'_, R::Key>,
) -> Result<()> {
    let wide = dealt.unwrap_or(plane);
    let block = if wide.transposed().row(0).is_some() { WIDE } else { WIDE / 32 };
    for first in (0..wide.items()).step_by(block) {
        let count = block.min(wide.items() - first);
        let mut found = Found { keys: grow(keys, count, R::Key::MIN)?, at: grow(at, count, 0)? };
        let (part, recent) = (wide.part(first..first + count, 0..wide.len()), grow(recent, count, R::Key::MIN)?);
        nest.isa().vectorize(|| across(ranking, part, &mut found, recent, gathered))?;
        if dealt.is_some() {
            gather_dealt(ranking, &plane, &mut found);
            found = Found { keys: &mut found.keys[..plane.items()], at: &mut found.at[..plane.items()] };
        }
        report(first, &found);
    }
    Ok(())
}

/// Merges the findings for a plane that was dealt several ways into the first of them, with the positions left over.
fn gather_dealt<R: Ranking>(ranking: R, plane: &Plane<'_, R::Key>, found: &mut Found<'_, R::Key>) {
    let ways = found.at.len() / plane.items();
    for item in 0..plane.items() {
        found.at[item] *= ways;
        for way in 1..ways {
            let dealt = way * plane.items() + item;
            found.offer(item, found.keys[dealt], found.at[dealt] * ways + way);
        }
        for position in plane.len() / ways * ways..plane.len() {
            found.offer(item, ranking.key(plane.get(item, position)), position);
        }
    }
}
