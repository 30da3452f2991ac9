//! Least squares by the normal equations or the SVD, and the pseudo-inverse.

use faer::reborrow::{Reborrow, ReborrowMut};
use faer::{Accum, Conj, MatMut, MatRef, Par};

use crate::cholesky::cholesky;
use crate::copy::{by_rows, convert, copy};
use crate::fault::Fault;
use crate::number::Number;
use crate::pool::Pool;
use crate::product::{adjoint_if, inner_products, multiply_conjugates};
use crate::scaling::{apply_shift, exponent, largest_part, normalize, power_of_two};
use crate::scratch::Scratch;
use crate::svd;
use crate::triangular::{solve_lower, solve_upper};
use crate::views::{clear, column, update};
use opsmith_rules::rank::{ENTRY_NOISE, PSEUDO_INVERSE_CUTOFF, least_squares_cutoff, reduction_noise};

/// Writes the product of two matrices, each with whether to take its adjoint first.
fn multiply<T: Number>(par: Par, out: MatMut<T>, x: (MatRef<T>, bool), y: (MatRef<T>, bool)) {
    multiply_conjugates(par, out, Accum::Replace, adjoint_if(x.1, x.0), adjoint_if(y.1, y.0));
}

pub(crate) fn normal_equations<T: Number>(
    s: &mut Scratch,
    par: Par,
    a: MatRef<T>,
    rhs: MatRef<T>,
    ridge: f64,
    x: MatMut<T>,
) -> Result<(), Fault> {
    s.with_outer_pool(|s, inputs| {
        let inputs = by_rows(inputs, [a, rhs])?;
        s.with_outer_pool(|s, pool| solve_normal_equations(s, pool, par, inputs, ridge, x))
    })
}

fn solve_normal_equations<T: Number>(
    s: &mut Scratch,
    pool: &mut Pool,
    par: Par,
    [a, rhs]: [MatRef<T>; 2],
    ridge: f64,
    mut x: MatMut<T>,
) -> Result<(), Fault> {
    let (is_tall, p) = (a.nrows() >= a.ncols(), a.nrows().min(a.ncols()));
    let [mut gram, mut y, mut spare] = pool.matrices([(p, p), (p, rhs.ncols()), (p, p.max(rhs.ncols()))])?;
    if is_tall {
        inner_products(par, gram.rb_mut(), a, a, spare.rb_mut().subcols_mut(0, p));
        inner_products(par, y.rb_mut(), a, rhs, spare.rb_mut().subcols_mut(0, rhs.ncols()));
    } else {
        // The transposes give the conjugate, which is the transpose.
        inner_products(
            par,
            gram.rb_mut().transpose_mut(),
            a.transpose(),
            a.transpose(),
            spare.rb_mut().subcols_mut(0, p),
        );
        copy(y.rb_mut(), rhs);
    }
    for i in 0..p {
        gram[(i, i)] = T::from_real(gram[(i, i)].widen().re + ridge);
        // Squares that underflow have lost their digits.
        if gram[(i, i)].magnitude() < power_of_two(1 - T::MAX_EXPONENT) {
            return Err(Fault::NotPositiveDefinite);
        }
    }
    // The solution for the Gram matrix of short rows overflows long before `x` does.
    let least = (0..p).map(|i| gram[(i, i)].magnitude()).fold(f64::INFINITY, f64::min);
    let sizes = if is_tall { None } else { exponent(largest_part(rhs)).zip(exponent(least)) };
    let shift = sizes.map_or(0, |(side, least)| (T::MAX_EXPONENT / 2 + least - side).min(0));
    apply_shift(y.rb_mut(), shift);
    let mut lower = spare.subcols_mut(0, p);
    cholesky(s, par, gram.rb(), lower.rb_mut())?;
    solve_lower(par, lower.rb(), Conj::No, y.rb_mut());
    solve_upper(par, lower.rb().transpose(), Conj::Yes, y.rb_mut());
    if is_tall {
        copy(x, y.rb());
    } else {
        multiply(par, x.rb_mut(), (a, true), (y.rb(), false));
        apply_shift(x, -shift);
    }
    Ok(())
}

