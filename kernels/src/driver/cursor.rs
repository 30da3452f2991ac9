//! Steps through a batch one group of lanes at a time, and loads and stores for the body.
#![expect(unsafe_code)]

use super::shard::Shards;
use super::transfer::{self, Items, MAX_LANES, Packing, from_words, to_word};
use super::{Body, Slots, Tape, Walk};
use crate::cuda::trace::Trail;
use crate::dtype::{Element, Value};
use crate::lane::simd::{Lanes, Register, Tiles, Word, prefetch};
use crate::lane::{Boolean, Float, Ring, Signed, Verdict, select};
use crate::op::spec::MAX_OPERANDS;
use crate::status::Status;
use opsmith_gpu::program::Length;
use opsmith_macros::lanewise;
use std::marker::PhantomData;
use std::mem::MaybeUninit;

/// A back end's side of a body's arguments, which are numbered by slot: the inputs, then the outputs.
///
/// # Safety
/// The methods that take uninitialised lanes fill all of them.
pub unsafe trait Io {
    type Real: Float;

    /// It does not borrow the `Io`, so a body can hold a text attribute while it stores.
    fn walk<'w>(&self) -> &'w Walk<'w>
    where
        Self: 'w;
    /// Whether a group of items is at hand.
    fn has_group(&self) -> bool;
    /// Moves on. True if there is a next group, and what `#[once]` statements read is the same for it.
    ///
    /// # Panics
    /// If an output that was asked for has not been stored.
    fn advance(&mut self) -> bool;
    fn report(&mut self, verdict: Verdict<Self::Real>);
    /// Each item's place in a sequence.
    fn position<T: Ring<Real = Self::Real>>(&self) -> T;

    /// Whether the lanes of a slot are in column-major order.
    fn is_by_columns(&self, slot: usize) -> bool;
    fn is_conjugated(&self, slot: usize) -> bool;
    /// Loads inline if the group and its items are regular, which pays when the size is constant.
    fn try_load(&self, _slot: usize, _lanes: &mut [MaybeUninit<Self::Real>]) -> bool {
        false
    }
    fn try_store(&mut self, _slot: usize, _lanes: &[Self::Real]) -> bool {
        false
    }
    /// The same for adjacent numbers of the kernel's own dtype.
    fn try_load_number(&self, _slot: usize, _lanes: &mut [MaybeUninit<Self::Real>]) -> bool {
        false
    }
    fn try_store_number(&mut self, _slot: usize, _lanes: &[Self::Real]) -> bool {
        false
    }
    fn load(&self, slot: usize, lanes: &mut [MaybeUninit<Self::Real>]);
    fn store(&mut self, slot: usize, lanes: &[Self::Real]);
    /// # Safety
    /// The tape is not used after the body returns.
    unsafe fn tape(&self, slot: usize) -> Tape;
    /// Where a trace is about to write all `rows` of an output.
    fn trail(&mut self, _slot: usize, _rows: Length, _width: usize) -> Trail {
        unreachable!("only a trace stores row by row")
    }
}

/// The processor's own prefetching keeps up with items of this size.
const WORDS_WORTH_PREFETCHING: usize = 16;

/// One slot's place in the run at hand.
#[derive(Clone, Copy)]
struct Track {
    start: *mut u8,
    step: isize,
    /// The words of an item, if they are consecutive and need no conversion.
    dense: usize,
}

impl Track {
    /// No item has this many words.
    const NEVER: usize = usize::MAX;
}

/// The group at hand, given how far the cursor has `travelled`. It is the same code for every op and register.
struct Group<'a> {
    walk: &'a Walk<'a>,
    shards: &'a Shards<'a>,
    lanes: usize,
    /// The item at which the tracks start.
    origin: usize,
    end: usize,
    live: usize,
    /// The items in whole groups from the origin on. If zero, this group is short or spans several runs.
    regular: usize,
    spans_runs: bool,
    tracks: [Track; MAX_OPERANDS],
    /// A bit per slot.
    by_columns: u32,
    /// A bit for each slot whose items are numbers of the kernel's own dtype, next to each other.
    adjacent: u32,
    steady_in_run: bool,
}

