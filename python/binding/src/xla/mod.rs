//! Runs ops inside JAX's compiled programs, as foreign functions of XLA. Nothing here takes the GIL.
//!
//! `opsmith._jax.lowering` writes the attributes that say what to run:
//!
//! | Attribute | Holds |
//! |---|---|
//! | `op` | The name under which the op was offered |
//! | `attr.<name>` | Each attribute of the op. A dtype goes by its name |
//! | `dtype.<name>`, `bytes.<name>` | Each host argument that is known in advance, and so is not an operand |
//! | `is_strict` | Only on a GPU: whether the call may not go through the host |
#![expect(unsafe_code)]

mod frame;

use crate::{device, threads};
use frame::Frame;
use opsmith::__private::assign;
use opsmith::dtype::DType;
use opsmith::registry::{AttrValue, Op};
use opsmith::{AnyTensor, AnyView, Context, Device, Error, Result};
use pyo3::prelude::*;
use std::collections::BTreeMap;
use std::sync::{PoisonError, RwLock};

/// A compiled program may be cached on disk, so it cannot hold an op's address.
static OFFERED: RwLock<BTreeMap<String, &'static Op>> = RwLock::new(BTreeMap::new());

/// Lets programs call `op` by this name, and gives the handler for them in a capsule.
pub fn offer<'py>(py: Python<'py>, name: String, op: &'static Op) -> PyResult<Bound<'py, PyAny>> {
    OFFERED.write().unwrap_or_else(PoisonError::into_inner).insert(name, op);
    // SAFETY: the function lasts as long as the process, and the call gives a new reference or sets an error.
    unsafe { Bound::from_owned_ptr_or_err(py, pyo3::ffi::PyCapsule_New(frame::handler as _, std::ptr::null(), None)) }
}

fn run(frame: &Frame) -> Result<()> {
    let lacks = |name: &str| Error::invalid(format_args!("the call from XLA has no valid `{name}`"));
    let text = |name: &str| if let Some(AttrValue::Str(text)) = frame.value(name) { Some(text) } else { None };
    let dtype = |name: &str| text(name).and_then(DType::from_name);
    let offered = |name| OFFERED.read().unwrap_or_else(PoisonError::into_inner).get(name).copied();
    let op = text("op").and_then(offered).ok_or_else(|| lacks("op"))?;

    let (mut context, mut place) = (threads::context()?, Device::Cpu);
    if let Some(AttrValue::Bool(is_strict)) = frame.value("is_strict") {
        let (ordinal, stream) = frame.gpu()?;
        place = Device::Cuda(ordinal);
        context = device::on_stream(context.with_strict(is_strict), place, Some(stream))?.0;
    }
    // SAFETY: the attribute says where the call runs, and the context has XLA's stream.
    let (mut operands, results) = unsafe { (frame.operands(place), frame.results(place)) };

    let mut call = op.call().context(&context);
    for input in op.inputs() {
        let name = input.name();
        let known = input.is_host().then(|| dtype(&format!("dtype.{name}"))).flatten();
        let view = match known {
            Some(dtype) => frame.scalar(&format!("bytes.{name}"), dtype),
            None => operands.next().transpose()?,
        };
        let view = view.ok_or_else(|| lacks(name))?;
        let is_misplaced = input.is_host() && view.device() != Device::Cpu;
        call = if is_misplaced { call.input(on_host(&view, &context)?) } else { call.input(view) };
    }
    for attribute in op.attributes() {
        let name = format!("attr.{}", attribute.name());
        let value = if attribute.dtypes().is_some() { dtype(&name).map(AttrValue::DType) } else { frame.value(&name) };
        call = call.attr(attribute.name(), value.ok_or_else(|| lacks(&name))?);
    }
    let mut results = results.collect::<Result<Vec<_>>>()?;
    match results.pop_if(|_| op.is_fallible()) {
        Some(statuses) => call.run_into_with_status(&mut results, statuses),
        None => call.run_into(&mut results),
    }
}

fn on_host(view: &AnyView<'_>, context: &Context) -> Result<AnyTensor> {
    let mut copy = AnyTensor::zeros(view.dtype(), view.shape())?;
    assign(&mut copy.view_mut(), view, context).map(|()| copy)
}
