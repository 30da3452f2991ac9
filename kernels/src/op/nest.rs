//! Folds any rank and strides into a few batch axes, the innermost of which is a *run* of evenly spaced items.

use super::Launch;
use super::spec::{Extent, Kind, MAX_DIMS, MAX_OPERANDS, Role};
use crate::dtype::DType;
use crate::error::Status;
use crate::tensor::MAX_RANK;
use crate::tensor::raw::Raw;

/// A batch's axes, and one more for columns that are spread over lanes.
const AXES: usize = MAX_RANK + 1;

/// One input or output as a batch of matrices, a vector being one column. Distances are in bytes.
#[derive(Clone, Copy)]
pub(crate) struct Operand {
    pub start: *mut u8,
    pub dtype: DType,
    /// Along each batch axis, innermost first.
    pub strides: [isize; AXES],
    pub rows: usize,
    pub cols: usize,
    pub row_stride: isize,
    pub col_stride: isize,
    pub conjugated: bool,
}

#[expect(unsafe_code)]
// SAFETY: it is only an address; a back end gives each item to one thread.
unsafe impl Sync for Operand {}

impl Operand {
    /// Stands for a host argument, or an output that was not asked for.
    pub const UNUSED: Self = Self {
        start: std::ptr::null_mut(),
        dtype: DType::Bool,
        strides: [0; AXES],
        rows: 0,
        cols: 0,
        row_stride: 0,
        col_stride: 0,
        conjugated: false,
    };

    /// Reads the core axes of `raw`, and its stride along each of the batch's `axes`.
    #[inline(always)]
    fn open(&mut self, raw: &Raw, core: usize, core_start: usize, batch_rank: usize, axes: &[usize]) {
        let (shape, size) = (&raw.layout.shape, raw.dtype.size() as isize);
        let stride = |axis: usize| if shape[axis] > 1 { raw.layout.strides[axis].wrapping_mul(size) } else { 0 };
        let side =
            |side: usize| if side < core { (shape[core_start + side], stride(core_start + side)) } else { (1, 0) };
        ((self.rows, self.row_stride), (self.cols, self.col_stride)) = (side(0), side(1));
        (self.start, self.dtype) = (raw.start, raw.dtype);
        for (step, &axis) in self.strides.iter_mut().zip(axes) {
            if let Some(own) = (axis + shape.len() - core).checked_sub(batch_rank) {
                *step = stride(if own < core_start { own } else { own + core });
            }
        }
    }

    /// How its elements lie, whatever their dtype.
    #[inline]
    pub(crate) fn arrangement(&self) -> Packing {
        let size = self.dtype.size() as isize;
        let dense = |inner: (usize, isize), outer: (usize, isize)| {
            (inner.0 <= 1 || inner.1 == size) && (outer.0 <= 1 || outer.1 == size.wrapping_mul(inner.0 as isize))
        };
        let (rows, cols) = ((self.rows, self.row_stride), (self.cols, self.col_stride));
        match () {
            () if dense(cols, rows) => Packing::ByRows,
            () if dense(rows, cols) => Packing::ByColumns,
            () => Packing::Loose,
        }
    }

    /// Words per element.
    #[inline]
    pub(crate) fn parts(&self) -> usize {
        1 + usize::from(self.dtype.is_complex())
    }

    pub fn transpose(&mut self) {
        (self.rows, self.cols, self.row_stride, self.col_stride) =
            (self.cols, self.rows, self.col_stride, self.row_stride);
    }
}

/// How an item's elements lie, if they are words that need no conversion.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Packing {
    ByRows,
    /// Lanes are moved in this order too, and the matrix is transposed in registers.
    ByColumns,
    Loose,
    Converted,
}

/// A launch as loops over its batch. Its operands are the inputs, then the outputs.
pub struct LoopNest<'a> {
    pub launch: &'a Launch<'a>,
    /// The named dimensions as the body sees them.
    pub dims: [usize; MAX_DIMS],
    pub(crate) operands: &'a mut [Operand],
    /// Innermost first; there is at least one.
    pub(crate) lengths: [usize; AXES],
    pub(crate) axes: usize,
    pub(crate) count: usize,
    /// The stride along each axis through the caller's order of items, if any can fail.
    pub(crate) order: [isize; AXES],
}

