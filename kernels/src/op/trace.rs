//! Makes a graph of an op's body, by running it once on symbolic lanes.

use super::spec::Extent;
use super::{Body, Io, LoopNest, RowReader, Slots};
use crate::graph::{self, Array, Graph, Length, Location, MOST_ENTRIES, Node, Operation, Type};
use crate::lane::simd::Word;
use crate::lane::symbolic::{self, Symbolic};
use crate::lane::{Ring, Verdict};
use std::marker::PhantomData;
use std::mem::MaybeUninit;

/// An item of a graph has up to this many independent columns. More are an item each.
pub const COLUMNS_HELD: usize = 8;

pub struct TracedBody {
    trace: fn(&LoopNest<'_>),
    /// Bytes in a real lane.
    pub(crate) width: usize,
}

/// It is a method so that the compiler builds each op's trace in that op's own code-generation unit.
trait Trace: Body + Sized {
    fn on_symbols<W: Word>(nest: &LoopNest<'_>) {
        let slots = Slots::new(nest, Self::INPUTS, Self::OUTPUTS);
        let mut tracer = Tracer::<W> { nest, has_group: true, slots, marker: PhantomData };
        Self::run(&mut tracer);
        assert!(!tracer.has_group, "the body returned before its last item");
    }
}

impl<B: Body> Trace for B {}

impl TracedBody {
    pub(crate) fn new<B: Body, W: Word>() -> Self {
        Self { trace: B::on_symbols::<W>, width: size_of::<W>() }
    }

    /// Divides a call into the items that a graph takes. False if they are too large for one.
    pub(crate) fn divide(&self, nest: &mut LoopNest<'_>) -> bool {
        let spec = nest.launch.arguments.spec;
        if let Some(dim) = spec.independent.filter(|&dim| spec.takes_each || nest.dims[dim] > COLUMNS_HELD) {
            nest.spread(dim);
        }
        // A graph cannot report that a count of rows does not fit its lane.
        let most_rows = if self.width < size_of::<i64>() { i32::MAX as usize } else { usize::MAX };
        let mut short = nest.operands.iter().enumerate().filter(|(slot, _)| !nest.is_long(*slot));
        !nest.launch.shapes.large
            && (0..spec.dims.len())
                .all(|dim| nest.dims[dim] <= if spec.is_long(dim) { most_rows } else { MOST_ENTRIES })
            && short.all(|(_, operand)| operand.rows.saturating_mul(operand.cols) <= MOST_ENTRIES)
    }

    /// `None` if it is too large.
    pub(crate) fn graph(&self, nest: &LoopNest<'_>) -> Option<Graph> {
        graph::record(|| (self.trace)(nest)).map(|(graph, ())| graph)
    }
}

impl LoopNest<'_> {
    /// Whether the body takes a slot a row at a time.
    pub(crate) fn is_long(&self, slot: usize) -> bool {
        let spec = self.launch.arguments.spec;
        self.core(slot).iter().any(|extent| matches!(*extent, Extent::Named(dim) if spec.is_long(dim)))
    }
}

/// The [`Io`] of a trace, which has one group of one item.
struct Tracer<'a, W> {
    nest: &'a LoopNest<'a>,
    has_group: bool,
    slots: Slots,
    marker: PhantomData<W>,
}

impl<W> Tracer<'_, W> {
    fn check_shape(&self, slot: usize, lanes: usize) {
        let operand = &self.nest.operands[slot];
        assert!(
            lanes == operand.rows * operand.cols * operand.parts(),
            "a body's matrix differs from its spec's shape"
        );
    }
}

#[expect(unsafe_code)]
// SAFETY: `load` fills all of `lanes`, and the others fill nothing and say so.
unsafe impl<W: Word> Io for Tracer<'_, W> {
    type Real = Symbolic<W>;

    fn nest<'w>(&self) -> &'w LoopNest<'w>
    where
        Self: 'w,
    {
        self.nest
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
        graph::push(Node::Require { ok: ok.0, cause: cause.0 });
    }

    fn position<T: Ring<Real = Symbolic<W>>>(&self) -> T {
        symbolic::number(|part| (part == 0).then_some(Operation::Position))
    }

    fn is_by_columns(&self, _: usize) -> bool {
        false
    }

    fn is_conjugated(&self, slot: usize) -> bool {
        self.nest.operands[slot].conjugated
    }

    #[inline(never)]
    fn load(&self, slot: usize, lanes: &mut [MaybeUninit<Symbolic<W>>]) {
        self.slots.check_input(slot);
        self.check_shape(slot, lanes.len());
        let kind = if self.nest.operands[slot].dtype.is_inexact() { Type::Real } else { Type::Int };
        let loaded = graph::fresh(vec![kind; lanes.len()]);
        lanes.iter_mut().zip(&loaded).for_each(|(lane, &var)| *lane = MaybeUninit::new(Symbolic::of(var)));
        graph::push(Node::Load(loaded, Location::Item(slot)));
    }

    #[inline(never)]
    fn store(&mut self, slot: usize, lanes: &[Symbolic<W>]) {
        self.slots.note_store(slot);
        self.check_shape(slot, lanes.len());
        graph::push(Node::Store(lanes.iter().map(|lane| lane.0).collect(), Location::Item(slot)));
    }

    unsafe fn row_reader(&self, _: usize) -> RowReader<Symbolic<W>> {
        unreachable!("a trace reads rows from an `Array`")
    }

    fn output_array(&mut self, slot: usize, rows: Length, width: usize) -> Array {
        self.slots.note_store(slot);
        let (operand, rows) = (&self.nest.operands[slot], rows.among(&self.nest.dims));
        assert!((rows, width) == (operand.rows, operand.cols), "a body's result differs from its spec's shape");
        Array::Operand { slot, is_transposed: false }
    }
}
