//! Folds any rank and strides into a few batch axes, the innermost of which is a *run* of evenly spaced items.

use crate::dtype::DType;
use crate::error::Result;
use crate::op::Launch;
use crate::op::spec::{Extent, KernelFn, Kind, MAX_DIMS, MAX_OPERANDS, Role};
use crate::status::Status;
use crate::tensor::MAX_RANK;
use crate::tensor::raw::Raw;

/// A batch's axes, and one more for columns that are spread over lanes.
const AXES: usize = MAX_RANK + 1;

/// One input or output as a batch of matrices, a vector being one column. Distances are in bytes.
#[derive(Clone, Copy)]
pub(crate) struct Port {
    pub start: *mut u8,
    pub dtype: DType,
    /// Along each batch axis, innermost first.
    pub steps: [isize; AXES],
    pub rows: usize,
    pub cols: usize,
    pub down: isize,
    pub across: isize,
    pub conjugated: bool,
}

#[expect(unsafe_code)]
// SAFETY: it is only an address; the drivers give each item to one thread.
unsafe impl Sync for Port {}

impl Port {
    /// Stands for a host argument, or an output that was not asked for.
    const UNUSED: Self = Self {
        start: std::ptr::null_mut(),
        dtype: DType::Bool,
        steps: [0; AXES],
        rows: 0,
        cols: 0,
        down: 0,
        across: 0,
        conjugated: false,
    };

    /// Reads the core axes of `raw`, and its step along each of the batch's `axes`.
    #[inline(always)]
    fn open(&mut self, raw: &Raw, core: usize, core_start: usize, batch_rank: usize, axes: &[usize]) {
        let (shape, size) = (&raw.layout.shape, raw.dtype.size() as isize);
        let stride = |axis: usize| if shape[axis] > 1 { raw.layout.strides[axis].wrapping_mul(size) } else { 0 };
        let side =
            |side: usize| if side < core { (shape[core_start + side], stride(core_start + side)) } else { (1, 0) };
        ((self.rows, self.down), (self.cols, self.across)) = (side(0), side(1));
        (self.start, self.dtype) = (raw.start, raw.dtype);
        for (step, &axis) in self.steps.iter_mut().zip(axes) {
            if let Some(own) = (axis + shape.len() - core).checked_sub(batch_rank) {
                *step = stride(if own < core_start { own } else { own + core });
            }
        }
    }

    fn transpose(&mut self) {
        (self.rows, self.cols, self.down, self.across) = (self.cols, self.rows, self.across, self.down);
    }
}

/// A launch as the drivers see it. Its ports are the inputs, then the outputs.
pub struct Walk<'a> {
    pub launch: &'a Launch<'a>,
    /// The named dimensions as the body sees them.
    pub dims: [usize; MAX_DIMS],
    pub(crate) ports: &'a mut [Port],
    /// Innermost first; there is at least one.
    pub(crate) lengths: [usize; AXES],
    pub(crate) axes: usize,
    pub(crate) count: usize,
    /// The step along each axis through the caller's order of items, if any can fail.
    pub(crate) order: [isize; AXES],
}

