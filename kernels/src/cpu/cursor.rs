//! Steps through a batch one group of lanes at a time, and loads and stores for the body.
#![expect(unsafe_code)]

use super::entry::Work;
use super::tables;
use super::totals::{BLOCK, Partials, first_way};
use super::transfer::{self, from_words, to_word};
use crate::dtype::{Element, Value};
use crate::error::Status;
use crate::lane::simd::{Ints, Lanes, Register, Tiles, Word, prefetch};
use crate::lane::{Boolean, Entries, Float, Ring, Signed, Verdict, select};
use crate::op::spec::{MAX_OPERANDS, Total};
use crate::op::{Body, Io, Items, LoopNest, MAX_LANES, Packing, RowReader, Slots, TableReader};
use opsmith_macros::lanewise;
use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::ops::Range;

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
///
/// Its alignment is for the body's frame, in which the compiler would otherwise spill vectors across cache lines.
#[repr(align(64))]
struct Group<'a, 't> {
    nest: &'a LoopNest<'a>,
    work: &'a Work<'a, 't>,
    lanes: usize,
    /// Bytes in a lane.
    width: usize,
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
    /// A bit for each table whose entries are consecutive words that need no conversion.
    packed_entries: u32,
    /// A bit for each sum whose track starts at its partials.
    float_sums: u32,
    steady_in_run: bool,
}

impl Group<'_, '_> {
    #[inline(never)]
    fn start<W: Word, S: Element>(&mut self) {
        for (slot, (operand, track)) in self.nest.operands.iter().zip(&mut self.tracks).enumerate() {
            let (packing, elements) = (operand.packing::<W>(), operand.rows.saturating_mul(operand.cols));
            let words = elements.saturating_mul(operand.parts());
            let adjacent = elements == 1 && operand.dtype == S::DTYPE && operand.strides[0] == size_of::<S>() as isize;
            track.step = operand.strides[0];
            track.dense = if matches!(packing, Packing::ByRows | Packing::ByColumns) { words } else { Track::NEVER };
            self.adjacent |= u32::from(adjacent) << slot;
            self.by_columns |= u32::from(packing == Packing::ByColumns) << slot;
        }
        for (slot, _) in self.nest.launch.arguments.spec.inputs.iter().enumerate().filter(|(_, input)| input.is_table) {
            self.packed_entries |= u32::from(self.nest.operands[slot].has_packed_entries::<W>()) << slot;
        }
        self.steady_in_run = self.nest.shared().all(|(_, operand)| operand.strides[0] == 0);
        self.seek(0);
    }

    /// Finds the next group the slow way, and answers as [`Io::advance`] does.
    #[inline(never)]
    fn seek(&mut self, travelled: isize) -> bool {
        self.origin += travelled as usize + self.live;
        if self.origin == self.end {
            let shard = self.work.next_shard();
            (self.origin, self.end) = (shard.start, shard.end);
        }
        let (nest, left) = (self.nest, self.end - self.origin);
        if left == 0 {
            (self.live, self.regular, self.float_sums) = (0, 0, 0);
            return false;
        }
        let (in_run, spanned) = (nest.left_in_run(self.origin).min(left), self.spans_runs);
        // A long run ends in a short group, but short runs would waste too many lanes that way.
        self.spans_runs = in_run < self.lanes.min(left) && nest.lengths[0] < 2 * self.lanes;
        self.live = self.lanes.min(if self.spans_runs { left } else { in_run });
        self.regular = in_run & self.lanes.wrapping_neg();

        let steady = nest.shared().all(|(slot, operand)| {
            let unmoved =
                || self.tracks[slot].start == nest.locate(operand, self.origin) && !spanned && !self.spans_runs;
            operand.strides[0] == 0 && (operand.strides[..nest.axes].iter().all(|&step| step == 0) || unmoved())
        });
        for (track, operand) in self.tracks.iter_mut().zip(&*nest.operands) {
            track.start = nest.locate(operand, self.origin);
        }
        if self.work.totals.is_some() {
            self.open_sums();
        }
        steady
    }

    /// Points the track of each sum of floats at its partials. Regular groups line up with those, and end with a block.
    fn open_sums(&mut self) {
        if self.nest.launch.arguments.spec.outputs.iter().all(|output| output.total != Some(Total::Sum)) {
            return;
        }
        self.regular = self.regular.min(BLOCK - self.origin % BLOCK);
        if let past @ 1.. = self.origin % self.lanes {
            (self.regular, self.live) = (0, self.live.min(self.lanes - past));
        }
        let (items, register) = (self.origin..self.origin + self.live, (self.lanes, self.width));
        self.work.totals().open_sums(items, register, self.regular > 0, |slot, partials| {
            let operand = &self.nest.operands[slot];
            self.float_sums |= 1 << slot;
            self.tracks[slot] =
                Track { start: partials.cast(), step: 0, dense: operand.rows * operand.cols * operand.parts() };
        });
    }

