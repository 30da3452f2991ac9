//! What a spec's `law` and `sample` functions work with: one item, in plain double precision.

use super::AttrValue;
use crate::dtype::{DType, c128};
use std::ops::{Add, Index, Mul, Sub};

/// A small complex matrix for plain reference computations. A vector is one column, and a number is 1 x 1.
///
/// `+`, `-` and `*` take references. They panic if the shapes do not fit, as does an index out of range.
#[derive(Clone, Debug, PartialEq)]
pub struct Grid {
    rows: usize,
    cols: usize,
    entries: Vec<c128>,
}

/// One item of a call that succeeded. Index it by the name of an input or output; another name panics.
#[derive(Clone, Debug)]
pub struct Trial {
    pub(crate) grids: Vec<(&'static str, Grid)>,
    pub(crate) attrs: Vec<(&'static str, AttrValue<'static>)>,
    pub(crate) dtype: DType,
    pub(crate) position: usize,
}

impl Grid {
    /// Calls `entry` with each row and column.
    pub fn from_fn<E: Into<c128>>(rows: usize, cols: usize, mut entry: impl FnMut(usize, usize) -> E) -> Self {
        let mut entries = Vec::with_capacity(rows * cols);
        (0..rows).for_each(|i| (0..cols).for_each(|j| entries.push(entry(i, j).into())));
        Self { rows, cols, entries }
    }

    /// The identity of this order.
    pub fn identity(order: usize) -> Self {
        Self::from_fn(order, order, |i, j| f64::from(i == j))
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The number of columns.
    pub fn cols(&self) -> usize {
        self.cols
    }

    /// The real parts, row by row.
    pub fn reals(&self) -> Vec<f64> {
        self.entries.iter().map(|entry| entry.re).collect()
    }

    /// Calls `change` with each row, column and entry.
    #[must_use]
    pub fn map<E: Into<c128>>(&self, change: impl Fn(usize, usize, c128) -> E) -> Self {
        Self::from_fn(self.rows, self.cols, |i, j| change(i, j, self[(i, j)]))
    }

    /// Zeroes the entries whose row and column `keep` refuses.
    #[must_use]
    pub fn only(&self, keep: impl Fn(usize, usize) -> bool) -> Self {
        self.map(|i, j, entry| if keep(i, j) { entry } else { 0.0.into() })
    }

    /// The conjugate transpose.
    #[must_use]
    pub fn adjoint(&self) -> Self {
        Self::from_fn(self.cols, self.rows, |i, j| self[(j, i)].conj())
    }

    /// The conjugate transpose if `condition` holds, or else a copy.
    #[must_use]
    pub fn adjoint_if(&self, condition: bool) -> Self {
        if condition { self.adjoint() } else { self.clone() }
    }

    /// The Frobenius norm.
    pub fn norm(&self) -> f64 {
        self.entries.iter().fold(0.0, |norm, entry| entry.re.hypot(entry.im).hypot(norm))
    }
}

impl Index<(usize, usize)> for Grid {
    type Output = c128;

    #[inline]
    fn index(&self, (i, j): (usize, usize)) -> &c128 {
        &self.entries[i * self.cols..][..self.cols][j]
    }
}

impl Add for &Grid {
    type Output = Grid;

    fn add(self, other: Self) -> Grid {
        assert_eq!((self.rows, self.cols), (other.rows, other.cols));
        self.map(|i, j, entry| entry + other[(i, j)])
    }
}

impl Sub for &Grid {
    type Output = Grid;

    fn sub(self, other: Self) -> Grid {
        assert_eq!((self.rows, self.cols), (other.rows, other.cols));
        self.map(|i, j, entry| entry - other[(i, j)])
    }
}

impl Mul for &Grid {
    type Output = Grid;

    fn mul(self, other: Self) -> Grid {
        assert_eq!(self.cols, other.rows);
        let mut product = Grid::from_fn(self.rows, other.cols, |_, _| 0.0);
        for (i, k) in (0..self.rows).flat_map(|i| (0..self.cols).map(move |k| (i, k))) {
            let (factor, terms) = (self[(i, k)], &other.entries[k * other.cols..][..other.cols]);
            let sums = &mut product.entries[i * other.cols..][..other.cols];
            for j in 0..sums.len() {
                sums[j] += factor * terms[j];
            }
        }
        product
    }
}

impl Trial {
    /// The dtype of the op's first type parameter.
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    /// The item's place in the batch, or in the sequence.
    pub fn position(&self) -> usize {
        self.position
    }

    /// The value of an attribute.
    ///
    /// # Panics
    /// If the op has none of that name.
    pub fn attr(&self, name: &str) -> AttrValue<'static> {
        self.attrs.iter().find(|(own, _)| *own == name).unwrap_or_else(|| panic!("no attribute `{name}`")).1
    }

    /// Whether a switch is on.
    ///
    /// # Panics
    /// If the op has no attribute of that name.
    pub fn flag(&self, name: &str) -> bool {
        self.attr(name) == AttrValue::Bool(true)
    }

    /// The real value of a scalar input or output, or of a numeric attribute.
    ///
    /// # Panics
    /// If the op has none of that name, or it is empty.
    pub fn number(&self, name: &str) -> f64 {
        match self.attrs.iter().find(|(own, _)| *own == name) {
            Some(&(_, AttrValue::Int(value))) => value as f64,
            Some(&(_, AttrValue::Float(value))) => value,
            _ => self[name][(0, 0)].re,
        }
    }

    /// Whether two grids are within `4 n ε scale` in norm, `n` being their longer side and `ε` that of the dtype.
    ///
    /// # Panics
    /// If their shapes differ.
    pub fn is_near(&self, got: &Grid, wanted: &Grid, scale: f64) -> bool {
        let order = got.rows.max(got.cols).max(1) as f64;
        (got - wanted).norm() <= 4.0 * order * self.dtype.epsilon() * scale
    }
}

impl Index<&str> for Trial {
    type Output = Grid;

    fn index(&self, name: &str) -> &Grid {
        &self.grids.iter().find(|(own, _)| *own == name).unwrap_or_else(|| panic!("no input or output `{name}`")).1
    }
}
