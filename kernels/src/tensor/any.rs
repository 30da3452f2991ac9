//! Tensors whose dtype is known only at run time. The typed ones wrap these, and all access to elements is here.
#![expect(unsafe_code)]

use super::buffer::Buffer;
use super::raw::{Home, Raw};
use super::{Layout, Shape};
use crate::context::Context;
use crate::cuda::transfer;
use crate::device::Device;
use crate::dtype::{Convert, DType, Element, Value, with_dtype};
use crate::error::{Result, ensure};
use opsmith_gpu::Stream;
use std::fmt;
use std::marker::PhantomData;

/// An owned, row-major tensor of any dtype.
pub struct AnyTensor {
    buffer: Buffer,
    /// The same memory, laid out row-major.
    raw: Raw,
}

/// A borrowed tensor of any dtype, with any strides.
#[derive(Clone, Copy)]
pub struct AnyView<'a> {
    raw: Raw,
    borrow: PhantomData<&'a [u8]>,
}

/// A writable view of any dtype. No two of its elements share a place.
#[derive(Debug)]
pub struct AnyViewMut<'a> {
    raw: Raw,
    borrow: PhantomData<&'a mut [u8]>,
}

/// An argument of a call through the registry: a view, or a tensor whose memory the result may take over.
#[derive(Debug)]
pub struct AnyInput<'a> {
    view: AnyView<'a>,
    owner: Option<Buffer>,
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

    /// On the stream's device, or without one on the host.
    ///
    /// # Safety
    /// Every element must be written before it is read.
    pub(crate) unsafe fn uninit(dtype: DType, shape: Shape, stream: Option<&Stream>) -> Result<Self> {
        let buffer = match stream {
            None => Buffer::allocate(dtype, &shape, false),
            Some(stream) => Buffer::allocate_on(stream, dtype, &shape),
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

impl<'a> AnyView<'a> {
    /// Borrows foreign memory. `start` is the element whose indices are all zero, and strides count elements.
    ///
    /// # Errors
    /// If there are too many axes or elements, or `start` is not aligned for `dtype`.
    ///
    /// # Safety
    /// Every element that the shape and strides reach lies in one allocation, holds a valid `dtype` (a `bool` is 0
    /// or 1), and is not written to during `'a`.
    #[inline]
    pub unsafe fn from_raw_parts(start: *const u8, dtype: DType, shape: &[usize], strides: &[isize]) -> Result<Self> {
        let layout = Layout::strided(shape, strides)?;
        let aligned = start.addr().is_multiple_of(dtype.align());
        ensure!(aligned || layout.count() == 0, "the address {start:p} is not aligned for {dtype}");
        Ok(Self { raw: Raw::on_host(start.cast_mut(), dtype, layout), borrow: PhantomData })
    }

    /// Says that the address given to [`from_raw_parts`](Self::from_raw_parts) is on `device`.
    ///
    /// # Safety
    /// It is. Calls on a GPU return before their work is done, so the memory stays valid and unchanged until then,
    /// and what wrote it is ordered before the stream of each call. Copies use the legacy default stream.
    #[must_use]
    pub unsafe fn assume_on(mut self, device: Device) -> Self {
        self.raw.home = Home { device, ..Home::HOST };
        self
    }

    /// # Safety
    /// `raw` meets the conditions of [`Self::from_raw_parts`].
    #[inline]
    pub(crate) unsafe fn from_raw(raw: Raw) -> Self {
        Self { raw, borrow: PhantomData }
    }

    pub(crate) fn over<T: Element>(elements: &'a [T], layout: Layout, offset: usize) -> Result<Self> {
        layout.check_bounds(offset, elements.len())?;
        let start = elements.as_ptr().wrapping_add(offset).cast_mut().cast();
        Ok(Self { raw: Raw::on_host(start, T::DTYPE, layout), borrow: PhantomData })
    }

    /// `arrange` must be one of `Layout`'s own methods, which reach no new element.
    #[inline]
    pub(crate) fn rearranged(self, arrange: impl FnOnce(Layout) -> Result<(Layout, isize)>) -> Result<Self> {
        let (layout, offset) = arrange(self.raw.layout)?;
        Ok(Self { raw: self.raw.rearranged(layout, offset), ..self })
    }

    #[inline]
    pub(crate) fn raw(&self) -> &Raw {
        &self.raw
    }

    /// The element type.
    #[inline]
    pub fn dtype(&self) -> DType {
        self.raw.dtype
    }

    /// The lengths of the axes.
    #[inline]
    pub fn shape(&self) -> &[usize] {
        &self.raw.layout.shape
    }

    /// The step along each axis, in elements.
    #[inline]
    pub fn strides(&self) -> &[isize] {
        self.raw.layout.strides()
    }

    /// Where the elements live.
    pub fn device(&self) -> Device {
        self.raw.home.device
    }

    /// A row-major copy in `dtype`, converted as `as` would. A complex number gives a real dtype its real part.
    ///
    /// # Errors
    /// If the copy does not fit in memory.
    pub fn cast(&self, dtype: DType) -> Result<AnyTensor> {
        transfer::copied(self, dtype, self.device(), &Context::new())
    }

    /// A row-major copy on `device`. A copy to or from the host waits for the work that it depends on.
    ///
    /// # Errors
    /// If the device cannot be opened or has had a fault, or the copy does not fit in memory.
    pub fn to(&self, device: impl Into<Device>) -> Result<AnyTensor> {
        transfer::copied(self, self.dtype(), device.into(), &Context::new())
    }

    pub(crate) fn get<T: Element>(&self, index: &[usize]) -> Option<&'a T> {
        assert!(self.raw.holds::<T>());
        // SAFETY: an offset of the layout reaches a valid element, borrowed for `'a`.
        self.raw.layout.offset(index).map(|offset| unsafe { &*self.raw.at(offset).cast() })
    }

    pub(crate) fn iter<T: Element>(self) -> impl ExactSizeIterator<Item = T> + Clone + use<'a, T> {
        assert!(self.raw.holds::<T>());
        // SAFETY: as in `get`.
        self.raw.layout.offsets().map(move |offset| unsafe { self.raw.start.cast::<T>().offset(offset).read() })
    }

    pub(crate) fn as_slice<T: Element>(&self) -> Option<&'a [T]> {
        assert!(self.raw.holds::<T>());
        self.raw.layout.is_row_major().then(|| match self.raw.layout.count() {
            0 => &[],
            // SAFETY: row-major elements are consecutive.
            count => unsafe { std::slice::from_raw_parts(self.raw.start.cast(), count) },
        })
    }

    #[inline]
    pub(crate) fn scalar<T: Element>(value: &'a T) -> Self {
        let (start, layout) = (std::ptr::from_ref(value).cast_mut().cast(), Layout::row_major(Shape::SCALAR));
        Self { raw: Raw::on_host(start, T::DTYPE, layout), borrow: PhantomData }
    }

    /// A view with this shape whose elements are all one zero, for inference.
    pub(crate) fn zeros(dtype: DType, shape: &[usize]) -> Result<Self> {
        static ZERO: [f64; 2] = [0.0; 2];
        let layout = Layout { shape: Shape::new(shape)?, strides: [0; super::MAX_RANK] };
        Ok(Self { raw: Raw::on_host(ZERO.as_ptr().cast_mut().cast(), dtype, layout), borrow: PhantomData })
    }

    /// The one element of a scalar, if it is a `T`.
    #[inline(always)]
    pub(crate) fn first<T: Element>(&self) -> Option<T> {
        // SAFETY: as in `get`.
        (self.raw.holds::<T>() && self.shape().is_empty()).then(|| unsafe { self.raw.start.cast::<T>().read() })
    }

    /// The element that comes `flat`th in row-major order.
    #[inline]
    pub(crate) fn value(&self, flat: usize) -> Value {
        assert!(flat < self.raw.layout.count() && self.device() == Device::Cpu);
        let at = if flat == 0 { self.raw.start } else { self.raw.at(self.raw.layout.nth_offset(flat)) };
        // SAFETY: as in `get`.
        with_dtype!(self.dtype(), T => unsafe { at.cast::<T>().read() }.to_value())
    }
}

