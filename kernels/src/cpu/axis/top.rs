//! Finds the first few elements of each row in an order.
//!
//! A row is dealt into more groups than elements are wanted. The `k`th best of the groups' bests is a floor under the
//! answer, and little more than `k` elements reach it, whether the row is random, sorted or reversed.

use super::{CpuPlan, grow, short};
use crate::dtype::{Key, Ordered, Ranking};
use crate::error::Result;
use crate::lane::Dim;
use crate::lane::simd::prefetch;
use crate::op::LoopNest;
use crate::op::rows::{ROW, Top};
use opsmith_macros::lanewise;

const CHUNK: usize = 32;

impl<D: Ordered, T, K: Dim> CpuPlan<D> for Top<T, K> {
    fn run(self, nest: &LoopNest<'_>) -> Result<()> {
        select(D::ranking(self.order), nest, self.count.get())
    }
}

/// A key and a position, packed so that the better candidate is the smaller.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Candidate(i128);

#[lanewise]
impl Candidate {
    fn new(key: impl Key, position: usize) -> Self {
        Self(i128::from(!key.into()) << 64 | position as i128)
    }

    fn position(self) -> usize {
        self.0 as usize
    }
}

#[derive(Default)]
struct Scratch<K> {
    row: Vec<K>,
    bests: Vec<K>,
    candidates: Vec<Candidate>,
}

#[lanewise]
fn select<R: Ranking<Key = K>, K: Key>(ranking: R, nest: &LoopNest<'_>, count: usize) -> Result<()> {
    nest.each_run(4, 1, |run, scratch: &mut Scratch<K>| {
        let (plane, mut values, mut positions) = (run.bits(ROW), run.output(0), run.output(1));
        if short::is_worth_ranking(nest.isa(), &plane, count) {
            short::rank(ranking, plane, count, [values, positions]);
            return Ok(());
        }
        for item in 0..run.items {
            let row = plane.row_in(item, &mut scratch.row)?;
            let floor = floor(ranking, row, count, &mut scratch.bests)?;
            let best = best_sorted(shortlist(ranking, row, count, floor, &mut scratch.candidates)?, count);
            for (rank, candidate) in best.iter().enumerate() {
                values.put_bits(item, rank, row[candidate.position()]);
            }
            positions.put_row(item, best.iter().map(|candidate| candidate.position()));
        }
        Ok(())
    })
}

/// A key that at least `count` elements reach, unless the row is too short for it to save work.
#[lanewise]
fn floor<R: Ranking<Key = K>, K: Key>(ranking: R, row: &[K], count: usize, bests: &mut Vec<K>) -> Result<Option<K>> {
    let groups = count.saturating_mul(3).min(row.len() / 2) / CHUNK * CHUNK + CHUNK;
    if groups < count || groups > row.len() {
        return Ok(None);
    }
    let bests = grow(bests, groups, K::MIN)?;
    if groups == CHUNK {
        // With a constant number of groups, they stay in registers.
        let mut few = [K::MIN; CHUNK];
        for chunk in row.as_chunks::<CHUNK>().0 {
            // The processor's own prefetching stops at each page.
            prefetch(chunk.as_ptr().wrapping_byte_add(3072), size_of_val(chunk));
            raise(ranking, &mut few, chunk);
        }
        bests.copy_from_slice(&few);
    } else {
        bests.fill(K::MIN);
        for chunk in row.chunks_exact(groups) {
            raise(ranking, bests, chunk);
        }
    }
    Ok(Some(nth_largest(bests, count)))
}

#[lanewise]
fn raise<R: Ranking<Key = K>, K: Key>(ranking: R, bests: &mut [K], elements: &[K]) {
    for group in 0..bests.len().min(elements.len()) {
        bests[group] = bests[group].max(ranking.key(elements[group]));
    }
}

#[lanewise]
fn nth_largest<K: Key>(keys: &mut [K], nth: usize) -> K {
    let Ok(few) = <&[K; CHUNK]>::try_from(&*keys) else { return *keys.select_nth_unstable(keys.len() - nth).1 };
    // Counting has no branch to mispredict.
    let mut reached_by = [K::default(); CHUNK];
    for &other in few {
        for group in 0..CHUNK {
            reached_by[group] = reached_by[group] + K::from(i8::from(other >= few[group]));
        }
    }
    let mut floor = K::MIN;
    for group in 0..CHUNK {
        floor = floor.max(if reached_by[group] >= K::from(nth as i8) { few[group] } else { K::MIN });
    }
    floor
}

/// Every element above `floor`, and at least the first `count` that equal it.
#[lanewise]
fn shortlist<'a, R: Ranking<Key = K>, K: Key>(
    ranking: R,
    row: &[K],
    count: usize,
    floor: Option<K>,
    candidates: &'a mut Vec<Candidate>,
) -> Result<&'a mut [Candidate]> {
    let Some(mut floor) = floor else {
        let all = grow(candidates, row.len(), Candidate::default())?;
        for (position, (candidate, element)) in all.iter_mut().zip(row).enumerate() {
            *candidate = Candidate::new(ranking.key(*element), position);
        }
        return Ok(all);
    };
    let (mut listed, mut strict) = (0, false);
    for start in (0..row.len()).step_by(CHUNK) {
        // The last chunk overlaps its neighbour, and the part already seen is shifted out.
        let (from, mut hits) = (start.min(row.len() - CHUNK), 0_u32);
        for (bit, element) in row[from..][..CHUNK].iter().enumerate() {
            hits |= u32::from(ranking.key(*element) >= floor) << bit;
        }
        hits >>= start - from;
        if hits == 0 {
            continue;
        }
        let list = grow(candidates, listed + CHUNK, Candidate::default())?;
        while hits != 0 {
            let position = start + hits.trailing_zeros() as usize;
            list[listed] = Candidate::new(ranking.key(row[position]), position);
            (listed, hits) = (listed + 1, hits & (hits - 1));
        }
        // Once enough have reached the floor, a later element that only ties with it cannot get in.
        if listed >= count && !strict {
            if floor == K::MAX {
                break;
            }
            (floor, strict) = (floor + K::from(1), true);
        }
    }
    Ok(&mut candidates[..listed])
}

fn best_sorted(candidates: &mut [Candidate], count: usize) -> &[Candidate] {
    let few_more = candidates.len() <= count + 8;
    let kept = if few_more { candidates } else { candidates.select_nth_unstable(count).0 };
    kept.sort_unstable();
    &kept[..count]
}
