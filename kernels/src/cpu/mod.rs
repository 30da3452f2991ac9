//! The CPU: the loops around an op's compiled body.
//!
//! `shard` shares a loop nest between threads. They visit it a register at a time (`cursor`), one item at a time
//! (`items`), several at a time (`shortcut`), or row by row (`axis`, `lines`). `tables` and `totals` serve what
//! all items read or add to. `choice` picks among the compiled copies of a body.

mod axis;
#[doc(hidden)]
pub(crate) mod choice;
mod cursor;
mod entry;
#[cfg(feature = "gradients")]
pub(crate) mod interpreter;
#[doc(hidden)]
mod items;
mod lines;
mod shard;
mod shortcut;
mod tables;
mod totals;
mod transfer;

pub use axis::CpuPlan;
pub use items::{Item, Large, run_large};
pub use shortcut::{Shortcut, run_packed};
