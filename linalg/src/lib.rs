//! `Mat`, its factorisations and the matrix ops of opsmith.
//!
//! Depend on `opsmith`, which re-exports what is public here. This crate's own paths carry no promise.
// What the ops share is in use only when they are all built.
#![cfg_attr(not(all(feature = "all", feature = "gradients")), allow(dead_code, unused_imports, unused_macros))]

// Expansions of `#[op]` name `::opsmith::__private`.
extern crate self as opsmith;

#[cfg(feature = "cuda")]
mod cuda;
mod factor;
mod formula;
#[cfg(feature = "large")]
mod large;
mod mat;
pub mod ops;
mod threshold;

pub use factor::{CholeskyFactor, EighFactors, LuFactors, PolarFactors, QrFactors, SvdFactors, Triangle};
#[cfg(feature = "gradients")]
pub use mat::derivatives::{gradient, jacobian};
pub use mat::{Columns, Mat, Rows, Scatter, Sweep, Table, Vector};

/// The matrix ops that are built, for a registry.
pub static MATRIX_OPS: &[&[&opsmith_kernels::Op]] = ops::TABLES;

/// What expansions of the macros name. It may change in any release.
#[doc(hidden)]
pub mod __private {
    pub use crate::mat::{Columns, Mat, Rows, Scatter, Table, Vector};
    pub use opsmith_kernels::__private::*;
}
