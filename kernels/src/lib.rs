//! Dtypes, tensors, graphs, lanes, the registry, the back ends and the index ops of opsmith.
//!
//! Depend on `opsmith`, which re-exports what is public here. This crate's own paths carry no promise.
// With no device, nothing reads what a call hands to one.
#![cfg_attr(not(feature = "cuda"), expect(dead_code))]

// Expansions of `#[op]` name `::opsmith::__private`.
extern crate self as opsmith;

mod call;
#[cfg(feature = "conformance")]
pub mod conformance;
mod cpu;
pub mod cuda;
mod device;
pub mod dtype;
mod error;
#[doc(hidden)]
mod graph;
pub mod index;
pub mod lane;
mod op;
mod tensor;

pub use call::typed::AnyInt;
pub use call::{Call, Kernel, KernelQuery, Placeholder, Route};
pub use cpu::Large;
pub use device::{Cpu, Cuda, Device, Place};
pub use error::{Error, ErrorKind, Failure, Result, Status};
pub use lane::simd::Isa;
pub use op::{AttrValue, Attribute, Batching, Context, Op, Order, Parameter, Registry, Row, Ties, law};
pub use tensor::{
    AnyInput, AnyTensor, AnyView, AnyViewMut, Collect, Input, IntoShape, MAX_RANK, Output, Shape, Tensor, View,
    ViewMut, rank,
};

/// The index ops, for a registry.
pub static INDEX_OPS: &[&[&Op]] = index::TABLES;

/// What expansions of the macros, and the crates built on this one, name. It may change in any release.
#[doc(hidden)]
pub mod __private {
    pub use crate::call::compiled::{Special, carry_out, first, recording};
    pub use crate::call::transfer::assign;
    pub use crate::call::{Request, typed};
    pub use crate::cpu::choice::MOST_COLUMNS;
    pub use crate::cpu::{Item, run_large};
    #[cfg(feature = "cuda")]
    pub use crate::cuda::backend::{Constants, Cooperative, Job, Template, gpu};
    pub use crate::dtype::sealed::Stored;
    pub use crate::dtype::sets::types;
    pub use crate::dtype::value::Convert;
    pub use crate::dtype::{DType, Element};
    pub use crate::error::abandon::out_of_scratch;
    pub use crate::graph::{Array, Var, note_matrix, scratch};
    pub use crate::lane::checked::Verdict;
    pub use crate::lane::pairwise::{BLOCK, Pairwise, SHORT_SUM};
    pub use crate::lane::simd::{ScalarLane, parts, uninit_parts};
    pub use crate::lane::steps::{Step, Steps};
    pub use crate::lane::symbolic::{Long, Symbolic, read_row, write_row};
    pub use crate::op::spec::*;
    pub use crate::op::trace::COLUMNS_HELD;
    pub use crate::op::{
        Arguments, Bodies, Body, Finished, FromAttr, Io, Load, LoopNest, Op, Position, RowReader, Shapes, Store,
        load_mask, parameter, store_mask,
    };
    pub use crate::tensor::{DeviceMemory, Queue};
    pub use crate::{__for_conformance as for_conformance, __members as members};
    pub use crate::{
        AnyInt, AnyTensor, AnyView, AttrValue, Collect, Context, Cpu, Device, Input, Output, Place, Result, Row, Shape,
        Status, Tensor, dtype, lane, rank,
    };

    pub mod notation {
        pub use crate::lane::notation::*;
    }

    pub mod family {
        pub use crate::lane::family::*;
    }
}
