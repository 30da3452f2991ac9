//! Compiles CUDA C++ with NVRTC.
#![expect(unsafe_code)]

use super::ffi::{Handle, nvrtc};
use super::library::Library;
use super::nvrtc::Nvrtc;
use crate::{Error, Result};
use std::ffi::CString;
use std::sync::{Mutex, PoisonError};

/// No multiply and add is fused unless the source says so, which keeps the CPU's bits.
pub(crate) const OPTIONS: [&str; 4] =
    ["--std=c++17", "--fmad=false", "--device-as-default-execution-space", "--ptxas-options=-v"];

static REPORTS: Mutex<Vec<Report>> = Mutex::new(Vec::new());

/// Machine code if NVRTC knows the architecture, and PTX, which a driver compiles for itself.
pub(crate) struct Binary {
    pub cubin: Vec<u8>,
    /// It ends in a zero byte.
    pub ptx: Vec<u8>,
}

/// What the assembler said of a kernel.
#[derive(Clone, Debug)]
pub struct Report {
    /// The kernel's name.
    pub kernel: String,
    /// Registers per thread.
    pub registers: Option<u32>,
    /// Bytes stored to local memory for lack of registers.
    pub spilled: Option<u32>,
    /// Bytes of local memory per thread, which the driver keeps for every thread that the device can hold.
    pub frame: Option<u32>,
}

/// One for each compilation by this process, in order. A kernel from the disk cache has none.
pub fn reports() -> Vec<Report> {
    REPORTS.lock().unwrap_or_else(PoisonError::into_inner).clone()
}

struct Program<'a> {
    library: &'a Library,
    handle: Handle,
}

/// Reads something that NVRTC gives as a size and then as bytes.
macro_rules! fetch {
    ($program:expr, $size:ident, $get:ident) => {{
        let mut size = 0;
        nvrtc!($program.library, $size($program.handle.get(), &mut size))?;
        let mut bytes = vec![0_u8; size];
        if size > 0 {
            nvrtc!($program.library, $get($program.handle.get(), bytes.as_mut_ptr().cast()))?;
        }
        bytes
    }};
}

pub(crate) fn compile(name: &str, source: &str, architecture: u32) -> Result<Binary> {
    let Nvrtc { library, target, .. } = &Nvrtc::choose(architecture)?;
    let options = OPTIONS.into_iter().chain([target.as_str()]).map(terminated).collect::<Result<Vec<_>>>()?;
    let (pointers, source) = (Vec::from_iter(options.iter().map(|option| option.as_ptr())), terminated(source)?);
    let (mut handle, none) = (Handle::default(), std::ptr::null::<*const std::ffi::c_char>());
    // SAFETY: the texts outlive the program, and each buffer has the size that NVRTC gave.
    unsafe {
        nvrtc!(library, nvrtcCreateProgram(handle.out(), source.as_ptr(), c"opsmith.cu".as_ptr(), 0, none, none))?;
        let program = Program { library, handle };
        let outcome = nvrtc!(library, nvrtcCompileProgram(handle.get(), pointers.len() as i32, pointers.as_ptr()));
        let log = String::from_utf8_lossy(&fetch!(program, nvrtcGetProgramLogSize, nvrtcGetProgramLog)).into_owned();
        outcome.map_err(|error| {
            error.reworded(|_| format!("NVRTC cannot compile {name}: {}", log.trim_end_matches('\0')))
        })?;
        let number_before = |words: &str| log.split_once(words)?.0.rsplit(' ').next()?.parse().ok();
        let (registers, spilled) = (number_before(" registers"), number_before(" bytes spill stores"));
        let report = Report { kernel: name.into(), registers, spilled, frame: number_before(" bytes stack frame") };
        REPORTS.lock().unwrap_or_else(PoisonError::into_inner).push(report);
        Ok(Binary {
            cubin: fetch!(program, nvrtcGetCUBINSize, nvrtcGetCUBIN),
            ptx: fetch!(program, nvrtcGetPTXSize, nvrtcGetPTX),
        })
    }
}

pub(crate) fn terminated(text: &str) -> Result<CString> {
    CString::new(text).map_err(|_| Error::Failed("a kernel's source holds a zero byte".into()))
}

impl Drop for Program<'_> {
    fn drop(&mut self) {
        // SAFETY: nothing else holds the program.
        let _ = unsafe { nvrtc!(self.library, nvrtcDestroyProgram(self.handle.out())) };
    }
}
