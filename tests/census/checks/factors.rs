//! Factorisations must multiply back, and determinants agree with complete pivoting.

use super::{FAULT, Item, demand, worst};
use crate::matrix::{Number, norm, sum};
use opsmith::Failure;

/// The residual of the product whose `term`s these are.
fn multiplies_back(item: &Item<'_>, depth: usize, term: impl Fn(usize, usize, usize) -> Number) -> f64 {
    // Subnormal numbers are as far apart as the least normal ones.
    let (a, size) = (item.a, item.a.norm().max(item.least_normal()));
    item.share(norm(a.rows, a.cols, |i, j| sum(depth, |k| term(i, j, k)) - a.at(i, j)), size)
}

pub fn svd(item: &Item<'_>) -> f64 {
    let [s, u, v] = item.outputs;
    worst([
        demand(s.entries().iter().map(|value| value.re).chain([0.0]).rev().is_sorted()),
        multiplies_back(item, s.rows, |i, j, k| u.at(i, k) * s.at(k, 0).re * v.at(j, k).conj()),
        item.share(u.loss_of_orthogonality() + v.loss_of_orthogonality(), 1.0),
    ])
}

pub fn eigh(item: &Item<'_>) -> f64 {
    let [e, v, _] = item.outputs;
    let a = item.a;
    let residual = norm(a.rows, a.cols, |i, j| sum(a.cols, |k| a.at(i, k) * v.at(k, j)) - v.at(i, j) * e.at(j, 0).re);
    worst([
        demand(e.entries().iter().map(|value| value.re).is_sorted()),
        item.share(residual, a.norm()),
        item.share(v.loss_of_orthogonality(), 1.0),
    ])
}

/// Eigenvalues and singular values have the norm of their matrix.
pub fn values(item: &Item<'_>) -> f64 {
    item.share((item.outputs[0].norm() - item.a.norm()).abs(), item.a.norm())
}

pub fn qr(item: &Item<'_>) -> f64 {
    let [q, r, _] = item.outputs;
    worst([
        demand((0..r.rows).all(|i| (0..i).all(|j| r.at(i, j) == Number::ZERO))),
        multiplies_back(item, r.rows, |i, j, k| q.at(i, k) * r.at(k, j)),
        item.share(q.loss_of_orthogonality(), 1.0),
    ])
}

pub fn lu(item: &Item<'_>) -> f64 {
    let ([lu, order, _], a) = (item.outputs, item.a);
    match item.failure {
        Some(Failure::Singular) => item.distance_from_singular(a),
        Some(_) => FAULT,
        None => {
            let own = |i: usize, j: usize| if i <= j { lu.at(i, j) } else { lu.at(i, j) * lu.at(j, j) };
            let product = |i: usize, j: usize| sum(i.min(j), |k| lu.at(i, k) * lu.at(k, j)) + own(i, j);
            item.share(norm(a.rows, a.cols, |i, j| product(i, j) - a.at(order.at(i, 0).re as usize, j)), a.norm())
        }
    }
}

pub fn cholesky(item: &Item<'_>) -> f64 {
    let l = item.outputs[0];
    match item.failure {
        Some(Failure::NotPositiveDefinite) => item.distance_from_singular(item.a),
        Some(_) => FAULT,
        None => multiplies_back(item, l.cols, |i, j, k| l.at(i, k) * l.at(j, k).conj()),
    }
}

/// The determinant as a multiple of a size, the logarithm of that size, and how far rounding can move the multiple.
fn reference_determinant(item: &Item<'_>) -> (Number, f64, f64) {
    let noise = (item.rounding() * item.a.norm()).max(f64::MIN_POSITIVE.sqrt());
    let (mut multiple, mut logarithm, mut slack) = (Number::ONE, 0.0, 1.0);
    for pivot in item.a.pivots() {
        let size = pivot.norm().max(noise);
        (multiple, logarithm, slack) = (multiple * (pivot / size), logarithm + size.ln(), slack * (1.0 + noise / size));
    }
    (multiple, logarithm, 2.0 * (slack - 1.0) + 2.0 * logarithm.abs() * f64::EPSILON)
}

pub fn determinant(item: &Item<'_>) -> f64 {
    let ((wanted, logarithm, slack), got) = (reference_determinant(item), item.outputs[0].at(0, 0));
    // Past about here the dtype overflows or underflows.
    if logarithm.abs() > if item.epsilon() > f64::EPSILON { 70.0 } else { 650.0 } {
        return demand(!got.is_nan() && (logarithm > 0.0 || got.l1_norm() < 1e-20));
    }
    (got * (-logarithm).exp() - wanted).norm() / slack
}

pub fn log_determinant(item: &Item<'_>) -> f64 {
    let ((wanted, logarithm, slack), [sign, got, _]) = (reference_determinant(item), item.outputs);
    let got = sign.at(0, 0) * (got.at(0, 0).re - logarithm).exp();
    (got - wanted).norm() / (slack + 2.0 * logarithm.abs() * item.epsilon())
}