    #[inline]
    fn items(&self, travelled: isize, slot: usize) -> Items {
        assert!(self.live > 0);
        let Track { start, step, .. } = self.tracks[slot];
        let mut items = [start; MAX_LANES];
        for (lane, item) in items.iter_mut().enumerate().take(self.lanes) {
            let lane = lane.min(self.live - 1);
            *item = match self.spans_runs {
                true => self.nest.locate(&self.nest.operands[slot], self.origin + travelled as usize + lane),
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
            self.nest.fail(self.origin + travelled as usize + lane, Status(cause.int() as u8));
        }
    }
}

/// The CPU's [`Io`], for registers `V` and a kernel whose own dtype is `S`.
pub(super) struct Cursor<'a, 'nest, 't, V, S> {
    group: &'a mut Group<'nest, 't>,
    /// Items since the group's origin. It stays out of the group, and so in a register: even one store to the stack
    /// between those to the output halves the rate at which a short body can write.
    travelled: isize,
    /// Copies of the group's, which a store to an output cannot change. No slot is adjacent in an irregular group.
    regular: usize,
    adjacent: u32,
    slots: Slots,
    marker: PhantomData<(V, S)>,
}

impl<V: Register, S: Element> Cursor<'_, '_, '_, V, S> {
    #[lanewise]
    pub(super) fn run<B: Body>(nest: &LoopNest<'_>, work: &Work<'_, '_>) {
        Self::visit(nest, work, Slots::new(nest, B::INPUTS, B::OUTPUTS), |cursor| B::run(cursor));
    }

    #[inline(always)]
    pub(super) fn visit(
        nest: &LoopNest<'_>,
        work: &Work<'_, '_>,
        slots: Slots,
        body: impl FnOnce(&mut Cursor<'_, '_, '_, V, S>),
    ) {
        const { assert!(V::LANES <= MAX_LANES) };
        let mut group = Group {
            nest,
            work,
            lanes: V::LANES,
            width: size_of::<V::Word>(),
            origin: 0,
            end: 0,
            live: 0,
            regular: 0,
            spans_runs: false,
            tracks: [Track { start: std::ptr::null_mut(), step: 0, dense: 0 }; MAX_OPERANDS],
            by_columns: 0,
            adjacent: 0,
            packed_entries: 0,
            float_sums: 0,
            steady_in_run: true,
        };
        group.start::<V::Word, S>();
        let mut cursor =
            Cursor::<V, S> { group: &mut group, travelled: 0, regular: 0, adjacent: 0, slots, marker: PhantomData };
        cursor.follow_group();
        body(&mut cursor);
        assert!(!cursor.has_group(), "the body returned before its last item");
    }

    #[inline(always)]
    fn follow_group(&mut self) {
        self.regular = self.group.regular;
        self.adjacent = if self.regular > 0 { self.group.adjacent } else { 0 };
    }

    #[inline(always)]
    fn items(&self) -> Range<usize> {
        let first = self.group.origin + self.travelled as usize;
        first..first + self.group.live
    }

    /// The first of the group's numbers in a slot, if they are adjacent and each has this many `words`.
    #[inline(always)]
    fn numbers(&self, slot: usize, words: usize) -> Option<*mut S> {
        let fits = self.adjacent >> slot & 1 == 1 && words == 1 + usize::from(S::DTYPE.is_complex());
        if fits { Some(self.group.tracks[slot].start.cast::<S>().wrapping_offset(self.travelled)) } else { None }
    }
}

#[lanewise]
impl Group<'_, '_> {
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

/// Calls `step` with each number below `count`. The compiler would keep a loop, and with that all terms in memory.
#[lanewise]
fn unrolled(count: usize, step: impl Fn(usize)) {
    macro_rules! steps {
        ($($tens:literal)*) => {$( steps!($tens: 0 1 2 3 4 5 6 7 8 9); )*};
        ($tens:literal: $($ones:literal)*) => {$(
            if 10 * $tens + $ones < count {
                step(10 * $tens + $ones);
            }
        )*};
    }
    steps!(0 1 2 3 4);
    for number in 50..count {
        step(number);
    }
}

// SAFETY: each way of loading checks that it covers all of `lanes`.
#[lanewise]
unsafe impl<V: Register, S: Element> Io for Cursor<'_, '_, '_, V, S> {
    type Real = Lanes<V>;

