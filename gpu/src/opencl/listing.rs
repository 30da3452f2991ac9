//! Finds the devices of every driver, and asks each what it has.

use super::{Handle, failed};
use crate::fork::Driver;
use crate::{Error, Result};
use cl3::device::*;
use std::sync::LazyLock;

const INSTALL: &str = "install your GPU's OpenCL driver, or PoCL (Debian's `pocl-opencl-icd`) to run on the CPU";

/// What a device says of itself.
#[derive(Debug)]
pub struct Info {
    /// Its driver's name for it.
    pub name: String,
    /// Whether it is a GPU.
    pub is_gpu: bool,
    /// Whether it computes in double precision.
    pub has_f64: bool,
    /// Whether it has atomic operations on 64 bits.
    pub has_wide_atomics: bool,
    /// Whether it keeps subnormal numbers in `f32`, as every device must in `f64`.
    pub has_subnormals: bool,
    /// Whether it can round quotients and roots correctly in `f32`, as every device must in `f64`.
    pub rounds_correctly: bool,
    /// Its compute units.
    pub processors: usize,
    /// The most threads in a work-group.
    pub most_threads: usize,
    /// The local memory of a work-group, in bytes.
    pub local_bytes: usize,
    /// The most buffers that a kernel can take.
    pub most_buffers: usize,
    pub(super) total_bytes: usize,
    pub(super) largest_buffer: usize,
    pub(super) id: Handle,
}

/// Those that can run our kernels, GPUs first. There is at least one.
pub fn devices() -> Result<&'static [Info]> {
    static DEVICES: LazyLock<Result<Vec<Info>>> = LazyLock::new(list);
    Driver::OPENCL.refuse_child()?;
    DEVICES.as_deref().map_err(Clone::clone)
}

fn list() -> Result<Vec<Info>> {
    let unavailable = |why: &str| Error::Unavailable(format!("{why}; {INSTALL}"));
    if !cl3::is_opencl_runtime_available() {
        return Err(unavailable("the OpenCL library was not found"));
    }
    Driver::OPENCL.watch();
    // The loader gives an error if it has no driver, and one broken driver should not hide the others.
    let platforms = cl3::platform::get_platform_ids().unwrap_or_default();
    let ids =
        platforms.into_iter().flat_map(|platform| get_device_ids(platform, CL_DEVICE_TYPE_ALL).unwrap_or_default());
    let mut found = Vec::from_iter(ids.filter_map(|id| describe(Handle(id)).ok()?));
    found.sort_by_key(|info| !info.is_gpu);
    if found.is_empty() { Err(unavailable("there is no device with OpenCL 1.2 or later")) } else { Ok(found) }
}

/// `None` if it cannot run our kernels.
fn describe(id: Handle) -> Result<Option<Info>> {
    let bytes = |what| get_device_data(id.0, what).map_err(failed("clGetDeviceInfo"));
    let text = |what| bytes(what).map(|bytes| String::from_utf8_lossy(&bytes).trim_matches(['\0', ' ']).to_owned());
    // The answer is as wide as its type, and an array starts with the entry that we want.
    let number = |what| {
        bytes(what).map(|bytes| match (bytes.first_chunk(), bytes.first_chunk()) {
            (Some(&wide), _) => u64::from_ne_bytes(wide),
            (None, narrow) => narrow.map_or(0, |&narrow| u32::from_ne_bytes(narrow).into()),
        })
    };
    let size = |what| number(what).map(|size| usize::try_from(size).unwrap_or(usize::MAX));

    let version = text(CL_DEVICE_VERSION)?;
    let is_usable = !["OpenCL 1.0", "OpenCL 1.1"].iter().any(|old| version.starts_with(old))
        // An embedded device may lack 64-bit integers, and round toward zero.
        && text(CL_DEVICE_PROFILE)? == "FULL_PROFILE"
        && number(CL_DEVICE_AVAILABLE)? != 0
        && number(CL_DEVICE_COMPILER_AVAILABLE)? != 0
        && (number(CL_DEVICE_ENDIAN_LITTLE)? != 0) == cfg!(target_endian = "little");
    if !is_usable {
        return Ok(None);
    }
    let (extensions, single) = (text(CL_DEVICE_EXTENSIONS)?, number(CL_DEVICE_SINGLE_FP_CONFIG)?);
    let has = |extension| extensions.split(' ').any(|own| own == extension);
    let hides_f64 = std::env::var_os("OPSMITH_OPENCL_F64").is_some_and(|value| value == "0");
    Ok(Some(Info {
        name: text(CL_DEVICE_NAME)?,
        is_gpu: number(CL_DEVICE_TYPE)? & CL_DEVICE_TYPE_GPU != 0,
        has_f64: has("cl_khr_fp64") && !hides_f64,
        has_wide_atomics: has("cl_khr_int64_base_atomics") && has("cl_khr_int64_extended_atomics"),
        has_subnormals: single & CL_FP_DENORM != 0,
        rounds_correctly: single & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT != 0,
        processors: size(CL_DEVICE_MAX_COMPUTE_UNITS)?.max(1),
        most_threads: size(CL_DEVICE_MAX_WORK_GROUP_SIZE)?.min(size(CL_DEVICE_MAX_WORK_ITEM_SIZES)?).max(1),
        local_bytes: size(CL_DEVICE_LOCAL_MEM_SIZE)?,
        most_buffers: size(CL_DEVICE_MAX_PARAMETER_SIZE)? / size_of::<u64>(),
        total_bytes: size(CL_DEVICE_GLOBAL_MEM_SIZE)?,
        largest_buffer: size(CL_DEVICE_MAX_MEM_ALLOC_SIZE)?,
        id,
    }))
}
