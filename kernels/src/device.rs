//! Where a tensor lives.

use std::fmt;

/// A device, known at run time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Device {
    /// The host's processor and memory.
    Cpu,
    /// The NVIDIA GPU with this number, counting from 0.
    Cuda(u32),
    /// The OpenCL device with this number among [`opencl::devices`](crate::opencl::devices).
    OpenCl(u32),
}

impl Device {
    /// Its name without a number: `"cpu"`, `"cuda"` or `"opencl"`.
    pub const fn kind(self) -> &'static str {
        match self {
            Self::Cpu => Cpu::KIND,
            Self::Cuda(_) => Cuda::KIND,
            Self::OpenCl(_) => OpenCl::KIND,
        }
    }

    /// Its number among those of its kind.
    pub(crate) const fn ordinal(self) -> u32 {
        match self {
            Self::Cpu => 0,
            Self::Cuda(ordinal) | Self::OpenCl(ordinal) => ordinal,
        }
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cpu => f.pad(self.kind()),
            Self::Cuda(ordinal) | Self::OpenCl(ordinal) => f.pad(&format!("{}:{ordinal}", self.kind())),
        }
    }
}

/// A kind of device that the compiler knows. As a value, it is one device of that kind. It is sealed.
pub trait Place: sealed::Sealed + Into<Device> + Copy + Send + Sync + 'static {}

/// The host.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Cpu;

/// The NVIDIA GPU with this number, counting from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Cuda(pub u32);

/// The OpenCL device with this number among [`opencl::devices`](crate::opencl::devices).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct OpenCl(pub u32);

impl Place for Cpu {}
impl Place for Cuda {}
impl Place for OpenCl {}

impl From<Cpu> for Device {
    fn from(_: Cpu) -> Self {
        Self::Cpu
    }
}

impl From<Cuda> for Device {
    fn from(Cuda(ordinal): Cuda) -> Self {
        Self::Cuda(ordinal)
    }
}

impl From<OpenCl> for Device {
    fn from(OpenCl(ordinal): OpenCl) -> Self {
        Self::OpenCl(ordinal)
    }
}

use sealed::Sealed;

mod sealed {
    pub trait Sealed {
        const KIND: &'static str;
    }

    impl Sealed for super::Cpu {
        const KIND: &'static str = "cpu";
    }

    impl Sealed for super::Cuda {
        const KIND: &'static str = "cuda";
    }

    impl Sealed for super::OpenCl {
        const KIND: &'static str = "opencl";
    }
}
