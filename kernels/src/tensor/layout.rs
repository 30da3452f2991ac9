//! Shape and strides: all the index arithmetic of views, with no pointer in sight.

use super::{MAX_RANK, Shape};
use crate::error::{Error, Result, ensure};
use std::ops::Range;

/// Where each element lies, counted in elements from the one whose indices are all zero.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Layout {
    pub shape: Shape,
    pub strides: [isize; MAX_RANK],
}

impl Layout {
    /// Strides wrap around only for shapes that are empty or cannot exist, whose strides are never followed.
    #[inline]
    pub fn row_major(shape: Shape) -> Self {
        let (mut strides, mut next) = ([0; MAX_RANK], 1_isize);
        for (stride, &length) in strides.iter_mut().zip(shape.iter()).rev() {
            (*stride, next) = (next, next.wrapping_mul(length as isize));
        }
        Self { shape, strides }
    }

    /// The layout of exactly `count` elements in row-major order.
    #[inline]
    pub fn filling(shape: &[usize], count: usize) -> Result<Self> {
        let shape = Shape::new(shape)?;
        ensure!(shape.count() == Some(count), "the shape {shape:?} does not hold exactly {count} elements");
        Ok(Self::row_major(shape))
    }

    /// No bounds hold an empty array's strides, so they become zero.
    #[inline]
    pub fn strided(shape: &[usize], strides: &[isize]) -> Result<Self> {
        let shape = Shape::new(shape)?;
        ensure!(strides.len() == shape.len(), "the strides {strides:?} do not match the shape {shape:?}");
        let count = shape.count().filter(|&count| isize::try_from(count).is_ok());
        ensure!(count.is_some(), "the shape {shape:?} has more elements than can be counted");
        let strides = if count == Some(0) { &[] } else { strides };
        Ok(Self { shape, strides: std::array::from_fn(|axis| strides.get(axis).copied().unwrap_or(0)) })
    }

    #[inline]
    pub fn count(&self) -> usize {
        self.shape.iter().fold(1, |count, &length| count.wrapping_mul(length))
    }

    #[inline]
    pub fn strides(&self) -> &[isize] {
        &self.strides[..self.shape.len()]
    }

    fn axes(&self) -> impl DoubleEndedIterator<Item = (usize, isize)> {
        self.shape.iter().copied().zip(self.strides().iter().copied())
    }

    /// Refuses a layout that, starting at `offset`, leaves a slice of `len` elements.
    pub fn check_bounds(&self, offset: usize, len: usize) -> Result<()> {
        let reach = |(length, stride): (usize, isize)| (length as i128 - 1) * stride as i128;
        let extreme = |side: fn(i128, i128) -> i128| {
            self.axes().fold(offset as i128, |sum, axis| sum.saturating_add(side(reach(axis), 0)))
        };
        let (shape, strides) = (self.shape, self.strides());
        let inside = self.count() == 0 || (extreme(i128::min) >= 0 && extreme(i128::max) < len as i128);
        ensure!(inside, "the shape {shape:?} with strides {strides:?} and offset {offset} leaves its {len} elements");
        Ok(())
    }

    /// Refuses a layout in which two elements may share a place: each stride must clear the smaller ones.
    pub fn check_distinct(&self) -> Result<()> {
        let mut axes = [(0, 0); MAX_RANK];
        axes.iter_mut().zip(self.axes()).for_each(|(axis, (length, stride))| *axis = (stride.unsigned_abs(), length));
        axes.sort_unstable();
        let mut reach = 0_usize;
        for (stride, length) in axes.into_iter().filter(|&(_, length)| length > 1 && self.count() > 0) {
            let (shape, strides) = (self.shape, self.strides());
            ensure!(stride > reach, "a writable view of shape {shape:?} overlaps itself with strides {strides:?}");
            reach = reach.saturating_add(stride.saturating_mul(length - 1));
        }
        Ok(())
    }

    pub fn is_row_major(&self) -> bool {
        let follows =
            |next: isize, (length, stride)| (length == 1 || stride == next).then(|| next.wrapping_mul(length as isize));
        self.axes().rev().try_fold(1, follows).is_some() || self.count() == 0
    }

    pub fn offset(&self, index: &[usize]) -> Option<isize> {
        let inside = index.len() == self.shape.len() && index.iter().zip(self.shape.iter()).all(|(i, n)| i < n);
        inside.then(|| index.iter().zip(self.strides).map(|(&i, stride)| i as isize * stride).sum())
    }

