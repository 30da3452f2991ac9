//! Turns source into a kernel on a device, once, and launches it.
#![expect(unsafe_code)]

use super::cache::{self, Cache, Key};
use super::compiler::{self, Binary};
use super::ffi::{Handle, driver};
use super::{Gpu, Stream};
use crate::{Error, Result};
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

/// Each has a lock of its own, so that threads compile different kernels together and the same one once.
static COMPILED: Mutex<BTreeMap<Key, Arc<Mutex<Compiled>>>> = Mutex::new(BTreeMap::new());
/// Set once the driver has refused machine code and taken PTX.
static NEEDS_PTX: AtomicBool = AtomicBool::new(false);

/// One source, for one architecture.
#[derive(Default)]
struct Compiled {
    binary: Option<Binary>,
    by_device: BTreeMap<u32, Kernel>,
}

/// A function that stays loaded on its device for the life of the process.
#[derive(Clone, Copy, Debug)]
pub struct Kernel(Handle);

/// The size of a launch.
#[derive(Clone, Copy, Debug)]
pub struct Geometry {
    /// Blocks in the grid.
    pub blocks: usize,
    /// Threads in each block.
    pub threads: usize,
    /// Bytes of dynamic shared memory in each block.
    pub shared_bytes: usize,
}

impl Kernel {
    /// The kernel `name` of `source`, from memory, from the disk cache or from NVRTC.
    pub fn new(gpu: &Gpu, name: &str, source: &str) -> Result<Self> {
        let key = cache::key(source, gpu.architecture);
        let entry = COMPILED.lock().unwrap_or_else(PoisonError::into_inner).entry(key).or_default().clone();
        let mut entry = entry.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(&kernel) = entry.by_device.get(&gpu.ordinal) {
            return Ok(kernel);
        }
        let cache = Cache::open();
        let known = entry.binary.take().or_else(|| cache.as_ref()?.read(&key));
        let (kernel, binary) = match known.map(|binary| (Self::load(gpu, name, &binary), binary)) {
            Some((Ok(kernel), binary)) => (kernel, binary),
            Some((Err(full @ Error::OutOfMemory(_)), _)) => return Err(full),
            // An entry that does not load may be from an NVRTC that is too new for the driver.
            _ => {
                let binary = compiler::compile(name, source, gpu.architecture)?;
                // A full or read-only disk costs only time.
                cache.inspect(|cache| drop(cache.write(&key, &binary)));
                (Self::load(gpu, name, &binary)?, binary)
            }
        };
        entry.by_device.insert(gpu.ordinal, kernel);
        entry.binary = (entry.by_device.len() < super::device_count()? as usize).then_some(binary);
        Ok(kernel)
    }

    fn load(gpu: &Gpu, name: &str, binary: &Binary) -> Result<Self> {
        let (_current, name) = (gpu.enter()?, compiler::terminated(name)?);
        let (mut module, mut function, mut static_bytes) = (Handle::default(), Handle::default(), 0);
        // SAFETY: the image is NVRTC's, whole.
        let mut load = |image: &[u8]| unsafe { driver!(cuModuleLoadData(module.out(), image.as_ptr().cast())) };
        let try_cubin = !binary.cubin.is_empty() && !NEEDS_PTX.load(Ordering::Relaxed);
        let outcome = match try_cubin.then(|| load(&binary.cubin)) {
            None => load(&binary.ptx),
            Some(Err(Error::WrongImage(_))) => load(&binary.ptx).inspect(|()| NEEDS_PTX.store(true, Ordering::Relaxed)),
            Some(outcome) => outcome,
        };
        if let Err(Error::WrongImage(why)) = outcome {
            let advice = "update the NVIDIA driver, or install the NVRTC of its CUDA version";
            return Err(Error::Unavailable(format!("the driver cannot run what NVRTC compiled ({why}); {advice}")));
        }
        outcome?;
        // SAFETY: the module is loaded, and each call writes one value.
        unsafe {
            driver!(cuModuleGetFunction(function.out(), module.get(), name.as_ptr()))?;
            driver!(cuFuncGetAttribute(
                &mut static_bytes,
                CUfunction_attribute::CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES,
                function.get()
            ))?;
            driver!(cuFuncSetAttribute(
                function.get(),
                CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                gpu.shared_bytes as i32 - static_bytes
            ))?;
        }
        Ok(Self(function))
    }

    /// Queues a launch, and does not wait.
    ///
    /// # Safety
    /// The kernel is on the stream's device, and has one parameter, laid out as `argument`. It touches only memory
    /// that is ordered for its use on this stream.
    pub unsafe fn launch(self, stream: &Stream, geometry: Geometry, argument: &[u64]) -> Result<()> {
        let Geometry { blocks, threads, shared_bytes } = geometry;
        if i32::try_from(blocks).is_err() {
            return Err(Error::OutOfMemory(format!("{blocks} blocks of threads are more than a launch can have")));
        }
        let (_current, mut arguments) =
            (stream.gpu().enter()?, [argument.as_ptr().cast_mut().cast::<std::ffi::c_void>()]);
        // SAFETY: the caller's promise. The driver copies the argument before it returns.
        unsafe {
            driver!(cuLaunchKernel(
                self.0.get(),
                blocks as u32,
                1,
                1,
                threads as u32,
                1,
                1,
                shared_bytes as u32,
                stream.handle.get(),
                arguments.as_mut_ptr(),
                std::ptr::null_mut()
            ))
        }
    }
}
