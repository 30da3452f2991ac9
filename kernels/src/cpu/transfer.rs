//! Moves items of any strides and dtype between memory and lanes. It stays out of line, so all ops share it.
#![expect(unsafe_code)]

use crate::dtype::{DType, Element, Value, halves, with_dtype};
use crate::lane::fit;
use crate::lane::simd::{Register, Tiles, Word};
use crate::op::{MAX_LANES, Operand, Packing};
use opsmith_macros::lanewise;
use std::mem::MaybeUninit;
use std::ops::Range;
use std::slice::{from_raw_parts, from_raw_parts_mut};

impl Operand {
    #[inline]
    pub(super) fn packing<W: Word>(&self) -> Packing {
        let converts = self.dtype.work() != self.dtype || self.dtype.real().size() != size_of::<W>();
        if converts { Packing::Converted } else { self.arrangement() }
    }

    /// Whether each item is one span of words.
    #[inline]
    pub(super) fn is_packed<W: Word>(&self) -> bool {
        matches!(self.packing::<W>(), Packing::ByRows | Packing::ByColumns)
    }

    #[inline]
    fn has_runs_of_halves<V: Register>(&self) -> bool {
        let has_vectors_of_singles = const { V::LANES > 1 && size_of::<V::Word>() == size_of::<f32>() };
        has_vectors_of_singles && self.dtype.is_half() && self.arrangement() == Packing::ByRows
    }

    /// Calls `visit` with the byte offset, first word and number of words of each contiguous span of an item.
    #[lanewise]
    fn each_span(&self, packing: Packing, mut visit: impl FnMut(isize, usize, usize)) {
        let (rows, cols, span) = match packing {
            Packing::ByRows | Packing::ByColumns => (1, 1, self.rows * self.cols),
            Packing::Loose if self.col_stride == self.dtype.size() as isize => (self.rows, 1, self.cols),
            Packing::Loose | Packing::Converted => (self.rows, self.cols, 1),
        };
        let width = span * self.parts();
        for i in 0..rows {
            for j in 0..cols {
                visit(i as isize * self.row_stride + j as isize * self.col_stride, (i * cols + j) * width, width);
            }
        }
    }
}

#[lanewise]
pub(super) fn to_word<T: Element, W: Word>(element: T, part: usize) -> W {
    match element.to_value() {
        Value::Int(int) if T::DTYPE.has_unsigned_lanes() => W::from_int(int as i64),
        Value::Int(int) => W::from_int_saturating(int),
        value => W::from_float(if part == 0 { value.re() } else { value.im() }),
    }
}

#[lanewise]
pub(super) fn from_words<T: Element, W: Word>(word: impl Fn(usize) -> W) -> T {
    T::from_value(match T::DTYPE {
        dtype if dtype.is_complex() => Value::Complex(word(0).float(), word(1).float()),
        dtype if dtype.is_inexact() => Value::Float(word(0).float()),
        _ => Value::Int(word(0).int().into()),
    })
}

#[lanewise]
fn are_adjacent<V: Register, const N: usize>(items: &[*mut u8; N]) -> bool {
    (1..V::LANES).all(|lane| items[lane] == items[0].wrapping_add(lane * size_of::<V::Word>()))
}

/// Fills all of `lanes`.
///
/// # Safety
/// `items` are items of `operand`, which nothing is writing.
#[inline(never)]
pub(super) unsafe fn load<V: Register, const N: usize>(
    operand: &Operand,
    items: &[*mut u8; N],
    lanes: &mut [MaybeUninit<V>],
) {
    assert!(
        lanes.len() == operand.rows * operand.cols * operand.parts(),
        "a body's matrix differs from its spec's shape"
    );
    let packing = operand.packing::<V::Word>();
    if operand.has_runs_of_halves::<V>() {
        // SAFETY: the caller's promise.
        return unsafe { load_halves(operand, items, lanes) };
    }
    if packing == Packing::Converted {
        // SAFETY: the caller's promise, and registers are arrays of words.
        return unsafe { load_converted::<V::Word>(operand, &items[..V::LANES], lanes.as_mut_ptr().cast()) };
    }
    V::Isa::outlined(
        #[inline(always)]
        || {
            let (items, adjacent) = (*items, packing == Packing::Loose && are_adjacent::<V, N>(items));
            operand.each_span(
                packing,
                // SAFETY: a span lies within each item.
                #[inline(always)]
                |offset, first, width| unsafe {
                    if adjacent && width == 1 {
                        lanes[first].write(items[0].offset(offset).cast::<V>().read_unaligned());
                    } else {
                        V::load(
                            #[inline(always)]
                            |lane| items[lane].offset(offset).cast(),
                            &mut lanes[first..][..width],
                        );
                    }
                },
            );
        },
    );
}

