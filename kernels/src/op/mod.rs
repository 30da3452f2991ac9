//! An op as data, and the path of a call through it: check, infer, allocate, run.

pub(crate) mod abandon;
mod attr;
mod call;
mod device;
#[doc(hidden)]
mod execute;
#[doc(hidden)]
mod infer;
mod registry;
mod signature;
#[doc(hidden)]
pub(crate) mod spec;
#[doc(hidden)]
pub mod typed;

pub use attr::AttrValue;
pub use call::{Call, Placeholder};
pub use device::Route;
pub use registry::{Kernel, KernelQuery, Registry};
pub use signature::{Attribute, Batching, Op, Parameter};

pub use attr::FromAttr;
pub(crate) use execute::Target;
pub use execute::{Launch, Request, Special};
pub use infer::{Arguments, Shapes};
