//! The object through which the Python package runs an op.

use crate::arguments::Arguments;
use crate::{array, dtype, error, threads};
use numpy::PyArrayDescr;
use opsmith::registry::{Call, Op};
use opsmith::{AnyTensor, Context};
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
            let context = threads::context(py)?;
            py.detach(|| run(call.context(&context), with_status))
        };
        match outcome {
            Ok(outputs) => PyList::new(py, outputs.into_iter().map(array::Output)).map(Some),
            Err(why) if why.failure().is_some() => Err(error::of_item(py, &why, self.0, &arguments.batch()?)?),
            Err(why) => Err(error::to_python(py, &why)),
        }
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

#[inline(always)]
fn run(call: Call<'_>, with_status: bool) -> opsmith::Result<Vec<AnyTensor>> {
    if !with_status {
        return call.run();
    }
    let (mut outputs, statuses) = call.run_with_status()?;
    outputs.push(statuses);
    Ok(outputs)
}