impl<'a> AnyViewMut<'a> {
    /// Borrows foreign memory for writing, as [`AnyView::from_raw_parts`] does for reading.
    ///
    /// # Errors
    /// As for a view, and if two elements may share a place.
    ///
    /// # Safety
    /// As for a view, and nothing else reads or writes the elements during `'a`.
    pub unsafe fn from_raw_parts(start: *mut u8, dtype: DType, shape: &[usize], strides: &[isize]) -> Result<Self> {
        // SAFETY: the caller's promise.
        let raw = unsafe { AnyView::from_raw_parts(start, dtype, shape, strides) }?.raw;
        raw.layout.check_distinct()?;
        Ok(Self { raw, borrow: PhantomData })
    }

    /// Says that the address given to [`from_raw_parts`](Self::from_raw_parts) is on `device`.
    ///
    /// # Safety
    /// As for [`AnyView::assume_on`].
    #[must_use]
    pub unsafe fn assume_on(mut self, device: Device) -> Self {
        self.raw.home = Home { device, ..Home::HOST };
        self
    }

    /// # Safety
    /// `raw` meets the conditions of [`Self::from_raw_parts`], and its elements are distinct.
    #[inline]
    pub(crate) unsafe fn from_raw(raw: Raw) -> Self {
        Self { raw, borrow: PhantomData }
    }

