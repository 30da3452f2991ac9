//! A sum over the batch, in a tree that depends only on the number of items.
//!
//! A *block* of items has a partial sum for each place modulo [`WAYS`]. Those, and then the blocks, are added pairwise
//! in double precision. Integers are added in 64 bits.
#![expect(unsafe_code)]

use crate::error::{Error, Result};
use crate::lane::simd::{Register, Word};
use crate::op::{LoopNest, MAX_LANES, Operand};
use bytemuck::{cast_slice, cast_slice_mut};
use std::mem::take;
use std::ops::Range;
use std::sync::{Mutex, PoisonError};

const WAYS: usize = MAX_LANES;
pub(in crate::cpu) const BLOCK: usize = 32 * WAYS;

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

/// One word's partial sums, as wide as the lanes. Integers have just one, of 64 bits.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
pub(in crate::cpu) struct Partials([u64; WAYS]);

/// One thread's part. Items come in order, with no gap within a shard.
pub(super) struct Ways<'a> {
    blocks: &'a Blocks,
    /// Bytes in a lane.
    width: usize,
    /// The one that `partials` belong to.
    block: Option<usize>,
    partials: Vec<Partials>,
    /// The blocks before that, since they were last handed in.
    done: Vec<u64>,
    /// Stands in for `partials` while a group does not line up with them, with its items and its first way.
    aside: (Vec<Partials>, Range<usize>, usize),
}

/// Where a group's terms go among the ways.
#[inline(always)]
pub(in crate::cpu) fn first_way(item: usize, lanes: usize) -> usize {
    item % WAYS / lanes * lanes
}

impl<'a> Ways<'a> {
    pub fn new(blocks: &'a Blocks) -> Self {
        let zeros = vec![Partials::default(); blocks.words];
        Self { blocks, width: 0, block: None, partials: zeros.clone(), done: Vec::new(), aside: (zeros, 0..0, 0) }
    }

    /// The partials that groups of floats may add to themselves, until the next call of any method.
    ///
    /// `items` are one group of so many `lanes`, or else whole groups that line up with the ways, within a block.
    pub fn open(&mut self, items: Range<usize>, (lanes, width): (usize, usize), is_lined_up: bool) -> *mut Partials {
        self.take_in_aside();
        self.width = width;
        if !is_lined_up {
            (self.aside.2, self.aside.1) = (first_way(items.start, lanes), items);
            return self.aside.0.as_mut_ptr();
        }
        if self.block != Some(items.start / BLOCK) {
            self.start_block(items.start / BLOCK);
        }
        self.partials.as_mut_ptr()
    }

    fn take_in_aside(&mut self) {
        let (mut terms, items, way) = take(&mut self.aside);
        if !items.is_empty() {
            if self.width == size_of::<f32>() {
                self.add_each::<f32>(items, |word, lane| cast_slice(&terms[word].0)[way + lane]);
            } else {
                self.add_each::<f64>(items, |word, lane| cast_slice(&terms[word].0)[way + lane]);
            }
            terms.fill(Partials::default());
        }
        self.aside.0 = terms;
    }

    /// For integers, and for registers of any size.
    #[inline(never)]
    pub fn add<V: Register>(&mut self, items: Range<usize>, lanes: &[V]) {
        assert!(lanes.len() == self.partials.len(), "a body's result differs from its spec's shape");
        self.width = size_of::<V::Word>();
        self.add_each(items, |word, lane| lanes[word].words()[lane]);
    }

    fn add_each<W: Word>(&mut self, items: Range<usize>, term: impl Fn(usize, usize) -> W) {
        let is_inexact = self.blocks.output.dtype.is_inexact();
        for (lane, item) in items.enumerate() {
            if self.block != Some(item / BLOCK) {
                self.start_block(item / BLOCK);
            }
            for (word, Partials(sums)) in self.partials.iter_mut().enumerate() {
                if is_inexact {
                    // Rounding twice, by way of double precision, gives a sum of two singles its own bits.
                    let sum = &mut cast_slice_mut::<_, W>(sums)[item % WAYS];
                    *sum = W::from_float(sum.float() + term(word, lane).float());
                } else {
                    sums[0] = sums[0].wrapping_add_signed(term(word, lane).int());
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
            let sums = take(sums);
            self.done.push(match (self.blocks.output.dtype.is_inexact(), self.width == size_of::<f32>()) {
                (true, true) => of_floats(std::array::from_fn(|way| cast_slice::<_, f32>(&sums)[way].into())),
                (true, false) => of_floats(bytemuck::cast(sums)),
                (false, _) => sums[0],
            });
        }
    }

    /// At the end of a shard, which is also that of a block.
    pub fn hand_in(&mut self) {
        self.take_in_aside();
        self.end_block();
        if let Some(last) = self.block.take() {
            let end = (last + 1) * self.blocks.words;
            let mut sums = self.blocks.sums.lock().unwrap_or_else(PoisonError::into_inner);
            sums[end - self.done.len()..end].copy_from_slice(&self.done);
            self.done.clear();
        }
    }
}
