//! The Schur form of a general matrix whose largest entry is near 1, by Francis's double shift.
//!
//! No choice here looks at the sign of a zero, which a neighbour's extra sweeps may turn.

use crate::factor::prelude::*;
use crate::factor::reflector::{COLUMNS, ROWS, Reflectors};
use opsmith_kernels::dtype::Complex;

/// Two to six sweeps are usual for each eigenvalue. An item that needs more is left to exceptional shifts.
const MOST_SWEEPS: u32 = 24;

/// A matrix, and as rows the basis in which another one looks like it.
pub(super) type Similar<T, N> = (Mat<T, N, N>, Option<Mat<T, N, N>>);

#[lanewise]
impl<T: Field, N: Dim> Mat<T, N, N> {
    /// An upper triangle in the items that are `wanted`, and those of them that converged. Without a basis, only its
    /// diagonal means anything.
    ///
    /// In the items that are `real`, an eigenvalue with a positive imaginary part is followed by its conjugate.
    pub(super) fn schur(
        self,
        with_basis: bool,
        mut wanted: Mask<T>,
        real: Mask<T>,
    ) -> (Similar<Complex<T::Real>, N>, Mask<T>) {
        let (n, dim, mut state) = (self.order(), self.dims().0, self.hessenberg(with_basis));
        unrolled(dim, |done| {
            let end = n - done;
            if end >= 3 {
                let pending = |(h, _): &mut Similar<T, N>| {
                    deflate(h, end);
                    wanted & h[(end - 1, end - 2)].abs1().gt(0.0.into()) & h[(end - 2, end - 3)].abs1().gt(0.0.into())
                };
                wanted = wanted & repeat(MOST_SWEEPS, &mut state, pending, |state, active| sweep(state, end, active));
            }
        });
        deflate(&mut state.0, n.min(2));

        let widen = |entry: T| Complex::new(entry.re(), entry.im());
        #[expect(clippy::manual_map, reason = "`map` may stay out of line")]
        let mut state = (state.0.map(widen), if let Some(basis) = state.1 { Some(basis.map(widen)) } else { None });
        unrolled(dim, |k| {
            if k + 1 < n {
                split_block(&mut state, k, real);
            }
        });
        (state, wanted)
    }

    fn hessenberg(mut self, with_basis: bool) -> Similar<T, N> {
        let (n, dim) = (self.order(), self.dims().0);
        let mut reflectors = Reflectors::<T, N, N, 1>::new(dim, dim);
        unrolled(dim, |k| {
            if k + 1 < n && reflectors.is_needed(k) {
                self[(k + 1, k)] = T::from_real(reflectors.make(k, |i| self[(i, k)]));
                for i in k + 2..n {
                    self[(i, k)] = T::zero();
                }
                reflectors.apply_adjoint::<COLUMNS, N, N>(k, &mut self, k + 1..n);
                // A row times `H` is the conjugate of `Hᴴ` times its conjugate.
                self.conjugate();
                reflectors.apply_adjoint::<ROWS, N, N>(k, &mut self, 0..n);
                self.conjugate();
            }
        });
        (self, if with_basis { Some(reflectors.product(n, dim)) } else { None })
    }

    fn conjugate(&mut self) {
        if T::COMPLEX {
            for entry in self.entries_mut() {
                *entry = entry.conj();
            }
        }
    }
}

/// Zeroes the entries under the diagonal, above row `end`, that are lost in rounding their neighbours on it.
#[lanewise]
fn deflate<T: Field, N: Dim>(h: &mut Mat<T, N, N>, end: usize) {
    // The floor keeps squares normal. Eigenvalues that it could move are too small to be left on lanes.
    let (epsilon, floor) = (T::Real::from(T::Real::EPSILON), T::Real::from(T::Real::EPSILON * T::Real::EPSILON));
    for k in 1..end {
        let bar = (h[(k - 1, k - 1)].abs1() + h[(k, k)].abs1()).mul_add(epsilon, floor);
        h[(k, k - 1)] = select::<T>(h[(k, k - 1)].abs1().gt(bar), h[(k, k - 1)], T::zero());
    }
}

