//! Reduces a self-adjoint matrix to `Q P T Pᴴ Qᴴ`, with `T` real and tridiagonal, and phases on the diagonal of `P`.

use faer::MatMut;
use faer::reborrow::ReborrowMut;
use faer::traits::math_utils::{conj, one};
use pulp::{Simd, WithSimd};

use super::{Diagonals, columns, polar};
use crate::number::Number;
use crate::reflectors::Reflector;
use crate::simd::{add_multiple, dot, padded, registers, registers_mut};
use crate::views::{blocks, clear, column_mut};

/// The columns of [`Reduction::vectors`].
pub(crate) const VECTORS: usize = 4;

pub(crate) struct Reduction<'a, T> {
    /// The lower triangle, [padded] with zeros. It ends as the reflectors, from its second row on.
    pub a: MatMut<'a, T>,
    pub weights: MatMut<'a, T>,
    pub diagonals: Diagonals<'a>,
    pub phases: &'a mut [T],
    /// Scratch, as tall as `a`.
    pub vectors: MatMut<'a, T>,
    /// Columns with no entry this large are not reflected.
    pub negligible: f64,
}

impl<T: Number> WithSimd for Reduction<'_, T> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        if T::IS_REAL { self.run::<S, 4>(simd) } else { self.run::<S, 2>(simd) }
    }
}

/// The step that is still to be applied, `a -= v wᴴ + w vᴴ`, and the product `y = a x` for the next one.
struct Pass<'a, T> {
    v: &'a mut [T],
    w: &'a mut [T],
    x: &'a mut [T],
    y: &'a mut [T],
}

impl<T: Number> Reduction<'_, T> {
    /// Every loop runs over whole registers. For that, vectors are zero in the rows that are done, and small squares on
    /// the diagonal are stored in full.
    #[inline(always)]
    fn run<S: Simd, const WIDTH: usize>(mut self, simd: S) {
        let n = self.diagonals.main.len();
        for square in blocks(n, padded::<T>(1)) {
            square.clone().for_each(|j| (square.start..j).for_each(|i| self.a[(i, j)] = conj(&self.a[(j, i)])));
        }
        clear(self.vectors.rb_mut());
        let [v, w, x, y] = columns(self.vectors);
        let (mut pass, mut phase) = (Pass { v, w, x, y }, one());
        for k in 0..n {
            let own = column_mut(self.a.rb_mut(), k);
            add_multiple(simd, registers_mut::<T, S>(own, k), -conj(&pass.w[k]), registers::<T, S>(pass.v, k));
            add_multiple(simd, registers_mut::<T, S>(own, k), -conj(&pass.v[k]), registers::<T, S>(pass.w, k));
            (self.diagonals.main[k], self.phases[k]) = (own[k].widen().re, phase);
            if k + 1 == n {
                break;
            }
            let Reflector { image, weight, .. } = Reflector::new(&mut own[k + 1..n], self.negligible);
            (self.diagonals.off_diagonal[k], phase) = polar(image, phase);
            self.weights[(0, k)] = T::from_real(weight);
            own[..=k].fill(T::zeroed());

            (pass.v[k], pass.w[k]) = (T::zeroed(), T::zeroed());
            pass.x.copy_from_slice(own);
            pass.y.fill(T::zeroed());
            for first in ((k + 1) / WIDTH * WIDTH..n).step_by(WIDTH) {
                pass.sweep::<S, WIDTH>(simd, first, columns(self.a.rb_mut().subcols_mut(first, WIDTH)));
            }
            pass.y[..=k].fill(T::zeroed());

            std::mem::swap(&mut pass.v, &mut pass.x);
            pass.w.fill(T::zeroed());
            let (v, y) = (registers::<T, S>(pass.v, k), registers::<T, S>(pass.y, k));
            let along = -0.5 * weight * weight * dot::<T, S>(simd, v, y).widen().re;
            add_multiple(simd, registers_mut::<T, S>(pass.w, k), T::from_real(weight), y);
            add_multiple(simd, registers_mut::<T, S>(pass.w, k), T::from_real(along), v);
        }
    }
}

impl<T: Number> Pass<'_, T> {
    /// Takes the columns from `first` on.
    #[inline(always)]
    fn sweep<S: Simd, const WIDTH: usize>(&mut self, simd: S, first: usize, columns: [&mut [T]; WIDTH]) {
        let side = WIDTH.max(T::lanes::<S>());
        let (top, square, zero) = (first / side * side, side / T::lanes::<S>(), T::zeroed().splat(simd));
        let y = registers_mut::<T, S>(self.y, top);
        let len = y.len();
        let [v, w, x] = [&*self.v, &*self.w, &*self.x];
        let [mut of_v, mut of_w, mut of_y, mut sums] = [[zero; WIDTH]; 4];
        let mut a = [(); WIDTH].map(|()| <&mut [T::Register<S>]>::default());
        for (j, column) in columns.into_iter().enumerate() {
            a[j] = &mut registers_mut::<T, S>(column, top)[..len];
            (of_v[j], of_w[j]) = ((-conj(&w[first + j])).splat(simd), (-conj(&v[first + j])).splat(simd));
            of_y[j] = x[first + j].splat(simd);
        }
        let (v, w) = (&registers::<T, S>(v, top)[..len], &registers::<T, S>(w, top)[..len]);
        let x = &registers::<T, S>(x, top)[..len];
        for (rows, is_mirrored) in [(0..square.min(len), false), (square..len, true)] {
            for i in rows {
                let (v, w, x, mut sum) = (v[i], w[i], x[i], y[i]);
                for j in 0..WIDTH {
                    let element = T::fused(simd, of_w[j], w, T::fused(simd, of_v[j], v, a[j][i]));
                    a[j][i] = element;
                    sum = T::fused(simd, of_y[j], element, sum);
                    if is_mirrored {
                        sums[j] = T::fused_conj(simd, x, element, sums[j]);
                    }
                }
                y[i] = sum;
            }
        }
        for (y, sum) in self.y[first..][..WIDTH].iter_mut().zip(sums) {
            *y += conj(&T::total(simd, sum));
        }
    }
}
