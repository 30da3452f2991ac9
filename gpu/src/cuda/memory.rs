//! Device memory that keeps its uses on different streams in order.
#![expect(unsafe_code)]

use super::Stream;
use super::ffi::driver;
use crate::{Error, Result};
use std::sync::{Mutex, MutexGuard, PoisonError};

/// Uninitialised bytes on a device. Dropping it waits only if there is no pool to take it back after the work on it.
#[derive(Debug)]
pub struct Memory {
    address: usize,
    /// The stream that last wrote it, then those that have read it since.
    users: Mutex<Vec<Stream>>,
}

impl Memory {
    /// It may be used on `stream` at once.
    pub fn new(stream: &Stream, bytes: usize) -> Result<Self> {
        let (gpu, mut address) = (stream.gpu(), 0_u64);
        let full = || Error::OutOfMemory(format!("cannot allocate {bytes} bytes on cuda:{}", gpu.ordinal));
        if bytes > gpu.total_bytes {
            return Err(full());
        }
        let _current = gpu.enter()?;
        // SAFETY: it writes one address. An empty allocation would have none.
        let mut allocate = || unsafe {
            match &gpu.pool {
                Some(pool) => {
                    driver!(cuMemAllocFromPoolAsync(&mut address, bytes.max(1), pool.0.get(), stream.handle.get()))
                }
                None => stream
                    .refuse_capture("allocate on a device with no memory pools")
                    .and_then(|()| driver!(cuMemAlloc_v2(&mut address, bytes.max(1)))),
            }
        };
        let outcome = match allocate() {
            // Memory that was freed on other streams comes back only when they get that far.
            Err(Error::OutOfMemory(_)) => {
                stream.refuse_capture("wait for memory").and_then(|()| gpu.synchronize()).and_then(|()| allocate())
            }
            outcome => outcome,
        };
        outcome.map_err(|error| if let Error::OutOfMemory(_) = error { full() } else { error })?;
        Ok(Self { address: address as usize, users: Mutex::new(vec![stream.remembered()]) })
    }

    /// Where it starts, aligned for any type.
    pub fn address(&self) -> usize {
        self.address
    }

    /// Orders later work on `stream` after the last write.
    pub fn read_on(&self, stream: &Stream) -> Result<()> {
        let mut users = self.users();
        if !users.contains(stream) {
            stream.wait_for(&users[0])?;
            // A tensor that outlives many streams would otherwise keep them all open.
            users.extract_if(1.., |reader| reader.is_finished()).for_each(drop);
            users.push(stream.remembered());
        }
        Ok(())
    }

    /// Orders later work on `stream` after every use so far.
    pub fn write_on(&self, stream: &Stream) -> Result<()> {
        let mut users = self.users();
        users.iter().try_for_each(|user| stream.wait_for(user))?;
        users.clear();
        users.push(stream.remembered());
        Ok(())
    }

    fn users(&self) -> MutexGuard<'_, Vec<Stream>> {
        self.users.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        let stream = self.users()[0].clone();
        // After a fault nothing can be freed, and the next call that waits reports it.
        let _ = self.write_on(&stream).and_then(|()| stream.gpu().enter()).and_then(|_current| {
            // SAFETY: it is ours, and the stream now follows every use of it.
            unsafe {
                match stream.gpu().pool {
                    Some(_) => driver!(cuMemFreeAsync(self.address as u64, stream.handle.get())),
                    None => stream.synchronize().and_then(|()| driver!(cuMemFree_v2(self.address as u64))),
                }
            }
        });
    }
}
