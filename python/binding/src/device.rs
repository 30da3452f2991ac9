//! Reads the package's descriptions of GPU arrays and streams.
//!
//! They are plain numbers in Python objects, because each bound module has its own copy of every Rust type.
#![expect(unsafe_code)]

use crate::{dtype, error};
use opsmith::cuda::Stream;
use opsmith::dtype::DType;
use opsmith::registry::Placeholder;
use opsmith::{AnyView, AnyViewMut, Context, Cuda, Device, Error, MAX_RANK};
use pyo3::exceptions::PyMemoryError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyTuple, PyType};

/// An `opsmith._cuda.view.Queue`: a stream, and a source of memory that may be used on it.
#[derive(Clone, Copy)]
pub struct Queue<'a, 'py> {
    object: &'a Bound<'py, PyAny>,
    pub ordinal: u32,
}

impl<'a, 'py> Queue<'a, 'py> {
    pub fn new(object: &'a Bound<'py, PyAny>) -> PyResult<Self> {
        Ok(Self { object, ordinal: object.getattr(intern!(object.py(), "ordinal"))?.extract()? })
    }

    /// Makes `context` use its stream.
    pub fn direct(self, context: Context) -> PyResult<Context> {
        let py = self.object.py();
        let handle = self.object.getattr(intern!(py, "stream"))?.extract()?;
        Ok(context.with_stream(stream(self.ordinal, handle).map_err(|why| error::to_python(py, &why))?))
    }

    /// A `DeviceView` of new memory, for an output of `op`.
    pub fn empty(self, op: &str, Placeholder { dtype, shape, .. }: Placeholder) -> PyResult<Bound<'py, PyAny>> {
        let (py, device) = (self.object.py(), Device::Cuda(self.ordinal));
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

pub fn stream(ordinal: u32, handle: usize) -> opsmith::Result<Stream> {
    // SAFETY: the package names the legacy stream, which lives for ever, or PyTorch's or XLA's current one, on which our
    // memory is only scratch that ends with the call, or one that a consumer names to `__dlpack__`, which only waits.
    unsafe { Stream::from_raw(Cuda(ordinal), std::ptr::with_exposed_provenance_mut(handle)) }
}

/// What an `opsmith._cuda.view.DeviceView` says.
pub struct Strided {
    pub ordinal: u32,
    pub address: usize,
    pub dtype: DType,
    rank: usize,
    shape: [usize; MAX_RANK],
    strides: [isize; MAX_RANK],
}

impl Strided {
    /// `None` for any other object, and for too many axes.
    pub fn read(object: &Bound<'_, PyAny>, ordinal: u32) -> PyResult<Option<Self>> {
        static CLASS: PyOnceLock<Py<PyType>> = PyOnceLock::new();
        let py = object.py();
        if !object.is_exact_instance(CLASS.import(py, "opsmith._cuda.view", "DeviceView")?) {
            return Ok(None);
        }
        let shape = object.getattr(intern!(py, "shape"))?.cast_into::<PyTuple>()?;
        let strides = object.getattr(intern!(py, "strides"))?.cast_into::<PyTuple>()?;
        let dtype = dtype::from_numpy(object.getattr(intern!(py, "dtype"))?.cast()?)?;
        let (Some(dtype), rank @ ..=MAX_RANK) = (dtype, shape.len()) else { return Ok(None) };
        let address = object.getattr(intern!(py, "address"))?.extract()?;
        let mut array = Self { ordinal, address, dtype, rank, shape: [0; _], strides: [0; _] };
        for axis in 0..rank {
            array.shape[axis] = shape.get_borrowed_item(axis)?.extract()?;
            array.strides[axis] = strides.get_borrowed_item(axis)?.extract()?;
        }
        Ok(Some(array))
    }

    pub fn of(object: &Bound<'_, PyAny>, ordinal: u32) -> PyResult<Self> {
        let refused =
            || Error::invalid(format_args!("an array on a GPU has at most {MAX_RANK} axes, and a dtype of ours"));
        Self::read(object, ordinal)?.ok_or_else(|| error::to_python(object.py(), &refused()))
    }

    pub fn shape(&self) -> &[usize] {
        &self.shape[..self.rank]
    }

    pub fn strides(&self) -> &[isize] {
        &self.strides[..self.rank]
    }

    /// For work on the stream of the view's own queue.
    pub fn view<'a>(&self) -> opsmith::Result<AnyView<'a>> {
        let (start, device) = (std::ptr::without_provenance(self.address), Device::Cuda(self.ordinal));
        // SAFETY: a `DeviceView` reaches only its owner's memory. That is ordered on its queue when the view is made,
        // and the owner gives it up only after the queue's work on it.
        unsafe { Ok(AnyView::from_raw_parts(start, self.dtype, self.shape(), self.strides())?.assume_on(device)) }
    }

    /// The same, for a view that is no input of that work.
    pub fn view_mut<'a>(&self) -> opsmith::Result<AnyViewMut<'a>> {
        let (start, device) = (std::ptr::without_provenance_mut(self.address), Device::Cuda(self.ordinal));
        // SAFETY: as in `view`.
        unsafe { Ok(AnyViewMut::from_raw_parts(start, self.dtype, self.shape(), self.strides())?.assume_on(device)) }
    }
}
