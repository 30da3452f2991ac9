//! Long sums whose error does not grow with their length (Higham, *SIAM J. Sci. Comput.* 14, 1993).
#![expect(unsafe_code)]

use opsmith_macros::lanewise;
use std::mem::MaybeUninit;

/// A sum takes this many terms one after another. The rest come in blocks, which are added [`Pairwise`].
pub const SHORT_SUM: usize = 256;
pub const BLOCK: usize = 32;

/// No loop lives to fill them.
const LEVELS: usize = 48;

/// Merges the results of blocks in a binary tree, whose shape depends only on their number.
pub struct Pairwise<S> {
    blocks: u64,
    /// Where bit `k` of `blocks` is set, level `k` holds `2^k` of them. A short sum must not pay for clearing these.
    levels: [MaybeUninit<S>; LEVELS],
}

#[lanewise]
impl<S: Copy> Default for Pairwise<S> {
    fn default() -> Self {
        Self { blocks: 0, levels: [const { MaybeUninit::uninit() }; LEVELS] }
    }
}

#[lanewise]
impl<S: Copy> Pairwise<S> {
    pub fn push(&mut self, block: S, merge: impl Fn(S, S) -> S) {
        let carried = self.merged(self.blocks & !(self.blocks + 1), block, merge);
        self.levels[self.blocks.trailing_ones() as usize].write(carried);
        self.blocks += 1;
    }

    /// All the blocks, and then `last`.
    pub fn total(&self, last: S, merge: impl Fn(S, S) -> S) -> S {
        self.merged(self.blocks, last, merge)
    }

    /// `levels` are some of the bits of `blocks`.
    fn merged(&self, mut levels: u64, mut later: S, merge: impl Fn(S, S) -> S) -> S {
        while levels != 0 {
            // SAFETY: `push` wrote the level before it set the bit.
            later = merge(unsafe { self.levels.get_unchecked(levels.trailing_zeros() as usize).assume_init() }, later);
            levels &= levels - 1;
        }
        later
    }
}

/// What `Iterator::sum` does for lanes.
#[lanewise]
pub(crate) fn sum<T: super::Ring>(terms: impl Iterator<Item = T>) -> T {
    let (mut blocks, mut sum, mut taken) = (Pairwise::default(), T::zero(), 0);
    for term in terms {
        if taken >= SHORT_SUM && taken % BLOCK == 0 {
            blocks.push(std::mem::replace(&mut sum, T::zero()), |a, b| a + b);
        }
        (sum, taken) = (sum + term, taken + 1);
    }
    blocks.total(sum, |a, b| a + b)
}
