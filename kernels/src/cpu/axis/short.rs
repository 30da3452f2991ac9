//! Searches rows that are too short to fill registers, with one row in each lane.
#![expect(unsafe_code)]

use super::floats::has_subnormals;
use super::plane::Plane;
use super::search::{Found, with_word};
use crate::dtype::{Key, Ranking, Value};
use crate::lane::simd::{Isa, Pair, Register, Tiles, VectorIsa, Word, prefetch};
use opsmith_macros::lanewise;
use std::mem::MaybeUninit;

/// The longest row that is searched this way.
pub(super) const LONGEST: usize = 56;
/// The most lanes in a pair of registers.
const WIDEST: usize = 16;

/// Searches rows of 1 to [`LONGEST`] elements.
#[inline]
pub(super) fn search<R: Ranking<Key = K>, K: Key>(isa: Isa, ranking: R, plane: Plane<'_, K>, found: &mut Found<'_, K>) {
    if isa.is_vector() {
        VectorIsa::outlined(
            #[inline(always)]
            || with_word!(K, W => on_lanes::<Pair<<W as Word>::Register<VectorIsa>>, R, K>(ranking, plane, found)),
        );
    } else {
        with_word!(K, W => on_lanes::<<W as Word>::Register<pulp::Scalar>, R, K>(ranking, plane, found));
    }
}

#[lanewise]
fn on_lanes<V: Register, R: Ranking<Key = K>, K: Key>(ranking: R, plane: Plane<'_, K>, found: &mut Found<'_, K>) {
    let (len, mut keys) = (plane.len(), [V::Word::from_int(0); WIDEST * LONGEST]);
    let needs_no_keys = size_of::<K>() == size_of::<V::Word>() && (!R::HAS_WIDE_FLOATS || has_subnormals());
    for first in (0..plane.items()).step_by(V::LANES) {
        let rows = plane.part(first..plane.items().min(first + V::LANES), 0..len);
        if let Some(flat) = rows.flat() {
            prefetch(flat.as_ptr().wrapping_byte_add(size_of_val(flat).max(2048)), size_of_val(flat));
            if needs_no_keys
                && rows.items() == V::LANES
                && let Some((bits, at)) = by_value::<V, R, K>(ranking, flat, len)
            {
                write_found(found, first, V::LANES, bits, at, |bits| ranking.key(bits));
                continue;
            }
        }
        write_keys(ranking, rows, &mut keys);
        let (best, at) = first_best::<V, _>(&keys, len, |key| key, |a, b| a.int_lt(b));
        write_found(found, first, rows.items(), best, at, |key| key);
    }
}

/// The best element of each lane's row, and its position, unless there may be a NaN.
#[lanewise]
fn by_value<V: Register, R: Ranking<Key = K>, K: Key>(ranking: R, rows: &[K], len: usize) -> Option<(V, V)> {
    let (flip, mut sum) = (V::splat(Word::from_int(ranking.flip())), V::splat(Word::from_int(0)));
    let flipped = |bits: V| {
        sum = sum.add(bits);
        bits.xor(flip)
    };
    let (best, at) = first_best(rows, len, flipped, |a, b| if R::HAS_WIDE_FLOATS { a.lt(b) } else { a.int_lt(b) });
    if R::HAS_WIDE_FLOATS && V::any(V::not(sum.eq(sum))) { None } else { Some((best.xor(flip), at)) }
}

/// Writes the rows' keys one after another, each in a word.
#[lanewise]
fn write_keys<R: Ranking<Key = K>, K: Key, W: Word>(ranking: R, rows: Plane<'_, K>, keys: &mut [W]) {
    if let Some(flat) = rows.flat() {
        for at in 0..flat.len().min(keys.len()) {
            keys[at] = W::from_int(ranking.key(flat[at]).into());
        }
        return;
    }
    // Gathering first leaves a loop that vectorises.
    let (len, keys) = (rows.len(), &mut keys[..rows.items() * rows.len()]);
    for row in 0..rows.items() {
        let keys = &mut keys[row * len..][..len];
        for (position, key) in keys.iter_mut().enumerate() {
            *key = W::from_int(rows.get(row, position).into());
        }
    }
    for key in keys {
        *key = W::from_int(ranking.key(K::from_value(Value::Int(key.int().into()))).into());
    }
}

/// The largest `rank` of each lane's `len` words, and the first position that has it.
#[lanewise]
fn first_best<V: Register, W>(
    words: &[W],
    len: usize,
    mut rank: impl FnMut(V) -> V,
    is_below: impl Fn(V, V) -> V::Mask,
) -> (V, V) {
    assert!(size_of::<W>() == size_of::<V::Word>());
    let (words, mut columns) = (&words[..V::LANES * len], [const { MaybeUninit::<V>::uninit() }; LONGEST]);
    // SAFETY: each lane's row of numbers is within `words`, which `load` only reads, and it fills all the columns.
    let columns = unsafe {
        V::load(|lane| words.as_ptr().add(lane * len).cast_mut().cast(), &mut columns[..len]);
        columns[..len].assume_init_ref()
    };
    let (zero, one) = (V::splat(Word::from_int(0)), V::splat(Word::from_int(1)));
    let (mut best, mut at, mut position) = (rank(columns[0]), zero, zero);
    for &column in &columns[1..] {
        let next = rank(column);
        let is_better = is_below(best, next);
        position = position.int_add(one);
        (best, at) = (V::select(is_better, next, best), V::select(is_better, position, at));
    }
    (best, at)
}

#[lanewise]
fn write_found<V: Register, K: Key>(
    found: &mut Found<'_, K>,
    first: usize,
    rows: usize,
    best: V,
    at: V,
    key: impl Fn(K) -> K,
) {
    let (keys, positions) = (&mut found.keys[first..][..rows], &mut found.at[first..][..rows]);
    for (place, word) in keys.iter_mut().zip(best.words()) {
        *place = key(K::from_value(Value::Int(word.int().into())));
    }
    for (place, word) in positions.iter_mut().zip(at.words()) {
        *place = word.int() as usize;
    }
}