/// Chases a bulge from the top down to row `end`, in the `active` items. The shifts are the eigenvalues of the corner.
///
/// Items split in different places, so each starts a new bulge wherever its last one has vanished.
#[lanewise]
fn sweep<T: Field, N: Dim>(state: &mut Similar<T, N>, end: usize, active: Mask<T>) {
    let h = &state.0;
    let (upper, lower, across) =
        (h[(end - 2, end - 2)], h[(end - 1, end - 1)], h[(end - 2, end - 1)] * h[(end - 1, end - 2)]);
    let new_bulge = |h: &Mat<T, N, N>, k: usize| {
        let (gap, beside) = (h[(k, k)] - upper, h[(k + 1, k)]);
        let lead = gap.mul_add(h[(k, k)] - lower, h[(k, k + 1)].mul_add(beside, -across));
        [lead, beside * (gap + (h[(k + 1, k + 1)] - lower)), beside * h[(k + 2, k + 1)]]
    };
    let bulge = new_bulge(h, 0);
    Reflection::new(bulge, active).apply(state, 0, end);
    for k in 1..end - 2 {
        let h = &mut state.0;
        let mut bulge = [h[(k, k - 1)], h[(k + 1, k - 1)], h[(k + 2, k - 1)]];
        let has_vanished = active & !is_usable(squared_length(bulge));
        if has_vanished.maybe() {
            let new = new_bulge(h, k);
            for i in 0..3 {
                bulge[i] = select::<T>(has_vanished, new[i], bulge[i]);
            }
        }
        let reflection = Reflection::new(bulge, active);
        h[(k, k - 1)] = select::<T>(has_vanished, T::zero(), reflection.image);
        (h[(k + 1, k - 1)], h[(k + 2, k - 1)]) = (T::zero(), T::zero());
        reflection.apply(state, k, end);
    }
    let (h, k) = (&mut state.0, end - 2);
    let reflection = Reflection::new([h[(k, k - 1)], h[(k + 1, k - 1)]], active);
    (h[(k, k - 1)], h[(k + 1, k - 1)]) = (reflection.image, T::zero());
    reflection.apply(state, k, end);
}

#[lanewise]
fn squared_length<T: Field, const LEN: usize>(vector: [T; LEN]) -> T::Real {
    let mut sum = vector[0].abs_squared();
    for entry in &vector[1..] {
        sum += entry.abs_squared();
    }
    sum
}

/// Whether a sum of squares has lost nothing to underflow.
#[lanewise]
fn is_usable<R: Float>(square: R) -> R::Mask {
    square.gt((R::MIN_POSITIVE / R::EPSILON).into())
}

/// `H = I - τ v vᴴ`, where `v` starts with 1. It is short enough to stay in registers.
struct Reflection<T, const LEN: usize> {
    tau: T,
    v: [T; LEN],
    /// The first entry of `Hᴴ` times the vector that it was made for.
    image: T,
}

#[lanewise]
impl<T: Field, const LEN: usize> Reflection<T, LEN> {
    /// It is the identity outside `active`, and for a negligible vector.
    fn new(mut v: [T; LEN], active: Mask<T>) -> Self {
        let (head, square) = (v[0], squared_length(v));
        let (length, turns) = (square.sqrt(), active & is_usable(square));
        let image = select::<T::Real>(head.re().lt(0.0.into()), length, -length);
        let gap = head - T::from_real(image);
        let shrink = if T::COMPLEX { gap.conj().scale(gap.abs_squared().recip()) } else { gap.recip() };
        for entry in &mut v[1..] {
            *entry *= select::<T>(turns, shrink, T::zero());
        }
        let tau = select::<T>(turns, gap.map_parts(|part| -part / image), T::zero());
        Self { tau, v, image: select::<T>(turns, T::from_real(image), head) }
    }