/// # Safety
/// `items` are items of the output `operand`, which no other thread is using.
#[inline(never)]
pub(super) unsafe fn store<V: Register, const N: usize>(operand: &Operand, items: &[*mut u8; N], lanes: &[V]) {
    assert!(
        lanes.len() == operand.rows * operand.cols * operand.parts(),
        "a body's result differs from its spec's shape"
    );
    let packing = operand.packing::<V::Word>();
    if operand.has_runs_of_halves::<V>() {
        // SAFETY: the caller's promise.
        return unsafe { store_halves(operand, items, lanes) };
    }
    if packing == Packing::Converted {
        // SAFETY: the caller's promise, and registers are arrays of words.
        return unsafe { store_converted::<V::Word>(operand, &items[..V::LANES], lanes.as_ptr().cast()) };
    }
    V::Isa::outlined(
        #[inline(always)]
        || {
            let (items, adjacent) = (*items, packing == Packing::Loose && are_adjacent::<V, N>(items));
            operand.each_span(
                packing,
                // SAFETY: a span lies within each item.
                #[inline(always)]
                |offset, first, width| unsafe {
                    if adjacent && width == 1 {
                        items[0].offset(offset).cast::<V>().write_unaligned(lanes[first]);
                    } else {
                        V::store(
                            #[inline(always)]
                            |lane| items[lane].offset(offset).cast(),
                            &lanes[first..][..width],
                        );
                    }
                },
            );
        },
    );
}

/// Fills `lanes` if the items are a few indices each, abut, and are not as wide as a lane. Callers often have such.
///
/// # Safety
/// As for `load_evenly`, but the operand need not be packed.
#[inline]
pub(super) unsafe fn load_indices<V: Register>(
    operand: &Operand,
    start: *mut u8,
    lanes: &mut [MaybeUninit<V>],
) -> bool {
    let (dtype, len) = (operand.dtype, lanes.len());
    let applies = matches!(dtype, DType::I32 | DType::I64)
        && dtype.size() != size_of::<V::Word>()
        && operand.strides[0] == (len * dtype.size()) as isize
        && len == operand.rows * operand.cols
        && len * V::LANES <= AT_ONCE
        && operand.arrangement() == Packing::ByRows;
    match dtype {
        _ if !applies => {}
        // SAFETY: the caller's promise.
        DType::I32 => unsafe { convert_indices::<i32, V>(start.cast(), lanes) },
        // SAFETY: the same.
        _ => unsafe { convert_indices::<i64, V>(start.cast(), lanes) },
    }
    applies
}

/// # Safety
/// There is an index for each word of `lanes`, item after item, and no more than [`AT_ONCE`] of them.
#[inline(never)]
unsafe fn convert_indices<I: Copy + Into<i64>, V: Register>(start: *const I, lanes: &mut [MaybeUninit<V>]) {
    let ((least, greatest), width) = (const { fit::limits::<V::Word>() }, lanes.len());
    V::Isa::outlined(
        #[inline(always)]
        // SAFETY: the caller's promise. The room is read only where it was written.
        || unsafe {
            let mut room = [MaybeUninit::<V::Word>::uninit(); AT_ONCE];
            let words = if width == 1 { lanes.as_mut_ptr().cast() } else { room.as_mut_ptr().cast::<V::Word>() };
            for at in 0..width * V::LANES {
                words.add(at).write(Word::from_int(start.add(at).read().into().max(least as i64).min(greatest as i64)));
            }
            if width > 1 {
                V::load(
                    #[inline(always)]
                    |lane| words.add(lane * width),
                    lanes,
                );
            }
        },
    );
}

