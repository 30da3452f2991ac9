//! Right eigenvectors of general matrices, from their Schur form.

use faer::{Accum, Par};

use crate::fault::Fault;
use crate::number::c128;
use crate::pool::Stack;
use crate::product::multiply;
use crate::scaling::{exponent, ldexp};
use crate::schur::Schur;
use crate::schur::inverse_iteration::{Shifted, fill_irregularly};
use crate::schur::scalar::{ZERO, add_multiple, length, quotient, root, size};
use crate::schur::square::Square;

/// Back substitution rescales a vector before an element outgrows this.
const LARGEST_ELEMENT: f64 = 1e18;

/// Whether an eigenvalue is the second of a conjugate pair, whose vector is the conjugate of the one before.
pub(crate) fn is_second(is_real: bool, value: c128) -> bool {
    is_real && value.im < 0.0
}

/// The residual that a backward stable method may leave for a unit vector, in a matrix of this order and norm.
pub(crate) fn tolerance(n: usize, norm: f64) -> f64 {
    4.0 * n as f64 * f64::EPSILON * norm
}

/// Leaves in `spare` the eigenvectors of `z t zᴴ`, but for the second of each pair, by back substitution in `t`.
pub(crate) fn substitute(schur: &mut Schur) {
    let is_triangular = schur.is_triangular();
    for k in 0..schur.t.order() {
        let value = schur.t[(k, k)];
        if is_second(schur.is_real, value) {
            continue;
        }
        let (x, least_gap) = (&mut schur.column[..=k], (f64::EPSILON * size(value)).max(f64::MIN_POSITIVE));
        x.iter_mut().zip(schur.t.column(k)).for_each(|(x, &above)| *x = -above);
        x[k] = 1.0.into();
        for j in (0..k).rev() {
            let (gap, mut rest) = (schur.t[(j, j)] - value, x[j]);
            let mut gap = if size(gap) < least_gap { least_gap.into() } else { gap };
            let noise = f64::EPSILON * schur.error_scales[j].max(schur.error_scales[k]);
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
        if is_triangular {
            let (upper, lower) = schur.spare.column_mut(k).split_at_mut(k + 1);
            upper.copy_from_slice(x);
            lower.fill(ZERO);
        } else {
            combine(&schur.z, x, schur.spare.column_mut(k));
        }
    }
}

/// Writes the sum of the first columns of `basis`, each times its element of `x`.
fn combine(basis: &Square<c128>, x: &[c128], sum: &mut [c128]) {
    sum.fill(ZERO);
    x.iter().zip(basis.columns()).for_each(|(&x, column)| add_multiple(sum, x, column));
}

/// Takes the vectors in `spare` back to the caller's basis.
pub(crate) fn unbalance(schur: &mut Schur, values: &[c128], vectors: &mut Square<c128>) {
    let is_scaled = schur.balance.shifts.iter().any(|&shift| shift != 0);
    for (k, &value) in values.iter().enumerate().filter(|&(_, &value)| !is_second(schur.is_real, value)) {
        let x = schur.spare.column_mut(k);
        if is_scaled {
            let shifts = || schur.balance.shifts.iter();
            let top = x.iter().zip(shifts()).filter_map(|(&x, shift)| Some(exponent(size(x))? + shift)).max();
            x.iter_mut().zip(shifts()).for_each(|(x, shift)| *x = ldexp(*x, shift - top.unwrap_or(0)));
        }
        normalize_vector(x, schur.is_real && value.im == 0.0);
        x.iter().zip(&*schur.balance.blocks.order).for_each(|(&x, &i)| vectors[(i, k)] = x);
    }
}

/// Gives a vector the length 1 and a positive largest element.
pub(crate) fn normalize_vector(x: &mut [c128], is_real: bool) {
    if is_real && x.iter().any(|x| x.im != 0.0) {
        // This turn leaves the real part as long as it can be.
        let square = x.iter().map(|x| x * x).sum::<c128>();
        let turn = if square == ZERO { c128::ONE } else { root(square / size(square)).conj() };
        x.iter_mut().for_each(|x| *x = (*x * turn).re.into());
    }
    let largest = (1..x.len()).fold(0, |best, i| if x[i].norm_sqr() > x[best].norm_sqr() { i } else { best });
    let turn = x[largest].conj();
    x.iter_mut().for_each(|x| *x *= turn);
    let norm = length(x);
    x.iter_mut().for_each(|x| *x /= norm);
}

/// The length of `a v - λ v` for each vector but the second of a pair, with its index. `work` is overwritten.
pub(crate) fn residuals(
    par: Par,
    a: &Square<c128>,
    is_real: bool,
    values: &[c128],
    vectors: &Square<c128>,
    work: &mut Square<c128>,
) -> impl Iterator<Item = (usize, f64)> {
    multiply(par, work.as_mut(), Accum::Replace, a.as_ref(), vectors.as_ref());
    (0..values.len()).filter(move |&k| !is_second(is_real, values[k])).map(move |k| {
        add_multiple(work.column_mut(k), -values[k], vectors.column(k));
        (k, length(work.column(k)))
    })
}

/// Replaces the vectors whose errors were magnified in undoing the balance, by inverse iteration. `schur` has just
/// loaded the matrix again.
pub(crate) fn repair(
    schur: &mut Schur,
    stack: &mut Stack,
    par: Par,
    values: &[c128],
    vectors: &mut Square<c128>,
    errors: &mut [f64],
) -> Result<(), Fault> {
    let (n, norm) = (values.len(), schur.t.norm());
    let enough = tolerance(n, norm) / 2.0;
    errors.fill(0.0);
    residuals(par, &schur.t, schur.is_real, values, vectors, &mut schur.z).for_each(|(k, error)| errors[k] = error);
    if errors.iter().all(|&error| error <= enough) {
        return Ok(());
    }
    schur.balance(false);
    schur.reduce(stack, par, true)?;
    let ((x, vector), order) = (schur.column.split_at_mut(n), &*schur.balance.blocks.order);
    for (k, &value) in values.iter().enumerate() {
        // Starting from the old vector keeps those of a repeated eigenvalue apart.
        for is_first_try in [true, false] {
            if errors[k] <= enough {
                break;
            }
            if is_first_try {
                let overlap = |z: &[c128]| z.iter().zip(order).map(|(z, &i)| z.conj() * vectors[(i, k)]).sum();
                x.iter_mut().zip(schur.z.columns()).for_each(|(x, z)| *x = overlap(z));
            } else {
                fill_irregularly(x);
            }
            let error = Shifted { t: &schur.t, block: 0..n, value, norm }.least_residual(x);
            if error < errors[k] {
                combine(&schur.z, x, vector);
                normalize_vector(vector, schur.is_real && value.im == 0.0);
                vector.iter().zip(order).for_each(|(&x, &i)| vectors[(i, k)] = x);
                errors[k] = error;
            }
        }
    }
    Ok(())
}
