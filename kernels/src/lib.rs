//! Dtypes, tensors, graphs, lanes, the registry, the back ends and the index ops of opsmith.
//!
//! Depend on `opsmith`, which re-exports what is public here. This crate's own paths carry no promise.
// What devices and derivatives need of the other modules is in use only when all are built.
#![cfg_attr(not(all(feature = "cuda", feature = "opencl", feature = "gradients")), allow(dead_code, unused_imports))]

// Expansions of `#[op]` name `::opsmith::__private`.
extern crate self as opsmith;

mod call;
#[cfg(any(feature = "cuda", feature = "opencl"))]
#[doc(hidden)]
mod codegen;
#[cfg(feature = "conformance")]
pub mod conformance;
mod cpu;
pub mod cuda;
#[cfg(feature = "gradients")]
#[doc(hidden)]
mod derivative;
mod device;
pub mod dtype;
mod error;
#[doc(hidden)]
mod graph;
pub mod index;
pub mod lane;
mod op;
pub mod opencl;
mod tensor;

pub use call::typed::AnyInt;
pub use call::{Call, Kernel, KernelQuery, Placeholder, Route};
pub use cpu::Large;
pub use device::{Cpu, Cuda, Device, OpenCl, Place};
pub use error::{Error, ErrorKind, Failure, Result, Status};
pub use lane::simd::Isa;
pub use op::{AttrValue, Attribute, Batching, Context, Line, Lines, Op, Order, Parameter, Registry, Row, Ties, law};
pub use tensor::{
    AnyInput, AnyTensor, AnyView, AnyViewMut, Collect, Input, IntoShape, MAX_RANK, Output, Seed, Shape, Tensor, View,
    ViewMut, rank,
};

/// The index ops, for a registry.
pub static INDEX_OPS: &[&[&Op]] = index::TABLES;

/// What expansions of the macros, and the crates built on this one, name. It may change in any release.
#[doc(hidden)]
pub mod __private {
    pub use crate::call::backends::on_queue;
    pub use crate::call::compiled::{Special, carry_out, first, recording};
    pub use crate::call::transfer::assign;
    pub use crate::call::{Request, typed};
    #[cfg(feature = "cuda")]
    pub use crate::codegen::{Constants, Template};
    pub use crate::cpu::choice::MOST_COLUMNS;
    pub use crate::cpu::{Item, Shortcut, run_large, run_packed};
    #[cfg(feature = "cuda")]
    pub use crate::cuda::backend::{Cooperative, Job, gpu, may_go_through_host};
    #[cfg(feature = "gradients")]
    pub use crate::derivative::matrices;
    pub use crate::dtype::sealed::Stored;
    pub use crate::dtype::sets::types;
    pub use crate::dtype::value::{Convert, Value};
    pub use crate::dtype::{DType, Element};
    pub use crate::error::abandon::out_of_scratch;
    #[cfg(feature = "gradients")]
    pub use crate::graph::derivative::{gradient, jacobian};
    pub use crate::graph::{
        Array, Kept, Mode, Pass, Refusal, Var, attach, keep, note_matrix, refuse, scratch, wants_rules,
    };
    pub use crate::lane::checked::Verdict;
    pub use crate::lane::derivative::{has_rules, held, length_from};
    pub use crate::lane::pairwise::{BLOCK, Pairwise, SHORT_SUM};
    pub use crate::lane::simd::{ScalarLane, parts, uninit_parts};
    pub use crate::lane::steps::{Step, Steps};
    pub use crate::lane::symbolic::{Long, Symbolic, assign as assign_vars, read_row, vars, write_row};
    pub use crate::op::derived::FormulaCall;
    pub use crate::op::spec::*;
    pub use crate::op::trace::COLUMNS_HELD;
    pub use crate::op::{
        Arguments, Bodies, Body, Finished, FromAttr, Io, Line, Load, LoopNest, Op, Position, RowReader, Shapes, Store,
        TableReader, Term, length_of, load_mask, parameter, store_mask,
    };
    pub use crate::tensor::{DeviceMemory, Queue};
    pub use crate::{__for_conformance as for_conformance, __for_gradients as for_gradients, __members as members};
    pub use crate::{
        AnyInt, AnyTensor, AnyView, AttrValue, Collect, Context, Cpu, Device, Input, Output, Place, Result, Row, Seed,
        Shape, Status, Tensor, dtype, lane, rank,
    };

    #[cfg(feature = "opencl")]
    pub use opsmith_gpu::opencl;

    pub mod notation {
        pub use crate::lane::notation::*;
    }

    pub mod pool {
        pub use crate::lane::pool::*;
    }

    pub mod family {
        pub use crate::lane::family::*;
    }
}