/// Fills `lanes` in order from a run of real elements. False if those need converting one by one.
///
/// # Safety
/// There is an element of `operand` for each word, and nothing is writing them.
pub(super) unsafe fn load_run<V: Register>(operand: &Operand, start: *mut u8, lanes: &mut [MaybeUninit<V>]) -> bool {
    let (words, len) = (lanes.as_mut_ptr().cast::<V::Word>(), lanes.len() * V::LANES);
    // SAFETY: the caller's promise. The words are initialised before they are borrowed.
    unsafe {
        if operand.dtype.is_half() && size_of::<V::Word>() == size_of::<f32>() {
            words.write_bytes(0, len);
            halves::widen(operand.dtype, from_raw_parts(start.cast(), len), from_raw_parts_mut(words.cast(), len));
        } else if operand.packing::<V::Word>() != Packing::Converted {
            words.copy_from_nonoverlapping(start.cast(), len);
        } else {
            return false;
        }
    }
    true
}

/// The reverse of `load_run`.
///
/// # Safety
/// There is an element of the output `operand` for each word, and no other thread is using them.
pub(super) unsafe fn store_run<V: Register>(operand: &Operand, start: *mut u8, lanes: &[V]) -> bool {
    let (words, len) = (lanes.as_ptr().cast::<V::Word>(), lanes.len() * V::LANES);
    // SAFETY: the caller's promise. The elements are initialised before they are borrowed.
    unsafe {
        if operand.dtype.is_half() && size_of::<V::Word>() == size_of::<f32>() {
            start.cast::<u16>().write_bytes(0, len);
            halves::narrow(operand.dtype, from_raw_parts(words.cast(), len), from_raw_parts_mut(start.cast(), len));
        } else if operand.packing::<V::Word>() != Packing::Converted {
            words.copy_to_nonoverlapping(start.cast(), len);
        } else {
            return false;
        }
    }
    true
}

/// For so many lanes that listing their items would take as long as moving them.
///
/// # Safety
/// As for `load`, with the items that follow `start` along the fastest axis. The operand is packed.
pub(super) unsafe fn load_evenly<V: Register>(operand: &Operand, start: *mut u8, lanes: &mut [MaybeUninit<V>]) {
    assert!(lanes.len() == operand.rows * operand.cols * operand.parts());
    let stride = operand.strides[0];
    if let ([only], true) = (&mut *lanes, stride == size_of::<V::Word>() as isize) {
        // SAFETY: the caller's promise.
        return unsafe { only.as_mut_ptr().cast::<u8>().copy_from_nonoverlapping(start, size_of::<V>()) };
    }
    V::Isa::outlined(
        #[inline(always)]
        // SAFETY: the caller's promise.
        || unsafe {
            V::load(
                #[inline(always)]
                |lane| start.offset(lane as isize * stride).cast(),
                lanes,
            )
        },
    );
}

/// # Safety
/// As for `store`, with the items of `load_evenly`.
pub(super) unsafe fn store_evenly<V: Register>(operand: &Operand, start: *mut u8, lanes: &[V]) {
    assert!(lanes.len() == operand.rows * operand.cols * operand.parts());
    let stride = operand.strides[0];
    if let ([only], true) = (lanes, stride == size_of::<V::Word>() as isize) {
        // SAFETY: the caller's promise.
        return unsafe { start.copy_from_nonoverlapping(std::ptr::from_ref(only).cast(), size_of::<V>()) };
    }
    V::Isa::outlined(
        #[inline(always)]
        // SAFETY: the caller's promise.
        || unsafe {
            V::store(
                #[inline(always)]
                |lane| start.offset(lane as isize * stride).cast(),
                lanes,
            )
        },
    );
}

/// Calls `visit` with each element of each item, and the index of its first word in the registers. Items go by fours,
/// since a loop over so few would cost as much as converting them.
#[lanewise]
fn each_element(operand: &Operand, items: &[*mut u8], visit: impl Fn(*mut u8, usize)) {
    let (fours, rest) = items.as_chunks::<4>();
    operand.each_span(Packing::Converted, |offset, first, _| {
        let mut word = first * items.len();
        let mut step = |item: &*mut u8| {
            visit(item.wrapping_offset(offset), word);
            word += 1;
        };
        fours.iter().for_each(|four| four.iter().for_each(&mut step));
        rest.iter().for_each(step);
    });
}

