//! Householder reflections.

use super::prelude::*;
use super::scaling::largest;
use crate::mat::long::{long_sum, may_be_long};
use opsmith_kernels::__private::SHORT_SUM;
use opsmith_kernels::lane::Dyn;
use std::ops::Range;

/// A series of reflections `H = I - τ v vᴴ` of vectors with `L` entries, with room for `K` of them.
///
/// Reflection `k` leaves the first `k + SKIP` entries alone, and its `v` is 1 in the next.
#[derive(Debug)]
pub(crate) struct Reflectors<T: Field, K: Dim, L: Dim, const SKIP: usize> {
    /// Each row is a `v`, with `τ` in place of the 1.
    packed: Mat<T, K, L>,
}

/// Whether a reflection is applied to the columns or to the rows of a matrix.
pub(crate) const COLUMNS: bool = false;
pub(crate) const ROWS: bool = true;

#[lanewise]
fn at<const SIDE: bool>(vector: usize, position: usize) -> (usize, usize) {
    if SIDE == ROWS { (vector, position) } else { (position, vector) }
}

#[lanewise]
impl<T: Field, K: Dim, L: Dim, const SKIP: usize> Reflectors<T, K, L, SKIP> {
    pub fn new(count: K, len: L) -> Self {
        Self { packed: Mat::zeros(count, len) }
    }

    /// Whether reflection `k` has anything to do. A lone real number is already as it should be.
    pub fn is_needed(&self, k: usize) -> bool {
        k + SKIP + usize::from(!T::COMPLEX) < self.packed.cols()
    }

    /// `τ`, and `v` from its 1 on.
    pub fn get(&self, k: usize) -> (T, &[T]) {
        let v = &self.packed.row(k)[k + SKIP..];
        (v[0], v)
    }

    /// Makes reflection `k` so that `Hᴴ` zeroes the vector `entry` after position `k + SKIP`. Gives the real number
    /// that is left in that position.
    pub fn make(&mut self, k: usize, entry: impl Fn(usize) -> T) -> T::Real {
        if !self.is_needed(k) {
            return entry(k + SKIP).re();
        }
        let (len, v) = (self.packed.dims().1, &mut self.packed.row_mut(k)[k + SKIP..]);
        for (i, place) in v.iter_mut().enumerate() {
            *place = entry(k + SKIP + i);
        }
        let (mut tail, mut up) = (squared_tail(len, v), T::Real::one());
        let (square, least) = (v[0].re().mul_add(v[0].re(), tail), T::Real::MIN_POSITIVE / T::Real::EPSILON.powi(2));
        let in_range = square.gt(least.into()) & square.lt((1.0 / least).into());
        if (!in_range).rarely() {
            let down;
            (up, down) = select(in_range, (up, up), largest(v).binade());
            for entry in v.iter_mut() {
                *entry = entry.scale(down);
            }
            tail = squared_tail(len, v);
        }

        let (head, nothing_to_do) = (v[0], tail.eq(Ring::zero()));
        let beta = -head.re().mul_add(head.re(), tail).sqrt().copysign(head.re());
        let gap = head - T::from_real(beta);
        let shrink = select::<T>(nothing_to_do, T::zero(), gap.recip());
        for entry in &mut v[1..] {
            *entry *= shrink;
        }
        v[0] = select::<T>(nothing_to_do, T::zero(), T::one() - head.map_parts(|part| part / beta));
        select::<T::Real>(nothing_to_do, head.re(), beta) * up
    }

    /// Applies `Hᴴ` to some columns or rows of `matrix`.
    pub fn apply_adjoint<const SIDE: bool, R: Dim, C: Dim>(
        &self,
        k: usize,
        matrix: &mut Mat<T, R, C>,
        vectors: Range<usize>,
    ) {
        if self.is_needed(k) {
            self.reflect::<SIDE, R, C>(k, self.get(k).0.conj(), matrix, vectors);
        }
    }

    /// The first columns of the product of the first `count` reflections, as the rows of a matrix.
    pub fn product<R: Dim>(&self, count: usize, vectors: R) -> Mat<T, R, L> {
        apart_unless_fixed::<T::Real, _, _>(self.packed.dims().1, move || {
            let mut product = Mat::identity(vectors, self.packed.dims().1);
            // From the last reflection back, each meets only a corner that is not still the identity.
            unrolled(self.packed.dims().0, |done| {
                let k = self.packed.rows() - 1 - done;
                if k < count && self.is_needed(k) {
                    let ((tau, v), first) = (self.get(k), k + SKIP);
                    self.reflect::<ROWS, R, L>(k, tau, &mut product, first + 1..vectors.get());
                    product[(first, first)] = T::one() - tau;
                    for i in 1..v.len() {
                        product[(first, first + i)] = -tau * v[i];
                    }
                }
            });
            product
        })
    }

    fn reflect<const SIDE: bool, R: Dim, C: Dim>(
        &self,
        k: usize,
        tau: T,
        matrix: &mut Mat<T, R, C>,
        vectors: Range<usize>,
    ) {
        let (v, first, len) = (self.packed.row(k), k + SKIP, self.packed.cols());
        assert!(len == if SIDE == ROWS { matrix.cols() } else { matrix.rows() });
        if const { may_be_long::<L, Const<1>>() } && len > SHORT_SUM {
            let (between, along) = if SIDE == ROWS { (matrix.cols(), 1) } else { (1, matrix.cols()) };
            return reflect_long(&v[first..], tau, matrix.entries_mut(), vectors, first * along, (between, along));
        }
        sums(
            self.packed.dims().1,
            matrix,
            vectors,
            first + 1..len,
            |a, vector| a[at::<SIDE>(vector, first)],
            |a, vector, i, sum| v[i].conj().mul_add(a[at::<SIDE>(vector, i)], sum),
            |a, vector, sum| {
                let step = -(tau * sum);
                a[at::<SIDE>(vector, first)] += step;
                for i in first + 1..len {
                    a[at::<SIDE>(vector, i)] = step.mul_add(v[i], a[at::<SIDE>(vector, i)]);
                }
            },
        );
    }
}

/// As `reflect`, for a `v` so long that running sums would drift. It stays out of line, so that all reflections share it.
///
/// Vector 0 meets the 1 of `v` at `start`. The distances are those `between` vectors and `along` one.
#[lanewise]
fn reflect_long<T: Field>(
    v: &[T],
    tau: T,
    entries: &mut [T],
    vectors: Range<usize>,
    start: usize,
    (between, along): (usize, usize),
) {
    T::Real::outlined(move || {
        for vector in vectors {
            let a = &mut entries[start + vector * between..];
            let dims = (Dyn::with_length(v.len()), Const::<1>);
            let step = -(tau * long_sum(dims, a[0], 1..v.len(), |i, sum| v[i].conj().mul_add(a[i * along], sum)));
            a[0] += step;
            for i in 1..v.len() {
                a[i * along] = step.mul_add(v[i], a[i * along]);
            }
        }
    });
}

/// The squares of all but the real part of the first entry. `v` lies along `dim`.
#[lanewise]
fn squared_tail<T: Field>(dim: impl Dim, v: &[T]) -> T::Real {
    let head = if T::COMPLEX { v[0].im() * v[0].im() } else { T::Real::zero() };
    long_sum((dim, Const::<1>), head, 1..v.len(), |i, sum| {
        if T::COMPLEX { sum + v[i].abs_squared() } else { v[i].re().mul_add(v[i].re(), sum) }
    })
}
