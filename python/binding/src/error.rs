//! Turns errors into the exceptions of `opsmith.errors`.

use opsmith::registry::Op;
use opsmith::{Error, ErrorKind};
use pyo3::prelude::*;

#[cold]
pub fn to_python(py: Python<'_>, error: &Error) -> PyErr {
    let name = match error.kind() {
        ErrorKind::InvalidArgument => "InvalidArgumentError",
        ErrorKind::ResourceExhausted => "ResourceExhaustedError",
        ErrorKind::Unavailable => "UnavailableError",
        ErrorKind::Unimplemented => "UnimplementedError",
        ErrorKind::Internal => "InternalError",
        _ => "OpError",
    };
    class(py, name).and_then(|class| class.call1((error.to_string(),))).map_or_else(|other| other, PyErr::from_value)
}

/// The exception for an item of `op` that failed in a batch of this shape.
#[cold]
pub fn of_item(py: Python<'_>, error: &Error, op: &'static Op, batch: &[usize]) -> PyResult<PyErr> {
    let on_matrices = op.inputs().chain(op.outputs()).any(|parameter| parameter.core_rank() > 0);
    let class = class(py, if on_matrices { "InvalidArgumentLinAlgError" } else { "InvalidArgumentError" })?;
    let message = error.to_string();
    let subject = message.rsplit_once(" at batch index ").map_or(&*message, |(subject, _)| subject);
    let index = py.import("numpy")?.call_method1("unravel_index", (error.batch_index(), batch))?;
    let status = error.failure().map(|failure| failure as u8);
    class.call_method1("_of_item", (subject, index, status)).map(PyErr::from_value)
}

fn class<'py>(py: Python<'py>, name: &str) -> PyResult<Bound<'py, PyAny>> {
    py.import("opsmith.errors")?.getattr(name)
}
