//! Binds the built-in ops, as any other crate binds its own.

use pyo3::prelude::*;

/// Every built-in op, under the names of `tf.raw_ops`.
#[pymodule(gil_used = true)]
fn raw_ops(module: &Bound<'_, PyModule>) -> PyResult<()> {
    opsmith_python::bind(module, &opsmith::registry::built_in())
}
