//! An op as data, the checks on a call of it, and the interface through which a back end runs it.

mod attr;
#[doc(hidden)]
mod backend;
#[doc(hidden)]
mod body;
mod context;
#[doc(hidden)]
pub(crate) mod derived;
#[doc(hidden)]
mod infer;
#[doc(hidden)]
mod launch;
pub mod law;
mod line;
mod memo;
#[doc(hidden)]
mod nest;
mod registry;
pub(crate) mod rows;
mod signature;
mod slots;
#[doc(hidden)]
pub(crate) mod spec;
mod table;
#[doc(hidden)]
pub(crate) mod trace;

pub use crate::dtype::order::Order;
pub use attr::{AttrValue, FromAttr};
pub use backend::{Accelerator, Backend, Keys, RowPlan, Which};
pub use body::{Bodies, Body, Finished, Io, Load, RowReader, Store, Term, load_mask, parameter, store_mask};
pub use context::Context;
pub use infer::{Arguments, Shapes, length_of};
pub use launch::Launch;
pub use line::{Line, LineForm, Lines};
pub use nest::LoopNest;
pub use registry::Registry;
pub use rows::{Position, Row, Ties};
pub use signature::{Attribute, Batching, Op, Parameter};
pub use table::TableReader;
pub use trace::TracedBody;

pub(crate) use body::{Items, MAX_LANES};
pub(crate) use launch::{Report, Target};
pub(crate) use line::{FOLD, SHORT_LINE, Sharing};
pub(crate) use memo::Memo;
pub(crate) use nest::{Operand, Packing};
pub(crate) use slots::Slots;
