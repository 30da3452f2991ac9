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
pub static MATRIX_OPS: &[&opsmith_kernels::Op] = ops::TABLE;

/// What expansions of the macros name. It may change in any release.
#[doc(hidden)]
pub mod __private {
    pub use crate::batch::{has_constant_orders, run_large, spread_columns};
    pub use crate::mat::{Columns, Mat, Rows, Vector};
    pub use opsmith_kernels::__private::*;
}
