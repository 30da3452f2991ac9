//! Queues of work on a device, and marks in them.
#![expect(unsafe_code)]

use super::Gpu;
use super::ffi::{Handle, driver};
use crate::{Error, Result};
use cudarc::driver::sys::CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE;
use std::sync::{Arc, Weak};

/// A queue whose work runs in order.
#[derive(Clone, Debug)]
pub struct Stream {
    gpu: &'static Gpu,
    pub(crate) handle: Handle,
    owner: Option<Arc<Owner>>,
    /// Held by every copy through which more work may be queued.
    _ticket: Option<Arc<()>>,
}

/// Destroys a stream that we made.
#[derive(Debug)]
struct Owner {
    gpu: &'static Gpu,
    handle: Handle,
    tickets: Weak<()>,
}

/// A point in a stream.
#[derive(Debug)]
pub struct Event {
    gpu: &'static Gpu,
    handle: Handle,
}

impl Stream {
    /// The device's legacy default stream.
    pub fn legacy(gpu: &'static Gpu) -> Self {
        Self { gpu, handle: Handle::default(), owner: None, _ticket: None }
    }

    /// A new stream, which does not wait for the default one.
    pub fn new(gpu: &'static Gpu) -> Result<Self> {
        let (_current, mut handle) = (gpu.enter()?, Handle::default());
        // SAFETY: it writes one handle.
        unsafe { driver!(cuStreamCreate(handle.out(), CUstream_flags::CU_STREAM_NON_BLOCKING as u32)) }?;
        let ticket = Arc::new(());
        let owner = Arc::new(Owner { gpu, handle, tickets: Arc::downgrade(&ticket) });
        Ok(Self { gpu, handle, owner: Some(owner), _ticket: Some(ticket) })
    }

    /// # Safety
    /// `handle` is a stream of the device's primary context, and outlives this value and all memory used on it.
    /// If it is the per-thread default stream, both stay on this thread.
    pub unsafe fn from_raw(gpu: &'static Gpu, handle: usize) -> Self {
        Self { gpu, handle: Handle(handle), owner: None, _ticket: None }
    }

    /// A copy for memory to keep. It holds the stream open, but does not stop it from being finished.
    pub(crate) fn remembered(&self) -> Self {
        Self { _ticket: None, ..self.clone() }
    }

    /// Whether its work has ended, and no more can come.
    pub(crate) fn is_finished(&self) -> bool {
        self.owner.as_ref().is_some_and(|owner| owner.tickets.strong_count() == 0)
            && self.record().is_ok_and(|event| event.is_done())
    }

    /// Its `CUstream`.
    pub fn as_raw(&self) -> usize {
        self.handle.0
    }

    /// Its device.
    pub fn gpu(&self) -> &'static Gpu {
        self.gpu
    }

    /// For what a graph cannot replay. The driver's own refusal would spoil the capture.
    pub fn refuse_capture(&self, action: &str) -> Result<()> {
        let (_current, mut status) = (self.gpu.enter()?, CU_STREAM_CAPTURE_STATUS_NONE);
        // SAFETY: the stream is alive, and it writes one status.
        unsafe { driver!(cuStreamIsCapturing(self.handle.get(), &mut status)) }?;
        let why = || format!("the stream is being captured in a CUDA graph, so a call cannot {action}");
        if status == CU_STREAM_CAPTURE_STATUS_NONE { Ok(()) } else { Err(Error::Unavailable(why())) }
    }

    /// Waits for the work so far.
    pub fn synchronize(&self) -> Result<()> {
        let _current = self.gpu.enter()?;
        self.refuse_capture("wait for it")?;
        // SAFETY: the stream is alive.
        unsafe { driver!(cuStreamSynchronize(self.handle.get())) }
    }

    /// Marks the end of the work so far.
    pub fn record(&self) -> Result<Event> {
        let (_current, mut handle) = (self.gpu.enter()?, Handle::default());
        // SAFETY: it writes one handle.
        unsafe { driver!(cuEventCreate(handle.out(), CUevent_flags::CU_EVENT_DISABLE_TIMING as u32)) }?;
        let event = Event { gpu: self.gpu, handle };
        // SAFETY: both are alive.
        unsafe { driver!(cuEventRecord(handle.get(), self.handle.get())) }.map(|()| event)
    }

    /// Makes later work here wait for the work so far on `other`. The host does not wait.
    pub fn wait_for(&self, other: &Self) -> Result<()> {
        if self == other {
            return Ok(());
        }
        self.refuse_capture("wait for another stream")?;
        other.refuse_capture("make another stream wait for it")?;
        let (event, _current) = (other.record()?, self.gpu.enter()?);
        // SAFETY: both are alive, and the driver keeps what it needs of an event that is destroyed early.
        unsafe { driver!(cuStreamWaitEvent(self.handle.get(), event.handle.get(), 0)) }
    }

    /// Copies host memory to the device. It waits, since pinned memory would be read after the borrow ends.
    ///
    /// # Safety
    /// There is room at `address`, which no other stream is using.
    pub unsafe fn upload(&self, bytes: &[u8], address: usize) -> Result<()> {
        let _current = self.gpu.enter()?;
        self.refuse_capture("copy from the host")?;
        // SAFETY: the caller's promise.
        unsafe {
            driver!(cuMemcpyHtoDAsync_v2(address as u64, bytes.as_ptr().cast(), bytes.len(), self.handle.get()))
        }?;
        self.synchronize()
    }

    /// Copies device memory to the host, once the work so far is done.
    ///
    /// # Safety
    /// Both places have `bytes` bytes, and no other stream is writing the first.
    pub unsafe fn download(&self, address: usize, to: *mut u8, bytes: usize) -> Result<()> {
        let _current = self.gpu.enter()?;
        self.refuse_capture("copy to the host, as the plain form of an op that can fail does; use the status form")?;
        // SAFETY: the caller's promise.
        unsafe { driver!(cuMemcpyDtoHAsync_v2(to.cast(), address as u64, bytes, self.handle.get())) }?;
        self.synchronize()
    }

    /// # Safety
    /// There are that many bytes at `address`, which no other stream is using.
    pub unsafe fn fill(&self, address: usize, byte: u8, bytes: usize) -> Result<()> {
        let _current = self.gpu.enter()?;
        // SAFETY: the caller's promise.
        unsafe { driver!(cuMemsetD8Async(address as u64, byte, bytes, self.handle.get())) }
    }
}

impl PartialEq for Stream {
    fn eq(&self, other: &Self) -> bool {
        (self.gpu.ordinal, self.handle) == (other.gpu.ordinal, other.handle)
    }
}

impl Event {
    /// Whether the work before it has ended, well or badly.
    pub fn is_done(&self) -> bool {
        // SAFETY: the event is alive.
        let query = |_current| unsafe { driver!(cuEventQuery(self.handle.get())) };
        !matches!(self.gpu.enter().and_then(query), Err(Error::Pending))
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        // SAFETY: nothing else holds the stream, and the driver lets its work finish.
        let _ = self.gpu.enter().and_then(|_current| unsafe { driver!(cuStreamDestroy_v2(self.handle.get())) });
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: nothing else holds the event.
        let _ = self.gpu.enter().and_then(|_current| unsafe { driver!(cuEventDestroy_v2(self.handle.get())) });
    }
}