impl Group<'_> {
    #[inline(never)]
    fn start<W: Word, S: Element>(&mut self) {
        for (slot, (port, track)) in self.walk.ports.iter().zip(&mut self.tracks).enumerate() {
            let (packing, elements) = (port.packing::<W>(), port.rows.saturating_mul(port.cols));
            let words = elements.saturating_mul(port.parts());
            let adjacent = elements == 1 && port.dtype == S::DTYPE && port.steps[0] == size_of::<S>() as isize;
            track.step = port.steps[0];
            track.dense = if matches!(packing, Packing::ByRows | Packing::ByColumns) { words } else { Track::NEVER };
            self.adjacent |= u32::from(adjacent) << slot;
            self.by_columns |= u32::from(packing == Packing::ByColumns) << slot;
        }
        self.steady_in_run = self.walk.shared().all(|(_, port)| port.steps[0] == 0);
        self.seek(0);
    }

    /// Finds the next group the slow way, and answers as [`Io::advance`] does.
    #[inline(never)]
    fn seek(&mut self, travelled: isize) -> bool {
        self.origin += travelled as usize + self.live;
        if self.origin == self.end {
            let shard = self.shards.next().unwrap_or_default();
            (self.origin, self.end) = (shard.start, shard.end);
        }
        let (walk, left) = (self.walk, self.end - self.origin);
        if left == 0 {
            (self.live, self.regular) = (0, 0);
            return false;
        }
        let (in_run, spanned) = (walk.left_in_run(self.origin).min(left), self.spans_runs);
        // A long run ends in a short group, but short runs would waste too many lanes that way.
        self.spans_runs = in_run < self.lanes.min(left) && walk.lengths[0] < 2 * self.lanes;
        self.live = self.lanes.min(if self.spans_runs { left } else { in_run });
        self.regular = in_run & self.lanes.wrapping_neg();

        let steady = walk.shared().all(|(slot, port)| {
            let unmoved = || self.tracks[slot].start == walk.locate(port, self.origin) && !spanned && !self.spans_runs;
            port.steps[0] == 0 && (port.steps[..walk.axes].iter().all(|&step| step == 0) || unmoved())
        });
        for (track, port) in self.tracks.iter_mut().zip(&*walk.ports) {
            track.start = walk.locate(port, self.origin);
        }
        steady
    }

    #[inline]
    fn items(&self, travelled: isize, slot: usize) -> Items {
        assert!(self.live > 0);
        let Track { start, step, .. } = self.tracks[slot];
        let mut items = [start; MAX_LANES];
        for (lane, item) in items.iter_mut().enumerate().take(self.lanes) {
            let lane = lane.min(self.live - 1);
            *item = match self.spans_runs {
                true => self.walk.locate(&self.walk.ports[slot], self.origin + travelled as usize + lane),
                false => start.wrapping_offset((travelled + lane as isize) * step),
            };
        }
        items
    }

    /// Asks for a slot's next group, which arrives while the body works on this one.
    #[inline(always)]
    fn prefetch(&self, travelled: isize, slot: usize) {
        const MOST_BYTES: isize = 16 << 10;
        let Track { start, step, .. } = self.tracks[slot];
        if let bytes @ 1..=MOST_BYTES = step.wrapping_mul(self.lanes as isize) {
            prefetch(start.wrapping_offset(travelled * step + bytes), bytes as usize);
        }
    }

    #[cold]
    fn fail<W: Word>(&self, travelled: isize, causes: &[W]) {
        for (lane, cause) in causes.iter().enumerate().take(self.live).filter(|(_, cause)| cause.int() != 0) {
            self.walk.fail(self.origin + travelled as usize + lane, Status(cause.int() as u8));
        }
    }
}

/// The CPU's [`Io`], for registers `V` and a kernel whose own dtype is `S`.
pub(super) struct Cursor<'a, 'walk, V, S> {
    group: &'a mut Group<'walk>,
    /// Items since the group's origin. It stays out of the group, and so in a register: even one store to the stack
    /// between those to the output halves the rate at which a short body can write.
    travelled: isize,
    /// Copies of the group's, which a store to an output cannot change. No slot is adjacent in an irregular group.
    regular: usize,
    adjacent: u32,
    slots: Slots,
    marker: PhantomData<(V, S)>,
}

