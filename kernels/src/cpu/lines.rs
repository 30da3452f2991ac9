//! Steps through the rows of an op with lines, and loads and stores for its body.
#![expect(unsafe_code)]

use super::entry::Work;
use super::shard::Shards;
use super::transfer;
use crate::error::abandon::abandon;
use crate::error::{Result, Status};
use crate::lane::simd::{Lanes, Register, Word};
use crate::lane::{Boolean, Ring, Verdict, select};
use crate::op::{Body, Context, FOLD, Io, Items, LineForm, LoopNest, MAX_LANES, Operand, SHORT_LINE};
use crate::op::{Sharing, Slots};
use opsmith_macros::lanewise;
use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::ops::Range;

/// That of one element in one pass, as [`Context::share`] counts.
const PASS_COST: usize = 2;
/// A body is taken to make so many passes.
const PASSES: usize = 5;

impl Sharing for Context {
    fn share(&self, count: usize, registers: usize, work: &(dyn Fn(Range<usize>) + Sync)) {
        let each = |shards: &Shards<'_>| {
            shards.for_each(work);
            Ok(())
        };
        Context::share(self, count, registers * FOLD * PASS_COST, 1, &each).unwrap_or_else(|error| abandon(error));
    }
}

/// Runs a body, whose lanes hold so many items, on the shards that it gets.
pub(super) fn run(nest: &LoopNest<'_>, lanes: usize, body: &(dyn Fn(&Work<'_, '_>) + Sync)) -> Result<()> {
    let (context, Operand { rows: len, row_stride, strides, .. }) = (nest.launch.context, nest.operands[0]);
    let lies_along = nest.count < lanes / 2 || row_stride.unsigned_abs() < strides[0].unsigned_abs();
    let is_folded = lanes == FOLD && len > SHORT_LINE && lies_along;
    let (group, cost) = (if is_folded { 1 } else { lanes }, len.saturating_mul(PASS_COST * PASSES));
    let cost = nest.cost().saturating_add(cost);
    let work = |form| {
        move |shards: &Shards<'_>| {
            body(&Work { shards, totals: None, form });
            Ok(())
        }
    };

    // With too few groups to go round, threads share each pass over one of them.
    let threads = context.threads_for(nest.count.saturating_mul(cost));
    if nest.count.div_ceil(group) < threads {
        let passes = context.quiet();
        // SAFETY: the body returns before `passes` is dropped, and folded lanes have that many items.
        context.alone().share(nest.count, cost, group, &work(unsafe { LineForm::new(is_folded, Some(&passes)) }))?;
    } else {
        // SAFETY: as above.
        context.share(nest.count, cost, group, &work(unsafe { LineForm::new(is_folded, None) }))?;
    }
    nest.launch.note_written();
    Ok(())
}

/// The CPU's [`Io`] for lines, on registers `V`. A folded group is one item, which every lane has.
pub(super) struct LineCursor<'a, 't, V> {
    nest: &'a LoopNest<'a>,
    work: &'a Work<'a, 't>,
    /// What is left of the shard.
    rest: Range<usize>,
    slots: Slots,
    marker: PhantomData<V>,
}

#[lanewise]
impl<V: Register> LineCursor<'_, '_, V> {
    pub(super) fn run<B: Body>(nest: &LoopNest<'_>, work: &Work<'_, '_>) {
        let (rest, slots) = (work.next_shard(), Slots::new(nest, B::INPUTS, B::OUTPUTS));
        let mut cursor = LineCursor::<V> { nest, work, rest, slots, marker: PhantomData };
        B::run(&mut cursor);
        assert!(!cursor.has_group(), "the body returned before its last item");
    }

    fn group(&self) -> Range<usize> {
        let most = if self.work.form.is_folded { 1 } else { V::LANES };
        self.rest.start..self.rest.end.min(self.rest.start + most)
    }
}

/// Some registers of a slot, as the items of an operand.
struct Piece {
    operand: Operand,
    items: Items,
    /// The words of one item.
    words: Range<usize>,
    /// The lanes that have a position of their own. The others repeat the last.
    live: usize,
}

