//! The Hermitian eigenproblem: reduction to a real tridiagonal matrix, then implicit QR with Wilkinson's shift.

use super::graded::adopt_vectors;
use super::prelude::*;
use super::reflector::Reflectors;
use super::rotation::{Rotation, deflate, noise_floor};
use super::sort::{sort, swap_vectors};

/// Two or three sweeps are usual for each eigenvalue.
const MOST_SWEEPS: u32 = 60;

/// `matrix = vectors * diag(values) * vectorsᴴ`.
#[derive(Debug)]
#[non_exhaustive]
pub struct EighFactors<T: Field, N: Dim> {
    /// The eigenvalues, ascending.
    pub values: Vector<T::Real, N>,
    /// Orthonormal eigenvectors as columns.
    pub vectors: Mat<T, N, N>,
}

impl<T: Field, N: Dim> Lanewise for EighFactors<T, N> {
    type Real = T::Real;
}

#[lanewise]
impl<T: Field, N: Dim> EighFactors<T, N> {
    /// Solves `matrix * x = rhs`. An eigenvalue that is zero is `Singular`.
    pub fn solve<K: Dim>(&self, rhs: Mat<T, N, K>) -> Checked<Mat<T, N, K>> {
        let (mut weights, mut regular) = (self.vectors.adjoint() * rhs, Mask::<T>::from(true));
        for i in 0..weights.rows() {
            regular = regular & self.values[i].ne(Ring::zero());
            for weight in weights.row_mut(i) {
                *weight = weight.map_parts(|part| part / self.values[i]);
            }
        }
        require(regular, Failure::Singular)?;
        &self.vectors * weights
    }
}

type Spectrum<T, N> = (Vector<Real<T>, N>, Option<Mat<T, N, N>>);

/// The diagonal, the entries beside it, and the basis in which the matrix has them, as rows.
type Tridiagonal<T, N> = (Vector<Real<T>, N>, Vector<Real<T>, N>, Option<Mat<T, N, N>>);

#[lanewise]
impl<T: Field, N: Dim> Mat<T, N, N> {
    /// Diagonalises a Hermitian matrix, reading only its lower triangle and the real part of its diagonal.
    ///
    /// It fails with `NotFinite`, or in theory `NotConverged`.
    pub fn eigh(self) -> Checked<EighFactors<T, N>> {
        let (values, Some(vectors)) = self.eigh_with(true)? else { unreachable!("they were asked for") };
        EighFactors { values, vectors }
    }

    /// The values of [`eigh`](Self::eigh), and its vectors only if they are asked for.
    pub fn eigh_with(self, with_vectors: bool) -> Checked<Spectrum<T, N>> {
        apart_unless_fixed::<T::Real, _, _>(self.dims().0, || self.spectrum(with_vectors))?
    }

    fn spectrum(mut self, with_vectors: bool) -> Checked<Spectrum<T, N>> {
        let (n, dim) = (self.order(), self.dims().0);
        self.mirror_lower();
        let (input, gives_vectors) = (self.set_aside(), with_vectors);
        let with_vectors = gives_vectors || input.is_some();
        let scale = self.normalise()?;
        let (graded, mut rotations, mut pending) = (self.has_graded_rows(), None, Mask::<T>::from(false));
        if n > 2 && graded.rarely() {
            (self, rotations, pending) = self.diagonalised(graded, with_vectors);
        }
        let (mut state, mut converged) = (self.tridiagonalise(with_vectors), !pending);
        adopt_vectors(&mut state.2, graded, rotations);
        unrolled(dim, |done| {
            let last = n - 1 - done;
            if last >= 2 {
                let pending = |(d, e, _): &mut Tridiagonal<T, N>| {
                    deflate(d, e, last, 0.5);
                    e[last - 1].ne(Ring::zero())
                };
                converged =
                    converged & repeat(MOST_SWEEPS, &mut state, pending, |state, active| sweep(state, last, active));
            }
        });
        require(converged, Failure::NotConverged)?;

        let (mut d, e, mut basis) = state;
        if n >= 2 {
            // This is Jacobi's own step, so a graded matrix of order 2 needs no other.
            let (half_gap, rounding) = ((d[0] - d[1]) * 0.5, d[0].abs().min(d[1].abs()) * T::Real::EPSILON);
            let (rotation, tangent) = Rotation::diagonalising(half_gap, e[0]);
            let coupled = e[0].abs().gt(rounding) & (half_gap.abs() + e[0].abs()).gt(noise_floor());
            let change = select::<T::Real>(coupled, tangent * e[0], Ring::zero());
            (d[0], d[1]) = (d[0] + change, d[1] - change);
            rotation.only_in(coupled).apply_to_rows(&mut basis, 0);
        }
        sort(dim, |i, j| {
            let unsorted = d[j].lt(d[i]);
            (d[i], d[j]) = select(unsorted, (d[j], d[i]), (d[i], d[j]));
            swap_vectors(&mut basis, unsorted, i, j);
        });
        // Adding zero settles the sign of a zero, which a neighbour's extra sweeps may have turned.
        #[expect(clippy::manual_map, reason = "`map` may stay out of line")]
        let vectors =
            if let Some(basis) = basis { Some(Mat::from_fn(dim, dim, |i, j| basis[(j, i)] + T::zero())) } else { None };
        if const { has_rules::<T::Real>() }
            && let (Some(input), Some(mut vectors)) = (input, vectors.clone())
        {
            let mut values = (d * scale).map(T::from_real);
            follow(Routine::Eigh, &[input], &mut [&mut values, &mut vectors]);
            return (values.map(T::re), gives_vectors.then_some(vectors));
        }
        (d * scale, vectors)
    }

