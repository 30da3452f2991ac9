//! Hands a batch out one item at a time, as plain views, for work too large for lanes.
#![expect(unsafe_code)]

use crate::dtype::{DType, Element, with_dtype};
use crate::error::{Result, Status};
use crate::op::spec::{Role, TypeRef};
use crate::op::{Context, LoopNest};
use crate::tensor::rank::Rank;
use crate::tensor::raw::Raw;
use crate::tensor::{AnyTensor, AnyView, AnyViewMut, Layout, Shape, View, ViewMut};
use std::cell::Cell;
use std::mem::MaybeUninit;
use std::slice::from_raw_parts_mut;

/// An item of this much cost keeps several threads busy by itself.
const WORTH_SPLITTING: usize = 4_000_000;
/// Bytes of an output. Touching fresh memory for the first time can take as long as a thin product.
const WORTH_CLEARING_TOGETHER: usize = 4 << 20;

/// One item's inputs, as stored, and its outputs. Floats are in the dtype that they compute in, and indices `i64`.
pub struct Item<'a> {
    slots: &'a [Option<Slot>],
    inputs: usize,
    taken: Cell<u32>,
    threads: usize,
    repeats: bool,
}

impl<'a> Item<'a> {
    #[inline(always)]
    pub fn input<T: Element>(&self, slot: usize) -> View<'a, T, Rank<2>> {
        let raw = self.slots[..self.inputs][slot].as_ref().expect("a host argument is not a matrix").matrix::<T>();
        // SAFETY: an item of an input, or a copy of it if an output shares its memory.
        View::wrap(unsafe { AnyView::from_raw(raw) })
    }

    /// `None` if it was not asked for.
    #[inline(always)]
    pub fn output<T: Element>(&self, slot: usize) -> Option<ViewMut<'a, T, Rank<2>>> {
        assert!(slot >= self.inputs && self.taken.replace(self.taken.get() | 1 << slot) >> slot & 1 == 0);
        let raw = self.slots[slot].as_ref()?.matrix::<T>();
        // SAFETY: an initialised item of an output, in this thread's shard, and handed out only once.
        Some(ViewMut::wrap(unsafe { AnyViewMut::from_raw(raw) }))
    }
}

/// One input or output, at the item in hand.
struct Slot {
    place: Raw,
    /// Its size, if its elements leave no gaps.
    dense_bytes: Option<usize>,
    /// Whether `#[once]` statements read it.
    is_shared: bool,
    /// Stands in for the item if that must be converted, or is an input that shares its memory with an output.
    copy: Option<AnyTensor>,
}

impl Slot {
    fn new(nest: &LoopNest<'_>, slot: usize) -> Result<Option<Self>> {
        let (spec, operand) = (nest.launch.arguments.spec, &nest.operands[slot]);
        if operand.start.is_null() {
            return Ok(None);
        }
        let size = operand.dtype.size() as isize;
        let layout =
            Layout::strided(&[operand.rows, operand.cols], &[operand.row_stride / size, operand.col_stride / size])?;
        let layout = if operand.conjugated { layout.transposed() } else { layout };
        let dtypes = spec.inputs.iter().map(|input| input.dtype);
        let dtype = match dtypes.chain(spec.outputs.iter().map(|output| output.dtype)).nth(slot) {
            Some(TypeRef::Param(0) | TypeRef::Real | TypeRef::Complex) => operand.dtype.work(),
            Some(TypeRef::Bool) => DType::Bool,
            _ => DType::I64,
        };
        let (inputs, outputs) = nest.operands.split_at(spec.inputs.len());
        let is_reused = slot < inputs.len() && outputs.iter().any(|output| output.start == operand.start);
        let copy = (dtype != operand.dtype || is_reused).then(|| AnyTensor::zeros(dtype, &layout.shape)).transpose()?;
        let is_dense = layout.is_row_major() || layout.transposed().is_row_major();
        Ok(Some(Self {
            place: Raw::on_host(std::ptr::null_mut(), operand.dtype, layout),
            dense_bytes: is_dense.then(|| layout.count() * operand.dtype.size()),
            is_shared: spec.inputs.get(slot).is_some_and(|input| input.role == Role::Shared),
            copy,
        }))
    }

    /// Made anew with a constant dtype and rank, so that it stays in registers. Copying views whole would take as long
    /// as a small product.
    #[inline(always)]
    fn matrix<T: Element>(&self) -> Raw {
        let Raw { start, dtype, layout, .. } = self.copy.as_ref().map_or(&self.place, AnyTensor::raw);
        assert!(*dtype == T::DTYPE, "`large` has another dtype than its spec");
        let shape = Shape::from_fn(2, |axis| layout.shape[axis]);
        let strides = std::array::from_fn(|axis| if axis < 2 { layout.strides[axis] } else { 0 });
        Raw::on_host(*start, T::DTYPE, Layout { shape, strides })
    }

