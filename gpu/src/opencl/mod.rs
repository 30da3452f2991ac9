//! OpenCL 1.2 and later: devices, memory and programs. The drivers keep compiled kernels on disk themselves.

mod device;
mod kernel;
mod listing;
mod memory;
mod session;

pub use device::Device;
pub use kernel::Kernel;
pub use listing::{Info, devices};
pub use memory::{Memory, offset_of};

use crate::Error;
use cl3::error_codes::{CL_INVALID_BUFFER_SIZE, CL_MEM_OBJECT_ALLOCATION_FAILURE, CL_OUT_OF_HOST_MEMORY, error_text};
use std::ffi::c_void;

/// An object of the driver's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
struct Handle(*mut c_void);

#[expect(unsafe_code)]
// SAFETY: any thread may call OpenCL on any object. Setting a kernel's arguments is the exception, and has a lock.
unsafe impl Send for Handle {}
#[expect(unsafe_code)]
// SAFETY: as above.
unsafe impl Sync for Handle {}

/// Makes an error of the code that one of OpenCL's functions gave.
fn failed(function: &'static str) -> impl Fn(i32) -> Error {
    move |code| {
        let message = format!("{function} gave {} ({code})", error_text(code));
        match code {
            CL_MEM_OBJECT_ALLOCATION_FAILURE | CL_OUT_OF_HOST_MEMORY | CL_INVALID_BUFFER_SIZE => {
                Error::OutOfMemory(message)
            }
            _ => Error::Failed(message),
        }
    }
}
