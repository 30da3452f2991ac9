//! Divide and conquer for real tridiagonal and bidiagonal matrices, all the way down to single elements.
//!
//! Cuppen, "A divide and conquer method for the symmetric tridiagonal eigenproblem" (1981), and Gu and Eisenstat, "A
//! divide-and-conquer algorithm for the bidiagonal SVD" (1995). Values are `f64` whatever the vectors are. Where no
//! vectors are wanted, only their first and last rows are kept, which is all that a merge reads.

use std::ops::Range;

use faer::reborrow::{IntoConst, ReborrowMut};
use faer::traits::math_utils::one;
use faer::{MatMut, MatRef, Par};

use super::merge::{ARRAYS, Halves, Merge, Pole, Rows, WORTH_THREADS, sort_by_value, tolerance};
use crate::fault::Fault;
use crate::number::Number;
use crate::pool::{Pool, at_least};
use crate::scaling::{exponent, power_of_two};
use crate::threads::share;
use crate::views::{clear, column, column_mut, update};

#[derive(Default)]
pub(crate) struct DivideScratch {
    pub bases: Pool,
    pub spare: Pool,
    arrays: Vec<f64>,
    poles: Vec<Pole>,
}

/// The vectors of a matrix, in no order, and the column of each value.
pub(crate) struct Spectrum<'a, R> {
    poles: &'a [Pole],
    /// Eigenvectors or right singular vectors.
    pub right: MatRef<'a, R>,
    pub left: MatRef<'a, R>,
}

impl<R: Number> Spectrum<'_, R> {
    /// Writes the vectors in `basis` of the values `cols`, with each row times its phase.
    pub fn write_vectors<T: Number>(&self, basis: MatRef<R>, cols: Range<usize>, phases: &[T], mut out: MatMut<T>) {
        for (j, pole) in self.poles[cols].iter().enumerate() {
            let rows = column_mut(out.rb_mut(), j).iter_mut().zip(column(basis, pole.column)).zip(phases);
            rows.for_each(|((out, x), phase)| *out = phase.times(x.widen().re));
        }
    }
}

/// Replaces the `diagonal` of a symmetric tridiagonal matrix with its eigenvalues, ascending.
pub(crate) fn tridiagonal<'a, R: Number>(
    scratch: &'a mut DivideScratch,
    par: Par,
    diagonal: &mut [f64],
    off_diagonal: &[f64],
    has_vectors: bool,
) -> Result<Spectrum<'a, R>, Fault> {
    decompose(scratch, diagonal, [has_vectors, false], |block| block.tridiagonal(par, off_diagonal), 1.0)
}

/// Replaces the `diagonal` of an upper bidiagonal matrix with its singular values, descending.
pub(crate) fn bidiagonal<'a, R: Number>(
    scratch: &'a mut DivideScratch,
    par: Par,
    diagonal: &mut [f64],
    above: &[f64],
    has_vectors: bool,
) -> Result<Spectrum<'a, R>, Fault> {
    decompose(scratch, diagonal, [has_vectors; 2], |block| block.bidiagonal(par, above), -1.0)
}

fn decompose<'a, R: Number>(
    scratch: &'a mut DivideScratch,
    values: &mut [f64],
    [has_right, has_left]: [bool; 2],
    solve: impl FnOnce(Subproblem<R>),
    direction: f64,
) -> Result<Spectrum<'a, R>, Fault> {
    let n = values.len();
    let height = if has_right { n } else { 2 };
    let [mut right, mut left] = scratch.bases.matrices([(height, n), (if has_left { n } else { 0 }, n)])?;
    let spare = scratch.spare.slice(n.saturating_mul(n.saturating_add(height)))?;
    let (poles, arrays) = (at_least(&mut scratch.poles, n)?, at_least(&mut scratch.arrays, ARRAYS * n)?);
    clear(right.rb_mut());
    clear(left.rb_mut());
    solve(Subproblem { values, right: right.rb_mut(), left: left.rb_mut(), is_whole: has_right, poles, arrays, spare });

    for (column, (pole, &value)) in poles.iter_mut().zip(&*values).enumerate() {
        (pole.column, pole.value) = (column, value);
    }
    sort_by_value(poles, direction);
    values.iter_mut().zip(&*poles).for_each(|(value, pole)| *value = pole.value);
    Ok(Spectrum { poles, right: right.into_const(), left: left.into_const() })
}

/// A block on the diagonal, and its share of the memory. A bidiagonal one may have one more column than it has values.
struct Subproblem<'a, R> {
    /// The diagonal at first, and in the end the value of each vector.
    values: &'a mut [f64],
    right: MatMut<'a, R>,
    /// It has no rows if it is not wanted.
    left: MatMut<'a, R>,
    /// Whether `right` has all its rows, or only the first and the last.
    is_whole: bool,
    poles: &'a mut [Pole],
    arrays: &'a mut [f64],
    spare: &'a mut [R],
}

