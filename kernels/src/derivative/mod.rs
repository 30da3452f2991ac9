//! Derived ops: the pull-back and the push-forward of any op, which are ops again.
//!
//! `spec` makes one from its parent. `run` carries out a call, by a graph from `trace`, by the root's formula, or by
//! `selection`. `sum` adds up the gradient of an input that is broadcast.

pub mod matrices;
mod run;
mod selection;
mod spec;
mod sum;
mod trace;
mod typed;

#[cfg(feature = "conformance")]
pub(crate) use run::stops_gradient;
