//! What the typed form of an op takes and gives.

use super::rank::{AtLeast, DynRank, Ranked};
use super::{AnyInput, AnyView, AnyViewMut, Shape, Tensor, View, ViewMut};
use crate::device::{Cpu, Place};
use crate::dtype::Element;
use crate::error::Result;
use crate::tensor::dim::{Const, Dim, Dyn};

/// An argument of an op: a batch of items that have `CORE` axes each (0 for numbers, 1 for vectors, 2 for matrices).
///
/// | Pass | As |
/// |---|---|
/// | `&Tensor`, `View` | a batch of any rank |
/// | `Tensor` | the same, and the result may take over its memory |
/// | `&[X]`, `&Vec<X>`, `&[X; N]` | a batch of numbers, arrays, nested arrays or nalgebra's fixed-size matrices |
/// | `&X` | one such item |
/// | `&ndarray::Array`, `ArrayView`, `&faer::Mat`, `MatRef` | with the feature of that crate |
///
/// Nothing is copied. The trait is sealed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a batch of items with {CORE} axes",
    note = "pass `&tensor`, a `View` or a slice, with at least {CORE} axes",
    note = "to call an op from another's body, give it the option `on_lanes`, and call that function of its struct"
)]
pub trait Input<const CORE: usize>: Sized + Sealed {
    /// The dtype.
    type Element: Element;
    /// The rank of the batch, without the items' axes.
    type Batch: Ranked;
    /// Where it lives.
    type Device: Place;
    #[doc(hidden)]
    type Rows: Dim;
    #[doc(hidden)]
    type Cols: Dim;

    #[doc(hidden)]
    fn erased(&self) -> Result<AnyView<'_>>;

    /// `keeper` holds what is only borrowed from.
    #[doc(hidden)]
    #[inline]
    fn lend(self, keeper: &mut Option<Self>) -> Result<AnyInput<'_>> {
        keeper.insert(self).erased().map(AnyInput::from)
    }
}

/// Where an op writes a result: a [`ViewMut`], `&mut` of anything that can be an [`Input`], or `()` for an output
/// that was not asked for. The trait is sealed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot receive a batch of `{T}` items with {CORE} axes",
    note = "pass `&mut tensor`, a `ViewMut` or a mutable slice of the output's dtype"
)]
pub trait Output<const CORE: usize, T>: Sealed {
    #[doc(hidden)]
    type Rows: Dim;
    #[doc(hidden)]
    type Cols: Dim;

    #[doc(hidden)]
    fn erased(&mut self) -> Result<AnyViewMut<'_>>;
}

/// A container that an op's `collect` creates and fills: a `Vec` of items, one item, a [`Tensor`], an
/// `ndarray::Array` or a `faer::Mat`. The trait is sealed.
pub trait Collect<const CORE: usize>: Sink<CORE> + Sized {
    #[doc(hidden)]
    fn zeros(shape: &Shape) -> Result<Self>;
}

/// A tangent or a cotangent: an [`Input`] of dtype `T`, or `()` for one that is zero. The trait is sealed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a batch of `{T}` items with {CORE} axes",
    note = "pass `&tensor`, a `View` or a slice, or `()` for zeros"
)]
pub trait Seed<const CORE: usize, T>: Sealed {
    #[doc(hidden)]
    fn erased(&self) -> Result<AnyView<'_>>;
}

impl<const CORE: usize, T, X: Input<CORE, Element = T>> Seed<CORE, T> for X {
    fn erased(&self) -> Result<AnyView<'_>> {
        Input::erased(self)
    }
}

impl<const CORE: usize, T: Element> Seed<CORE, T> for () {
    fn erased(&self) -> Result<AnyView<'_>> {
        AnyView::zeros(T::DTYPE, &[0])
    }
}

pub(super) use sealed::{Sealed, Sink, Source};

mod sealed {
    use super::*;

    pub trait Sealed {}

    /// What a reference makes an [`Input`].
    #[diagnostic::on_unimplemented(message = "`{Self}` is not a batch of items with {CORE} axes")]
    pub trait Source<const CORE: usize> {
        type Element: Element;
        type Batch: Ranked;
        type Device: Place;
        type Rows: Dim;
        type Cols: Dim;

        fn source(&self) -> Result<AnyView<'_>>;
    }

    /// What a mutable reference makes an [`Output`].
    pub trait Sink<const CORE: usize>: Source<CORE> {
        fn sink(&mut self) -> Result<AnyViewMut<'_>>;
    }
}

