//! Typed views of a tensor or of a caller's slice.

use super::rank::{AtLeast, DynRank, Ranked};
use super::{AnyInput, AnyView, AnyViewMut, IntoShape, Layout};
use crate::device::{Cpu, Device, Place};
use crate::dtype::Element;
use crate::error::{Error, Result, ensure};
use std::fmt;
use std::marker::PhantomData;
use std::ops::{Bound, Range, RangeBounds};

/// A borrowed tensor with any strides, negative and zero ones included. Only `cast` and `to` copy elements.
#[derive(Clone, Copy)]
pub struct View<'a, T, R = DynRank, D = Cpu> {
    any: AnyView<'a>,
    marker: PhantomData<(T, R, D)>,
}

/// A writable view, for an op's output. No two of its elements share a place.
#[derive(Debug)]
pub struct ViewMut<'a, T, R = DynRank, D = Cpu> {
    any: AnyViewMut<'a>,
    marker: PhantomData<(T, R, D)>,
}

#[inline]
pub(super) fn check_type<T: Element, R: Ranked, D: Place>(view: &AnyView<'_>) -> Result<()> {
    ensure!(view.dtype() == T::DTYPE, "the tensor holds {}, not {}", view.dtype(), T::DTYPE);
    ensure!(view.device().kind() == D::KIND, "the tensor is on {}, not {}", view.device(), D::KIND);
    let rank = R::STATIC.unwrap_or(view.shape().len());
    ensure!(view.shape().len() == rank, "the tensor has shape {:?}, not rank {rank}", view.shape());
    Ok(())
}

fn sliced(layout: Layout, axis: usize, range: impl RangeBounds<usize>, step: isize) -> Result<(Layout, isize)> {
    let start = match range.start_bound() {
        Bound::Included(&start) => start,
        Bound::Excluded(&before) => before.saturating_add(1),
        Bound::Unbounded => 0,
    };
    let end = match range.end_bound() {
        Bound::Included(&last) => last.saturating_add(1),
        Bound::Excluded(&end) => end,
        Bound::Unbounded => layout.shape.get(axis).copied().unwrap_or(0),
    };
    layout.sliced(axis, Range { start, end }, step)
}

