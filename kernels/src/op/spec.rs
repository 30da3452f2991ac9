//! The tables that `#[op]` emits.

use super::derived::{Derivation, Formula};
use super::law::{Grid, Trial};
use super::trace::COLUMNS_HELD;
use super::{Arguments, AttrValue, LoopNest, Op, Shapes};
use crate::dtype::DType;
use crate::error::Result;
use crate::tensor::{AnyTensor, AnyView};
use std::any::Any;
use std::panic::RefUnwindSafe;

/// The most inputs and outputs that an op has together.
pub const MAX_OPERANDS: usize = 16;
pub const MAX_DIMS: usize = 8;
pub const MAX_TYPES: usize = 4;

pub struct Spec {
    pub name: &'static str,
    pub doc: &'static str,
    pub kind: Kind,
    pub inputs: &'static [InputSpec],
    pub attrs: &'static [AttrSpec],
    pub outputs: &'static [OutputSpec],
    pub dims: &'static [&'static str],
    /// Kernels are instantiated for the first. The others are index types, converted on the way in and out.
    pub types: &'static [TypeSpec],
    /// The lowest and highest rank of the tensor inputs.
    pub ranks: (usize, usize),
    pub labels: &'static [&'static str],
    pub fallible: bool,
    /// Whether some output has a [`Total`].
    pub has_totals: bool,
    /// Whether the body of an axis op computes with the elements of its rows. Otherwise it gives a plan.
    pub has_lines: bool,
    /// Whether its body may be traced, and so run on any device.
    pub is_portable: bool,
    /// Kernels that were written for one kind of device, each of a type that its back end knows.
    pub native: &'static [&'static (dyn Any + Sync + RefUnwindSafe)],
    /// The arithmetic of one item, from the named dimensions.
    pub cost: fn(&[u128; MAX_DIMS]) -> u128,
    /// A bit for each dimension that the body only sweeps along.
    pub long_dims: u32,
    /// A dimension whose positions do not depend on each other.
    pub independent: Option<usize>,
    /// Whether the body gets one of those positions at a time.
    pub takes_each: bool,
    /// Whether the body sees numbers that are not lanes, which a trace then holds as constants.
    pub has_plain_values: bool,
    pub infer: fn(&Arguments<'_>, &mut Shapes) -> Result<&'static Instance>,
    pub instances: &'static [Instance],
    pub law: Option<fn(&Trial) -> bool>,
    /// Whether even the CPU runs its graph, since the body takes derivatives.
    pub is_interpreted: bool,
    /// Takes its derivatives from calls of other ops, where there is no graph.
    pub formula: Option<Formula>,
    /// What it is a derivative of.
    pub derivation: Option<&'static Derivation>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// One number per item; inputs broadcast.
    Element,
    /// One number per position of a vector whose length is this dimension.
    Sequence(usize),
    /// Vectors and matrices in the last axes; batches broadcast.
    Matrix,
    /// Rows along one axis. Batches are equal, unless the body has lines.
    Axis(Along),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Along {
    Fixed(i64),
    /// The axis is the value of this host input.
    Input(usize),
    /// The axis is the value of this attribute.
    Attr(usize),
}

#[derive(Clone, Copy)]
pub struct InputSpec {
    pub name: &'static str,
    pub dtype: TypeRef,
    pub core: &'static [Extent],
    pub role: Role,
    /// The attribute that makes it stand for its conjugate transpose.
    pub adjoint_if: Option<usize>,
    /// Whether one triangle stands for a Hermitian matrix, whose gradient is Hermitian too.
    pub is_hermitian: bool,
    /// Whether the body reads it by index, along the first axis of its core.
    pub is_table: bool,
    pub sample: Option<fn(Grid) -> Grid>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Tensor,
    /// A tensor that `#[once]` statements read.
    Shared,
    Host,
    /// A host scalar that may also have shape `[1]`.
    HostOrVector,
}

#[derive(Clone, Copy)]
pub struct OutputSpec {
    pub name: &'static str,
    pub dtype: TypeRef,
    pub core: &'static [Extent],
    /// The attribute that asks for it.
    pub wanted_if: Option<usize>,
    pub total: Option<Total>,
}

/// How the items of a batch add up to one output. Only a derivative's has any of the batch's axes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Total {
    /// Each gives a term of the whole.
    Sum,
    /// Each adds to the entries of a table that it names.
    Scatter,
}

