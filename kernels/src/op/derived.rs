//! How a derived op stands to the op that it differentiates, its *parent*, and to the first of those, its *root*.
//!
//! Its inputs are its parent's and then the *seeds*, which are tangents or cotangents. Its attributes start with its
//! parent's. Each of its slots has the shape of one of the root's.

use super::spec::{Spec, TypeRef};
use super::{Arguments, AttrValue, Context, Launch, Shapes};
use crate::device::Device;
use crate::dtype::DType;
use crate::error::Result;
use crate::graph::{Mode, Pass};
use crate::tensor::{AnyView, AnyViewMut, Shape};

pub struct Derivation {
    pub(crate) parent: &'static Spec,
    pub(crate) mode: Mode,
    /// For each slot, the parent's slot that it is, or that it is the tangent, cotangent or gradient of.
    pub(crate) origins: Vec<usize>,
    pub(crate) run: fn(&Launch<'_>) -> Result<()>,
}

/// Works out a derivative by calls of other ops.
pub type Formula = fn(&mut FormulaCall<'_, '_>) -> Result<()>;

/// Each tensor has the axes of the batch, some of which may broadcast, and then those of a matrix.
pub struct FormulaCall<'a, 'v> {
    pub context: &'a Context,
    pub device: Device,
    /// That in which the root computes its results.
    pub dtype: DType,
    /// From the root's derivative on.
    pub passes: &'a [Pass],
    /// `None` for a seed that is zero.
    pub inputs: Vec<Option<AnyView<'a>>>,
    /// `None` for one that is not wanted.
    pub outputs: Vec<Option<AnyViewMut<'v>>>,
    pub root: Arguments<'a>,
    /// How many inputs the root has.
    pub root_inputs: usize,
}

impl Spec {
    pub(crate) fn is_differentiable(&self, dtype: TypeRef) -> bool {
        match dtype {
            TypeRef::Param(0) => self.types[0].allowed.iter().any(|dtype| dtype.is_inexact()),
            _ => matches!(dtype, TypeRef::Real | TypeRef::Complex),
        }
    }

    pub(crate) fn root(&self) -> &Self {
        self.derivation.map_or(self, |derivation| derivation.parent.root())
    }

    pub(crate) fn root_slot(&self, slot: usize) -> usize {
        self.derivation.map_or(slot, |derivation| derivation.parent.root_slot(derivation.origins[slot]))
    }

    /// False for an output that was not asked for, and for all that derives from one.
    pub(crate) fn has(&self, slot: usize, attrs: &[AttrValue<'_>]) -> bool {
        slot.checked_sub(self.inputs.len()).is_none_or(|output| self.outputs[output].is_wanted(attrs))
            && self.derivation.is_none_or(|derivation| derivation.parent.has(derivation.origins[slot], attrs))
    }
}

impl Arguments<'_> {
    /// Those that the root gets.
    pub(crate) fn of_root(self) -> Self {
        let spec = self.spec.root();
        Self { spec, inputs: &self.inputs[..spec.inputs.len()], attrs: &self.attrs[..spec.attrs.len()] }
    }

    /// The value of the attribute with this name.
    pub fn named<A: for<'a> super::FromAttr<'a>>(&self, name: &str) -> A {
        self.attr(self.spec.attrs.iter().position(|attr| attr.name == name).expect("the spec has it"))
    }

    /// Whether it is a seed with the shape `[0]`, which stands for zeros.
    pub(crate) fn is_absent(&self, slot: usize) -> bool {
        slot >= self.spec.root().inputs.len() && self.shape(slot) == [0]
    }

    pub(crate) fn derived_shape(&self, shapes: &Shapes, slot: usize) -> Shape {
        let (root, like) = (self.of_root(), self.spec.root_slot(slot));
        match like.checked_sub(root.inputs.len()) {
            _ if !self.spec.has(slot, self.attrs) => Shape::from_fn(1, |_| 0),
            Some(output) => root.output_shape(shapes, output),
            None => root.inputs[like].view().raw().layout.shape,
        }
    }
}