    fn tridiagonalise(mut self, with_basis: bool) -> Tridiagonal<T, N> {
        apart_unless_fixed::<T::Real, _, _>(self.dims().0, move || {
            let (n, dim) = (self.order(), self.dims().0);
            let mut reflectors = Reflectors::<T, N, N, 1>::new(dim, dim);
            let (mut e, mut v, mut w) = (Mat::zeros(dim, Const), Mat::zeros(dim, Const), Mat::zeros(dim, Const));
            unrolled(dim, |k| {
                if k + 1 < n {
                    e[k] = reflectors.make(k, |i| self[(i, k)]);
                }
                if reflectors.is_needed(k) {
                    let (tau, packed) = reflectors.get(k);
                    for i in k + 1..n {
                        v[i] = if i == k + 1 { T::one() } else { packed[i - k - 1] };
                    }
                    self.reflect_both_sides(k + 1, tau, &v, &mut w);
                }
            });
            let basis = if with_basis { Some(reflectors.product(n, dim)) } else { None };
            (Mat::from_fn(dim, Const, |i, _| self[(i, i)].re()), e, basis)
        })
    }

    /// Replaces the corner from `first` on with `Hᴴ A H`, which is `A - v wᴴ - w vᴴ` for a suitable `w`.
    fn reflect_both_sides(&mut self, first: usize, tau: T, v: &Vector<T, N>, w: &mut Vector<T, N>) {
        let n = self.order();
        assert!(v.rows() == n && w.rows() == n);
        sums(
            v.dims().0,
            w,
            first..n,
            first + 1..n,
            |_, i| self[(i, first)],
            |_, i, j, sum| self[(i, j)].mul_add(v[j], sum),
            |w, i, sum| w[i] = tau * sum,
        );
        let mut overlap = w[first].conj();
        for i in first + 1..n {
            overlap = w[i].conj().mul_add(v[i], overlap);
        }
        let correction = tau * overlap * -0.5;
        for i in first..n {
            w[i] = correction.mul_add(v[i], w[i]);
        }
        for i in first..n {
            let (minus_v, minus_w) = (-v[i], -w[i]);
            for j in first..i + 1 {
                let entry = minus_v.mul_add(w[j].conj(), minus_w.mul_add(v[j].conj(), self[(i, j)]));
                (self[(j, i)], self[(i, j)]) = (entry.conj(), entry);
            }
        }
    }
}

/// Chases a bulge from the top down to row `last`, in the `active` items.
///
/// Items split in different places, so each starts a new bulge wherever it has a zero beside the diagonal.
#[lanewise]
fn sweep<T: Field, N: Dim>((d, e, basis): &mut Tridiagonal<T, N>, last: usize, active: Mask<T>) {
    let (half_gap, off) = ((d[last - 1] - d[last]) * 0.5, e[last - 1]);
    let shift = d[last] - off * off / (half_gap + half_gap.mul_add(half_gap, off * off).sqrt().copysign(half_gap));
    let (zero, one) = (T::Real::zero(), T::Real::one());
    let (mut c, mut s, mut moved, mut lead, mut fresh) = (one, one, zero, d[0] - shift, Mask::<T>::from(true));
    for i in 0..last {
        let (bulge, beside) = (s * e[i], c * e[i]);
        let (rotation, length) = Rotation::zeroing(lead, bulge);
        if i > 0 {
            e[i - 1] = select::<T::Real>(active & !fresh, length, e[i - 1]);
        }
        (c, s, fresh) = (rotation.c, rotation.s, e[i].eq(zero));
        let diagonal = d[i] - moved;
        let spread = (d[i + 1] - diagonal).mul_add(s, c * (beside + beside));
        (moved, lead) = (s * spread, c.mul_add(spread, -beside));
        d[i] = select::<T::Real>(active, diagonal + moved, d[i]);
        rotation.only_in(active).apply_to_rows(basis, i);
        if i + 1 < last && fresh.maybe() {
            // The rotation at a split is ±1, and its sign still has to reach the next entry.
            (s, lead) = select(fresh, (c, d[i + 1] - shift), (s, lead));
        }
    }
    (d[last], e[last - 1]) = select(active, (d[last] - moved, lead), (d[last], e[last - 1]));
}
