//! Describes an op as the dictionaries from which `opsmith._signature` is built.

use crate::dtype;
use opsmith::dtype::DType;
use opsmith::registry::{AttrValue, Attribute, Batching, Op, Parameter};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;

#[derive(IntoPyObject)]
pub struct Signature {
    name: &'static str,
    doc: &'static str,
    inputs: Vec<Operand>,
    attrs: Vec<Setting>,
    outputs: Vec<Operand>,
    is_fallible: bool,
    /// For an op along an axis: the axis, or the name of the argument that gives it.
    axis: Option<Axis>,
}

#[derive(IntoPyObject)]
enum Axis {
    Fixed(i64),
    Named(&'static str),
}

#[derive(IntoPyObject)]
struct Operand {
    name: &'static str,
    is_host: bool,
    is_differentiable: bool,
    is_total: bool,
    core_rank: usize,
    type_name: Option<&'static str>,
    dtypes: Vec<&'static str>,
}

#[derive(IntoPyObject)]
struct Setting {
    name: &'static str,
    is_required: bool,
    /// The default, or else some value of the right type.
    example: Py<PyAny>,
    dtypes: Vec<&'static str>,
}

pub fn describe(py: Python<'_>, op: &'static Op) -> PyResult<Signature> {
    Ok(Signature {
        name: op.name(),
        doc: op.doc(),
        inputs: op.inputs().map(operand).collect(),
        attrs: op.attributes().map(|attribute| setting(py, attribute)).collect::<PyResult<_>>()?,
        outputs: op.outputs().map(operand).collect(),
        is_fallible: op.is_fallible(),
        axis: match op.batching() {
            Batching::FixedAxis(axis) => Some(Axis::Fixed(axis)),
            Batching::NamedAxis(name) => Some(Axis::Named(name)),
            _ => None,
        },
    })
}

fn operand(parameter: Parameter) -> Operand {
    Operand {
        name: parameter.name(),
        is_host: parameter.is_host(),
        is_differentiable: parameter.is_differentiable(),
        is_total: parameter.is_total(),
        core_rank: parameter.core_rank(),
        type_name: parameter.type_name(),
        dtypes: names(parameter.dtypes()),
    }
}

fn setting(py: Python<'_>, attribute: Attribute) -> PyResult<Setting> {
    let example = match attribute.example() {
        AttrValue::Bool(value) => value.into_py_any(py),
        AttrValue::Int(value) => value.into_py_any(py),
        AttrValue::Float(value) => value.into_py_any(py),
        AttrValue::Str(value) => value.into_py_any(py),
        AttrValue::DType(value) => dtype::to_numpy(py, value)?.into_py_any(py),
        other => unreachable!("the binding is released with opsmith, and knows every kind of attribute: {other}"),
    }?;
    let dtypes = names(attribute.dtypes().unwrap_or_default());
    Ok(Setting { name: attribute.name(), is_required: attribute.default().is_none(), example, dtypes })
}

fn names(dtypes: &[DType]) -> Vec<&'static str> {
    dtypes.iter().map(|dtype| dtype.name()).collect()
}