impl<R: Number> Subproblem<'_, R> {
    /// Solves the first `count` values, and those from `rest` on. The first `rest` columns go with the former.
    fn solve_halves(
        &mut self,
        par: Par,
        count: usize,
        rest: usize,
        solve: &(dyn Fn(Subproblem<R>, Par, usize) + Sync),
    ) {
        let (n, is_whole) = (self.values.len(), self.is_whole);
        let (first_right, second_right) = if is_whole {
            let (first, _, _, second) = self.right.rb_mut().split_at_mut(rest, rest);
            (first, second)
        } else {
            self.right.rb_mut().split_at_col_mut(rest)
        };
        let left_rows = self.left.nrows();
        let (first_left, _, _, second_left) = self.left.rb_mut().split_at_mut(rest.min(left_rows), rest);
        let (first_values, second_values) = self.values.split_at_mut(rest);
        let (first_poles, second_poles) = self.poles.split_at_mut(rest);
        let (first_arrays, second_arrays) = self.arrays.split_at_mut(ARRAYS * rest);
        let (first_spare, second_spare) = self.spare.split_at_mut(count * (count + first_right.nrows()));
        let first = Subproblem {
            values: &mut first_values[..count],
            right: first_right,
            left: first_left.submatrix_mut(0, 0, count.min(left_rows), count),
            is_whole,
            poles: &mut first_poles[..count],
            arrays: first_arrays,
            spare: first_spare,
        };
        let second = Subproblem {
            values: second_values,
            right: second_right,
            left: second_left,
            is_whole,
            poles: second_poles,
            arrays: second_arrays,
            spare: second_spare,
        };
        if par.degree() > 1 && n >= WORTH_THREADS {
            let par = if par.degree() > 2 { Par::rayon(par.degree().div_ceil(2)) } else { Par::Seq };
            share(0..2, [(first, 0), (second, rest)].into_iter(), |_, (half, first)| solve(half, par, first));
        } else {
            solve(first, Par::Seq, 0);
            solve(second, Par::Seq, rest);
        }
    }

    /// The element of column `j` of the right vectors that is next to the cut before column `cut`.
    fn take_edge(&mut self, cut: usize, j: usize) -> f64 {
        if self.is_whole {
            self.right[(cut - usize::from(j < cut), j)].widen().re
        } else {
            std::mem::replace(&mut self.right[(usize::from(j < cut), j)], R::zeroed()).widen().re
        }
    }

    /// Makes a pole of each value, with the edge of its vector times that half's factor for its `z`.
    fn make_poles(&mut self, cut: usize, scale: f64, factors: [f64; 2]) {
        for column in 0..self.values.len() {
            let (rows, factor) = if column < cut { (Rows::Upper, factors[0]) } else { (Rows::Lower, factors[1]) };
            let z = factor * self.take_edge(cut, column);
            self.poles[column] = Pole { value: self.values[column] * scale, z, column, rows };
        }
    }

    /// The power of two that brings the largest of the values and `others` near one.
    fn scale(&self, others: f64) -> f64 {
        let largest = self.values.iter().fold(others, |largest, value| largest.max(value.abs()));
        power_of_two(-exponent(largest).unwrap_or(0).max(-1000))
    }

    fn merge<const SQUARED: bool>(self, par: Par, cut: usize, scale: f64, least_z: f64) {
        let count = 1 + usize::from(self.left.nrows() > 0);
        let mut bases = [
            Halves { vectors: self.right, upper: if self.is_whole { cut } else { 1 } },
            Halves { vectors: self.left, upper: cut },
        ];
        let (poles, arrays, spare) = (self.poles, self.arrays, self.spare);
        Merge::<R, SQUARED> { poles, least_z, bases: &mut bases[..count], arrays, spare }.run(par);
        let unscale = scale.recip();
        poles.iter().for_each(|pole| self.values[pole.column] = pole.value * unscale);
    }

    fn tridiagonal(mut self, par: Par, off_diagonal: &[f64]) {
        if self.values.len() <= 1 {
            return self.right.fill(one());
        }
        // Where the matrix splits of itself, each part keeps its own scale.
        let (n, middle) = (self.values.len(), self.values.len() / 2);
        let cut =
            (1..n).filter(|&cut| off_diagonal[cut - 1] == 0.0).min_by_key(|cut| cut.abs_diff(middle)).unwrap_or(middle);
        let link = off_diagonal[cut - 1];
        self.values[cut - 1] -= link.abs();
        self.values[cut] -= link.abs();
        self.solve_halves(par, cut, cut, &|half, par, first| half.tridiagonal(par, &off_diagonal[first..]));

        let scale = self.scale(link.abs());
        let root = (link.abs() * scale).sqrt();
        self.make_poles(cut, scale, [root, root.copysign(link)]);
        self.merge::<false>(par, cut, scale, tolerance::<R>() / (root * std::f64::consts::SQRT_2));
    }

    fn bidiagonal(mut self, par: Par, above: &[f64]) {
        let n = self.values.len();
        if n == 0 {
            return self.right.fill(one());
        }
        // Without this row the halves are independent. The first has a null vector, which takes the row's place.
        let (middle, cut, is_wide) = (n / 2, n / 2 + 1, self.right.ncols() > n);
        let row = [std::mem::take(&mut self.values[middle]), if cut < n || is_wide { above[middle] } else { 0.0 }];
        self.solve_halves(par, middle, cut, &|half, par, first| half.bidiagonal(par, &above[first..]));
        if self.left.nrows() > 0 {
            self.left[(middle, middle)] = one();
        }

        let scale = self.scale(row[0].abs().max(row[1].abs()));
        self.make_poles(cut, scale, row.map(|element| element * scale));
        self.poles.swap(0, middle);
        let (z, extra) = (self.poles[0].z, if is_wide { row[1] * scale * self.take_edge(cut, n) } else { 0.0 });
        if extra.abs() > R::EPSILON * R::EPSILON {
            // The null vectors of the halves make one for the whole, and one that carries their `z`.
            let length = (z * z + extra * extra).sqrt();
            Halves { vectors: self.right.rb_mut(), upper: cut }.rotate(middle, n, z / length, extra / length);
            (self.poles[0].z, self.poles[0].rows) = (length, Rows::All);
        } else if z < 0.0 {
            update(self.right.rb_mut().subcols_mut(middle, 1), |x| -x);
            self.poles[0].z = -z;
        }
        self.merge::<true>(par, cut, scale, tolerance::<R>());
    }
}
