//! Runs a checked call: finds memory for the outputs, launches the kernel, and reports failed items.
#![expect(unsafe_code)]

use super::abandon::unless_abandoned;
use super::spec::{Extent, Instance, KernelFn, Kind, Spec};
use super::{Arguments, AttrValue, Shapes};
use crate::context::Context;
use crate::device::Device;
use crate::driver::{Driver, ranked};
use crate::dtype::{Convert, DType, Value, with_dtype};
use crate::error::{Error, Result, ensure, listed};
use crate::status::{Failure, Status};
use crate::tensor::raw::Raw;
use crate::tensor::{AnyInput, AnyTensor, AnyView, AnyViewMut, Layout, MAX_RANK, Shape};
use opsmith_float_mode::DefaultMode;
use opsmith_gpu::Stream;
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU64, Ordering};

/// A checked call whose outputs exist, as a kernel sees it.
///
/// The outputs may be uninitialised, and one may be the very memory of an input of the same shape. They count as
/// written only once a driver says so, whatever the kernel returns.
pub struct Launch<'a> {
    pub arguments: Arguments<'a>,
    pub shapes: &'a Shapes,
    pub(crate) context: &'a Context,
    pub(crate) target: Target<'a>,
    general: KernelFn,
    outputs: &'a [AnyViewMut<'a>],
    pub(crate) statuses: Option<&'a Raw>,
    /// The lowest failing item's index, above a byte for its cause.
    first_failure: AtomicU64,
    declined: AtomicBool,
    written: AtomicBool,
}

/// A kernel for a caller's fixed sizes.
#[derive(Clone, Copy)]
pub struct Special(KernelFn);

impl Special {
    /// # Safety
    /// `#[op]` wrote `D` for the op that it will run, which has `PORTS` inputs and outputs.
    #[inline]
    pub unsafe fn new<D: Driver, const PORTS: usize>() -> Self {
        Self(ranked::<D, PORTS, MAX_RANK>)
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Target<'a> {
    Cpu,
    /// `first_failure` is the address of that word on the device, if it is wanted.
    Cuda {
        stream: &'a Stream,
        first_failure: usize,
    },
    /// Nothing runs, and no tensor exists: the question is only whether a GPU's kernel would decline.
    Survey,
}

/// The caller's part of a call, other than its tensors.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub(crate) spec: &'static Spec,
    pub(crate) context: &'a Context,
    pub(crate) attrs: &'a [AttrValue<'a>],
    pub(crate) device: Option<Device>,
}

