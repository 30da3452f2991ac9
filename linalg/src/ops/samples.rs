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

/// Whether `exponential` and the series of `matrix`, taken in short steps, do the same to two vectors.
pub(super) fn is_exponential(trial: &Trial, exponential: &Grid, matrix: &Grid, sensitivity: f64) -> bool {
    let (start, steps) = (Grid::from_fn(matrix.rows(), 2, |i, j| ((1 + 2 * i + j) as f64).sin()), matrix.norm().ceil());
    let step = |x: Grid, _| {
        (1..20)
            .rev()
            .fold(x.clone(), |sum, k| &x + &(matrix * &sum).map(|_, _, z| z * (1.0 / (steps * f64::from(k))).into()))
    };
    let end = (0..steps as usize).fold(start.clone(), step);
    trial.is_near(&(exponential * &start), &end, sensitivity * exponential.norm() * start.norm())
}
