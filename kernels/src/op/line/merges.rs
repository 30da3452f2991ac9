//! The order in which the CPU merges the elements of a line. It depends only on their number.
//!
//! A short line is merged first to last. A longer one is cut into *stretches*, which threads take by themselves.
#![expect(clippy::redundant_closure, reason = "a call through a reference to a closure may be left out of line")]

use super::held::{FOLD, Held, LineForm};
use crate::lane::pairwise::Pairwise;
use crate::lane::{Int, Integer, Ring, Signed, State, select};
use opsmith_macros::lanewise;

/// One of up to so many elements is never folded.
pub(crate) const SHORT_LINE: usize = 64;
const STRETCH: usize = 64 * FOLD;

/// Runs a statement with a constant for each distance, so that moves between lanes become single instructions.
macro_rules! unrolled {
    ($distance:ident in [$($each:literal),*] => $statement:expr) => {$({
        const $distance: usize = $each;
        $statement;
    })*};
}

/// A stretch has a partial result for each position modulo [`FOLD`]. Those merge by halves, and the stretches pairwise.
#[lanewise]
pub(super) fn reduce<S: State + Copy>(
    form: LineForm,
    len: usize,
    start: S,
    lifted: impl Fn(usize) -> S + Sync,
    merge: impl Fn(S, S) -> S + Sync,
) -> S {
    if len <= SHORT_LINE {
        let mut total = start;
        for at in 0..len {
            total = merge(total, lifted(at));
        }
        return total;
    }
    let (stretch, registers) = (form.registers(STRETCH), form.registers(len));
    let subtotal = |nth: usize| {
        let range = nth * stretch..registers.min((nth + 1) * stretch);
        if form.is_folded {
            let (mut ways, mut before_last) = (start, start);
            for at in range.clone() {
                (before_last, ways) = (ways, merge(ways, lifted(at)));
            }
            let live = Int::<S>::wrapping_from((len - (range.end - 1) * FOLD).min(FOLD) as u64);
            ways = select::<S>(Int::<S>::counting(0).lt(live), ways, before_last);
            unrolled!(HALF in [8, 4, 2, 1] => ways = merge(ways, ways.permuted(#[inline(always)] |way| way ^ HALF)));
            return ways.permuted(|_| 0);
        }
        let mut ways = [start; FOLD];
        for at in range {
            ways[at % FOLD] = merge(ways[at % FOLD], lifted(at));
        }
        for half in [8, 4, 2, 1] {
            for way in 0..half {
                ways[way] = merge(ways[way], ways[way + half]);
            }
        }
        ways[0]
    };
    let subtotals = Held::by_stretches(form, len.div_ceil(STRETCH), (1, stretch), subtotal, |_| ());
    let (&last, earlier) = subtotals.split_last().expect("the line is long");
    let mut tree = Pairwise::default();
    for &subtotal in earlier {
        tree.push(subtotal, |a, b| merge(a, b));
    }
    tree.total(last, |a, b| merge(a, b))
}

/// Each [`FOLD`] positions are scanned in a tree (Sklansky, "Conditional-sum addition logic", 1960), and then take in
/// what came before them in their stretch. Last, each stretch takes in those before it.
#[lanewise]
pub(super) fn scan<S: State + Copy>(
    form: LineForm,
    len: usize,
    start: S,
    lifted: impl Fn(usize) -> S + Sync,
    merge: impl Fn(S, S) -> S + Sync,
) -> Held<S> {
    let stretch = form.registers(STRETCH);
    let scan_stretch = |registers: &mut [S]| {
        let mut before = start;
        if len <= SHORT_LINE {
            for register in registers {
                before = merge(before, *register);
                *register = before;
            }
        } else if form.is_folded {
            for register in registers {
                let mut own = *register;
                unrolled!(STEP in [1, 2, 4, 8] => {
                    let earlier = own.permuted(#[inline(always)] |at| (at & !(2 * STEP - 1)) + STEP - 1);
                    let stays = (Int::<S>::counting(0) & STEP as i64).eq(Ring::zero());
                    own = select::<S>(stays, own, merge(earlier, own));
                });
                *register = merge(before, own);
                before = register.permuted(|_| FOLD - 1);
            }
        } else {
            for block in registers.chunks_mut(FOLD) {
                for step in [1, 2, 4, 8] {
                    let mut at = step;
                    while at < block.len() {
                        block[at] = merge(block[(at & !(step - 1)) - 1], block[at]);
                        at = (at + 1) | step;
                    }
                }
                for register in block.iter_mut() {
                    *register = merge(before, *register);
                }
                before = block[block.len() - 1];
            }
        }
    };
    let mut scanned = Held::by_stretches(form, form.registers(len), (stretch, stretch), lifted, scan_stretch);
    if len <= STRETCH {
        return scanned;
    }

    let (mut offsets, mut tree) = (Vec::with_capacity(len / STRETCH), Pairwise::default());
    for end in (stretch..scanned.len()).step_by(stretch) {
        let last = scanned[end - 1];
        let subtotal = if form.is_folded { last.permuted(|_| FOLD - 1) } else { last };
        offsets.push(tree.total(subtotal, |a, b| merge(a, b)));
        tree.push(subtotal, |a, b| merge(a, b));
    }
    scanned.update(form, stretch, |nth, registers| {
        if let Some(&offset) = offsets.get(nth.wrapping_sub(1)) {
            for register in registers {
                *register = merge(offset, *register);
            }
        }
    });
    scanned
}
