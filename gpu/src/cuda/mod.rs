//! CUDA: devices, streams, memory, NVRTC and the kernel cache.

mod cache;
mod compiler;
mod device;
mod ffi;
mod kernel;
mod library;
mod memory;
mod nvrtc;
mod pool;
mod stream;

pub use compiler::{Report, reports};
pub use device::{Gpu, device_count};
pub use kernel::{Geometry, Kernel};
pub use memory::Memory;
pub use stream::{Event, Stream};

/// The threads in a warp.
pub const WARP: usize = 32;