impl<V: Register, S: Element> Cursor<'_, '_, V, S> {
    #[inline(always)]
    pub(super) fn run<B: Body + ?Sized>(walk: &Walk<'_>, shards: &Shards<'_>) {
        const { assert!(V::LANES <= MAX_LANES) };
        let mut group = Group {
            walk,
            shards,
            lanes: V::LANES,
            origin: 0,
            end: 0,
            live: 0,
            regular: 0,
            spans_runs: false,
            tracks: [Track { start: std::ptr::null_mut(), step: 0, dense: 0 }; MAX_OPERANDS],
            by_columns: 0,
            adjacent: 0,
            steady_in_run: true,
        };
        group.start::<V::Word, S>();
        let slots = Slots::of::<B>(walk);
        let mut cursor =
            Cursor::<V, S> { group: &mut group, travelled: 0, regular: 0, adjacent: 0, slots, marker: PhantomData };
        cursor.follow_group();
        B::run(&mut cursor);
        assert!(!cursor.has_group(), "the body returned before its last item");
    }

    #[inline(always)]
    fn follow_group(&mut self) {
        self.regular = self.group.regular;
        self.adjacent = if self.regular > 0 { self.group.adjacent } else { 0 };
    }

    /// The first of the group's numbers in a slot, if they are adjacent and each has this many `words`.
    #[inline(always)]
    fn numbers(&self, slot: usize, words: usize) -> Option<*mut S> {
        let fits = self.adjacent >> slot & 1 == 1 && words == 1 + usize::from(S::DTYPE.is_complex());
        if fits { Some(self.group.tracks[slot].start.cast::<S>().wrapping_offset(self.travelled)) } else { None }
    }
}

#[lanewise]
impl Group<'_> {
    /// The first item's address and the step to the next, if the group is regular and each item is that many
    /// consecutive `words`.
    fn regular(&self, travelled: isize, slot: usize, words: usize) -> Option<(*mut u8, isize)> {
        let track = &self.tracks[slot];
        if self.regular > 0 && track.dense == words {
            Some((track.start.wrapping_offset(travelled * track.step), track.step))
        } else {
            None
        }
    }
}

// SAFETY: each way of loading checks that it covers all of `lanes`.
#[lanewise]
unsafe impl<V: Register, S: Element> Io for Cursor<'_, '_, V, S> {
    type Real = Lanes<V>;

    fn walk<'w>(&self) -> &'w Walk<'w>
    where
        Self: 'w,
    {
        self.group.walk
    }

    fn has_group(&self) -> bool {
        self.group.live > 0
    }

    fn advance(&mut self) -> bool {
        self.slots.end_group();
        if self.travelled as usize + V::LANES < self.regular {
            self.travelled += V::LANES as isize;
            self.group.steady_in_run
        } else {
            let is_steady = self.group.seek(std::mem::take(&mut self.travelled));
            self.follow_group();
            is_steady
        }
    }

    fn report(&mut self, verdict: Verdict<Lanes<V>>) {
        if (!verdict.ok).maybe() {
            self.group.fail(self.travelled, select(verdict.ok, Ring::zero(), verdict.cause).0.words());
        }
    }

    fn position<T: Ring<Real = Lanes<V>>>(&self) -> T {
        let first = self.group.origin + self.travelled as usize;
        if self.adjacent != 0 {
            return T::counting(first);
        }
        // Spare lanes store to the last item, so they must have its position too.
        let live = self.group.live;
        let is_live = <Lanes<V> as Float>::Int::counting(0).lt(Ring::constant(Value::Int(live as i128)));
        select(is_live, T::counting(first), T::constant(Value::Int((first + live - 1) as i128)))
    }

    fn is_by_columns(&self, slot: usize) -> bool {
        self.group.by_columns >> slot & 1 == 1
    }

    fn is_conjugated(&self, slot: usize) -> bool {
        self.group.walk.ports[slot].conjugated
    }

    fn try_load(&self, slot: usize, lanes: &mut [MaybeUninit<Lanes<V>>]) -> bool {
        self.slots.check_input(slot);
        let Some((start, step)) = self.group.regular(self.travelled, slot, lanes.len()) else {
            return false;
        };
        // SAFETY: the group's items are evenly spaced, and each is that many consecutive words.
        unsafe { V::load(|lane| start.wrapping_offset(lane as isize * step).cast(), Lanes::uninit_registers(lanes)) };
        if lanes.len() > WORDS_WORTH_PREFETCHING {
            self.group.prefetch(self.travelled, slot);
        }
        true
    }

