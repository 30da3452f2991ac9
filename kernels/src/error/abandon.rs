//! Leaves a body that cannot go on. It has no `Result` to return, so the error unwinds to the call.

use super::{Error, Result};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

struct Abandoned(Error);

/// Makes `error` the result of the call. No panic hook runs.
#[cold]
pub(crate) fn abandon(error: Error) -> ! {
    if cfg!(panic = "unwind") { resume_unwind(Box::new(Abandoned(error))) } else { panic!("{error}") }
}

/// Leaves a body whose matrices do not fit in memory.
#[cold]
pub fn out_of_scratch(bytes: usize) -> ! {
    abandon(Error::exhausted(format_args!("cannot allocate {bytes} bytes of scratch")))
}

/// Runs a kernel, which may be abandoned on any of its threads.
#[inline]
pub(crate) fn unless_abandoned(kernel: impl FnOnce() -> Result<()>) -> Result<()> {
    catch_unwind(AssertUnwindSafe(kernel)).unwrap_or_else(|panic| match panic.downcast::<Abandoned>() {
        Ok(abandoned) => Err(abandoned.0),
        Err(panic) => resume_unwind(panic),
    })
}
