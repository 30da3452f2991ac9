//! Graded matrices: those whose rows or columns differ so much in size that their small eigenvalues or singular values
//! would drown in the rounding errors of the large. Jacobi's rotations diagonalise them before the usual reduction, which
//! then has nothing to mix.

use super::prelude::*;
use super::sort::{sort, swap_vectors};
use opsmith_rules::pivots::dwindled;

/// A matrix that is ready for the reduction, the product of its rotations, and the items that did not converge.
type Prepared<T, M, N> = (Mat<T, M, N>, Option<Mat<T, N, N>>, Mask<T>);

/// The least of some sizes that is not zero, and the greatest.
#[derive(Clone, Copy)]
pub(super) struct Spread<R> {
    pub least: R,
    pub most: R,
}

#[lanewise]
impl<R: Float> Spread<R> {
    pub fn of(count: usize, size: impl Fn(usize) -> R) -> Self {
        let mut spread = Self { least: (1.0 / R::MIN_POSITIVE).into(), most: R::MIN_POSITIVE.into() };
        for i in 0..count {
            let size = size(i);
            spread.least = select::<R>(size.gt(R::zero()) & size.lt(spread.least), size, spread.least);
            spread.most = spread.most.max(size);
        }
        spread
    }
}

#[lanewise]
impl<T: Field, M: Dim, N: Dim> Mat<T, M, N> {
    pub(super) fn row_size(&self, i: usize) -> T::Real {
        let mut size = self[(i, 0)].abs1();
        for entry in &self.row(i)[1..] {
            size += entry.abs1();
        }
        size
    }

    fn column_size(&self, j: usize) -> T::Real {
        let mut size = self[(0, j)].abs1();
        for i in 1..self.rows() {
            size += self[(i, j)].abs1();
        }
        size
    }

    /// A length under which a row that comes of rotating the rows is noise, whatever the scaling.
    pub(super) fn row_floor(&self) -> T::Real {
        let (rows, columns) =
            (Spread::of(self.rows(), |i| self.row_size(i)), Spread::of(self.cols(), |j| self.column_size(j)));
        (rows.least * (columns.least / columns.most)).min(T::Real::one()) * (T::Real::EPSILON / self.cols() as f64)
    }

    /// For a matrix that is not wide. Short rows do not matter while there is a long one for each column.
    pub(super) fn is_graded(&self) -> Mask<T> {
        let (rows, columns) =
            (Spread::of(self.rows(), |i| self.row_size(i)), Spread::of(self.cols(), |j| self.column_size(j)));
        let bar = rows.most * columns.most * dwindled(T::Real::EPSILON);
        let mut is_graded = (rows.least * columns.least).lt(bar);
        if self.rows() > self.cols() && is_graded.rarely() {
            let mut long_rows = T::Real::zero();
            for i in 0..self.rows() {
                long_rows += (self.row_size(i) * columns.least).ge(bar).to_float();
            }
            is_graded = is_graded & long_rows.lt((self.cols() as f64).into());
        }
        is_graded
    }

    /// Rotates the columns of the `graded` items until they are orthogonal, and puts the longest first. The conjugates of
    /// the product's rows are the right singular vectors.
    pub(super) fn with_orthogonal_columns(&self, graded: Mask<T>, with_vectors: bool) -> Prepared<T, M, N> {
        let (columns, (_, n)) = (self.t(), self.dims());
        apart::<T::Real, _>(move || {
            // The other items come back as they were.
            let (mut rotated, mut product, pending) =
                columns.orthogonalise_rows(graded, columns.row_floor(), with_vectors);
            let mut sizes = Mat::from_fn(n, Const::<1>, |j, _| rotated.row_size(j));
            sort(n, |i, j| {
                let unsorted = graded & sizes[i].lt(sizes[j]);
                sizes.swap_rows_if(unsorted, i, j);
                rotated.swap_rows_if(unsorted, i, j);
                swap_vectors(&mut product, unsorted, i, j);
            });
            (rotated.t(), product, pending)
        })
    }
}

#[lanewise]
impl<T: Field, N: Dim> Mat<T, N, N> {
    /// The same test as `is_graded`, for a Hermitian matrix.
    pub(super) fn has_graded_rows(&self) -> Mask<T> {
        let rows = Spread::of(self.order(), |i| self.row_size(i));
        rows.least.lt(rows.most * dwindled(T::Real::EPSILON).sqrt())
    }

    /// Diagonalises the `graded` items of a Hermitian matrix. The conjugates of the product's rows are the eigenvectors.
    pub(super) fn diagonalised(&self, graded: Mask<T>, with_vectors: bool) -> Prepared<T, N, N> {
        let (copy, (n, _)) = (self.clone(), self.dims());
        apart::<T::Real, _>(move || {
            // The other items come back as they were.
            let (rotated, product, pending) = copy.rotate_to_diagonal(graded, with_vectors);
            let mirrored = Mat::from_fn(n, n, |i, j| {
                let entry = if i < j { rotated[(j, i)].conj() } else { rotated[(i, j)] };
                if i == j { T::from_real(entry.re()) } else { select::<T>(graded, T::zero(), entry) }
            });
            (mirrored, product, pending)
        })
    }
}

/// Puts the conjugate of Jacobi's `product` in place of the `vectors` of the `graded` items.
#[lanewise]
pub(super) fn adopt_vectors<T: Field, N: Dim>(
    vectors: &mut Option<Mat<T, N, N>>,
    graded: Mask<T>,
    product: Option<Mat<T, N, N>>,
) {
    if let (Some(vectors), Some(product)) = (vectors, product) {
        *vectors = vectors.zip_map(product, |usual, own| select::<T>(graded, own.conj(), usual));
    }
}