    pub(crate) fn over<T: Element>(elements: &'a mut [T], layout: Layout, offset: usize) -> Result<Self> {
        layout.check_bounds(offset, elements.len())?;
        layout.check_distinct()?;
        let start = elements.as_mut_ptr().wrapping_add(offset).cast();
        Ok(Self { raw: Raw::on_host(start, T::DTYPE, layout), borrow: PhantomData })
    }

    /// `arrange` must be one of `Layout`'s own methods that reach no new element, and none twice.
    pub(crate) fn rearranged(self, arrange: impl FnOnce(Layout) -> Result<(Layout, isize)>) -> Result<Self> {
        let (layout, offset) = arrange(self.raw.layout)?;
        Ok(Self { raw: self.raw.rearranged(layout, offset), ..self })
    }

    #[inline]
    pub(crate) fn raw(&self) -> &Raw {
        &self.raw
    }

    /// Reads it.
    #[inline]
    pub fn view(&self) -> AnyView<'_> {
        AnyView { raw: self.raw, borrow: PhantomData }
    }

    /// Lends it out for a shorter time.
    #[inline]
    pub fn view_mut(&mut self) -> AnyViewMut<'_> {
        AnyViewMut { raw: self.raw, borrow: PhantomData }
    }

    pub(crate) fn into_element<T: Element>(self, index: &[usize]) -> Option<&'a mut T> {
        assert!(self.raw.holds::<T>());
        // SAFETY: an offset of the layout reaches a valid element, which only this view borrows.
        self.raw.layout.offset(index).map(|offset| unsafe { &mut *self.raw.at(offset).cast() })
    }

    pub(crate) fn into_slice<T: Element>(self) -> Option<&'a mut [T]> {
        self.view().as_slice::<T>().map(<[T]>::len).map(|count| match count {
            0 => &mut [],
            // SAFETY: row-major elements are consecutive, and only this view borrows them.
            count => unsafe { std::slice::from_raw_parts_mut(self.raw.start.cast(), count) },
        })
    }

    #[inline]
    pub(crate) fn fill<T: Element>(&mut self, value: T) {
        assert!(self.raw.holds::<T>());
        if self.raw.layout.shape.is_empty() {
            // SAFETY: as in `into_element`.
            return unsafe { self.raw.start.cast::<T>().write(value) };
        }
        if let Some(elements) = self.view_mut().into_slice() {
            return elements.fill(value);
        }
        for offset in self.raw.layout.offsets() {
            // SAFETY: as in `into_element`.
            unsafe { self.raw.start.cast::<T>().offset(offset).write(value) }
        }
    }

    /// Copies `source`, which has the same shape, converting each element.
    pub(crate) fn assign(&mut self, source: &AnyView<'_>) {
        assert!(self.raw.layout.shape == source.shape() && [self.raw.home.device, source.device()] == [Device::Cpu; 2]);
        match (source.dtype(), self.raw.dtype) {
            (from, to) if from == to => with_dtype!(to, T => self.convert(source, |x: T| x)),
            (from, to) if from.work() == to => {
                with_dtype!(from, T => self.convert(source, cast::<T, <T as crate::dtype::Stored>::Work>))
            }
            (from, to) if from == to.work() => {
                with_dtype!(to, T => self.convert(source, cast::<<T as crate::dtype::Stored>::Work, T>))
            }
            (from, to) => {
                let read = with_dtype!(from, T => read_value::<T> as unsafe fn(*const u8) -> Value);
                let pairs = self.raw.layout.offsets().zip(source.raw.layout.offsets());
                // SAFETY: each offset belongs to its view, and `read` was chosen by the source's dtype.
                with_dtype!(to, T => pairs.for_each(|(to, from)| unsafe {
                    self.raw.at(to).cast::<T>().write(T::from_value(read(source.raw.at(from))));
                }));
            }
        }
    }

    fn convert<From: Element, To: Element>(&mut self, source: &AnyView<'_>, convert: impl Fn(From) -> To) {
        assert!(self.raw.holds::<To>());
        if let (Some(from), Some(to)) = (source.as_slice(), self.view_mut().into_slice()) {
            return to.iter_mut().zip(from).for_each(|(to, &from)| *to = convert(from));
        }
        for (offset, element) in self.raw.layout.offsets().zip(source.iter()) {
            // SAFETY: as in `into_element`.
            unsafe { self.raw.start.cast::<To>().offset(offset).write(convert(element)) }
        }
    }
}

