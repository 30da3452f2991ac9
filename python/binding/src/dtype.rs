//! Maps dtypes to and from NumPy's.

use numpy::npyffi::NPY_TYPES;
use numpy::{PyArrayDescr, PyArrayDescrMethods};
use opsmith::dtype::DType;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;

/// Each is looked up when first needed, since bfloat16 imports a package.
static DESCRIPTORS: [PyOnceLock<Py<PyArrayDescr>>; DType::ALL.len()] = [const { PyOnceLock::new() }; _];

pub fn to_numpy(py: Python<'_>, dtype: DType) -> PyResult<&Bound<'_, PyArrayDescr>> {
    let look_up = || -> PyResult<_> {
        let found = py.import("opsmith._dtypes")?.call_method1("from_name", (dtype.name(),))?;
        let found = found.cast_into::<PyArrayDescr>()?;
        assert_eq!(found.itemsize(), dtype.size(), "arrays are read and made by this size");
        Ok(found.unbind())
    };
    Ok(DESCRIPTORS[dtype as usize].get_or_try_init(py, look_up)?.bind(py))
}

/// `None` if opsmith has no such dtype, or its bytes are swapped.
pub fn from_numpy(descriptor: &Bound<'_, PyArrayDescr>) -> PyResult<Option<DType>> {
    if descriptor.is_native_byteorder() == Some(false) {
        return Ok(None);
    }
    let is_built_in = descriptor.num() <= NPY_TYPES::NPY_HALF as i32;
    Ok(Some(match (is_built_in, descriptor.kind(), descriptor.itemsize()) {
        (true, b'b', 1) => DType::Bool,
        (true, b'u', 1) => DType::U8,
        (true, b'u', 2) => DType::U16,
        (true, b'u', 4) => DType::U32,
        (true, b'u', 8) => DType::U64,
        (true, b'i', 1) => DType::I8,
        (true, b'i', 2) => DType::I16,
        (true, b'i', 4) => DType::I32,
        (true, b'i', 8) => DType::I64,
        (true, b'f', 2) => DType::F16,
        (true, b'f', 4) => DType::F32,
        (true, b'f', 8) => DType::F64,
        (true, b'c', 8) => DType::C64,
        (true, b'c', 16) => DType::C128,
        (_, _, 2) if descriptor.is_equiv_to(to_numpy(descriptor.py(), DType::BF16)?) => DType::BF16,
        _ => return Ok(None),
    }))
}
