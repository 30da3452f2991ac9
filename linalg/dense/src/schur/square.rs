//! A square matrix over a plain slice, whose short loops cost less than those over faer's views.

use std::ops::{Index, IndexMut, Range};

use faer::{MatMut, MatRef};

use super::scalar::length;
use crate::number::{Number, c128};

/// It is stored by columns, and has at least one.
pub(crate) struct Square<'a, W> {
    entries: &'a mut [W],
    order: usize,
    stride: usize,
}

/// Columns are never a large power of two apart, which would map a row to few cache sets.
fn stride(order: usize) -> usize {
    if order.is_multiple_of(32) { order + 4 } else { order }
}

impl<'a, W: Number> Square<'a, W> {
    /// The number of elements that it needs.
    pub fn room(order: usize) -> usize {
        stride(order).saturating_mul(order)
    }

    pub fn new(entries: &'a mut [W], order: usize) -> Self {
        Self { entries, order, stride: stride(order) }
    }

    pub fn order(&self) -> usize {
        self.order
    }

    pub fn as_ref(&self) -> MatRef<'_, W> {
        MatRef::from_column_major_slice_with_stride(self.entries, self.order, self.order, self.stride)
    }

    pub fn as_mut(&mut self) -> MatMut<'_, W> {
        MatMut::from_column_major_slice_with_stride_mut(self.entries, self.order, self.order, self.stride)
    }

    #[inline(always)]
    pub fn column(&self, j: usize) -> &[W] {
        &self.entries[j * self.stride..][..self.order]
    }

    #[inline(always)]
    pub fn column_mut(&mut self, j: usize) -> &mut [W] {
        &mut self.entries[j * self.stride..][..self.order]
    }

    pub fn columns(&self) -> impl Iterator<Item = &[W]> {
        (0..self.order).map(|j| self.column(j))
    }

    /// Columns `left < right`.
    #[inline(always)]
    pub fn two_columns(&mut self, left: usize, right: usize) -> (&mut [W], &mut [W]) {
        let (before, after) = self.entries.split_at_mut(right * self.stride);
        (&mut before[left * self.stride..][..self.order], &mut after[..self.order])
    }

    /// Some rows of the `N` columns from `first` on.
    #[inline(always)]
    pub fn strip<const N: usize>(&mut self, first: usize, rows: Range<usize>) -> [&mut [W]; N] {
        let mut rest = &mut self.entries[first * self.stride..];
        std::array::from_fn(|_| {
            let column = rest.split_off_mut(..self.stride).expect("the columns exist");
            &mut column[rows.start..][..rows.len()]
        })
    }

    /// The `N` elements from `(i, j)` down.
    #[inline(always)]
    pub fn run<const N: usize>(&mut self, i: usize, j: usize) -> &mut [W; N] {
        self.entries[j * self.stride + i..].first_chunk_mut().expect("the rows exist")
    }

    /// The rows of the 2 x 2 block on the diagonal at `k`.
    #[inline(always)]
    pub fn block(&self, k: usize) -> [[W; 2]; 2] {
        [[self[(k, k)], self[(k, k + 1)]], [self[(k + 1, k)], self[(k + 1, k + 1)]]]
    }

    #[inline(always)]
    pub fn fill_with(&mut self, entry: impl Fn(usize, usize) -> W) {
        for j in 0..self.order {
            self.column_mut(j).iter_mut().enumerate().for_each(|(i, x)| *x = entry(i, j));
        }
    }

    pub fn set_identity(&mut self) {
        self.fill_with(|i, j| W::from_real(f64::from(i == j)));
    }

    /// Exchanges two rows, and the same two columns.
    pub fn exchange(&mut self, first: usize, second: usize) {
        self.exchange_columns(first, second);
        (0..self.order).for_each(|j| self.column_mut(j).swap(first, second));
    }

    pub fn exchange_columns(&mut self, first: usize, second: usize) {
        if first != second {
            let (left, right) = self.two_columns(first.min(second), first.max(second));
            left.swap_with_slice(right);
        }
    }

    /// NaN if there is one.
    pub fn largest_part(&self) -> f64 {
        f64::from_bits(self.columns().map(|column| W::largest_part(column).to_bits()).fold(0, u64::max))
    }
}

impl Square<'_, c128> {
    /// Frobenius's.
    pub fn norm(&self) -> f64 {
        if self.stride == self.order {
            return length(&self.entries[..self.order * self.order]);
        }
        self.columns().map(length).fold(0.0, f64::hypot)
    }

    /// Its memory, as two real matrices.
    pub fn two_real(&mut self) -> [Square<'_, f64>; 2] {
        let len = self.entries.len();
        let halves = bytemuck::cast_slice_mut(self.entries).split_at_mut(len);
        [Square::new(halves.0, self.order), Square::new(halves.1, self.order)]
    }
}

impl<W> Index<(usize, usize)> for Square<'_, W> {
    type Output = W;

    #[inline(always)]
    fn index(&self, (i, j): (usize, usize)) -> &W {
        &self.entries[j * self.stride + i]
    }
}

impl<W> IndexMut<(usize, usize)> for Square<'_, W> {
    #[inline(always)]
    fn index_mut(&mut self, (i, j): (usize, usize)) -> &mut W {
        &mut self.entries[j * self.stride + i]
    }
}
