//! A matrix stored as one row-major block of columns after another. Within a wide matrix the rows of such a block
//! would each be on a page of their own, and the processor would not prefetch them.

use std::ops::Range;

use faer::reborrow::{Reborrow, ReborrowMut};
use faer::{MatMut, MatRef};

use crate::views::{blocks, column_blocks};

/// A square matrix.
pub(crate) struct Panels<'a, T> {
    /// Each of its columns is a row of a block.
    memory: MatMut<'a, T>,
    order: usize,
    width: usize,
}

impl<'a, T> Panels<'a, T> {
    /// What [`Self::new`] takes.
    pub fn shape(order: usize, width: usize) -> (usize, usize) {
        (width.min(order), order.saturating_mul(order.div_ceil(width)))
    }

    pub fn new(memory: MatMut<'a, T>, order: usize, width: usize) -> Self {
        Self { memory, order, width }
    }

    pub fn entry(&self, i: usize, j: usize) -> T
    where
        T: Copy,
    {
        self.memory[(j % self.width, j / self.width * self.order + i)]
    }

    /// Each block, with its columns.
    pub fn blocks(&self) -> impl DoubleEndedIterator<Item = (Range<usize>, MatRef<'_, T>)> {
        blocks(self.order, self.width).map(|cols| {
            let block = self.memory.rb().submatrix(0, cols.start / self.width * self.order, cols.len(), self.order);
            (cols, block.transpose())
        })
    }

    pub fn blocks_mut(&mut self) -> impl Iterator<Item = (Range<usize>, MatMut<'_, T>)> {
        blocks(self.order, self.width)
            .zip(column_blocks(self.memory.rb_mut(), self.order.max(1)))
            .map(|(cols, (_, block))| (cols.clone(), block.subrows_mut(0, cols.len()).transpose_mut()))
    }
}
