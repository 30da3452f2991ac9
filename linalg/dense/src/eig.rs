//! Eigenvalues and right eigenvectors of general matrices.

use faer::linalg::evd::{ComputeEigenvectors, evd_cplx, evd_real, evd_scratch};
use faer::{Accum, ColMut, MatMut, MatRef, Par, c64};

use crate::field::Field;
use crate::product::multiply;
use crate::scaling::{exponent, shifted};
use crate::schur::Schur;
use crate::schur::scalar::{ZERO, add_multiple, length, quotient, size};
use crate::scratch::{Stack, at_least};
use crate::threads::lend_to_faer;
use crate::{Fault, Scratch};

/// From this order, faer's blocked iteration is the faster one, even with the check that it needs.
const BLOCKED_ORDER: usize = 128;
/// The same if no vectors are wanted, since that check needs them.
const BLOCKED_ORDER_FOR_VALUES: usize = 400;
/// Back substitution rescales a vector before an element outgrows this.
const LARGEST_ELEMENT: f64 = 1e18;

/// In the order in which they are tried.
#[derive(Clone, Copy, PartialEq)]
enum Method {
    /// faer does not say whether it converged.
    Blocked,
    Balanced,
    /// For when scaling has spoilt the vectors.
    Unscaled,
}

pub(crate) fn eig<T: Field, C: Field>(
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
    let (mut schur, values) = (Schur::new(&mut s.schur, n)?, s.pool.slice::<c64>(n)?);
    let is_small = n < if v.is_some() { BLOCKED_ORDER } else { BLOCKED_ORDER_FOR_VALUES };
    for method in [Method::Blocked, Method::Balanced, Method::Unscaled].into_iter().skip(is_small.into()) {
        schur.load(a)?;
        schur.balance.apply(&mut schur.t, method != Method::Unscaled);
        if method == Method::Blocked {
            blocked(&mut schur, &mut s.stack, par, values)?;
        } else {
            schur.reduce(&mut s.stack, par, v.is_some())?;
            values.iter_mut().enumerate().for_each(|(k, value)| *value = schur.t[(k, k)]);
            if v.is_none() {
                break;
            }
            substitute(&mut schur);
        }
        finish_vectors(&mut schur, values);
        if method != Method::Blocked && !schur.balance.may_harm() {
            break;
        }
        schur.load(a)?;
        if have_small_residuals(&mut schur, par, values, T::EPSILON) {
            break;
        }
    }

    let (ranked, moduli) = (at_least(&mut s.ranks, n)?, bytemuck::cast_slice_mut::<_, f64>(schur.column));
    (0..n).for_each(|k| (ranked[k], moduli[k]) = (k, length(&values[k..=k])));
    ranked.sort_unstable_by(|&i, &j| moduli[i].total_cmp(&moduli[j]).then(i.cmp(&j)));
    for (place, &k) in ranked.iter().enumerate() {
        // Adding zero makes a negative zero positive.
        e[(place, 0)] = C::narrow(shifted(values[k], -schur.shift) + ZERO);
        if let Some(v) = &mut v {
            schur.spare.column(k).iter().enumerate().for_each(|(i, &x)| v[(i, place)] = C::narrow(x + ZERO));
        }
    }
    Ok(())
}

/// Whether an eigenvalue is the second of a conjugate pair, whose vector is the conjugate of the one before.
fn is_second(schur: &Schur, value: c64) -> bool {
    schur.is_real && value.im < 0.0
}

/// Leaves faer's eigenvectors of `t` in `spare`, and NaN among the values if it gives up.
fn blocked(schur: &mut Schur, stack: &mut Stack, par: Par, values: &mut [c64]) -> Result<(), Fault> {
    let (n, no, yes) = (values.len(), ComputeEigenvectors::No, ComputeEigenvectors::Yes);
    let shift = exponent(schur.t.largest_part()).unwrap_or(0);
    let cost = n.saturating_pow(3).saturating_mul(10);
    let outcome = if schur.is_real {
        let stack = stack.holding(evd_scratch::<f64>(n, no, yes, par, Default::default()))?;
        let [mut a, mut u] = schur.z.two_real();
        a.fill_with(|i, j| shifted(schur.t[(i, j)].re, -shift));
        let (re, im) = bytemuck::cast_slice_mut::<_, f64>(&mut schur.column[..n]).split_at_mut(n);
        let [re_view, im_view] = [&mut *re, &mut *im].map(|part| ColMut::from_slice_mut(part).as_diagonal_mut());
        let outcome = lend_to_faer(par, cost, |par| {
            evd_real(a.as_ref(), re_view, im_view, None, Some(u.as_mut()), par, stack, Default::default())
        });
        // A conjugate pair has the real and imaginary parts of its first vector in two columns.
        let mut k = 0;
        while k < n {
            let is_pair = im[k] != 0.0 && k + 1 < n;
            values[k] = c64::new(re[k], im[k].abs());
            for (i, x) in schur.spare.column_mut(k).iter_mut().enumerate() {
                *x = c64::new(u[(i, k)], if is_pair { u[(i, k + 1)] * im[k].signum() } else { 0.0 });
            }
            if is_pair {
                values[k + 1] = values[k].conj();
            }
            k += 1 + usize::from(is_pair);
        }
        outcome
    } else {
        let stack = stack.holding(evd_scratch::<c64>(n, no, yes, par, Default::default()))?;
        schur.z.fill_with(|i, j| shifted(schur.t[(i, j)], -shift));
        let values = ColMut::from_slice_mut(values).as_diagonal_mut();
        lend_to_faer(par, cost, |par| {
            evd_cplx(schur.z.as_ref(), values, None, Some(schur.spare.as_mut()), par, stack, Default::default())
        })
    };
    values.iter_mut().for_each(|value| *value = if outcome.is_ok() { shifted(*value, shift) } else { f64::NAN.into() });
    Ok(())
}

