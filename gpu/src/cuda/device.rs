//! Finds and opens devices.
#![expect(unsafe_code)]

use super::ffi::{Handle, driver};
use super::pool::Pool;
use crate::fork::Driver;
use crate::{Error, Result};
use cudarc::driver::sys::CUstreamCaptureMode;
use std::fmt;
use std::marker::PhantomData;
use std::sync::{LazyLock, OnceLock};

/// Before 7.0, the threads of a warp cannot wait for each other once they have branched apart, as ours do.
const OLDEST_ARCHITECTURE: u32 = 70;

/// A version of CUDA.
#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
pub(crate) struct Version {
    pub major: i32,
    pub minor: i32,
}

impl Version {
    /// Every function that we call exists from this version on.
    pub const OLDEST: Self = Self { major: 12, minor: 0 };
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.major, self.minor)
    }
}

pub(crate) fn driver_version() -> Result<Version> {
    let mut number = 0;
    // SAFETY: it writes one integer.
    unsafe { driver!(cuDriverGetVersion(&mut number)) }?;
    Ok(Version { major: number / 1000, minor: number % 1000 / 10 })
}

/// The number of devices, or why there are none.
pub fn device_count() -> Result<u32> {
    Ok(devices()?.len() as u32)
}

fn devices() -> Result<&'static [OnceLock<Gpu>]> {
    static DEVICES: LazyLock<Result<Vec<OnceLock<Gpu>>>> = LazyLock::new(|| match start_driver() {
        Ok(count) => Ok((0..count).map(|_| OnceLock::new()).collect()),
        Err(Error::Failed(why) | Error::OutOfMemory(why)) => {
            Err(Error::Unavailable(format!("the NVIDIA driver found no usable GPU: {why}")))
        }
        Err(error) => Err(error),
    });
    Driver::CUDA.refuse_child()?;
    DEVICES.as_deref().map_err(Clone::clone)
}

/// Gives the number of devices.
fn start_driver() -> Result<i32> {
    let (version, mut count) = (driver_version()?, 0);
    if version < Version::OLDEST {
        return Err(Error::Unavailable(format!("the driver is for CUDA {version}; install one for 12 or 13")));
    }
    Driver::CUDA.watch();
    // SAFETY: the second call writes one integer.
    unsafe {
        driver!(cuInit(0))?;
        driver!(cuDeviceGetCount(&mut count))?;
    }
    Ok(count)
}

/// An open device. It uses the primary context, as the CUDA runtime does, so pointers pass to and from other libraries.
#[derive(Debug, Default)]
pub struct Gpu {
    /// Its number among the devices.
    pub ordinal: u32,
    /// The compute capability: 90 for 9.0.
    pub architecture: u32,
    /// The number of multiprocessors.
    pub multiprocessors: usize,
    /// The most shared memory that a block can ask for, in bytes.
    pub shared_bytes: usize,
    pub(crate) total_bytes: usize,
    context: Handle,
    /// Slices of a virtual GPU have none, nor do devices under Windows' TCC driver.
    pub(crate) pool: Option<Pool>,
}

/// Keeps a device's context current on this thread, and then restores the caller's.
///
/// It also relaxes the thread's capture mode. Otherwise a query or an allocation of ours would spoil a graph that any
/// other stream is capturing.
pub(crate) struct Current {
    pushed: bool,
    capture_mode: CUstreamCaptureMode,
    thread_bound: PhantomData<*const ()>,
}

impl Gpu {
    /// Opens a device, once for the process.
    pub fn open(ordinal: u32) -> Result<&'static Self> {
        let devices = devices()?;
        let missing =
            || Error::Unavailable(format!("there is no device cuda:{ordinal}; the count is {}", devices.len()));
        let place = devices.get(ordinal as usize).ok_or_else(missing)?;
        match place.get() {
            Some(gpu) => Ok(gpu),
            None => Self::start(ordinal).map(|gpu| place.get_or_init(|| gpu)),
        }
    }

    fn start(ordinal: u32) -> Result<Self> {
        let (mut gpu, mut device) = (Self { ordinal, ..Self::default() }, 0);
        macro_rules! attribute {
            ($name:ident) => {{
                let mut value = 0;
                driver!(cuDeviceGetAttribute(&mut value, CUdevice_attribute::$name, device))?;
                value as u32
            }};
        }
        // SAFETY: each call writes to a place of the right type.
        unsafe {
            driver!(cuDeviceGet(&mut device, ordinal as i32))?;
            gpu.architecture = 10 * attribute!(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)
                + attribute!(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
            if gpu.architecture < OLDEST_ARCHITECTURE {
                let own = gpu.architecture;
                return Err(Error::Unavailable(format!(
                    "cuda:{ordinal} is sm_{own}, older than sm_{OLDEST_ARCHITECTURE}"
                )));
            }
            gpu.multiprocessors = attribute!(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT) as usize;
            gpu.shared_bytes = attribute!(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN) as usize;
            driver!(cuDeviceTotalMem_v2(&mut gpu.total_bytes, device))?;
            driver!(cuDevicePrimaryCtxRetain(gpu.context.out(), device))?;
            if attribute!(CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED) != 0 {
                let _current = gpu.enter()?;
                let pool = gpu.pool.insert(Pool::new(device, gpu.total_bytes)?);
                for peer in (0..device_count()? as i32).filter(|&peer| peer != device) {
                    // A device has room for only so many peers, and we need none of them.
                    let _ = pool.open_to(peer, device);
                }
            }
        }
        Ok(gpu)
    }

    pub(crate) fn enter(&self) -> Result<Current> {
        Driver::CUDA.refuse_child()?;
        let mut before = Handle::default();
        // SAFETY: the context is retained for ever.
        unsafe {
            driver!(cuCtxGetCurrent(before.out()))?;
            if before != self.context {
                driver!(cuCtxPushCurrent_v2(self.context.get()))?;
            }
        }
        let capture_mode = CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED;
        let mut current = Current { pushed: before != self.context, capture_mode, thread_bound: PhantomData };
        current.exchange_capture_mode();
        Ok(current)
    }

    /// The bytes of our pool that tensors and scratch hold now, if the device has one.
    pub fn bytes_in_use(&self) -> Result<Option<u64>> {
        let _current = self.enter()?;
        self.pool.as_ref().map(Pool::bytes_in_use).transpose()
    }

    /// Waits for all work on the device, other libraries' too.
    pub fn synchronize(&self) -> Result<()> {
        let _current = self.enter()?;
        // SAFETY: a context is current.
        unsafe { driver!(cuCtxSynchronize()) }
    }
}

impl Current {
    fn exchange_capture_mode(&mut self) {
        // SAFETY: it exchanges one mode for another. A driver that cannot has no capture to spoil.
        let _ = unsafe { driver!(cuThreadExchangeStreamCaptureMode(&mut self.capture_mode)) };
    }
}

impl Drop for Current {
    fn drop(&mut self) {
        self.exchange_capture_mode();
        if self.pushed {
            // SAFETY: this thread pushed it.
            let _ = unsafe { driver!(cuCtxPopCurrent_v2(Handle::default().out())) };
        }
    }
}
