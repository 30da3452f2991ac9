//! Reads and makes the capsules of DLPack, in the form of version 1 and in the one before it.
#![expect(unsafe_code)]

use crate::device::Strided;
use crate::dtype;
use numpy::PyArrayDescr;
use opsmith::dtype::DType;
use pyo3::exceptions::PyBufferError;
use pyo3::ffi;
use pyo3::prelude::*;
use std::ffi::{CStr, c_void};

const CUDA: i32 = 2;
const CUDA_MANAGED: i32 = 13;
const IS_COPIED: u64 = 2;

/// `DLTensor`.
#[repr(C)]
struct Tensor {
    data: usize,
    device_kind: i32,
    ordinal: u32,
    rank: i32,
    code: u8,
    bits: u8,
    lanes: u16,
    shape: *const i64,
    strides: *const i64,
    byte_offset: u64,
}

/// `DLManagedTensor`.
#[repr(C)]
struct Unversioned {
    tensor: Tensor,
    context: *mut c_void,
    deleter: Deleter,
}

/// `DLManagedTensorVersioned`.
#[repr(C)]
struct Versioned {
    version: [u32; 2],
    context: *mut c_void,
    deleter: Deleter,
    flags: u64,
    tensor: Tensor,
}

/// It takes the address of the managed tensor.
type Deleter = Option<unsafe extern "C" fn(*mut c_void)>;

trait Managed: Sized {
    /// The capsule's name before a consumer takes it, and after.
    const NAMES: [&CStr; 2];

    fn new(tensor: Tensor, deleter: Deleter, flags: u64) -> Self;

    /// # Safety
    /// `this` is a live managed tensor, of any version. There is no tensor if that version's layout is unknown.
    unsafe fn parts<'a>(this: *const Self) -> (Option<&'a Tensor>, Deleter);
}

impl Managed for Unversioned {
    const NAMES: [&CStr; 2] = [c"dltensor", c"used_dltensor"];

    fn new(tensor: Tensor, deleter: Deleter, _: u64) -> Self {
        Self { tensor, context: std::ptr::null_mut(), deleter }
    }

    unsafe fn parts<'a>(this: *const Self) -> (Option<&'a Tensor>, Deleter) {
        // SAFETY: the caller's promise.
        unsafe { (Some(&(*this).tensor), (*this).deleter) }
    }
}

impl Managed for Versioned {
    const NAMES: [&CStr; 2] = [c"dltensor_versioned", c"used_dltensor_versioned"];

    fn new(tensor: Tensor, deleter: Deleter, flags: u64) -> Self {
        Self { version: [1, 0], context: std::ptr::null_mut(), deleter, flags, tensor }
    }

    unsafe fn parts<'a>(this: *const Self) -> (Option<&'a Tensor>, Deleter) {
        // SAFETY: every version starts with the same fields, up to the flags.
        unsafe { (((*this).version[0] == 1).then(|| &(*this).tensor), (*this).deleter) }
    }
}

/// `DLDataTypeCode`.
fn code(dtype: DType) -> u8 {
    match dtype {
        DType::I8 | DType::I16 | DType::I32 | DType::I64 => 0,
        DType::U8 | DType::U16 | DType::U32 | DType::U64 => 1,
        DType::F16 | DType::F32 | DType::F64 => 2,
        DType::BF16 => 4,
        DType::C64 | DType::C128 => 5,
        DType::Bool => 6,
        other => unreachable!("the binding is released with opsmith, and knows every dtype: {other}"),
    }
}

/// Another library's memory, which goes back to it when this is dropped.
#[pyclass(frozen, module = "opsmith")]
pub struct Loan {
    managed: usize,
    deleter: Deleter,
}

impl Drop for Loan {
    fn drop(&mut self) {
        if let Some(deleter) = self.deleter {
            // SAFETY: the capsule was renamed, so this is the one call that its producer expects.
            unsafe { deleter(std::ptr::with_exposed_provenance_mut(self.managed)) }
        }
    }
}

/// The loan, and the array's address, dtype, shape and strides.
pub type Borrowed<'py> = (Loan, usize, Bound<'py, PyArrayDescr>, Vec<i64>, Option<Vec<i64>>);

