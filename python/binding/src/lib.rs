//! Turns a [`Registry`] into a Python extension module.
//!
//! This crate runs ops on NumPy arrays that it can read as they are, on arrays on a GPU, and for XLA. The Python
//! package `opsmith`, which every bound module therefore depends on, does the rest: signatures, conversions, other
//! array libraries and Dask.

mod arguments;
mod array;
mod device;
mod dlpack;
mod dtype;
mod error;
mod float_mode;
mod op;
mod signals;
mod signature;
mod stream;
mod threads;
mod xla;

use opsmith::registry::Registry;
use pyo3::prelude::*;

/// What [`module!`] names. It may change in any release.
#[doc(hidden)]
pub mod __private {
    pub use opsmith::registry::Registry;
    pub use pyo3;
}

/// Declares an extension module, with a function for each of these ops. Its name must be that of the library.
///
/// ```ignore
/// opsmith_python::module! {
///     /// The module's docstring.
///     my_ops: Softplus, Mahalanobis
/// }
/// ```
#[macro_export]
macro_rules! module {
    ($(#[$($doc:tt)*])* $name:ident: $($op:ty),+ $(,)?) => {
        mod __python_module {
            use super::*;
            use $crate::__private::{Registry, pyo3};

            $(#[$($doc)*])*
            #[pyo3::pymodule(crate = "::opsmith_python::__private::pyo3", gil_used = true)]
            fn $name(module: &pyo3::Bound<'_, pyo3::types::PyModule>) -> pyo3::PyResult<()> {
                match Registry::new().with(&[$(<$op>::op()),+]) {
                    Ok(registry) => $crate::bind(module, &registry),
                    Err(error) => Err(pyo3::exceptions::PyImportError::new_err(error.to_string())),
                }
            }
        }
    };
}

/// Gives `module` one function for each op of `registry`. It is for a `#[pymodule]` function of your own;
/// [`module!`] writes one. Its types are those of PyO3 0.30, so a later PyO3 is a breaking release of this crate.
///
/// Declare that function with `gil_used = true`: the GIL is what keeps an array's shape still while it is read, and the
/// pool unlocked while Python forks.
///
/// `python -m opsmith.stubs MODULE` then prints the module's type stubs.
///
/// # Errors
/// If the Python package `opsmith` is not installed, or an op's name is not an identifier.
pub fn bind(module: &Bound<'_, PyModule>, registry: &Registry) -> PyResult<()> {
    let ops = registry.ops().map(|op| Ok((op::NativeOp(op), signature::describe(module.py(), op)?)));
    let ops = ops.collect::<PyResult<Vec<_>>>()?;
    module.setattr("_available_threads", wrap_pyfunction!(threads::available, module)?)?;
    module.setattr("_limit_threads", wrap_pyfunction!(threads::limit, module)?)?;
    module.setattr("_has_default_float_mode", wrap_pyfunction!(float_mode::is_default, module)?)?;
    module.setattr("_in_default_float_mode", wrap_pyfunction!(float_mode::call_in_default, module)?)?;
    module.setattr("_NativeStream", module.py().get_type::<stream::NativeStream>())?;
    module.py().import("opsmith._binding")?.call_method1("install", (module, ops))?;
    Ok(())
}
