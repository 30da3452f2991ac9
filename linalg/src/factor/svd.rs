//! The singular value decomposition: reduction to a real bidiagonal matrix, then Golub and Kahan's implicit QR.

use super::graded::adopt_vectors;
use super::prelude::*;
use super::pseudo_inverse::reach;
use super::reflector::{COLUMNS, ROWS, Reflectors};
use super::rotation::{Rotation, deflate, negligible, noise_floor};
use super::sort::{sort, swap_vectors};
use opsmith_rules::rank::{ENTRY_NOISE, least_squares_cutoff, reduction_noise};

/// Two or three sweeps are usual for each singular value.
const MOST_SWEEPS: u32 = 60;
/// The shift and the sweep each round the diagonal, so between equal values a sweep cannot always get below this.
const ROUNDINGS: f64 = 1.5;

/// `matrix = u * diag(values) * vᴴ`, with a value for each row or column of the shorter side.
#[derive(Debug)]
#[non_exhaustive]
pub struct SvdFactors<T: Field, M: Dim, N: Dim> {
    /// The singular values, descending.
    pub values: Vector<T::Real, Shorter<M, N>>,
    /// The left singular vectors as columns.
    pub u: Mat<T, M, Shorter<M, N>>,
    /// The right singular vectors as columns.
    pub v: Mat<T, N, Shorter<M, N>>,
    /// The items whose errors in each column are in proportion to its own length.
    graded: Mask<T>,
}

impl<T: Field, M: Dim, N: Dim> Lanewise for SvdFactors<T, M, N> {
    type Real = T::Real;
}

#[lanewise]
impl<T: Field, M: Dim, N: Dim> SvdFactors<T, M, N> {
    /// The `x` of least norm among those that bring `matrix * x` nearest to `rhs`, for any shape and rank.
    ///
    /// Values that rounding errors could explain count as zero, as do those up to `max(m, n) * 2.2e-16` of the largest.
    pub fn solve<K: Dim>(&self, rhs: Mat<T, M, K>) -> Mat<T, N, K> {
        let (mut weights, (m, n), right) = (self.u.adjoint() * rhs, (self.u.rows(), self.v.rows()), self.v.t());
        let lengths = Mat::from_fn(self.v.dims().0, Const, |j, _| {
            Mat::from_fn(self.values.dims().0, Const::<1>, |k, _| self.v[(j, k)].scale(self.values[k])).norm()
        });
        for i in 0..weights.rows() {
            let (own, usual) = (reach(right.row(i), &lengths), self.values[0] * T::Real::EPSILON);
            let noise = select(self.graded, own * (ENTRY_NOISE * T::Real::EPSILON), usual * reduction_noise(m, n));
            let counts = self.values[i].gt(noise.max(self.values[0] * least_squares_cutoff(m, n)));
            for weight in weights.row_mut(i) {
                *weight = select::<T>(counts, weight.map_parts(|part| part / self.values[i]), T::zero());
            }
        }
        &self.v * weights
    }
}

type Decomposed<T, M, N, U, V> = (Vector<Real<T>, Shorter<M, N>>, Option<Mat<T, M, U>>, Option<Mat<T, N, V>>);

/// The diagonal, the entries above it, and as rows `W` left vectors and the conjugates of the right ones.
type Bidiagonal<T, L, P, W> = (Vector<Real<T>, P>, Vector<Real<T>, P>, Option<Mat<T, W, L>>, Option<Mat<T, P, P>>);

#[lanewise]
impl<T: Field, M: Dim, N: Dim> Mat<T, M, N> {
    /// Decomposes a matrix of any shape and rank. It fails with `NotFinite`, or in theory `NotConverged`.
    pub fn svd(self) -> Checked<SvdFactors<T, M, N>> {
        let short = Shorter(self.dims().0, self.dims().1);
        // With these types it shares its code with the op.
        if const { M::FIXED.is_none() && N::FIXED.is_none() } {
            self.with_factors(N::with_length(short.get()))?
        } else {
            self.with_factors(short)?
        }
    }

