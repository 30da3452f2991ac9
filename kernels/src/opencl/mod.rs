//! OpenCL devices: which there are, and what each has.
//!
//! An op runs where its inputs are, so all that a device needs is `tensor.to(OpenCl(0))`.

#[cfg(feature = "opencl")]
mod backend;

use crate::device::OpenCl;
use crate::error::{Error, Result};
use crate::op::{Accelerator, Which};

#[cfg(feature = "opencl")]
pub(crate) const BACKEND: Option<&dyn Accelerator> = Some(&backend::OpenClBackend);
#[cfg(not(feature = "opencl"))]
pub(crate) const BACKEND: Option<&dyn Accelerator> = None;

fn backend() -> Result<&'static dyn Accelerator> {
    BACKEND.ok_or_else(|| Error::not_built("opencl"))
}

/// One of the [`devices`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct DeviceInfo {
    /// What to move a tensor to.
    pub device: OpenCl,
    /// Its driver's name for it.
    pub name: String,
    /// Whether it is a GPU.
    pub is_gpu: bool,
    /// Whether it computes in `f64` and `c128`. If not, it refuses them.
    pub has_f64: bool,
    /// Whether it keeps subnormals and rounds quotients and roots correctly in `f32`, and so gives the CPU's bits there. In
    /// `f64` every device does.
    pub has_cpu_bits: bool,
}

/// The devices of every driver, GPUs first.
///
/// # Errors
/// [`Unavailable`](crate::ErrorKind::Unavailable), with what to install, if there is no driver or no device, or
/// if this process was forked from one that had started OpenCL.
pub fn devices() -> Result<Vec<DeviceInfo>> {
    #[cfg(feature = "opencl")]
    return backend::devices();
    #[cfg(not(feature = "opencl"))]
    backend().map(|_| Vec::new())
}

/// The number of devices.
///
/// # Errors
/// As for [`devices`].
pub fn device_count() -> Result<u32> {
    backend()?.device_count()
}

/// Waits for the work so far on a device.
///
/// # Errors
/// If it cannot be opened, or has had a fault.
pub fn synchronize(device: OpenCl) -> Result<()> {
    #[expect(unsafe_code)]
    // SAFETY: no handle is borrowed.
    unsafe { backend()?.open(device.0, Which::Default) }?.synchronize()
}
