//! The registers of a line, and the threads that share a pass over them.
#![expect(unsafe_code)]

use crate::lane::pool::{self, CacheLine};
use crate::lane::simd::uninit_parts;
use crate::lane::{Float, Ring, State};
use crate::op::Io;
use opsmith_macros::lanewise;
use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::ops::{Deref, DerefMut, Range};
use std::ptr::NonNull;

/// The positions in a register of a folded line.
pub(crate) const FOLD: usize = 16;

/// Threads that a pass may use.
pub(crate) trait Sharing: Sync {
    /// Calls `work` once with each of some ranges that make up `0..count`, or else ends the call. One unit is so many
    /// `registers`.
    fn share(&self, count: usize, registers: usize, work: &(dyn Fn(Range<usize>) + Sync));
}

/// How the lines of a call lie in lanes.
#[derive(Clone, Copy)]
pub struct LineForm {
    pub(crate) is_folded: bool,
    sharing: Option<NonNull<dyn Sharing>>,
}

// SAFETY: what it points to is `Sync`.
unsafe impl Sync for LineForm {}

impl LineForm {
    /// A row in each lane, and one thread.
    pub(crate) const ACROSS: Self = Self { is_folded: false, sharing: None };

    /// # Safety
    /// It is not used after `sharing` is gone. If it `is_folded`, lanes have [`FOLD`] items.
    pub(crate) unsafe fn new(is_folded: bool, sharing: Option<&(dyn Sharing + 'static)>) -> Self {
        Self { is_folded, sharing: sharing.map(NonNull::from) }
    }

    /// Whether it is [`ACROSS`](Self::ACROSS).
    #[inline(always)]
    pub(crate) fn is_plain(self) -> bool {
        !self.is_folded && self.sharing.is_none()
    }

    /// Those that so many positions take.
    #[inline(always)]
    pub(crate) fn registers(self, positions: usize) -> usize {
        if self.is_folded { positions.div_ceil(FOLD) } else { positions }
    }

    /// As [`Sharing::share`].
    #[inline(always)]
    pub(crate) fn share(self, count: usize, registers: usize, work: &(dyn Fn(Range<usize>) + Sync)) {
        match self.sharing {
            None => work(0..count),
            // SAFETY: the promise of `new`.
            Some(sharing) => unsafe { sharing.as_ref() }.share(count, registers, work),
        }
    }
}

/// Registers in a buffer of the thread's pool.
pub(super) struct Held<S> {
    start: *mut CacheLine,
    lines: usize,
    len: usize,
    marker: PhantomData<S>,
}

/// An address from which threads take ranges that do not overlap.
struct Shared<S>(*mut S);

// SAFETY: lanes are plain data.
unsafe impl<S: State + Copy> Sync for Shared<S> {}

#[lanewise]
impl<S> Shared<S> {
    /// # Safety
    /// There is one at that place, and nothing is writing it.
    unsafe fn read(&self, at: usize) -> S {
        // SAFETY: the caller's promise.
        unsafe { self.0.add(at).read_unaligned() }
    }

    /// # Safety
    /// They are within the buffer, and nothing else uses them meanwhile.
    unsafe fn part<'a>(&self, range: Range<usize>) -> &'a mut [MaybeUninit<S>] {
        // SAFETY: the caller's promise.
        unsafe { std::slice::from_raw_parts_mut(self.0.add(range.start).cast(), range.len()) }
    }
}

#[lanewise]
impl<S: State + Copy> Held<S> {
    /// # Safety
    /// It is not read until all of it has been written.
    unsafe fn uninit(len: usize) -> Self {
        const { assert!(align_of::<S>() <= align_of::<CacheLine>()) };
        let (start, lines) = pool::take(len.saturating_mul(size_of::<S>()));
        Self { start, lines, len, marker: PhantomData }
    }

    pub fn from_fn(form: LineForm, len: usize, element: impl Fn(usize) -> S + Sync) -> Self {
        Self::by_stretches(form, len, (1, 1), element, |_| ())
    }