    fn with_factors<P: Dim>(self, count: P) -> Checked<SvdFactors<T, M, N>> {
        let ((rows, cols), short) = (self.dims(), Shorter(self.dims().0, self.dims().1));
        let ((values, Some(u), Some(v)), graded) = self.decompose(Some((count, count)))? else {
            unreachable!("they were asked for")
        };
        let (u, v) = (Mat::from_fn(rows, short, |i, j| u[(i, j)]), Mat::from_fn(cols, short, |i, j| v[(i, j)]));
        SvdFactors { values, u, v, graded }
    }

    /// The values of [`svd`](Self::svd), and `u` and `v` only if they are asked for.
    ///
    /// `columns` gives their numbers of columns: each at least the shorter of the matrix's dimensions, and at most
    /// its own number of rows.
    pub fn svd_with<U: Dim, V: Dim>(self, columns: Option<(U, V)>) -> Checked<Decomposed<T, M, N, U, V>> {
        // The derivatives of the values need the vectors.
        let (short, is_bare) =
            (self.rows().min(self.cols()), const { has_rules::<T::Real>() } && columns.is_none() && wants_rules());
        if const { has_rules::<T::Real>() && (U::FIXED.is_some() || V::FIXED.is_some()) } && is_bare {
            return (self.svd()?.values, None, None);
        }
        let (values, u, v) =
            self.decompose(if is_bare { Some((U::with_length(short), V::with_length(short))) } else { columns })?.0;
        if is_bare { (values, None, None) } else { (values, u, v) }
    }

    /// It also gives the items that were graded.
    #[expect(clippy::type_complexity)]
    fn decompose<U: Dim, V: Dim>(self, columns: Option<(U, V)>) -> Checked<(Decomposed<T, M, N, U, V>, Mask<T>)> {
        apart_unless_fixed::<T::Real, _, _>(Shorter(self.dims().0, self.dims().1), || self.reduce_and_iterate(columns))?
    }

    #[expect(clippy::type_complexity)]
    fn reduce_and_iterate<U: Dim, V: Dim>(
        mut self,
        columns: Option<(U, V)>,
    ) -> Checked<(Decomposed<T, M, N, U, V>, Mask<T>)> {
        let ((rows, cols), is_wide) = (self.dims(), self.rows() < self.cols());
        let (long, short) = (Longer(rows, cols), Shorter(rows, cols));
        let input = self.set_aside();
        let mut tall = Mat::from_fn(long, short, |i, j| if is_wide { self[(j, i)].conj() } else { self[(i, j)] });
        let scale = tall.normalise()?;
        let left_count = if let Some((u, v)) = columns { Some(Longer(u, v)) } else { None };
        let (mut graded, mut rotations) = (Mask::<T>::from(false), None);
        if short.get() > 1 {
            graded = tall.is_graded();
            if graded.rarely() {
                let pending;
                (tall, rotations, pending) = tall.with_orthogonal_columns(graded, columns.is_some());
                require(!pending, Failure::NotConverged)?;
            }
        }
        let mut reduced = tall.bidiagonalise(left_count, graded);
        adopt_vectors(&mut reduced.3, graded, rotations);
        let (values, _, left, right) = diagonalise(reduced)?;

        let (mut u, mut v) = (None, None);
        if let (Some((u_cols, v_cols)), Some(left), Some(right)) = (columns, left, right) {
            // Adding zero settles the sign of a zero, which a neighbour's extra sweeps may have turned.
            let entry = |of_left: bool, i, j| if of_left { left[(j, i)] } else { right[(j, i)].conj() } + T::zero();
            u = Some(Mat::from_fn(rows, u_cols, |i, j| entry(!is_wide, i, j)));
            v = Some(Mat::from_fn(cols, v_cols, |i, j| entry(is_wide, i, j)));
        }
        let mut values = values * scale;
        if const { has_rules::<T::Real>() }
            && let (Some(input), Some(u), Some(v)) = (input, &mut u, &mut v)
        {
            let mut s = values.map(T::from_real);
            follow(Routine::Svd { is_full: false }, &[input], &mut [&mut s, u, v]);
            values = s.map(T::re);
        }
        ((values, u, v), graded)
    }