impl LoopNest<'_> {
    #[inline(always)]
    pub(crate) fn with<T>(launch: &Launch<'_>, work: impl FnOnce(&mut LoopNest<'_>) -> T) -> T {
        // A tiny call would notice the cost of preparing room for many.
        const FEW: usize = 4;
        let (mut few, mut many);
        let spec = launch.arguments.spec;
        let count = spec.inputs.len() + spec.outputs.len();
        let operands = if count <= FEW {
            few = [Operand::UNUSED; FEW];
            &mut few[..count]
        } else {
            many = [Operand::UNUSED; MAX_OPERANDS];
            &mut many[..count]
        };
        Self::within(launch, operands, work)
    }

    /// The same, with room for each operand.
    #[inline(always)]
    pub(crate) fn within<T>(
        launch: &Launch<'_>,
        operands: &mut [Operand],
        work: impl FnOnce(&mut LoopNest<'_>) -> T,
    ) -> T {
        let (dims, lengths, order) = (launch.shapes.dims, [1; AXES], [0; AXES]);
        let mut nest = LoopNest { launch, dims, operands, lengths, axes: 1, count: 1, order };
        macro_rules! by_rank {
            ($($rank:literal)*) => { [$(LoopNest::fold::<$rank>),*] };
        }
        by_rank!(0 1 2 3 4 5 6 7 8)[launch.shapes.rank](&mut nest);
        work(&mut nest)
    }

    /// The arithmetic of one item.
    #[inline]
    pub(crate) fn cost(&self) -> usize {
        (self.launch.arguments.spec.cost)(&self.dims.map(|length| length.min(u32::MAX as usize) as u128))
            .try_into()
            .unwrap_or(usize::MAX)
    }

    /// The length of the rows in a slot.
    pub(crate) fn row_len(&self, slot: usize) -> usize {
        self.operands[slot].rows
    }

    /// The extents of a slot's items.
    pub(crate) fn core(&self, slot: usize) -> &'static [Extent] {
        self.launch.arguments.spec.core(slot)
    }

    #[inline(never)]
    fn fold<const R: usize>(&mut self) {
        let (launch, shapes) = (self.launch, self.launch.shapes);
        let (arguments, spec, batch) = (launch.arguments, launch.arguments.spec, &shapes.batch);

        // A sequence has no tensor input, and so rank 0, but one batch axis.
        let (mut axes, mut used, mut later) = ([0; MAX_RANK], 0, 1);
        for axis in (0..batch.len().min(R.max(1))).rev().filter(|&axis| batch[axis] > 1) {
            (axes[used], self.lengths[used]) = (axis, batch[axis]);
            self.order[used] = if spec.fallible { later as isize } else { 0 };
            (used, later) = (used + 1, later * batch[axis]);
        }
        (self.axes, self.count) = (used.max(1), later);

        let (input_operands, output_operands) = self.operands.split_at_mut(spec.inputs.len());
        for ((operand, input), given) in input_operands.iter_mut().zip(spec.inputs).zip(arguments.inputs) {
            if !input.is_host() {
                let (raw, core) = (given.view().raw(), input.core.len());
                operand.open(
                    raw,
                    core,
                    arguments.core_start(shapes, raw.layout.shape.len(), core),
                    batch.len(),
                    &axes[..used],
                );
                if input.is_adjoint(arguments.attrs) {
                    operand.transpose();
                    operand.conjugated = true;
                }
            }
        }
        for (index, (operand, output)) in output_operands.iter_mut().zip(spec.outputs).enumerate() {
            if output.is_wanted(arguments.attrs) {
                let (raw, core) = (launch.outputs[index].raw(), output.core.len());
                operand.open(raw, core, shapes.axis.min(raw.layout.shape.len() - core), batch.len(), &axes[..used]);
            }
        }
        if used > 1 {
            // A total is added up in the caller's order of items.
            if !spec.has_totals {
                self.reorder();
            }
            self.merge();
        }
    }

    /// Puts innermost the axes along which the work is cheapest: those where the rows of an axis op lie closest, or
    /// where what `#[once]` statements read does not change.
    fn reorder(&mut self) {
        let key = |nest: &Self, axis: usize| match nest.launch.arguments.spec.kind {
            Kind::Axis(_) => nest.operands[0].strides[axis].unsigned_abs().wrapping_sub(1),
            _ => usize::from(nest.shared().any(|(_, operand)| operand.strides[axis] != 0)),
        };
        for sorted in 1..self.axes {
            let mut axis = sorted;
            while axis > 0 && key(self, axis) < key(self, axis - 1) {
                self.lengths.swap(axis, axis - 1);
                self.each_strides(|strides| strides.swap(axis, axis - 1));
                axis -= 1;
            }
        }
    }

    /// Joins neighbouring axes that every operand steps through evenly.
    fn merge(&mut self) {
        let mut kept = 0;
        for axis in 1..self.axes {
            let (length, mut even) = (self.lengths[kept] as isize, true);
            self.each_strides(|strides| even &= strides[axis] == strides[kept].wrapping_mul(length));
            if even {
                self.lengths[kept] *= self.lengths[axis];
            } else {
                kept += 1;
                self.lengths[kept] = self.lengths[axis];
                self.each_strides(|strides| strides[kept] = strides[axis]);
            }
        }
        self.axes = kept + 1;
    }

    fn each_strides(&mut self, visit: impl FnMut(&mut [isize; AXES])) {
        self.operands.iter_mut().map(|operand| &mut operand.strides).chain([&mut self.order]).for_each(visit);
    }

    /// Makes each position along a named dimension an item of its own, in a new innermost axis.
    pub(crate) fn spread(&mut self, dim: usize) {
        let length = std::mem::replace(&mut self.dims[dim], 1);
        if length == 1 {
            return;
        }
        let kept = if self.count > 1 { self.axes } else { 0 };
        self.lengths.copy_within(..kept, 1);
        self.each_strides(|strides| {
            strides.copy_within(..kept, 1);
            strides[0] = 0;
        });
        (self.lengths[0], self.axes, self.count) = (length, kept + 1, self.count * length);
        for slot in 0..self.operands.len() {
            let (core, operand) = (self.core(slot), &mut self.operands[slot]);
            match core.iter().position(|&extent| extent == Extent::Named(dim)) {
                _ if operand.start.is_null() && operand.rows == 0 => {}
                Some(0) => (operand.rows, operand.strides[0]) = (1, operand.row_stride),
                Some(_) => (operand.cols, operand.strides[0]) = (1, operand.col_stride),
                None => {}
            }
        }
    }

    /// The dtype of a slot.
    pub fn dtype(&self, slot: usize) -> DType {
        self.operands[slot].dtype
    }

    /// The rows and columns of a slot's items.
    pub fn sides(&self, slot: usize) -> [usize; 2] {
        [self.operands[slot].rows, self.operands[slot].cols]
    }

    /// The first of the named dimensions, in the order in which the spec brings them in.
    pub fn first_dims<const COUNT: usize>(&self) -> [usize; COUNT] {
        std::array::from_fn(|dim| self.dims[dim])
    }

    /// Whether the attribute with this name is true.
    pub fn flag(&self, name: &str) -> bool {
        self.launch.arguments.named(name)
    }

    /// The number of items.
    #[inline]
    pub fn count(&self) -> usize {
        self.count
    }

    /// The slots and operands of the inputs that `#[once]` statements read.
    #[inline]
    pub(crate) fn shared(&self) -> impl Iterator<Item = (usize, &Operand)> {
        let inputs = self.launch.arguments.spec.inputs;
        self.operands
            .iter()
            .enumerate()
            .zip(inputs)
            .filter(|(_, input)| input.role == Role::Shared)
            .map(|(operand, _)| operand)
    }

    /// The elements that one item reads and writes.
    #[inline]
    pub(crate) fn traffic(&self) -> usize {
        let spec = self.launch.arguments.spec;
        // A few entries of a table stand for however many the body takes.
        let rows = |slot, operand: &Operand| if spec.is_table(slot) { 4 } else { operand.rows };
        let sizes = self.operands.iter().enumerate().map(|(slot, it)| rows(slot, it).saturating_mul(it.cols));
        sizes.fold(0, usize::saturating_add)
    }

    /// Whether all items have the same one in an operand.
    #[inline]
    pub(crate) fn is_common(&self, operand: &Operand) -> bool {
        operand.strides[..self.axes].iter().all(|&stride| stride == 0)
    }

    /// Leaves out the outputs that no one item has to itself.
    pub(crate) fn drop_totals(&mut self) {
        let spec = self.launch.arguments.spec;
        (0..self.operands.len())
            .filter(|&slot| spec.total(slot).is_some())
            .for_each(|it| self.operands[it] = Operand::UNUSED);
    }

    #[inline]
    fn offset(&self, strides: &[isize; AXES], mut item: usize) -> isize {
        let (last, mut offset) = (self.axes - 1, 0_isize);
        for (&length, &step) in self.lengths[..last].iter().zip(strides) {
            offset = offset.wrapping_add(((item % length) as isize).wrapping_mul(step));
            item /= length;
        }
        offset.wrapping_add((item as isize).wrapping_mul(strides[last]))
    }

    /// Where an item starts.
    #[inline]
    pub(crate) fn locate(&self, operand: &Operand, item: usize) -> *mut u8 {
        operand.start.wrapping_offset(self.offset(&operand.strides, item))
    }

    /// How many items are left in an item's run, itself included.
    #[inline]
    pub(crate) fn left_in_run(&self, item: usize) -> usize {
        self.lengths[0] - if self.axes == 1 { item } else { item % self.lengths[0] }
    }

    #[cold]
    pub(crate) fn fail(&self, item: usize, status: Status) {
        self.launch.fail(self.offset(&self.order, item) as usize, status);
    }
}
