//! Hands a batch out one item at a time, as plain views, for work too large for lanes.
#![expect(unsafe_code)]

use super::Walk;
use super::walk::Port;
use crate::dtype::{DType, Element, with_dtype};
use crate::error::Result;
use crate::op::spec::TypeRef;
use crate::status::Status;
use crate::tensor::rank::Rank;
use crate::tensor::raw::Raw;
use crate::tensor::{AnyTensor, AnyView, AnyViewMut, Layout, View, ViewMut};
use std::cell::Cell;

/// An item of this much cost keeps several threads busy by itself.
const WORTH_SPLITTING: usize = 4_000_000;

/// One item's inputs, as stored, and its outputs. Floats are in the dtype that they compute in, and indices `i64`.
pub struct Item<'a> {
    matrices: &'a [Option<Raw>],
    inputs: usize,
    taken: Cell<u32>,
    /// The threads that this item may use.
    pub threads: usize,
    /// Whether what `#[once]` statements read is the same as in this thread's previous item.
    pub repeats: bool,
}

impl<'a> Item<'a> {
    pub fn input<T: Element>(&self, slot: usize) -> View<'a, T, Rank<2>> {
        let raw = self.matrices[..self.inputs][slot].expect("a host argument is not a matrix");
        // SAFETY: an item of an input, or a copy of it if an output shares its memory.
        unsafe { AnyView::from_raw(raw) }.try_into().expect("`large` takes another dtype than its spec")
    }

    /// `None` if it was not asked for.
    pub fn output<T: Element>(&self, slot: usize) -> Option<ViewMut<'a, T, Rank<2>>> {
        assert!(slot >= self.inputs && self.taken.replace(self.taken.get() | 1 << slot) >> slot & 1 == 0);
        // SAFETY: an initialised item of an output, in this thread's shard, and handed out only once.
        let view = unsafe { AnyViewMut::from_raw(self.matrices[slot]?) };
        Some(view.try_into().expect("`large` gives another dtype than its spec"))
    }
}

impl Port {
    fn matrix(&self, start: *mut u8) -> Result<Raw> {
        let size = self.dtype.size() as isize;
        let layout = Layout::strided(&[self.rows, self.cols], &[self.down / size, self.across / size])?;
        Ok(Raw { start, dtype: self.dtype, layout: if self.conjugated { layout.transposed() } else { layout } })
    }
}

/// Calls `work` on every item, with state that each thread keeps between items. `cost` is the arithmetic of one.
pub fn each_item<State: Default>(
    walk: &Walk<'_>,
    cost: usize,
    work: impl Fn(&mut State, &Item<'_>) -> Result<Status> + Sync,
) -> Result<()> {
    let (context, cost) = (walk.launch.context, cost.saturating_add(walk.traffic()));
    let threads = context.threads_for(cost.saturating_mul(walk.count));
    // Whole items are the better unit, unless they would leave too many threads idle at the end.
    let idle = walk.count.next_multiple_of(threads) - walk.count;
    let split_items = cost >= WORTH_SPLITTING && 2 * idle >= walk.count;
    let worker = |shards: &super::shard::Shards<'_>| {
        let mut state = State::default();
        visit(walk, &mut shards.flatten(), if split_items { threads } else { 1 }, &mut |item| work(&mut state, item))
    };
    match (split_items, context.pool()) {
        (false, _) => context.share(walk.count, cost, 1, &worker),
        (true, None) => context.alone().share(walk.count, cost, 1, &worker),
        (true, Some(pool)) => pool.install(|| context.alone().share(walk.count, cost, 1, &worker)),
    }
}

fn visit(
    walk: &Walk<'_>,
    items: &mut dyn Iterator<Item = usize>,
    threads: usize,
    work: &mut dyn FnMut(&Item<'_>) -> Result<Status>,
) -> Result<()> {
    let inputs = walk.launch.arguments.inputs.len();
    let mut copies = (0..walk.ports.len()).map(|slot| copy_for(walk, slot)).collect::<Result<Vec<_>>>()?;
    let mut places = vec![None::<Raw>; walk.ports.len()];
    let mut matrices = places.clone();
    for index in items {
        let unmoved = |place: Option<Raw>, port| place.is_some_and(|place| place.start == walk.locate(port, index));
        let repeats = walk.shared().all(|(slot, port)| unmoved(places[slot], port));
        for (slot, port) in walk.ports.iter().enumerate().filter(|(_, port)| !port.start.is_null()) {
            let (place, was_here) = (port.matrix(walk.locate(port, index))?, unmoved(places[slot], port));
            match &mut copies[slot] {
                // SAFETY: an item of an input. If it is reused as an output, it is copied before that is cleared.
                Some(copy) if slot < inputs && !was_here => {
                    copy.view_mut().assign(&unsafe { AnyView::from_raw(place) })
                }
                _ => {}
            }
            if slot >= inputs {
                clear(&place);
            }
            (places[slot], matrices[slot]) = (Some(place), Some(copies[slot].as_ref().map_or(place, AnyTensor::raw)));
        }
        let status = work(&Item { matrices: &matrices, inputs, taken: Cell::new(0), threads, repeats })?;
        if !status.is_ok() {
            walk.fail(index, status);
        }
        for (copy, place) in copies.iter().zip(&places).skip(inputs) {
            if let (Some(copy), Some(place)) = (copy, *place) {
                // SAFETY: an initialised item of an output, in this thread's shard.
                unsafe { AnyViewMut::from_raw(place) }.assign(&copy.view());
            }
        }
    }
    Ok(())
}

/// Room for a slot's item, if it must be converted or shares its memory with an output.
fn copy_for(walk: &Walk<'_>, slot: usize) -> Result<Option<AnyTensor>> {
    let (spec, port) = (walk.launch.arguments.spec, &walk.ports[slot]);
    let (inputs, outputs) =
        (spec.inputs.iter().map(|input| input.dtype), spec.outputs.iter().map(|output| output.dtype));
    let dtype = match inputs.chain(outputs).nth(slot) {
        Some(TypeRef::Param(0) | TypeRef::Real) => port.dtype.work(),
        Some(TypeRef::Bool) => DType::Bool,
        _ => DType::I64,
    };
    let reused =
        slot < spec.inputs.len() && walk.ports[spec.inputs.len()..].iter().any(|other| other.start == port.start);
    if port.start.is_null() || (dtype == port.dtype && !reused) {
        return Ok(None);
    }
    AnyTensor::zeros(dtype, &port.matrix(port.start)?.layout.shape).map(Some)
}

/// An output may be uninitialised, and safe code is about to see it.
fn clear(place: &Raw) {
    let dense = place.layout.is_row_major() || place.layout.transposed().is_row_major();
    // SAFETY: the elements of an item of an output, in this thread's shard; zero bits are valid for every dtype.
    unsafe {
        match place.layout.count() {
            0 => {}
            count if dense => place.start.write_bytes(0, count * place.dtype.size()),
            _ => {
                with_dtype!(place.dtype, T => place.layout.offsets().for_each(|at| place.at(at).cast::<T>().write(T::default())))
            }
        }
    }
}
