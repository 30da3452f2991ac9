//! The general eigenproblem. Lanes solve the ordinary matrices, and the rest go one at a time to `opsmith-dense`, which
//! permutes, balances, keeps small eigenvalues, takes exceptional shifts and tells repeated eigenvalues apart.

use super::hand_over::eig_in_lanes;
use crate::factor::prelude::*;
use crate::factor::sort::{sort, swap_vectors};
use opsmith_kernels::__private::parts;
use opsmith_kernels::dtype::Complex;

/// A matrix needs balancing if a row and its column differ in size by more than this.
const MOST_IMBALANCE: f64 = 16.0;
/// An entry, or a row with its column, is small below this part of the largest entry.
const SMALL_ENTRY: f64 = 1.0 / 256.0;
/// An eigenvalue below this part of the largest entry has lost over three digits on lanes.
const SMALL_VALUE: f64 = 1.0 / 2048.0;

/// The eigenvalues, and the eigenvectors if they are wanted.
type Eigenpairs<R, N> = (Vector<Complex<R>, N>, Option<Mat<Complex<R>, N, N>>);

#[lanewise]
impl<T: Field, N: Dim> Mat<T, N, N> {
    /// The eigenvalues, ascending by modulus, and the right eigenvectors as columns.
    pub(super) fn eig(self, with_vectors: bool) -> Checked<Eigenpairs<T::Real, N>> {
        let (dim, mut scaled, mut real) = (self.dims().0, self.clone(), Mask::<T>::from(true));
        let (scale, finite) = scaled.normalise().into_parts();
        require(finite, Failure::NotFinite)?;
        if T::COMPLEX {
            for entry in self.entries() {
                real = real & entry.im().eq(Ring::zero());
            }
        }
        let is_plain = scaled.is_even_and_coupled();
        let ((triangle, mut basis), converged) = scaled.schur(with_vectors, is_plain, real);
        let mut values = triangle.diagonal();
        // The same items leave with vectors and without, so that they get the same eigenvalues.
        let mut is_solved = converged & are_apart(&values) & !self.has_graded_value(&values, scale);
        if let Some(basis) = &mut basis {
            substitute(&triangle, basis);
            is_solved = is_solved & tidy(&values, basis, real);
        }
        sort_by_modulus(&mut values, &mut basis);

        // Adding zero settles the sign of a zero.
        let zero = Complex::<T::Real>::zero();
        let mut values = values.map(|value| value.scale(scale) + zero);
        #[expect(clippy::manual_map, reason = "`map` may stay out of line")]
        let mut vectors =
            if let Some(basis) = basis { Some(Mat::from_fn(dim, dim, |i, j| basis[(j, i)] + zero)) } else { None };
        if (finite & !is_solved).maybe() {
            let mut pending = (finite & !is_solved).to_float();
            let vectors = if let Some(vectors) = &mut vectors { vectors.entries_mut() } else { &mut [] };
            eig_in_lanes(&mut pending, parts(self.entries()), values.entries_mut(), vectors);
            require(pending.eq(Ring::zero()), Failure::NotConverged)?;
        }
        (values, vectors)
    }

    /// The items that need no balancing, are not graded, and have no eigenvalue that a permutation would expose exactly.
    fn is_even_and_coupled(&self) -> Mask<T> {
        let (n, mut is_plain) = (self.order(), Mask::<T>::from(true));
        for k in 0..if n > 1 { n } else { 0 } {
            let (mut row, mut column) = (T::Real::zero(), T::Real::zero());
            for i in 0..n {
                if i != k {
                    (row, column) = (row + self[(k, i)].abs1(), column + self[(i, k)].abs1());
                }
            }
            let (smaller, larger, own) = (row.min(column), row.max(column), self[(k, k)].abs1());
            is_plain = is_plain & smaller.gt(Ring::zero()) & (larger + own).le((smaller + own) * MOST_IMBALANCE);
            is_plain = is_plain & (larger + own).gt(SMALL_ENTRY.into());
        }
        is_plain
    }

