//! The erased view, and reading through it.
#![expect(unsafe_code)]

use crate::device::Device;
use crate::dtype::{Convert, DType, Element, Value, with_dtype};
use crate::error::{Result, ensure};
use crate::tensor::raw::{Home, Raw};
use crate::tensor::{Layout, MAX_RANK, Shape};
use std::fmt;
use std::marker::PhantomData;

/// A borrowed tensor of any dtype, with any strides.
#[derive(Clone, Copy)]
pub struct AnyView<'a> {
    pub(super) raw: Raw,
    pub(super) borrow: PhantomData<&'a [u8]>,
}

impl<'a> AnyView<'a> {
    /// Borrows foreign memory. `start` is the element whose indices are all zero, and strides count elements.
    /// An empty array may have any address and strides.
    ///
    /// # Errors
    /// If there are too many axes or elements, or `start` is not aligned for `dtype`.
    ///
    /// # Safety
    /// Every element that the shape and strides reach lies in one allocation, holds a valid `dtype` (a `bool` is 0
    /// or 1), and is not written to during `'a`.
    #[inline]
    pub unsafe fn from_raw_parts(start: *const u8, dtype: DType, shape: &[usize], strides: &[isize]) -> Result<Self> {
        let raw = Raw::borrowed(start.cast_mut(), dtype, Layout::strided(shape, strides)?);
        ensure!(raw.start.addr().is_multiple_of(dtype.align()), "the address {start:p} is not aligned for {dtype}");
        Ok(Self { raw, borrow: PhantomData })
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
        Ok(Self { raw: Raw::borrowed(start, T::DTYPE, layout), borrow: PhantomData })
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
        let layout = Layout { shape: Shape::new(shape)?, strides: [0; MAX_RANK] };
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
