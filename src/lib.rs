#![doc = include_str!("../README.md")]

pub use opsmith_kernels::index::*;
pub use opsmith_kernels::{
    AnyInput, AnyInt, AnyTensor, AnyView, AnyViewMut, Collect, Context, Cpu, Cuda, Device, Error, ErrorKind, Failure,
    Input, IntoShape, Isa, MAX_RANK, OpenCl, Output, Place, Result, Seed, Shape, Status, Tensor, View, ViewMut, cuda,
    dtype, law, opencl, rank,
};
pub use opsmith_macros::{helper as lanewise, op};

#[cfg(feature = "conformance")]
pub use opsmith_kernels::conformance;
#[cfg(feature = "mat")]
pub use opsmith_linalg::ops as linalg;

pub mod body;

/// Ops by name, called on tensors whose dtype is known only at run time.
pub mod registry {
    pub use opsmith_kernels::{
        AttrValue, Attribute, Batching, Call, Kernel, KernelQuery, Op, Parameter, Placeholder, Registry, Route,
    };

    /// A registry of every op that opsmith ships with the enabled features.
    pub fn built_in() -> Registry {
        let tables = opsmith_kernels::INDEX_OPS.iter().copied();
        #[cfg(feature = "mat")]
        let tables = tables.chain(opsmith_linalg::MATRIX_OPS.iter().copied());
        Registry::new().with(&Vec::from_iter(tables).concat()).expect("our ops have distinct names")
    }
}

/// What expansions of the macros name. It may change in any release.
#[doc(hidden)]
pub mod __private {
    pub use crate::body::mark::Marked;
    #[cfg(not(feature = "mat"))]
    pub use opsmith_kernels::__private::*;
    #[cfg(feature = "mat")]
    pub use opsmith_linalg::__private::*;
}

/// Runs the manual's examples.
#[cfg(doctest)]
mod manual {
    #[doc = include_str!("../docs/forms.md")]
    mod forms {}
    #[doc = include_str!("../docs/gpu.md")]
    mod gpu {}
    #[doc = include_str!("../docs/gradients.md")]
    mod gradients {}
    #[doc = include_str!("../docs/opencl.md")]
    mod opencl {}
    #[doc = include_str!("../docs/using-ops.md")]
    mod using_ops {}
    #[doc = include_str!("../docs/spec.md")]
    mod spec {}
}
