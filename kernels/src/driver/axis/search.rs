//! The two inner loops of a search for the best key: along one row, or across many.

use super::grow;
use super::plane::Plane;
use crate::dtype::{Key, Ranking};
use crate::error::Result;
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
    const GATHERED: usize = 4096;
    let (mut best, mut start) = ((K::MIN, 0), 0);
    while start < plane.len() {
        let piece = match plane.row(item) {
            Some(whole) => whole,
            None => plane.part(item..item + 1, start..plane.len().min(start + GATHERED)).row_in(0, gathered)?,
        };
        let (key, at) = in_slice(ranking, piece);
        best = if key > best.0 { (key, start + at) } else { best };
        start += piece.len();
    }
    Ok(best)
}

/// Only keys are compared over the whole slice; the position is then found in ever smaller windows.
#[lanewise]
fn in_slice<R: Ranking<Key = K>, K: Key>(ranking: R, all: &[K]) -> (K, usize) {
    let mut window = 0..all.len();
    if window.len() >= 2048 * size_of::<K>() {
        window = narrow::<R, K, 2048>(ranking, all, window).1;
    }
    if window.len() >= 256 {
        window = narrow::<R, K, 256>(ranking, all, window).1;
    }
    if window.len() >= 32 {
        pinpoint::<R, K, 32>(ranking, all, window)
    } else if window.len() >= 8 {
        pinpoint::<R, K, 8>(ranking, all, window)
    } else {
        let (key, window) = narrow::<R, K, 1>(ranking, all, window);
        (key, window.start)
    }
}

/// The best key in `window`, and the first `SIZE` elements of it that hold that key. The last try may overlap.
#[lanewise]
fn narrow<R: Ranking<Key = K>, K: Key, const SIZE: usize>(
    ranking: R,
    all: &[K],
    window: Range<usize>,
) -> (K, Range<usize>) {
    let (mut best, mut best_start) = (K::MIN, window.start);
    for chunk in 0..window.len().div_ceil(SIZE) {
        let (start, mut key) = ((window.start + chunk * SIZE).min(window.end - SIZE), K::MIN);
        for &bits in &all[start..][..SIZE] {
            key = key.max(ranking.key(bits));
        }
        best_start = std::hint::select_unpredictable(key > best, start, best_start);
        best = best.max(key);
    }
    (best, best_start..best_start + SIZE)
}

#[lanewise]
fn pinpoint<R: Ranking<Key = K>, K: Key, const SIZE: usize>(ranking: R, all: &[K], window: Range<usize>) -> (K, usize) {
    let (best, window) = narrow::<R, K, SIZE>(ranking, all, window);
    let mut from_end = K::default();
    for (at, &bits) in all[window.start..][..SIZE].iter().enumerate() {
        let is_best = -K::from(i8::from(ranking.key(bits) == best));
        from_end = from_end.max(is_best & K::from((SIZE - at) as i8));
    }
    (best, window.end - from_end.into() as usize)
}
