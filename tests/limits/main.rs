//! Calls at the edges: of size, of memory, of aliasing, of patience, and of a body's good behaviour.

mod aliasing;
mod exhaustion;
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
mod float_mode;
mod growth;
mod integers;
mod ledger;
mod panics;
mod sample;
mod sizes;
mod stopping;
mod sums;
mod unwritten;
