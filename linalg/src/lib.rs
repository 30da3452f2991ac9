//! The batch driver, `Mat` and the matrix ops of opsmith.
//!
//! Depend on `opsmith`, which re-exports what is public here. This crate's own paths carry no promise.

// Expansions of `#[op]` name `::opsmith::__private`.
extern crate self as opsmith;

mod batch;
mod cuda;
mod dense;
mod factor;
mod mat;
pub mod ops;

pub use batch::Large;
pub use factor::{CholeskyFactor, EighFactors, LuFactors, QrFactors, SvdFactors, Triangle};
pub use mat::{Columns, Mat, Rows, Sweep, Vector};

/// The matrix ops, for a registry.
pub static MATRIX_OPS: &[&opsmith_kernels::Op] = &[
    ops::BandedTriangularSolve::op(),
    ops::Cholesky::op(),
    ops::CholeskyGrad::op(),
    ops::Determinant::op(),
    ops::Eig::op(),
    ops::Eigh::op(),
    ops::Exponential::op(),
    ops::Inverse::op(),
    ops::LogDeterminant::op(),
    ops::Logarithm::op(),
    ops::Lu::op(),
    ops::Matmul::op(),
    ops::PseudoInverse::op(),
    ops::Qr::op(),
    ops::Solve::op(),
    ops::SolveLeastSquares::op(),
    ops::SquareRoot::op(),
    ops::Svd::op(),
    ops::TriangularSolve::op(),
    ops::TridiagonalMatmul::op(),
    ops::TridiagonalSolve::op(),
];

/// What expansions of the macros name. It may change in any release.
#[doc(hidden)]
pub mod __private {
    pub use crate::batch::{has_constant_orders, run_large, spread_columns};
    pub use opsmith_kernels::__private::*;
}
