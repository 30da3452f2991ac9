//! Hands a batch out one item at a time, as plain views, for work too large for lanes.
#![expect(unsafe_code)]

use super::Walk;
use crate::dtype::{DType, Element, with_dtype};
use crate::error::Result;
use crate::op::spec::{Role, TypeRef};
use crate::status::Status;
use crate::tensor::rank::Rank;
use crate::tensor::raw::Raw;
use crate::tensor::{AnyTensor, AnyView, AnyViewMut, Layout, Shape, View, ViewMut};
use std::cell::Cell;

/// An item of this much cost keeps several threads busy by itself.
const WORTH_SPLITTING: usize = 4_000_000;

/// One item's inputs, as stored, and its outputs. Floats are in the dtype that they compute in, and indices `i64`.
pub struct Item<'a> {
    slots: &'a [Option<Slot>],
    inputs: usize,
    taken: Cell<u32>,
    /// The threads that this item may use.
    pub threads: usize,
    /// Whether what `#[once]` statements read is the same as in this thread's previous item.
    pub repeats: bool,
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
    fn new(walk: &Walk<'_>, slot: usize) -> Result<Option<Self>> {
        let (spec, port) = (walk.launch.arguments.spec, &walk.ports[slot]);
        if port.start.is_null() {
            return Ok(None);
        }
        let size = port.dtype.size() as isize;
        let layout = Layout::strided(&[port.rows, port.cols], &[port.down / size, port.across / size])?;
        let layout = if port.conjugated { layout.transposed() } else { layout };
        let dtypes = spec.inputs.iter().map(|input| input.dtype);
        let dtype = match dtypes.chain(spec.outputs.iter().map(|output| output.dtype)).nth(slot) {
            Some(TypeRef::Param(0) | TypeRef::Real | TypeRef::Complex) => port.dtype.work(),
            Some(TypeRef::Bool) => DType::Bool,
            _ => DType::I64,
        };
        let (inputs, outputs) = walk.ports.split_at(spec.inputs.len());
        let is_reused = slot < inputs.len() && outputs.iter().any(|output| output.start == port.start);
        let copy = (dtype != port.dtype || is_reused).then(|| AnyTensor::zeros(dtype, &layout.shape)).transpose()?;
        let is_dense = layout.is_row_major() || layout.transposed().is_row_major();
        Ok(Some(Self {
            place: Raw::on_host(std::ptr::null_mut(), port.dtype, layout),
            dense_bytes: is_dense.then(|| layout.count() * port.dtype.size()),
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
    fn clear(&mut self) {
        if let Some(copy) = &mut self.copy {
            with_dtype!(copy.dtype(), T => copy.view_mut().fill(T::default()));
        }
        let place = &self.place;
        // SAFETY: the elements of an item of an output, in this thread's shard; zero bits are valid for every dtype.
        unsafe {
            match self.dense_bytes {
                Some(0) => {}
                Some(bytes) => place.start.write_bytes(0, bytes),
                None => place.layout.offsets().for_each(|offset| place.at(offset).write_bytes(0, place.dtype.size())),
            }
        }
    }
}

/// Calls `work` on every item, with state that each thread keeps between items. `cost` is the arithmetic of one.
pub fn each_item<State: Default + Send>(
    walk: &Walk<'_>,
    cost: usize,
    work: impl Fn(&mut State, &Item<'_>) -> Result<Status> + Sync,
) -> Result<()> {
    share_items(walk, cost, &|visit| {
        let mut state = State::default();
        visit(&mut |item| work(&mut state, item))
    })?;
    walk.launch.note_written();
    Ok(())
}

type Work<'a> = &'a mut (dyn FnMut(&Item<'_>) -> Result<Status> + Send);
/// Visits one thread's items.
type Visit<'a> = &'a dyn Fn(Work<'_>) -> Result<()>;

/// It is not generic, so that every op and dtype shares it.
fn share_items(walk: &Walk<'_>, cost: usize, on_thread: &(dyn Fn(Visit<'_>) -> Result<()> + Sync)) -> Result<()> {
    let (context, cost) = (walk.launch.context, cost.saturating_add(walk.traffic()));
    let threads = context.threads_for(cost.saturating_mul(walk.count));
    // Whole items are the better unit, unless they would leave too many threads idle at the end.
    let idle = walk.count.next_multiple_of(threads) - walk.count;
    let split_items = cost >= WORTH_SPLITTING && 2 * idle >= walk.count;
    let worker = |shards: &super::shard::Shards<'_>| {
        on_thread(&|work| visit(walk, &mut shards.flatten(), if split_items { threads } else { 1 }, work))
    };
    if split_items {
        context.alone().share(walk.count, cost, 1, &worker)
    } else {
        context.share(walk.count, cost, 1, &worker)
    }
}

fn visit(walk: &Walk<'_>, items: &mut dyn Iterator<Item = usize>, threads: usize, work: Work<'_>) -> Result<()> {
    let inputs = walk.launch.arguments.inputs.len();
    let mut slots = (0..walk.ports.len()).map(|slot| Slot::new(walk, slot)).collect::<Result<Vec<_>>>()?;
    for index in items {
        let mut repeats = true;
        for (nth, (slot, port)) in slots.iter_mut().zip(&*walk.ports).enumerate() {
            let start = walk.locate(port, index);
            let Some(slot) = slot.as_mut().filter(|slot| slot.place.start != start) else { continue };
            slot.place.start = start;
            repeats &= !slot.is_shared;
            match &mut slot.copy {
                _ if nth >= inputs => slot.clear(),
                // SAFETY: an item of an input. If it is reused as an output, it is copied before that is cleared.
                Some(copy) => copy.view_mut().assign(&unsafe { AnyView::from_raw(slot.place) }),
                None => {}
            }
        }
        let mut run = || work(&Item { slots: &slots, inputs, taken: Cell::new(0), threads, repeats });
        let status = if threads > 1 { walk.launch.context.in_pool(run) } else { run() }?;
        if !status.is_ok() {
            walk.fail(index, status);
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
