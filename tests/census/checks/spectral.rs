//! What is made from singular vectors or eigenvectors, and does not show them.

use super::{FAULT, Item, demand, worst};
use crate::matrix::{Matrix, Number, norm, sum};

/// The least pivot of Cholesky's elimination on a Hermitian matrix whose diagonal is raised by `shift`.
fn least_pivot(a: Matrix<'_>, shift: f64) -> f64 {
    let (n, mut rest, mut least) = (a.rows, a.entries().to_vec(), f64::INFINITY);
    for k in 0..n {
        let pivot = rest[k * n + k].re + shift;
        least = least.min(pivot);
        for (i, j) in (k + 1..n).flat_map(|i| (k + 1..n).map(move |j| (i, j))).filter(|_| pivot > 0.0) {
            rest[i * n + j] = rest[i * n + j] - rest[i * n + k] / pivot * rest[k * n + j];
        }
    }
    least
}

pub fn polar(item: &Item<'_>) -> f64 {
    let ([u, p, _], a) = (item.outputs, item.a);
    let rows = Vec::from_iter((0..u.cols * u.rows).map(|at| u.at(at % u.rows, at / u.rows)));
    let tall = if u.rows >= u.cols { u } else { Matrix::new(&rows, u.cols, u.rows) };
    let residual = norm(a.rows, a.cols, |i, j| sum(a.cols, |k| u.at(i, k) * p.at(k, j)) - a.at(i, j));
    worst([
        item.share(tall.loss_of_orthogonality(), 2.0),
        item.share(residual, 2.0 * a.norm()),
        demand(least_pivot(p, 2.0 * item.rounding() * a.norm() + item.least_normal()) > 0.0),
    ])
}

/// What is left of the matrix is symmetric, and no two of its eigenvalues have a negative sum.
pub fn nearest_rotation(item: &Item<'_>) -> f64 {
    let (r, a, n) = (item.outputs[0], item.a, item.a.rows);
    let rest = Vec::from_iter((0..n * n).map(|at| sum(n, |k| r.at(k, at / n) * a.at(k, at % n))));
    let rest = Matrix::new(&rest, n, n);
    let pairs = (0..n).flat_map(|i| (0..i).map(move |j| (rest.at(i, i) + rest.at(j, j)).re));
    worst([
        item.share(r.loss_of_orthogonality(), 2.0),
        item.share(norm(n, n, |i, j| rest.at(i, j) - rest.at(j, i)), 4.0 * a.norm()),
        item.share(pairs.fold(0.0, f64::min), 4.0 * a.norm()),
        demand(r.pivots().into_iter().product::<Number>().re > 0.5),
    ])
}

/// For a matrix that is positive semidefinite but for rounding.
pub fn square_root(item: &Item<'_>) -> f64 {
    let (a, x) = (item.a, item.outputs[0]);
    let square = if item.failure.is_none() { x.times(x) } else { return FAULT };
    item.share(norm(a.rows, a.cols, |i, j| square[i * a.cols + j] - a.at(i, j)), 2.0 * a.norm())
}
