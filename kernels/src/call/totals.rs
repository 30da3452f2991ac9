//! Gives a kernel stand-ins for the outputs that all items add up to, and then fills the real ones from those.
#![expect(unsafe_code)]

use super::{Terms, transfer};
use crate::dtype::DType;
use crate::error::Result;
use crate::op::spec::{Instance, Total};
use crate::op::{Launch, Report, Target};
use crate::tensor::raw::Raw;
use crate::tensor::{Access, AnyTensor, AnyViewMut, Layout, MAX_RANK, Queue, Shape};
use std::sync::atomic::Ordering::Relaxed;

enum StandIn {
    /// It is dense and starts at zero. It has 64-bit words, so that many terms of a narrower dtype do not drift.
    Wide(AnyTensor),
    /// A device has no tree of its own for a sum of floats.
    Terms(Terms),
}

fn zeros(like: &Raw, queue: Option<&dyn Queue>) -> Result<AnyTensor> {
    let dtype = match like.dtype {
        dtype if dtype.is_complex() => DType::C128,
        dtype if dtype.is_inexact() => DType::F64,
        _ => DType::I64,
    };
    let Some(queue) = queue else { return AnyTensor::zeros(dtype, &like.layout.shape) };
    // SAFETY: it is filled before it is returned, if it has any element, and is dense and ordered for that.
    unsafe {
        let zeros = AnyTensor::uninit(dtype, like.layout.shape, Some(queue))?;
        if let bytes @ 1.. = like.layout.count() * dtype.size() {
            zeros.raw().home.order(queue, Access::Write)?;
            queue.fill(zeros.raw().start.addr(), 0, bytes)?;
        }
        Ok(zeros)
    }
}

impl Launch<'_> {
    #[inline(never)]
    pub(super) fn run_with_totals(&self, instance: &Instance) -> Result<()> {
        let (spec, batch) = (self.arguments.spec, self.shapes.batch);
        // A device keeps the terms of a sum of floats in one tensor, with the axes of the batch and of the sum.
        let has_no_room = |(slot, output): (usize, &AnyViewMut<'_>)| {
            let is_sum = spec.total(slot) == Some(Total::Sum) && spec.has(slot, self.arguments.attrs);
            is_sum && output.raw().dtype.is_inexact() && batch.len() + output.raw().layout.shape.len() > MAX_RANK
        };
        let is_on_device = matches!(self.target, Target::Device { .. } | Target::Survey(_));
        if is_on_device && !batch.contains(&0) && (spec.inputs.len()..).zip(self.outputs).any(has_no_room) {
            return self.decline();
        }
        if let Target::Survey(_) = self.target {
            return self.run_kernel(instance, None);
        }
        let queue = if let Target::Device { queue, .. } = self.target { Some(queue) } else { None };
        let stand_ins = (spec.inputs.len()..).zip(self.outputs).map(|(slot, output)| {
            let raw = output.raw();
            match spec.total(slot).filter(|_| spec.has(slot, self.arguments.attrs)) {
                Some(Total::Sum) if queue.is_some() && raw.dtype.is_inexact() && !batch.contains(&0) => {
                    let shape = Shape::new(&[&vec![1; batch.len()], &raw.layout.shape[..]].concat())?;
                    let padded = Raw { layout: Layout::row_major(shape), ..*raw };
                    Terms::new(&padded, &batch, queue).map(|terms| Some(StandIn::Terms(terms)))
                }
                total => total.map(|_| zeros(raw, queue).map(StandIn::Wide)).transpose(),
            }
        });
        let mut stand_ins = stand_ins.collect::<Result<Vec<_>>>()?;
        // SAFETY: a launch's outputs are its own. They are only written, by one of these views at a time.
        let own = |output: &AnyViewMut<'_>| unsafe { AnyViewMut::from_raw(*output.raw()) };

        if spec.derivation.is_some() || !batch.contains(&0) {
            let outputs =
                Vec::from_iter(stand_ins.iter_mut().zip(self.outputs).map(|(stand_in, output)| match stand_in {
                    Some(StandIn::Wide(wide)) => wide.view_mut(),
                    Some(StandIn::Terms(terms)) => terms.view_mut(),
                    None => own(output),
                }));
            let inner = Launch { outputs: &outputs, report: Report::default(), ..*self };
            inner.run_kernel(instance, None)?;
            if inner.is_declined() {
                return self.decline();
            }
            self.report.first_failure.store(inner.report.first_failure.load(Relaxed), Relaxed);
        }
        let context = &self.context.quiet();
        stand_ins.into_iter().zip(self.outputs).try_for_each(|(stand_in, output)| match stand_in {
            Some(StandIn::Wide(wide)) => transfer::assign(&mut own(output), &wide.view(), context),
            // SAFETY: the kernel has stored every item's term, which is zero if it failed.
            Some(StandIn::Terms(terms)) => unsafe { terms.sum_into(&mut own(output), context) },
            None => Ok(()),
        })
    }
}
