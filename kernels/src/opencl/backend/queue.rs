//! A device's one queue, as tensors use it. Its commands run in order, so nothing else has to order them.
#![expect(unsafe_code)]

use crate::device::Device;
use crate::error::Result;
use crate::tensor::{Access, AnyView, AnyViewMut, DeviceMemory, Queue};
use opsmith_gpu::opencl::{self as driver, Memory};

#[derive(Debug)]
pub(super) struct InOrder(pub &'static driver::Device);

impl Queue for InOrder {
    fn device(&self) -> Device {
        Device::OpenCl(self.0.ordinal)
    }

    fn handle(&self) -> usize {
        self.0.handle()
    }

    fn allocate(&self, bytes: usize) -> Result<DeviceMemory> {
        let memory = Memory::new(self.0, bytes)?;
        Ok(DeviceMemory { device: self.device(), address: memory.address(), owner: Box::new(memory) })
    }

    fn order(&self, _: &DeviceMemory, _: Access) -> Result<()> {
        Ok(())
    }

    fn wait_for(&self, _: &dyn Queue) -> Result<()> {
        Ok(())
    }

    fn mark(&self) -> Result<Box<dyn Fn() -> bool + Send + Sync>> {
        self.synchronize()?;
        Ok(Box::new(|| true))
    }

    fn synchronize(&self) -> Result<()> {
        Ok(self.0.synchronize()?)
    }

    fn synchronize_device(&self) -> Result<()> {
        self.synchronize()
    }

    unsafe fn copy(&self, from: &AnyView<'_>, to: &mut AnyViewMut<'_>) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { super::copy::copy(from.raw(), to.raw(), self.0) }
    }

    unsafe fn upload(&self, bytes: &[u8], address: usize) -> Result<()> {
        Ok(self.0.upload(bytes, address)?)
    }

    unsafe fn download(&self, address: usize, to: *mut u8, bytes: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        Ok(unsafe { self.0.download(address, to, bytes) }?)
    }

    unsafe fn fill(&self, address: usize, byte: u8, bytes: usize) -> Result<()> {
        Ok(self.0.fill(address, byte, bytes)?)
    }
}