    /// The offset of the element that comes `flat`th in row-major order.
    pub fn nth_offset(&self, mut flat: usize) -> isize {
        self.axes().rev().fold(0, |offset, (length, stride)| {
            let index = flat % length;
            flat /= length;
            offset + index as isize * stride
        })
    }

    /// Every element's offset, in row-major order.
    pub fn offsets(self) -> impl ExactSizeIterator<Item = isize> + Clone {
        let (width, step) = self.axes().next_back().unwrap_or((1, 0));
        let (mut index, mut row, mut col) = ([0; MAX_RANK], 0, 0);
        (0..self.count()).map(move |_| {
            if col == width {
                (row, col) = (row + self.next_row(&mut index), 0);
            }
            col += 1;
            row + (col - 1) as isize * step
        })
    }

    /// Advances an index on all axes but the last, and gives how far that moves the offset.
    #[inline(never)]
    fn next_row(&self, index: &mut [usize; MAX_RANK]) -> isize {
        let mut moved = 0;
        for axis in (0..self.shape.len().saturating_sub(1)).rev() {
            if index[axis] + 1 < self.shape[axis] {
                index[axis] += 1;
                return moved + self.strides[axis];
            }
            moved -= std::mem::take(&mut index[axis]) as isize * self.strides[axis];
        }
        moved
    }

    fn length(&self, axis: usize) -> Result<usize> {
        let shape = self.shape;
        shape.get(axis).copied().ok_or_else(|| Error::invalid(format_args!("the shape {shape:?} has no axis {axis}")))
    }

    /// Swaps the last two axes, if there are two.
    #[inline]
    pub fn transposed(mut self) -> Self {
        if let Some(rows) = self.shape.len().checked_sub(2) {
            self.shape.swap(rows, rows + 1);
            self.strides.swap(rows, rows + 1);
        }
        self
    }

    pub fn permuted(&self, order: &[usize]) -> Result<Self> {
        let rank = self.shape.len();
        let complete = order.len() == rank && (0..rank).all(|axis| order.contains(&axis));
        ensure!(complete, "{order:?} is not an order of {rank} axes");
        let strides = std::array::from_fn(|axis| order.get(axis).map_or(0, |&from| self.strides[from]));
        Ok(Self { shape: Shape::from_fn(rank, |axis| self.shape[order[axis]]), strides })
    }

    /// Also gives the offset of the new first element.
    pub fn sliced(mut self, axis: usize, range: Range<usize>, step: isize) -> Result<(Self, isize)> {
        let length = self.length(axis)?;
        ensure!(range.start <= range.end && range.end <= length, "{range:?} is not within an axis of length {length}");
        ensure!(step != 0, "the step of a slice is 0");
        let first = if step > 0 { range.start } else { range.end.saturating_sub(1) };
        let offset = self.strides[axis].wrapping_mul(first as isize);
        self.shape[axis] = range.len().div_ceil(step.unsigned_abs());
        self.strides[axis] = self.strides[axis].wrapping_mul(step);
        Ok((self, offset))
    }

    /// Removes an axis. Also gives the offset of the new first element.
    pub fn indexed(&self, axis: usize, index: usize) -> Result<(Self, isize)> {
        let length = self.length(axis)?;
        ensure!(index < length, "the index {index} is not within an axis of length {length}");
        let strides = std::array::from_fn(|i| self.strides.get(i + usize::from(i >= axis)).copied().unwrap_or(0));
        Ok((Self { shape: self.shape.without(axis), strides }, self.strides[axis].wrapping_mul(index as isize)))
    }

    pub fn broadcast(&self, shape: &[usize]) -> Result<Self> {
        let mut wide = Self::strided(shape, &[0; MAX_RANK][..shape.len().min(MAX_RANK)])?;
        let fits = self.shape.iter().rev().zip(shape.iter().rev()).all(|(&from, &to)| from == to || from == 1);
        ensure!(fits && self.shape.len() <= shape.len(), "the shape {:?} does not broadcast to {shape:?}", self.shape);
        for (stride, (length, own)) in wide.strides[..shape.len()].iter_mut().rev().zip(self.axes().rev()) {
            *stride = if length == 1 { 0 } else { own };
        }
        Ok(wide)
    }

    pub fn reshaped(&self, shape: &[usize]) -> Result<Self> {
        ensure!(self.is_row_major(), "a view with strides {:?} cannot be reshaped without a copy", self.strides());
        Self::filling(shape, self.count())
    }
}
