//! The table of back ends.

use crate::device::Device;
use crate::error::{Error, Result};
use crate::op::{Accelerator, Context, Which};
use crate::tensor::Queue;
use crate::{cuda, opencl};
use std::sync::Arc;

/// The first device of each kind other than the CPU, and its back end if that is built.
pub(crate) const ALL: [(Device, Option<&dyn Accelerator>); 2] =
    [(Device::Cuda(0), cuda::BACKEND), (Device::OpenCl(0), opencl::BACKEND)];

/// Whether anything could use a traced body.
pub(super) const TRACES: bool = cfg!(any(feature = "gradients", feature = "cuda", feature = "opencl"));

pub(super) fn built() -> impl Iterator<Item = Device> {
    ALL.into_iter().filter_map(|(device, backend)| backend.and(Some(device)))
}

pub(crate) fn of(device: Device) -> Result<&'static dyn Accelerator> {
    let backend = ALL.into_iter().find_map(|(first, backend)| backend.filter(|_| first.kind() == device.kind()));
    backend.ok_or_else(|| Error::not_built(device.kind()))
}

/// The context's queue on a device, or else the default one. `None` for the CPU.
#[inline]
pub(super) fn queue_on(context: &Context, device: Device) -> Result<Option<Arc<dyn Queue>>> {
    #[expect(unsafe_code)]
    // SAFETY: no handle is borrowed.
    let default = || unsafe { of(device)?.open(device.ordinal(), Which::Default) };
    if device == Device::Cpu { Ok(None) } else { context.queue(device).map_or_else(default, Ok).map(Some) }
}

/// A device's default queue or the one with a [`handle`](Queue::handle), and `context` made to use it.
///
/// # Safety
/// The handle is that of a queue of the device, which outlives the results and all memory that is used on it.
#[expect(unsafe_code)]
pub unsafe fn on_queue(context: Context, device: Device, handle: Option<usize>) -> Result<(Context, Arc<dyn Queue>)> {
    // SAFETY: the caller's promise.
    let queue = unsafe { of(device)?.open(device.ordinal(), handle.map_or(Which::Default, Which::Borrowed)) }?;
    Ok((context.with_queue(queue.clone()), queue))
}
