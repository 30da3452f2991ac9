//! The erased tensor that owns its memory.
#![expect(unsafe_code)]

use super::{AnyView, AnyViewMut};
use crate::device::Device;
use crate::dtype::{DType, Element};
use crate::error::Result;
use crate::tensor::buffer::Buffer;
use crate::tensor::raw::Raw;
use crate::tensor::{Layout, Queue, Shape};
use std::fmt;
use std::marker::PhantomData;

/// An owned, row-major tensor of any dtype.
pub struct AnyTensor {
    pub(super) buffer: Buffer,
    /// The same memory, laid out row-major.
    pub(super) raw: Raw,
}

impl AnyTensor {
    #[inline]
    fn new(buffer: Buffer, shape: Shape) -> Self {
        Self {
            raw: Raw {
                start: buffer.start(),
                dtype: buffer.dtype(),
                layout: Layout::row_major(shape),
                home: buffer.home(),
            },
            buffer,
        }
    }

    /// A tensor of zeros.
    ///
    /// # Errors
    /// If it has too many axes, or does not fit in memory.
    pub fn zeros(dtype: DType, shape: &[usize]) -> Result<Self> {
        let shape = Shape::new(shape)?;
        Ok(Self::new(Buffer::allocate(dtype, &shape, true)?, shape))
    }

    /// On the queue's device, or without one on the host.
    ///
    /// # Safety
    /// Every element must be written before it is read.
    pub(crate) unsafe fn uninit(dtype: DType, shape: Shape, queue: Option<&dyn Queue>) -> Result<Self> {
        let buffer = match queue {
            None => Buffer::allocate(dtype, &shape, false),
            Some(queue) => Buffer::allocate_on(queue, dtype, &shape),
        };
        Ok(Self::new(buffer?, shape))
    }

    pub(crate) fn from_vec<T: Element>(elements: Vec<T>, shape: &[usize]) -> Result<Self> {
        let shape = Layout::filling(shape, elements.len())?.shape;
        Ok(Self::new(Buffer::from_vec(elements), shape))
    }

    pub(crate) fn into_vec<T: Element>(self) -> Vec<T> {
        let len = self.raw().layout.count();
        // SAFETY: a tensor's elements are initialised.
        unsafe { self.buffer.into_vec(len) }
    }

    #[inline]
    pub(crate) fn as_slice<T: Element>(&self) -> &[T] {
        assert!(self.raw.holds::<T>());
        let count = self.raw.layout.count();
        // SAFETY: a tensor's elements are consecutive and initialised, and its buffer is aligned even if empty.
        unsafe { std::slice::from_raw_parts(self.buffer.start().cast(), count) }
    }

    pub(crate) fn reshape(self, shape: &[usize]) -> Result<Self> {
        Ok(Self::new(self.buffer, self.raw.layout.reshaped(shape)?.shape))
    }

    #[inline]
    pub(crate) fn raw(&self) -> &Raw {
        &self.raw
    }

    /// The element type.
    #[inline]
    pub fn dtype(&self) -> DType {
        self.buffer.dtype()
    }

    /// The lengths of the axes.
    #[inline]
    pub fn shape(&self) -> &[usize] {
        &self.raw.layout.shape
    }

    /// Where the elements live.
    pub fn device(&self) -> Device {
        self.raw.home.device
    }

    /// The address of the first element, for handing to foreign code. It holds until the tensor is dropped.
    ///
    /// On a GPU, order foreign work after the stream that made the tensor, and end it before the drop.
    pub fn as_mut_ptr(&mut self) -> *mut u8 {
        self.buffer.start()
    }

    /// Borrows all of it.
    #[inline]
    pub fn view(&self) -> AnyView<'_> {
        AnyView { raw: self.raw, borrow: PhantomData }
    }

    /// Borrows all of it for writing.
    #[inline]
    pub fn view_mut(&mut self) -> AnyViewMut<'_> {
        AnyViewMut { raw: self.raw, borrow: PhantomData }
    }
}

impl fmt::Debug for AnyTensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.view().fmt(f)
    }
}
