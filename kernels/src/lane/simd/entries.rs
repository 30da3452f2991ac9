//! Reads a table by index, when all items share it and its entries need no conversion.

use super::{Ints, Register, Word};
use crate::dtype::Value;
use crate::lane::{Boolean, Ring, Signed};
use opsmith_macros::lanewise;
use std::mem::MaybeUninit;

/// Evenly spaced entries of consecutive words.
#[derive(Clone, Copy)]
pub struct Entries {
    start: *mut u8,
    step: isize,
    len: usize,
    bytes: usize,
}

impl Entries {
    /// No index is in range.
    pub(crate) const NONE: Self = Self { start: std::ptr::null_mut(), step: 0, len: 0, bytes: 0 };

    /// # Safety
    /// For as long as it is used, there are `len` entries of so many readable `bytes`, from `start` on.
    #[inline(always)]
    pub(crate) unsafe fn new(start: *mut u8, step: isize, len: usize, bytes: usize) -> Self {
        Self { start, step, len, bytes }
    }

    /// False if some index is out of range, and then nothing is read.
    #[lanewise]
    pub(super) fn gather<V: Register>(self, index: Ints<V>, lanes: &mut [MaybeUninit<V>]) -> bool {
        let len = Ints::<V>::constant(Value::Int(self.len as i128));
        if self.bytes != lanes.len() * size_of::<V::Word>() || (index.lt(Ring::zero()) | index.ge(len)).maybe() {
            return false;
        }
        // SAFETY: it is a reference. A volatile read keeps addresses out of vectors, where they are slow to work out.
        let row = |lane: usize| unsafe { std::ptr::read_volatile(&index.0.words()[lane]) }.int() as isize;
        let entry = |lane: usize| self.start.wrapping_offset(row(lane) * self.step).cast();
        match lanes {
            // SAFETY: each index is that of an entry, which has a word for each of `lanes`.
            [only] => _ = only.write(V::from_fn(|lane| unsafe { *entry(lane) })),
            // SAFETY: the same.
            _ => unsafe { V::load(entry, lanes) },
        }
        true
    }
}
