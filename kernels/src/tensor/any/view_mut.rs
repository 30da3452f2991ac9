//! The erased writable view, and writing through it.
#![expect(unsafe_code)]

use super::AnyView;
use crate::device::Device;
use crate::dtype::{Convert, DType, Element, Value, halves, with_dtype};
use crate::error::Result;
use crate::tensor::Layout;
use crate::tensor::raw::{Home, Raw};
use opsmith_float_mode::DefaultMode;
use std::marker::PhantomData;

/// A writable view of any dtype. No two of its elements share a place.
#[derive(Debug)]
pub struct AnyViewMut<'a> {
    pub(super) raw: Raw,
    pub(super) borrow: PhantomData<&'a mut [u8]>,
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
        Ok(Self { raw: Raw::borrowed(start, T::DTYPE, layout), borrow: PhantomData })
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
        let _mode = DefaultMode::enter();
        if self.assign_halves(source).is_some() {
            return;
        }
        match (source.dtype(), self.raw.dtype) {
            (from, to) if from == to => with_dtype!(to, T => self.convert(source, |x: T| x)),
            (from, to) if from.work() == to => {
                with_dtype!(from, T => self.convert(source, cast::<T, <T as crate::dtype::Stored>::Work>))
            }
            (from, to) if from == to.work() => {
                with_dtype!(to, T => self.convert(source, cast::<<T as crate::dtype::Stored>::Work, T>))
            }
            (DType::F64, DType::F32) => self.convert(source, cast::<f64, f32>),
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

    /// `None` unless both are row-major, and one has 16-bit floats and the other `f32`.
    fn assign_halves(&mut self, source: &AnyView<'_>) -> Option<()> {
        let as_bits = |raw: Raw| Raw { dtype: DType::U16, ..raw };
        match (source.dtype(), self.raw.dtype) {
            (from, DType::F32) if from.is_half() => {
                let bits = AnyView { raw: as_bits(source.raw), ..*source };
                halves::widen(from, bits.as_slice()?, self.view_mut().into_slice()?);
            }
            (DType::F32, to) if to.is_half() => {
                let bits = AnyViewMut { raw: as_bits(self.raw), ..self.view_mut() };
                halves::narrow(to, source.as_slice()?, bits.into_slice()?);
            }
            _ => return None,
        }
        Some(())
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
