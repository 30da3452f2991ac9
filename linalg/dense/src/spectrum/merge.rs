//! Joins the spectra of two halves, which differ from the whole by a matrix of rank one.

use faer::reborrow::{Reborrow, ReborrowMut};
use faer::{Accum, MatMut, MatRef, Par};

use super::secular::{Secular, fit_weights, gap};
use crate::number::Number;
use crate::product::multiply;
use crate::simd::vectorized;
use crate::views::{column, column_mut};

/// The arrays of numbers that a merge needs, each as long as its block.
pub(super) const ARRAYS: usize = 5;
/// Smaller blocks stay on one thread.
pub(super) const WORTH_THREADS: usize = 128;

/// The rows in which a vector may be other than zero.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Rows {
    #[default]
    Upper,
    All,
    Lower,
}

/// A value of one half, and its element `z` of the update.
#[derive(Clone, Copy, Default)]
pub(crate) struct Pole {
    pub(super) value: f64,
    pub(super) z: f64,
    pub(super) column: usize,
    pub(super) rows: Rows,
}

/// `direction` is 1 to ascend, and -1 to descend. A sort in a generic function is compiled for each instance.
pub(super) fn sort_by_value(poles: &mut [Pole], direction: f64) {
    poles
        .sort_unstable_by(|a, b| (a.value * direction).total_cmp(&(b.value * direction)).then(a.column.cmp(&b.column)));
}

fn sort_by_rows(poles: &mut [Pole]) {
    poles.sort_unstable_by_key(|pole| pole.rows);
}

/// The vectors of a block, of which the first `upper` rows belong to its first half.
pub(super) struct Halves<'a, R> {
    pub vectors: MatMut<'a, R>,
    pub upper: usize,
}

impl<R: Number> Halves<'_, R> {
    /// Takes columns `kept` and `other` to `c kept + s other` and `c other - s kept`.
    pub fn rotate(&mut self, kept: usize, other: usize, c: f64, s: f64) {
        let (kept, other) = self.vectors.rb_mut().two_cols_mut(kept, other);
        for (x, y) in column_mut(kept.as_mat_mut(), 0).iter_mut().zip(column_mut(other.as_mat_mut(), 0)) {
            (*x, *y) = (x.times(c) + y.times(s), y.times(c) - x.times(s));
        }
    }
}

/// The eigenproblem of `diag(values) + z zᵀ`, or with `SQUARED` the SVD of `diag(values)` with `z` for its first row.
/// There the first value is zero, and its `z` is not negative.
pub(super) struct Merge<'a, 'm, R, const SQUARED: bool> {
    /// Scaled so that the norm of the problem is near one.
    pub poles: &'a mut [Pole],
    /// A `z` up to this is negligible.
    pub least_z: f64,
    /// Eigenvectors or right singular vectors, and then left ones if they are wanted.
    pub bases: &'a mut [Halves<'m, R>],
    pub arrays: &'a mut [f64],
    /// Room for two of the largest basis.
    pub spare: &'a mut [R],
}

/// What may be dropped from a problem whose norm is near one.
pub(super) const fn tolerance<R: Number>() -> f64 {
    2.0 * R::EPSILON
}

impl<R: Number, const SQUARED: bool> Merge<'_, '_, R, SQUARED> {
    /// Updates the bases, and leaves the value of each of their columns in `poles`.
    pub fn run(mut self, par: Par) {
        sort_by_value(&mut self.poles[usize::from(SQUARED)..], 1.0);
        match self.deflate() {
            0 => {}
            1 if SQUARED => self.poles[0].value = self.poles[0].z,
            1 => self.poles[0].value += self.poles[0].z * self.poles[0].z,
            count => vectorized(
                #[inline(always)]
                || self.solve(if count < WORTH_THREADS { Par::Seq } else { par }, count),
            ),
        }
    }

    /// Moves to the back those poles that are values of the whole already, and counts the rest.
    fn deflate(&mut self) -> usize {
        let mut count = usize::from(SQUARED);
        for i in usize::from(SQUARED)..self.poles.len() {
            let mut pole = self.poles[i];
            if pole.z.abs() <= self.least_z {
                continue;
            }
            if SQUARED {
                pole.value = pole.value.max(tolerance::<R>());
            }
            if count > usize::from(SQUARED) {
                // A rotation gives one of two close poles both their shares of `z`.
                let last = &mut self.poles[count - 1];
                let (gap, square) = (pole.value - last.value, pole.z * pole.z + last.z * last.z);
                if (gap * pole.z * last.z).abs() <= tolerance::<R>() * square {
                    let length = square.sqrt();
                    let (c, s) = (pole.z / length, last.z / length);
                    self.bases.iter_mut().for_each(|basis| basis.rotate(pole.column, last.column, c, s));
                    pole.value = (pole.value - s * s * gap).max(last.value);
                    (pole.z, pole.rows) = (length, if pole.rows == last.rows { pole.rows } else { Rows::All });
                    last.value += s * s * gap;
                    count -= 1;
                }
            }
            self.poles[i] = self.poles[count];
            self.poles[count] = pole;
            count += 1;
        }
        count
    }