/// An address from which threads take ranges that do not overlap.
struct Shared<V>(*mut V);

// SAFETY: registers are plain data.
unsafe impl<V: Register> Sync for Shared<V> {}

impl<V> Shared<V> {
    fn part(&self, range: Range<usize>) -> *mut [V] {
        std::ptr::slice_from_raw_parts_mut(self.0.wrapping_add(range.start), range.len())
    }
}

/// Hands `visit` pieces that make up a slot of `words` registers, perhaps on several threads.
#[inline(never)]
fn each_piece(
    nest: &LoopNest<'_>,
    form: LineForm,
    (slot, words): (usize, usize),
    group: Range<usize>,
    visit: &(dyn Fn(Piece) + Sync),
) {
    let operand = nest.operands[slot];
    let (is_line, parts) = (!nest.core(slot).is_empty(), operand.parts());
    let registers = if is_line { form.registers(operand.rows) } else { 1 };
    assert!(words == registers * parts && !group.is_empty(), "a body's line differs from its spec's shape");
    let piece = |range: Range<usize>, (row_stride, lane_stride): (isize, isize), live: usize| {
        let is_even = form.is_folded || nest.left_in_run(group.start) >= live;
        let start = |item| nest.locate(&operand, item).wrapping_offset(range.start as isize * row_stride);
        let mut items = [start(group.start); MAX_LANES];
        for lane in 1..MAX_LANES {
            let own = lane.min(live - 1);
            items[lane] =
                if is_even { items[0].wrapping_offset(own as isize * lane_stride) } else { start(group.start + own) };
        }
        let operand = Operand { rows: range.len(), row_stride, ..operand };
        visit(Piece { operand, items, words: range.start * parts..range.end * parts, live });
    };
    if !(form.is_folded && is_line) {
        let strides = (operand.row_stride, operand.strides[0]);
        return form.share(registers, 1, &|range| piece(range, strides, group.len()));
    }
    let (whole, strides) = (operand.rows / FOLD, (operand.row_stride * FOLD as isize, operand.row_stride));
    form.share(whole, 1, &|range| piece(range, strides, FOLD));
    if whole < registers {
        piece(whole..registers, strides, operand.rows % FOLD);
    }
}

/// Where a whole group starts, if its items are evenly spaced, need no conversion, and are one thread's to move.
#[inline(always)]
fn even_start<V: Register>(
    nest: &LoopNest<'_>,
    form: LineForm,
    operand: &Operand,
    group: &Range<usize>,
) -> Option<*mut u8> {
    let is_even = form.is_plain() && group.len() == V::LANES && nest.left_in_run(group.start) >= V::LANES;
    (is_even && operand.is_packed::<V::Word>()).then(|| nest.locate(operand, group.start))
}

impl Piece {
    /// Whether its elements are one run in memory, in the order of the lanes.
    fn is_run<V: Register>(&self) -> bool {
        let size = self.operand.dtype.size();
        self.operand.parts() == 1
            && self.operand.row_stride == (V::LANES * size) as isize
            && (0..V::LANES).all(|lane| self.items[lane] == self.items[0].wrapping_add(lane * size))
    }
}

#[inline(never)]
fn load<V: Register>(
    nest: &LoopNest<'_>,
    form: LineForm,
    slot: usize,
    group: Range<usize>,
    lanes: &mut [MaybeUninit<V>],
) {
    let (operand, start) = (&nest.operands[slot], Shared(lanes.as_mut_ptr().cast::<V>()));
    if let Some(first) = even_start::<V>(nest, form, operand, &group) {
        // SAFETY: they are an input's items.
        return unsafe { transfer::load_evenly(operand, first, lanes) };
    }
    each_piece(nest, form, (slot, lanes.len()), group, &|piece| {
        // SAFETY: pieces lie within the lanes and within an input's items, and each is given to one thread.
        unsafe {
            let lanes = &mut *(start.part(piece.words.clone()) as *mut [MaybeUninit<V>]);
            if !(piece.is_run::<V>() && transfer::load_run(&piece.operand, piece.items[0], lanes)) {
                transfer::load(&piece.operand, &piece.items, lanes);
            }
        }
    });
}

