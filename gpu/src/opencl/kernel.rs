//! Turns source into a kernel on a device, once, and launches it.
#![expect(unsafe_code)]

use super::{Device, Handle, Memory, failed};
use crate::{Error, Result};
use cl3::command_queue::enqueue_nd_range_kernel;
use cl3::kernel::{create_kernel, set_kernel_arg};
use cl3::program::{
    CL_PROGRAM_BUILD_LOG, build_program, create_program_with_source, get_program_build_data, release_program,
};
use std::collections::HashMap;
use std::ffi::CString;
use std::ptr::{null, null_mut};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

/// By source. Each has a lock of its own, so that threads compile different kernels together and the same one once.
#[derive(Default)]
pub(super) struct Kernels(Mutex<HashMap<String, Arc<Mutex<Option<&'static Kernel>>>>>);

impl std::fmt::Debug for Kernels {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Kernels")
    }
}

/// A function that stays loaded on its device for the life of the process.
#[derive(Debug)]
pub struct Kernel {
    device: &'static Device,
    /// It holds its arguments until it is queued.
    handle: Mutex<Handle>,
    /// A bit for each power of two, set once a launch of about so many threads has ended.
    sizes_run: AtomicU64,
}

impl Device {
    /// How many of the sources that it has been given hold `word`.
    pub fn sources_with(&self, word: &str) -> usize {
        self.kernels
            .0
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .keys()
            .filter(|source| source.contains(word))
            .count()
    }
}

impl Kernel {
    /// The kernel `name` of `source`.
    pub fn new(device: &'static Device, name: &str, source: String) -> Result<&'static Self> {
        let mut kernels = device.kernels.0.lock().unwrap_or_else(PoisonError::into_inner);
        let entry = kernels.entry(source.clone()).or_default().clone();
        drop(kernels);
        let mut entry = entry.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(kernel) = *entry {
            return Ok(kernel);
        }
        let program = create_program_with_source(device.session.context.0, &[&source]);
        let program = Handle(program.map_err(failed("clCreateProgramWithSource"))?);
        let built = Self::build(device, program, name);
        // SAFETY: this is our only reference, and a kernel has one of its own.
        let _ = unsafe { release_program(program.0) };
        Ok(entry.insert(Box::leak(Box::new(Self { device, handle: built?.into(), sizes_run: 0.into() }))))
    }

    fn build(device: &Device, program: Handle, name: &str) -> Result<Handle> {
        let options = match device.info.rounds_correctly {
            true => c"-cl-std=CL1.2 -w -cl-fp32-correctly-rounded-divide-sqrt",
            false => c"-cl-std=CL1.2 -w",
        };
        build_program(program.0, &[device.info.id.0], options, None, null_mut()).map_err(|code| {
            let log = get_program_build_data(program.0, device.info.id.0, CL_PROGRAM_BUILD_LOG).unwrap_or_default();
            let log = String::from_utf8_lossy(&log);
            failed("clBuildProgram")(code).reworded(|why| format!("{why} for {name}: {}", log.trim_end_matches('\0')))
        })?;
        let name = CString::new(name).map_err(|_| Error::Failed("a kernel's name holds a zero byte".into()))?;
        create_kernel(program.0, &name).map(Handle).map_err(failed("clCreateKernel"))
    }

    /// Queues a launch of so many groups of threads. Its first parameter gets `argument` in constant memory, and each other
    /// the buffer that an address is in, or null for 0.
    ///
    /// # Safety
    /// Those are its parameters, and it stays within what has been written of each.
    pub unsafe fn launch(&self, groups: usize, threads: usize, argument: &[u64], addresses: &[usize]) -> Result<()> {
        if i32::try_from(groups).is_err() {
            return Err(Error::OutOfMemory(format!("{groups} groups of threads are more than a launch can have")));
        }
        let (device, total) = (self.device, groups * threads);
        let argument = Memory::holding(device, argument)?;
        let handle = self.handle.lock().unwrap_or_else(PoisonError::into_inner);
        for (index, &address) in (0..).zip([argument.address()].iter().chain(addresses)) {
            let buffer = if address == 0 { null_mut() } else { device.buffer(address)?.0 };
            // SAFETY: the driver copies the handle before it returns.
            unsafe { set_kernel_arg(handle.0, index, size_of_val(&buffer), (&raw const buffer).cast()) }
                .map_err(failed("clSetKernelArg"))?;
        }
        // SAFETY: the caller's promise.
        let event = unsafe {
            enqueue_nd_range_kernel(device.session.queue.0, handle.0, 1, null(), &total, &threads, 0, null())
        };
        drop(handle);
        device.submit(event.map_err(failed("clEnqueueNDRangeKernel"))?)?;

        // PoCL finishes compiling on a thread of its own, for small grids and again for large ones. If the process ended
        // meanwhile, that thread would crash.
        let size = 1 << total.max(1).ilog2();
        if self.sizes_run.load(Ordering::Relaxed) & size == 0 {
            device.synchronize()?;
            self.sizes_run.fetch_or(size, Ordering::Relaxed);
        }
        Ok(())
    }
}
