//! Calls into the driver and NVRTC.
#![expect(unsafe_code)]

use super::library::{Library, call};
use crate::{Error, Result};
use cudarc::driver::sys::{CUresult, cuGetErrorName};
use cudarc::nvrtc::sys::{nvrtcGetErrorString, nvrtcResult};
use std::ffi::{CStr, c_char};
use std::sync::LazyLock;

/// Not `libcuda.so`, which may be the toolkit's stub. Once loaded, that would stand for the driver in the whole process.
const DRIVER_NAME: &str = if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" };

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
    ($function:ident($($argument:expr),*)) => {{
        #[allow(unused_imports)]
        use cudarc::driver::sys::*;
        static ADDRESS: std::sync::LazyLock<$crate::Result<usize>> =
            std::sync::LazyLock::new(|| $crate::cuda::ffi::in_driver(stringify!($function)));
        ADDRESS.clone().and_then(|address| {
            $crate::cuda::ffi::check_driver(stringify!($function), $crate::cuda::library::call!(address, $function, $($argument),*))
        })
    }};
}

macro_rules! nvrtc {
    ($library:expr, $function:ident($($argument:expr),*)) => {
        $library.address(stringify!($function)).and_then(|address| {
            let outcome = $crate::cuda::library::call!(address, cudarc::nvrtc::sys::$function, $($argument),*);
            $crate::cuda::ffi::check_compiler($library, stringify!($function), outcome)
        })
    };
}
pub(crate) use {driver, nvrtc};

pub(crate) fn in_driver(function: &str) -> Result<usize> {
    // SAFETY: it is NVIDIA's.
    static DRIVER: LazyLock<Option<Library>> = LazyLock::new(|| unsafe { Library::open(DRIVER_NAME) });
    let missing = || format!("the NVIDIA driver ({DRIVER_NAME}) was not found; install a driver for CUDA 12 or 13");
    DRIVER.as_ref().ok_or_else(|| Error::Unavailable(missing()))?.address(function)
}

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
    let (address, mut name) = (in_driver("cuGetErrorName")?, std::ptr::null());
    // SAFETY: it leaves a static name, or null.
    Err(kind(unsafe {
        call!(address, cuGetErrorName, outcome, &mut name);
        describe(function, outcome as u32, name)
    }))
}

pub(crate) fn check_compiler(library: &Library, function: &str, outcome: nvrtcResult) -> Result<()> {
    let kind = match outcome {
        nvrtcResult::NVRTC_SUCCESS => return Ok(()),
        // Its second library, libnvrtc-builtins, is missing.
        nvrtcResult::NVRTC_ERROR_BUILTIN_OPERATION_FAILURE => Error::Unavailable,
        _ => Error::Failed,
    };
    let address = library.address("nvrtcGetErrorString")?;
    // SAFETY: its names are static.
    Err(kind(unsafe { describe(function, outcome as u32, call!(address, nvrtcGetErrorString, outcome)) }))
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
