//! The object through which the Python package runs an op.

use crate::arguments::Arguments;
use crate::{array, dtype, error, threads};
use numpy::PyArrayDescr;
use opsmith::registry::{Call, Op};
use opsmith::{AnyTensor, Context};
use pyo3::prelude::*;
use pyo3::types::PyTuple;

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
        with_status: bool,
    ) -> PyResult<Option<Vec<Bound<'py, PyAny>>>> {
        let (py, inputs, attrs) = (inputs.py(), Vec::from_iter(inputs), Vec::from_iter(attrs));
        let Some(arguments) = Arguments::read(self.0, &inputs, &attrs)? else { return Ok(None) };
        let outcome = if arguments.is_brief() {
            run(arguments.call().context(&Context::serial()), with_status)
        } else {
            let context = threads::context(py)?;
            py.detach(|| run(arguments.call().context(&context), with_status))
        };
        let outputs = outcome.map_err(|why| error::to_python(py, &why, &arguments.batch()))?;
        outputs.into_iter().map(|output| array::from_tensor(py, output)).collect::<PyResult<_>>().map(Some)
    }

    /// The dtype and shape of each output.
    fn infer<'py>(
        &self,
        inputs: &Bound<'py, PyTuple>,
        attrs: &Bound<'py, PyTuple>,
    ) -> PyResult<Option<Vec<Inferred<'py>>>> {
        let (py, inputs, attrs) = (inputs.py(), Vec::from_iter(inputs), Vec::from_iter(attrs));
        let Some(arguments) = Arguments::read(self.0, &inputs, &attrs)? else { return Ok(None) };
        let outputs = arguments.call().infer().map_err(|why| error::to_python(py, &why, &[]))?;
        let described =
            outputs.iter().map(|output| Ok((dtype::to_numpy(py, output.dtype)?.clone(), output.shape.to_vec())));
        described.collect::<PyResult<_>>().map(Some)
    }
}

fn run(call: Call<'_>, with_status: bool) -> opsmith::Result<Vec<AnyTensor>> {
    if !with_status {
        return call.run();
    }
    let (mut outputs, statuses) = call.run_with_status()?;
    outputs.push(statuses.into());
    Ok(outputs)
}
