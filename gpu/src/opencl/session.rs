//! What every user of a device in a process has to share: a context, a queue, and the table of buffers.
//!
//! Each Python extension has its own copy of this crate. One of them owns the session, and the others join it through its
//! layout in C. They reach its table only by calling the owner's functions.
#![expect(unsafe_code)]

use super::{Handle, Info, failed};
use crate::Result;
use cl3::command_queue::{create_command_queue, finish};
use cl3::context::{create_context, release_context};
use cl3::memory::{CL_MEM_READ_WRITE, create_buffer, release_mem_object};
use std::ptr::{null, null_mut};
use std::sync::{Mutex, MutexGuard, PoisonError};

/// Changes with the layout of [`Session`], or the form of an address.
pub(super) const LAYOUT: u64 = 1;

/// A buffer has no address in OpenCL 1.2, but views need one. Ours has this bit, which no pointer of the host has, then
/// the buffer's place in the table, and then an offset.
const MARK: u64 = 1 << 62;
pub(super) const OFFSET_BITS: u32 = 40;
const MOST_BUFFERS: usize = 1 << (62 - OFFSET_BITS);

/// A freed buffer lives until its work is done, so the host may run ahead by only so many bytes. Each buffer counts as
/// `LEAST_WEIGHT` or more, which also bounds the launches in flight.
const MOST_PENDING: usize = 256 << 20;
const LEAST_WEIGHT: usize = 64 << 10;

#[derive(Debug)]
#[repr(C)]
pub(super) struct Session {
    pub layout: u64,
    pub device: Handle,
    pub context: Handle,
    /// It runs its commands in order.
    pub queue: Handle,
    /// Gives the address of a new buffer that starts as a copy of the bytes at a pointer, unless that is null. It gives 0
    /// if there is no room.
    pub allocate: unsafe extern "C" fn(&Self, usize, *const u8) -> u64,
    pub free: extern "C" fn(&Self, u64),
    /// Gives the buffer that an address is in, or null.
    pub find: extern "C" fn(&Self, u64) -> Handle,
    table: Box<Mutex<Table>>,
}

#[derive(Debug, Default)]
struct Table {
    /// Each with its size.
    buffers: Vec<Option<(Handle, usize)>>,
    vacant: Vec<usize>,
    largest_buffer: usize,
    /// Many drivers take memory only when a buffer is first used, too late to blame it.
    room: usize,
    pending: usize,
}

impl Session {
    pub fn new(info: &Info) -> Result<Self> {
        let context = create_context(&[info.id.0], null(), None, null_mut()).map_err(failed("clCreateContext"))?;
        // SAFETY: the context is the device's, and is released only if nothing else has it.
        let queue =
            unsafe { create_command_queue(context, info.id.0, 0).inspect_err(|_| _ = release_context(context)) };
        let largest_buffer = (info.largest_buffer as u64).min((1 << OFFSET_BITS) - 1) as usize;
        Ok(Self {
            layout: LAYOUT,
            device: info.id,
            context: Handle(context),
            queue: Handle(queue.map_err(failed("clCreateCommandQueue"))?),
            allocate,
            free,
            find,
            table: Box::new(Mutex::new(Table { largest_buffer, room: info.total_bytes, ..Table::default() })),
        })
    }

    fn table(&self) -> MutexGuard<'_, Table> {
        self.table.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn place_of(address: u64) -> usize {
    ((address ^ MARK) >> OFFSET_BITS) as usize
}

/// # Safety
/// `contents` is null, or has so many bytes, which are more than none.
unsafe extern "C" fn allocate(session: &Session, bytes: usize, contents: *const u8) -> u64 {
    let (bytes, mut table) = (bytes.max(1), session.table());
    if table.pending > MOST_PENDING || (table.pending > 0 && table.pending.saturating_add(bytes) > table.room) {
        table.pending = 0;
        // Other threads may free memory meanwhile. A fault is reported by the next call that waits.
        drop(table);
        let _ = finish(session.queue.0);
        table = session.table();
    }
    let place = table.vacant.last().copied().unwrap_or(table.buffers.len());
    if bytes > table.largest_buffer.min(table.room) || place == MOST_BUFFERS {
        return 0;
    }
    let flags = CL_MEM_READ_WRITE | if contents.is_null() { 0 } else { cl3::memory::CL_MEM_COPY_HOST_PTR };
    // SAFETY: the caller's promise. The driver copies the contents before it returns.
    let Ok(buffer) = (unsafe { create_buffer(session.context.0, flags, bytes, contents.cast_mut().cast()) }) else {
        return 0;
    };
    if table.vacant.pop().is_none() {
        table.buffers.push(None);
    }
    table.buffers[place] = Some((Handle(buffer), bytes));
    table.room -= bytes;
    MARK | (place as u64) << OFFSET_BITS
}

extern "C" fn free(session: &Session, address: u64) {
    let (place, mut table) = (place_of(address), session.table());
    let Some((buffer, bytes)) = table.buffers.get_mut(place).and_then(Option::take) else { return };
    table.vacant.push(place);
    table.room += bytes;
    table.pending = table.pending.saturating_add(bytes.max(LEAST_WEIGHT));
    drop(table);
    // SAFETY: the table held our only reference. The driver keeps the memory until the commands that use it have run.
    let _ = unsafe { release_mem_object(buffer.0) };
}

extern "C" fn find(session: &Session, address: u64) -> Handle {
    session.table().buffers.get(place_of(address)).copied().flatten().map_or(Handle(null_mut()), |(buffer, _)| buffer)
}
