//! nalgebra's fixed-size matrices and vectors as items.
#![expect(unsafe_code)]

use super::items::{Item, single};
use crate::dtype::Element;
use crate::tensor::dim::Const;
use nalgebra::{SMatrix, SVector};

// SAFETY: `Matrix` is `repr(C)` around a `repr(transparent)` `[[T; R]; C]`, and its other field is a marker.
unsafe impl<T: Element, const R: usize, const C: usize> Item<2> for SMatrix<T, R, C> {
    type Element = T;
    type Rows = Const<R>;
    type Cols = Const<C>;
    const STRIDES: [isize; 2] = [1, R as isize];
}

// SAFETY: as above, with one column.
unsafe impl<T: Element, const N: usize> Item<1> for SVector<T, N> {
    type Element = T;
    type Rows = Const<N>;
    type Cols = Const<1>;
    const STRIDES: [isize; 2] = [1, 0];
}

single!(2, [T: Element, const R: usize, const C: usize] SMatrix<T, R, C>);
single!(1, [T: Element, const N: usize] SVector<T, N>);