    /// For a matrix that is not wide. Where its columns are `orthogonal`, what is left above the diagonal is noise.
    fn bidiagonalise<W: Dim>(mut self, left_count: Option<W>, orthogonal: Mask<T>) -> Bidiagonal<T, M, N, W> {
        apart_unless_fixed::<T::Real, _, _>(self.dims().1, move || {
            let ((long, short), (m, n)) = (self.dims(), (self.rows(), self.cols()));
            let (mut left, mut right) =
                (Reflectors::<T, N, M, 0>::new(short, long), Reflectors::<T, N, N, 1>::new(short, short));
            let (mut d, mut e) = (Mat::zeros(short, Const), Mat::zeros(short, Const));
            unrolled(short, |k| {
                d[k] = left.make(k, |i| self[(i, k)]);
                if k + 1 < n {
                    left.apply_adjoint::<COLUMNS, _, _>(k, &mut self, k + 1..n);
                    e[k] = right.make(k, |j| select::<T>(orthogonal, T::zero(), self[(k, j)]));
                    right.apply_adjoint::<ROWS, _, _>(k, &mut self, k + 1..m);
                }
            });
            let Some(count) = left_count else { return (d, e, None, None) };
            (d, e, Some(left.product(n, count)), Some(right.product(n, short)))
        })
    }
}

/// Leaves the singular values on the diagonal, descending.
#[lanewise]
fn diagonalise<T: Field, L: Dim, P: Dim, W: Dim>(mut state: Bidiagonal<T, L, P, W>) -> Checked<Bidiagonal<T, L, P, W>> {
    let (dim, mut converged) = (state.0.dims().0, Mask::<T>::from(true));
    unrolled(dim, |done| {
        let last = dim.get() - 1 - done;
        if last >= 2 {
            let pending = |(d, e, _, _): &mut Bidiagonal<T, L, P, W>| {
                deflate(d, e, last, ROUNDINGS);
                e[last - 1].ne(Ring::zero())
            };
            converged =
                converged & repeat(MOST_SWEEPS, &mut state, pending, |state, active| sweep(state, last, active));
        }
    });
    require(converged & state.0.sum().is_finite(), Failure::NotConverged)?;
    if dim.get() >= 2 {
        finish_top_corner(&mut state);
    }

    let (d, _, left, right) = &mut state;
    for i in 0..dim.get() {
        if let Some(right) = right {
            let sign = T::Real::one().copysign(d[i]);
            for entry in right.row_mut(i) {
                *entry = entry.scale(sign);
            }
        }
        d[i] = d[i].abs();
    }
    sort(dim, |i, j| {
        let unsorted = d[i].lt(d[j]);
        (d[i], d[j]) = select(unsorted, (d[j], d[i]), (d[i], d[j]));
        swap_vectors(left, unsorted, i, j);
        swap_vectors(right, unsorted, i, j);
    });
    state
}

/// The singular value of `[[f, g], [0, h]]` that Wilkinson's rule picks: the one nearer to `|h|`.
#[lanewise]
fn shift<R: Float>(f: R, g: R, h: R) -> R {
    let (sum, difference, square) = (f.abs() + h.abs(), f.abs() - h.abs(), g * g);
    let larger = (sum.mul_add(sum, square).sqrt() + difference.mul_add(difference, square).sqrt()) * 0.5;
    select::<R>(f.mul_add(f, square).ge(h * h), (f * h).abs() / larger, larger)
}

