//! A call through the registry, on erased tensors.

use super::{Kernel, Request, Route, transfer};
use crate::device::Device;
use crate::dtype::DType;
use crate::error::{Error, Result, ensure, listed};
use crate::op::spec::{Kind, MAX_OPERANDS};
use crate::op::{AttrValue, Context, Op};
use crate::tensor::{AnyInput, AnyTensor, AnyView, AnyViewMut, Shape};
use std::sync::atomic::Ordering::Relaxed;

/// A call being put together. Made by [`Op::call`] or [`Kernel::call`].
#[derive(Debug)]
#[must_use = "nothing happens until it is run"]
pub struct Call<'a> {
    op: &'static Op,
    kernel: Option<Box<Kernel>>,
    context: &'a Context,
    device: Option<Device>,
    inputs: Vec<AnyInput<'a>>,
    attrs: Vec<AttrValue<'a>>,
    /// The required attributes that have not been set.
    missing: Vec<&'static str>,
    /// The first mistake made while building, reported when it is run.
    mistake: Option<Box<Error>>,
}

/// The dtype and shape of a tensor that need not exist.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Placeholder {
    /// The element type.
    pub dtype: DType,
    /// The lengths of the axes.
    pub shape: Shape,
}

impl Placeholder {
    /// # Errors
    /// If there are too many axes.
    pub fn new(dtype: DType, shape: &[usize]) -> Result<Self> {
        Ok(Self { dtype, shape: Shape::new(shape)? })
    }
}

/// For [`Call::infer`]. If the call is run, it reads as zeros.
impl From<Placeholder> for AnyInput<'_> {
    fn from(placeholder: Placeholder) -> Self {
        AnyView::zeros(placeholder.dtype, &placeholder.shape).expect("a `Shape` has few enough axes").into()
    }
}

impl<'a> Call<'a> {
    #[inline]
    pub(super) fn new(op: &'static Op, kernel: Option<Kernel>) -> Self {
        let attrs = op.0.attrs.iter();
        Self {
            op,
            kernel: kernel.map(Box::new),
            context: &super::typed::DEFAULT_CONTEXT,
            device: None,
            inputs: Vec::with_capacity(op.0.inputs.len()),
            attrs: attrs.clone().map(|attr| attr.default.unwrap_or(AttrValue::Bool(false))).collect(),
            missing: attrs.filter(|attr| attr.default.is_none()).map(|attr| attr.name).collect(),
            mistake: None,
        }
    }

    /// Adds the next input, in the order of [`Op::inputs`]. Host arguments are scalar tensors, and one on a GPU is
    /// read back first.
    #[inline]
    pub fn input(mut self, input: impl Into<AnyInput<'a>>) -> Self {
        self.inputs.push(input.into());
        self
    }

    /// Sets an attribute.
    #[inline]
    pub fn attr(mut self, name: &str, value: impl Into<AttrValue<'a>>) -> Self {
        if let Err(mistake) = self.set(name, value.into()) {
            self.mistake.get_or_insert(Box::new(mistake));
        }
        self
    }

    fn set(&mut self, name: &str, value: AttrValue<'a>) -> Result<()> {
        let attrs = self.op.0.attrs;
        let Some(index) = attrs.iter().position(|attr| std::ptr::eq(attr.name, name) || attr.name == name) else {
            let known = listed(attrs.iter().map(|attr| attr.name));
            return Err(Error::invalid(format_args!("there is no attribute `{name}`; there are: {known}")));
        };
        let kind = attrs[index].kind;
        let refused = || Error::invalid(format_args!("`{name}` must be {}, but is {value}", kind.description()));
        self.attrs[index] = kind.admit(value).ok_or_else(refused)?;
        self.missing.retain(|&missing| missing != name);
        Ok(())
    }

    /// Runs in `context`, not the default one.
    #[inline]
    pub fn context(mut self, context: &'a Context) -> Self {
        self.context = context;
        self
    }

    /// Chooses where a sequence is made. By default that is where its host arguments are.
    ///
    /// Any other op runs where its inputs are, and it is an error if that is not `device`.
    pub fn device(mut self, device: impl Into<Device>) -> Self {
        self.device = Some(device.into());
        self
    }

    /// Runs the op, and gives its outputs in order.
    ///
    /// # Errors
    /// If the arguments are not valid, an item fails, or memory runs out.
    #[inline]
    pub fn run(mut self) -> Result<Vec<AnyTensor>> {
        self.allocating(None)
    }

    /// Runs the op, and also gives a status per item, of dtype `u8`. A failed item's outputs are NaN.
    ///
    /// On a GPU this form does not wait for the kernel.
    ///
    /// # Errors
    /// If the arguments are not valid, or memory runs out.
    pub fn run_with_status(mut self) -> Result<(Vec<AnyTensor>, AnyTensor)> {
        let mut statuses = None;
        let outputs = self.allocating(Some(&mut statuses))?;
        Ok((outputs, statuses.expect("a call that succeeds has them")))
    }

