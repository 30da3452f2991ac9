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
}

impl Device {
    /// Its name without a number: `"cpu"` or `"cuda"`.
    pub const fn kind(self) -> &'static str {
        match self {
            Self::Cpu => Cpu::KIND,
            Self::Cuda(_) => Cuda::KIND,
        }
    }

    /// Its number among those of its kind.
    pub(crate) const fn ordinal(self) -> u32 {
        match self {
            Self::Cpu => 0,
            Self::Cuda(ordinal) => ordinal,
        }
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cpu => f.pad(self.kind()),
            Self::Cuda(ordinal) => f.pad(&format!("{}:{ordinal}", self.kind())),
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

impl Place for Cpu {}
impl Place for Cuda {}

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
}
