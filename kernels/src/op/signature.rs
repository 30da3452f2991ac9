//! What a binding or a scheduler can learn about an op.

use super::AttrValue;
use super::spec::{Along, AttrKind, AttrSpec, Extent, Kind, Spec, TypeRef};
use crate::dtype::{DType, Element};
use std::fmt;

const COMPLEX_DTYPES: &[DType] = &crate::__members!(ComplexFloat => T => T::DTYPE);

/// An op's entry in a [`Registry`](super::Registry): its signature and its kernels.
pub struct Op(pub(crate) Spec);

impl fmt::Debug for Op {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Op({})", self.0.name)
    }
}

/// How an op divides its inputs into independent items.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Batching {
    /// An item is the last [`core_rank`](Parameter::core_rank) axes of each tensor, and the other axes broadcast.
    Broadcast,
    /// An item is a row along this axis.
    FixedAxis(i64),
    /// An item is a row along the axis that this input or attribute gives.
    NamedAxis(&'static str),
    /// There is no tensor input; an item is a position of the output.
    Sequence,
}

/// An input or output of an op.
#[derive(Clone, Copy)]
pub struct Parameter {
    spec: &'static Spec,
    name: &'static str,
    dtype: TypeRef,
    core: &'static [Extent],
    host: bool,
    is_total: bool,
}

/// An attribute of an op.
#[derive(Clone, Copy)]
pub struct Attribute {
    spec: &'static Spec,
    attr: &'static AttrSpec,
}

impl Op {
    /// Its name in the registry, which is TensorFlow's where there is one.
    pub fn name(&self) -> &'static str {
        self.0.name
    }

    /// Its documentation, in Markdown.
    pub fn doc(&self) -> &'static str {
        self.0.doc
    }

    /// Whether an item can fail by itself, so that statuses are worth asking for.
    pub fn is_fallible(&self) -> bool {
        self.0.fallible
    }

    /// How it divides its inputs into items.
    pub fn batching(&self) -> Batching {
        match self.0.kind {
            Kind::Element | Kind::Matrix => Batching::Broadcast,
            Kind::Sequence(_) => Batching::Sequence,
            Kind::Axis(Along::Fixed(axis)) => Batching::FixedAxis(axis),
            Kind::Axis(Along::Input(index)) => Batching::NamedAxis(self.0.inputs[index].name),
            Kind::Axis(Along::Attr(index)) => Batching::NamedAxis(self.0.attrs[index].name),
        }
    }

    /// Its inputs, in order.
    pub fn inputs(&'static self) -> impl ExactSizeIterator<Item = Parameter> + Clone {
        let spec = &self.0;
        spec.inputs.iter().map(move |it| Parameter {
            spec,
            name: it.name,
            dtype: it.dtype,
            core: it.core,
            host: it.is_host(),
            is_total: false,
        })
    }

    /// Its outputs, in order.
    pub fn outputs(&'static self) -> impl ExactSizeIterator<Item = Parameter> + Clone {
        let spec = &self.0;
        spec.outputs.iter().map(move |it| Parameter {
            spec,
            name: it.name,
            dtype: it.dtype,
            core: it.core,
            host: false,
            is_total: it.total.is_some() && spec.derivation.is_none(),
        })
    }

    /// Its attributes, in order.
    pub fn attributes(&'static self) -> impl ExactSizeIterator<Item = Attribute> + Clone {
        let spec = &self.0;
        spec.attrs.iter().map(move |attr| Attribute { spec, attr })
    }
}

impl Parameter {
    /// Its name.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// Whether it is a scalar that the host reads.
    pub fn is_host(&self) -> bool {
        self.host
    }

    /// Whether it is an output that all the items add up to, and so has none of the batch's axes.
    pub fn is_total(&self) -> bool {
        self.is_total
    }

    /// Whether the op's derivatives have a tangent and a gradient for it. A host argument that is `f64` whatever the
    /// op's dtype is a setting, and is held constant as attributes are.
    pub fn is_differentiable(&self) -> bool {
        self.spec.is_differentiable(self.dtype)
    }

    /// The number of axes of one item.
    pub fn core_rank(&self) -> usize {
        self.core.len()
    }

    /// Those axes as its spec writes them: a name such as `N`, or a number.
    pub fn core_shape(&self) -> impl ExactSizeIterator<Item = String> + use<> {
        let dims = self.spec.dims;
        self.core.iter().map(|extent| extent.written(dims))
    }

    /// The name of its type parameter. Arguments that share one must have the same dtype.
    pub fn type_name(&self) -> Option<&'static str> {
        if let TypeRef::Param(param) = self.dtype { Some(self.spec.types[param].name) } else { None }
    }

    /// The dtypes that it can have.
    pub fn dtypes(&self) -> &'static [DType] {
        match self.dtype {
            TypeRef::Param(param) => self.spec.types[param].allowed,
            TypeRef::Real => &const { crate::__members!(Float => T => T::DTYPE) },
            TypeRef::Complex => COMPLEX_DTYPES,
            TypeRef::Double => &[DType::F64],
            TypeRef::Bool => &[DType::Bool],
            TypeRef::Int => &const { crate::__members!(Index => T => T::DTYPE) },
        }
    }
}

impl Attribute {
    /// Its name.
    pub fn name(&self) -> &'static str {
        self.attr.name
    }

    /// Its value when none is given. Without one, it is required.
    pub fn default(&self) -> Option<AttrValue<'static>> {
        self.attr.default
    }

    /// A value of the kind that it takes: its default, if it has one.
    pub fn example(&self) -> AttrValue<'static> {
        self.attr.default.unwrap_or(self.attr.kind.example())
    }

    /// The dtypes that it can name, if it names one.
    pub fn dtypes(&self) -> Option<&'static [DType]> {
        match self.attr.kind {
            AttrKind::Type(param) => Some(self.spec.types[param].allowed),
            AttrKind::Complex => Some(COMPLEX_DTYPES),
            _ => None,
        }
    }
}

impl fmt::Debug for Parameter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Parameter({})", self.name)
    }
}

impl fmt::Debug for Attribute {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Attribute({})", self.name())
    }
}
