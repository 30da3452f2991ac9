//! Makes a graph of an op's body, by running it once on symbolic lanes.

use super::spec::Extent;
use super::{AttrValue, Body, Io, LoopNest, Slots, TableReader};
use crate::graph::{self, Array, Graph, Length, Location, Node, Operation, Refusal, RowIndex, Tracing, Type};
use crate::lane::simd::Word;
use crate::lane::symbolic::{self, Symbolic};
use crate::lane::{Int, Ring, Verdict};
use std::marker::PhantomData;
use std::mem::MaybeUninit;

/// An item of a graph has up to this many independent columns. More are an item each.
pub const COLUMNS_HELD: usize = 8;

pub struct TracedBody<'a> {
    /// Records the nodes.
    pub(crate) trace: &'a dyn Fn(&LoopNest<'_>),
    /// Bytes in a real lane.
    pub(crate) width: usize,
    /// How many times `trace` differentiates what it has recorded.
    pub(crate) order: usize,
    /// The inputs that stand for zeros, and have no memory.
    pub(crate) absent: &'a [usize],
    /// Whatever else the nodes depend on, that the nest does not show.
    pub(crate) variant: &'a [u64],
}

/// It is a method so that the compiler builds each op's trace in that op's own code-generation unit.
pub(crate) trait Trace: Body + Sized {
    fn on_symbols<W: Word>(nest: &LoopNest<'_>) {
        let slots = Slots::new(nest, Self::INPUTS, Self::OUTPUTS);
        let mut tracer = Tracer::<W> { nest, has_group: true, slots, marker: PhantomData };
        Self::run(&mut tracer);
        assert!(!tracer.has_group, "the body returned before its last item");
    }
}

impl<B: Body> Trace for B {}

impl<'a> TracedBody<'a> {
    pub(crate) fn new(trace: &'a dyn Fn(&LoopNest<'_>), width: usize) -> Self {
        Self { trace, width, order: 0, absent: &[], variant: &[] }
    }

    /// Divides a call into the items that a graph takes. False if they are too large for one.
    pub(crate) fn divide(&self, nest: &mut LoopNest<'_>, Tracing { most_entries, .. }: Tracing) -> bool {
        let spec = nest.launch.arguments.spec;
        if let Some(dim) = spec.spread(&nest.dims) {
            nest.spread(dim);
        }
        // A graph cannot report that a count of rows does not fit its lane.
        let most_rows = if self.width < size_of::<i64>() { i32::MAX as usize } else { usize::MAX };
        let mut short = nest.operands.iter().enumerate().filter(|(slot, _)| !nest.is_long(*slot));
        !nest.launch.shapes.large
            && (0..spec.dims.len())
                .all(|dim| nest.dims[dim] <= if spec.is_long(dim) { most_rows } else { most_entries })
            && short.all(|(_, operand)| operand.rows.saturating_mul(operand.cols) <= most_entries)
    }

    /// It has no rules left.
    pub(crate) fn graph(&self, nest: &LoopNest<'_>, tracing: Tracing) -> Result<Graph, Refusal> {
        // Much of what a derivative records is dropped again.
        let is_derived = self.order > 0 || nest.launch.arguments.spec.is_interpreted;
        let most_vars = if is_derived { Tracing::FOR_INTERPRETER.most_vars } else { tracing.most_vars };
        let own = Tracing { order: self.order, width: self.width, most_vars, ..tracing };
        let (graph, ()) = graph::record(own, || (self.trace)(nest))?;
        #[cfg(feature = "gradients")]
        let graph = if is_derived || tracing.speculates { graph.simplified(self.width, self.absent) } else { graph };
        if graph.vars <= tracing.most_vars { Ok(graph) } else { Err(Refusal::TooLarge) }
    }

    /// Identifies its graph for a call, apart from the dimensions in a bit set.
    pub(crate) fn key(&self, nest: &LoopNest<'_>, unknown_dims: u32) -> Vec<u64> {
        let mut key = nest.trace_key(unknown_dims);
        key.extend(self.variant.iter().copied().chain([self.absent.iter().map(|slot| 1 << slot).sum()]));
        key
    }
}

impl LoopNest<'_> {
    /// Identifies all that a body can see while it is traced, apart from the dimensions in a bit set.
    pub(crate) fn trace_key(&self, unknown_dims: u32) -> Vec<u64> {
        let (arguments, shapes, mut key) = (self.launch.arguments, self.launch.shapes, Vec::with_capacity(64));
        let (spec, takes_rank) = (arguments.spec, arguments.spec.instances[0].bodies.len() > 1);
        key.extend([std::ptr::from_ref(spec).addr(), if takes_rank { shapes.rank } else { 0 }].map(|word| word as u64));
        key.extend(self.operands.iter().map(|operand| operand.dtype as u64).chain([shapes.types[0] as u64]));
        key.extend((0..spec.dims.len()).filter(|dim| unknown_dims >> dim & 1 == 0).map(|dim| self.dims[dim] as u64));
        for attr in arguments.attrs {
            match *attr {
                AttrValue::Bool(switch) => key.push(switch.into()),
                AttrValue::Str(text) => key.extend([text.len() as u64].into_iter().chain(text.bytes().map(u64::from))),
                _ => {}
            }
        }
        if spec.has_plain_values {
            key.extend(arguments.words().chain(arguments.shape_key()));
        }
        key
    }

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

    unsafe fn table_reader(&self, slot: usize) -> TableReader<Symbolic<W>> {
        self.slots.check_input(slot);
        TableReader::traced(self.nest, slot)
    }

    /// Integers have the same sum in any order, so a device need not keep their terms.
    fn add_term(&mut self, slot: usize, lanes: &[Symbolic<W>], is_float: bool) {
        if is_float {
            return self.store(slot, lanes);
        }
        self.slots.note_store(slot);
        self.check_shape(slot, lanes.len());
        graph::push(Node::Accumulate(lanes.iter().map(|lane| lane.0).collect(), Location::Item(slot)));
    }

    fn add_entry(&mut self, slot: usize, index: Int<Symbolic<W>>, lanes: &[Symbolic<W>]) {
        let operand = &self.nest.operands[slot];
        assert!(lanes.len() == operand.cols * operand.parts(), "a body's entry differs from its spec's shape");
        let entry = Location::Row(Array::Operand { slot, is_transposed: false }, RowIndex::Entry(index.0));
        graph::push(Node::Accumulate(lanes.iter().map(|lane| lane.0).collect(), entry));
    }

    fn end_entries(&mut self, slot: usize) {
        self.slots.note_store(slot);
    }

    fn output_array(&mut self, slot: usize, rows: Length, width: usize) -> Array {
        self.slots.note_store(slot);
        let (operand, rows) = (&self.nest.operands[slot], rows.among(&self.nest.dims));
        assert!((rows, width) == (operand.rows, operand.cols), "a body's result differs from its spec's shape");
        Array::Operand { slot, is_transposed: false }
    }
}
