//! The numerical rules that matrices keep both on lanes and one at a time.
//!
//! Depend on `opsmith`. This crate's own paths carry no promise.

pub mod pivots;
pub mod rank;
pub mod taylor;
