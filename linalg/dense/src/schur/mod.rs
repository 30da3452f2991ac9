//! The complex Schur form, on which general eigenvalues, the logarithm and the square root are built.
//!
//! faer keeps its Schur iteration private. nalgebra's has no exceptional shifts, so it stalls on cyclic matrices, and
//! it allocates for each matrix of run-time order. So the iteration is ours, after Golub and Van Loan, *Matrix
//! Computations*, chapter 7. All of it is in double precision, which costs scalar code nothing.

mod balance;
mod blocks;
mod cut;
pub(crate) mod hessenberg;
pub(crate) mod inverse_iteration;
mod iteration;
mod rotation;
pub(crate) mod scalar;
pub(crate) mod square;

use faer::{Accum, MatMut, MatRef, Par};

use crate::fault::Fault;
use crate::number::{Number, c128};
use crate::pool::{Pool, Stack, at_least};
use crate::product::{adjoint_if, multiply, multiply_conjugates};
use crate::scaling::{exponent, ldexp};
use crate::simd::clear_upper_halves;
use balance::Balance;
use blocks::Blocks;
use rotation::Rotation;
use scalar::{ZERO, length, shrinking, size};
use square::Square;

/// The exponents to which the largest element is confined, so that long sums and rounding errors stay in range.
const EXPONENTS: (i32, i32) = (-256, 896);

#[derive(Default)]
pub(crate) struct SchurScratch {
    pub matrices: Pool,
    indices: Vec<usize>,
    shifts: Vec<i32>,
    error_scales: Vec<f64>,
    lifted: Vec<bool>,
}

/// Once it is loaded, balanced and reduced, `z t zᴴ` is the balanced form of `2^shift` times a matrix.
pub(crate) struct Schur<'a> {
    pub t: Square<'a, c128>,
    pub z: Square<'a, c128>,
    /// Room for the caller's work, once `t` is reduced.
    pub spare: Square<'a, c128>,
    /// The same.
    pub column: &'a mut [c128],
    pub balance: Balance<'a>,
    /// It is even.
    pub shift: i32,
    /// Whether the matrix has no imaginary part. Then each eigenvalue with a positive one is followed by its conjugate.
    pub is_real: bool,
    /// For each eigenvalue, the order times the norm of the block that it came from, or zero if it is exact.
    pub error_scales: &'a mut [f64],
    /// Those that are taken on the upper side of the cut although they lie under it.
    lifted: &'a mut [bool],
}

impl<'a> Schur<'a> {
    pub fn new(scratch: &'a mut SchurScratch, n: usize) -> Result<Self, Fault> {
        let len = Square::<c128>::room(n);
        let memory = scratch.matrices.slice(len.saturating_mul(3).saturating_add(2 * n))?;
        let (t, rest) = memory.split_at_mut(len);
        let (z, rest) = rest.split_at_mut(len);
        let (spare, column) = rest.split_at_mut(len);
        let [t, z, spare] = [t, z, spare].map(|entries| Square::new(entries, n));
        let blocks = Blocks::new(at_least(&mut scratch.indices, Blocks::room(n))?, n);
        let balance = Balance::new(blocks, at_least(&mut scratch.shifts, n)?);
        let (error_scales, lifted) = (at_least(&mut scratch.error_scales, n)?, at_least(&mut scratch.lifted, n)?);
        Ok(Self { t, z, spare, column, balance, shift: 0, is_real: true, error_scales, lifted })
    }

    /// Puts `2^shift` times `a` in `t`.
    pub fn load<T: Number>(&mut self, a: MatRef<T>) -> Result<(), Fault> {
        clear_upper_halves();
        self.t.fill_with(|i, j| a[(i, j)].widen());
        let largest = self.t.largest_part();
        if !largest.is_finite() {
            return Err(Fault::NotFinite);
        }
        self.is_real = T::IS_REAL || self.t.columns().flatten().all(|x| x.im == 0.0);
        self.shift = exponent(largest).map_or(0, |own| own.clamp(EXPONENTS.0, EXPONENTS.1) - own) & !1;
        if self.shift != 0 {
            self.t.fill_with(|i, j| ldexp(a[(i, j)].widen(), self.shift));
        }
        Ok(())
    }

    pub fn balance(&mut self, with_scaling: bool) {
        self.balance.apply(&mut self.t, &mut self.spare, with_scaling);
    }

    /// Whether balancing alone has made `t` so. Then reducing it leaves `z` the identity.
    pub fn is_triangular(&self) -> bool {
        self.balance.blocks.count() == self.t.order()
    }

