//! Slices of numbers, arrays and fixed-size matrices as batches.
#![expect(unsafe_code)]

use crate::device::Cpu;
use crate::dtype::{Element, table};
use crate::error::Status;
use crate::error::{Error, Result};
use crate::tensor::bridge::{Sink, Source};
use crate::tensor::dim::{Const, Dim, Dyn};
use crate::tensor::rank::Rank;
use crate::tensor::raw::Raw;
use crate::tensor::{AnyView, AnyViewMut, Collect, Layout, MAX_RANK, Shape};

/// A value of fixed shape with `CORE` axes.
///
/// # Safety
/// It consists of exactly `Rows * Cols` elements, which `STRIDES` reach once each.
pub unsafe trait Item<const CORE: usize>: Copy {
    type Element: Element;
    type Rows: Dim;
    type Cols: Dim;
    const STRIDES: [isize; 2];
}

/// Lays out `count` items, or one with no batch axis.
#[inline(always)]
fn raw<const CORE: usize, X: Item<CORE>>(start: *const X, count: Option<usize>) -> Raw {
    let (rows, cols) = (X::Rows::FIXED.unwrap_or(0), X::Cols::FIXED.unwrap_or(0));
    let lengths = [count.unwrap_or(1), rows, cols];
    let steps = [(rows * cols) as isize, X::STRIDES[0], X::STRIDES[1]];
    let skip = usize::from(count.is_none());
    let shape = Shape::from_fn(CORE + 1 - skip, |axis| lengths[axis + skip]);
    let mut strides = [0; MAX_RANK];
    strides[..3 - skip].copy_from_slice(&steps[skip..]);
    Raw::on_host(start.cast_mut().cast(), X::Element::DTYPE, Layout { shape, strides })
}

#[inline(always)]
pub(super) fn view<const CORE: usize, X: Item<CORE>>(items: &[X], batched: bool) -> Result<AnyView<'_>> {
    assert!(batched || items.len() == 1);
    // SAFETY: by `Item`'s promise, the layout reaches just the elements of the borrowed items.
    Ok(unsafe { AnyView::from_raw(raw(items.as_ptr(), batched.then_some(items.len()))) })
}

#[inline(always)]
pub(super) fn view_mut<const CORE: usize, X: Item<CORE>>(items: &mut [X], batched: bool) -> Result<AnyViewMut<'_>> {
    assert!(batched || items.len() == 1);
    // SAFETY: as in `view`, and it reaches each of them once.
    Ok(unsafe { AnyViewMut::from_raw(raw(items.as_mut_ptr(), batched.then_some(items.len()))) })
}

pub(super) fn zero<const CORE: usize, X: Item<CORE>>() -> X {
    // SAFETY: an item is made of numbers, for which zero bits are valid.
    unsafe { std::mem::zeroed() }
}

// SAFETY: one element.
unsafe impl<T: Element> Item<0> for T {
    type Element = T;
    type Rows = Const<1>;
    type Cols = Const<1>;
    const STRIDES: [isize; 2] = [0, 0];
}

// SAFETY: the elements of an array are consecutive.
unsafe impl<T: Element, const N: usize> Item<1> for [T; N] {
    type Element = T;
    type Rows = Const<N>;
    type Cols = Const<1>;
    const STRIDES: [isize; 2] = [1, 0];
}

// SAFETY: as above, twice.
unsafe impl<T: Element, const R: usize, const C: usize> Item<2> for [[T; C]; R] {
    type Element = T;
    type Rows = Const<R>;
    type Cols = Const<C>;
    const STRIDES: [isize; 2] = [C as isize, 1];
}

macro_rules! batches {
    ($([$($generics:tt)*] $batch:ty;)*) => {$(
        impl<const CORE: usize, X: Item<CORE>, $($generics)*> Source<CORE> for $batch {
            type Element = X::Element;
            type Batch = Rank<1>;
            type Device = Cpu;
            type Rows = X::Rows;
            type Cols = X::Cols;

            #[inline]
            fn source(&self) -> Result<AnyView<'_>> {
                view(self, true)
            }
        }

        impl<const CORE: usize, X: Item<CORE>, $($generics)*> Sink<CORE> for $batch {
            #[inline]
            fn sink(&mut self) -> Result<AnyViewMut<'_>> {
                view_mut(self, true)
            }
        }
    )*};
}

