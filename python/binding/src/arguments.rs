//! Reads the arguments of a call, if they need no conversion.

use crate::{array, dtype};
use numpy::PyArrayDescr;
use opsmith::dtype::DType;
use opsmith::registry::{AttrValue, Attribute, Batching, Call, Op, Parameter};
use opsmith::{AnyInput, AnyTensor, Tensor};
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyFloat, PyInt, PyString};

/// Up to this many elements, handing the GIL over and waiting to get it back can cost more than the work.
const BRIEF: usize = 1024;

pub struct Arguments<'a> {
    op: &'static Op,
    inputs: Vec<AnyInput<'a>>,
    attrs: Vec<AttrValue<'a>>,
}

impl<'a> Arguments<'a> {
    /// `None` if any of them has to be converted first.
    pub fn read(
        op: &'static Op,
        inputs: &'a [Bound<'_, PyAny>],
        attrs: &'a [Bound<'_, PyAny>],
    ) -> PyResult<Option<Self>> {
        let mut read = Self { op, inputs: Vec::with_capacity(inputs.len()), attrs: Vec::with_capacity(attrs.len()) };
        for (parameter, object) in op.inputs().zip(inputs) {
            let Some(value) = input(parameter, object)? else { return Ok(None) };
            read.inputs.push(value);
        }
        for (attribute, object) in op.attributes().zip(attrs) {
            let Some(value) = attr(attribute, object)? else { return Ok(None) };
            read.attrs.push(value);
        }
        Ok(Some(read))
    }

    pub fn call(&self) -> Call<'_> {
        let call = self.inputs.iter().fold(self.op.call(), |call, input| call.input(*input.view()));
        self.op.attributes().zip(&self.attrs).fold(call, |call, (attribute, &value)| call.attr(attribute.name(), value))
    }

    /// Whether the call is sure to end soon.
    pub fn is_brief(&self) -> bool {
        // The product bounds what broadcasting can make of the inputs. An empty axis does not bound the outputs.
        let size = |shape: &[usize]| shape.iter().fold(1_usize, |size, &length| size.saturating_mul(length.max(1)));
        let total = match self.op.batching() {
            Batching::Sequence => self.call().infer().iter().flatten().map(|output| size(&output.shape)).max(),
            _ => self.inputs.iter().map(|input| size(input.view().shape())).reduce(usize::saturating_mul),
        };
        total.is_none_or(|total| total <= BRIEF)
    }

    /// The shape that the inputs' batches broadcast to. It is meant for a call in which an item failed.
    pub fn batch(&self) -> Vec<usize> {
        if self.op.batching() == Batching::Sequence {
            return self.call().infer().iter().flatten().take(1).map(|output| output.shape[0]).collect();
        }
        let mut reversed = Vec::new();
        for (parameter, input) in self.op.inputs().zip(&self.inputs).filter(|(parameter, _)| !parameter.is_host()) {
            let own = input.view().shape().iter().rev().skip(parameter.core_rank());
            reversed.resize(reversed.len().max(own.len()), 1);
            reversed.iter_mut().zip(own).for_each(|(length, &own)| *length = own.max(*length));
        }
        reversed.into_iter().rev().collect()
    }
}

fn input<'a>(parameter: Parameter, object: &'a Bound<'_, PyAny>) -> PyResult<Option<AnyInput<'a>>> {
    // An axis or a count has a dtype of its own, so a Python int needs no promotion.
    if object.is_exact_instance_of::<PyInt>()
        && parameter.type_name().is_none()
        && parameter.dtypes().contains(&DType::I64)
    {
        let scalar = object.extract::<i64>().ok().and_then(|int| Tensor::from_vec(vec![int], [0_usize; 0]).ok());
        return Ok(scalar.map(|scalar| AnyTensor::from(scalar).into()));
    }
    Ok(array::view(object)?.map(AnyInput::from))
}

fn attr<'a>(attribute: Attribute, object: &'a Bound<'_, PyAny>) -> PyResult<Option<AttrValue<'a>>> {
    Ok(if attribute.dtypes().is_some() {
        object.cast::<PyArrayDescr>().map_or(Ok(None), dtype::from_numpy)?.map(AttrValue::DType)
    } else if let Ok(switch) = object.cast::<PyBool>() {
        Some(switch.is_true().into())
    } else if object.is_instance_of::<PyInt>() {
        object.extract().ok().map(AttrValue::Int)
    } else if let Ok(number) = object.cast::<PyFloat>() {
        Some(number.value().into())
    } else {
        object.cast::<PyString>().ok().map(|text| text.to_str()).transpose()?.map(AttrValue::Str)
    })
}
