//! Chooses among the installed versions of NVRTC, by the driver's version and the device's.
#![expect(unsafe_code)]

use super::device::{Version, driver_version};
use super::ffi::nvrtc;
use super::library::Library;
use crate::{Error, Result};

/// A name with a version also finds a copy that was loaded by its path, as those of pip are.
const NAMES: &[&str] = match cfg!(windows) {
    true => &["nvrtc64_130_0.dll", "nvrtc64_120_0.dll"],
    false => &["libnvrtc.so.13", "libnvrtc.so.12", "libnvrtc.so"],
};

/// One that can compile for a device.
pub(crate) struct Nvrtc {
    pub library: Library,
    /// The option that names the device, or for a device newer than NVRTC, the latest PTX that it can run.
    pub target: String,
    version: Version,
}

impl Nvrtc {
    /// A driver runs all the output of an NVRTC up to its own version, and the machine code of later minor ones.
    pub fn choose(architecture: u32) -> Result<Self> {
        let (driver, mut later, mut refusal) = (driver_version()?, None, None);
        // SAFETY: they are NVIDIA's.
        for library in NAMES.iter().filter_map(|name| unsafe { Library::open(name) }) {
            match Self::new(library, driver, architecture) {
                Ok(nvrtc) if nvrtc.version <= driver => return Ok(nvrtc),
                Ok(nvrtc) => later = later.or(Some(nvrtc)),
                Err(why) => refusal = refusal.or(Some(why)),
            }
        }
        let advice = "NVRTC (libnvrtc), which compiles the kernels, was not found; install the CUDA toolkit 12 or 13 and \
                      put its libraries on the loader's path, or in Python run `pip install 'opsmith[cuda]'`";
        later.ok_or_else(|| refusal.unwrap_or(Error::Unavailable(advice.into())))
    }

    fn new(library: Library, driver: Version, architecture: u32) -> Result<Self> {
        let (mut version, mut count) = (Version::default(), 0);
        // SAFETY: it writes two integers.
        unsafe { nvrtc!(&library, nvrtcVersion(&mut version.major, &mut version.minor)) }?;
        let refuse = |why: String| Err(Error::Unavailable(format!("NVRTC {version} is {why}")));
        if version < Version::OLDEST {
            return refuse("too old; install version 12 or 13".into());
        }
        if version.major > driver.major {
            let advice = format!("update the NVIDIA driver, or install NVRTC {}", driver.major);
            return refuse(format!("too new for a driver of CUDA {driver}; {advice}"));
        }
        // SAFETY: each call writes integers for which there is room.
        let known = unsafe {
            nvrtc!(&library, nvrtcGetNumSupportedArchs(&mut count))?;
            let mut known = vec![0_i32; count as usize];
            nvrtc!(&library, nvrtcGetSupportedArchs(known.as_mut_ptr())).map(|()| known)?
        };
        let target = match known.into_iter().map(|known| known as u32).filter(|&known| known <= architecture).max() {
            Some(known) if known == architecture => format!("--gpu-architecture=sm_{known}"),
            Some(known) => format!("--gpu-architecture=compute_{known}"),
            None => return refuse(format!("too new for sm_{architecture}; install 12")),
        };
        Ok(Self { library, target, version })
    }
}
