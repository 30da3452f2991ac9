//! Reads the package's descriptions of GPU arrays and streams.
//!
//! They are plain numbers in Python objects, because each bound module has its own copy of every Rust type.
#![expect(unsafe_code)]

use crate::{dtype, error};
use opsmith::__private::{self, on_queue};
use opsmith::dtype::DType;
use opsmith::registry::Placeholder;
use opsmith::{AnyView, AnyViewMut, Context, Device, Error, MAX_RANK};
use pyo3::exceptions::PyMemoryError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyString, PyTuple, PyType};
use std::sync::Arc;

/// An `opsmith._gpu.view.Queue`: a stream, and a source of memory that may be used on it.
#[derive(Clone, Copy)]
pub struct Queue<'a, 'py> {
    object: &'a Bound<'py, PyAny>,
    pub device: Device,
}

impl<'a, 'py> Queue<'a, 'py> {
    pub fn new(object: &'a Bound<'py, PyAny>) -> PyResult<Self> {
        let kind = object.getattr(intern!(object.py(), "kind"))?.cast_into::<PyString>()?;
        let ordinal = object.getattr(intern!(object.py(), "ordinal"))?.extract()?;
        Ok(Self { object, device: named(object.py(), kind.to_str()?, ordinal)? })
    }

    /// Makes `context` use its stream.
    pub fn direct(self, context: Context) -> PyResult<Context> {
        let py = self.object.py();
        let handle = self.object.getattr(intern!(py, "stream"))?.extract()?;
        Ok(on_stream(context, self.device, Some(handle)).map_err(|why| error::to_python(py, &why))?.0)
    }

    /// A `DeviceView` of new memory, for an output of `op`.
    pub fn empty(self, op: &str, Placeholder { dtype, shape, .. }: Placeholder) -> PyResult<Bound<'py, PyAny>> {
        let (py, device) = (self.object.py(), self.device);
        let too_large = || {
            let message = format_args!("{op}: cannot allocate a tensor of {dtype} with shape {shape:?} on {device}");
            error::to_python(py, &Error::exhausted(message))
        };
        let bytes = shape.count().and_then(|count| count.checked_mul(dtype.size()));
        bytes.filter(|&bytes| isize::try_from(bytes).is_ok()).ok_or_else(too_large)?;
        let arguments = (PyTuple::new(py, shape.iter())?, dtype::to_numpy(py, dtype)?);
        let view = self.object.call_method1(intern!(py, "empty"), arguments);
        view.map_err(|why| if why.is_instance_of::<PyMemoryError>(py) { too_large() } else { why })
    }
}

/// The device of a kind, such as `"cuda"`, and a number.
pub fn named(py: Python<'_>, kind: &str, ordinal: u32) -> PyResult<Device> {
    let device = [Device::Cuda(ordinal), Device::OpenCl(ordinal)].into_iter().find(|device| device.kind() == kind);
    device.ok_or_else(|| error::to_python(py, &Error::invalid(format_args!("there is no kind of device {kind:?}"))))
}

/// The stream with a handle or else the default one, and `context` made to use it.
pub fn on_stream(
    context: Context,
    device: Device,
    handle: Option<usize>,
) -> opsmith::Result<(Context, Arc<dyn __private::Queue>)> {
    // SAFETY: the package names a default stream, which lives for ever, or PyTorch's or XLA's current one, on which our
    // memory is only scratch that ends with the call, or one that a consumer names to `__dlpack__`, which only waits.
    unsafe { on_queue(context, device, handle) }
}

/// What an `opsmith._gpu.view.DeviceView` says.
pub struct Strided {
    pub device: Device,
    pub address: usize,
    pub dtype: DType,
    rank: usize,
    shape: [usize; MAX_RANK],
    strides: [isize; MAX_RANK],
}

impl Strided {
    /// `None` for any other object, and for too many axes.
    pub fn read(object: &Bound<'_, PyAny>, device: Device) -> PyResult<Option<Self>> {
        static CLASS: PyOnceLock<Py<PyType>> = PyOnceLock::new();
        let py = object.py();
        if !object.is_exact_instance(CLASS.import(py, "opsmith._gpu.view", "DeviceView")?) {
            return Ok(None);
        }
        let shape = object.getattr(intern!(py, "shape"))?.cast_into::<PyTuple>()?;
        let strides = object.getattr(intern!(py, "strides"))?.cast_into::<PyTuple>()?;
        let dtype = dtype::from_numpy(object.getattr(intern!(py, "dtype"))?.cast()?)?;
        let (Some(dtype), rank @ ..=MAX_RANK) = (dtype, shape.len()) else { return Ok(None) };
        let address = object.getattr(intern!(py, "address"))?.extract()?;
        let mut array = Self { device, address, dtype, rank, shape: [0; _], strides: [0; _] };
        for axis in 0..rank {
            array.shape[axis] = shape.get_borrowed_item(axis)?.extract()?;
            array.strides[axis] = strides.get_borrowed_item(axis)?.extract()?;
        }
        Ok(Some(array))
    }

    pub fn of(object: &Bound<'_, PyAny>, device: Device) -> PyResult<Self> {
        let refused =
            || Error::invalid(format_args!("an array on a GPU has at most {MAX_RANK} axes, and a dtype of ours"));
        Self::read(object, device)?.ok_or_else(|| error::to_python(object.py(), &refused()))
    }

    pub fn shape(&self) -> &[usize] {
        &self.shape[..self.rank]
    }

    pub fn strides(&self) -> &[isize] {
        &self.strides[..self.rank]
    }

    /// For work on the stream of the view's own queue.
    pub fn view<'a>(&self) -> opsmith::Result<AnyView<'a>> {
        let (start, device) = (std::ptr::without_provenance(self.address), self.device);
        // SAFETY: a `DeviceView` reaches only its owner's memory. That is ordered on its queue when the view is made,
        // and the owner gives it up only after the queue's work on it.
        unsafe { Ok(AnyView::from_raw_parts(start, self.dtype, self.shape(), self.strides())?.assume_on(device)) }
    }

    /// The same, for a view that is no input of that work.
    pub fn view_mut<'a>(&self) -> opsmith::Result<AnyViewMut<'a>> {
        let (start, device) = (std::ptr::without_provenance_mut(self.address), self.device);
        // SAFETY: as in `view`.
        unsafe { Ok(AnyViewMut::from_raw_parts(start, self.dtype, self.shape(), self.strides())?.assume_on(device)) }
    }
}
