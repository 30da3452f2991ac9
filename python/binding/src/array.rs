//! Shares memory with NumPy in both directions.
#![expect(unsafe_code)]

use crate::dtype;
use numpy::npyffi::{self, NPY_ARRAY_WRITEABLE, NpyTypes, PY_ARRAY_API, npy_intp};
use numpy::{PyArrayDescrMethods, PyUntypedArray, PyUntypedArrayMethods};
use opsmith::dtype::DType;
use opsmith::{AnyTensor, AnyView, Error, MAX_RANK};
use pyo3::prelude::*;
use pyo3::types::IntoPyDict;
use std::ptr::null_mut;

/// The `base` of a result, which frees its elements.
#[pyclass(frozen, module = "opsmith")]
struct Memory {
    _tensor: AnyTensor,
}

/// Borrows an array. `None` if it is a subclass, which may mean more than its elements, or it needs converting.
pub fn view<'a>(object: &'a Bound<'_, PyAny>) -> PyResult<Option<AnyView<'a>>> {
    // SAFETY: the pointer is to a live object.
    if unsafe { npyffi::PyArray_CheckExact(object.py(), object.as_ptr()) } == 0 {
        return Ok(None);
    }
    let array = object.cast::<PyUntypedArray>()?;
    let Some(dtype) = dtype::from_numpy(&array.dtype())? else { return Ok(None) };
    if array.ndim() > MAX_RANK || (dtype == DType::Bool && !holds_only_bools(array)?) {
        return Ok(None);
    }
    let (mut strides, size) = ([0; MAX_RANK], dtype.size() as isize);
    for ((stride, &bytes), &length) in strides.iter_mut().zip(array.strides()).zip(array.shape()) {
        if length > 1 && bytes % size != 0 {
            return Ok(None);
        }
        *stride = bytes / size;
    }
    // SAFETY: NumPy's shape and strides reach only the array's own memory, which the reference keeps alive and from
    // being resized, and bools were checked. As with NumPy's own functions, no other thread may write to it meanwhile.
    let view = unsafe {
        AnyView::from_raw_parts(
            (*array.as_array_ptr()).fields.data.cast(),
            dtype,
            array.shape(),
            &strides[..array.ndim()],
        )
    };
    Ok(view.ok())
}

/// NumPy reads any byte other than 0 as true, but Rust allows only 1.
fn holds_only_bools(array: &Bound<'_, PyUntypedArray>) -> PyResult<bool> {
    let options = [("initial", 0)].into_py_dict(array.py())?;
    array.call_method1("view", ("u1",))?.call_method("max", (), Some(&options))?.le(1)
}

/// Hands a tensor's memory to a new array.
pub fn from_tensor(py: Python<'_>, mut tensor: AnyTensor) -> PyResult<Bound<'_, PyAny>> {
    let (mut shape, rank) = ([0; MAX_RANK], tensor.shape().len());
    for (place, &length) in shape.iter_mut().zip(tensor.shape()) {
        let too_long = |_| Error::exhausted(format_args!("NumPy cannot hold an axis of length {length}"));
        *place = npy_intp::try_from(length).map_err(|why| crate::error::to_python(py, &too_long(why), &[]))?;
    }
    let (descriptor, start) = (dtype::to_numpy(py, tensor.dtype())?.clone(), tensor.as_mut_ptr());
    let owner = Bound::new(py, Memory { _tensor: tensor })?;
    // SAFETY: `start` points to row-major elements of this dtype and shape, which live as long as `owner`. The first
    // call takes over our reference to `descriptor`, and the second that to `owner`, even if they fail.
    unsafe {
        let array = PY_ARRAY_API.PyArray_NewFromDescr(
            py,
            npyffi::get_type_object(py, NpyTypes::PyArray_Type),
            descriptor.into_dtype_ptr(),
            rank as i32,
            shape.as_mut_ptr(),
            null_mut(),
            start.cast(),
            NPY_ARRAY_WRITEABLE,
            null_mut(),
        );
        let array = Bound::from_owned_ptr_or_err(py, array)?;
        match PY_ARRAY_API.PyArray_SetBaseObject(py, array.as_ptr().cast(), owner.into_ptr()) {
            0 => Ok(array),
            _ => Err(PyErr::fetch(py)),
        }
    }
}
