//! Batched linear algebra. The last two axes of an input are a matrix, and the others a batch that broadcasts.
//!
//! `f16` and `bf16` compute in `f32`. A matrix that fails makes the call an error that names the lowest such batch
//! index; `run_with_status` gives all the results, and a status for each.

mod banded_solve;
mod cholesky;
mod cholesky_grad;
mod determinant;
mod eig;
mod eigh;
mod exponential;
mod handover;
mod inverse;
mod logarithm;
mod lu;
mod matmul;
mod pseudo_inverse;
mod qr;
mod samples;
mod solve;
mod solve_least_squares;
mod square_root;
mod svd;
mod triangular_solve;
mod tridiagonal;

pub use banded_solve::{BandedTriangularSolve, banded_triangular_solve};
pub use cholesky::{Cholesky, cholesky};
pub use cholesky_grad::{CholeskyGrad, cholesky_grad};
pub use determinant::{Determinant, LogDeterminant, determinant, log_determinant};
pub use eig::{Eig, eig};
pub use eigh::{Eigh, eigh};
pub use exponential::{Exponential, exponential};
pub use inverse::{Inverse, inverse};
pub use logarithm::{Logarithm, logarithm};
pub use lu::{Lu, lu};
pub use matmul::{Matmul, matmul};
pub use pseudo_inverse::{PseudoInverse, pseudo_inverse};
pub use qr::{Qr, qr};
pub use solve::{Solve, solve};
pub use solve_least_squares::{SolveLeastSquares, solve_least_squares};
pub use square_root::{SquareRoot, square_root};
pub use svd::{Svd, svd};
pub use triangular_solve::{TriangularSolve, triangular_solve};
pub use tridiagonal::{TridiagonalMatmul, TridiagonalSolve, tridiagonal_matmul, tridiagonal_solve};

/// What each op's file needs.
mod prelude {
    pub(super) use super::handover::*;
    pub(super) use super::samples::*;
    pub(super) use crate::cuda::{self, outgrows};
    pub(super) use crate::{Mat, Vector, dense};
    pub(super) use opsmith_kernels::lane::Checked;
    pub(super) use opsmith_kernels::law::{Grid, Trial};
    pub(super) use opsmith_macros::op;
}
