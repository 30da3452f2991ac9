//! What the package does on a GPU other than run ops: it allocates, copies, orders streams and exchanges capsules.

use crate::array::{Readable, from_tensor};
use crate::device::{self, Strided};
use crate::{dlpack, error};
use opsmith::__private::{DeviceMemory, Queue, assign};
use opsmith::{AnyTensor, Context, Device, cuda, opencl};
use pyo3::exceptions::PyBufferError;
use pyo3::prelude::*;
use std::sync::Arc;

/// A stream that something else owns.
#[pyclass(frozen, module = "opsmith")]
pub struct NativeStream {
    queue: Arc<dyn Queue>,
    context: Context,
}

/// Pooled memory, which is freed in the order of the stream that it was made on.
#[pyclass(frozen, module = "opsmith")]
struct Allocation(#[expect(dead_code, reason = "it is only dropped")] DeviceMemory);

#[pyclass(frozen, module = "opsmith")]
struct Event(Box<dyn Fn() -> bool + Send + Sync>);

#[pymethods]
impl Event {
    fn is_done(&self) -> bool {
        self.0()
    }
}

#[pymethods]
impl NativeStream {
    #[new]
    fn new(py: Python<'_>, kind: &str, ordinal: u32, handle: Option<usize>) -> PyResult<Self> {
        let device = device::named(py, kind, ordinal)?;
        let (context, queue) = detached(py, || device::on_stream(Context::serial(), device, handle))?;
        Ok(Self { queue, context })
    }

    /// What other modules know the stream by.
    fn handle(&self) -> usize {
        self.queue.handle()
    }

    /// The name of each, and whether it is a GPU, has `f64` and gives the CPU's bits.
    #[staticmethod]
    fn opencl_devices(py: Python<'_>) -> PyResult<Vec<(String, bool, bool, bool)>> {
        let devices = detached(py, opencl::devices)?.into_iter();
        Ok(devices.map(|info| (info.name, info.is_gpu, info.has_f64, info.has_cpu_bits)).collect())
    }

    #[staticmethod]
    fn cuda_device_count(py: Python<'_>) -> PyResult<u32> {
        detached(py, cuda::device_count)
    }

    /// The memory's owner, and its address.
    fn allocate(&self, py: Python<'_>, bytes: usize) -> PyResult<(Allocation, usize)> {
        let memory = detached(py, || self.queue.allocate(bytes))?;
        let address = memory.address;
        Ok((Allocation(memory), address))
    }

    /// Copies a `DeviceView`, or a NumPy array that needs no converting, to a `DeviceView` of the same shape.
    fn copy(&self, target: &Bound<'_, PyAny>, source: &Bound<'_, PyAny>) -> PyResult<()> {
        let (py, device) = (target.py(), self.queue.device());
        let from = match Readable::new(source.as_borrowed())? {
            Some(array) => array.view(),
            None => Strided::of(source, device)?.view(),
        };
        let (from, mut to) = (raised(py, from)?, raised(py, Strided::of(target, device)?.view_mut())?);
        assert_eq!(from.shape(), to.view().shape(), "the package broadcasts");
        detached(py, || assign(&mut to, &from, &self.context))
    }

    /// A NumPy copy of a `DeviceView`.
    fn download<'py>(&self, source: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        let array = Strided::of(source, self.queue.device())?;
        let copy = detached(source.py(), || {
            let mut copy = AnyTensor::zeros(array.dtype, array.shape())?;
            assign(&mut copy.view_mut(), &array.view()?, &self.context).map(|()| copy)
        })?;
        from_tensor(source.py(), "to_device", copy)
    }

    fn record(&self, py: Python<'_>) -> PyResult<Event> {
        raised(py, self.queue.mark()).map(Event)
    }

    /// Makes later work on another stream wait for the work so far on this one.
    fn precede(&self, py: Python<'_>, handle: usize) -> PyResult<()> {
        let other = device::on_stream(Context::serial(), self.queue.device(), Some(handle));
        raised(py, other.and_then(|(_, other)| other.wait_for(&*self.queue)))
    }

    fn synchronize(&self, py: Python<'_>) -> PyResult<()> {
        detached(py, || self.queue.synchronize())
    }

    fn synchronize_device(&self, py: Python<'_>) -> PyResult<()> {
        detached(py, || self.queue.synchronize_device())
    }

    fn borrow<'py>(&self, capsule: &Bound<'py, PyAny>) -> PyResult<dlpack::Borrowed<'py>> {
        dlpack::borrow(capsule, self.dlpack_ordinal()?)
    }

    fn lend<'py>(
        &self,
        view: &Bound<'py, PyAny>,
        keeper: Bound<'py, PyAny>,
        versioned: bool,
        is_copy: bool,
    ) -> PyResult<Bound<'py, PyAny>> {
        dlpack::lend(&Strided::of(view, self.queue.device())?, self.dlpack_ordinal()?, keeper, versioned, is_copy)
    }
}

impl NativeStream {
    /// DLPack would name an OpenCL buffer, but not the context that it is of.
    fn dlpack_ordinal(&self) -> PyResult<u32> {
        match self.queue.device() {
            Device::Cuda(ordinal) => Ok(ordinal),
            other => Err(PyBufferError::new_err(format!("an array on {other} cannot be shared through DLPack"))),
        }
    }
}

fn raised<T>(py: Python<'_>, outcome: opsmith::Result<T>) -> PyResult<T> {
    outcome.map_err(|why| error::to_python(py, &why))
}

/// For what may wait for the device.
fn detached<T: Send>(py: Python<'_>, work: impl FnOnce() -> opsmith::Result<T> + Send) -> PyResult<T> {
    raised(py, py.detach(work))
}
