//! Reduces a matrix that is no wider than tall to `Q P B Pᴴ Qᴴ`, with `B` real and upper bidiagonal. Each side has its own
//! reflectors `Q`, and its own phases on the diagonal of `P`.

use faer::MatMut;
use faer::reborrow::{Reborrow, ReborrowMut};
use faer::traits::math_utils::{conj, one};
use pulp::{Simd, WithSimd};

use super::{Diagonals, columns, polar};
use crate::number::Number;
use crate::reflectors::Reflector;
use crate::scaling::power_of_two;
use crate::simd::{add_multiple, dot, registers, registers_mut};
use crate::views::{clear, column, column_mut};

/// The columns of [`Reduction::vectors`].
pub(crate) const VECTORS: usize = 7;
/// The columns of zeros that must follow the matrix.
pub(crate) const EXTRA_COLUMNS: usize = 3;

pub(crate) struct Reduction<'a, T> {
    /// Its columns are [padded](crate::simd::padded) with zeros. It ends as the left reflectors.
    pub a: MatMut<'a, T>,
    /// Gets the right reflectors, from its second row on.
    pub right: MatMut<'a, T>,
    /// For the left side, then the right.
    pub weights: [MatMut<'a, T>; 2],
    pub phases: [&'a mut [T]; 2],
    pub diagonals: Diagonals<'a>,
    /// Scratch, as tall as the longer side of `a`, padded.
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

/// The step that is still to be applied, `a -= u yᴴ + z vᴴ`, and what is gathered for the next one.
struct Pass<'a, T> {
    u: &'a mut [T],
    y: &'a mut [T],
    z: &'a mut [T],
    v: &'a mut [T],
    next_u: &'a mut [T],
    /// The adjoint of the top row, once `next_u` has reflected it.
    row: &'a mut [T],
    /// `a` times all but the first element of `row`.
    product: &'a mut [T],
}

impl<T: Number> Reduction<'_, T> {
    /// Every loop runs over whole registers. What that does to rows that are done no longer matters.
    #[inline(always)]
    fn run<S: Simd, const WIDTH: usize>(mut self, simd: S) {
        let (n, height) = (self.diagonals.main.len(), self.a.nrows());
        clear(self.vectors.rb_mut());
        let [u, y, z, v, next_u, row, product] = columns(self.vectors);
        let (mut pass, mut phase) = (Pass { u, y, z, v, next_u, row, product }, one());
        for k in 0..n {
            let own = column_mut(self.a.rb_mut(), k);
            add_multiple(simd, registers_mut::<T, S>(own, k), -conj(&pass.y[k]), registers::<T, S>(pass.u, k));
            add_multiple(simd, registers_mut::<T, S>(own, k), -conj(&pass.v[k]), registers::<T, S>(pass.z, k));
            let left = Reflector::new(&mut own[k..], self.negligible);
            own[..k].fill(T::zeroed());
            self.phases[1][k] = phase;
            (self.diagonals.main[k], self.phases[0][k]) = polar(left.image, phase);
            self.weights[0][(0, k)] = T::from_real(left.weight);
            if k + 1 == n {
                break;
            }

            pass.next_u[..height].copy_from_slice(own);
            pass.product.fill(T::zeroed());
            for first in (k + 1..n).step_by(WIDTH) {
                pass.sweep::<S, WIDTH>(simd, k, first, left.weight, columns(self.a.rb_mut().subcols_mut(first, WIDTH)));
            }
            std::mem::swap(&mut pass.u, &mut pass.next_u);
            std::mem::swap(&mut pass.v, &mut pass.row);

            // The product with a smaller row may have underflowed.
            let right = Reflector::new(&mut pass.v[k + 1..n], self.negligible.max(power_of_two(-T::MAX_EXPONENT / 2)));
            pass.v[..=k].fill(T::zeroed());
            (self.diagonals.off_diagonal[k], phase) = polar(right.image, self.phases[0][k]);
            self.weights[1][(0, k)] = T::from_real(right.weight);
            if k < self.right.ncols() {
                column_mut(self.right.rb_mut(), k).copy_from_slice(&pass.v[..n]);
            }

            pass.z.fill(T::zeroed());
            let along = dot::<T, S>(simd, registers::<T, S>(pass.y, k), registers::<T, S>(pass.v, k));
            for (factor, x) in [(one(), column(self.a.rb(), k + 1)), (right.scale, pass.product), (-along, pass.u)] {
                let z = registers_mut::<T, S>(pass.z, k);
                add_multiple(simd, z, factor.times(right.weight), registers::<T, S>(x, k));
            }
        }
    }
}

impl<T: Number> Pass<'_, T> {
    /// Takes the columns from `first` on, in step `k`. `weight` is that of `next_u`.
    #[inline(always)]
    fn sweep<S: Simd, const WIDTH: usize>(
        &mut self,
        simd: S,
        k: usize,
        first: usize,
        weight: f64,
        mut columns: [&mut [T]; WIDTH],
    ) {
        let (len, zero) = (registers::<T, S>(columns[0], k).len(), T::zeroed().splat(simd));
        let [mut of_u, mut of_z, mut of_product, mut sums] = [[zero; WIDTH]; 4];
        let (y, v) = (&mut self.y[first..][..WIDTH], &self.v[first..][..WIDTH]);
        let mut a = [(); WIDTH].map(|()| <&mut [T::Register<S>]>::default());
        for (j, column) in columns.iter_mut().enumerate() {
            a[j] = &mut registers_mut::<T, S>(column, k)[..len];
            (of_u[j], of_z[j]) = ((-conj(&y[j])).splat(simd), (-conj(&v[j])).splat(simd));
        }
        let (u, z) = (&registers::<T, S>(self.u, k)[..len], &registers::<T, S>(self.z, k)[..len]);
        let next_u = &registers::<T, S>(self.next_u, k)[..len];
        for i in 0..len {
            let (u, z, next_u) = (u[i], z[i], next_u[i]);
            for j in 0..WIDTH {
                let element = T::fused(simd, of_z[j], z, T::fused(simd, of_u[j], u, a[j][i]));
                a[j][i] = element;
                sums[j] = T::fused_conj(simd, next_u, element, sums[j]);
            }
        }

        let row = &mut self.row[first..][..WIDTH];
        for j in 0..WIDTH {
            y[j] = conj(&T::total(simd, sums[j])).times(weight);
            row[j] = conj(&bytemuck::cast_slice::<_, T>(a[j])[k % T::lanes::<S>()]) - y[j];
            of_product[j] = row[j].splat(simd);
        }
        if first == k + 1 {
            of_product[0] = zero;
        }
        let product = &mut registers_mut::<T, S>(self.product, k)[..len];
        for i in 0..len {
            let mut sum = product[i];
            for j in 0..WIDTH {
                sum = T::fused(simd, of_product[j], a[j][i], sum);
            }
            product[i] = sum;
        }
    }
}
