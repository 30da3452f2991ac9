//! The two inner loops of a search for the best key: along one row, or across many.

use super::grow;
use super::plane::Plane;
use crate::dtype::{Key, Ranking};
use crate::error::Result;
use crate::lane::simd::prefetch;
use opsmith_macros::lanewise;
use std::ops::Range;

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
            if room > 0 {
                plane.prefetch_sequel(first..len.min(first + 4));
            }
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

/// Only keys are compared over the whole slice; the position is then found in ever smaller windows.
#[lanewise]
fn in_slice<R: Ranking<Key = K>, K: Key>(ranking: R, all: &[K]) -> (K, usize) {
    let (mut window, kilobyte) = (0..all.len(), 1024 / size_of::<K>());
    if window.len() >= kilobyte {
        window = narrow(ranking, all, window, kilobyte).1;
    }
    if window.len() >= 256 && kilobyte > 256 {
        window = narrow(ranking, all, window, 128).1;
    }
    if window.len() >= 32 {
        pinpoint::<R, K, 32>(ranking, all, window)
    } else if window.len() >= 16 {
        pinpoint::<R, K, 16>(ranking, all, window)
    } else if window.len() >= 8 {
        pinpoint::<R, K, 8>(ranking, all, window)
    } else {
        let (key, window) = narrow(ranking, all, window, 1);
        (key, window.start)
    }
}

/// The best key in `window`, and the first `size` elements of it that hold that key. The last try may overlap.
#[lanewise]
fn narrow<R: Ranking<Key = K>, K: Key>(ranking: R, all: &[K], window: Range<usize>, size: usize) -> (K, Range<usize>) {
    let (mut best, mut best_start) = (K::MIN, window.start);
    for chunk in 0..window.len().div_ceil(size) {
        let (start, mut key) = ((window.start + chunk * size).min(window.end - size), K::MIN);
        let chunk = &all[start..][..size];
        // The processor's own prefetching stops at each page.
        if size_of_val(chunk) == 1024 {
            prefetch(chunk.as_ptr().wrapping_byte_add(3072), 1024);
        }
        for &bits in chunk {
            key = key.max(ranking.key(bits));
        }
        best_start = std::hint::select_unpredictable(key > best, start, best_start);
        best = best.max(key);
    }
    (best, best_start..best_start + size)
}

#[lanewise]
fn pinpoint<R: Ranking<Key = K>, K: Key, const SIZE: usize>(ranking: R, all: &[K], window: Range<usize>) -> (K, usize) {
    let (best, window) = narrow(ranking, all, window, SIZE);
    let mut hits = 0_u32;
    for (at, &bits) in all[window.start..][..SIZE].iter().enumerate() {
        hits |= u32::from(ranking.key(bits) == best) << at;
    }
    (best, window.start + hits.trailing_zeros() as usize)
}
