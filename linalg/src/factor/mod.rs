//! Factorisations on lanes: methods of `Mat`, for our bodies and anyone else's.
//!
//! The algorithms are those of Golub and Van Loan, *Matrix Computations*, with branches turned into selections.

mod cholesky;
mod derivative;
mod determinant;
mod eigh;
mod exchange;
mod exponential;
mod graded;
mod hermitian;
mod jacobi;
mod lost_pivot;
mod lu;
mod polar;
pub(crate) mod pseudo_inverse;
mod qr;
pub(crate) mod reflector;
mod rotation;
pub(crate) mod scaling;
pub(crate) mod sort;
mod svd;
mod triangular;

pub use cholesky::CholeskyFactor;
pub use eigh::EighFactors;
pub use lu::LuFactors;
pub use polar::PolarFactors;
pub use qr::QrFactors;
pub use svd::SvdFactors;
pub use triangular::Triangle;

/// What code that is generic over lanes needs in scope.
pub(crate) mod prelude {
    pub(crate) use super::derivative::{Symbols, Traced, follow};
    pub(crate) use crate::formula::Routine;
    pub(crate) use crate::mat::loops::{apart, apart_unless_fixed, sums, unrolled};
    pub(crate) use crate::mat::{Mat, Vector};
    pub(crate) use opsmith_kernels::__private::{has_rules, held, wants_rules};
    pub(crate) use opsmith_kernels::Failure;
    pub(crate) use opsmith_kernels::lane::*;
    pub(crate) use opsmith_macros::lanewise;
}