    /// An output may be uninitialised, and safe code is about to see it. Its copy holds the previous item.
    fn clear(&mut self, context: &Context, threads: usize) {
        if let Some(copy) = &mut self.copy {
            with_dtype!(copy.dtype(), T => copy.view_mut().fill(T::default()));
        }
        let place = &self.place;
        // SAFETY: the elements of an item of an output, in this thread's shard; zero bits are valid for every dtype.
        unsafe {
            match self.dense_bytes {
                Some(0) => {}
                Some(bytes @ WORTH_CLEARING_TOGETHER..) if threads > 1 => {
                    clear_together(context, from_raw_parts_mut(place.start.cast(), bytes), threads);
                }
                Some(bytes) => place.start.write_bytes(0, bytes),
                None => place.layout.offsets().for_each(|offset| place.at(offset).write_bytes(0, place.dtype.size())),
            }
        }
    }
}

#[inline(never)]
fn clear_together(context: &Context, bytes: &mut [MaybeUninit<u8>], threads: usize) {
    let shares = bytes.chunks_mut(bytes.len().div_ceil(threads));
    context.in_pool(|| rayon::scope(|scope| shares.for_each(|share| scope.spawn(|_| share.fill(MaybeUninit::new(0))))));
}

/// What a spec's `large` function gets beside its matrices.
#[derive(Debug)]
pub struct Large<'a, State> {
    state: &'a mut State,
    threads: usize,
    repeats: bool,
}

impl<State> Large<'_, State> {
    /// What this thread keeps from one matrix to the next, such as scratch memory. It starts as the default,
    /// and must be `Send`.
    pub fn state(&mut self) -> &mut State {
        self.state
    }

    /// How many threads of the current rayon pool this matrix may use.
    pub fn threads(&self) -> usize {
        self.threads
    }

    /// Whether the inputs that `#[once]` statements read are those of this thread's previous matrix. In an op with no
    /// body, the first input stands for them.
    pub fn repeats(&self) -> bool {
        self.repeats
    }
}

/// Calls `work` on every item.
pub fn run_large<State: Default + Send>(
    nest: &LoopNest<'_>,
    work: impl Fn(&mut Large<'_, State>, &Item<'_>) -> Result<Status> + Sync,
) -> Result<()> {
    share_items(nest, &|visit| {
        let mut state = State::default();
        visit(&mut |item| work(&mut Large { state: &mut state, threads: item.threads, repeats: item.repeats }, item))
    })?;
    nest.launch.note_written();
    Ok(())
}

type Work<'a> = &'a mut (dyn FnMut(&Item<'_>) -> Result<Status> + Send);
/// Visits one thread's items.
type Visit<'a> = &'a dyn Fn(Work<'_>) -> Result<()>;

/// It is not generic, so that every op and dtype shares it.
fn share_items(nest: &LoopNest<'_>, on_thread: &(dyn Fn(Visit<'_>) -> Result<()> + Sync)) -> Result<()> {
    let (context, cost) = (nest.launch.context, nest.cost().saturating_add(nest.traffic().saturating_mul(2)));
    let threads = context.threads_for(cost.saturating_mul(nest.count));
    // Whole items are the better unit, unless they would leave too many threads idle at the end.
    let idle = nest.count.next_multiple_of(threads) - nest.count;
    let split_items = cost >= WORTH_SPLITTING && 2 * idle >= nest.count;
    let worker = |shards: &super::shard::Shards<'_>| {
        on_thread(&|work| visit(nest, &mut shards.flatten(), if split_items { threads } else { 1 }, work))
    };
    if split_items {
        context.alone().share(nest.count, cost, 1, &worker)
    } else {
        context.share(nest.count, cost, 1, &worker)
    }
}

fn visit(nest: &LoopNest<'_>, items: &mut dyn Iterator<Item = usize>, threads: usize, work: Work<'_>) -> Result<()> {
    let inputs = nest.launch.arguments.inputs.len();
    let mut slots = (0..nest.operands.len()).map(|slot| Slot::new(nest, slot)).collect::<Result<Vec<_>>>()?;
    for index in items {
        let mut repeats = true;
        for (nth, (slot, operand)) in slots.iter_mut().zip(&*nest.operands).enumerate() {
            let start = nest.locate(operand, index);
            let Some(slot) = slot.as_mut().filter(|slot| slot.place.start != start) else { continue };
            slot.place.start = start;
            repeats &= !slot.is_shared;
            match &mut slot.copy {
                _ if nth >= inputs => slot.clear(nest.launch.context, threads),
                // SAFETY: an item of an input. If it is reused as an output, it is copied before that is cleared.
                Some(copy) => copy.view_mut().assign(&unsafe { AnyView::from_raw(slot.place) }),
                None => {}
            }
        }
        let mut run = || work(&Item { slots: &slots, inputs, taken: Cell::new(0), threads, repeats });
        let status = if threads > 1 { nest.launch.context.in_pool(run) } else { run() }?;
        if !status.is_ok() {
            nest.fail(index, status);
        }
        for slot in slots[inputs..].iter().flatten() {
            if let Some(copy) = &slot.copy {
                // SAFETY: an initialised item of an output, in this thread's shard.
                unsafe { AnyViewMut::from_raw(slot.place) }.assign(&copy.view());
            }
        }
    }
    Ok(())
}
