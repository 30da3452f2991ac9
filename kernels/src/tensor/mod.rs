//! Tensors: typed or erased, owned or borrowed.

mod any;
mod bridge;
mod buffer;
pub(crate) mod dim;
mod interop;
mod layout;
mod owned;
#[doc(hidden)]
mod queue;
pub mod rank;
pub(crate) mod raw;
mod shape;
mod view;

pub use any::{AnyInput, AnyTensor, AnyView, AnyViewMut};
pub use bridge::{Collect, Input, Output, Seed};
pub use owned::Tensor;
pub use queue::{Access, DeviceMemory, Queue};
pub use shape::{IntoShape, MAX_RANK, Shape};
pub use view::{View, ViewMut};

pub(crate) use buffer::advise_huge_pages;
pub(crate) use layout::Layout;
