//! Householder QR.

use super::Triangle;
use super::prelude::*;
use super::reflector::{COLUMNS, ROWS, Reflectors};
use super::scaling::largest;

/// `q` with orthonormal columns and an upper triangular `r`, in `matrix = q * r`.
#[derive(Debug)]
pub struct QrFactors<T: Field, M: Dim, N: Dim> {
    reflectors: Reflectors<T, Shorter<M, N>, M, 0>,
    /// The transpose, so that a reflection runs along memory. Its lower triangle is `r`.
    reduced: Mat<T, N, M>,
    input: Option<Symbols>,
}

impl<T: Field, M: Dim, N: Dim> Lanewise for QrFactors<T, M, N> {
    type Real = T::Real;
}

#[lanewise]
impl<T: Field, M: Dim, N: Dim> Mat<T, M, N> {
    /// Factors a matrix of any shape and rank. NaN propagates.
    pub fn qr(mut self) -> QrFactors<T, M, N> {
        let input = self.set_aside();
        let ((rows, cols), n) = (self.dims(), self.cols());
        let (mut reduced, mut reflectors) = (self.t(), Reflectors::new(Shorter(rows, cols), rows));
        // A reflection's intermediate values are a few times a column's norm.
        let huge = largest(self.entries()).gt((T::Real::EPSILON / T::Real::MIN_POSITIVE).into());
        let rescale = |matrix: &mut Mat<T, N, M>, factor: f64| {
            if huge.rarely() {
                *matrix = matrix.map(|entry| select::<T>(huge, entry * factor, entry));
            }
        };
        rescale(&mut reduced, T::Real::EPSILON);
        unrolled(Shorter(rows, cols), |k| {
            reduced[(k, k)] = T::from_real(reflectors.make(k, |i| reduced[(k, i)]));
            reflectors.apply_adjoint::<ROWS, _, _>(k, &mut reduced, k + 1..n);
        });
        rescale(&mut reduced, 1.0 / T::Real::EPSILON);
        QrFactors { reflectors, reduced, input }
    }
}

#[lanewise]
impl<T: Field, M: Dim, N: Dim> QrFactors<T, M, N> {
    /// The first `cols` columns of `q`: from the shorter of the matrix's dimensions up to its number of rows.
    pub fn q<P: Dim>(&self, cols: P) -> Mat<T, M, P> {
        if const { has_rules::<T::Real>() } && self.input.is_some() { self.pair(cols).0 } else { self.plain_q(cols) }
    }

    /// `q` and `r`, which share one rule.
    fn pair<P: Dim>(&self, inner: P) -> (Mat<T, M, P>, Mat<T, P, N>) {
        let (mut q, mut r) = (self.plain_q(inner), self.plain_r(inner));
        if const { has_rules::<T::Real>() }
            && let Some(input) = self.input
        {
            follow(Routine::Qr { is_full: false }, &[input], &mut [&mut q, &mut r]);
        }
        (q, r)
    }

    /// The same, with `q` only if it is asked for.
    #[expect(clippy::type_complexity)]
    pub(crate) fn pair_with<P: Dim>(&self, inner: P, with_q: bool) -> (Option<Mat<T, M, P>>, Mat<T, P, N>) {
        if !with_q {
            return (None, self.r(inner));
        }
        let (q, r) = self.pair(inner);
        (Some(q), r)
    }

    fn plain_q<P: Dim>(&self, cols: P) -> Mat<T, M, P> {
        let count = self.reduced.rows().min(self.reduced.cols());
        assert!((count..=self.reduced.cols()).contains(&cols.get()), "`q` has no such number of columns");
        self.reflectors.product(count, cols).t()
    }

    /// The first `rows` rows of `r`. The signs of its diagonal are not normalised.
    pub fn r<P: Dim>(&self, rows: P) -> Mat<T, P, N> {
        if const { has_rules::<T::Real>() } && self.input.is_some() {
            let (cols, own_rows) = self.reduced.dims();
            let (_, r) = self.pair(Shorter(own_rows, cols));
            return Mat::from_fn(rows, cols, |i, j| if i <= j { r[(i, j)] } else { T::zero() });
        }
        self.plain_r(rows)
    }

    fn plain_r<P: Dim>(&self, rows: P) -> Mat<T, P, N> {
        Mat::from_fn(rows, self.reduced.dims().0, |i, j| if i <= j { self.reduced[(j, i)] } else { T::zero() })
    }

    /// The `x` that brings `matrix * x` nearest to `rhs`.
    ///
    /// The columns must be independent: a wide matrix is `Singular`, as is zero or NaN on the diagonal of `r`.
    pub fn solve<K: Dim>(&self, mut rhs: Mat<T, M, K>) -> Checked<Mat<T, N, K>> {
        let ((cols, rows), (_, sides)) = (self.reduced.dims(), rhs.dims());
        assert!(rhs.rows() == rows.get(), "the numbers of rows differ");
        if const { has_rules::<T::Real>() } && self.input.is_some() && rows.get() >= cols.get() {
            let (q, r) = self.pair(cols);
            return r.solve_triangular(Triangle::Upper, q.adjoint() * rhs)?;
        }
        unrolled(Shorter(rows, cols), |k| {
            self.reflectors.apply_adjoint::<COLUMNS, _, _>(k, &mut rhs, 0..sides.get());
        });
        let r =
            Mat::from_fn(cols, cols, |i, j| if i <= j && i < rows.get() { self.reduced[(j, i)] } else { T::zero() });
        let top = Mat::from_fn(cols, sides, |i, j| if i < rows.get() { rhs[(i, j)] } else { T::zero() });
        r.solve_triangular(Triangle::Upper, top)?
    }
}
