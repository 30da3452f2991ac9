//! The Cholesky factorisation and its gradient. It needs no scaling: no intermediate value exceeds the diagonal of the input.

use faer::linalg::cholesky::llt::factor::{cholesky_in_place, cholesky_in_place_scratch};
use faer::linalg::matmul::matmul;
use faer::reborrow::{Reborrow, ReborrowMut};
use faer::traits::math_utils::one;
use faer::{Accum, Conj, MatMut, MatRef, Par};

use crate::copy::{copy_at_least_lower, copy_lower, make_diagonal_real};
use crate::field::Field;
use crate::triangular::{is_pivot, solve_upper};
use crate::{Fault, Scratch};

pub(crate) fn cholesky<T: Field>(s: &mut Scratch, par: Par, a: MatRef<T>, l: MatMut<T>) -> Result<(), Fault> {
    let [mut work] = s.pool.matrices([a.shape()])?;
    let stack = s.stack.holding(cholesky_in_place_scratch::<T>(a.nrows(), par, Default::default()))?;
    copy_at_least_lower(work.rb_mut(), a);
    make_diagonal_real(work.rb_mut());
    cholesky_in_place(work.rb_mut(), Default::default(), par, stack, Default::default())
        .map_err(|_| Fault::NotPositiveDefinite)?;
    // faer leaves rounding errors in the imaginary part of the diagonal, and rubbish above it.
    make_diagonal_real(work.rb_mut());
    copy_lower(l, work.rb());
    Ok(())
}

pub(crate) fn gradient<T: Field>(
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
    matmul(x.rb_mut(), Accum::Replace, upper, lower.rb(), one(), par);
    (0..n).for_each(|j| (0..j).for_each(|i| x[(i, j)] = x[(j, i)]));
    solve_upper(par, upper, Conj::No, x.rb_mut());
    solve_upper(par, upper, Conj::No, x.rb_mut().transpose_mut());
    (0..n).for_each(|i| (0..n).for_each(|j| out[(i, j)] = x[(i, j)].times(0.25) + x[(j, i)].times(0.25)));
    Ok(())
}
