//! Factorisations on lanes: methods of `Mat`, for our bodies and anyone else's.
//!
//! The algorithms are those of Golub and Van Loan, *Matrix Computations*, with branches turned into selections.

mod cholesky;
mod determinant;
mod eig;
mod eigh;
mod exponential;
mod graded;
mod jacobi;
mod least_squares;
mod lost_pivot;
mod lu;
mod pseudo_inverse;
mod qr;
mod reflector;
mod rotation;
mod scaling;
mod schur;
mod sort;
mod svd;
mod triangular;

pub use cholesky::CholeskyFactor;
pub use eigh::EighFactors;
pub use lu::LuFactors;
pub use qr::QrFactors;
pub use svd::SvdFactors;
pub use triangular::Triangle;

/// What code that is generic over lanes needs in scope.
mod prelude {
    pub(super) use crate::mat::loops::{apart, sums, unrolled};
    pub(super) use crate::{Mat, Vector};
    pub(super) use opsmith_kernels::Failure;
    pub(super) use opsmith_kernels::lane::*;
    pub(super) use opsmith_macros::lanewise;
}