    fn nest<'w>(&self) -> &'w LoopNest<'w>
    where
        Self: 'w,
    {
        self.group.nest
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
        if (!verdict.ok).rarely() {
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
        self.group.nest.operands[slot].conjugated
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

    fn try_load_index(&self, slot: usize, lanes: &mut [MaybeUninit<Lanes<V>>]) -> bool {
        if const { !S::DTYPE.is_inexact() } {
            return self.try_load_number(slot, lanes);
        }
        self.slots.check_input(slot);
        let (Track { start, step, dense }, [lane]) = (self.group.tracks[slot], lanes) else { return false };
        let abut = self.regular > 0 && dense == 1 && step == size_of::<V::Word>() as isize;
        if abut {
            // SAFETY: the group's items are consecutive words.
            lane.write(unsafe { start.cast::<V::Word>().offset(self.travelled).cast::<Lanes<V>>().read_unaligned() });
        }
        abut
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

    unsafe fn row_reader(&self, slot: usize) -> RowReader<Lanes<V>> {
        self.slots.check_input(slot);
        // SAFETY: these are the operand's items; the rest is the caller's promise.
        unsafe {
            RowReader::new(
                self.group.nest.operands[slot],
                self.group.items(self.travelled, slot),
                |operand, items, lanes| transfer::load(operand, items, Lanes::uninit_registers(lanes)),
            )
        }
    }

    unsafe fn table_reader(&self, slot: usize) -> TableReader<Lanes<V>> {
        self.slots.check_input(slot);
        let (nest, track) = (self.group.nest, self.group.tracks[slot]);
        let is_common = track.step == 0 && !self.group.spans_runs;
        // SAFETY: the track starts at the table that all the group's items have; the rest is the caller's promise.
        unsafe {
            let is_packed = self.group.packed_entries >> slot & 1 == 1;
            let entries = if is_common && is_packed { nest.operands[slot].entries(track.start) } else { Entries::NONE };
            TableReader::new(nest, slot, self.items(), entries, tables::look_up::<V>)
        }
    }

    fn add_term(&mut self, slot: usize, lanes: &[Lanes<V>], is_float: bool) {
        self.slots.note_store(slot);
        if !is_float {
            return self.group.work.totals().add_term(slot, self.items(), Lanes::registers(lanes));
        }
        // No call comes before the additions, so each term can go straight from its register into its sum.
        let Track { start, dense, .. } = self.group.tracks[slot];
        assert!(
            lanes.len() == dense && self.group.float_sums >> slot & 1 == 1,
            "a body's result differs from its spec's shape"
        );
        let way = first_way(self.items().start, V::LANES);
        // SAFETY: `open_sums` pointed the track at partials for each word, and a group lies within those.
        unrolled(lanes.len(), |word| unsafe {
            let sums = start.cast::<Partials>().add(word).cast::<V::Word>().add(way).cast::<Lanes<V>>();
            sums.write(sums.read() + lanes[word]);
        });
    }

    fn add_entry(&mut self, slot: usize, index: Ints<V>, lanes: &[Lanes<V>]) {
        self.group.work.totals().add_entry(slot, index, Lanes::registers(lanes));
    }

    fn end_entries(&mut self, slot: usize) {
        self.slots.note_store(slot);
        self.group.work.totals().end_entries(slot, self.items(), V::LANES);
    }
}

impl Group<'_, '_> {
    /// Dense items in a regular group come first, since they are the common case of a run-time size.
    #[inline(never)]
    fn load<V: Register>(&self, travelled: isize, slot: usize, lanes: &mut [MaybeUninit<V>]) {
        let (operand, Track { start, step, .. }) = (&self.nest.operands[slot], self.tracks[slot]);
        let first = start.wrapping_offset(travelled * step);
        // SAFETY: the group's items are evenly spaced from there on.
        if self.regular > 0 && unsafe { transfer::load_indices(operand, first, lanes) } {
            return;
        }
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
            // SAFETY: these are the operand's items. An input that is reused as an output is read before it is written.
            None => unsafe { transfer::load(&self.nest.operands[slot], &self.items(travelled, slot), lanes) },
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
            None => unsafe { transfer::store(&self.nest.operands[slot], &self.items(travelled, slot), lanes) },
        }
    }
}
