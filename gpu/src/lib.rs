//! The drivers of opsmith's devices, and no op.
//!
//! Depend on `opsmith`. This crate's own paths carry no promise.
// Each driver leaves some of what they share unused.
#![cfg_attr(not(feature = "cuda"), allow(dead_code))]

#[cfg(feature = "cuda")]
pub mod cuda;
mod error;
mod fork;

pub use error::{Error, Result};