/// Chases a bulge from the top down to row `last`, in the `active` items.
///
/// Items split in different places, so each starts a new bulge wherever it has a zero above the diagonal.
///
/// No bulge can pass a zero on the diagonal. A sweep with no shift splits the matrix above it, and rotates it down to the
/// end of its block: Demmel and Kahan, "Accurate singular values of bidiagonal matrices" (1990).
#[lanewise]
fn sweep<T: Field, L: Dim, P: Dim, W: Dim>(
    (d, e, left, right): &mut Bidiagonal<T, L, P, W>,
    last: usize,
    active: Mask<T>,
) {
    let (zero, mut is_blocked) = (T::Real::zero(), Mask::<T>::from(false));
    for i in 0..last {
        let blocks = active & d[i].abs().lt(negligible()) & e[i].ne(zero);
        (d[i], is_blocked) = (select::<T::Real>(blocks, zero, d[i]), is_blocked | blocks);
    }
    let shift = select::<T::Real>(is_blocked, zero, shift(d[last - 1], e[last - 1], d[last]));
    let opening = |diagonal: T::Real, above: T::Real| {
        let usual = ((diagonal - shift) * (diagonal + shift), diagonal * above);
        select(diagonal.eq(zero), (zero, above), usual)
    };
    let (mut diagonal, mut above, mut fresh) = (d[0], e[0], Mask::<T>::from(true));
    let (mut lead, mut bulge) = opening(diagonal, above);
    for i in 0..last {
        let (columns, length) = Rotation::zeroing(lead, bulge);
        if i > 0 {
            e[i - 1] = select::<T::Real>(active, select::<T::Real>(fresh, zero, length), e[i - 1]);
        }
        fresh = e[i].eq(zero);
        (lead, above) = columns.apply(diagonal, above);
        let (rows, length) = Rotation::zeroing(lead, columns.s * d[i + 1]);
        d[i] = select::<T::Real>(active, length, d[i]);
        (lead, diagonal) = rows.apply(above, columns.c * d[i + 1]);
        columns.only_in(active).apply_to_rows(right, i);
        rows.normalised().only_in(active).apply_to_rows(left, i);
        if i + 1 < last {
            (bulge, above) = (rows.s * e[i + 1], rows.c * e[i + 1]);
            if is_blocked.maybe() {
                let rounding = d[i].abs().mul_add(T::Real::EPSILON.into(), negligible());
                fresh = fresh | (is_blocked & (lead.abs() + bulge.abs()).le(rounding));
            }
            if fresh.maybe() {
                (lead, bulge) = select(fresh, opening(diagonal, above), (lead, bulge));
            }
        }
    }
    (d[last], e[last - 1]) = select(active, (diagonal, lead), (d[last], e[last - 1]));
}

/// Diagonalises the top 2 x 2 corner directly: makes its columns orthogonal, then turns the longer onto its axis.
#[lanewise]
fn finish_top_corner<T: Field, L: Dim, P: Dim, W: Dim>((d, e, left, right): &mut Bidiagonal<T, L, P, W>) {
    deflate(d, e, 1, 0.5);
    let coupled = e[0].ne(Ring::zero());
    let (up, down) = (d[0].abs() + e[0].abs() + d[1].abs()).binade();
    let (f, g, h) = (d[0] * down, e[0] * down, d[1] * down);
    let (half_gap, off) = ((f - h).mul_add(f + h, -(g * g)) * 0.5, f * g);
    let tilted = off.abs().gt(noise_floor());
    let columns = Rotation::diagonalising(half_gap, off).0.only_in(tilted);
    let ((top_left, top_right), (bottom_left, bottom_right)) = (columns.apply(f, g), (columns.s * h, columns.c * h));
    let (x, y) = select(half_gap.ge(Ring::zero()), (top_left, bottom_left), (bottom_right, -top_right));
    let (rows, _) = Rotation::zeroing(x, y);
    let values = (rows.apply(top_left, bottom_left).0 * up, rows.apply(top_right, bottom_right).1 * up);
    (d[0], d[1]) = select(coupled, values, (d[0], d[1]));
    columns.only_in(coupled).apply_to_rows(right, 0);
    rows.normalised().only_in(coupled).apply_to_rows(left, 0);
}
