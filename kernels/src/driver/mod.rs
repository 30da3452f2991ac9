//! The loops around an op's body.
//!
//! [`Walk`] folds a call's shapes and strides into runs of items, and `shard` shares those between threads. Then
//! one of three drivers visits them: `lanes` a register at a time, `items` one at a time, or `axis` row by row.

pub mod axis;
#[doc(hidden)]
mod cursor;
#[doc(hidden)]
mod items;
#[doc(hidden)]
mod lanes;
mod shard;
mod slots;
mod transfer;
#[doc(hidden)]
mod walk;

pub use cursor::Io;
pub use items::{Item, each_item};
pub use lanes::{Body, Entry, Finished, Load, Store, load_mask, parameter, run_lanes, store_mask};
pub use transfer::Tape;
pub use walk::{Driver, Walk, by_rank};
pub(crate) use {slots::Slots, transfer::Packing, walk::Port, walk::ranked};
