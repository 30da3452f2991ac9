//! Owned memory of any dtype, which converts to and from a `Vec` without a copy.
#![expect(unsafe_code)]

use super::raw::Home;
use super::{DeviceMemory, Queue, Shape};
use crate::device::Device;
use crate::dtype::{DType, Element};
use crate::error::{Error, ErrorKind, Result};
use std::alloc::{self, Layout};
use std::mem::ManuallyDrop;
use std::sync::Arc;

/// Room for `capacity` elements, from the global allocator or from a device's pool.
#[derive(Debug)]
pub(crate) struct Buffer {
    start: *mut u8,
    capacity: usize,
    dtype: DType,
    /// Views point at it, which a `Box` would forbid.
    on_device: Option<Arc<DeviceMemory>>,
}

// SAFETY: it owns its elements, which are plain numbers.
unsafe impl Send for Buffer {}
// SAFETY: as above.
unsafe impl Sync for Buffer {}

impl Buffer {
    /// Memory that holds zeros if `zeroed`, and is otherwise not yet initialised.
    pub fn allocate(dtype: DType, shape: &Shape, zeroed: bool) -> Result<Self> {
        let too_large = || too_large(dtype, shape, Device::Cpu);
        let capacity = shape.count().ok_or_else(too_large)?;
        let layout = Self::layout(dtype, capacity).ok_or_else(too_large)?;
        let start = match (capacity, zeroed) {
            (0, _) => std::ptr::without_provenance_mut(dtype.align()),
            // SAFETY: the layout is not empty.
            (_, true) => unsafe { alloc::alloc_zeroed(layout) },
            // SAFETY: as above.
            (_, false) => unsafe { alloc::alloc(layout) },
        };
        if start.is_null() {
            return Err(too_large());
        }
        advise_huge_pages(start, layout.size());
        Ok(Self { start, capacity, dtype, on_device: None })
    }

    /// Memory that is not yet initialised, on the queue's device.
    pub fn allocate_on(queue: &dyn Queue, dtype: DType, shape: &Shape) -> Result<Self> {
        let too_large = || too_large(dtype, shape, queue.device());
        let capacity = shape.count().ok_or_else(too_large)?;
        let memory = match queue.allocate(Self::layout(dtype, capacity).ok_or_else(too_large)?.size()) {
            Err(error) if error.kind() == ErrorKind::ResourceExhausted => return Err(too_large()),
            memory => memory?,
        };
        let start = std::ptr::without_provenance_mut(memory.address);
        Ok(Self { start, capacity, dtype, on_device: Some(Arc::new(memory)) })
    }

    #[inline]
    pub fn home(&self) -> Home {
        self.on_device.as_ref().map_or(Home::HOST, |it| Home { device: it.device, memory: Arc::as_ptr(it) })
    }

    fn layout(dtype: DType, capacity: usize) -> Option<Layout> {
        Layout::from_size_align(capacity.checked_mul(dtype.size())?, dtype.align()).ok()
    }

    pub fn from_vec<T: Element>(elements: Vec<T>) -> Self {
        let mut elements = ManuallyDrop::new(elements);
        Self { start: elements.as_mut_ptr().cast(), capacity: elements.capacity(), dtype: T::DTYPE, on_device: None }
    }

    /// # Safety
    /// The first `len` elements are initialised.
    pub unsafe fn into_vec<T: Element>(self, len: usize) -> Vec<T> {
        assert!(T::DTYPE == self.dtype && len <= self.capacity && self.on_device.is_none());
        let buffer = ManuallyDrop::new(self);
        // SAFETY: `T` has the size and alignment of the dtype, so this is the layout that was allocated.
        unsafe { Vec::from_raw_parts(buffer.start.cast(), len, buffer.capacity) }
    }

    #[inline]
    pub fn start(&self) -> *mut u8 {
        self.start
    }

    #[inline]
    pub fn dtype(&self) -> DType {
        self.dtype
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        if let Some(layout) =
            Self::layout(self.dtype, self.capacity).filter(|layout| layout.size() > 0 && self.on_device.is_none())
        {
            // SAFETY: allocated with this layout, here or by a `Vec`.
            unsafe { alloc::dealloc(self.start, layout) }
        }
    }
}

#[cold]
fn too_large(dtype: DType, shape: &Shape, device: Device) -> Error {
    let place = if device == Device::Cpu { String::new() } else { format!(" on {device}") };
    Error::exhausted(format_args!("cannot allocate a tensor of {dtype} with shape {shape:?}{place}"))
}

/// Faulting in a large buffer by small pages costs more than most kernels.
#[cfg(target_os = "linux")]
pub(crate) fn advise_huge_pages(start: *mut u8, bytes: usize) {
    const HUGE_PAGE: usize = 2 << 20;
    if bytes >= 2 * HUGE_PAGE {
        let skip = start.align_offset(HUGE_PAGE);
        // SAFETY: the range is inside the allocation, and the advice changes no contents.
        unsafe { libc::madvise(start.add(skip).cast(), (bytes - skip) / HUGE_PAGE * HUGE_PAGE, libc::MADV_HUGEPAGE) };
    }
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn advise_huge_pages(_: *mut u8, _: usize) {}
