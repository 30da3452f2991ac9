//! An open device, and the commands on its one queue.
#![expect(unsafe_code)]

use super::kernel::Kernels;
use super::session::{LAYOUT, Session};
use super::{Handle, Info, devices, failed, offset_of};
use crate::fork::Driver;
use crate::{Error, Result};
use cl3::command_queue::{CL_BLOCKING, enqueue_fill_buffer, enqueue_read_buffer, enqueue_write_buffer, finish, flush};
use cl3::event::{cl_event, release_event};
use std::collections::BTreeMap;
use std::ptr::null;
use std::sync::{Mutex, PoisonError};

/// It stays open for the life of the process.
#[derive(Debug)]
pub struct Device {
    /// Its number among [`devices`].
    pub ordinal: u32,
    /// What it has.
    pub info: &'static Info,
    pub(super) session: &'static Session,
    pub(super) kernels: Kernels,
}

impl Device {
    /// The device with this number.
    pub fn open(ordinal: u32) -> Result<&'static Self> {
        Self::open_with(ordinal, |info| Ok(Box::leak(Box::new(Session::new(info)?))))
    }

    /// The same, sharing the memory and the queue of another copy of this crate.
    ///
    /// # Safety
    /// `handle` is what [`handle`](Self::handle) gave in this process, in any version of this crate.
    pub unsafe fn join(ordinal: u32, handle: usize) -> Result<&'static Self> {
        let theirs = std::ptr::with_exposed_provenance::<Session>(handle);
        let refused = |why| Error::Unavailable(format!("this module cannot share opencl:{ordinal}, as {why}"));
        // SAFETY: the caller's promise. A session is never freed, and starts with the number of its layout.
        let theirs = unsafe { (theirs.cast::<u64>().read() == LAYOUT).then(|| &*theirs) };
        let theirs = theirs.ok_or_else(|| refused("it was built on another version of opsmith"))?;
        let is_same = |info: &Info| (info.id == theirs.device).then_some(theirs);
        let device = Self::open_with(ordinal, |info| is_same(info).ok_or_else(|| refused("it lists other devices")))?;
        std::ptr::eq(device.session, theirs).then_some(device).ok_or_else(|| refused("it has opened that by itself"))
    }

    fn open_with(ordinal: u32, session: impl FnOnce(&Info) -> Result<&'static Session>) -> Result<&'static Self> {
        static OPEN: Mutex<BTreeMap<u32, &'static Device>> = Mutex::new(BTreeMap::new());
        let all = devices()?;
        let info = all.get(ordinal as usize).ok_or_else(|| {
            let names = Vec::from_iter(all.iter().enumerate().map(|(at, info)| format!("opencl:{at} ({})", info.name)));
            Error::Unavailable(format!("there is no device opencl:{ordinal}; there are: {}", names.join(", ")))
        })?;
        let mut open = OPEN.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(device) = open.get(&ordinal) {
            return Ok(device);
        }
        let device = Self { ordinal, info, session: session(info)?, kernels: Kernels::default() };
        Ok(open.entry(ordinal).or_insert(Box::leak(Box::new(device))))
    }

    /// For [`join`](Self::join).
    pub fn handle(&self) -> usize {
        std::ptr::from_ref(self.session).expose_provenance()
    }

    /// Waits for the work so far.
    pub fn synchronize(&self) -> Result<()> {
        Driver::OPENCL.refuse_child()?;
        finish(self.session.queue.0).map_err(failed("clFinish"))
    }

    pub(super) fn buffer(&self, address: usize) -> Result<Handle> {
        Driver::OPENCL.refuse_child()?;
        let buffer = (self.session.find)(self.session, address as u64);
        let foreign =
            || Error::Failed(format!("{address:#x} is not in memory that opsmith has on opencl:{}", self.ordinal));
        if buffer.0.is_null() { Err(foreign()) } else { Ok(buffer) }
    }

    /// Waits until the bytes have been read. The driver refuses a range that is not within one buffer.
    pub fn upload(&self, bytes: &[u8], address: usize) -> Result<()> {
        let (queue, buffer, from) = (self.session.queue.0, self.buffer(address)?.0, bytes.as_ptr().cast());
        // SAFETY: the call blocks, so the bytes outlive it.
        let event = unsafe {
            enqueue_write_buffer(queue, buffer, CL_BLOCKING, offset_of(address), bytes.len(), from, 0, null())
        };
        self.submit(event.map_err(failed("clEnqueueWriteBuffer"))?)
    }

    /// Waits for the work so far, and for the copy.
    ///
    /// # Safety
    /// There is room at `to`.
    pub unsafe fn download(&self, address: usize, to: *mut u8, bytes: usize) -> Result<()> {
        let (queue, buffer) = (self.session.queue.0, self.buffer(address)?.0);
        // SAFETY: the caller's promise, and the call blocks.
        let event =
            unsafe { enqueue_read_buffer(queue, buffer, CL_BLOCKING, offset_of(address), bytes, to.cast(), 0, null()) };
        self.submit(event.map_err(failed("clEnqueueReadBuffer"))?)
    }

    /// It does not wait.
    pub fn fill(&self, address: usize, byte: u8, bytes: usize) -> Result<()> {
        let (queue, buffer, pattern) = (self.session.queue.0, self.buffer(address)?.0, (&raw const byte).cast());
        // SAFETY: the driver copies the pattern before it returns.
        let event = unsafe { enqueue_fill_buffer(queue, buffer, pattern, 1, offset_of(address), bytes, 0, null()) };
        self.submit(event.map_err(failed("clEnqueueFillBuffer"))?)
    }

    /// Lets go of a command's event, and starts the command, which a driver may otherwise keep until something waits.
    pub(super) fn submit(&self, event: cl_event) -> Result<()> {
        // SAFETY: ours is the only reference that was handed out.
        unsafe { release_event(event) }.map_err(failed("clReleaseEvent"))?;
        flush(self.session.queue.0).map_err(failed("clFlush"))
    }
}