/// Takes over a capsule of an array on the GPU `ordinal`.
pub fn borrow<'py>(capsule: &Bound<'py, PyAny>, ordinal: u32) -> PyResult<Borrowed<'py>> {
    let (loan, tensor) = (take::<Versioned>(capsule).or_else(|| take::<Unversioned>(capsule)))
        .ok_or_else(|| PyBufferError::new_err("its `__dlpack__` gave no unused DLPack capsule"))?;
    let tensor = tensor.ok_or_else(|| PyBufferError::new_err("its capsule is not of DLPack version 1"))?;
    let &Tensor { device_kind, code: own_code, bits, lanes, .. } = tensor;
    if !matches!(device_kind, CUDA | CUDA_MANAGED) || tensor.ordinal != ordinal {
        return Err(PyBufferError::new_err(format!("its capsule is not on cuda:{ordinal}")));
    }
    let fits = |dtype: &&DType| (code(**dtype), 8 * dtype.size(), 1) == (own_code, bits.into(), lanes);
    let unknown = || format!("opsmith has no dtype of DLPack's code {own_code} with {lanes} x {bits} bits");
    let &dtype = DType::ALL.iter().find(fits).ok_or_else(|| PyBufferError::new_err(unknown()))?;
    if tensor.rank < 0 || (tensor.rank > 0 && tensor.shape.is_null()) {
        return Err(PyBufferError::new_err(format!("its capsule has rank {} and no shape", tensor.rank)));
    }
    // SAFETY: DLPack gives one number for each axis, which lives as long as the loan.
    let read = |numbers: *const i64| (0..tensor.rank as usize).map(move |axis| unsafe { *numbers.add(axis) });
    // CuPy divides a negative stride by the element's size as if it were unsigned.
    let signed = |stride: i64| stride.wrapping_mul(dtype.size() as i64) / dtype.size() as i64;
    let strides = (!tensor.strides.is_null()).then(|| read(tensor.strides).map(signed).collect());
    let (address, shape) = (tensor.data.wrapping_add(tensor.byte_offset as usize), Vec::from_iter(read(tensor.shape)));
    if shape.iter().any(|&length| length < 0) {
        return Err(PyBufferError::new_err(format!("its capsule has the shape {shape:?}")));
    }
    // A fault on the device would end all use of it in this process.
    if tensor.data == 0 && !shape.contains(&0) {
        return Err(PyBufferError::new_err(format!("its capsule has the shape {shape:?} and no memory")));
    }
    Ok((loan, address, dtype::to_numpy(capsule.py(), dtype)?.clone(), shape, strides))
}

fn take<'a, M: Managed>(capsule: &'a Bound<'_, PyAny>) -> Option<(Loan, Option<&'a Tensor>)> {
    // SAFETY: the object is alive. By DLPack, a capsule of this name holds an `M`, which is ours once it is renamed.
    unsafe {
        let managed = unused::<M>(capsule.as_ptr())?;
        ffi::PyCapsule_SetName(capsule.as_ptr(), M::NAMES[1].as_ptr());
        let (tensor, deleter) = M::parts(managed.cast());
        Some((Loan { managed: managed.expose_provenance(), deleter }, tensor))
    }
}

/// # Safety
/// The object is alive, and the GIL is held.
unsafe fn unused<M: Managed>(object: *mut ffi::PyObject) -> Option<*mut c_void> {
    let name = M::NAMES[0].as_ptr();
    // SAFETY: the caller's promise.
    unsafe { (ffi::PyCapsule_IsValid(object, name) != 0).then(|| ffi::PyCapsule_GetPointer(object, name)) }
}

/// What a capsule of ours points to.
#[repr(C)]
struct Export<M> {
    managed: M,
    _shape_and_strides: Vec<i64>,
    keeper: *mut ffi::PyObject,
}

/// A capsule for `array`, which holds `keeper` until the consumer is done.
pub fn lend<'py>(
    array: &Strided,
    ordinal: u32,
    keeper: Bound<'py, PyAny>,
    versioned: bool,
    is_copy: bool,
) -> PyResult<Bound<'py, PyAny>> {
    let flags = if is_copy { IS_COPIED } else { 0 };
    let export = if versioned { export::<Versioned> } else { export::<Unversioned> };
    export(array, ordinal, keeper, flags)
}

fn export<'py, M: Managed>(
    array: &Strided,
    ordinal: u32,
    keeper: Bound<'py, PyAny>,
    flags: u64,
) -> PyResult<Bound<'py, PyAny>> {
    let (py, rank) = (keeper.py(), array.shape().len());
    let shape = array.shape().iter().map(|&length| length as i64);
    let numbers = Vec::from_iter(shape.chain(array.strides().iter().map(|&stride| stride as i64)));
    let tensor = Tensor {
        // DLPack asks for null if there are no elements.
        data: if array.shape().contains(&0) { 0 } else { array.address },
        device_kind: CUDA,
        ordinal,
        rank: rank as i32,
        code: code(array.dtype),
        bits: 8 * array.dtype.size() as u8,
        lanes: 1,
        shape: numbers.as_ptr(),
        strides: numbers[rank..].as_ptr(),
        byte_offset: 0,
    };
    let managed = M::new(tensor, Some(delete::<M>), flags);
    let export = Box::into_raw(Box::new(Export { managed, _shape_and_strides: numbers, keeper: keeper.into_ptr() }));
    // SAFETY: the export starts with its managed tensor, and is deleted once: by the consumer, the capsule, or here.
    unsafe {
        let capsule = ffi::PyCapsule_New(export.cast(), M::NAMES[0].as_ptr(), Some(delete_if_unused::<M>));
        Bound::from_owned_ptr_or_err(py, capsule).inspect_err(|_| delete::<M>(export.cast()))
    }
}

/// A consumer may call it on any thread, with the GIL or without, and after Python has ended.
unsafe extern "C" fn delete<M: Managed>(export: *mut c_void) {
    // SAFETY: `export` made the box, and it owns a reference to the keeper.
    unsafe {
        let keeper = Box::from_raw(export.cast::<Export<M>>()).keeper;
        if ffi::Py_IsInitialized() != 0 {
            let state = ffi::PyGILState_Ensure();
            ffi::Py_DecRef(keeper);
            ffi::PyGILState_Release(state);
        }
    }
}

unsafe extern "C" fn delete_if_unused<M: Managed>(capsule: *mut ffi::PyObject) {
    // SAFETY: Python calls it with a capsule that `export` made, which no consumer owns if it has its first name.
    unsafe { unused::<M>(capsule).into_iter().for_each(|export| delete::<M>(export)) }
}
