//! Buffers, each of which has a range of addresses so that a view can point into it.
#![expect(unsafe_code)]

use super::Device;
use super::session::OFFSET_BITS;
use crate::fork::Driver;
use crate::{Error, Result};

/// Bytes on a device. Dropping it does not wait for the work that uses it.
#[derive(Debug)]
pub struct Memory {
    device: &'static Device,
    address: u64,
}

/// How far into its buffer an address is.
pub fn offset_of(address: usize) -> usize {
    (address as u64 % (1 << OFFSET_BITS)) as usize
}

impl Memory {
    /// It is not initialised.
    pub fn new(device: &'static Device, bytes: usize) -> Result<Self> {
        // SAFETY: there are no contents.
        unsafe { Self::allocate(device, bytes, std::ptr::null()) }
    }

    /// Unlike an upload, it does not wait for the queue.
    pub fn holding(device: &'static Device, words: &[u64]) -> Result<Self> {
        assert!(!words.is_empty());
        // SAFETY: they are that long.
        unsafe { Self::allocate(device, size_of_val(words), words.as_ptr().cast()) }
    }

    /// # Safety
    /// `contents` is null, or has so many bytes, which are more than none.
    unsafe fn allocate(device: &'static Device, bytes: usize, contents: *const u8) -> Result<Self> {
        Driver::OPENCL.refuse_child()?;
        if usize::BITS < u64::BITS {
            return Err(Error::Unavailable("OpenCL needs a 64-bit host".into()));
        }
        // SAFETY: the caller's promise.
        match unsafe { (device.session.allocate)(device.session, bytes, contents) } {
            0 => Err(Error::OutOfMemory(format!("cannot allocate {bytes} bytes on opencl:{}", device.ordinal))),
            address => Ok(Self { device, address }),
        }
    }

    /// Where it starts, aligned for any type.
    pub fn address(&self) -> usize {
        self.address as usize
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        if Driver::OPENCL.refuse_child().is_ok() {
            (self.device.session.free)(self.device.session, self.address);
        }
    }
}
