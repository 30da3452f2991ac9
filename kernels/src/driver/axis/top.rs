//! Finds the first few elements of each row in an order.
//!
//! A row is dealt into more groups than elements are wanted. The `k`th best of the groups' bests is a floor under the
//! answer, and little more than `k` elements reach it, whether the row is random, sorted or reversed.

use super::{Order, Plan, Position, Row, grow};
use crate::driver::Walk;
use crate::dtype::{Key, Ordered};
use crate::error::{Result, ensure};
use crate::lane::Dim;
use opsmith_macros::lanewise;
use std::marker::PhantomData;

const CHUNK: usize = 32;

pub struct Top<T, K> {
    pub(super) slot: usize,
    pub(super) count: K,
    pub(super) order: Order,
    pub(super) marker: PhantomData<T>,
}

impl<D: Ordered, T, K: Dim> Plan<D> for Top<T, K> {
    type Gives = (Row<T, K>, Row<Position, K>);

    fn run(self, walk: &Walk<'_>) -> Result<()> {
        let (count, len) = (self.count.get(), walk.row_len(self.slot));
        ensure!(count <= len, "a row of {len} elements has no first {count}");
        assert!(count == walk.row_len(walk.ports.len() - 1), "the count differs from the spec's output");
        match self.order {
            Order::Largest => select::<D, true>(walk, self.slot, count),
            Order::Smallest => select::<D, false>(walk, self.slot, count),
        }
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
struct Scratch<T: Ordered> {
    row: Vec<T>,
    bests: Vec<T::Key>,
    candidates: Vec<Candidate>,
}

#[lanewise]
fn select<T: Ordered, const LARGEST: bool>(walk: &Walk<'_>, slot: usize, count: usize) -> Result<()> {
    walk.each_run(4, 1, |run, scratch: &mut Scratch<T>| {
        let (plane, mut values, mut positions) = (run.input::<T>(slot), run.output(0), run.output(1));
        for item in 0..run.items {
            let row = plane.row_in(item, &mut scratch.row)?;
            let floor = floor::<T, LARGEST>(row, count, &mut scratch.bests)?;
            let best = best_sorted(shortlist::<T, LARGEST>(row, count, floor, &mut scratch.candidates)?, count);
            for (rank, candidate) in best.iter().enumerate() {
                values.put(item, rank, row[candidate.position()]);
            }
            positions.put_row(item, best.iter().map(|candidate| candidate.position()));
        }
        Ok(())
    })
}

/// A key that at least `count` elements reach, unless the row is too short for it to save work.
#[lanewise]
fn floor<T: Ordered, const LARGEST: bool>(row: &[T], count: usize, bests: &mut Vec<T::Key>) -> Result<Option<T::Key>> {
    let groups = count.saturating_mul(3).min(row.len() / 2) / CHUNK * CHUNK + CHUNK;
    if groups < count || groups > row.len() {
        return Ok(None);
    }
    let bests = grow(bests, groups, T::Key::MIN)?;
    if groups == CHUNK {
        // With a constant number of groups, they stay in registers.
        let mut few = [T::Key::MIN; CHUNK];
        for chunk in row.as_chunks::<CHUNK>().0 {
            raise::<T, LARGEST>(&mut few, chunk);
        }
        bests.copy_from_slice(&few);
    } else {
        bests.fill(T::Key::MIN);
        for chunk in row.chunks_exact(groups) {
            raise::<T, LARGEST>(bests, chunk);
        }
    }
    Ok(Some(nth_largest(bests, count)))
}

#[lanewise]
fn raise<T: Ordered, const LARGEST: bool>(bests: &mut [T::Key], elements: &[T]) {
    for group in 0..bests.len().min(elements.len()) {
        bests[group] = bests[group].max(elements[group].key::<LARGEST>());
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
fn shortlist<'a, T: Ordered, const LARGEST: bool>(
    row: &[T],
    count: usize,
    floor: Option<T::Key>,
    candidates: &'a mut Vec<Candidate>,
) -> Result<&'a mut [Candidate]> {
    let Some(mut floor) = floor else {
        let all = grow(candidates, row.len(), Candidate::default())?;
        for (position, (candidate, element)) in all.iter_mut().zip(row).enumerate() {
            *candidate = Candidate::new(element.key::<LARGEST>(), position);
        }
        return Ok(all);
    };
    let (mut listed, mut strict) = (0, false);
    for start in (0..row.len()).step_by(CHUNK) {
        // The last chunk overlaps its neighbour, and the part already seen is shifted out.
        let (from, mut hits) = (start.min(row.len() - CHUNK), 0_u32);
        for (bit, element) in row[from..][..CHUNK].iter().enumerate() {
            hits |= u32::from(element.key::<LARGEST>() >= floor) << bit;
        }
        hits >>= start - from;
        if hits == 0 {
            continue;
        }
        let list = grow(candidates, listed + CHUNK, Candidate::default())?;
        while hits != 0 {
            let position = start + hits.trailing_zeros() as usize;
            list[listed] = Candidate::new(row[position].key::<LARGEST>(), position);
            (listed, hits) = (listed + 1, hits & (hits - 1));
        }
        // Once enough have reached the floor, a later element that only ties with it cannot get in.
        if listed >= count && !strict {
            if floor == T::Key::MAX {
                break;
            }
            (floor, strict) = (floor + T::Key::from(1), true);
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
