//! General eigenproblems and matrix functions.

use super::{FAULT, Item, demand, worst};
use crate::matrix::{Matrix, Number, norm, sum};
use opsmith::dtype::c128;
use opsmith::{Context, Failure, View};

/// The entries of `a - shift * I`.
fn shifted(a: Matrix<'_>, shift: Number) -> Vec<Number> {
    let mut entries = a.entries().to_vec();
    entries.iter_mut().step_by(a.rows + 1).for_each(|entry| *entry -= shift);
    entries
}

/// About how far `a` is from a matrix with this eigenvalue, over its norm.
fn distance_from_having(a: Matrix<'_>, value: Number) -> f64 {
    let least = Matrix::new(&shifted(a, value), a.rows, a.cols).pivots()[a.rows - 1].norm();
    if least == 0.0 { 0.0 } else { least / a.norm() }
}

pub fn eig(item: &Item<'_>) -> f64 {
    let ([e, v, _], a, n) = (item.outputs, item.a, item.a.rows);
    let pair = |j: usize| {
        let residual = norm(n, 1, |i, _| sum(n, |k| a.at(i, k) * v.at(k, j)) - v.at(i, j) * e.at(j, 0));
        let mut error = item.share(residual, 6.0 * a.norm());
        // A value is that of the balanced matrix, and then no vector may be able to do better.
        if error > 1.0 {
            let least = distance_from_having(a, e.at(j, 0)).min(item.epsilon().sqrt());
            error = residual / (a.norm() * 6.0_f64.mul_add(item.rounding(), 2.0 * least));
        }
        worst([error, item.share(norm(n, 1, |i, _| v.at(i, j)) - 1.0, 1.0)])
    };
    (0..n).fold(0.0, |most, j| worst([most, pair(j)]))
}

pub fn exponential(item: &Item<'_>) -> f64 {
    let (a, x, (wanted, hump)) = (item.a, item.outputs[0], item.a.exponential());
    // Single precision may overflow on the way.
    if hump > 1e30 {
        return demand(item.failure.is_none());
    }
    item.share(norm(a.rows, a.cols, |i, j| x.at(i, j) - wanted[i * a.cols + j]), (1.0 + a.norm()) * (1.0 + hump))
}

/// A root or logarithm may be refused only near an eigenvalue at zero or on the negative axis.
fn deserves(item: &Item<'_>, failure: Failure) -> f64 {
    let (a, near) = (item.a, item.epsilon().sqrt());
    match failure {
        Failure::Singular => distance_from_having(a, Number::ZERO) / near,
        Failure::NegativeEigenvalue => {
            // The library only suggests where to look.
            let view = View::new(bytemuck::cast_slice::<_, c128>(a.entries()), [a.rows, a.cols]).unwrap();
            let (values, _) =
                opsmith::linalg::Eig::new().compute_v(false).context(&Context::serial()).run(view).unwrap();
            let mut places = values.as_slice().iter().map(|value| Number::from(value.re.min(0.0)));
            demand(places.any(|place| distance_from_having(a, place) <= near))
        }
        _ => FAULT,
    }
}

/// `residual` is that of a result which gives back `a` to half its digits, and rounding it could cost `size` times ε.
fn gives_back(item: &Item<'_>, residual: f64, size: f64) -> f64 {
    let promised = if residual == 0.0 { 0.0 } else { residual / (2.0 * item.epsilon().sqrt() * item.a.norm()) };
    // The exact result of these can be so large that it does not, once it is rounded.
    if item.source.is_badly_scaled() || item.a.is_upper_triangular() {
        promised.min(item.share(residual, size))
    } else {
        promised
    }
}

pub fn square_root(item: &Item<'_>) -> f64 {
    let (a, x) = (item.a, item.outputs[0]);
    if let Some(failure) = item.failure {
        return deserves(item, failure);
    }
    let square = x.times(x);
    let (residual, size) = (norm(a.rows, a.cols, |i, j| square[i * a.cols + j] - a.at(i, j)), 6.0 * x.norm().powi(2));
    worst([gives_back(item, residual, size), item.share(residual, size)])
}

pub fn logarithm(item: &Item<'_>) -> f64 {
    let (a, x, n) = (item.a, item.outputs[0], item.a.rows);
    if let Some(failure) = item.failure {
        return deserves(item, failure);
    }
    // The reference is accurate beside 1.
    let (back, hump) = Matrix::new(&shifted(x, a.norm().ln().into()), n, n).exponential();
    let residual = norm(n, n, |i, j| back[i * n + j] * a.norm() - a.at(i, j));
    gives_back(item, residual, (1.0 + x.norm()).powi(2) * (1.0 + hump) * a.norm())
}