/// What both kinds of view can do.
macro_rules! view {
    ($view:ident, $any:ident, $slice:ty) => {
        impl<'a, T: Element, R: Ranked> $view<'a, T, R> {
            /// Borrows `elements`, which are in row-major order.
            ///
            /// # Errors
            /// If `shape` does not hold exactly that many.
            pub fn new(elements: $slice, shape: impl IntoShape<Rank = R>) -> Result<Self> {
                let layout = Layout::filling(shape.as_ref(), elements.len())?;
                $any::over(elements, layout, 0).map(Self::wrap)
            }

            /// Borrows part of `elements`: index `[i, j, ..]` is `offset + i * strides[0] + j * strides[1] + ..`.
            ///
            /// # Errors
            /// If an index would fall outside the slice, or a writable view would overlap itself.
            pub fn strided(
                elements: $slice,
                shape: impl IntoShape<Rank = R>,
                strides: &[isize],
                offset: usize,
            ) -> Result<Self> {
                $any::over(elements, Layout::strided(shape.as_ref(), strides)?, offset).map(Self::wrap)
            }
        }

        impl<'a, T: Element, R: Ranked, D: Place> $view<'a, T, R, D> {
            #[inline]
            pub(crate) fn wrap(any: $any<'a>) -> Self {
                Self { any, marker: PhantomData }
            }

            /// The lengths of the axes.
            #[inline]
            pub fn shape(&self) -> &[usize] {
                &self.any.raw().layout.shape
            }

            /// Where the elements live.
            pub fn device(&self) -> Device {
                self.any.raw().home.device
            }

            /// The step along each axis, in elements.
            #[inline]
            pub fn strides(&self) -> &[isize] {
                self.any.raw().layout.strides()
            }

            /// Swaps the last two axes, which transposes every matrix. Below rank 2 nothing changes.
            #[must_use]
            pub fn transpose(self) -> Self {
                Self::wrap(self.any.rearranged(|layout| Ok((layout.transposed(), 0))).expect("it cannot fail"))
            }

            /// Makes axis `order[i]` the `i`th.
            ///
            /// # Errors
            /// If `order` does not name each axis once.
            pub fn permute(self, order: &[usize]) -> Result<Self> {
                self.any.rearranged(|layout| Ok((layout.permuted(order)?, 0))).map(Self::wrap)
            }

            /// Keeps every `step`th position of `range` along `axis`. A negative step starts from the range's end.
            ///
            /// # Errors
            /// If the axis or range is outside the shape, or `step` is 0.
            pub fn slice(self, axis: usize, range: impl RangeBounds<usize>, step: isize) -> Result<Self> {
                self.any.rearranged(|layout| sliced(layout, axis, range, step)).map(Self::wrap)
            }

            /// Keeps one position along `axis`, and removes that axis.
            ///
            /// # Errors
            /// If the axis or position is outside the shape.
            pub fn at(self, axis: usize, position: usize) -> Result<$view<'a, T, R::Rest, D>>
            where
                R: AtLeast<1>,
            {
                self.any.rearranged(|layout| layout.indexed(axis, position)).map($view::wrap)
            }

            /// The same elements in another shape.
            ///
            /// # Errors
            /// If the view is not row-major, or the number of elements differs.
            pub fn reshape<S: IntoShape>(self, shape: S) -> Result<$view<'a, T, S::Rank, D>> {
                self.any.rearranged(|layout| Ok((layout.reshaped(shape.as_ref())?, 0))).map($view::wrap)
            }

            /// Forgets the static rank.
            pub fn into_dyn(self) -> $view<'a, T, DynRank, D> {
                $view::wrap(self.any)
            }
        }

        impl<'a, T, R, D> From<$view<'a, T, R, D>> for $any<'a> {
            #[inline]
            fn from(view: $view<'a, T, R, D>) -> Self {
                view.any
            }
        }
    };
}
view!(View, AnyView, &'a [T]);
view!(ViewMut, AnyViewMut, &'a mut [T]);

impl<'a, T: Element, R: Ranked, D: Place> View<'a, T, R, D> {
    /// Repeats axes of length 1, and adds leading ones, as NumPy does.
    ///
    /// # Errors
    /// If the shapes do not broadcast.
    pub fn broadcast<S: IntoShape>(self, shape: S) -> Result<View<'a, T, S::Rank, D>> {
        self.any.rearranged(|layout| Ok((layout.broadcast(shape.as_ref())?, 0))).map(View::wrap)
    }
}

impl<'a, T: Element, R: Ranked> View<'a, T, R> {
    /// The element at `index`, if that is within the shape.
    pub fn get(&self, index: &[usize]) -> Option<&'a T> {
        self.any.get(index)
    }

    /// The elements in row-major order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = T> + Clone + use<'a, T, R> {
        self.any.iter()
    }

    /// The elements, if they lie in row-major order with no gaps.
    pub fn as_slice(&self) -> Option<&'a [T]> {
        self.any.as_slice()
    }
}

impl<T: Element, R: Ranked, D: Place> ViewMut<'_, T, R, D> {
    /// Reads it.
    #[inline]
    pub fn view(&self) -> View<'_, T, R, D> {
        View::wrap(self.any.view())
    }

    /// Lends it out for a shorter time.
    #[inline]
    pub fn view_mut(&mut self) -> ViewMut<'_, T, R, D> {
        ViewMut::wrap(self.any.view_mut())
    }
}

impl<T: Element, R: Ranked> ViewMut<'_, T, R> {
    /// The element at `index`, if that is within the shape.
    pub fn get_mut(&mut self, index: &[usize]) -> Option<&mut T> {
        self.any.view_mut().into_element(index)
    }
}

impl<'a, T: Element, R: Ranked, D: Place> TryFrom<AnyView<'a>> for View<'a, T, R, D> {
    type Error = Error;

    #[inline]
    fn try_from(any: AnyView<'a>) -> Result<Self> {
        check_type::<T, R, D>(&any).map(|()| Self::wrap(any))
    }
}

impl<'a, T: Element, R: Ranked, D: Place> TryFrom<AnyViewMut<'a>> for ViewMut<'a, T, R, D> {
    type Error = Error;

    #[inline]
    fn try_from(any: AnyViewMut<'a>) -> Result<Self> {
        check_type::<T, R, D>(&any.view()).map(|()| Self::wrap(any))
    }
}

impl<'a, T, R, D> From<View<'a, T, R, D>> for AnyInput<'a> {
    #[inline]
    fn from(view: View<'a, T, R, D>) -> Self {
        view.any.into()
    }
}

impl<T, R, D> fmt::Debug for View<'_, T, R, D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.any.fmt(f)
    }
}
