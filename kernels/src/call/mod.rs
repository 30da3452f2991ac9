//! The path of a call: check, infer, allocate, and run on the back end that has the tensors.

pub(crate) mod backends;
mod builder;
#[doc(hidden)]
pub(crate) mod compiled;
mod copies;
mod device;
#[doc(hidden)]
mod execute;
mod kernel;
mod terms;
mod totals;
pub(crate) mod transfer;
#[doc(hidden)]
pub mod typed;

pub use builder::{Call, Placeholder};
pub use compiled::Special;
pub use device::Route;
pub use execute::Request;
#[cfg(feature = "gradients")]
pub(crate) use execute::nothing;
pub use kernel::{Kernel, KernelQuery};
pub(crate) use terms::Terms;
