//! Reads the arguments of a call, if they need no conversion.

use crate::array::Readable;
use crate::device::Strided;
use crate::{dtype, error};
use numpy::PyArrayDescr;
use opsmith::dtype::DType;
use opsmith::registry::{AttrValue, Attribute, Batching, Call, Op, Parameter};
use opsmith::{AnyTensor, Device, Error, Tensor};
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyFloat, PyInt, PyString, PyTuple};

/// Up to this many elements, handing the GIL over and waiting to get it back can cost more than the work.
const BRIEF: usize = 1024;

/// An op's inputs and attributes, in order. Its methods give `None` if any of them has to be converted first.
#[derive(Clone, Copy)]
pub struct Arguments<'a, 'py> {
    pub op: &'static Op,
    pub inputs: &'a Bound<'py, PyTuple>,
    pub attrs: &'a Bound<'py, PyTuple>,
}

impl<'a> Arguments<'a, '_> {
    /// The call, and whether it is sure to end soon.
    #[inline(always)]
    pub fn call(self) -> PyResult<Option<(Call<'a>, bool)>> {
        let Some((call, input_bound)) = self.read(None)? else { return Ok(None) };
        let bound = if self.op.batching() == Batching::Sequence { self.sequence_length()? } else { input_bound };
        Ok(Some((call, bound <= BRIEF)))
    }

    /// The call on a GPU, whose tensors are `DeviceView`s.
    #[inline(never)]
    pub fn call_on(self, device: Device) -> PyResult<Option<Call<'a>>> {
        Ok(self.read(Some(device))?.map(|(call, _)| call))
    }

    /// The call, and about the most elements that an input on the host can be broadcast to.
    #[inline(always)]
    fn read(self, gpu: Option<Device>) -> PyResult<Option<(Call<'a>, usize)>> {
        let (mut call, mut items, mut largest_item, mut all_pairs) = (self.op.call(), 1_usize, 1, 1_usize);
        for (parameter, object) in self.op.inputs().zip(self.inputs.iter_borrowed()) {
            if let Some(count) = count(parameter, object) {
                let Ok(scalar) = Tensor::from_vec(vec![count], [0_usize; 0]) else { return Ok(None) };
                call = call.input(AnyTensor::from(scalar));
                continue;
            }
            if let Some(device) = gpu.filter(|_| !parameter.is_host()) {
                let Some(array) = Strided::read(&object, device)? else { return Ok(None) };
                let named = |why| Error::invalid(format_args!("{}: `{}`: {why}", self.op.name(), parameter.name()));
                call = call.input(array.view().map_err(|why| error::to_python(object.py(), &named(why)))?);
                continue;
            }
            let Some(array) = Readable::new(object)? else { return Ok(None) };
            // An empty axis does not bound the outputs.
            let size = |axes: &[usize]| axes.iter().fold(1_usize, |size, &length| size.saturating_mul(length.max(1)));
            let (batch, item) = array.shape().split_at(array.shape().len().saturating_sub(parameter.core_rank()));
            (items, largest_item) = (items.saturating_mul(size(batch)), size(item).max(largest_item));
            all_pairs = all_pairs.saturating_mul(size(array.shape()));
            let Ok(view) = array.view() else { return Ok(None) };
            call = call.input(view);
        }
        for (attribute, object) in self.op.attributes().zip(self.attrs.iter_borrowed()) {
            let Some(value) = attr(attribute, object)? else { return Ok(None) };
            call = call.attr(attribute.name(), value);
        }
        // An outer product has far more elements than either input.
        Ok(Some((call, items.saturating_mul(largest_item).max(all_pairs / 64))))
    }

    /// It is 0 if the call is not valid.
    #[inline(never)]
    fn sequence_length(self) -> PyResult<usize> {
        Ok(self.read(None)?.and_then(|(call, _)| call.infer().ok()).map_or(0, |outputs| outputs[0].shape[0]))
    }

    /// The shape that the inputs' batches broadcast to. It is meant for a call that is valid.
    pub fn batch(self) -> PyResult<Vec<usize>> {
        if self.op.batching() == Batching::Sequence {
            return Ok(vec![self.sequence_length()?]);
        }
        let mut reversed = Vec::new();
        for (parameter, array) in self.op.inputs().zip(self.inputs).filter(|(parameter, _)| !parameter.is_host()) {
            let shape: Vec<usize> = array.getattr("shape")?.extract()?;
            let own = shape.into_iter().rev().skip(parameter.core_rank());
            reversed.resize(reversed.len().max(own.len()), 1);
            reversed.iter_mut().zip(own).filter(|(_, own)| *own != 1).for_each(|(length, own)| *length = own);
        }
        Ok(reversed.into_iter().rev().collect())
    }
}

/// An axis or a count has a dtype of its own, so a Python int needs no promotion.
#[inline(always)]
fn count(parameter: Parameter, object: Borrowed<'_, '_, PyAny>) -> Option<i64> {
    let is_count = parameter.is_host() && parameter.type_name().is_none() && parameter.dtypes().contains(&DType::I64);
    if is_count && object.is_exact_instance_of::<PyInt>() { object.extract().ok() } else { None }
}

#[inline(always)]
fn attr<'a>(attribute: Attribute, object: Borrowed<'a, '_, PyAny>) -> PyResult<Option<AttrValue<'a>>> {
    Ok(if attribute.dtypes().is_some() {
        object.cast::<PyArrayDescr>().map_or(Ok(None), |found| dtype::from_numpy(&found))?.map(AttrValue::DType)
    } else if let Ok(switch) = object.cast::<PyBool>() {
        Some(switch.is_true().into())
    } else if object.is_instance_of::<PyInt>() {
        object.extract().ok().map(AttrValue::Int)
    } else if object.is_instance_of::<PyFloat>() {
        Some(AttrValue::Float(object.extract()?))
    } else if object.is_instance_of::<PyString>() {
        object.extract().ok().map(AttrValue::Str)
    } else {
        None
    })
}
