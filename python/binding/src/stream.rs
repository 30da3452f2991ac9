//! What the package does on a GPU other than run ops: it allocates, copies, orders streams and exchanges capsules.

use crate::array::{Readable, from_tensor};
use crate::device::{self, Strided};
use crate::{dlpack, error};
use opsmith::__private::{DeviceMemory, Queue, assign};
use opsmith::cuda::{self, Stream};
use opsmith::{AnyTensor, Context};
use pyo3::prelude::*;

/// A stream that something else owns.
#[pyclass(frozen, module = "opsmith")]
pub struct NativeStream {
    stream: Stream,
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
    fn new(py: Python<'_>, ordinal: u32, handle: usize) -> PyResult<Self> {
        let stream = detached(py, || device::stream(ordinal, handle))?;
        Ok(Self { context: Context::serial().with_stream(stream.clone()), stream })
    }

    #[staticmethod]
    fn device_count(py: Python<'_>) -> PyResult<u32> {
        detached(py, cuda::device_count)
    }

    /// The memory's owner, and its address.
    fn allocate(&self, py: Python<'_>, bytes: usize) -> PyResult<(Allocation, usize)> {
        let memory = detached(py, || self.queue().allocate(bytes))?;
        let address = memory.address;
        Ok((Allocation(memory), address))
    }

    /// Copies a `DeviceView`, or a NumPy array that needs no converting, to a `DeviceView` of the same shape.
    fn copy(&self, target: &Bound<'_, PyAny>, source: &Bound<'_, PyAny>) -> PyResult<()> {
        let (py, ordinal) = (target.py(), self.ordinal());
        let from = match Readable::new(source.as_borrowed())? {
            Some(array) => array.view(),
            None => Strided::of(source, ordinal)?.view(),
        };
        let (from, mut to) = (raised(py, from)?, raised(py, Strided::of(target, ordinal)?.view_mut())?);
        assert_eq!(from.shape(), to.view().shape(), "the package broadcasts");
        detached(py, || assign(&mut to, &from, &self.context))
    }

    /// A NumPy copy of a `DeviceView`.
    fn download<'py>(&self, source: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        let array = Strided::of(source, self.ordinal())?;
        let copy = detached(source.py(), || {
            let mut copy = AnyTensor::zeros(array.dtype, array.shape())?;
            assign(&mut copy.view_mut(), &array.view()?, &self.context).map(|()| copy)
        })?;
        from_tensor(source.py(), "to_device", copy)
    }

    fn record(&self, py: Python<'_>) -> PyResult<Event> {
        raised(py, self.queue().mark()).map(Event)
    }

    /// Makes later work on another stream wait for the work so far on this one.
    fn precede(&self, py: Python<'_>, handle: usize) -> PyResult<()> {
        raised(py, device::stream(self.ordinal(), handle).and_then(|other| other.queue().wait_for(self.queue())))
    }

    fn synchronize(&self, py: Python<'_>) -> PyResult<()> {
        detached(py, || self.stream.synchronize())
    }

    fn synchronize_device(&self, py: Python<'_>) -> PyResult<()> {
        detached(py, || self.queue().synchronize_device())
    }

    fn borrow<'py>(&self, capsule: &Bound<'py, PyAny>) -> PyResult<dlpack::Borrowed<'py>> {
        dlpack::borrow(capsule, self.ordinal())
    }

    fn lend<'py>(
        &self,
        view: &Bound<'py, PyAny>,
        keeper: Bound<'py, PyAny>,
        versioned: bool,
        is_copy: bool,
    ) -> PyResult<Bound<'py, PyAny>> {
        dlpack::lend(&Strided::of(view, self.ordinal())?, keeper, versioned, is_copy)
    }
}

impl NativeStream {
    fn ordinal(&self) -> u32 {
        self.stream.device().0
    }

    fn queue(&self) -> &dyn Queue {
        self.stream.queue()
    }
}

fn raised<T>(py: Python<'_>, outcome: opsmith::Result<T>) -> PyResult<T> {
    outcome.map_err(|why| error::to_python(py, &why))
}

/// For what may wait for the device.
fn detached<T: Send>(py: Python<'_>, work: impl FnOnce() -> opsmith::Result<T> + Send) -> PyResult<T> {
    raised(py, py.detach(work))
}
