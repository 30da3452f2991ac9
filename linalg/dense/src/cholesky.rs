//! The Cholesky factorisation and its gradient. It needs no scaling: no intermediate value exceeds the diagonal of the input.

use faer::linalg::matmul::matmul;
use faer::reborrow::{IntoConst, Reborrow, ReborrowMut};
use faer::traits::math_utils::{conj, one};
use faer::{Accum, Conj, MatMut, MatRef, Par};
use pulp::{Simd, WithSimd};

use crate::copy::{copy, copy_lower};
use crate::fault::Fault;
use crate::number::Number;
use crate::pipeline::{panel_width, pipeline, pipeline_threads};
use crate::product::multiply;
use crate::scratch::Scratch;
use crate::simd::{padded, registers, registers_mut};
use crate::triangular::{is_pivot, solve_upper};
use crate::views::{clear, column, column_blocks, column_mut};
use opsmith_rules::pivots::cholesky_allowance;

pub(crate) fn cholesky<T: Number>(s: &mut Scratch, par: Par, a: MatRef<T>, l: MatMut<T>) -> Result<(), Fault> {
    let (n, width) = (a.nrows(), panel_width::<T>(a.nrows()));
    let [work] = s.pool.matrices([(padded::<T>(n), n)])?;
    pipeline(
        pipeline_threads::<T>(par, n),
        column_blocks(work, width).zip(column_blocks(l, width)),
        |((cols, panel), (_, out))| {
            clear(panel.rb_mut().get_mut(n.., ..));
            copy(panel.rb_mut().get_mut(cols.start..n, ..), a.get(cols.start.., cols.clone()));
            clear(out.rb_mut().get_mut(..cols.start, ..));
        },
        |(), ((cols, panel), _), _, done: &MatRef<T>| {
            let (own, below) = (panel.rb_mut().get_mut(cols.start..n, ..), done.get(cols.start..n, ..));
            matmul(own, Accum::Add, below, done.get(cols.clone(), ..).adjoint(), -one::<T>(), Par::Seq);
        },
        |(), ((cols, mut panel), (_, out))| {
            pulp::Arch::new().dispatch(Panel(panel.rb_mut().get_mut(cols.start.., ..)))?;
            cols.clone().try_for_each(|j| check_pivot(j, panel[(j, j - cols.start)], a[(j, j)]))?;
            copy_lower(out.get_mut(cols.start.., ..), panel.rb().get(cols.start..n, ..));
            Ok(panel.into_const())
        },
    )
}

/// Whether pivot `j`, which has this `root`, is more than the rounding error of that `entry` of the diagonal.
fn check_pivot<T: Number>(j: usize, root: T, entry: T) -> Result<(), Fault> {
    let noise = entry.widen().re.sqrt() * cholesky_allowance(T::EPSILON, j).sqrt();
    if root.widen().re > noise { Ok(()) } else { Err(Fault::NotPositiveDefinite) }
}

/// Columns from their diagonal down, in whole registers. What stands above the diagonal never meets the rest.
struct Panel<'a, T>(MatMut<'a, T>);

impl<T: Number> WithSimd for Panel<'_, T> {
    type Output = Result<(), Fault>;

    #[inline(always)]
    fn with_simd<S: Simd>(mut self, simd: S) -> Self::Output {
        for j in 0..self.0.ncols() {
            let (done, rest) = self.0.rb_mut().split_at_col_mut(j);
            let own = column_mut(rest, 0);
            let (long, short) = registers_mut::<T, S>(own, j).as_chunks_mut::<8>();
            let (medium, short) = short.as_chunks_mut::<4>();
            let mut row = j;
            subtract_earlier(simd, done.rb(), &mut row, long);
            subtract_earlier(simd, done.rb(), &mut row, medium);
            subtract_earlier(simd, done.rb(), &mut row, short.as_chunks_mut::<1>().0);

            let pivot = own[j].widen().re;
            if !(pivot > 0.0 && pivot.is_finite()) {
                return Err(Fault::NotPositiveDefinite);
            }
            own[j] = T::from_real(pivot.sqrt());
            let reciprocal = own[j].widen().re.recip();
            own[j + 1..].iter_mut().for_each(|x| *x = x.times(reciprocal));
        }
        Ok(())
    }
}

/// Takes the columns that are `done` out of the next one's `runs` of registers, from the one that holds `row`.
#[inline(always)]
fn subtract_earlier<T: Number, S: Simd, const LEN: usize>(
    simd: S,
    done: MatRef<T>,
    row: &mut usize,
    runs: &mut [[T::Register<S>; LEN]],
) {
    for run in runs {
        let mut sums = *run;
        for k in 0..done.ncols() {
            let earlier = column(done, k);
            let factor = (-conj(&earlier[done.ncols()])).splat(simd);
            for (sum, &x) in sums.iter_mut().zip(&registers::<T, S>(earlier, *row)[..LEN]) {
                *sum = T::fused(simd, factor, x, *sum);
            }
        }
        *run = sums;
        *row += LEN * T::lanes::<S>();
    }
}

pub(crate) fn gradient<T: Number>(
    s: &mut Scratch,
    par: Par,
    l: MatRef<T>,
    grad: MatRef<T>,
    mut out: MatMut<T>,
) -> Result<(), Fault> {
    let n = l.nrows();
    if !(0..n).all(|i| is_pivot(l[(i, i)])) {
        return Err(Fault::Singular);
    }
    let [mut factor, mut lower, mut x] = s.pool.matrices([(n, n); 3])?;
    copy_lower(factor.rb_mut(), l);
    copy_lower(lower.rb_mut(), grad);
    let upper = factor.rb().transpose();
    multiply(par, x.rb_mut(), Accum::Replace, upper, lower.rb());
    (0..n).for_each(|j| (0..j).for_each(|i| x[(i, j)] = x[(j, i)]));
    solve_upper(par, upper, Conj::No, x.rb_mut());
    solve_upper(par, upper, Conj::No, x.rb_mut().transpose_mut());
    (0..n).for_each(|i| (0..n).for_each(|j| out[(i, j)] = x[(i, j)].times(0.25) + x[(j, i)].times(0.25)));
    Ok(())
}