batches! {
    [] [X];
    [] Vec<X>;
    [const N: usize] [X; N];
}

impl<const CORE: usize, X: Item<CORE>> Collect<CORE> for Vec<X> {
    fn zeros(shape: &Shape) -> Result<Self> {
        let (count, mut items) = (shape.first().copied().unwrap_or(0), Vec::<X>::new());
        items.try_reserve_exact(count).map_err(|_| Error::exhausted(format_args!("cannot allocate {count} items")))?;
        // SAFETY: it has that capacity, and zero bits are valid as in `zero`. Resizing would visit each empty item.
        unsafe {
            items.as_mut_ptr().write_bytes(0, count);
            items.set_len(count);
        }
        Ok(items)
    }
}

/// Makes one item, with no batch axis, a source, a sink and something to collect into.
macro_rules! single {
    ($core:literal, [$($generics:tt)*] $item:ty) => {
        const _: () = {
            use $crate::tensor::bridge::{Collect, Sink, Source};
            use $crate::tensor::interop::items::{Item, view, view_mut, zero};

            impl<$($generics)*> Source<$core> for $item {
                type Element = <Self as Item<$core>>::Element;
                type Batch = $crate::tensor::rank::Rank<0>;
                type Device = $crate::device::Cpu;
                type Rows = <Self as Item<$core>>::Rows;
                type Cols = <Self as Item<$core>>::Cols;

                #[inline]
                fn source(&self) -> $crate::error::Result<$crate::tensor::AnyView<'_>> {
                    view::<$core, Self>(std::slice::from_ref(self), false)
                }
            }

            impl<$($generics)*> Sink<$core> for $item {
                #[inline]
                fn sink(&mut self) -> $crate::error::Result<$crate::tensor::AnyViewMut<'_>> {
                    view_mut::<$core, Self>(std::slice::from_mut(self), false)
                }
            }

            impl<$($generics)*> Collect<$core> for $item {
                fn zeros(_: &$crate::tensor::Shape) -> $crate::error::Result<Self> {
                    Ok(zero::<$core, Self>())
                }
            }
        };
    };
}
#[allow(unused_imports, reason = "only optional features need it")]
pub(super) use single;

/// A slice of numbers is also one vector, and a slice of arrays one matrix. These are written per dtype, or they would
/// overlap the batches above.
macro_rules! numbers {
    ($([$variant:ident $name:literal $ty:ty, $($rest:tt)*])*) => {$(
        single!(0, [] $ty);
        single!(1, [const N: usize] [$ty; N]);
        single!(2, [const R: usize, const C: usize] [[$ty; C]; R]);
        numbers!(@whole $ty: 1 of 0, Dyn, [] [$ty], [] Vec<$ty>);
        numbers!(@whole $ty: 2 of 1, Const<C>, [const C: usize] [[$ty; C]], [const C: usize] Vec<[$ty; C]>);
    )*};
    (@whole $ty:ty: $core:literal of $each:literal, $cols:ty, $([$($generics:tt)*] $whole:ty),*) => {$(
        impl<$($generics)*> Source<$core> for $whole {
            type Element = $ty;
            type Batch = Rank<0>;
            type Device = Cpu;
            type Rows = Dyn;
            type Cols = $cols;

            #[inline]
            fn source(&self) -> Result<AnyView<'_>> {
                view::<$each, _>(self, true)
            }
        }

        impl<$($generics)*> Sink<$core> for $whole {
            #[inline]
            fn sink(&mut self) -> Result<AnyViewMut<'_>> {
                view_mut::<$each, _>(self, true)
            }
        }
    )*};
}
table!(numbers);
single!(0, [] Status);
