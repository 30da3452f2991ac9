//! Runs a checked call: finds memory for the outputs, launches the kernel, and reports failed items.
#![expect(unsafe_code)]

use super::Special;
use super::backends::queue_on;
use crate::cpu::Shortcut;
use crate::device::Device;
use crate::dtype::{Convert, DType, Value, with_dtype};
use crate::error::abandon::unless_abandoned;
use crate::error::{Error, ErrorKind, Failure, Result, Status, ensure, listed};
use crate::op::spec::{Extent, Instance, Kind, Spec};
use crate::op::{Arguments, AttrValue, Context, Launch, LoopNest, Shapes, Target};
use crate::tensor::raw::Raw;
use crate::tensor::{AnyInput, AnyTensor, AnyView, AnyViewMut, Layout, Queue, Shape};
use opsmith_float_mode::DefaultMode;
use std::sync::atomic::Ordering;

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
    pub(crate) fn new(
        request: Request<'a>,
        target: Target<'a>,
        inputs: &'a [AnyInput<'a>],
        shapes: &'a Shapes,
        outputs: &'a [AnyViewMut<'a>],
        statuses: Option<&'a Raw>,
    ) -> Self {
        let (arguments, context) = (request.arguments(inputs), request.context);
        Self { arguments, shapes, context, target, outputs, statuses, report: Default::default() }
    }

    /// If it gives `Ok`, the outputs are written, or else a back end has declined or was only surveyed.
    #[inline]
    pub(super) fn run(&self, instance: &Instance, special: Option<Special>) -> Result<()> {
        match self.arguments.spec.has_totals {
            true => self.run_with_totals(instance),
            false => self.run_kernel(instance, special),
        }
    }

    #[inline(never)]
    pub(super) fn run_kernel(&self, instance: &Instance, special: Option<Special>) -> Result<()> {
        if let Some(derivation) = self.arguments.spec.derivation {
            return (derivation.run)(self);
        }
        let body = instance.bodies.get(self.shapes.rank).or(instance.bodies.first());
        let kernel = match self.target {
            Target::Cpu if self.shapes.large => instance.large,
            Target::Cpu => body.map(|body| body.on_cpu),
            _ => body.and_then(|body| body.traced),
        };
        let quicker = |nest: &LoopNest<'_>| match special.and_then(|special| special.0(nest)) {
            None if matches!(self.target, Target::Cpu) => Shortcut::take(nest),
            outcome => outcome,
        };
        unless_abandoned(|| {
            LoopNest::with(self, |nest| match (quicker(nest), kernel) {
                (Some(outcome), _) => outcome,
                (None, Some(kernel)) => kernel(nest),
                (None, None) => self.decline(),
            })
        })?;
        let is_excused = self.is_declined() || matches!(self.target, Target::Survey(_));
        assert!(
            is_excused || self.report.written.load(Ordering::Relaxed),
            "the kernel returned before it wrote its outputs"
        );
        Ok(())
    }

    #[cold]
    pub(super) fn no_kernel(&self, consequence: &str) -> Error {
        let (name, given) = (self.arguments.spec.inputs[0].name, self.arguments.inputs[0].view());
        let (backend, dtype, shape) = (self.backend().name(), given.dtype(), given.shape());
        let message = format_args!("there is no {backend} kernel for `{name}` of {dtype}{shape:?}{consequence}");
        Error::new(ErrorKind::Unimplemented, message)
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
            _ => tensors().min_by_key(|(input, _)| input.is_table).map_or("the item", |(input, _)| input.name).into(),
        };
        Error::failed(subject, index, failure)
    }

    /// Fills the outputs of failed items with NaN, or -1 if they are integers.
    #[cold]
    fn blank_failed(&self, statuses: &Raw) {
        // SAFETY: the kernel has returned, so nothing writes the statuses.
        let statuses = unsafe { AnyView::from_raw(*statuses) }.iter::<Status>();
        // The items that lie side by side after the axes of one.
        let inner = self.shapes.batch[self.shapes.axis.min(self.shapes.batch.len())..].iter().product::<usize>();
        let own = self.outputs.iter().zip(self.arguments.spec.outputs).filter(|(_, output)| output.total.is_none());
        for Raw { start, dtype, layout, .. } in own.map(|(output, _)| *output.raw()) {
            let Some(size) = layout.count().checked_div(statuses.len()) else { continue };
            let blank = match dtype {
                DType::Bool => Value::Int(0),
                _ if dtype.is_inexact() => Value::Complex(f64::NAN, f64::NAN),
                _ => Value::Int(-1),
            };
            let dense = layout.is_row_major();
            for (item, _) in statuses.clone().enumerate().filter(|(_, status)| !status.is_ok()) {
                with_dtype!(dtype, T => for element in 0..size {
                    let flat = (item / inner * size + element) * inner + item % inner;
                    let offset = if dense { flat as isize } else { layout.nth_offset(flat) };
                    // SAFETY: it is one of this item's elements in an output.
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
            let queue = queue_on(self.context, self.find_device(inputs, &[])?)?;
            self.allocate(inputs, &shapes, &mut outputs[..count], queue.as_deref())?;
            let mut views = outputs.each_mut().map(|output| output.as_mut().map_or_else(nothing, AnyTensor::view_mut));
            if let Some(queue) = queue.as_deref() {
                // SAFETY: the launch writes all of it.
                let flags =
                    statuses.is_some().then(|| unsafe { AnyTensor::uninit(DType::U8, shapes.batch, Some(queue)) });
                let mut flags = flags.transpose()?;
                let view = flags.as_mut().map(AnyTensor::view_mut);
                return self.launch_on(queue, instance, inputs, &shapes, &mut views[..count], view).map(|()| flags);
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
        queue: Option<&dyn Queue>,
    ) -> Result<()> {
        let spec = self.spec;
        // Lane drivers read all of an item before they write any of it. An element op's error quotes its input.
        // Blocks on a device may share an item, and its pool makes new memory cheap.
        let may_reuse = queue.is_none()
            && spec.derivation.is_none()
            && (spec.kind == Kind::Matrix || (spec.kind == Kind::Element && !spec.fallible));
        for (index, (output, place)) in spec.outputs.iter().zip(outputs).enumerate() {
            let (dtype, shape) = (shapes.dtype(output.dtype), self.arguments(inputs).output_shape(shapes, index));
            let donor = spec.inputs.iter().zip(&mut *inputs).find(|(input, given)| {
                let same_items =
                    input.core == output.core && !(input.is_host() || input.is_table || input.is_adjoint(self.attrs));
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
                None => Some(unsafe { AnyTensor::uninit(dtype, shape, queue) }?),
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
            for (index, (output, given)) in self.spec.outputs.iter().zip(&*outputs).enumerate() {
                let (name, given, dtype) = (output.name, given.raw(), shapes.dtype(output.dtype));
                if self.spec.derivation.is_none() && output.total.is_none() && output.is_wanted(self.attrs) {
                    check_output(name, given, dtype, output.core, &shapes)?;
                } else if self.spec.has(self.spec.inputs.len() + index, self.attrs) {
                    let batch = arguments.output_shape(&shapes, index);
                    check_output(name, given, dtype, &[], &Shapes { axis: batch.len(), batch, ..shapes })?;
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
            if let Some(queue) = queue_on(self.context, device)? {
                return self.launch_on(&*queue, instance, inputs, &shapes, outputs, statuses.take());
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
    pub(crate) fn arguments<'a>(self, inputs: &'a [AnyInput<'a>]) -> Arguments<'a>
    where
        Self: 'a,
    {
        Arguments { spec: self.spec, inputs, attrs: self.attrs }
    }

    /// Whether there is nothing to compute. Items that add into an empty table still have to fail.
    #[inline]
    pub(super) fn is_idle(self, outputs: &[AnyViewMut<'_>]) -> bool {
        outputs.iter().all(|output| output.raw().layout.count() == 0) && !self.spec.has_totals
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
        if self.is_idle(outputs) {
            return Ok(());
        }
        let target = self.context.on_host.map_or(Target::Cpu, Target::Host);
        let launch = Launch::new(self, target, inputs, shapes, outputs, statuses);
        launch.run(instance, special)?;
        if launch.is_declined() {
            return Err(launch.no_kernel(""));
        }
        match (launch.report.first_failure.load(Ordering::Relaxed), statuses) {
            (u64::MAX, _) => {}
            (first, None) => launch.first_failure_as_error(first)?,
            (_, Some(statuses)) => launch.blank_failed(statuses),
        }
        Ok(())
    }
}

pub(crate) fn nothing<'a>() -> AnyViewMut<'a> {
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