impl<S: ?Sized> Sealed for &S {}
impl<S: ?Sized> Sealed for &mut S {}
impl Sealed for () {}
impl<T, R, D> Sealed for Tensor<T, R, D> {}
impl<T, R, D> Sealed for View<'_, T, R, D> {}
impl<T, R, D> Sealed for ViewMut<'_, T, R, D> {}

/// The associated types of something that is passed as `$source` is.
macro_rules! passed_as {
    ($source:ty) => {
        type Element = <$source as Source<CORE>>::Element;
        type Batch = <$source as Source<CORE>>::Batch;
        type Device = <$source as Source<CORE>>::Device;
        type Rows = <$source as Source<CORE>>::Rows;
        type Cols = <$source as Source<CORE>>::Cols;
    };
}
#[allow(unused_imports, reason = "only optional features need it")]
pub(super) use passed_as;

impl<const CORE: usize, S: Source<CORE> + ?Sized> Input<CORE> for &S {
    passed_as!(S);

    #[inline]
    fn erased(&self) -> Result<AnyView<'_>> {
        S::source(self)
    }
}

impl<const CORE: usize, S: Sink<CORE> + ?Sized> Output<CORE, S::Element> for &mut S {
    type Rows = S::Rows;
    type Cols = S::Cols;

    #[inline]
    fn erased(&mut self) -> Result<AnyViewMut<'_>> {
        S::sink(self)
    }
}

impl<const CORE: usize, T: Element> Output<CORE, T> for () {
    type Rows = Const<0>;
    type Cols = Const<0>;

    fn erased(&mut self) -> Result<AnyViewMut<'_>> {
        ViewMut::<T, _>::new(&mut [], [0]).map(Into::into)
    }
}

macro_rules! sources {
    ($($tensor:ty: |$it:ident| $view:expr;)*) => {$(
        impl<const CORE: usize, T: Element, R: AtLeast<CORE>, D: Place> Source<CORE> for $tensor {
            type Element = T;
            type Batch = R::Rest;
            type Device = D;
            type Rows = Dyn;
            type Cols = Dyn;

            #[inline]
            fn source(&self) -> Result<AnyView<'_>> {
                let $it = self;
                Ok($view.into())
            }
        }
    )*};
}

sources! {
    Tensor<T, R, D>: |tensor| tensor.view();
    ViewMut<'_, T, R, D>: |view| view.view();
    View<'_, T, R, D>: |view| *view;
}

impl<const CORE: usize, T: Element, R: AtLeast<CORE>, D: Place> Input<CORE> for View<'_, T, R, D> {
    passed_as!(Self);

    #[inline]
    fn erased(&self) -> Result<AnyView<'_>> {
        Ok((*self).into())
    }
}

impl<const CORE: usize, T: Element, R: AtLeast<CORE>, D: Place> Input<CORE> for Tensor<T, R, D> {
    passed_as!(Self);

    fn erased(&self) -> Result<AnyView<'_>> {
        Ok(self.view().into())
    }

    fn lend(self, _: &mut Option<Self>) -> Result<AnyInput<'_>> {
        Ok(self.into())
    }
}

impl<const CORE: usize, T: Element, R: AtLeast<CORE>, D: Place> Sink<CORE> for Tensor<T, R, D> {
    #[inline]
    fn sink(&mut self) -> Result<AnyViewMut<'_>> {
        Ok(self.view_mut().into())
    }
}

impl<const CORE: usize, T: Element, R: AtLeast<CORE>, D: Place> Sink<CORE> for ViewMut<'_, T, R, D> {
    #[inline]
    fn sink(&mut self) -> Result<AnyViewMut<'_>> {
        Ok(self.view_mut().into())
    }
}

impl<const CORE: usize, T: Element, R: AtLeast<CORE>, D: Place> Output<CORE, T> for ViewMut<'_, T, R, D> {
    type Rows = Dyn;
    type Cols = Dyn;

    #[inline]
    fn erased(&mut self) -> Result<AnyViewMut<'_>> {
        Ok(self.view_mut().into())
    }
}

impl<const CORE: usize, T: Element, R: AtLeast<CORE>> Collect<CORE> for Tensor<T, R, Cpu> {
    fn zeros(shape: &Shape) -> Result<Self> {
        super::AnyTensor::from(Tensor::<T, DynRank>::zeros(*shape)?).try_into()
    }
}