/// It computes in double precision, so that a short column is not lost in the rounding errors of a long one.
pub(crate) fn least_norm<T: Number>(
    s: &mut Scratch,
    par: Par,
    a: MatRef<T>,
    rhs: Option<MatRef<T>>,
    cutoff: Option<f64>,
    x: MatMut<T>,
) -> Result<(), Fault> {
    let ((m, n), p, sides) = (a.shape(), a.nrows().min(a.ncols()), rhs.map_or(0, |rhs| rhs.ncols()));
    if p == 0 {
        clear(x);
        return Ok(());
    }
    s.with_outer_pool(|s, pool| {
        let [mut scaled, mut values, mut u, mut v, mut b, mut y, carry, mut wide] = pool.matrices::<T::Wide, 8>([
            (m, n),
            (p, 1),
            (m, p),
            (n, p),
            (m, sides),
            (p, sides),
            (p, sides),
            x.shape(),
        ])?;
        convert(scaled.rb_mut(), a);
        let shift = normalize(scaled.rb_mut())?;
        let is_graded = svd::decompose(s, par, scaled.rb(), values.rb_mut(), Some((u.rb_mut(), v.rb_mut())))?;

        let value = |k: usize| values[(k, 0)].widen().re;
        let usual = if rhs.is_some() { least_squares_cutoff(m, n) } else { PSEUDO_INVERSE_CUTOFF };
        // Smaller values would overflow as reciprocals.
        let least = power_of_two(-T::MAX_EXPONENT * 3 / 4).max(cutoff.unwrap_or(usual) * value(0));
        let noise = Noise::new::<T>(&mut s.pool, scaled.rb(), value(0), is_graded)?;
        for k in 0..p {
            let counts = value(k) > least
                && (cutoff.is_some() || !noise.explains(value(k), column(u.rb(), k), column(v.rb(), k)));
            update(v.rb_mut().subcols_mut(k, 1), |x| x.times(if counts { value(k).recip() } else { 0.0 }));
        }
        if let Some(rhs) = rhs {
            convert(b.rb_mut(), rhs);
            inner_products(par, y.rb_mut(), u.rb(), b.rb(), carry);
            apply_shift(y.rb_mut(), shift);
            multiply(par, wide.rb_mut(), (v.rb(), false), (y.rb(), false));
        } else {
            multiply(par, wide.rb_mut(), (v.rb(), false), (u.rb(), true));
            apply_shift(wide.rb_mut(), shift);
        }
        convert(x, wide.rb());
        Ok(())
    })
}

/// How far rounding errors can have moved the singular values of a matrix.
struct Noise<'a> {
    /// The lengths of its rows and of its columns.
    lengths: [&'a [f64]; 2],
    /// The error of an entry, as a fraction of it.
    of_entries: f64,
    /// That of the reduction, as a fraction of the columns that a value comes from.
    of_reduction: f64,
    /// The largest value, unless the matrix is graded and its columns kept their errors to themselves.
    norm: Option<f64>,
}

impl<'a> Noise<'a> {
    fn new<T: Number>(pool: &'a mut Pool, a: MatRef<T::Wide>, norm: f64, is_graded: bool) -> Result<Self, Fault> {
        let (of_rows, of_cols) = pool.slice::<f64>(a.nrows() + a.ncols())?.split_at_mut(a.nrows());
        of_rows.fill(0.0);
        for (j, of_col) in of_cols.iter_mut().enumerate() {
            of_rows.iter_mut().zip(column(a, j)).for_each(|(square, x)| *square += x.widen().norm_sqr());
            *of_col = column(a, j).iter().map(|x| x.widen().norm_sqr()).sum();
        }
        of_rows.iter_mut().chain(&mut *of_cols).for_each(|square| *square = square.sqrt());
        Ok(Self {
            lengths: [of_rows, of_cols],
            of_entries: ENTRY_NOISE * T::EPSILON,
            of_reduction: reduction_noise(a.nrows(), a.ncols()) * f64::EPSILON,
            norm: (!is_graded).then_some(norm),
        })
    }

    fn explains<T: Number>(&self, value: f64, u: &[T], v: &[T]) -> bool {
        let reach = |vector: &[T], lengths| vector.iter().zip(lengths).map(|(x, len)| x.widen().l1_norm() * len).sum();
        let reach = f64::min(reach(u, self.lengths[0]), reach(v, self.lengths[1]));
        value <= (self.of_entries * reach).max(self.of_reduction * self.norm.unwrap_or(reach))
    }
}
