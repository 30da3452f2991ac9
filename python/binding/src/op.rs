//! The object through which the Python package runs an op.

use crate::arguments::Arguments;
use crate::device::{self, Queue, Strided};
use crate::signature::{Signature, describe};
use crate::{array, dtype, error, signals, threads, xla};
use numpy::PyArrayDescr;
use opsmith::dtype::DType;
use opsmith::registry::{Call, Op, Placeholder, Route};
use opsmith::{AnyTensor, Context, Error};
use pyo3::prelude::*;
use pyo3::types::{PyList, PyTuple};

static SERIAL: Context = Context::serial();

type Inferred<'py> = (Bound<'py, PyArrayDescr>, Vec<usize>);

/// Its methods take the inputs and the attributes in order, and give `None` if one of them has to be converted first.
#[pyclass(frozen, module = "opsmith")]
pub struct NativeOp(pub &'static Op);

#[pymethods]
impl NativeOp {
    /// The outputs, followed by the statuses if they are wanted.
    fn run<'py>(
        &self,
        inputs: &Bound<'py, PyTuple>,
        attrs: &Bound<'py, PyTuple>,
        #[pyo3(from_py_with = PyAnyMethods::is_truthy)] with_status: bool,
    ) -> PyResult<Option<Bound<'py, PyList>>> {
        let (py, arguments) = (inputs.py(), Arguments { op: self.0, inputs, attrs });
        let Some((call, is_brief)) = arguments.call()? else { return Ok(None) };
        let outcome = if is_brief {
            run(call.context(&SERIAL), with_status)
        } else {
            signals::detached(py, threads::attached(py)?, |context| run(call.context(context), with_status))?
        };
        let outputs = outcome.map_err(|why| exception(arguments, &why))?;
        let arrays = PyList::empty(py);
        for output in outputs {
            arrays.append(array::from_tensor(py, self.0.name(), output)?)?;
        }
        Ok(Some(arrays))
    }

    /// The same on a GPU, where the tensors and the outputs are `DeviceView`s of `queue`.
    fn launch<'py>(
        &self,
        queue: &Bound<'py, PyAny>,
        inputs: &Bound<'py, PyTuple>,
        attrs: &Bound<'py, PyTuple>,
        #[pyo3(from_py_with = PyAnyMethods::is_truthy)] with_status: bool,
        is_strict: bool,
    ) -> PyResult<Option<Vec<Bound<'py, PyAny>>>> {
        let (py, queue, arguments) = (inputs.py(), Queue::new(queue)?, Arguments { op: self.0, inputs, attrs });
        let refused = |why| exception(arguments, &why);
        let Some(call) = arguments.call_on(queue.device)? else { return Ok(None) };
        let mut wanted = call.infer().map_err(refused)?;
        if with_status {
            wanted.push(Placeholder::new(DType::U8, &arguments.batch()?).map_err(refused)?);
        }
        let outputs = wanted.into_iter().map(|output| queue.empty(self.0.name(), output));
        let outputs = outputs.collect::<PyResult<Vec<_>>>()?;
        let views = outputs.iter().map(|output| Strided::of(output, queue.device)?.view_mut().map_err(refused));
        let mut views = views.collect::<PyResult<Vec<_>>>()?;

        // The threads are for a call that goes through the host.
        let context = queue.direct(threads::attached(py)?.with_strict(is_strict))?;
        let Some(call) = arguments.call_on(queue.device)? else { return Ok(None) };
        let outcome = signals::detached(py, context, |context| match views.pop_if(|_| with_status) {
            Some(statuses) => call.context(context).run_into_with_status(&mut views, statuses),
            None => call.context(context).run_into(&mut views),
        })?;
        outcome.map(|()| Some(outputs)).map_err(refused)
    }

    /// Whether a kind of device has a kernel for the call, which is given on the host.
    fn is_direct(&self, kind: &str, inputs: &Bound<'_, PyTuple>, attrs: &Bound<'_, PyTuple>) -> PyResult<Option<bool>> {
        let arguments = Arguments { op: self.0, inputs, attrs };
        let Some((call, _)) = arguments.call()? else { return Ok(None) };
        let device = device::named(inputs.py(), kind, 0)?;
        call.route(device).map(|route| Some(route != Route::ThroughHost)).map_err(|why| exception(arguments, &why))
    }

    /// Its pull-back or its push-forward, with the signature of that.
    fn derived(&self, py: Python<'_>, is_pull_back: bool) -> PyResult<(Self, Signature)> {
        let derived = if is_pull_back { self.0.pull_back() } else { self.0.push_forward() };
        let op = derived.map_err(|why| error::to_python(py, &why))?;
        Ok((Self(op), describe(py, op)?))
    }

    /// Lets XLA call it by this name, and gives the handler for that.
    fn offer<'py>(&self, py: Python<'py>, name: String) -> PyResult<Bound<'py, PyAny>> {
        xla::offer(py, name, self.0)
    }

    /// The dtype and shape of each output.
    fn infer<'py>(
        &self,
        inputs: &Bound<'py, PyTuple>,
        attrs: &Bound<'py, PyTuple>,
    ) -> PyResult<Option<Vec<Inferred<'py>>>> {
        let (py, arguments) = (inputs.py(), Arguments { op: self.0, inputs, attrs });
        let Some((call, _)) = arguments.call()? else { return Ok(None) };
        let outputs = call.infer().map_err(|why| error::to_python(py, &why))?;
        let described =
            outputs.iter().map(|output| Ok((dtype::to_numpy(py, output.dtype)?.clone(), output.shape.to_vec())));
        described.collect::<PyResult<_>>().map(Some)
    }
}

#[cold]
fn exception(arguments: Arguments<'_, '_>, error: &Error) -> PyErr {
    let py = arguments.inputs.py();
    if error.failure().is_none() {
        return error::to_python(py, error);
    }
    arguments.batch().and_then(|batch| error::of_item(py, error, arguments.op, &batch)).unwrap_or_else(|other| other)
}

#[inline(always)]
fn run(call: Call<'_>, with_status: bool) -> opsmith::Result<Vec<AnyTensor>> {
    if !with_status {
        return call.run();
    }
    let (mut outputs, statuses) = call.run_with_status()?;
    outputs.push(statuses);
    Ok(outputs)
}
