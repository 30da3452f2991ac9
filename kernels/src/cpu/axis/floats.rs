//! Searches long rows of `f32` or `f64` by comparing them as floats, which takes a third of the work that keys do.

use super::plane::Plane;
use super::search::{Found, with_word};
use crate::dtype::{Key, Ranking};
use crate::lane::simd::{Isa, Register, Tiles, VectorIsa, Word, prefetch};
use opsmith_macros::lanewise;

/// The registers that are read in each step.
const WAYS: usize = 4;

/// Whether floats compare as keys do, NaN aside. A thread can be set to read subnormals as zero.
#[inline]
pub(super) fn has_subnormals() -> bool {
    std::hint::black_box(f32::from_bits(1)) > std::hint::black_box(0.0)
}

/// Whether these rows can be searched here.
#[inline]
pub(super) fn suits<R: Ranking<Key = K>, K: Key>(isa: Isa, plane: &Plane<'_, K>) -> bool {
    let lengths = WAYS * with_word!(K, W => <W as Word>::Register::<VectorIsa>::LANES)..=i32::MAX as usize;
    R::HAS_WIDE_FLOATS
        && isa.is_vector()
        && lengths.contains(&plane.len())
        && plane.row(0).is_some()
        && has_subnormals()
}

#[inline]
pub(super) fn search<R: Ranking<Key = K>, K: Key>(ranking: R, plane: Plane<'_, K>, found: &mut Found<'_, K>) {
    VectorIsa::outlined(
        #[inline(always)]
        || {
            for item in 0..plane.items() {
                let row = plane.row(item).expect("it suits");
                let at = match ranking.flip() {
                    0 => with_word!(K, W => first_best::<<W as Word>::Register<VectorIsa>, K, true>(row)),
                    _ => with_word!(K, W => first_best::<<W as Word>::Register<VectorIsa>, K, false>(row)),
                };
                (found.keys[item], found.at[item]) = (ranking.key(row[at]), at);
            }
        },
    );
}

#[lanewise]
fn first_best<V: Register, K: Key, const LARGEST: bool>(row: &[K]) -> usize {
    let beats = |a: V, b: V| if LARGEST { b.lt(a) } else { a.lt(b) };
    let better = |a: V, b: V| V::select(beats(b, a), b, a);
    let (size, zero) = (WAYS * V::LANES, integer::<V>(0));
    // Each lane keeps its best, and the start of the first step that had it.
    let (mut best, mut start, mut sum) = (registers::<V, K>(row)[0], zero, zero);
    let mut visit = |step: &[K], at: V| {
        let [a, b, c, d] = registers::<V, K>(step);
        let leader = better(better(a, b), better(c, d));
        (start, best) = (V::select(beats(leader, best), at, start), better(best, leader));
        sum = sum.add(a.add(b).add(c.add(d)));
    };
    let mut at = zero;
    for step in row.chunks_exact(size) {
        // The processor's own prefetching stops at each page.
        prefetch(step.as_ptr().wrapping_byte_add(3072), size_of_val(step));
        visit(step, at);
        at = at.int_add(integer(size));
    }
    visit(&row[row.len() - size..], integer(row.len() - size));
    if V::any(V::not(sum.eq(sum)))
        && let Some(nan) = first_nan::<V, K>(row)
    {
        return nan;
    }

    let (top, none) = (across(best, better), integer(row.len() - 1));
    let earlier = |a: V, b: V| V::select(b.int_lt(a), b, a);
    let start = across(V::select(best.eq(top), start, none), earlier);
    let (mut first, mut at) = (none, start.int_add(V::from_fn(|lane| Word::from_int(lane as i64))));
    for register in registers::<V, K>(&row[(start.words()[0].int() as usize).min(row.len() - size)..]) {
        (first, at) = (earlier(first, V::select(register.eq(top), at, none)), at.int_add(integer(V::LANES)));
    }
    across(first, earlier).words()[0].int() as usize
}

/// A sum is also NaN if it met both infinities.
#[lanewise]
fn first_nan<V: Register, K: Key>(row: &[K]) -> Option<usize> {
    let mut start = 0;
    for step in row.chunks_exact(WAYS * V::LANES) {
        let [a, b, c, d] = registers::<V, K>(step);
        if V::any(V::not(V::both(V::both(a.eq(a), b.eq(b)), V::both(c.eq(c), d.eq(d))))) {
            break;
        }
        start += step.len();
    }
    (start..row.len()).find(|&at| V::Word::from_int(row[at].into()).float().is_nan())
}

#[lanewise]
fn registers<V: Register, K: Key>(bits: &[K]) -> [V; WAYS] {
    let bits = &bits[..WAYS * V::LANES];
    let nth = |way: usize| V::from_fn(|lane| Word::from_int(bits[way * V::LANES + lane].into()));
    [nth(0), nth(1), nth(2), nth(3)]
}

#[lanewise]
fn integer<V: Register>(value: usize) -> V {
    V::splat(Word::from_int(value as i64))
}

/// Merges all the lanes into each.
#[lanewise]
fn across<V: Register>(mut lanes: V, merge: impl Fn(V, V) -> V) -> V {
    for bit in 0..V::LANES.ilog2() {
        lanes = merge(lanes, V::from_fn(|lane| lanes.words()[lane ^ 1 << bit]));
    }
    lanes
}
