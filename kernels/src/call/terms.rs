//! A sum whose terms a kernel writes one for each item, and which another call then adds up. It works on any device.
#![expect(unsafe_code)]

use super::transfer;
use crate::error::Result;
use crate::op::{Context, Row};
use crate::tensor::raw::Raw;
use crate::tensor::{Access, AnyTensor, AnyView, AnyViewMut, Layout, Queue, Shape};
use opsmith_macros::op;

#[op(name = "Sum", ranks = 3)]
fn sum<T: Float>(#[along(1)] terms: Row<T, N>) -> T {
    terms.reduce(T::zero(), |term| term, |a, b| a + b, |sum| sum)
}

pub(crate) struct Terms {
    /// Real numbers, with the terms of each sum side by side.
    buffer: AnyTensor,
    /// The same, as the output widened to the batch.
    widened: Raw,
}

impl Terms {
    /// For an output that starts with the axes of `batch`, and is summed over those where it has the length 1.
    pub fn new(output: &Raw, batch: &Shape, queue: Option<&dyn Queue>) -> Result<Self> {
        let (narrow, dtype) = (output.layout.shape, output.dtype.work());
        let is_new = |axis: usize| narrow[axis] == 1 && axis < batch.len();
        let shape = Shape::from_fn(narrow.len(), |axis| if is_new(axis) { batch[axis] } else { narrow[axis] });
        let (mut layout, mut stride) = (Layout::row_major(shape), 1_isize);
        for axis in
            [true, false].into_iter().flat_map(|new| (0..shape.len()).rev().filter(move |&axis| is_new(axis) == new))
        {
            (layout.strides[axis], stride) = (stride, stride.wrapping_mul(shape[axis] as isize));
        }
        let terms = (0..shape.len()).filter(|&axis| is_new(axis)).map(|axis| shape[axis]).product();
        let reals = Shape::new(&[output.layout.count(), terms, 1 + usize::from(dtype.is_complex())])?;
        // SAFETY: only `sum_into` reads it.
        let buffer = unsafe { AnyTensor::uninit(dtype.real(), reals, queue) }?;
        queue.map_or(Ok(()), |queue| buffer.raw().home.order(queue, Access::Write))?;
        Ok(Self { widened: Raw { dtype, layout, ..*buffer.raw() }, buffer })
    }

    pub fn view_mut(&mut self) -> AnyViewMut<'_> {
        // SAFETY: the layout reaches each element of the buffer once.
        unsafe { AnyViewMut::from_raw(self.widened) }
    }

    /// # Safety
    /// All the terms have been written.
    pub unsafe fn sum_into(self, output: &mut AnyViewMut<'_>, context: &Context) -> Result<()> {
        let sums = Sum::op().call().context(context).input(&self.buffer).run()?;
        let layout = Layout::row_major(output.raw().layout.shape);
        assert!(layout.count() == self.buffer.shape()[0]);
        // SAFETY: they are the output's elements in order, with the parts of a complex one side by side.
        let sums = unsafe { AnyView::from_raw(Raw { dtype: self.widened.dtype, layout, ..*sums[0].raw() }) };
        transfer::assign(output, &sums, context)
    }
}
