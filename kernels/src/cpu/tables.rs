//! Reads the entries of a table for a group of items, whatever its strides and dtype.
#![expect(unsafe_code)]

use super::transfer::to_word;
use crate::dtype::with_dtype;
use crate::lane::Entries;
use crate::lane::simd::{Ints, Lanes, Register, Word};
use crate::op::{LoopNest, Operand, Packing};
use std::mem::MaybeUninit;
use std::ops::Range;

impl Operand {
    /// Whether each entry of a table is one span of words.
    #[inline]
    pub(super) fn has_packed_entries<W: Word>(&self) -> bool {
        Self { rows: 1, ..*self }.packing::<W>() == Packing::ByRows
    }

    /// # Safety
    /// It is an input that has packed entries, `start` is one of its items, and the result is not used after the launch.
    #[inline(always)]
    pub(super) unsafe fn entries(&self, start: *mut u8) -> Entries {
        // SAFETY: the caller's promise.
        unsafe { Entries::new(start, self.row_stride, self.rows, self.cols * self.dtype.size()) }
    }
}

/// Fills all of `lanes`, with zeros where the index is out of range. Spare lanes have the last item's table.
#[inline(never)]
pub(super) fn look_up<V: Register>(
    nest: &LoopNest<'_>,
    slot: usize,
    items: Range<usize>,
    index: Ints<V>,
    lanes: &mut [MaybeUninit<Lanes<V>>],
) {
    // SAFETY: registers are arrays of words.
    let words = unsafe { std::slice::from_raw_parts_mut(lanes.as_mut_ptr().cast(), lanes.len() * V::LANES) };
    look_up_words(nest, slot, items, index.0.words(), words);
}

#[inline(never)]
fn look_up_words<W: Word>(
    nest: &LoopNest<'_>,
    slot: usize,
    items: Range<usize>,
    indices: &[W],
    words: &mut [MaybeUninit<W>],
) {
    let (operand, lanes) = (&nest.operands[slot], indices.len());
    assert!(slot < nest.launch.arguments.inputs.len() && !items.is_empty() && items.end <= nest.count);
    assert!(words.len() == operand.cols * operand.parts() * lanes, "a body's entry differs from its spec's shape");
    with_dtype!(operand.dtype, T => for (lane, index) in indices.iter().enumerate() {
        let table = nest.locate(operand, (items.start + lane).min(items.end - 1));
        let row = usize::try_from(index.int()).ok().filter(|&row| row < operand.rows);
        for word in 0..operand.cols * operand.parts() {
            let (col, part) = (word / operand.parts(), word % operand.parts());
            let offset = |row| row as isize * operand.row_stride + col as isize * operand.col_stride;
            // SAFETY: the row and the column are within an item of an input.
            let element = row.map(|row| unsafe { table.offset(offset(row)).cast::<T>().read() });
            words[word * lanes + lane].write(element.map_or(W::from_int(0), |element| to_word(element, part)));
        }
    });
}
