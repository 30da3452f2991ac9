//! The two inner loops of a search for the best key: along one row, or across many.

use super::grow;
use super::plane::Plane;
use crate::dtype::{Key, Ranking};
use crate::error::Result;
use crate::lane::simd::prefetch;
use opsmith_macros::lanewise;

const KILOBYTE: usize = 1024;

/// Evaluates an expression with `$W` as the narrowest word that can hold a `$K`.
macro_rules! with_word {
    ($K:ty, $W:ident => $body:expr) => {
        if const { size_of::<$K>() > size_of::<f32>() } {
            type $W = f64;
            $body
        } else {
            type $W = f32;
            $body
        }
    };
}
pub(super) use with_word;

/// The best key so far in each of several rows, and where it was.
pub(super) struct Found<'a, K> {
    pub keys: &'a mut [K],
    pub at: &'a mut [usize],
}

impl<K: Key> Found<'_, K> {
    pub fn offer(&mut self, item: usize, key: K, at: usize) {
        if key > self.keys[item] || (key == self.keys[item] && at < self.at[item]) {
            (self.keys[item], self.at[item]) = (key, at);
        }
    }
}

/// Searches rows side by side, four positions at a time.
///
/// Positions are first kept in `recent`, which is only as wide as a key, so that one comparison serves both.
#[lanewise]
pub(super) fn across<R: Ranking<Key = K>, K: Key>(
    ranking: R,
    plane: Plane<'_, K>,
    found: &mut Found<'_, K>,
    recent: &mut [K],
    gathered: &mut Vec<K>,
) -> Result<()> {
    const STRETCH: usize = i8::MAX as usize / 4 * 4;
    let (columns, count, len) = (plane.transposed(), plane.items(), plane.len());
    let room = if columns.row(0).is_some() { 0 } else { count };
    let (spare_a, rest) = grow(gathered, 4 * room, K::MIN)?.split_at_mut(room);
    let (spare_b, rest) = rest.split_at_mut(room);
    let (spare_c, spare_d) = rest.split_at_mut(room);
    let (keys, at, recent) = (&mut found.keys[..count], &mut found.at[..count], &mut recent[..count]);
    keys.fill(K::MIN);
    for base in (0..len).step_by(STRETCH) {
        recent.fill(K::default());
        for first in (base..len.min(base + STRETCH)).step_by(4) {
            // A repeated column is never strictly better, so it pads the last four.
            let a = &columns.row_via(first, spare_a)[..count];
            let b = if first + 1 < len { &columns.row_via(first + 1, spare_b)[..count] } else { a };
            let c = if first + 2 < len { &columns.row_via(first + 2, spare_c)[..count] } else { a };
            let d = if first + 3 < len { &columns.row_via(first + 3, spare_d)[..count] } else { a };
            let mark = (first - base) as i8;
            for item in 0..count {
                let (mut best, mut latest) = (keys[item], recent[item]);
                let mut consider = |ahead: i8, bits: K| {
                    let key = ranking.key(bits);
                    latest = if key > best { K::from(mark + ahead) } else { latest };
                    best = best.max(key);
                };
                consider(1, a[item]);
                consider(2, b[item]);
                consider(3, c[item]);
                consider(4, d[item]);
                (keys[item], recent[item]) = (best, latest);
            }
        }
        for item in 0..count {
            let mark: i64 = recent[item].into();
            let latest = if mark > 0 { base as i64 + mark - 1 } else { 0 };
            at[item] = if base == 0 { latest } else { latest.max(at[item] as i64) } as usize;
        }
    }
    Ok(())
}

/// Searches one row by itself.
#[lanewise]
pub(super) fn along<R: Ranking<Key = K>, K: Key>(
    ranking: R,
    plane: &Plane<'_, K>,
    item: usize,
    gathered: &mut Vec<K>,
) -> Result<(K, usize)> {
    const PIECE: usize = 4096;
    if let Some(row) = plane.row(item) {
        return Ok(in_slice(ranking, row));
    }
    let mut best = (K::MIN, 0);
    for start in (0..plane.len()).step_by(PIECE) {
        let piece = plane.part(item..item + 1, start..plane.len().min(start + PIECE));
        let (key, at) = in_slice(ranking, piece.row_in(0, gathered)?);
        best = if key > best.0 { (key, start + at) } else { best };
    }
    Ok(best)
}

/// Finds the best key first, and then where it is.
#[lanewise]
fn in_slice<R: Ranking<Key = K>, K: Key>(ranking: R, all: &[K]) -> (K, usize) {
    match all.len() {
        32.. => in_steps_of::<R, K, 32>(ranking, all),
        8.. => in_steps_of::<R, K, 8>(ranking, all),
        _ => in_steps_of::<R, K, 1>(ranking, all),
    }
}

#[lanewise]
fn in_steps_of<R: Ranking<Key = K>, K: Key, const SIZE: usize>(ranking: R, all: &[K]) -> (K, usize) {
    let is_long = SIZE == 32 && size_of_val(all) >= KILOBYTE;
    let (best, mut start) =
        if is_long { best_kilobyte(ranking, all) } else { (best_key::<R, K, SIZE>(ranking, all), 0) };
    // The last step overlaps its neighbour, and has the key if no other does.
    let last = all.len() - SIZE;
    while start < last && !holds(ranking, &all[start..][..SIZE], best) {
        start += SIZE;
    }
    let (start, mut first) = (start.min(last), K::from(SIZE as i8 - 1));
    for (at, &bits) in all[start..][..SIZE].iter().enumerate() {
        first = first.min(if ranking.key(bits) == best { K::from(at as i8) } else { K::MAX });
    }
    (best, start + first.into() as usize)
}

#[lanewise]
fn holds<R: Ranking<Key = K>, K: Key>(ranking: R, elements: &[K], key: K) -> bool {
    let mut any = false;
    for &bits in elements {
        any |= ranking.key(bits) == key;
    }
    any
}

#[lanewise]
fn best_key<R: Ranking<Key = K>, K: Key, const SIZE: usize>(ranking: R, all: &[K]) -> K {
    let (mut bests, mut best) = ([K::MIN; SIZE], K::MIN);
    for step in 0..all.len().div_ceil(SIZE) {
        let chunk = &all[(step * SIZE).min(all.len() - SIZE)..][..SIZE];
        for way in 0..SIZE {
            bests[way] = bests[way].max(ranking.key(chunk[way]));
        }
    }
    for key in bests {
        best = best.max(key);
    }
    best
}

/// The best key, and where the first kilobyte that holds it starts.
#[lanewise]
fn best_kilobyte<R: Ranking<Key = K>, K: Key>(ranking: R, all: &[K]) -> (K, usize) {
    let (size, mut best, mut best_start) = (KILOBYTE / size_of::<K>(), K::MIN, 0);
    for step in 0..all.len().div_ceil(size) {
        let start = (step * size).min(all.len() - size);
        let chunk = &all[start..][..size];
        // The processor's own prefetching stops at each page.
        prefetch(chunk.as_ptr().wrapping_byte_add(3 * KILOBYTE), KILOBYTE);
        let mut key = K::MIN;
        for &bits in chunk {
            key = key.max(ranking.key(bits));
        }
        best_start = std::hint::select_unpredictable(key > best, start, best_start);
        best = best.max(key);
        if best == ranking.highest() {
            break;
        }
    }
    (best, best_start)
}