fn cast<From: Element, To: Element>(element: From) -> To {
    To::from_value(element.to_value())
}

/// # Safety
/// `at` holds a `T`.
unsafe fn read_value<T: Element>(at: *const u8) -> Value {
    // SAFETY: the caller's promise.
    unsafe { at.cast::<T>().read() }.to_value()
}

impl AnyInput<'_> {
    /// Reads it.
    #[inline]
    pub fn view(&self) -> &AnyView<'_> {
        &self.view
    }

    pub(crate) fn is_owned(&self) -> bool {
        self.owner.is_some()
    }

    /// Takes over the memory of an owned input.
    ///
    /// # Safety
    /// The input is not read once the tensor is dropped, nor an element of it once that is overwritten.
    pub(crate) unsafe fn donate(&mut self) -> Option<AnyTensor> {
        self.owner.take().map(|buffer| AnyTensor { buffer, raw: self.view.raw })
    }
}

impl From<AnyTensor> for AnyInput<'_> {
    #[inline]
    fn from(tensor: AnyTensor) -> Self {
        Self { view: AnyView { raw: tensor.raw, borrow: PhantomData }, owner: Some(tensor.buffer) }
    }
}

impl<'a> From<AnyView<'a>> for AnyInput<'a> {
    #[inline]
    fn from(view: AnyView<'a>) -> Self {
        Self { view, owner: None }
    }
}

impl<'a> From<&'a AnyTensor> for AnyInput<'a> {
    fn from(tensor: &'a AnyTensor) -> Self {
        tensor.view().into()
    }
}

impl Clone for AnyTensor {
    /// # Panics
    /// If the copy cannot be made. [`AnyView::to`] gives an error instead.
    fn clone(&self) -> Self {
        self.view().to(self.device()).unwrap_or_else(|error| panic!("{error}"))
    }
}

impl fmt::Debug for AnyView<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHOWN: usize = 64;
        write!(f, "{}{:?} ", self.dtype(), self.shape())?;
        if self.device() != Device::Cpu {
            return write!(f, "on {}", self.device());
        }
        let mut list = f.debug_list();
        for flat in 0..self.raw.layout.count().min(SHOWN) {
            list.entry(&format_args!("{}", self.value(flat)));
        }
        if self.raw.layout.count() > SHOWN { list.finish_non_exhaustive() } else { list.finish() }
    }
}

impl fmt::Debug for AnyTensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.view().fmt(f)
    }
}
