//! Eigenvalues and right eigenvectors of general matrices.

use faer::linalg::evd::{ComputeEigenvectors, evd_cplx, evd_real, evd_scratch};
use faer::{ColMut, MatMut, MatRef, Par};

use crate::eigenvectors::{is_second, normalize_vector, repair, residuals, substitute, tolerance, unbalance};
use crate::fault::Fault;
use crate::number::{Number, c128};
use crate::pool::{Stack, at_least};
use crate::scaling::{exponent, ldexp};
use crate::schur::Schur;
use crate::schur::scalar::{ZERO, length};
use crate::schur::square::Square;
use crate::scratch::Scratch;
use crate::threads::lend_to_faer;
use crate::views::argsort;

/// From this order, faer's blocked iteration is the faster one, even with the check that it needs.
const BLOCKED_ORDER: usize = 128;
/// The same if no vectors are wanted, since that check needs them. So too for a graded matrix, whose small eigenvalues
/// would otherwise depend on whether they are.
const BLOCKED_ORDER_FOR_VALUES: usize = 400;
/// The imaginary part of a unit vector is an eigenvector in its own right, not noise, if it is longer than this.
const LEAST_PART: f64 = 1e-6;

pub(crate) fn eig<T: Number, C: Number>(
    s: &mut Scratch,
    par: Par,
    a: MatRef<T>,
    mut e: MatMut<C>,
    mut v: Option<MatMut<C>>,
) -> Result<(), Fault> {
    let n = a.nrows();
    if n == 0 {
        return Ok(());
    }
    let mut schur = Schur::new(&mut s.schur, n)?;
    let room = if v.is_some() { Square::<c128>::room(n) } else { 0 };
    let (values, rest) = s.pool.slice::<c128>(2 * n + room)?.split_at_mut(n);
    let (figures, vectors) = rest.split_at_mut(n);
    let (figures, mut vectors) = (&mut bytemuck::cast_slice_mut::<_, f64>(figures)[..n], Square::new(vectors, n));

    schur.load(a)?;
    schur.balance(true);
    let is_large = n >= if v.is_some() && !schur.balance.is_graded { BLOCKED_ORDER } else { BLOCKED_ORDER_FOR_VALUES };
    if !(is_large && !schur.is_triangular() && blocked(&mut schur, &mut s.stack, par, values)?) {
        schur.reduce(&mut s.stack, par, v.is_some())?;
        values.iter_mut().enumerate().for_each(|(k, value)| *value = schur.t[(k, k)]);
        if v.is_some() {
            substitute(&mut schur);
        }
    }
    if v.is_some() {
        unbalance(&mut schur, values, &mut vectors);
        if schur.balance.may_harm() {
            schur.load(a)?;
            repair(&mut schur, &mut s.stack, par, values, &mut vectors, figures)?;
        }
        for k in (1..n).filter(|&k| is_second(schur.is_real, values[k])) {
            let is_lost = C::narrow(ldexp(values[k], -schur.shift)).widen().im == 0.0;
            complete_pair(vectors.two_columns(k - 1, k), is_lost);
        }
    }

    let (ranked, moduli) = (at_least(&mut s.ranks, n)?, figures);
    (0..n).for_each(|k| moduli[k] = length(&values[k..=k]));
    argsort(ranked, moduli);
    for (place, &k) in ranked.iter().enumerate() {
        // Adding zero makes a negative zero positive.
        e[(place, 0)] = C::narrow(ldexp(values[k], -schur.shift)) + C::zeroed();
        if let Some(v) = &mut v {
            vectors.column(k).iter().enumerate().for_each(|(i, &x)| v[(i, place)] = C::narrow(x + ZERO));
        }
    }
    Ok(())
}

/// Writes the second vector of a conjugate pair. If the imaginary part of their eigenvalues `is_lost` to underflow,
/// they come out real, so the vectors must too.
fn complete_pair((first, second): (&mut [c128], &mut [c128]), is_lost: bool) {
    if !is_lost {
        return second.iter_mut().zip(first).for_each(|(second, first)| *second = first.conj());
    }
    first
        .iter_mut()
        .zip(&mut *second)
        .for_each(|(first, second)| (*first, *second) = (first.re.into(), first.im.into()));
    if length(second) < LEAST_PART {
        second.copy_from_slice(first);
    }
    [first, second].into_iter().for_each(|vector| normalize_vector(vector, true));
}

/// Leaves faer's eigenvectors of `t` in `spare`, and says whether they are right: faer does not say if it converged.
fn blocked(schur: &mut Schur, stack: &mut Stack, par: Par, values: &mut [c128]) -> Result<bool, Fault> {
    let (n, no, yes) = (values.len(), ComputeEigenvectors::No, ComputeEigenvectors::Yes);
    let shift = exponent(schur.t.largest_part()).unwrap_or(0);
    let cost = n.saturating_pow(3).saturating_mul(10);
    let outcome = if schur.is_real {
        let stack = stack.holding(evd_scratch::<f64>(n, no, yes, par, Default::default()))?;
        let [mut a, mut u] = schur.z.two_real();
        a.fill_with(|i, j| ldexp(schur.t[(i, j)].re, -shift));
        let (re, im) = bytemuck::cast_slice_mut::<_, f64>(&mut schur.column[..n]).split_at_mut(n);
        let [re_view, im_view] = [&mut *re, &mut *im].map(|part| ColMut::from_slice_mut(part).as_diagonal_mut());
        let outcome = lend_to_faer(par, cost, |par| {
            evd_real(a.as_ref(), re_view, im_view, None, Some(u.as_mut()), par, stack, Default::default())
        });
        // A conjugate pair has the real and imaginary parts of its first vector in two columns.
        let mut k = 0;
        while k < n {
            let is_pair = im[k] != 0.0 && k + 1 < n;
            values[k] = c128::new(re[k], im[k].abs());
            for (i, x) in schur.spare.column_mut(k).iter_mut().enumerate() {
                *x = c128::new(u[(i, k)], if is_pair { u[(i, k + 1)] * im[k].signum() } else { 0.0 });
            }
            if is_pair {
                values[k + 1] = values[k].conj();
            }
            k += 1 + usize::from(is_pair);
        }
        outcome
    } else {
        let stack = stack.holding(evd_scratch::<c128>(n, no, yes, par, Default::default()))?;
        schur.z.fill_with(|i, j| ldexp(schur.t[(i, j)], -shift));
        let values = ColMut::from_slice_mut(values).as_diagonal_mut();
        lend_to_faer(par, cost, |par| {
            evd_cplx(schur.z.as_ref(), values, None, Some(schur.spare.as_mut()), par, stack, Default::default())
        })
    };
    values.iter_mut().for_each(|value| *value = ldexp(*value, shift));
    let enough = tolerance(n, schur.t.norm());
    Ok(outcome.is_ok()
        && residuals(par, &schur.t, schur.is_real, values, &schur.spare, &mut schur.z).all(|(k, residual)| {
            let norm = length(schur.spare.column(k));
            (1e-100..1e100).contains(&norm) && residual <= enough * norm
        }))
}