#[inline(never)]
fn store<V: Register>(nest: &LoopNest<'_>, form: LineForm, slot: usize, group: Range<usize>, lanes: &[V]) {
    if let Some(first) = even_start::<V>(nest, form, &nest.operands[slot], &group) {
        // SAFETY: they are an output's items, in this thread's shard.
        return unsafe { transfer::store_evenly(&nest.operands[slot], first, lanes) };
    }
    each_piece(nest, form, (slot, lanes.len()), group, &|piece| {
        let mut lanes = &lanes[piece.words.clone()];
        let mut last;
        if form.is_folded && piece.live < FOLD {
            // Spare lanes store to the last position, so they must have its value.
            last = [lanes[0], lanes[lanes.len() - 1]];
            for words in last.iter_mut().map(V::words_mut) {
                let own = words[piece.live - 1];
                words[piece.live..].fill(own);
            }
            lanes = &last[..lanes.len()];
        }
        // SAFETY: the piece lies within an output's items, in this thread's shard, and is given to one thread.
        unsafe {
            if !(piece.is_run::<V>() && transfer::store_run(&piece.operand, piece.items[0], lanes)) {
                transfer::store(&piece.operand, &piece.items, lanes);
            }
        }
    });
}

// SAFETY: `load` checks that its pieces cover all of `lanes`, and the others fill nothing.
#[lanewise]
unsafe impl<V: Register> Io for LineCursor<'_, '_, V> {
    type Real = Lanes<V>;

    fn nest<'w>(&self) -> &'w LoopNest<'w>
    where
        Self: 'w,
    {
        self.nest
    }

    fn has_group(&self) -> bool {
        !self.rest.is_empty()
    }

    fn advance(&mut self) -> bool {
        self.slots.end_group();
        self.rest.start = self.group().end;
        if self.rest.is_empty() {
            self.rest = self.work.next_shard();
        }
        self.has_group()
    }

    fn report(&mut self, verdict: Verdict<Lanes<V>>) {
        if (!verdict.ok).maybe() {
            let causes = select(verdict.ok, Ring::zero(), verdict.cause);
            for (item, cause) in self.group().zip(causes.0.words()).filter(|(_, cause)| cause.int() != 0) {
                self.nest.fail(item, Status(cause.int() as u8));
            }
        }
    }

    fn line_form(&self) -> LineForm {
        self.work.form
    }

    fn is_by_columns(&self, _: usize) -> bool {
        false
    }

    fn is_conjugated(&self, _: usize) -> bool {
        false
    }

    fn load(&self, slot: usize, lanes: &mut [MaybeUninit<Lanes<V>>]) {
        self.slots.check_input(slot);
        load(self.nest, self.work.form, slot, self.group(), Lanes::uninit_registers(lanes));
    }

    fn line_in_place(&self, slot: usize) -> Option<(*const Lanes<V>, usize)> {
        self.slots.check_input(slot);
        let operand = &self.nest.operands[slot];
        let is_run = self.work.form.is_folded && self.has_group() && operand.is_packed::<V::Word>();
        is_run.then(|| (self.nest.locate(operand, self.rest.start).cast_const().cast(), operand.rows / FOLD))
    }

    fn load_line(&self, slot: usize, in_place: usize, lanes: &mut [MaybeUninit<Lanes<V>>]) {
        if in_place == 0 {
            return self.load(slot, lanes);
        }
        let (start, whole) = self.line_in_place(slot).expect("it has some in place");
        let rest = self.nest.operands[slot].rows - whole * FOLD;
        assert!(
            in_place == whole && lanes.len() == usize::from(rest > 0),
            "a body's line differs from its spec's shape"
        );
        for last in lanes {
            // SAFETY: the line has `rest` more words after the whole registers.
            last.write(Lanes(V::from_fn(|lane| unsafe {
                start.add(whole).cast::<V::Word>().add(lane.min(rest - 1)).read()
            })));
        }
    }

    fn store(&mut self, slot: usize, lanes: &[Lanes<V>]) {
        self.slots.note_store(slot);
        store(self.nest, self.work.form, slot, self.group(), Lanes::registers(lanes));
    }
}
