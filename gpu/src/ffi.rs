//! Calls into the driver and NVRTC.
//!
//! cudarc panics if a library is missing, so nothing may be called before `load_driver` or `load_compiler` succeeds.
#![expect(unsafe_code)]

use crate::{Error, Result};
use cudarc::driver::sys::{CUresult, cuGetErrorName};
use cudarc::nvrtc::sys::{nvrtcGetErrorString, nvrtcResult};
use std::ffi::{CStr, c_char};

/// A pointer that only the driver follows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(transparent)]
pub(crate) struct Handle(pub usize);

impl Handle {
    pub fn get<T>(self) -> *mut T {
        std::ptr::with_exposed_provenance_mut(self.0)
    }

    /// Where a call leaves a new handle.
    pub fn out<T>(&mut self) -> *mut *mut T {
        std::ptr::from_mut(self).cast()
    }
}

macro_rules! driver {
    ($function:ident $arguments:tt) => {{
        #[allow(unused_imports)]
        use cudarc::driver::sys::*;
        $crate::ffi::check_driver(stringify!($function), $function $arguments)
    }};
}

macro_rules! nvrtc {
    ($function:ident $arguments:tt) => {
        $crate::ffi::check_compiler(stringify!($function), cudarc::nvrtc::sys::$function $arguments)
    };
}
pub(crate) use {driver, nvrtc};

pub(crate) fn check_driver(function: &str, outcome: CUresult) -> Result<()> {
    let kind = match outcome {
        CUresult::CUDA_SUCCESS => return Ok(()),
        CUresult::CUDA_ERROR_NOT_READY => return Err(Error::Pending),
        CUresult::CUDA_ERROR_STUB_LIBRARY => {
            let advice = "libcuda is the toolkit's stub, not the NVIDIA driver; take it off the loader's path";
            return Err(Error::Unavailable(advice.into()));
        }
        CUresult::CUDA_ERROR_DEVICE_UNAVAILABLE => Error::Unavailable,
        CUresult::CUDA_ERROR_OUT_OF_MEMORY => Error::OutOfMemory,
        CUresult::CUDA_ERROR_NO_BINARY_FOR_GPU
        | CUresult::CUDA_ERROR_INVALID_IMAGE
        | CUresult::CUDA_ERROR_UNSUPPORTED_PTX_VERSION => Error::WrongImage,
        _ => Error::Failed,
    };
    let mut name = std::ptr::null();
    // SAFETY: the driver is loaded. It leaves a static name, or null.
    Err(kind(unsafe {
        cuGetErrorName(outcome, &mut name);
        describe(function, outcome as u32, name)
    }))
}

pub(crate) fn check_compiler(function: &str, outcome: nvrtcResult) -> Result<()> {
    let kind = match outcome {
        nvrtcResult::NVRTC_SUCCESS => return Ok(()),
        // Its second library, libnvrtc-builtins, is missing.
        nvrtcResult::NVRTC_ERROR_BUILTIN_OPERATION_FAILURE => Error::Unavailable,
        _ => Error::Failed,
    };
    // SAFETY: NVRTC is loaded, and its names are static.
    Err(kind(unsafe { describe(function, outcome as u32, nvrtcGetErrorString(outcome)) }))
}

/// The name is the library's own. It may be newer than cudarc, whose `Debug` would crash on a code that it lacks.
///
/// # Safety
/// `name` is null or a C string.
unsafe fn describe(function: &str, code: u32, name: *const c_char) -> String {
    // SAFETY: the caller's promise.
    let name = if name.is_null() { c"an error" } else { unsafe { CStr::from_ptr(name) } };
    format!("{function} gave {} ({code})", name.to_string_lossy())
}

pub(crate) fn load_driver() -> Result<()> {
    let advice = "the NVIDIA driver (libcuda) was not found; install a driver for CUDA 12 or 13";
    // SAFETY: it only opens the driver's library.
    unsafe { cudarc::driver::sys::is_culib_present() }.then_some(()).ok_or(Error::Unavailable(advice.into()))
}

pub(crate) fn load_compiler() -> Result<()> {
    let advice = "NVRTC (libnvrtc), which compiles the kernels, was not found; install the CUDA toolkit 12 or 13 and \
                  put its libraries on the loader's path, or in Python run `pip install 'opsmith[cuda]'`";
    // SAFETY: it only opens NVRTC's library.
    unsafe { cudarc::nvrtc::sys::is_culib_present() }.then_some(()).ok_or(Error::Unavailable(advice.into()))
}
