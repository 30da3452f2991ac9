//! Copies elements between any two layouts, dtypes and devices.
#![expect(unsafe_code)]

use super::backends::queue_on;
use crate::device::Device;
use crate::dtype::DType;
use crate::error::Result;
use crate::op::Context;
use crate::tensor::raw::Raw;
use crate::tensor::{Access, AnyTensor, AnyView, AnyViewMut};

/// A row-major copy of `from`.
pub(crate) fn copied(from: &AnyView<'_>, dtype: DType, device: Device, context: &Context) -> Result<AnyTensor> {
    let mut copy = match queue_on(context, device)? {
        None => AnyTensor::zeros(dtype, from.shape())?,
        // SAFETY: it is returned only once it has been written.
        Some(queue) => unsafe { AnyTensor::uninit(dtype, from.raw().layout.shape, Some(&*queue)) }?,
    };
    assign(&mut copy.view_mut(), from, context).map(|()| copy)
}

/// The shapes are equal. It waits only if one side is the host.
pub fn assign(to: &mut AnyViewMut<'_>, from: &AnyView<'_>, context: &Context) -> Result<()> {
    let (source, target) = (*from.raw(), *to.raw());
    assert!(source.layout.shape == target.layout.shape, "the shapes differ");
    let bytes = target.layout.count() * target.dtype.size();
    if bytes == 0 {
        return Ok(());
    }
    let (source_queue, target_queue) = (queue_on(context, from.device())?, queue_on(context, target.home.device)?);
    let is_plain = |raw: &Raw| raw.dtype == target.dtype && raw.layout.is_row_major();
    let mut by_way_of = |device| assign(to, &copied(from, target.dtype, device, context)?.view(), context);
    match (source_queue, target_queue) {
        (None, None) => to.assign(from),
        (Some(queue), Some(_)) if source.home.device == target.home.device => {
            source.home.order(&*queue, Access::Read)?;
            target.home.order(&*queue, Access::Write)?;
            // SAFETY: both were checked and ordered above.
            unsafe { queue.copy(from, to) }?;
        }
        (Some(_), Some(_)) => by_way_of(Device::Cpu)?,
        _ if !is_plain(&source) => by_way_of(source.home.device)?,
        _ if !is_plain(&target) => by_way_of(target.home.device)?,
        (None, Some(queue)) => {
            target.home.order(&*queue, Access::Write)?;
            // SAFETY: both sides are that many consecutive bytes, and the device's are ordered on the queue.
            unsafe { queue.upload(std::slice::from_raw_parts(source.start, bytes), target.start.addr()) }?;
        }
        (Some(queue), None) => {
            source.home.order(&*queue, Access::Read)?;
            // SAFETY: as above.
            unsafe { queue.download(source.start.addr(), target.start, bytes) }?;
            if target.dtype == DType::Bool {
                // SAFETY: the bytes were just written. Another library's true may be any byte but 0.
                unsafe { std::slice::from_raw_parts_mut(target.start, bytes) }
                    .iter_mut()
                    .for_each(|byte| *byte = 1.min(*byte));
            }
        }
    }
    Ok(())
}
