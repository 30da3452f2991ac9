//! Turns a [`Registry`] into a Python extension module.
//!
//! This crate runs ops on NumPy arrays that it can read as they are. The Python package `opsmith`, which every bound
//! module therefore depends on, does the rest: signatures, conversions, other array libraries and Dask.

mod arguments;
mod array;
mod dtype;
mod error;
mod op;
mod signature;
mod threads;

use opsmith::registry::Registry;
use pyo3::prelude::*;

/// Gives `module` one function for each op of `registry`. Call it from the module's `#[pymodule]` function.
///
/// `python -m opsmith.stubs MODULE` then prints the module's type stubs.
///
/// # Errors
/// If the Python package `opsmith` is not installed, or an op's name is not an identifier.
pub fn bind(module: &Bound<'_, PyModule>, registry: &Registry) -> PyResult<()> {
    let ops = registry.ops().map(|op| Ok((op::NativeOp(op), signature::describe(module.py(), op)?)));
    let ops = ops.collect::<PyResult<Vec<_>>>()?;
    module.setattr("_available_threads", wrap_pyfunction!(threads::available, module)?)?;
    module.py().import("opsmith._binding")?.call_method1("install", (module, ops))?;
    Ok(())
}