    #[inline(always)]
    fn solve(&mut self, par: Par, count: usize) {
        let (active, settled) = self.poles.split_at_mut(count);
        let mut arrays = self.arrays.chunks_exact_mut(count);
        let [poles, z, origins, offsets, vector] = [(); ARRAYS].map(|()| arrays.next().expect("there are enough"));
        if SQUARED {
            active[0].z = active[0].z.max(tolerance::<R>());
        }
        for (i, pole) in active.iter().enumerate() {
            (poles[i], z[i]) = (pole.value, pole.z * pole.z);
        }
        let precision = (R::EPSILON / 16.0).max(f64::EPSILON);
        Secular::<SQUARED> { poles, weights: z }.solve(precision, origins, offsets);
        fit_weights::<SQUARED>(poles, origins, offsets, z);
        active.iter_mut().zip(&*z).for_each(|(pole, weight)| pole.z = weight.sqrt().copysign(pole.z));

        // In this order, the products can leave out the zeros in each half of the rows.
        sort_by_rows(active);
        for (i, pole) in active.iter().enumerate() {
            (poles[i], z[i]) = (pole.value, pole.z);
        }
        let upper = 0..active.partition_point(|pole| pole.rows < Rows::Lower);
        let lower = active.partition_point(|pole| pole.rows < Rows::All)..count;

        for (is_left, basis) in [false, true].into_iter().zip(&mut *self.bases) {
            let height = basis.vectors.nrows();
            let (mixing, old) = self.spare[..count * (count + height)].split_at_mut(count * count);
            for (j, mixing) in mixing.chunks_exact_mut(count).enumerate() {
                let (origin, offset) = (origins[j], offsets[j]);
                for ((element, &pole), &z) in vector.iter_mut().zip(&*poles).zip(&*z) {
                    let right = z / (gap::<SQUARED>(pole, origin) - offset);
                    let left = if pole == 0.0 { -1.0 } else { pole * right };
                    *element = if SQUARED && is_left { left } else { right };
                }
                let scale = length(vector).recip();
                mixing.iter_mut().zip(&*vector).for_each(|(to, element)| *to = R::from_real(element * scale));
            }
            for (old, pole) in old.chunks_exact_mut(height).zip(&*active) {
                old.copy_from_slice(column(basis.vectors.rb(), pole.column));
            }
            for (pole, free) in displaced(active, settled) {
                let (from, to) = basis.vectors.rb_mut().two_cols_mut(pole.column, free);
                column_mut(to.as_mat_mut(), 0).copy_from_slice(column(from.rb().as_mat(), 0));
            }
            let mixing = MatRef::from_column_major_slice(mixing, count, count);
            let old = MatRef::from_column_major_slice(old, height, count);
            for (rows, used) in [(0..basis.upper, upper.clone()), (basis.upper..height, lower.clone())] {
                let new = basis.vectors.rb_mut().get_mut(rows.clone(), ..count);
                multiply(par, new, Accum::Replace, old.get(rows, used.clone()), mixing.get(used, ..));
            }
        }
        displaced(active, settled).for_each(|(pole, free)| pole.column = free);
        for (j, pole) in active.iter_mut().enumerate() {
            let value = if SQUARED { (origins[j] * origins[j] + offsets[j]).sqrt() } else { origins[j] + offsets[j] };
            (pole.column, pole.value) = (j, value);
        }
    }
}

/// The new vectors take the first columns. This pairs each settled vector in their way with a column that they leave.
fn displaced<'a>(active: &'a [Pole], settled: &'a mut [Pole]) -> impl Iterator<Item = (&'a mut Pole, usize)> {
    let free = active.iter().map(|pole| pole.column).filter(|&column| column >= active.len());
    settled.iter_mut().filter(|pole| pole.column < active.len()).zip(free)
}

#[inline(always)]
fn length(vector: &[f64]) -> f64 {
    let (chunks, rest) = vector.as_chunks::<8>();
    let mut sums = [0.0; 8];
    for chunk in chunks {
        sums.iter_mut().zip(chunk).for_each(|(sum, x)| *sum += x * x);
    }
    let [a, b, c, d, e, f, g, h] = sums;
    (rest.iter().map(|x| x * x).sum::<f64>() + (((a + e) + (c + g)) + ((b + f) + (d + h)))).sqrt()
}
