//! What a shard adds into a table. Shards compute side by side and add in turn, so the order is that of a plain loop.
#![expect(unsafe_code)]

use super::turns::Turn;
use crate::error::abandon::out_of_scratch;
use crate::lane::simd::{Ints, Register, Word, prefetch};
use crate::op::LoopNest;
use opsmith_macros::lanewise;
use std::ops::Range;

/// A table of more bytes is taken to be out of the cache.
const MOST_CACHED: usize = 256 << 10;
/// How many additions of a group ahead its entries are asked for.
const AHEAD: usize = 4;

pub(super) struct Log {
    slot: usize,
    /// Bytes in a word.
    width: usize,
    /// Words in an entry.
    words: usize,
    /// For each addition, a register of indices and one for each word.
    registers: Vec<u8>,
    groups: Vec<Group>,
}

struct Group {
    items: Range<usize>,
    lanes: usize,
    /// Where its registers end.
    end: usize,
}

impl Log {
    pub fn new(nest: &LoopNest<'_>, slot: usize) -> Self {
        let words = nest.operands[slot].cols * nest.operands[slot].parts();
        Self { slot, width: 0, words, registers: Vec::new(), groups: Vec::new() }
    }

    #[lanewise]
    pub fn add<V: Register>(&mut self, index: Ints<V>, lanes: &[V]) {
        assert!(lanes.len() == self.words, "a body's entry differs from its spec's shape");
        self.width = size_of::<V::Word>();
        let (len, bytes) = (self.registers.len(), (1 + lanes.len()) * size_of::<V>());
        if self.registers.capacity() - len < bytes {
            self.grow(bytes);
        }
        // SAFETY: there is room for the index and the lanes, and they are written before they are counted.
        unsafe {
            let start = self.registers.as_mut_ptr().add(len).cast::<V>();
            start.write_unaligned(index.0);
            for (word, &lane) in lanes.iter().enumerate() {
                start.add(1 + word).write_unaligned(lane);
            }
            self.registers.set_len(len + bytes);
        }
    }

    #[cold]
    fn grow(&mut self, bytes: usize) {
        self.registers.try_reserve(bytes.max(16 << 10)).unwrap_or_else(|_| out_of_scratch(self.registers.len()));
    }

    #[inline(always)]
    pub fn end_group(&mut self, items: Range<usize>, lanes: usize) {
        self.groups.push(Group { items, lanes, end: self.registers.len() });
    }

    pub fn forget_group(&mut self) {
        self.registers.truncate(self.groups.last().map_or(0, |group| group.end));
    }

    /// Adds all that it has to the output, and forgets it.
    pub fn apply(&mut self, nest: &LoopNest<'_>, turn: &mut Turn) {
        match (self.width == size_of::<f32>(), nest.operands[self.slot].dtype.is_inexact()) {
            (true, true) => self.by_words(nest, turn, |sum: f64, term: f32| sum + term.float()),
            (false, true) => self.by_words(nest, turn, |sum: f64, term: f64| sum + term),
            (true, false) => self.by_words(nest, turn, |sum: i64, term: f32| sum.wrapping_add(term.int())),
            (false, false) => self.by_words(nest, turn, |sum: i64, term: f64| sum.wrapping_add(term.int())),
        }
        self.registers.clear();
        self.groups.clear();
    }

    fn by_words<Sum: Copy, W: Word>(&self, nest: &LoopNest<'_>, turn: &mut Turn, add: impl Fn(Sum, W) -> Sum + Copy) {
        match self.words {
            1 => self.add_all(nest, turn, 1, add),
            2 => self.add_all(nest, turn, 2, add),
            3 => self.add_all(nest, turn, 3, add),
            words => self.add_all(nest, turn, words, add),
        }
    }

    #[inline(always)]
    fn add_all<Sum: Copy, W: Word>(
        &self,
        nest: &LoopNest<'_>,
        _: &mut Turn,
        words: usize,
        add: impl Fn(Sum, W) -> Sum,
    ) {
        let operand = &nest.operands[self.slot];
        let (len, is_common, mut start) = (operand.rows as u64, nest.is_common(operand), 0);
        assert!(operand.dtype.real().size() == size_of::<Sum>() && operand.is_packed::<f64>());
        let is_far = is_common && operand.rows * words * size_of::<Sum>() > MOST_CACHED;
        for Group { items, lanes, end } in &self.groups {
            let (registers, step) = (&self.registers[start..*end], (1 + words) * lanes);
            if is_far {
                let bytes = step * size_of::<W>();
                let ahead = self.registers.get(start + AHEAD * bytes..).unwrap_or_default();
                for addition in ahead[..registers.len().min(ahead.len())].chunks_exact(bytes) {
                    for index in addition.chunks_exact(size_of::<W>()).take(*lanes) {
                        let index = bytemuck::pod_read_unaligned::<W>(index).int() as usize;
                        prefetch(operand.start.cast::<Sum>().wrapping_add(index.wrapping_mul(words)), 1);
                    }
                }
            }
            let (first, count) = (registers.as_ptr().cast::<W>(), registers.len() / size_of::<W>());
            assert!(items.len() <= *lanes && items.end <= nest.count);
            // SAFETY: `at` is the place of an index among the registers. The table is dense, has `len` entries of so
            // many `words`, and is this thread's for its turn.
            let add_one = |table: *mut u8, at: usize| unsafe {
                let index = first.add(at).read_unaligned().int() as u64;
                if index < len {
                    for word in 0..words {
                        let sum = table.cast::<Sum>().add(index as usize * words + word);
                        *sum = add(*sum, first.add(at + (1 + word) * lanes).read_unaligned());
                    }
                }
            };
            if is_common && count == step {
                (0..items.len()).for_each(|lane| add_one(operand.start, lane));
            } else {
                for (lane, item) in items.clone().enumerate() {
                    let (table, mut at) = (if is_common { operand.start } else { nest.locate(operand, item) }, lane);
                    while at + step <= count + lane {
                        add_one(table, at);
                        at += step;
                    }
                }
            }
            start = *end;
        }
    }
}
