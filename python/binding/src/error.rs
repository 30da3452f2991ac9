//! Turns errors into the exceptions of `opsmith.errors`.

use opsmith::{Error, ErrorKind};
use pyo3::prelude::*;

/// `batch` is the shape in which a failed item is located.
#[cold]
pub fn to_python(py: Python<'_>, error: &Error, batch: &[usize]) -> PyErr {
    let message = error.to_string();
    let exception = py.import("opsmith.errors").and_then(|errors| match (error.kind(), error.batch_index()) {
        (_, Some(flat)) => {
            let index = py.import("numpy")?.call_method1("unravel_index", (flat, batch))?;
            let subject = message.rsplit_once(" at batch index ").map_or(&*message, |(subject, _)| subject);
            let status = error.failure().map(|failure| failure as u8);
            errors.getattr("InvalidArgumentError")?.call_method1("_of_item", (subject, index, status))
        }
        (ErrorKind::InvalidArgument, _) => errors.call_method1("InvalidArgumentError", (message,)),
        (ErrorKind::ResourceExhausted, _) => errors.call_method1("ResourceExhaustedError", (message,)),
        _ => errors.call_method1("OpError", (message,)),
    });
    exception.map_or_else(|failure| failure, PyErr::from_value)
}
