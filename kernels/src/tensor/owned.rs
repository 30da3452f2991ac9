//! The typed, owned tensor.

use super::rank::{DynRank, Rank, Ranked};
use super::view::check_type;
use super::{AnyInput, AnyTensor, IntoShape, View, ViewMut};
use crate::device::{Cpu, Device, Place};
use crate::dtype::Element;
use crate::error::{Error, Result};
use std::fmt;
use std::marker::PhantomData;

/// An owned, row-major tensor of dtype `T` and rank `R` on device `D`.
///
/// Pass `&tensor` to an op to keep it, or `tensor` to let the result take over its memory.
pub struct Tensor<T, R = DynRank, D = Cpu> {
    pub(crate) any: AnyTensor,
    pub(crate) marker: PhantomData<(T, R, D)>,
}

impl<T: Element, R: Ranked, D: Place> Tensor<T, R, D> {
    #[inline]
    pub(crate) fn wrap(any: AnyTensor) -> Self {
        debug_assert!(check_type::<T, R, D>(&any.view()).is_ok());
        Self { any, marker: PhantomData }
    }

    /// The lengths of the axes.
    #[inline]
    pub fn shape(&self) -> &[usize] {
        self.any.shape()
    }

    /// Where the elements live.
    pub fn device(&self) -> Device {
        self.any.device()
    }

    /// Borrows all of it. Views can be sliced, transposed and broadcast.
    #[inline]
    pub fn view(&self) -> View<'_, T, R, D> {
        View::wrap(self.any.view())
    }

    /// Borrows all of it for writing.
    #[inline]
    pub fn view_mut(&mut self) -> ViewMut<'_, T, R, D> {
        ViewMut::wrap(self.any.view_mut())
    }

    /// The same elements in another shape.
    ///
    /// # Errors
    /// If the number of elements differs.
    pub fn reshape<S: IntoShape>(self, shape: S) -> Result<Tensor<T, S::Rank, D>> {
        self.any.reshape(shape.as_ref()).map(Tensor::wrap)
    }

    /// Forgets the static rank.
    pub fn into_dyn(self) -> Tensor<T, DynRank, D> {
        Tensor::wrap(self.any)
    }

    /// Gives it a static rank.
    ///
    /// # Errors
    /// If it has another.
    pub fn into_rank<const RANK: usize>(self) -> Result<Tensor<T, Rank<RANK>, D>>
    where
        Rank<RANK>: Ranked,
    {
        self.any.try_into()
    }
}

impl<T: Element, R: Ranked> Tensor<T, R> {
    /// Takes over `elements`, which are in row-major order.
    ///
    /// # Errors
    /// If `shape` does not hold exactly that many.
    pub fn from_vec(elements: Vec<T>, shape: impl IntoShape<Rank = R>) -> Result<Self> {
        AnyTensor::from_vec(elements, shape.as_ref()).map(Self::wrap)
    }

    /// A tensor of zeros.
    ///
    /// # Errors
    /// If it has too many axes, or does not fit in memory.
    pub fn zeros(shape: impl IntoShape<Rank = R>) -> Result<Self> {
        AnyTensor::zeros(T::DTYPE, shape.as_ref()).map(Self::wrap)
    }

    /// The elements in row-major order.
    #[inline]
    pub fn as_slice(&self) -> &[T] {
        self.any.as_slice()
    }

    /// The elements in row-major order, for writing.
    pub fn as_mut_slice(&mut self) -> &mut [T] {
        self.any.view_mut().into_slice().unwrap_or_default()
    }

    /// The elements in row-major order, with no copy.
    pub fn into_vec(self) -> Vec<T> {
        self.any.into_vec()
    }
}

impl<T: Element, const RANK: usize> Tensor<T, Rank<RANK>>
where
    Rank<RANK>: Ranked,
{
    /// Calls `element` with each index, in row-major order.
    ///
    /// # Errors
    /// If it does not fit in memory.
    pub fn from_fn(shape: [usize; RANK], mut element: impl FnMut([usize; RANK]) -> T) -> Result<Self> {
        let (mut tensor, mut index) = (Self::zeros(shape)?, [0; RANK]);
        for place in tensor.as_mut_slice() {
            *place = element(index);
            for axis in (0..RANK).rev() {
                index[axis] += 1;
                if index[axis] < shape[axis] {
                    break;
                }
                index[axis] = 0;
            }
        }
        Ok(tensor)
    }
}

impl<T: Element, R: Ranked, const AXES: usize> std::ops::Index<[usize; AXES]> for Tensor<T, R> {
    type Output = T;

    /// # Panics
    /// If the index is outside the shape. [`View::get`] does not.
    #[inline]
    fn index(&self, index: [usize; AXES]) -> &T {
        const { assert!(R::STATIC.is_none() || matches!(R::STATIC, Some(rank) if rank == AXES), "wrong number of axes") };
        let shape = self.shape();
        let inside = shape.len() == AXES && index.iter().zip(shape).all(|(i, length)| i < length);
        assert!(inside, "{index:?} is outside the shape {shape:?}");
        &self.as_slice()[index.iter().zip(shape).fold(0, |flat, (i, length)| flat * length + i)]
    }
}

impl<T, R, D> From<Tensor<T, R, D>> for AnyTensor {
    #[inline]
    fn from(tensor: Tensor<T, R, D>) -> Self {
        tensor.any
    }
}

impl<T, R, D> From<Tensor<T, R, D>> for AnyInput<'_> {
    #[inline]
    fn from(tensor: Tensor<T, R, D>) -> Self {
        tensor.any.into()
    }
}

impl<'a, T, R, D> From<&'a Tensor<T, R, D>> for AnyInput<'a> {
    fn from(tensor: &'a Tensor<T, R, D>) -> Self {
        tensor.any.view().into()
    }
}

impl<T: Element, R: Ranked, D: Place> TryFrom<AnyTensor> for Tensor<T, R, D> {
    type Error = Error;

    fn try_from(any: AnyTensor) -> Result<Self> {
        check_type::<T, R, D>(&any.view())?;
        Ok(Self::wrap(any))
    }
}

impl<T: Element, R: Ranked, Other: Ranked> PartialEq<Tensor<T, Other>> for Tensor<T, R> {
    fn eq(&self, other: &Tensor<T, Other>) -> bool {
        self.shape() == other.shape() && self.as_slice() == other.as_slice()
    }
}

impl<T, R, D> fmt::Debug for Tensor<T, R, D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.any.fmt(f)
    }
}
