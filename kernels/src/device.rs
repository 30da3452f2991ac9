//! Where a tensor lives.

use std::fmt;

/// A kind of device, known at run time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Device {
    /// The host's processor and memory.
    Cpu,
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Cpu => "cpu",
        })
    }
}

/// A kind of device, known to the compiler. It is sealed.
pub trait Place: sealed::Sealed + Copy + Send + Sync + 'static {
    /// The same kind as a value.
    const DEVICE: Device;
}

/// Marks tensors in host memory.
#[derive(Clone, Copy, Debug)]
pub enum Cpu {}

impl Place for Cpu {
    const DEVICE: Device = Device::Cpu;
}

mod sealed {
    pub trait Sealed {}
    impl Sealed for super::Cpu {}
}