impl<'a> Launch<'a> {
    #[inline]
    pub(super) fn new(
        request: Request<'a>,
        target: Target<'a>,
        instance: &Instance,
        inputs: &'a [AnyInput<'a>],
        shapes: &'a Shapes,
        outputs: &'a [AnyViewMut<'a>],
        statuses: Option<&'a Raw>,
    ) -> Self {
        let (arguments, context, general) = (request.arguments(inputs), request.context, instance.by_rank[shapes.rank]);
        let (first_failure, declined, written) = (AtomicU64::new(u64::MAX), false.into(), false.into());
        Self { arguments, shapes, context, target, general, outputs, statuses, first_failure, declined, written }
    }

    /// If it gives `Ok`, the outputs are written, or else a device has declined or was only surveyed.
    #[inline]
    pub(super) fn run(&self, special: Option<Special>) -> Result<()> {
        let kernel = special.map_or(self.general, |special| special.0);
        unless_abandoned(|| kernel(self))?;
        let is_excused = match self.target {
            Target::Cpu => false,
            Target::Cuda { .. } => self.is_declined(),
            Target::Survey => true,
        };
        assert!(is_excused || self.written.load(Ordering::Relaxed), "the kernel returned before it wrote its outputs");
        Ok(())
    }

    /// For a driver that has written, or queued the writing of, every element of every item that did not fail.
    #[inline]
    pub(crate) fn note_written(&self) {
        self.written.store(true, Ordering::Relaxed);
    }

    /// Whether the tensors are out of the CPU's reach.
    #[inline]
    pub fn is_on_device(&self) -> bool {
        !matches!(self.target, Target::Cpu)
    }

    /// For a device that has no kernel for the call, which then goes through the host.
    pub fn decline(&self) -> Result<()> {
        self.declined.store(true, Ordering::Relaxed);
        Ok(())
    }

    pub(super) fn is_declined(&self) -> bool {
        self.declined.load(Ordering::Relaxed)
    }

    /// For a special kernel that finds that it does not fit the call.
    pub fn run_general(&self) -> Result<()> {
        (self.general)(self)
    }

    #[inline]
    pub(crate) fn output(&self, index: usize) -> &Raw {
        self.outputs[index].raw()
    }

    /// Records the failure of the item that comes `index`th in the batch.
    #[cold]
    pub(crate) fn fail(&self, index: usize, status: Status) {
        self.first_failure.fetch_min((index as u64) << 8 | u64::from(status.0), Ordering::Relaxed);
        if let Some(statuses) = self.statuses {
            assert!(index < statuses.layout.count());
            // SAFETY: the statuses are the launch's own bytes. Threads that split one item's columns may both write.
            unsafe { AtomicU8::from_ptr(statuses.at(statuses.layout.nth_offset(index))) }
                .store(status.0, Ordering::Relaxed);
        }
    }

    #[inline]
    pub(super) fn first_failure_as_error(&self, first: u64) -> Result<()> {
        Status(first as u8).failure().map_or(Ok(()), |failure| Err(self.failure_error((first >> 8) as usize, failure)))
    }

    #[cold]
    fn failure_error(&self, index: usize, failure: Failure) -> Error {
        let Arguments { spec, inputs, .. } = self.arguments;
        let tensors = || spec.inputs.iter().zip(inputs).filter(|(input, _)| !input.is_host());
        let subject = match spec.kind {
            Kind::Element => listed(tensors().map(|(input, given)| {
                let raw = given.view().raw();
                let wide = raw.layout.broadcast(&self.shapes.batch).expect("inference broadcast it");
                let element = raw.rearranged(Layout::row_major(Shape::SCALAR), wide.nth_offset(index));
                // SAFETY: broadcasting reaches no new element, and a fallible element op overwrites no input.
                let value = unsafe { AnyView::from_raw(element) }.to(Device::Cpu);
                format!(
                    "`{}`{}",
                    input.name,
                    value.map(|value| format!(" = {}", value.view().value(0))).unwrap_or_default()
                )
            }))
            .into(),
            _ => tensors().next().map_or("the item", |(input, _)| input.name).into(),
        };
        Error::failed(subject, index, failure)
    }

    /// Fills the outputs of failed items with NaN, or -1 if they are integers.
    #[cold]
    fn blank_failed(&self, statuses: &Raw) {
        // SAFETY: the kernel has returned, so nothing writes the statuses.
        let statuses = unsafe { AnyView::from_raw(*statuses) }.iter::<Status>();
        for Raw { start, dtype, layout, .. } in self.outputs.iter().map(|output| *output.raw()) {
            let Some(size) = layout.count().checked_div(statuses.len()) else { continue };
            let blank = match dtype {
                DType::Bool => Value::Int(0),
                _ if dtype.is_inexact() => Value::Complex(f64::NAN, f64::NAN),
                _ => Value::Int(-1),
            };
            let dense = layout.is_row_major();
            for (item, _) in statuses.clone().enumerate().filter(|(_, status)| !status.is_ok()) {
                with_dtype!(dtype, T => for flat in item * size..(item + 1) * size {
                    let offset = if dense { flat as isize } else { layout.nth_offset(flat) };
                    // SAFETY: an element of an output. A fallible op's batch axes come first, so it is this item's.
                    unsafe { start.cast::<T>().offset(offset).write(T::from_value(blank)) }
                });
            }
        }
    }
}

