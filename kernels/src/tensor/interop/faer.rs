//! faer's matrices, in both directions.
#![expect(unsafe_code)]

use crate::device::Cpu;
use crate::dtype::{DType, Element};
use crate::error::{Error, Result};
use crate::tensor::bridge::{Sealed, Sink, Source};
use crate::tensor::dim::Dyn;
use crate::tensor::rank::Rank;
use crate::tensor::raw::Raw;
use crate::tensor::{AnyView, AnyViewMut, Collect, Input, Layout, Output, Shape, View, ViewMut};
use faer::{Mat, MatMut, MatRef};

fn raw<T: Element>(start: *const T, (rows, cols): (usize, usize), strides: [isize; 2]) -> Result<Raw> {
    Ok(Raw::on_host(start.cast_mut().cast(), T::DTYPE, Layout::strided(&[rows, cols], &strides)?))
}

/// An empty view's address may be anything, but faer wants an aligned one.
#[inline]
fn parts<T>(raw: &Raw, dtype: DType) -> (*mut T, usize, usize, isize, isize) {
    let Layout { shape, strides } = &raw.layout;
    assert!(raw.dtype == dtype && shape.len() == 2);
    match raw.layout.count() {
        0 => (std::ptr::dangling_mut(), shape[0], shape[1], 0, 0),
        _ => (raw.start.cast(), shape[0], shape[1], strides[0], strides[1]),
    }
}

impl<'a, T: Element> TryFrom<MatRef<'a, T>> for View<'a, T, Rank<2>> {
    type Error = Error;

    fn try_from(matrix: MatRef<'a, T>) -> Result<Self> {
        let raw = raw(matrix.as_ptr(), matrix.shape(), [matrix.row_stride(), matrix.col_stride()])?;
        // SAFETY: these are the matrix's own pointer, shape and strides, borrowed for `'a`.
        Ok(Self::wrap(unsafe { AnyView::from_raw(raw) }))
    }
}

impl<'a, T: Element> TryFrom<MatMut<'a, T>> for ViewMut<'a, T, Rank<2>> {
    type Error = Error;

    fn try_from(matrix: MatMut<'a, T>) -> Result<Self> {
        let raw = raw(matrix.as_ptr_mut(), matrix.shape(), [matrix.row_stride(), matrix.col_stride()])?;
        // SAFETY: as above; a `MatMut` is unique, and its elements are distinct.
        Ok(Self::wrap(unsafe { AnyViewMut::from_raw(raw) }))
    }
}

impl<'a, T: Element> From<View<'a, T, Rank<2>>> for MatRef<'a, T> {
    #[inline]
    fn from(view: View<'a, T, Rank<2>>) -> Self {
        let (start, rows, cols, down, across) = parts(AnyView::from(view).raw(), T::DTYPE);
        // SAFETY: a view reaches valid elements of one allocation, borrowed for `'a`.
        unsafe { MatRef::from_raw_parts(start, rows, cols, down, across) }
    }
}

impl<'a, T: Element> From<ViewMut<'a, T, Rank<2>>> for MatMut<'a, T> {
    #[inline]
    fn from(view: ViewMut<'a, T, Rank<2>>) -> Self {
        let (start, rows, cols, down, across) = parts(AnyViewMut::from(view).raw(), T::DTYPE);
        // SAFETY: as above; a `ViewMut` is unique, and its elements are distinct.
        unsafe { MatMut::from_raw_parts_mut(start, rows, cols, down, across) }
    }
}

impl<T: Element> Source<2> for Mat<T> {
    type Element = T;
    type Batch = Rank<0>;
    type Device = Cpu;
    type Rows = Dyn;
    type Cols = Dyn;

    fn source(&self) -> Result<AnyView<'_>> {
        View::try_from(self.as_ref()).map(Into::into)
    }
}

impl<T: Element> Sink<2> for Mat<T> {
    fn sink(&mut self) -> Result<AnyViewMut<'_>> {
        ViewMut::try_from(self.as_mut()).map(Into::into)
    }
}

impl<T: Element> Collect<2> for Mat<T> {
    fn zeros(shape: &Shape) -> Result<Self> {
        // Any other shape is refused by the op, which says what it wanted.
        let (rows, cols) = if let [rows, cols] = **shape { (rows, cols) } else { (0, 0) };
        let mut matrix = Mat::new();
        matrix.try_reserve(rows, cols).map_err(|_| Error::exhausted(format_args!("cannot allocate {shape:?}")))?;
        match rows {
            // SAFETY: it has that capacity, and no element. Resizing would visit each of the empty columns.
            0 => unsafe { matrix.set_dims(rows, cols) },
            _ => matrix.resize_with(rows, cols, |_, _| T::default()),
        }
        Ok(matrix)
    }
}

impl<T> Sealed for MatRef<'_, T> {}
impl<T> Sealed for MatMut<'_, T> {}

impl<T: Element> Input<2> for MatRef<'_, T> {
    type Element = T;
    type Batch = Rank<0>;
    type Device = Cpu;
    type Rows = Dyn;
    type Cols = Dyn;

    fn erased(&self) -> Result<AnyView<'_>> {
        View::try_from(*self).map(Into::into)
    }
}

impl<T: Element> Output<2, T> for MatMut<'_, T> {
    type Rows = Dyn;
    type Cols = Dyn;

    fn erased(&mut self) -> Result<AnyViewMut<'_>> {
        ViewMut::try_from(self.as_mut()).map(Into::into)
    }
}
