//! The drivers of opsmith's devices, and no op.
//!
//! Depend on `opsmith`. This crate's own paths carry no promise.
// Each driver leaves some of what they share unused.
#![cfg_attr(not(all(feature = "cuda", feature = "opencl")), allow(dead_code))]

#[cfg(feature = "cuda")]
pub mod cuda;
mod error;
mod fork;
#[cfg(feature = "opencl")]
pub mod opencl;

pub use error::{Error, Result};