    /// Fills each `stretch` of registers, which costs as much as `work` plain ones, and then hands it to `finish`.
    pub fn by_stretches(
        form: LineForm,
        len: usize,
        (stretch, work): (usize, usize),
        element: impl Fn(usize) -> S + Sync,
        finish: impl Fn(&mut [S]) + Sync,
    ) -> Self {
        // SAFETY: the ranges below cover it, unless the call ends.
        let held = unsafe { Self::uninit(len) };
        let start = Shared(held.start.cast::<S>());
        form.share(len.div_ceil(stretch), work, &|stretches: Range<usize>| {
            S::Real::outlined(|| {
                let range = stretches.start * stretch..len.min(stretches.end * stretch);
                // SAFETY: each range is given to one thread.
                let part = unsafe { start.part(range.clone()) };
                // Short stretches are filled together, and a long one is finished while it is in the cache.
                let at_once = if stretch == 1 { usize::MAX } else { stretch };
                for (nth, piece) in part.chunks_mut(at_once).enumerate() {
                    for (at, place) in piece.iter_mut().enumerate() {
                        place.write(element(range.start + nth * at_once + at));
                    }
                    // SAFETY: it was just written.
                    finish(unsafe { piece.assume_init_mut() });
                }
            });
        });
        held
    }

    /// Hands each `stretch` of registers to `change`, with its number.
    pub fn update(&mut self, form: LineForm, stretch: usize, change: impl Fn(usize, &mut [S]) + Sync) {
        let (start, len) = (Shared(self.start.cast::<S>()), self.len);
        form.share(len.div_ceil(stretch), stretch, &|stretches: Range<usize>| {
            S::Real::outlined(|| {
                for nth in stretches {
                    // SAFETY: each stretch is given to one thread, and all were written when it was made.
                    change(nth, unsafe { start.part(nth * stretch..len.min((nth + 1) * stretch)).assume_init_mut() });
                }
            });
        });
    }
}

/// The registers of a line. All but the last may be an input's own memory, which saves a pass.
pub(super) struct Registers<S> {
    /// They need not be aligned.
    start: *const S,
    /// How many are there. The rest are held.
    direct: usize,
    held: Held<S>,
}

// SAFETY: it only reads lanes.
unsafe impl<S: State + Copy> Sync for Registers<S> {}

#[lanewise]
impl<S: State + Copy> Registers<S> {
    pub fn of(held: Held<S>) -> Self {
        Self { start: held.start.cast(), direct: held.len, held }
    }

    /// It takes a place among them.
    pub fn reader(&self) -> impl Fn(usize) -> S + Sync {
        let (start, direct, last) = (Shared(self.start.cast_mut()), self.direct, &self.held[..]);
        // SAFETY: there are so many from `start` on, for as long as the body runs.
        move |at| if at < direct { unsafe { start.read(at) } } else { last[at - direct] }
    }

    /// `None` if they are an input's.
    pub fn all(&self) -> Option<&[S]> {
        (self.start == self.held.start.cast()).then_some(&self.held)
    }
}

#[lanewise]
impl<T: Ring> Registers<T> {
    pub fn from_slot(io: &impl Io<Real = T::Real>, slot: usize, len: usize) -> Self {
        let (start, direct) = io.line_in_place(slot).filter(|_| !T::COMPLEX).unwrap_or_default();
        // SAFETY: an `Io` fills all that it is given, which is the whole buffer.
        let held = unsafe { Held::<T>::uninit(len - direct) };
        // SAFETY: as above.
        io.load_line(slot, direct, uninit_parts(unsafe { Shared(held.start.cast::<T>()).part(0..held.len) }));
        if direct > 0 { Self { start: start.cast(), direct, held } } else { Self::of(held) }
    }
}

#[lanewise]
impl<S> Deref for Held<S> {
    type Target = [S];

    fn deref(&self) -> &[S] {
        // SAFETY: all were written when it was made.
        unsafe { std::slice::from_raw_parts(self.start.cast(), self.len) }
    }
}

#[lanewise]
impl<S> DerefMut for Held<S> {
    fn deref_mut(&mut self) -> &mut [S] {
        // SAFETY: as above.
        unsafe { std::slice::from_raw_parts_mut(self.start.cast(), self.len) }
    }
}

#[lanewise]
impl<S> Drop for Held<S> {
    fn drop(&mut self) {
        // SAFETY: `uninit` took it.
        unsafe { pool::give_back(self.start, self.lines) }
    }
}