    /// Runs the op into `outputs`, whose contents are unspecified after an error.
    ///
    /// # Errors
    /// As for [`run`](Self::run), and if an output has the wrong dtype or shape.
    pub fn run_into(self, outputs: &mut [AnyViewMut<'_>]) -> Result<()> {
        self.writing(outputs, None)
    }

    /// Runs the op into `outputs` and `statuses`, which has the batch's shape.
    ///
    /// # Errors
    /// As for [`run_with_status`](Self::run_with_status), and if an output has the wrong dtype or shape.
    pub fn run_into_with_status(self, outputs: &mut [AnyViewMut<'_>], statuses: AnyViewMut<'_>) -> Result<()> {
        self.writing(outputs, Some(statuses))
    }

    /// The outputs' dtypes and shapes. Only host arguments are read, so the others may be [`Placeholder`]s.
    ///
    /// # Errors
    /// If the dtypes, shapes, host arguments or attributes are not valid.
    pub fn infer(mut self) -> Result<Vec<Placeholder>> {
        let (attrs, mut outputs) = (self.complete()?, Vec::new());
        Request::typed(self.op, self.context, &attrs)
            .infer(&self.inputs, |_, dtype, shape| outputs.push(Placeholder { dtype, shape }))?;
        Ok(outputs)
    }

    /// How the call would run if its tensors were on `device`. It needs no GPU, and takes [`Placeholder`]s.
    ///
    /// # Errors
    /// As for [`infer`](Self::infer).
    pub fn route(mut self, device: impl Into<Device>) -> Result<Route> {
        let attrs = self.complete()?;
        let request = Request::typed(self.op, self.context, &attrs);
        match device.into() {
            Device::Cpu if request.infer(&self.inputs, |_, _, _| ())?.large => Ok(Route::OneAtATime),
            Device::Cpu => Ok(Route::Direct),
            device => match request.survey(device, &self.inputs).map_err(|error| error.in_op(self.op.name()))? {
                report if report.declined.load(Relaxed) => Ok(Route::ThroughHost),
                _ => Ok(Route::Direct),
            },
        }
    }

    fn allocating(&mut self, statuses: Option<&mut Option<AnyTensor>>) -> Result<Vec<AnyTensor>> {
        let attrs = self.complete()?;
        let request = Request { device: self.device, ..Request::typed(self.op, self.context, &attrs) };
        // Most ops have few outputs, and a tiny call would notice the cost of preparing room for many.
        match self.op.0.outputs.len() {
            ..=1 => Self::gather::<1>(request, &mut self.inputs, statuses),
            2..=3 => Self::gather::<3>(request, &mut self.inputs, statuses),
            _ => Self::gather::<MAX_OPERANDS>(request, &mut self.inputs, statuses),
        }
    }

    fn gather<const MOST: usize>(
        request: Request<'_>,
        inputs: &mut [AnyInput<'_>],
        statuses: Option<&mut Option<AnyTensor>>,
    ) -> Result<Vec<AnyTensor>> {
        let mut outputs = [const { None }; MOST];
        request.run(inputs, &mut outputs, statuses)?;
        let mut gathered = Vec::with_capacity(request.spec.outputs.len());
        outputs.iter_mut().for_each(|output| gathered.extend(output.take()));
        Ok(gathered)
    }

    fn writing(mut self, outputs: &mut [AnyViewMut<'_>], statuses: Option<AnyViewMut<'_>>) -> Result<()> {
        let (attrs, spec) = (self.complete()?, &self.op.0);
        let names = spec.outputs.iter().map(|output| output.name);
        check_count("outputs", names, outputs.len()).map_err(|error| error.in_op(spec.name))?;
        Request { device: self.device, ..Request::typed(self.op, self.context, &attrs) }.run_into(
            &self.inputs,
            outputs,
            statuses,
            None,
        )
    }

    /// Checks that nothing is missing, and gives every attribute's value.
    fn complete(&mut self) -> Result<Vec<AttrValue<'a>>> {
        let spec = &self.op.0;
        let mut check = || {
            self.mistake.take().map_or(Ok(()), |mistake| Err(*mistake))?;
            check_count("inputs", spec.inputs.iter().map(|input| input.name), self.inputs.len())?;
            if self.inputs.iter().any(|input| input.view().device() != Device::Cpu) {
                self.fetch_host_arguments()?;
            }
            ensure!(self.missing.is_empty(), "the attribute `{}` is required", self.missing[0]);
            let attrs = std::mem::take(&mut self.attrs);
            if let Some(kernel) = &self.kernel {
                let shapes = Request::typed(self.op, self.context, &attrs).infer(&self.inputs, |_, _, _| ())?;
                let (dtype, rank) = (shapes.types[0], shapes.rank);
                let device = Request { device: self.device, ..Request::typed(self.op, self.context, &attrs) }
                    .find_device(&self.inputs, &[])?;
                ensure!(
                    (dtype, rank, device.kind()) == (kernel.dtype(), kernel.rank(), kernel.memory().kind()),
                    "the inputs have dtype {dtype} and rank {rank}, and are on {device}, but the kernel is {kernel}"
                );
            }
            Ok(attrs)
        };
        check().map_err(|error| error.in_op(spec.name))
    }

    /// One that is not a single number stays where it is, and inference refuses it.
    #[cold]
    fn fetch_host_arguments(&mut self) -> Result<()> {
        let spec = &self.op.0;
        for (_, given) in spec.inputs.iter().zip(&mut self.inputs).filter(|(input, _)| input.is_host()) {
            let view = given.view();
            if view.device() != Device::Cpu && view.shape().iter().all(|&length| length == 1) {
                if matches!(spec.kind, Kind::Sequence(_)) {
                    self.device.get_or_insert(view.device());
                }
                *given = transfer::copied(view, view.dtype(), Device::Cpu, self.context)?.into();
            }
        }
        Ok(())
    }
}

fn check_count(what: &str, names: impl ExactSizeIterator<Item = &'static str>, given: usize) -> Result<()> {
    ensure!(names.len() == given, "the {what} are {}, but {given} were given", listed(names));
    Ok(())
}