/// An op's kernel for one dtype, as `#[op]` emits it.
pub trait Driver {
    fn drive<const R: usize>(walk: &mut Walk<'_>) -> Result<()>;
}

/// The kernel for rank `R`: it folds the call, and all ranks share what follows.
pub(crate) fn ranked<D: Driver, const PORTS: usize, const R: usize>(launch: &Launch<'_>) -> Result<()> {
    let mut ports = [Port::UNUSED; PORTS];
    let mut walk = Walk::unfolded(launch, &mut ports);
    walk.fold::<R>();
    D::drive::<R>(&mut walk)
}

pub const fn by_rank<D: Driver, const PORTS: usize>() -> [KernelFn; MAX_RANK + 1] {
    macro_rules! ranks {
        ($($rank:literal)*) => { [$(ranked::<D, PORTS, $rank>),*] };
    }
    ranks!(0 1 2 3 4 5 6 7 8)
}

impl<'a> Walk<'a> {
    #[inline(always)]
    fn unfolded(launch: &'a Launch<'a>, ports: &'a mut [Port]) -> Self {
        Self { launch, dims: launch.shapes.dims, ports, lengths: [1; AXES], axes: 1, count: 1, order: [0; AXES] }
    }
}

impl Walk<'_> {
    /// Folds a call of any op.
    pub(crate) fn with<T>(launch: &Launch<'_>, work: impl FnOnce(&Walk<'_>) -> T) -> T {
        let (spec, mut ports) = (launch.arguments.spec, [Port::UNUSED; MAX_OPERANDS]);
        let mut walk = Walk::unfolded(launch, &mut ports[..spec.inputs.len() + spec.outputs.len()]);
        walk.fold::<MAX_RANK>();
        work(&walk)
    }

    /// The extents of a slot's items.
    pub(crate) fn core(&self, slot: usize) -> &'static [Extent] {
        let spec = self.launch.arguments.spec;
        spec.inputs.get(slot).map_or_else(|| spec.outputs[slot - spec.inputs.len()].core, |input| input.core)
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

        let (input_ports, output_ports) = self.ports.split_at_mut(spec.inputs.len());
        for ((port, input), given) in input_ports.iter_mut().zip(spec.inputs).zip(arguments.inputs) {
            if !input.is_host() {
                let (raw, core) = (given.view().raw(), input.core.len());
                port.open(
                    raw,
                    core,
                    arguments.core_start(shapes, raw.layout.shape.len(), core),
                    batch.len(),
                    &axes[..used],
                );
                if input.is_adjoint(arguments.attrs) {
                    port.transpose();
                    port.conjugated = true;
                }
            }
        }
        for (index, (port, output)) in output_ports.iter_mut().zip(spec.outputs).enumerate() {
            if output.is_wanted(arguments.attrs) {
                port.open(launch.output(index), output.core.len(), shapes.axis, batch.len(), &axes[..used]);
            }
        }
        if used > 1 {
            self.reorder();
            self.merge();
        }
    }

    /// Puts innermost the axes along which the work is cheapest: those where the rows of an axis op lie closest, or
    /// where what `#[once]` statements read does not change.
    fn reorder(&mut self) {
        let key = |walk: &Self, axis: usize| match walk.launch.arguments.spec.kind {
            Kind::Axis(_) => walk.ports[0].steps[axis].unsigned_abs().wrapping_sub(1),
            _ => usize::from(walk.shared().any(|(_, port)| port.steps[axis] != 0)),
        };
        for sorted in 1..self.axes {
            let mut axis = sorted;
            while axis > 0 && key(self, axis) < key(self, axis - 1) {
                self.lengths.swap(axis, axis - 1);
                self.each_steps(|steps| steps.swap(axis, axis - 1));
                axis -= 1;
            }
        }
    }

    /// Joins neighbouring axes that every port steps through evenly.
    fn merge(&mut self) {
        let mut kept = 0;
        for axis in 1..self.axes {
            let (length, mut even) = (self.lengths[kept] as isize, true);
            self.each_steps(|steps| even &= steps[axis] == steps[kept].wrapping_mul(length));
            if even {
                self.lengths[kept] *= self.lengths[axis];
            } else {
                kept += 1;
                self.lengths[kept] = self.lengths[axis];
                self.each_steps(|steps| steps[kept] = steps[axis]);
            }
        }
        self.axes = kept + 1;
    }

    fn each_steps(&mut self, visit: impl FnMut(&mut [isize; AXES])) {
        self.ports.iter_mut().map(|port| &mut port.steps).chain([&mut self.order]).for_each(visit);
    }

    /// Makes each position along a named dimension an item of its own, in a new innermost axis.
    pub fn spread(&mut self, dim: usize) {
        let length = std::mem::replace(&mut self.dims[dim], 1);
        if length == 1 {
            return;
        }
        let kept = if self.count > 1 { self.axes } else { 0 };
        self.lengths.copy_within(..kept, 1);
        self.each_steps(|steps| {
            steps.copy_within(..kept, 1);
            steps[0] = 0;
        });
        (self.lengths[0], self.axes, self.count) = (length, kept + 1, self.count * length);
        for slot in 0..self.ports.len() {
            let (core, port) = (self.core(slot), &mut self.ports[slot]);
            match core.iter().position(|&extent| extent == Extent::Named(dim)) {
                _ if port.start.is_null() && port.rows == 0 => {}
                Some(0) => (port.rows, port.steps[0]) = (1, port.down),
                Some(_) => (port.cols, port.steps[0]) = (1, port.across),
                None => {}
            }
        }
    }

    /// The number of items.
    #[inline]
    pub fn count(&self) -> usize {
        self.count
    }

    /// The slots and ports of the inputs that `#[once]` statements read.
    #[inline]
    pub(crate) fn shared(&self) -> impl Iterator<Item = (usize, &Port)> {
        let inputs = self.launch.arguments.spec.inputs;
        self.ports.iter().enumerate().zip(inputs).filter(|(_, input)| input.role == Role::Shared).map(|(port, _)| port)
    }

    /// The elements that one item reads and writes.
    #[inline]
    pub(crate) fn traffic(&self) -> usize {
        self.ports.iter().fold(0, |sum, port| sum.saturating_add(port.rows.saturating_mul(port.cols)))
    }

    #[inline]
    fn offset(&self, steps: &[isize; AXES], mut item: usize) -> isize {
        let (last, mut offset) = (self.axes - 1, 0_isize);
        for (&length, &step) in self.lengths[..last].iter().zip(steps) {
            offset = offset.wrapping_add(((item % length) as isize).wrapping_mul(step));
            item /= length;
        }
        offset.wrapping_add((item as isize).wrapping_mul(steps[last]))
    }

    /// Where an item starts.
    #[inline]
    pub(crate) fn locate(&self, port: &Port, item: usize) -> *mut u8 {
        port.start.wrapping_offset(self.offset(&port.steps, item))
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
