//! A stream as the queue that tensors use.
#![expect(unsafe_code)]

use crate::device::Device;
use crate::error::Result;
use crate::tensor::{Access, AnyView, AnyViewMut, DeviceMemory, Queue};
use opsmith_gpu::cuda::{Memory, Stream};
use std::any::Any;

pub(super) fn stream_of(queue: &dyn Queue) -> &Stream {
    (queue as &dyn Any).downcast_ref().expect("it is a queue of this back end")
}

impl Queue for Stream {
    fn device(&self) -> Device {
        Device::Cuda(self.gpu().ordinal)
    }

    fn handle(&self) -> usize {
        self.as_raw()
    }

    fn allocate(&self, bytes: usize) -> Result<DeviceMemory> {
        let memory = Memory::new(self, bytes)?;
        Ok(DeviceMemory { device: self.device(), address: memory.address(), owner: Box::new(memory) })
    }

    fn order(&self, memory: &DeviceMemory, access: Access) -> Result<()> {
        let memory: &Memory = memory.owner.downcast_ref().expect("it is memory of this back end");
        Ok(match access {
            Access::Read => memory.read_on(self),
            Access::Write => memory.write_on(self),
        }?)
    }

    fn wait_for(&self, other: &dyn Queue) -> Result<()> {
        Ok(self.wait_for(stream_of(other))?)
    }

    fn mark(&self) -> Result<Box<dyn Fn() -> bool + Send + Sync>> {
        let event = self.record()?;
        Ok(Box::new(move || event.is_done()))
    }

    fn synchronize(&self) -> Result<()> {
        Ok(self.synchronize()?)
    }

    fn synchronize_device(&self) -> Result<()> {
        Ok(self.gpu().synchronize()?)
    }

    unsafe fn copy(&self, from: &AnyView<'_>, to: &mut AnyViewMut<'_>) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { super::copy::copy(from.raw(), to.raw(), self) }
    }

    unsafe fn upload(&self, bytes: &[u8], address: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        Ok(unsafe { self.upload(bytes, address) }?)
    }

    unsafe fn download(&self, address: usize, to: *mut u8, bytes: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        Ok(unsafe { self.download(address, to, bytes) }?)
    }

    unsafe fn fill(&self, address: usize, byte: u8, bytes: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        Ok(unsafe { self.fill(address, byte, bytes) }?)
    }
}
