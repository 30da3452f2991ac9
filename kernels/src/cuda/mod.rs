//! NVIDIA GPUs: how many there are, and streams on them.
//!
//! An op runs where its inputs are, so all that a GPU needs is `tensor.to(Cuda(0))`.
#![expect(unsafe_code)]

#[cfg(feature = "cuda")]
#[doc(hidden)]
pub(crate) mod backend;

use crate::device::Cuda;
use crate::error::{Error, Result};
use crate::op::{Accelerator, Context, Which};
use crate::tensor::Queue;
use std::ffi::c_void;
use std::sync::Arc;

#[cfg(feature = "cuda")]
pub(crate) const BACKEND: Option<&dyn Accelerator> = Some(&backend::CudaBackend);
#[cfg(not(feature = "cuda"))]
pub(crate) const BACKEND: Option<&dyn Accelerator> = None;

fn backend() -> Result<&'static dyn Accelerator> {
    BACKEND.ok_or_else(|| Error::not_built("cuda"))
}

/// The number of devices.
///
/// # Errors
/// [`Unavailable`](crate::ErrorKind::Unavailable), with what to install, if there is no driver or no device, or
/// if this process was forked from one that had started CUDA.
pub fn device_count() -> Result<u32> {
    backend()?.device_count()
}

/// A queue of work on one device, for [`Context::with_stream`](crate::Context::with_stream).
///
/// A tensor may move freely between streams: each use waits for the last write, and each write for every use.
#[derive(Clone, Debug)]
pub struct Stream(pub(crate) Arc<dyn Queue>);

impl Stream {
    /// A new stream, which does not wait for the default one.
    ///
    /// # Errors
    /// If the device cannot be opened.
    pub fn new(device: Cuda) -> Result<Self> {
        // SAFETY: no handle is borrowed.
        unsafe { backend()?.open(device.0, Which::New) }.map(Self)
    }

    /// Borrows another library's `CUstream` or `cudaStream_t`.
    ///
    /// # Errors
    /// If the device cannot be opened.
    ///
    /// # Safety
    /// It belongs to the device's primary context, and outlives this value and every tensor that is used on it. If it
    /// is the per-thread default stream, this value and those tensors stay on this thread.
    pub unsafe fn from_raw(device: Cuda, stream: *mut c_void) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe { backend()?.open(device.0, Which::Borrowed(stream.expose_provenance())) }.map(Self)
    }

    /// Its `CUstream`.
    pub fn as_raw(&self) -> *mut c_void {
        std::ptr::with_exposed_provenance_mut(self.0.handle())
    }

    /// Its device.
    pub fn device(&self) -> Cuda {
        Cuda(self.0.device().ordinal())
    }

    /// Waits for the work so far.
    ///
    /// # Errors
    /// If the device has had a fault.
    pub fn synchronize(&self) -> Result<()> {
        self.0.synchronize()
    }

    #[doc(hidden)]
    pub fn queue(&self) -> &dyn Queue {
        &*self.0
    }
}

impl Context {
    /// Queues calls on the stream's device there. Each device can have a stream of its own.
    #[must_use]
    pub fn with_stream(self, stream: Stream) -> Self {
        self.with_queue(stream.0)
    }
}
