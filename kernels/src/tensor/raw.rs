//! The pointer under every tensor and view.

use super::{Access, DeviceMemory, Layout, Queue};
use crate::device::Device;
use crate::dtype::{DType, Element};
use crate::error::Result;

/// A strided array with no lifetime. Whoever wraps it vouches that its layout reaches only live, aligned elements.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Raw {
    pub start: *mut u8,
    pub dtype: DType,
    pub layout: Layout,
    pub home: Home,
}

/// Whose memory it is. The host may follow the pointer only if that is the CPU's.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Home {
    pub device: Device,
    /// Null unless it is device memory of our own.
    pub memory: *const DeviceMemory,
}

impl Home {
    pub const HOST: Self = Self { device: Device::Cpu, memory: std::ptr::null() };

    /// Makes the memory ready for use on `queue`. Another library's is for that library to order.
    #[expect(unsafe_code)]
    pub fn order(self, queue: &dyn Queue, access: Access) -> Result<()> {
        // SAFETY: it lives as long as the elements do.
        unsafe { self.memory.as_ref() }.map_or(Ok(()), |memory| queue.order(memory, access))
    }
}

#[expect(unsafe_code)]
// SAFETY: it is only an address; its wrappers apply the rules of borrowing.
unsafe impl Send for Raw {}
#[expect(unsafe_code)]
// SAFETY: as above.
unsafe impl Sync for Raw {}

impl Raw {
    #[inline]
    pub fn on_host(start: *mut u8, dtype: DType, layout: Layout) -> Self {
        Self { start, dtype, layout, home: Home::HOST }
    }

    /// At an address that a caller chose. That of an empty array may be null, which the drivers take for no array.
    #[inline]
    pub fn borrowed(start: *mut u8, dtype: DType, layout: Layout) -> Self {
        let start = if layout.count() == 0 { std::ptr::without_provenance_mut(dtype.align()) } else { start };
        Self::on_host(start, dtype, layout)
    }

    /// Whether the host can read its elements as `T`.
    #[inline]
    pub fn holds<T: Element>(&self) -> bool {
        self.dtype == T::DTYPE && self.home.device == Device::Cpu
    }

    /// The address of the element at `offset`.
    #[inline]
    pub fn at(&self, offset: isize) -> *mut u8 {
        self.start.wrapping_offset(offset.wrapping_mul(self.dtype.size() as isize))
    }

    /// Some of the same elements, arranged anew.
    #[inline]
    pub fn rearranged(&self, layout: Layout, offset: isize) -> Self {
        Self { start: self.at(offset), layout, ..*self }
    }
}