#[derive(Clone, Copy)]
pub struct AttrSpec {
    pub name: &'static str,
    pub default: Option<AttrValue<'static>>,
    pub kind: AttrKind,
    pub examples: &'static [AttrValue<'static>],
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum AttrKind {
    Bool,
    Int,
    Count,
    Float,
    Str,
    /// It names the dtype of this type parameter.
    Type(usize),
    /// It must name the complex dtype of the first parameter. The typed form leaves it unset, as some other value.
    Complex,
}

pub struct TypeSpec {
    pub name: &'static str,
    pub allowed: &'static [DType],
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TypeRef {
    Param(usize),
    /// The real part of the first parameter.
    Real,
    /// The complex dtype of the first parameter's precision.
    Complex,
    /// `f64`, whatever the parameters are.
    Double,
    Bool,
    /// Any index dtype as an input, and `i64` as an output.
    Int,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Extent {
    Named(usize),
    Fixed(usize),
}

pub type KernelFn = fn(&mut LoopNest<'_>) -> Result<()>;
pub type TypedFn = fn(&[AnyView<'_>], &[AttrValue<'_>]) -> Result<Vec<AnyTensor>>;

/// An op for one dtype.
pub struct Instance {
    pub dtype: DType,
    /// Derives dimensions, and runs the spec's own checks.
    pub rules: fn(&Arguments<'_>, &mut Shapes) -> Result<()>,
    /// One for each rank if the body sees its rank, and otherwise one for all. An op with no body has none.
    pub bodies: &'static [Compiled],
    /// Calls the spec's `large` or `run` function on each item.
    pub large: Option<KernelFn>,
    /// Calls the typed form, so that tests can compare it with the registry.
    pub typed: Option<TypedFn>,
}

/// The ways into a body.
#[derive(Clone, Copy)]
pub struct Compiled {
    pub(crate) on_cpu: KernelFn,
    /// It hands the body to the launch's back end. It is built only where one could take it.
    pub(crate) traced: Option<KernelFn>,
}

pub const fn limit(steps: u32) -> AttrValue<'static> {
    AttrValue::Int(steps as i64)
}

/// Evaluates a derived argument a second time.
#[inline]
pub fn again<T>(derive: impl FnOnce() -> Result<T>) -> T {
    derive().expect("inference derived it from the same arguments")
}

impl Spec {
    /// # Safety
    /// `#[op]` wrote it. The back ends trust its inference, and its kernels to fit its tables.
    #[expect(unsafe_code)]
    pub const unsafe fn into_op(self) -> Op {
        Op(self)
    }

    /// The dimension of which a graph takes one position at a time.
    pub(crate) fn spread(&self, dims: &[usize]) -> Option<usize> {
        self.independent.filter(|&dim| self.takes_each || dims[dim] > COLUMNS_HELD)
    }

    /// The extents of a slot's items.
    pub(crate) fn core(&self, slot: usize) -> &'static [Extent] {
        self.inputs.get(slot).map_or_else(|| self.outputs[slot - self.inputs.len()].core, |input| input.core)
    }

    /// That of an output's slot.
    #[inline]
    pub(crate) fn total(&self, slot: usize) -> Option<Total> {
        self.outputs[slot.checked_sub(self.inputs.len())?].total
    }

    /// Whether items reach a slot by index.
    #[inline]
    pub(crate) fn is_table(&self, slot: usize) -> bool {
        self.inputs.get(slot).map_or_else(|| self.total(slot) == Some(Total::Scatter), |input| input.is_table)
    }

    pub(crate) fn is_long(&self, dim: usize) -> bool {
        self.long_dims >> dim & 1 == 1
    }
}

impl Extent {
    pub(crate) fn written(self, dims: &[&str]) -> String {
        match self {
            Self::Named(dim) => dims[dim].to_owned(),
            Self::Fixed(length) => length.to_string(),
        }
    }
}

impl InputSpec {
    #[inline]
    pub(crate) fn is_host(&self) -> bool {
        matches!(self.role, Role::Host | Role::HostOrVector)
    }

    #[inline]
    pub(crate) fn is_adjoint(&self, attrs: &[AttrValue<'_>]) -> bool {
        self.adjoint_if.is_some_and(|attr| attrs[attr] == AttrValue::Bool(true))
    }
}

impl OutputSpec {
    #[inline]
    pub(crate) fn is_wanted(&self, attrs: &[AttrValue<'_>]) -> bool {
        self.wanted_if.is_none_or(|attr| attrs[attr] == AttrValue::Bool(true))
    }
}
