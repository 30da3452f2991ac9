//! Searches and ranks rows that are too short to fill registers, with one row in each lane.
#![expect(unsafe_code)]

use super::floats::has_subnormals;
use super::plane::{Plane, Sink};
use super::search::{Found, with_word};
use crate::dtype::{Key, Ranking, Value};
use crate::lane::simd::{Isa, Pair, Register, Tiles, VectorIsa, Word, prefetch};
use opsmith_macros::lanewise;
use std::mem::MaybeUninit;

/// The longest row that is searched this way.
pub(super) const LONGEST: usize = 56;
/// The longest that is ranked, and the most elements that are kept of it.
const LONGEST_RANKED: usize = 128;
const MOST_KEPT: usize = 32;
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

/// Puts a row in each lane. The rows follow one another, and are as long as the `room`.
#[lanewise]
fn columns<'a, V: Register, W>(words: &[W], room: &'a mut [MaybeUninit<V>]) -> &'a [V] {
    assert!(size_of::<W>() == size_of::<V::Word>());
    let (len, words) = (room.len(), &words[..V::LANES * room.len()]);
    // SAFETY: each lane's row of numbers is within `words`, which `load` only reads, and it fills all the room.
    unsafe {
        V::load(|lane| words.as_ptr().add(lane * len).cast_mut().cast(), room);
        room.assume_init_ref()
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
    let mut room = [const { MaybeUninit::<V>::uninit() }; LONGEST];
    let columns = columns(words, &mut room[..len]);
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

/// Whether [`rank`] is quicker than taking the rows one by one.
pub(super) fn is_worth_ranking<K: Key>(isa: Isa, plane: &Plane<'_, K>, count: usize) -> bool {
    let fits = plane.len() <= LONGEST_RANKED && (1..=MOST_KEPT).contains(&count);
    fits && isa.is_vector() && plane.items() >= WIDEST && plane.len() * count * size_of::<K>().max(4) <= 8 << 10
}

/// Writes the first `count` elements of each row in an order, and their positions. It needs vectors.
#[lanewise]
pub(super) fn rank<R: Ranking<Key = K>, K: Key>(ranking: R, plane: Plane<'_, K>, count: usize, sinks: [Sink<'_>; 2]) {
    VectorIsa::outlined(
        || with_word!(K, W => rank_on_lanes::<Pair<<W as Word>::Register<VectorIsa>>, R, K>(ranking, plane, count, sinks)),
    );
}

#[lanewise]
fn rank_on_lanes<V: Register, R: Ranking<Key = K>, K: Key>(
    ranking: R,
    plane: Plane<'_, K>,
    count: usize,
    [mut values, mut positions]: [Sink<'_>; 2],
) {
    let (len, mut keys) = (plane.len(), [V::Word::from_int(0); WIDEST * LONGEST_RANKED]);
    let mut kept = [(V::splat(Word::from_int(0)), V::splat(Word::from_int(0))); MOST_KEPT];
    let kept = &mut kept[..count];
    for first in (0..plane.items()).step_by(V::LANES) {
        let rows = plane.part(first..plane.items().min(first + V::LANES), 0..len);
        write_keys(ranking, rows, &mut keys);
        keep_best(&keys[..V::LANES * len], kept);
        for row in 0..rows.items() {
            let found = kept.iter().map(|(_, at)| at.words()[row].int() as usize);
            for (place, at) in found.clone().enumerate() {
                values.put_bits(first + row, place, rows.get(row, at));
            }
            positions.put_row(first + row, found);
        }
    }
}

/// Fills `kept` with the largest keys of each lane's row and their positions, by insertion. Equal keys keep their order.
#[lanewise]
fn keep_best<V: Register>(rows: &[V::Word], kept: &mut [(V, V)]) {
    V::Isa::outlined(move || {
        let (mut room, count) = ([const { MaybeUninit::<V>::uninit() }; LONGEST_RANKED], kept.len());
        for (position, &key) in columns(rows, &mut room[..rows.len() / V::LANES]).iter().enumerate() {
            let mut moving = (key, V::splat(Word::from_int(position as i64)));
            for place in &mut kept[..position.min(count)] {
                let (is_ahead, own) = (place.0.int_lt(key), *place);
                *place = (V::select(is_ahead, moving.0, own.0), V::select(is_ahead, moving.1, own.1));
                moving = (V::select(is_ahead, own.0, moving.0), V::select(is_ahead, own.1, moving.1));
            }
            if position < count {
                kept[position] = moving;
            }
        }
    });
}