impl Request<'_> {
    /// Allocates `outputs`, and `statuses` if they are wanted. Owned `inputs` are then only fit to be dropped.
    pub(crate) fn run<const MOST: usize>(
        self,
        inputs: &mut [AnyInput<'_>],
        outputs: &mut [Option<AnyTensor>; MOST],
        statuses: Option<&mut Option<AnyTensor>>,
    ) -> Result<()> {
        let _mode = DefaultMode::enter();
        let count = self.spec.outputs.len();
        let mut shapes = Shapes::BLANK;
        let mut attempt = || {
            let instance = self.arguments(inputs).infer(&mut shapes)?;
            let stream = self.context.stream_on(self.find_device(inputs, &[])?)?;
            self.allocate(inputs, &shapes, &mut outputs[..count], stream.as_ref())?;
            let mut views = outputs.each_mut().map(|output| output.as_mut().map_or_else(nothing, AnyTensor::view_mut));
            if let Some(stream) = &stream {
                // SAFETY: the launch writes all of it.
                let flags =
                    statuses.is_some().then(|| unsafe { AnyTensor::uninit(DType::U8, shapes.batch, Some(stream)) });
                let mut flags = flags.transpose()?;
                let view = flags.as_mut().map(AnyTensor::view_mut);
                return self.launch_on(stream, instance, inputs, &shapes, &mut views[..count], view).map(|()| flags);
            }
            let flags = statuses.is_some().then(|| AnyTensor::zeros(DType::U8, &shapes.batch)).transpose()?;
            self.launch(instance, None, inputs, &shapes, &views[..count], flags.as_ref().map(AnyTensor::raw))
                .map(|()| flags)
        };
        let flags = attempt().map_err(|error| error.in_op(self.spec.name));
        if flags.is_err() {
            outputs.fill_with(|| None);
        }
        flags.map(|flags| statuses.into_iter().zip(flags).for_each(|(place, flags)| *place = Some(flags)))
    }

    fn allocate(
        self,
        inputs: &mut [AnyInput<'_>],
        shapes: &Shapes,
        outputs: &mut [Option<AnyTensor>],
        stream: Option<&Stream>,
    ) -> Result<()> {
        let spec = self.spec;
        // Lane drivers read all of an item before they write any of it. An element op's error quotes its input.
        // Blocks on a device may share an item, and its pool makes new memory cheap.
        let may_reuse =
            stream.is_none() && (spec.kind == Kind::Matrix || (spec.kind == Kind::Element && !spec.fallible));
        for (index, (output, place)) in spec.outputs.iter().zip(outputs).enumerate() {
            let (dtype, shape) = (shapes.dtype(output.dtype), self.arguments(inputs).output_shape(shapes, index));
            let donor = spec.inputs.iter().zip(&mut *inputs).find(|(input, given)| {
                let same_items = input.core == output.core && !input.is_host() && !input.is_adjoint(self.attrs);
                may_reuse
                    && given.is_owned()
                    && same_items
                    && given.view().dtype() == dtype
                    && shape == given.view().shape()
            });
            // SAFETY: the result outlives the launch, and the caller sees it only if the launch wrote all of it.
            *place = match donor.and_then(|(_, given)| unsafe { given.donate() }) {
                Some(reused) => Some(reused),
                // SAFETY: as above.
                None => Some(unsafe { AnyTensor::uninit(dtype, shape, stream) }?),
            };
        }
        Ok(())
    }

    /// Writes into the caller's outputs, with `special` in place of the op's own kernel if it is given.
    pub(crate) fn run_into(
        self,
        inputs: &[AnyInput<'_>],
        outputs: &mut [AnyViewMut<'_>],
        mut statuses: Option<AnyViewMut<'_>>,
        special: Option<Special>,
    ) -> Result<()> {
        let _mode = DefaultMode::enter();
        let mut attempt = || {
            let (arguments, mut shapes) = (self.arguments(inputs), Shapes::BLANK);
            let instance = arguments.infer(&mut shapes)?;
            for (output, given) in self.spec.outputs.iter().zip(&*outputs) {
                let (name, given) = (output.name, given.raw());
                if output.is_wanted(self.attrs) {
                    check_output(name, given, shapes.dtype(output.dtype), output.core, &shapes)?;
                } else {
                    let shape = given.layout.shape;
                    ensure!(
                        shape.contains(&0),
                        "`{name}` was not asked for, so must be empty, but has shape {shape:?}"
                    );
                }
            }
            let device = self.find_device(inputs, outputs)?;
            if let Some(statuses) = statuses.as_ref().map(AnyViewMut::raw) {
                check_output("statuses", statuses, DType::U8, &[], &shapes)?;
                ensure!(
                    statuses.home.device == device,
                    "`statuses` is on {}, but the call is on {device}",
                    statuses.home.device
                );
            }
            if let Some(stream) = self.context.stream_on(device)? {
                return self.launch_on(&stream, instance, inputs, &shapes, outputs, statuses.take());
            }
            if let Some(statuses) = &mut statuses {
                statuses.fill(0_u8);
            }
            self.launch(instance, special, inputs, &shapes, outputs, statuses.as_ref().map(AnyViewMut::raw))
        };
        attempt().map_err(|error| error.in_op(self.spec.name))
    }

    /// Hands each output's dtype and shape to `found`.
    pub(crate) fn infer(self, inputs: &[AnyInput<'_>], mut found: impl FnMut(usize, DType, Shape)) -> Result<Shapes> {
        let _mode = DefaultMode::enter();
        let (arguments, mut shapes) = (self.arguments(inputs), Shapes::BLANK);
        arguments.infer(&mut shapes).map_err(|error| error.in_op(self.spec.name))?;
        for (index, output) in self.spec.outputs.iter().enumerate() {
            found(index, shapes.dtype(output.dtype), arguments.output_shape(&shapes, index));
        }
        Ok(shapes)
    }

    #[inline]
    pub(super) fn arguments<'a>(self, inputs: &'a [AnyInput<'a>]) -> Arguments<'a>
    where
        Self: 'a,
    {
        Arguments { spec: self.spec, inputs, attrs: self.attrs }
    }

    #[inline]
    pub(super) fn launch(
        self,
        instance: &Instance,
        special: Option<Special>,
        inputs: &[AnyInput<'_>],
        shapes: &Shapes,
        outputs: &[AnyViewMut<'_>],
        statuses: Option<&Raw>,
    ) -> Result<()> {
        if outputs.iter().all(|output| output.raw().layout.count() == 0) {
            return Ok(());
        }
        let launch = Launch::new(self, Target::Cpu, instance, inputs, shapes, outputs, statuses);
        launch.run(special)?;
        match (launch.first_failure.load(Ordering::Relaxed), statuses) {
            (u64::MAX, _) => {}
            (first, None) => launch.first_failure_as_error(first)?,
            (_, Some(statuses)) => launch.blank_failed(statuses),
        }
        Ok(())
    }
}

fn nothing<'a>() -> AnyViewMut<'a> {
    let layout = Layout::row_major(Shape::from_fn(1, |_| 0));
    // SAFETY: it has no elements.
    unsafe { AnyViewMut::from_raw(Raw::on_host(std::ptr::null_mut(), DType::U8, layout)) }
}

#[inline(always)]
fn check_output(name: &str, given: &Raw, dtype: DType, core: &[Extent], shapes: &Shapes) -> Result<()> {
    ensure!(given.dtype == dtype, "the output `{name}` must have dtype {dtype}, but has {}", given.dtype);
    let (shape, rank) = (&given.layout.shape, shapes.batch.len() + core.len());
    let length = |axis| shapes.output_length(core, axis);
    let fits = shape.len() == rank && (0..rank).all(|axis| shape[axis] == length(axis));
    ensure!(fits, "the output `{name}` must have shape {:?}, but has {shape:?}", Shape::from_fn(rank, length));
    Ok(())
}