    /// Applies it to coordinates from `k` on, in a matrix that is Hessenberg but for the bulge, and done from `end` on.
    fn apply<N: Dim>(&self, (h, basis): &mut Similar<T, N>, k: usize, end: usize) {
        let (mut conjugate, n) = (self.v, h.order());
        for entry in &mut conjugate {
            *entry = entry.conj();
        }
        let reflect =
            |a: &mut Mat<T, N, N>, tau: T, probe: &[T; LEN], v: &[T; LEN], row: usize, col: usize, down: bool| {
                let place = |i: usize| if down { (row + i, col) } else { (row, col + i) };
                let mut overlap = a[place(0)];
                for i in 1..LEN {
                    overlap = probe[i].mul_add(a[place(i)], overlap);
                }
                let step = -tau * overlap;
                a[place(0)] += step;
                for i in 1..LEN {
                    a[place(i)] = step.mul_add(v[i], a[place(i)]);
                }
            };
        for j in k..if basis.is_some() { n } else { end } {
            reflect(h, self.tau.conj(), &conjugate, &self.v, k, j, true);
        }
        for i in 0..end.min(k + LEN + 1) {
            reflect(h, self.tau, &self.v, &conjugate, i, k, false);
        }
        if let Some(basis) = basis {
            for j in 0..n {
                reflect(basis, self.tau, &self.v, &conjugate, k, j, true);
            }
        }
    }
}

/// Triangularises the 2 x 2 block at `k`, in the items that have one.
#[lanewise]
fn split_block<R: Float, N: Dim>((t, basis): &mut Similar<Complex<R>, N>, k: usize, real: R::Mask) {
    let (a, b, c, d) = (t[(k, k)], t[(k, k + 1)], t[(k + 1, k)], t[(k + 1, k + 1)]);
    let (coupled, zero) = (c.abs1().gt(R::zero()), Complex::<R>::zero());
    if !coupled.maybe() {
        return;
    }
    let (half_gap, product) = ((a - d) * 0.5, b * c);
    let square = half_gap.mul_add(half_gap, product);
    let (radical, is_pair) = (square_root(square), real & square.re.lt(R::zero()));
    // The sum in which nothing cancels.
    let far = half_gap + select((half_gap.conj() * radical).re.lt(R::zero()), -radical, radical);
    let change = select(far.abs1().gt(R::zero()), product / far, zero);
    let upper_of_pair = Complex::new((a.re + d.re) * 0.5, radical.im);
    let values = select(is_pair, (upper_of_pair, upper_of_pair.conj()), (a + change, d - change));

    if let Some(basis) = basis {
        // The rotation's first column is an eigenvector of the block.
        let shrink = (far.abs_squared() + c.abs_squared()).sqrt().recip();
        let (cos, sin) = select(coupled, (far.scale(shrink), c.scale(shrink)), (Ring::one(), zero));
        let rotate = |cos: Complex<R>, sin: Complex<R>, x: Complex<R>, y: Complex<R>| {
            (cos.mul_add(x, sin * y), cos.conj().mul_add(y, -sin.conj() * x))
        };
        for j in k..t.order() {
            (t[(k, j)], t[(k + 1, j)]) = rotate(cos.conj(), sin.conj(), t[(k, j)], t[(k + 1, j)]);
        }
        for i in 0..k + 1 {
            (t[(i, k)], t[(i, k + 1)]) = rotate(cos, sin, t[(i, k)], t[(i, k + 1)]);
        }
        for j in 0..t.order() {
            (basis[(k, j)], basis[(k + 1, j)]) = rotate(cos, sin, basis[(k, j)], basis[(k + 1, j)]);
        }
    }
    (t[(k, k)], t[(k + 1, k + 1)]) = select(coupled, values, (a, d));
}

/// One whose real part is not negative. That of a negative number has a positive imaginary part.
#[lanewise]
fn square_root<R: Float>(z: Complex<R>) -> Complex<R> {
    let larger = ((z.abs() + z.re.abs()) * 0.5).sqrt();
    let smaller = select::<R>(larger.gt(R::zero()), z.im.abs() / (larger + larger), R::zero());
    let (re, im) = select(z.re.lt(R::zero()), (smaller, larger), (larger, smaller));
    Complex::new(re, select::<R>(z.im.lt(R::zero()), -im, im))
}
