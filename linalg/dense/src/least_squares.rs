//! Least squares by the normal equations or the SVD, and the pseudo-inverse.

use faer::linalg::cholesky::llt::factor::{cholesky_in_place, cholesky_in_place_scratch};
use faer::reborrow::{Reborrow, ReborrowMut};
use faer::{Accum, Conj, MatMut, MatRef, Par};

use crate::copy::{by_rows, copy, make_diagonal_real, update};
use crate::field::Field;
use crate::headroom::check_headroom;
use crate::product::{adjoint_if, multiply_conjugates};
use crate::scaling::{apply_shift, normalize, power_of_two};
use crate::threads::lend_to_faer;
use crate::triangular::{solve_lower, solve_upper};
use crate::{Fault, Scratch, svd};

/// Writes the product of two matrices, each with whether to take its adjoint first.
fn multiply<T: Field>(par: Par, out: MatMut<T>, x: (MatRef<T>, bool), y: (MatRef<T>, bool)) {
    multiply_conjugates(par, out, Accum::Replace, adjoint_if(x.1, x.0), adjoint_if(y.1, y.0));
}

pub(crate) fn normal_equations<T: Field>(
    s: &mut Scratch,
    par: Par,
    a: MatRef<T>,
    rhs: MatRef<T>,
    ridge: f64,
    x: MatMut<T>,
) -> Result<(), Fault> {
    s.with_outer_pool(|s, pool| solve_normal_equations(s, par, by_rows(pool, [a, rhs])?, ridge, x))
}

fn solve_normal_equations<T: Field>(
    s: &mut Scratch,
    par: Par,
    [a, rhs]: [MatRef<T>; 2],
    ridge: f64,
    x: MatMut<T>,
) -> Result<(), Fault> {
    let (is_tall, p) = (a.nrows() >= a.ncols(), a.nrows().min(a.ncols()));
    let [mut gram, mut y] = s.pool.matrices([(p, p), (p, rhs.ncols())])?;
    let stack = s.stack.holding(cholesky_in_place_scratch::<T>(p, par, Default::default()))?;
    check_headroom::<T>(par, x.nrows().max(x.ncols()))?;
    multiply(par, gram.rb_mut(), (a, is_tall), (a, !is_tall));
    (0..p).for_each(|i| gram[(i, i)] = T::from_real(gram[(i, i)].widen().re + ridge));
    let factor = |par| cholesky_in_place(gram.rb_mut(), Default::default(), par, stack, Default::default());
    lend_to_faer(par, p.saturating_pow(3) / 6, factor).map_err(|_| Fault::NotPositiveDefinite)?;
    make_diagonal_real(gram.rb_mut());

    if is_tall {
        multiply(par, y.rb_mut(), (a, true), (rhs, false))
    } else {
        copy(y.rb_mut(), rhs)
    }
    solve_lower(par, gram.rb(), Conj::No, y.rb_mut());
    solve_upper(par, gram.rb().transpose(), Conj::Yes, y.rb_mut());
    if is_tall {
        copy(x, y.rb())
    } else {
        multiply(par, x, (a, true), (y.rb(), false))
    }
    Ok(())
}

pub(crate) fn least_norm<T: Field>(
    s: &mut Scratch,
    par: Par,
    a: MatRef<T>,
    rhs: Option<MatRef<T>>,
    cutoff: Option<f64>,
    mut x: MatMut<T>,
) -> Result<(), Fault> {
    let ((m, n), p) = (a.shape(), a.nrows().min(a.ncols()));
    if p == 0 {
        update(x, |_| T::zeroed());
        return Ok(());
    }
    s.with_outer_pool(|s, pool| {
        let [mut scaled, mut values, mut u, mut v, mut y] =
            pool.matrices([(m, n), (p, 1), (m, p), (n, p), (p, rhs.map_or(0, |rhs| rhs.ncols()))])?;
        copy(scaled.rb_mut(), a);
        let shift = normalize(scaled.rb_mut())?;
        svd::svd(s, par, scaled.rb(), values.rb_mut(), Some((u.rb_mut(), v.rb_mut())))?;
        check_headroom::<T>(par, x.nrows().max(x.ncols()))?;

        let value = |k: usize| values[(k, 0)].widen().re;
        // Smaller values would overflow as reciprocals.
        let floor = power_of_two(-T::MAX_EXPONENT * 3 / 4);
        let least = floor.max(cutoff.unwrap_or(m.max(n) as f64 * T::EPSILON) * value(0));
        let rank = (0..p).take_while(|&k| value(k) > least).count();
        (0..rank).for_each(|k| update(v.rb_mut().subcols_mut(k, 1), |x| x.times(value(k).recip())));
        let (u, v, mut y) = (u.rb().subcols(0, rank), v.rb().subcols(0, rank), y.rb_mut().subrows_mut(0, rank));
        if let Some(rhs) = rhs {
            let [rhs] = by_rows(&mut s.pool, [rhs])?;
            multiply(par, y.rb_mut(), (u, true), (rhs, false));
            apply_shift(y.rb_mut(), shift);
            multiply(par, x, (v, false), (y.rb(), false));
        } else {
            multiply(par, x.rb_mut(), (v, false), (u, true));
            apply_shift(x, shift);
        }
        Ok(())
    })
}