    fn try_store(&mut self, slot: usize, lanes: &[Lanes<V>]) -> bool {
        let Some((start, step)) = self.group.regular(self.travelled, slot, lanes.len()) else {
            return false;
        };
        self.slots.note_store(slot);
        // SAFETY: as in `try_load`; these are an output's items, in this thread's shard.
        unsafe { V::store(|lane| start.wrapping_offset(lane as isize * step).cast(), Lanes::registers(lanes)) };
        if lanes.len() > WORDS_WORTH_PREFETCHING {
            self.group.prefetch(self.travelled, slot);
        }
        true
    }

    fn try_load_number(&self, slot: usize, lanes: &mut [MaybeUninit<Lanes<V>>]) -> bool {
        self.slots.check_input(slot);
        let Some(start) = self.numbers(slot, lanes.len()) else { return false };
        for (part, lanes) in lanes.iter_mut().enumerate() {
            // SAFETY: the group's items are consecutive numbers of type `S`.
            lanes.write(Lanes(V::from_fn(|lane| to_word(unsafe { start.add(lane).read() }, part))));
        }
        true
    }

    fn try_store_number(&mut self, slot: usize, lanes: &[Lanes<V>]) -> bool {
        let Some(start) = self.numbers(slot, lanes.len()) else { return false };
        self.slots.note_store(slot);
        for lane in 0..V::LANES {
            // SAFETY: as in `try_load_number` and `try_store`.
            unsafe { start.add(lane).write(from_words(|part| lanes[part].0.words()[lane])) }
        }
        true
    }

    fn load(&self, slot: usize, lanes: &mut [MaybeUninit<Lanes<V>>]) {
        self.slots.check_input(slot);
        self.group.load(self.travelled, slot, Lanes::uninit_registers(lanes));
    }

    fn store(&mut self, slot: usize, lanes: &[Lanes<V>]) {
        self.slots.note_store(slot);
        self.group.store(self.travelled, slot, Lanes::registers(lanes));
    }

    unsafe fn tape(&self, slot: usize) -> Tape {
        self.slots.check_input(slot);
        // SAFETY: these are the port's items; the rest is the caller's promise.
        unsafe { Tape::new(&self.group.walk.ports[slot], self.group.items(self.travelled, slot)) }
    }
}

impl Group<'_> {
    /// Dense items in a regular group come first, since they are the common case of a run-time size.
    #[inline(never)]
    fn load<V: Register>(&self, travelled: isize, slot: usize, lanes: &mut [MaybeUninit<V>]) {
        match self.regular(travelled, slot, lanes.len()).filter(|_| lanes.len() > 1) {
            Some((start, step)) => V::Isa::outlined(
                #[inline(always)]
                move || {
                    // SAFETY: as in `try_load`.
                    unsafe {
                        V::load(
                            #[inline(always)]
                            |lane| start.wrapping_offset(lane as isize * step).cast(),
                            lanes,
                        )
                    };
                    self.prefetch(travelled, slot);
                },
            ),
            // SAFETY: these are the port's items. An input that is reused as an output is read before it is written.
            None => unsafe { transfer::load(&self.walk.ports[slot], &self.items(travelled, slot), lanes) },
        }
    }

    #[inline(never)]
    fn store<V: Register>(&self, travelled: isize, slot: usize, lanes: &[V]) {
        match self.regular(travelled, slot, lanes.len()).filter(|_| lanes.len() > 1) {
            Some((start, step)) => V::Isa::outlined(
                #[inline(always)]
                move || {
                    // SAFETY: as in `try_store`.
                    unsafe {
                        V::store(
                            #[inline(always)]
                            |lane| start.wrapping_offset(lane as isize * step).cast(),
                            lanes,
                        )
                    };
                    self.prefetch(travelled, slot);
                },
            ),
            // SAFETY: these are an output's items, in this thread's shard.
            None => unsafe { transfer::store(&self.walk.ports[slot], &self.items(travelled, slot), lanes) },
        }
    }
}
