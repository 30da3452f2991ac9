//! ndarray's arrays and views, with any strides, in both directions.
#![expect(unsafe_code)]

use crate::device::Cpu;
use crate::dtype::Element;
use crate::error::{Error, Result, ensure};
use crate::tensor::bridge::{Sealed, Sink, Source, passed_as};
use crate::tensor::dim::Dyn;
use crate::tensor::rank::{AtLeast, DynRank, Rank, Ranked};
use crate::tensor::{AnyTensor, AnyView, AnyViewMut, Collect, Input, Output, Shape, Tensor, View};
use ndarray::{Array, ArrayBase, ArrayView, ArrayViewMut, Axis, Data, DataMut, Dimension, IxDyn, ShapeBuilder};

/// An ndarray dimension type, and the rank that it stands for.
pub trait HasRank: Dimension {
    type Rank: Ranked;
}

impl HasRank for IxDyn {
    type Rank = DynRank;
}

impl<const R: usize> HasRank for ndarray::Dim<[usize; R]>
where
    Self: Dimension,
    Rank<R>: Ranked,
{
    type Rank = Rank<R>;
}

impl<const CORE: usize, S: Data<Elem: Element>, D: HasRank<Rank: AtLeast<CORE>>> Source<CORE> for ArrayBase<S, D> {
    type Element = S::Elem;
    type Batch = <D::Rank as AtLeast<CORE>>::Rest;
    type Device = Cpu;
    type Rows = Dyn;
    type Cols = Dyn;

    fn source(&self) -> Result<AnyView<'_>> {
        // SAFETY: these are the borrowed array's own pointer, shape and strides.
        unsafe { AnyView::from_raw_parts(self.as_ptr().cast(), S::Elem::DTYPE, self.shape(), self.strides()) }
    }
}

impl<const CORE: usize, S: DataMut<Elem: Element>, D: HasRank<Rank: AtLeast<CORE>>> Sink<CORE> for ArrayBase<S, D> {
    fn sink(&mut self) -> Result<AnyViewMut<'_>> {
        // This unshares an `ArcArray`, which can change its strides, so it comes first.
        let start = self.as_mut_ptr().cast();
        // SAFETY: these are the uniquely borrowed array's own pointer, shape and strides.
        unsafe { AnyViewMut::from_raw_parts(start, S::Elem::DTYPE, self.shape(), self.strides()) }
    }
}

impl<T, D> Sealed for ArrayView<'_, T, D> {}
impl<T, D> Sealed for ArrayViewMut<'_, T, D> {}

impl<const CORE: usize, T: Element, D: HasRank<Rank: AtLeast<CORE>>> Input<CORE> for ArrayView<'_, T, D> {
    passed_as!(Self);

    fn erased(&self) -> Result<AnyView<'_>> {
        Source::<CORE>::source(self)
    }
}

impl<const CORE: usize, T: Element, D: HasRank<Rank: AtLeast<CORE>>> Output<CORE, T> for ArrayViewMut<'_, T, D> {
    type Rows = Dyn;
    type Cols = Dyn;

    fn erased(&mut self) -> Result<AnyViewMut<'_>> {
        Sink::<CORE>::sink(self)
    }
}

impl<const CORE: usize, T: Element, D: HasRank<Rank: AtLeast<CORE>>> Collect<CORE> for Array<T, D> {
    fn zeros(shape: &Shape) -> Result<Self> {
        Tensor::<T, D::Rank>::try_from(AnyTensor::zeros(T::DTYPE, shape)?)?.try_into()
    }
}

fn refused(error: ndarray::ShapeError) -> Error {
    Error::invalid(format_args!("ndarray refuses the shape: {error}"))
}

/// Moves the elements, with no copy.
impl<T: Element, R: Ranked, D: Dimension> TryFrom<Tensor<T, R>> for Array<T, D> {
    type Error = Error;

    fn try_from(tensor: Tensor<T, R>) -> Result<Self> {
        let shape = IxDyn(tensor.shape());
        Array::from_shape_vec(shape, tensor.into_vec()).and_then(Array::into_dimensionality).map_err(refused)
    }
}

impl<'a, T: Element, R: Ranked, D: Dimension> TryFrom<ArrayView<'a, T, D>> for View<'a, T, R> {
    type Error = Error;

    fn try_from(array: ArrayView<'a, T, D>) -> Result<Self> {
        // SAFETY: these are the view's own pointer, shape and strides, borrowed for `'a`.
        unsafe { AnyView::from_raw_parts(array.as_ptr().cast(), T::DTYPE, array.shape(), array.strides()) }?.try_into()
    }
}

impl<'a, T: Element, R: Ranked, D: Dimension> TryFrom<View<'a, T, R>> for ArrayView<'a, T, D> {
    type Error = Error;

    fn try_from(view: View<'a, T, R>) -> Result<Self> {
        let shape = IxDyn(view.shape());
        if let Some(elements) = view.as_slice() {
            return ArrayView::from_shape(shape, elements).and_then(ArrayView::into_dimensionality).map_err(refused);
        }
        ensure!(!view.strides().contains(&isize::MIN), "ndarray refuses the strides {:?}", view.strides());
        // ndarray builds views from positive strides only, so reversed axes are turned round and back.
        let reversed = Vec::from_iter((0..shape.ndim()).filter(|&axis| view.strides()[axis] < 0));
        let forward = reversed.iter().try_fold(view, |view, &axis| view.slice(axis, .., -1))?;
        let strides = IxDyn(&Vec::from_iter(forward.strides().iter().map(|stride| stride.unsigned_abs())));
        let start = AnyView::from(forward).raw().start.cast_const().cast();
        // SAFETY: the view is not empty, its strides are not negative, and its elements are borrowed for `'a`.
        let mut array = unsafe { ArrayView::from_shape_ptr(shape.strides(strides), start) };
        reversed.into_iter().for_each(|axis| array.invert_axis(Axis(axis)));
        array.into_dimensionality().map_err(refused)
    }
}
