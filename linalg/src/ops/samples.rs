//! Matrices and checks that the ops' laws share.

use opsmith_kernels::dtype::c128;
use opsmith_kernels::law::{Grid, Trial};

/// Weights the diagonal so heavily that a matrix, and either triangle of it, is positive definite and well conditioned.
pub(super) fn dominant(random: Grid) -> Grid {
    let weight = 2.0 * random.norm() + 1.0;
    random.map(|i, j, entry| if i == j { c128::new(weight, entry.im) } else { entry })
}

/// The Hermitian matrix that a lower triangle stands for.
pub(super) fn mirrored(matrix: &Grid) -> Grid {
    let below = matrix.only(|i, j| i > j);
    &(&below + &below.adjoint()) + &matrix.map(|i, j, entry| if i == j { entry.re } else { 0.0 })
}

/// Multiplies each column by an entry of `values`, and zeroes those that have none.
pub(super) fn scaled_columns(matrix: &Grid, values: &Grid, cols: usize) -> Grid {
    Grid::from_fn(
        matrix.rows(),
        cols,
        |i, j| if j < values.rows() { matrix[(i, j)] * values[(j, 0)] } else { 0.0.into() },
    )
}

/// Whether `a * b` is `product`, as nearly as rounding allows.
pub(super) fn multiply_to(trial: &Trial, a: &Grid, b: &Grid, product: &Grid) -> bool {
    trial.is_near(&(a * b), product, a.norm() * b.norm())
}

pub(super) fn is_orthonormal(trial: &Trial, columns: &Grid) -> bool {
    let length = (columns.rows() as f64).sqrt();
    trial.is_near(&(&columns.adjoint() * columns), &Grid::identity(columns.cols()), length)
}

/// Eigenvalues and singular values have the norm of their matrix.
pub(super) fn have_equal_norms(trial: &Trial, values: &Grid, matrix: &Grid) -> bool {
    let [got, wanted] = [values, matrix].map(|grid| Grid::from_fn(1, 1, |_, _| grid.norm()));
    trial.is_near(&got, &wanted, matrix.rows().max(matrix.cols()) as f64 * matrix.norm())
}

/// Weights the diagonal of a matrix of any shape, so that it is well conditioned.
pub(super) fn of_full_rank(random: Grid) -> Grid {
    let shrink = c128::from(1.0 / (random.norm() + 1.0));
    random.map(|i, j, entry| entry * shrink + (2.0 * f64::from(i == j)).into())
}

/// Whether `exponential` is the series of `matrix`, summed for a short step and then squared.
pub(super) fn is_exponential(trial: &Trial, exponential: &Grid, matrix: &Grid, sensitivity: f64) -> bool {
    let (one, squarings) = (Grid::identity(matrix.rows()), matrix.norm().log2().ceil().clamp(0.0, 1024.0) as i32);
    let term =
        |sum: Grid, k| &one + &(matrix * &sum).map(|_, _, z| z * (0.5_f64.powi(squarings) / f64::from(k)).into());
    let wanted = (0..squarings).fold((1..20).rev().fold(one.clone(), term), |power, _| &power * &power);
    trial.is_near(exponential, &wanted, sensitivity * exponential.norm())
}