    /// Makes `t` upper triangular. Unless `whole`, only its diagonal means anything afterwards, and `z` nothing.
    pub fn reduce(&mut self, stack: &mut Stack, par: Par, whole: bool) -> Result<(), Fault> {
        let (n, is_graded) = (self.t.order(), self.balance.is_graded);
        for block in self.balance.blocks.iter() {
            let sums = block.clone().map(|j| self.t.column(j)[block.clone()].iter().map(|&x| size(x)).sum::<f64>());
            let error_scale = if block.len() > 1 { block.len() as f64 * sums.fold(0.0, f64::max) } else { 0.0 };
            self.error_scales[block].fill(error_scale);
        }
        if self.is_real {
            let [mut t, mut z] = self.spare.two_real();
            t.fill_with(|i, j| self.t[(i, j)].re);
            let work = bytemuck::cast_slice_mut(self.column);
            hessenberg::reduce(stack, par, &mut t, whole.then_some(&mut z), is_graded, work)?;
            iteration::iterate(&mut t, whole.then_some(&mut z), self.error_scales)?;
            self.t.fill_with(|i, j| t[(i, j)].into());
            if whole {
                self.z.fill_with(|i, j| z[(i, j)].into());
            }
        } else {
            hessenberg::reduce(stack, par, &mut self.t, whole.then_some(&mut self.z), is_graded, self.column)?;
            iteration::iterate(&mut self.t, whole.then_some(&mut self.z), self.error_scales)?;
        }
        for k in 1..n {
            if self.t[(k, k - 1)] != ZERO {
                self.split_block(k - 1, whole);
            }
        }
        Ok(())
    }

    /// How far rounding to a precision of `epsilon` may have moved eigenvalue `k`, if it is well conditioned.
    pub fn noise(&self, k: usize, epsilon: f64) -> f64 {
        epsilon * self.error_scales[k]
    }

    /// Triangularises the 2 x 2 block at `k`. A real block with real eigenvalues stays real.
    fn split_block(&mut self, k: usize, whole: bool) {
        let ([mut first, mut second], mut vector) = scalar::eigenvalues(self.t.block(k));
        if self.is_real && first.im != 0.0 {
            vector[0].im = vector[0].im.abs();
            first = c128::new(self.t[(k, k)].re.midpoint(self.t[(k + 1, k + 1)].re), first.im.abs());
            second = first.conj();
        }
        if whole {
            // A multiple of the identity needs no turning, and its rounding errors would swamp a close pair.
            let common = self.t[(k + 1, k + 1)];
            (k..k + 2).for_each(|i| self.t[(i, i)] -= common);
            self.rotate(k, vector);
        }
        (self.t[(k, k)], self.t[(k + 1, k)], self.t[(k + 1, k + 1)]) = (first, ZERO, second);
    }

    /// Exchanges eigenvalues `k` and `k + 1`, which differ.
    pub fn exchange(&mut self, k: usize) {
        let [[first, above], [_, second]] = self.t.block(k);
        self.rotate(k, [above, second - first]);
        (self.t[(k, k)], self.t[(k + 1, k)], self.t[(k + 1, k + 1)]) = (second, ZERO, first);
        self.error_scales.swap(k, k + 1);
        self.lifted.swap(k, k + 1);
    }

    /// Turns basis vectors `k` and `k + 1`, so that the first points along `vector`.
    fn rotate(&mut self, k: usize, vector: [c128; 2]) {
        let up = shrinking(size(vector[0]) + size(vector[1]));
        let vector = vector.map(|x| x * up);
        let (rotation, n) = (Rotation::along(vector, length(&vector)), self.t.order());
        rotation.apply_left(&mut self.t, k, k..n);
        rotation.apply_right(&mut self.t, k, 0..k + 2);
        rotation.apply_right(&mut self.z, k, 0..n);
    }

    /// Takes `t`, which is now a function of the triangle, back to the caller's basis, and scales it by `2^shift`.
    /// If the result `is_real`, its imaginary part is rounding alone, and is dropped. Gives the relative size of that.
    pub fn write_function<T: Number>(&mut self, par: Par, shift: i32, is_real: bool, mut out: MatMut<T>) -> f64 {
        multiply(par, self.spare.as_mut(), Accum::Replace, self.z.as_ref(), self.t.as_ref());
        let (left, right) = (adjoint_if(false, self.spare.as_ref()), adjoint_if(true, self.z.as_ref()));
        multiply_conjugates(par, self.t.as_mut(), Accum::Replace, left, right);
        let (mut total, mut dropped) = (f64::MIN_POSITIVE, 0.0);
        let places = || self.balance.blocks.order.iter().zip(&*self.balance.shifts);
        for (column, (&j, across)) in self.t.columns().zip(places()) {
            for (&x, (&i, down)) in column.iter().zip(places()) {
                let kept = if is_real { x.re.into() } else { x };
                (total, dropped) = (total + size(x), dropped + (x.im - kept.im).abs());
                out[(i, j)] = T::narrow(ldexp(kept, shift + down - across));
            }
        }
        dropped / total
    }
}
