//! Dtypes, tensors, lanes, the registry, the drivers and the index ops of opsmith.
//!
//! Depend on `opsmith`, which re-exports what is public here. This crate's own paths carry no promise.

// Expansions of `#[op]` name `::opsmith::__private`.
extern crate self as opsmith;

#[cfg(feature = "conformance")]
pub mod conformance;
mod context;
pub mod cuda;
mod device;
mod driver;
pub mod dtype;
mod error;
pub mod index;
pub mod lane;
pub mod law;
mod op;
mod status;
mod tensor;

pub use context::Context;
pub use device::{Cpu, Cuda, Device, Place};
pub use driver::axis::{Order, Row, Ties};
pub use error::{Error, ErrorKind, Result};
pub use lane::simd::Isa;
pub use op::typed::AnyInt;
pub use op::{AttrValue, Attribute, Batching, Call, Kernel, KernelQuery, Op, Parameter, Placeholder, Registry, Route};
pub use status::{Failure, Status};
pub use tensor::{
    AnyInput, AnyTensor, AnyView, AnyViewMut, Collect, Input, IntoShape, MAX_RANK, Output, Shape, Tensor, View,
    ViewMut, rank,
};

/// The index ops, for a registry.
pub static INDEX_OPS: &[&Op] = index::TABLE;

/// What expansions of the macros, and the crates built on this one, name. It may change in any release.
#[doc(hidden)]
pub mod __private {
    pub use crate::__members as members;
    pub use crate::cuda::job::{Constants, Job, Template};
    pub use crate::cuda::trace::reduce::plan_on_device;
    pub use crate::cuda::trace::{Outline, Symbolic, Trail, run_traced};
    pub use crate::cuda::transfer::assign;
    pub use crate::driver::axis::{Position, carry_out};
    pub use crate::driver::{
        Body, Driver, Entry, Finished, Io, Item, Load, Store, Tape, Walk, by_rank, each_item, load_mask, parameter,
        run_lanes, store_mask,
    };
    pub use crate::dtype::sealed::Stored;
    pub use crate::dtype::sets::types;
    pub use crate::dtype::value::Convert;
    pub use crate::dtype::{DType, Element};
    pub use crate::lane::checked::Verdict;
    pub use crate::lane::dim::Long;
    pub use crate::lane::pairwise::{BLOCK, Pairwise, SHORT_SUM};
    pub use crate::lane::simd::{ScalarLane, parts, uninit_parts};
    pub use crate::lane::steps::{Step, Steps};
    pub use crate::op::abandon::out_of_scratch;
    pub use crate::op::spec::*;
    pub use crate::op::{Arguments, FromAttr, Launch, Op, Request, Shapes, Special, typed};
    pub use crate::{
        AnyInt, AnyTensor, AnyView, AttrValue, Collect, Context, Cpu, Device, Input, Output, Place, Result, Row, Shape,
        Status, Tensor, dtype, lane, rank,
    };

    pub use opsmith_gpu as gpu;

    pub mod notation {
        pub use crate::lane::notation::*;
    }

    pub mod family {
        pub use crate::lane::family::*;
    }
}