/// It is the same code for every register of a width.
///
/// # Safety
/// As for `load`, with an item for each lane, and `words` for the registers.
#[inline(never)]
unsafe fn load_converted<W: Word>(operand: &Operand, items: &[*mut u8], words: *mut W) {
    with_dtype!(operand.dtype, T => each_element(operand, items, |element, word| {
        for part in 0..1 + usize::from(T::DTYPE.is_complex()) {
            // SAFETY: the element lies within an item, and the word within the registers.
            unsafe { words.add(word + part * items.len()).write(to_word(element.cast::<T>().read(), part)) }
        }
    }));
}

/// # Safety
/// As for `store`, with the arguments of `load_converted`.
#[inline(never)]
unsafe fn store_converted<W: Word>(operand: &Operand, items: &[*mut u8], words: *const W) {
    with_dtype!(operand.dtype, T => each_element(operand, items, |element, word| {
        // SAFETY: as in `load_converted`.
        unsafe { element.cast::<T>().write(from_words(|part| words.add(word + part * items.len()).read())) }
    }));
}

/// The elements that are converted at a time, of all the items together.
const AT_ONCE: usize = 64 * MAX_LANES;

type Room = [MaybeUninit<f32>; AT_ONCE];
const ROOM: Room = [MaybeUninit::uninit(); AT_ONCE];

/// Clearing all of the room would take as long as converting small items.
#[inline(always)]
fn cleared(room: &mut Room, wanted: usize) -> &mut [f32] {
    static ZEROS: [f32; AT_ONCE] = [0.0; AT_ONCE];
    let len = wanted.min(ZEROS.len());
    room[..len].write_copy_of_slice(&ZEROS[..len])
}

/// Calls `visit` with the start of each run of halves in a piece of the items, and its place in the piece.
#[inline(always)]
fn each_run<V: Register, const N: usize>(
    items: &[*mut u8; N],
    first: usize,
    width: usize,
    mut visit: impl FnMut(*mut u16, Range<usize>),
) {
    let start = |lane: usize| items[lane].cast::<u16>().wrapping_add(first);
    if (1..V::LANES).all(|lane| start(lane) == start(0).wrapping_add(lane * width)) {
        return visit(start(0), 0..V::LANES * width);
    }
    (0..V::LANES).for_each(|lane| visit(start(lane), lane * width..(lane + 1) * width));
}

/// # Safety
/// As for `load`, and the operand has runs of halves.
unsafe fn load_halves<V: Register, const N: usize>(
    operand: &Operand,
    items: &[*mut u8; N],
    lanes: &mut [MaybeUninit<V>],
) {
    let mut room = ROOM;
    let wide = cleared(&mut room, V::LANES * lanes.len());
    for (piece, lanes) in lanes.chunks_mut(AT_ONCE / N).enumerate() {
        let width = lanes.len();
        each_run::<V, N>(items, piece * (AT_ONCE / N), width, |start, run| {
            // SAFETY: a run lies within the items.
            halves::widen(operand.dtype, unsafe { from_raw_parts(start, run.len()) }, &mut wide[run]);
        });
        let start = wide.as_mut_ptr().cast::<V::Word>();
        V::Isa::outlined(
            #[inline(always)]
            // SAFETY: `wide` has that many words for each lane.
            || unsafe {
                V::load(
                    #[inline(always)]
                    |lane| start.add(lane * width),
                    lanes,
                )
            },
        );
    }
}

/// # Safety
/// As for `store`, and the operand has runs of halves.
unsafe fn store_halves<V: Register, const N: usize>(operand: &Operand, items: &[*mut u8; N], lanes: &[V]) {
    let mut room = ROOM;
    let wide = cleared(&mut room, V::LANES * lanes.len());
    for (piece, lanes) in lanes.chunks(AT_ONCE / N).enumerate() {
        let (width, start) = (lanes.len(), wide.as_mut_ptr().cast::<V::Word>());
        V::Isa::outlined(
            #[inline(always)]
            // SAFETY: `wide` has room for that many words for each lane.
            || unsafe {
                V::store(
                    #[inline(always)]
                    |lane| start.add(lane * width),
                    lanes,
                )
            },
        );
        each_run::<V, N>(items, piece * (AT_ONCE / N), width, |start, run| {
            // SAFETY: a run lies within the items, and is initialised before it is borrowed.
            let bits = unsafe {
                start.write_bytes(0, run.len());
                from_raw_parts_mut(start, run.len())
            };
            halves::narrow(operand.dtype, &wide[run], bits);
        });
    }
}
