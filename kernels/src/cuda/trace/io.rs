//! Records a body's loads and stores.

use super::{Symbolic, Trail, replace};
use crate::driver::{Body, Io, Packing, Port, Slots, Tape, Walk};
use crate::lane::simd::Word;
use crate::lane::{Ring, Verdict};
use opsmith_gpu::WARP;
use opsmith_gpu::program::{Length, Symbol, Type, define, statement};
use std::cell::Cell;
use std::marker::PhantomData;
use std::mem::MaybeUninit;

/// The static shared memory of a block.
pub(super) const MOST_SHARED_BYTES: usize = 48 << 10;

/// Which slots pass through a warp's tile, and how large that has to be.
pub struct Staging {
    /// For each slot, how its items lie if they are staged.
    pub(super) packings: Vec<Option<Packing>>,
    pub(super) tile_bytes: Cell<usize>,
}

impl Staging {
    /// Items are staged if they lie side by side. Threads read others directly, and the cache has to serve.
    pub(super) fn new(walk: &Walk<'_>, is_long: impl Fn(usize) -> bool) -> Self {
        let packing = |(slot, port): (usize, &Port)| {
            let size = if is_long(slot) { 0 } else { port.rows * port.cols };
            let abut = walk.count == 1 || (walk.axes == 1 && port.steps[0] == (size * port.dtype.size()) as isize);
            Some(port.arrangement())
                .filter(|&it| it != Packing::Loose && abut && size > 1 && tile_bytes(port) <= MOST_SHARED_BYTES)
        };
        Self { packings: walk.ports.iter().enumerate().map(packing).collect(), tile_bytes: Cell::new(0) }
    }

    /// Declares where the thread's item is, and gives the C++ for each of its elements, by rows.
    fn places(&self, port: &Port, slot: usize, own_place: &str) -> impl Iterator<Item = String> {
        let (rows, cols, packing) = (port.rows, port.cols, self.packings[slot]);
        if packing.is_some() {
            self.tile_bytes.set(self.tile_bytes.get().max(tile_bytes(port)));
            statement(format_args!("auto* item{slot} = thread.in_tile<{slot}, {}>({own_place});", rows * cols));
        } else {
            statement(format_args!("const Item<{slot}> item{slot}(call, thread.item());"));
        }
        (0..rows * cols).map(move |flat| match packing {
            None => format!("item{slot}({}, {})", flat / cols, flat % cols),
            Some(Packing::ByColumns) => format!("item{slot}[{}]", flat % cols * rows + flat / cols),
            Some(_) => format!("item{slot}[{flat}]"),
        })
    }

    #[inline(never)]
    fn load(&self, port: &Port, slot: usize) -> Vec<Symbol> {
        if self.packings[slot].is_some() {
            statement(format_args!("thread.move<{slot}, {}, true>(call);", port.rows * port.cols));
        }
        let places = self.places(port, slot, "thread.place()");
        places.flat_map(|place| (0..port.parts()).map(move |part| read(lane_type(port), part, &place))).collect()
    }

    #[inline(never)]
    fn store(&self, port: &Port, slot: usize, lanes: &[Symbol]) {
        assert!(lanes.len() == port.rows * port.cols * port.parts(), "a body's result differs from its spec's shape");
        let (is_staged, places) = (self.packings[slot].is_some(), self.places(port, slot, "thread.lane"));
        statement(format_args!("{} {{", if is_staged { "__syncwarp();" } else { "if (thread.is_live())" }));
        places.zip(lanes.chunks(port.parts())).for_each(|(place, parts)| write(&place, parts));
        statement(format_args!("}}"));
        if is_staged {
            statement(format_args!("thread.move<{slot}, {}, false>(call);", port.rows * port.cols));
        }
    }
}

fn tile_bytes(port: &Port) -> usize {
    WARP * ((port.rows * port.cols) | 1) * port.dtype.size()
}

fn lane_type(port: &Port) -> Type {
    if port.dtype.is_inexact() { Type::Real } else { Type::Int }
}

pub(super) fn read(kind: Type, part: usize, place: &str) -> Symbol {
    define(kind, format_args!("lane_of<{kind:?}, {part}>({place})"))
}

pub(super) fn write(place: &str, parts: &[Symbol]) {
    statement(format_args!("put({place}{});", String::from_iter(parts.iter().map(|part| format!(", {part}")))));
}

/// The [`Io`] of a trace, which has one group of one item.
pub struct Tracer<'a, W> {
    walk: &'a Walk<'a>,
    staging: &'a Staging,
    has_group: bool,
    slots: Slots,
    marker: PhantomData<W>,
}

impl<'a, W: Word> Tracer<'a, W> {
    pub(crate) fn run<B: Body + ?Sized>(walk: &'a Walk<'a>, staging: &'a Staging) {
        let mut tracer = Self { walk, staging, has_group: true, slots: Slots::of::<B>(walk), marker: PhantomData };
        B::run(&mut tracer);
        assert!(!tracer.has_group, "the body returned before its last item");
    }
}

#[expect(unsafe_code)]
// SAFETY: `load` checks that it covers all of `lanes`, and the others fill nothing and say so.
unsafe impl<W: Word> Io for Tracer<'_, W> {
    type Real = Symbolic<W>;

    fn walk<'w>(&self) -> &'w Walk<'w>
    where
        Self: 'w,
    {
        self.walk
    }

    fn has_group(&self) -> bool {
        self.has_group
    }

    fn advance(&mut self) -> bool {
        self.slots.end_group();
        self.has_group = false;
        false
    }

    fn report(&mut self, Verdict { ok, cause }: Verdict<Symbolic<W>>) {
        statement(format_args!("if (!{} && thread.is_live()) fail(call, thread.item(), {});", ok.0, cause.0));
    }

    fn position<T: Ring<Real = Symbolic<W>>>(&self) -> T {
        let mut position = T::zero();
        replace(&mut position, &mut |part, zero| match (part, zero.kind()) {
            (0, kind) => define(kind, format_args!("{kind:?}(thread.item())")),
            _ => zero,
        });
        position
    }

    fn is_by_columns(&self, _: usize) -> bool {
        false
    }

    fn is_conjugated(&self, slot: usize) -> bool {
        self.walk.ports[slot].conjugated
    }

    fn load(&self, slot: usize, lanes: &mut [MaybeUninit<Symbolic<W>>]) {
        self.slots.check_input(slot);
        let symbols = self.staging.load(&self.walk.ports[slot], slot);
        assert!(lanes.len() == symbols.len(), "a body's matrix differs from its spec's shape");
        lanes.iter_mut().zip(symbols).for_each(|(lane, symbol)| *lane = MaybeUninit::new(Symbolic::of(symbol)));
    }

    fn store(&mut self, slot: usize, lanes: &[Symbolic<W>]) {
        self.slots.note_store(slot);
        self.staging.store(&self.walk.ports[slot], slot, &Vec::from_iter(lanes.iter().map(|lane| lane.0)));
    }

    unsafe fn tape(&self, _: usize) -> Tape {
        unreachable!("a trace reads rows from a `Trail`")
    }

    fn trail(&mut self, slot: usize, rows: Length, width: usize) -> Trail {
        self.slots.note_store(slot);
        let (port, rows) = (&self.walk.ports[slot], self.walk.length(rows));
        assert!((rows, width) == (port.rows, port.cols), "a body's result differs from its spec's shape");
        Trail::Slot { slot, across: false, parts: port.parts() }
    }
}
