//! What a tensor needs of a device other than the CPU.
#![expect(unsafe_code)]

use super::{AnyView, AnyViewMut};
use crate::device::Device;
use crate::error::Result;
use std::any::Any;
use std::fmt::Debug;
use std::panic::{RefUnwindSafe, UnwindSafe};

/// An allocation on a device. Dropping it does not wait for the work that uses it.
#[derive(Debug)]
pub struct DeviceMemory {
    pub device: Device,
    pub address: usize,
    /// The back end's own record of it.
    pub(crate) owner: Box<dyn Any + Send + Sync>,
}

impl UnwindSafe for DeviceMemory {}
impl RefUnwindSafe for DeviceMemory {}

#[derive(Clone, Copy)]
pub enum Access {
    Read,
    Write,
}

/// Work on one device, which runs in order.
pub trait Queue: Any + Debug + Send + Sync + RefUnwindSafe {
    fn device(&self) -> Device;
    /// The driver's name for it.
    fn handle(&self) -> usize;
    /// Uninitialised memory, which this queue may use at once.
    fn allocate(&self, bytes: usize) -> Result<DeviceMemory>;
    /// Puts later work here after the last write to `memory` on any queue, and a write also after every read.
    fn order(&self, memory: &DeviceMemory, access: Access) -> Result<()>;
    /// Puts later work here after the work so far on another queue of the device.
    fn wait_for(&self, other: &dyn Queue) -> Result<()>;
    /// Gives a test of whether the work so far has ended.
    fn mark(&self) -> Result<Box<dyn Fn() -> bool + Send + Sync>>;
    fn synchronize(&self) -> Result<()>;
    /// Waits for every queue of the device.
    fn synchronize_device(&self) -> Result<()>;

    /// Converts between any layouts and dtypes, and does not wait.
    ///
    /// # Safety
    /// Both have one shape, and are on this device and ordered on this queue.
    unsafe fn copy(&self, from: &AnyView<'_>, to: &mut AnyViewMut<'_>) -> Result<()>;
    /// # Safety
    /// There is room at `address`, which is ordered on this queue.
    unsafe fn upload(&self, bytes: &[u8], address: usize) -> Result<()>;
    /// # Safety
    /// As for `upload`, and there is room at `to`.
    unsafe fn download(&self, address: usize, to: *mut u8, bytes: usize) -> Result<()>;
    /// # Safety
    /// As for `upload`.
    unsafe fn fill(&self, address: usize, byte: u8, bytes: usize) -> Result<()>;
}