/// Leaves in `spare` the eigenvectors of `z t zᴴ`, by back substitution in `t`.
fn substitute(schur: &mut Schur) {
    for k in 0..schur.t.order() {
        let (value, noise) = (schur.t[(k, k)], schur.noise(k, f64::EPSILON));
        if is_second(schur, value) {
            continue;
        }
        let (x, least_gap) = (&mut schur.column[..=k], (f64::EPSILON * size(value)).max(f64::MIN_POSITIVE));
        x.iter_mut().zip(schur.t.column(k)).for_each(|(x, &above)| *x = -above);
        x[k] = 1.0.into();
        for j in (0..k).rev() {
            let (gap, mut rest) = (schur.t[(j, j)] - value, x[j]);
            let mut gap = if size(gap) < least_gap { least_gap.into() } else { gap };
            if size(rest) > 1024.0 * size(gap) && size(rest) <= noise * size(x[k]) {
                // Noise over far smaller noise would make the vectors of a repeated eigenvalue parallel.
                rest = ZERO;
            } else if size(rest) > LARGEST_ELEMENT * size(gap) {
                let shrink = size(gap) / size(rest);
                x.iter_mut().for_each(|x| *x *= shrink);
                (rest, gap) = (rest / size(rest), gap / size(gap));
            }
            let solved = quotient(rest, gap);
            x[j] = solved;
            add_multiple(&mut x[..j], -solved, schur.t.column(j));
        }
        let vector = schur.spare.column_mut(k);
        vector.fill(ZERO);
        x.iter().enumerate().for_each(|(j, &x)| add_multiple(vector, x, schur.z.column(j)));
    }
}

/// Undoes the balance in the vectors, and gives each the length 1 and a positive largest element.
fn finish_vectors(schur: &mut Schur, values: &[c64]) {
    let is_scaled = schur.balance.shifts.iter().any(|&shift| shift != 0);
    for (k, &value) in values.iter().enumerate() {
        if is_second(schur, value) {
            let (first, second) = schur.spare.two_columns(k - 1, k);
            second.iter_mut().zip(first).for_each(|(second, first)| *second = first.conj());
            continue;
        }
        let (vector, x) = (schur.spare.column_mut(k), &mut schur.column[..values.len()]);
        x.copy_from_slice(vector);
        if is_scaled {
            let shifts = || schur.balance.shifts.iter();
            let top = x.iter().zip(shifts()).filter_map(|(&x, shift)| Some(exponent(size(x))? + shift)).max();
            x.iter_mut().zip(shifts()).for_each(|(x, shift)| *x = shifted(*x, shift - top.unwrap_or(0)));
        }
        let largest = (1..x.len()).fold(0, |best, i| if x[i].norm_sqr() > x[best].norm_sqr() { i } else { best });
        let turn = x[largest].conj();
        x.iter_mut().for_each(|x| *x *= turn);
        if schur.is_real && value.im == 0.0 {
            x.iter_mut().for_each(|x| x.im = 0.0);
        }
        let norm = length(x);
        x.iter().zip(&*schur.balance.order).for_each(|(&x, &i)| vector[i] = x / norm);
    }
}

/// Whether the vectors in `spare` are eigenvectors of `t`, to a precision of about `epsilon`. NaN is not.
fn have_small_residuals(schur: &mut Schur, par: Par, values: &[c64], epsilon: f64) -> bool {
    let norm = schur.t.columns().map(length).fold(0.0, f64::hypot);
    multiply(par, schur.z.as_mut(), Accum::Replace, schur.t.as_ref(), schur.spare.as_ref());
    values.iter().enumerate().all(|(k, &value)| {
        add_multiple(schur.z.column_mut(k), -value, schur.spare.column(k));
        length(schur.z.column(k)) <= 4.0 * values.len() as f64 * epsilon * norm
    })
}
