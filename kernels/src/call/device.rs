//! Runs a checked call on a GPU, or takes it through the host if the op has no kernel for it there.
#![expect(unsafe_code)]

use super::{Request, backends, transfer};
use crate::device::Device;
use crate::dtype::DType;
use crate::error::{Error, Result, ensure};
use crate::op::spec::Instance;
use crate::op::{Backend, Launch, LoopNest, Report, Shapes, Target};
use crate::tensor::raw::Raw;
use crate::tensor::{Access, AnyInput, AnyTensor, AnyViewMut, DeviceMemory, Layout, Queue};
use opsmith_float_mode::DefaultMode;

/// How a call on some device gets its result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Route {
    /// A kernel runs on that device.
    Direct,
    /// On the CPU, the spec's `large` or `run` function takes one matrix at a time.
    OneAtATime,
    /// The inputs are copied to the host, and the results back. A strict [`Context`](crate::Context) refuses this.
    ThroughHost,
}

impl Request<'_> {
    /// Where the call runs. A sequence has no tensor input, and goes where it is asked to, or where its outputs are.
    #[inline]
    pub(super) fn find_device(self, inputs: &[AnyInput<'_>], outputs: &[AnyViewMut<'_>]) -> Result<Device> {
        let on_host = |raw: &Raw| raw.home.device == Device::Cpu;
        let all_on_host =
            inputs.iter().all(|it| on_host(it.view().raw())) && outputs.iter().all(|it| on_host(it.raw()));
        if all_on_host && self.device.is_none() { Ok(Device::Cpu) } else { self.common_device(inputs, outputs) }
    }

    #[cold]
    fn common_device(self, inputs: &[AnyInput<'_>], outputs: &[AnyViewMut<'_>]) -> Result<Device> {
        let (spec, arguments) = (self.spec, self.arguments(inputs));
        let tensors = (0..).zip(spec.inputs.iter().zip(inputs));
        let tensors = tensors.filter_map(|(slot, it)| (!it.0.is_host() && !arguments.is_absent(slot)).then_some(it));
        let wanted = (inputs.len()..).zip(spec.outputs.iter().zip(outputs));
        let wanted = wanted.filter_map(|(slot, it)| spec.has(slot, self.attrs).then_some(it));
        let mut places = (tensors.map(|(input, given)| (input.name, given.view().device())))
            .chain(self.device.map(|device| ("device", device)))
            .chain(wanted.map(|(output, given)| (output.name, given.raw().home.device)));
        let (first, device) = places.next().unwrap_or(("device", Device::Cpu));
        for (name, own) in places {
            ensure!(own == device, "`{name}` is on {own}, but `{first}` is on {device}");
        }
        Ok(device)
    }

    /// Queues the call. It waits only to learn of a failure when there are no `statuses`, or for a round trip.
    #[inline(never)]
    pub(super) fn launch_on(
        self,
        queue: &dyn Queue,
        instance: &Instance,
        inputs: &[AnyInput<'_>],
        shapes: &Shapes,
        outputs: &mut [AnyViewMut<'_>],
        mut statuses: Option<AnyViewMut<'_>>,
    ) -> Result<()> {
        if self.context.is_cancelled() {
            return Err(Error::cancelled());
        }
        if let Some(strided) = statuses.as_mut().filter(|statuses| !statuses.raw().layout.is_row_major()) {
            // SAFETY: the launch writes all of it.
            let mut dense = unsafe { AnyTensor::uninit(DType::U8, shapes.batch, Some(queue)) }?;
            self.launch_on(queue, instance, inputs, shapes, outputs, Some(dense.view_mut()))?;
            return transfer::assign(strided, &dense.view(), self.context);
        }
        let flags = statuses.as_ref().map(|statuses| *statuses.raw());
        if let Some(flags) = flags.filter(|flags| flags.layout.count() > 0) {
            flags.home.order(queue, Access::Write)?;
            // SAFETY: they are consecutive bytes, ordered on the queue.
            unsafe { queue.fill(flags.start.addr(), 0, flags.layout.count()) }?;
        }
        if self.is_idle(outputs) {
            return Ok(());
        }
        inputs.iter().try_for_each(|input| input.view().raw().home.order(queue, Access::Read))?;
        outputs.iter().try_for_each(|output| output.raw().home.order(queue, Access::Write))?;

        let word = (self.spec.fallible && flags.is_none()).then(|| FirstFailure::new(queue)).transpose()?;
        let (backend, first_failure) = (backends::of(queue.device())?, word.as_ref().map_or(0, |word| word.0.address));
        let launch = Launch::new(
            self,
            Target::Device { backend, queue, first_failure },
            inputs,
            shapes,
            outputs,
            flags.as_ref(),
        );
        launch.run(instance, None)?;
        match word {
            _ if launch.is_declined() && self.context.is_strict => {
                Err(launch.no_kernel(", and a strict context refuses to go through the host"))
            }
            _ if launch.is_declined() => self.through_host(instance, inputs, shapes, outputs, statuses),
            Some(word) => launch.first_failure_as_error(word.read(queue)?),
            None if self.spec.fallible && !shapes.batch.contains(&0) => LoopNest::with(&launch, |nest| {
                nest.drop_totals();
                backend.blank_failed(nest)
            }),
            None => Ok(()),
        }
    }

    fn through_host(
        self,
        instance: &Instance,
        inputs: &[AnyInput<'_>],
        shapes: &Shapes,
        outputs: &mut [AnyViewMut<'_>],
        statuses: Option<AnyViewMut<'_>>,
    ) -> Result<()> {
        let context = self.context;
        let fetch = |input: &AnyInput<'_>| transfer::copied(input.view(), input.view().dtype(), Device::Cpu, context);
        let copies = inputs.iter().map(|input| fetch(input).map(AnyInput::from)).collect::<Result<Vec<_>>>()?;
        let mut targets = Vec::from_iter(outputs.iter_mut().map(AnyViewMut::view_mut).chain(statuses));
        let blank = |target: &AnyViewMut<'_>| AnyTensor::zeros(target.raw().dtype, &target.raw().layout.shape);
        let mut results = targets.iter().map(blank).collect::<Result<Vec<_>>>()?;
        let views = Vec::from_iter(results.iter_mut().map(AnyTensor::view_mut));
        let (values, flags) = views.split_at(self.spec.outputs.len());
        self.launch(instance, None, &copies, shapes, values, flags.first().map(AnyViewMut::raw))?;
        targets
            .iter_mut()
            .zip(&results)
            .try_for_each(|(target, result)| transfer::assign(target, &result.view(), context))
    }

    /// What a back end would do, found with no device and no tensor.
    pub(crate) fn survey(self, device: Device, inputs: &[AnyInput<'_>]) -> Result<Report> {
        self.offer(backends::of(device).ok().map(|backend| backend as &dyn Backend), inputs)
    }

    /// Hands the call to a back end that runs nothing.
    pub(crate) fn offer(self, backend: Option<&dyn Backend>, inputs: &[AnyInput<'_>]) -> Result<Report> {
        let _mode = DefaultMode::enter();
        let (arguments, mut shapes) = (self.arguments(inputs), Shapes::BLANK);
        let instance = arguments.infer(&mut shapes)?;
        let outputs = Vec::from_iter(self.spec.outputs.iter().enumerate().map(|(index, output)| {
            let layout = Layout::row_major(arguments.output_shape(&shapes, index));
            // SAFETY: a survey touches no element.
            unsafe { AnyViewMut::from_raw(Raw::on_host(std::ptr::dangling_mut(), shapes.dtype(output.dtype), layout)) }
        }));
        if outputs.iter().all(|output| output.raw().layout.shape.contains(&0)) || shapes.batch.contains(&0) {
            return Ok(Report::default());
        }
        let too_large = outputs.iter().any(|output| output.raw().layout.shape.count().is_none());
        if too_large {
            return Err(Error::exhausted("an output has more elements than can be counted"));
        }
        let Some(backend) = backend else {
            return Ok(Report { declined: true.into(), ..Report::default() });
        };
        let launch = Launch::new(self, Target::Survey(backend), inputs, &shapes, &outputs, None);
        launch.run(instance, None).map(|()| launch.report)
    }
}

/// The word on the device in which a kernel leaves its lowest failing item.
struct FirstFailure(DeviceMemory);

impl FirstFailure {
    fn new(queue: &dyn Queue) -> Result<Self> {
        let memory = queue.allocate(size_of::<u64>())?;
        // SAFETY: the memory is new, and that long.
        unsafe { queue.fill(memory.address, u8::MAX, size_of::<u64>()) }?;
        Ok(Self(memory))
    }

    fn read(self, queue: &dyn Queue) -> Result<u64> {
        let mut word = 0_u64;
        // SAFETY: both sides are one word, and only this queue has used the device's.
        unsafe { queue.download(self.0.address, (&raw mut word).cast(), size_of::<u64>()) }?;
        Ok(word)
    }
}