    /// The items with a small eigenvalue that small entries may fix to more digits than lanes keep. Without such
    /// entries it comes of cancellation, as in any singular matrix. The `values` are in units of `scale`.
    fn has_graded_value(&self, values: &Vector<Complex<T::Real>, N>, scale: T::Real) -> Mask<T> {
        let (mut has_small_value, mut has_small_entry) = (Mask::<T>::from(false), Mask::<T>::from(false));
        for value in values.entries() {
            has_small_value = has_small_value | value.abs1().lt(SMALL_VALUE.into());
        }
        if has_small_value.maybe() {
            for entry in self.entries() {
                let size = entry.abs1();
                has_small_entry = has_small_entry | (size.gt(Ring::zero()) & size.lt(scale * SMALL_ENTRY));
            }
        }
        has_small_value & has_small_entry
    }
}

/// The items in which no two eigenvalues are within `√ε`.
#[lanewise]
fn are_apart<R: Float, N: Dim>(values: &Vector<Complex<R>, N>) -> R::Mask {
    let (values, mut are_apart) = (values.entries(), R::Mask::from(true));
    for k in 1..values.len() {
        for j in 0..k {
            are_apart = are_apart & (values[k] - values[j]).abs_squared().gt(R::EPSILON.into());
        }
    }
    are_apart
}

/// Turns the rows of `basis` into eigenvectors, by back substitution.
#[lanewise]
fn substitute<R: Float, N: Dim>(triangle: &Mat<Complex<R>, N, N>, basis: &mut Mat<Complex<R>, N, N>) {
    let (n, dim) = (triangle.order(), triangle.dims().0);
    let mut x = Vector::<Complex<R>, N>::zeros(dim, Const);
    unrolled(dim, |done| {
        let k = n - 1 - done;
        for j in (0..k).rev() {
            let (gap, mut sum) = (triangle[(k, k)] - triangle[(j, j)], triangle[(j, k)]);
            for i in (j + 1..k).rev() {
                sum = triangle[(j, i)].mul_add(x[i], sum);
            }
            x[j] = sum * gap.conj().scale(gap.abs_squared().recip());
        }
        sums(
            dim,
            basis,
            0..n,
            0..k,
            |basis, i| basis[(k, i)],
            |basis, i, j, sum| x[j].mul_add(basis[(j, i)], sum),
            |basis, i, sum| basis[(k, i)] = sum,
        );
    });
}

/// Gives each vector the length 1 and a positive largest entry. In the `real` items, it makes vectors exactly real or
/// exactly conjugate. Gives the items in which no vector had overflowed.
#[lanewise]
fn tidy<R: Float, N: Dim>(
    values: &Vector<Complex<R>, N>,
    vectors: &mut Mat<Complex<R>, N, N>,
    real: R::Mask,
) -> R::Mask {
    let (n, mut fit) = (vectors.order(), R::Mask::from(true));
    for k in 0..n {
        let (mut largest, mut most, mut square) = (Complex::<R>::zero(), R::zero(), R::zero());
        for &entry in vectors.row(k) {
            let own = entry.abs_squared();
            (largest, most) = (select(own.gt(most), entry, largest), most.max(own));
        }
        let (is_real, is_second) = (real & values[k].im.eq(R::zero()), real & values[k].im.lt(R::zero()));
        // Among nearly parallel vectors, the imaginary part of a real one need not be small, so it goes first.
        for entry in vectors.row_mut(k) {
            *entry *= largest.conj();
            entry.im = select::<R>(is_real, R::zero(), entry.im);
            square += entry.abs_squared();
        }
        fit = fit & square.is_finite();
        let shrink = square.sqrt().recip();
        for i in 0..n {
            let entry = vectors[(k, i)].scale(shrink);
            vectors[(k, i)] = if k > 0 { select(is_second, vectors[(k - 1, i)].conj(), entry) } else { entry };
        }
    }
    fit
}

/// Equal moduli keep their order, and so conjugates stay side by side.
#[lanewise]
fn sort_by_modulus<R: Float, N: Dim>(values: &mut Vector<Complex<R>, N>, vectors: &mut Option<Mat<Complex<R>, N, N>>) {
    let dim = values.dims().0;
    let (mut moduli, mut places) =
        (values.map(|value| value.abs()), Mat::from_fn(dim, Const, |k, _| R::from(k as f64)));
    sort(dim, |i, j| {
        let unsorted = moduli[j].lt(moduli[i]) | (moduli[j].eq(moduli[i]) & places[j].lt(places[i]));
        moduli.swap_rows_if(unsorted, i, j);
        places.swap_rows_if(unsorted, i, j);
        values.swap_rows_if(unsorted, i, j);
        swap_vectors(vectors, unsorted, i, j);
    });
}
