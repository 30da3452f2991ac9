//! A sum over the batch, in a tree that depends only on the number of items.
//!
//! A *block* of items has a partial sum for each place modulo [`WAYS`]. Those, and then the blocks, are added pairwise
//! in double precision. Integers are added in 64 bits.
#![expect(unsafe_code)]

use crate::error::{Error, Result};
use crate::lane::simd::{Lanes, Register, Word};
use crate::op::{LoopNest, MAX_LANES, Operand};
use opsmith_macros::lanewise;
use std::ops::Range;
use std::sync::{Mutex, PoisonError};

const WAYS: usize = MAX_LANES;
pub(super) const BLOCK: usize = 32 * WAYS;

/// The sums of all blocks, each as the bits of its words.
pub(super) struct Blocks {
    output: Operand,
    words: usize,
    sums: Mutex<Vec<u64>>,
}

impl Blocks {
    pub fn new(nest: &LoopNest<'_>, slot: usize) -> Result<Self> {
        let (output, mut sums) = (nest.operands[slot], Vec::new());
        let words = output.rows * output.cols * output.parts();
        let len = nest.count.div_ceil(BLOCK).saturating_mul(words);
        sums.try_reserve_exact(len)
            .map_err(|_| Error::exhausted(format_args!("cannot allocate {len} partial sums")))?;
        sums.resize(len, 0);
        Ok(Self { output, words, sums: Mutex::new(sums) })
    }

    /// Writes the output.
    pub fn finish(self) {
        let (mut sums, words) = (self.sums.into_inner().unwrap_or_else(PoisonError::into_inner), self.words);
        let add = |a: u64, b: u64| match self.output.dtype.is_inexact() {
            true => (f64::from_bits(a) + f64::from_bits(b)).to_bits(),
            false => a.wrapping_add(b),
        };
        while sums.len() > words {
            let half = (sums.len() / words).div_ceil(2) * words;
            let (kept, added) = sums.split_at_mut(half);
            kept.iter_mut().zip(added).for_each(|(kept, added)| *kept = add(*kept, *added));
            sums.truncate(half);
        }
        assert!(self.output.is_packed::<f64>());
        // SAFETY: the output is that many consecutive words of 64 bits, and no thread is left to use it.
        unsafe { self.output.start.cast::<u64>().copy_from_nonoverlapping(sums.as_ptr(), sums.len()) }
    }
}

/// One word's partial sums, as wide as the lanes, or in 64 bits if they are integers.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Partials([u64; WAYS]);

/// One thread's part.
pub(super) struct Ways<'a> {
    blocks: &'a Blocks,
    /// Bytes in a lane.
    width: usize,
    is_inexact: bool,
    /// The one that `partials` belong to.
    block: Option<usize>,
    partials: Vec<Partials>,
    /// The blocks before that, since they were last handed in.
    done: Vec<u64>,
    /// The bits of a group that is added item by item.
    staged: Vec<i64>,
}

impl<'a> Ways<'a> {
    pub fn new(blocks: &'a Blocks) -> Self {
        let (is_inexact, partials) = (blocks.output.dtype.is_inexact(), vec![Partials([0; WAYS]); blocks.words]);
        Self { blocks, width: 0, is_inexact, block: None, partials, done: Vec::new(), staged: Vec::new() }
    }

    /// Items come in order, with no gap within a shard.
    #[lanewise]
    pub fn add<V: Register>(&mut self, items: Range<usize>, lanes: &[V]) {
        assert!(lanes.len() == self.partials.len(), "a body's result differs from its spec's shape");
        self.width = size_of::<V::Word>();
        let is_aligned = const { V::LANES <= WAYS } && items.len() == V::LANES && items.start % V::LANES == 0;
        if !(is_aligned && self.is_inexact) {
            for (word, &lane) in lanes.iter().enumerate() {
                // A copy, so that only its address escapes and the terms can stay in registers.
                self.stage(word, { lane }.words());
            }
            return self.add_staged::<V::Word>(items);
        }
        if self.block != Some(items.start / BLOCK) {
            self.start_block(items.start / BLOCK);
        }
        let start = self.partials.as_mut_ptr();
        for (word, &lane) in lanes.iter().enumerate() {
            // SAFETY: there are partials for each word, and the group lies within them.
            unsafe {
                let sums = start.add(word).cast::<V::Word>().add(items.start % WAYS).cast::<Lanes<V>>();
                sums.write_unaligned(sums.read_unaligned() + Lanes(lane));
            }
        }
    }

    #[inline(never)]
    fn stage<W: Word>(&mut self, word: usize, terms: &[W]) {
        if word == 0 {
            self.staged.clear();
        }
        self.staged.extend(terms.iter().map(|term| term.int()));
    }

    #[inline(never)]
    fn add_staged<W: Word>(&mut self, items: Range<usize>) {
        let lanes = self.staged.len() / self.partials.len().max(1);
        for (lane, item) in items.enumerate() {
            if self.block != Some(item / BLOCK) {
                self.start_block(item / BLOCK);
            }
            for (word, Partials(sums)) in self.partials.iter_mut().enumerate() {
                let bits = self.staged[word * lanes + lane];
                if self.is_inexact {
                    // Rounding twice, by way of double precision, gives a sum of two singles its own bits.
                    let sum = &mut bytemuck::cast_slice_mut::<_, W>(sums)[item % WAYS];
                    *sum = W::from_float(sum.float() + W::from_int(bits).float());
                } else {
                    sums[0] = sums[0].wrapping_add_signed(bits);
                }
            }
        }
    }

    #[inline(never)]
    fn start_block(&mut self, block: usize) {
        self.end_block();
        self.block = Some(block);
    }

    fn end_block(&mut self) {
        let of_floats = |mut ways: [f64; WAYS]| {
            for half in [8, 4, 2, 1] {
                (0..half).for_each(|way| ways[way] += ways[way + half]);
            }
            ways[0].to_bits()
        };
        for Partials(sums) in self.partials.iter_mut().filter(|_| self.block.is_some()) {
            let sums = std::mem::take(sums);
            self.done.push(match (self.is_inexact, self.width == size_of::<f32>()) {
                (true, true) => of_floats(std::array::from_fn(|way| bytemuck::cast_slice::<_, f32>(&sums)[way].into())),
                (true, false) => of_floats(bytemuck::cast(sums)),
                (false, _) => sums[0],
            });
        }
    }

    /// At the end of a shard, which is also that of a block.
    pub fn hand_in(&mut self) {
        self.end_block();
        if let Some(last) = self.block.take() {
            let end = (last + 1) * self.blocks.words;
            let mut sums = self.blocks.sums.lock().unwrap_or_else(PoisonError::into_inner);
            sums[end - self.done.len()..end].copy_from_slice(&self.done);
            self.done.clear();
        }
    }
}
