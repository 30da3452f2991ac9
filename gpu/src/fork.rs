//! Keeps a child of `fork` away from a driver whose threads, locks and devices stayed with the parent.

use crate::{Error, Result};
use std::sync::atomic::{AtomicU8, Ordering};

/// Sets of drivers: those that this process or an ancestor started, and those that an ancestor did.
static STARTED: AtomicU8 = AtomicU8::new(0);
static INHERITED: AtomicU8 = AtomicU8::new(0);

#[derive(Clone, Copy)]
pub(crate) struct Driver {
    name: &'static str,
    bit: u8,
}

impl Driver {
    pub const CUDA: Self = Self { name: "CUDA", bit: 1 };
    pub const OPENCL: Self = Self { name: "OpenCL", bit: 2 };

    /// Call it once, before the driver starts. Comparing process ids instead would cost a system call each time.
    pub fn watch(self) {
        STARTED.fetch_or(self.bit, Ordering::Relaxed);
        #[cfg(unix)]
        #[expect(unsafe_code)]
        {
            extern "C" fn mark_child() {
                INHERITED.store(STARTED.load(Ordering::Relaxed), Ordering::Relaxed);
            }
            // SAFETY: the handler only copies a byte, which is safe straight after `fork`.
            unsafe { libc::pthread_atfork(None, None, Some(mark_child)) };
        }
    }

    pub fn refuse_child(self) -> Result<()> {
        if INHERITED.load(Ordering::Relaxed) & self.bit != 0 {
            return Err(Error::Unavailable(format!(
                "{} was started before this process was forked, and cannot be used in it; spawn the process instead",
                self.name
            )));
        }
        Ok(())
    }
}
