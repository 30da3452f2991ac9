//! The lengths of a tensor's axes.

use super::rank::{DynRank, Rank, Ranked};
use crate::error::{Result, ensure};
use std::fmt;
use std::ops::{Deref, DerefMut};

/// The most axes that a tensor has.
pub const MAX_RANK: usize = 8;

/// The lengths of a tensor's axes. It derefs to a slice, and never allocates.
#[derive(Clone, Copy, Default)]
pub struct Shape {
    rank: usize,
    lengths: [usize; MAX_RANK],
}

impl Shape {
    pub(crate) const SCALAR: Self = Self { rank: 0, lengths: [0; MAX_RANK] };

    /// # Errors
    /// If there are more than [`MAX_RANK`] axes.
    #[inline]
    pub fn new(lengths: &[usize]) -> Result<Self> {
        ensure!(lengths.len() <= MAX_RANK, "the shape {lengths:?} has more than {MAX_RANK} axes");
        Ok(Self::from_fn(lengths.len(), |axis| lengths[axis]))
    }

    #[inline(always)]
    pub(crate) fn from_fn(rank: usize, length: impl Fn(usize) -> usize) -> Self {
        let mut shape = Self::SCALAR;
        shape.assign(rank, length);
        shape
    }

    /// In place, because reading a shape whole just after writing it piecewise stalls the processor.
    #[inline(always)]
    pub(crate) fn assign(&mut self, rank: usize, length: impl Fn(usize) -> usize) {
        self.rank = rank;
        for (axis, place) in self.lengths[..rank].iter_mut().enumerate() {
            *place = length(axis);
        }
    }

    /// The number of elements, unless it overflows.
    #[inline]
    pub fn count(&self) -> Option<usize> {
        let product = self.iter().try_fold(1_usize, |product, &length| product.checked_mul(length));
        product.or_else(|| self.contains(&0).then_some(0))
    }

    #[inline]
    pub(crate) fn without(&self, axis: usize) -> Self {
        Self::from_fn(self.rank - 1, |i| self[i + usize::from(i >= axis)])
    }
}

impl Deref for Shape {
    type Target = [usize];

    #[inline]
    fn deref(&self) -> &[usize] {
        &self.lengths[..self.rank.min(MAX_RANK)]
    }
}

impl DerefMut for Shape {
    #[inline]
    fn deref_mut(&mut self) -> &mut [usize] {
        &mut self.lengths[..self.rank.min(MAX_RANK)]
    }
}

impl AsRef<[usize]> for Shape {
    fn as_ref(&self) -> &[usize] {
        self
    }
}

impl<Other: AsRef<[usize]>> PartialEq<Other> for Shape {
    #[inline]
    fn eq(&self, other: &Other) -> bool {
        self.iter().eq(other.as_ref())
    }
}

impl Eq for Shape {}

impl fmt::Debug for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}", &**self)
    }
}

/// A shape as callers write it. An array gives a static rank; a slice, `Vec` or [`Shape`] a dynamic one.
pub trait IntoShape: AsRef<[usize]> + sealed::Sealed {
    /// What the compiler knows of its rank.
    type Rank: Ranked;
}

mod sealed {
    pub trait Sealed {}
    impl<const R: usize> Sealed for [usize; R] {}
    impl Sealed for &[usize] {}
    impl Sealed for Vec<usize> {}
    impl Sealed for super::Shape {}
}

impl<const R: usize> IntoShape for [usize; R]
where
    Rank<R>: Ranked,
{
    type Rank = Rank<R>;
}

impl IntoShape for &[usize] {
    type Rank = DynRank;
}

impl IntoShape for Vec<usize> {
    type Rank = DynRank;
}

impl IntoShape for Shape {
    type Rank = DynRank;
}
