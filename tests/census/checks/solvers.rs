//! Solutions must leave a small residual, and only a matrix that is singular to working precision may have none.

use super::{FAULT, Item, demand, worst};
use crate::matrix::{Matrix, Number, norm, sum};
use opsmith::Failure;

/// An overflow is as good as a failure, since only the inverse of a nearly singular matrix can be that large.
fn solves(item: &Item<'_>, wanted: impl Fn(usize, usize) -> Number) -> f64 {
    let (a, x) = (item.a, item.outputs[0]);
    match item.failure {
        None if item.is_finite() => {
            let residual = norm(x.rows, x.cols, |i, j| sum(a.cols, |k| a.at(i, k) * x.at(k, j)) - wanted(i, j));
            item.share(residual, a.norm() * x.norm())
        }
        None | Some(Failure::Singular) => item.distance_from_singular(a),
        Some(_) => FAULT,
    }
}

pub fn inverse(item: &Item<'_>) -> f64 {
    solves(item, |i, j| f64::from(i == j).into())
}

pub fn solve(item: &Item<'_>) -> f64 {
    solves(item, |i, _| item.b.at(i, 0))
}

pub fn substitution(item: &Item<'_>) -> f64 {
    let has_zero = (0..item.a.rows).any(|i| item.a.at(i, i) == Number::ZERO);
    match item.failure {
        Some(failure) => demand(has_zero && failure == Failure::Singular),
        // The solution can grow by a factor at each row.
        None if !item.is_finite() && item.a.rows > 16 => demand(!has_zero),
        None => worst([demand(!has_zero), solve(item)]),
    }
}

/// Where the rank is plain, noise must not count: `size` is that of a pseudo-inverse, or of a solution over its side.
fn finds_the_rank(item: &Item<'_>, size: f64) -> f64 {
    let (a, clear) = (item.a, item.epsilon().sqrt());
    if !item.source.has_clear_rank() || size * a.norm() * clear <= 1.0 {
        return 0.0;
    }
    let mut sizes = a.pivots().into_iter().map(|pivot| pivot.norm());
    let least = sizes.by_ref().take_while(|&size| size > item.epsilon() * a.norm()).fold(f64::INFINITY, f64::min);
    demand(least < 30.0 * clear * a.norm())
}

pub fn pseudo_inverse(item: &Item<'_>) -> f64 {
    let (a, x) = (item.a, item.outputs[0]);
    let (left, right) = if a.rows <= a.cols { (a, x) } else { (x, a) };
    let (projector, n) = (left.times(right), left.rows);
    let projector = Matrix::new(&projector, n, n);
    let again = if a.rows <= a.cols { projector.times(a) } else { a.times(projector) };
    // Values that were dropped as noise are missing from `again`.
    let condition = a.norm() * x.norm() + 4.0;
    worst([
        item.share(norm(a.rows, a.cols, |i, j| again[i * a.cols + j] - a.at(i, j)), condition * a.norm()),
        item.share(norm(n, n, |i, j| projector.at(i, j) - projector.at(j, i).conj()), condition),
        finds_the_rank(item, x.norm()),
    ])
}

/// The residual of the normal equations, over that which a change of `a` and `b` by rounding could cause.
fn is_stationary(item: &Item<'_>) -> f64 {
    let (a, b, x) = (item.a, item.b, item.outputs[0]);
    let fitted = a.times(x);
    let gradient = norm(a.cols, 1, |j, _| sum(a.rows, |i| a.at(i, j).conj() * (fitted[i] - b.at(i, 0))));
    item.share(gradient, a.norm() * (a.norm() * x.norm() + 4.0 * b.norm()))
}

pub fn least_norm(item: &Item<'_>) -> f64 {
    worst([is_stationary(item), finds_the_rank(item, item.outputs[0].norm() / item.b.norm())])
}

pub fn normal_equations(item: &Item<'_>) -> f64 {
    let a = item.a;
    let (n, depth) = (a.rows.min(a.cols), a.rows.max(a.cols));
    let at = |i: usize, k: usize| if a.rows < a.cols { a.at(i, k) } else { a.at(k, i) };
    // It is relative to the squared norm, or its own squares could underflow.
    let unit = a.norm().powi(2).max(f64::MIN_POSITIVE);
    let gram = || Vec::from_iter((0..n * n).map(|i| sum(depth, |k| at(i / n, k) * at(i % n, k).conj()) / unit));
    let underflows = |length: f64| length < if item.epsilon() > f64::EPSILON { 1.1e-19 } else { 1.5e-154 };
    match item.failure {
        None if a.rows >= a.cols && item.is_finite() => is_stationary(item),
        // A wide system goes through the solution for its Gram matrix, whose condition number magnifies the error.
        None if item.is_finite() => {
            let least = Matrix::new(&gram(), n, n).pivots()[n - 1].norm();
            is_stationary(item) / least.recip().max(1.0)
        }
        Some(Failure::NotPositiveDefinite) if (0..n).any(|i| underflows(norm(1, depth, |_, k| at(i, k)))) => 0.0,
        None | Some(Failure::NotPositiveDefinite) => item.distance_from_singular(Matrix::new(&gram(), n, n)),
        Some(_) => FAULT,
    }
}
