//! The default floating-point mode, for what the Python package has NumPy compute around an op.

use opsmith_float_mode::DefaultMode;
use pyo3::prelude::*;

/// Whether this thread keeps subnormals, rounds to nearest and has no traps.
#[pyfunction]
pub fn is_default() -> bool {
    DefaultMode::holds()
}

/// Calls `function` with no arguments, and gives the thread its own mode back.
#[pyfunction]
pub fn call_in_default<'py>(function: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
    let _mode = DefaultMode::enter();
    function.call0()
}
