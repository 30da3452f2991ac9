//! The properties, each a comparison with the plainest run of the same case.

use super::case::Case;
use super::derivatives::Derivatives;
use super::device::OnGpu;
use super::values::{Random, Scattered, compare, compare_at_scale, numbers, tensor};
use crate::call::{Call, Request};
use crate::cpu::interpreter::Interpreter;
use crate::device::Device;
use crate::dtype::{DType, c128};
use crate::error::{ErrorKind, Failure, Status};
use crate::graph::Tracing;
use crate::lane::simd::Isa;
use crate::op::law::{Grid, Trial};
use crate::op::spec::{AttrKind, Kind, TypeRef};
use crate::op::{AttrValue, Context, Shapes};
use crate::tensor::{AnyInput, AnyTensor, AnyView, MAX_RANK, Tensor};
use std::cell::Cell;
use std::sync::{Arc, LazyLock};

pub(super) type Outcome = Result<(), String>;

/// Items of a case that are run alone and put to the law.
const ITEMS_EXAMINED: usize = 6;
/// A total of up to so many is compared with its terms.
const ITEMS_ADDED_UP: usize = 100;

pub(super) static PLAIN: LazyLock<Context> = LazyLock::new(|| Context::serial().with_isa(Isa::SCALAR));
pub(super) static THREADED: LazyLock<Context> = LazyLock::new(|| {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(3).build().expect("three threads can start");
    let mut context = Context::new().with_pool(Arc::new(pool));
    context.eager = true;
    context
});

/// A case, and what the scalar lane gave for it on one thread.
pub(super) struct Baseline<'a> {
    pub case: &'a Case,
    pub shapes: Shapes,
    pub outputs: Vec<AnyTensor>,
    pub statuses: Tensor<Status>,
}

/// How many more cases have their derivatives checked, and the GPUs on which the next small one does.
pub(super) struct Quota<'a> {
    pub cases: Cell<usize>,
    pub gpus: Cell<&'a [Device]>,
}

/// True if the case had any result to check.
pub(super) fn check(case: &Case, gpus: &[Device], derivatives: &Quota<'_>) -> Result<bool, String> {
    let inputs = Vec::from_iter(case.inputs.iter().map(AnyInput::from));
    let mut inferred = Vec::new();
    let shapes =
        Request::typed(case.op, &PLAIN, &case.attrs).infer(&inputs, |_, dtype, shape| inferred.push((dtype, shape)));
    let (shapes, (outputs, statuses)) = match (shapes, case.call(&PLAIN, &case.inputs).run_with_status()) {
        (Ok(shapes), Ok(results)) => (shapes, results),
        (Err(inference), Err(run)) if inference == run && run.op().is_some() => return Ok(false),
        (Ok(_), Err(run)) if case.op.0.is_interpreted && run.kind() == ErrorKind::Unimplemented => return Ok(false),
        (inference, run) => {
            return Err(format!("inference gave {:?}, but running gave {:?}", inference.err(), run.err()));
        }
    };
    if !inferred
        .iter()
        .zip(&outputs)
        .all(|((dtype, shape), output)| *dtype == output.dtype() && *shape == output.shape())
    {
        return Err(format!("inference gave {inferred:?}, but running gave {outputs:?}"));
    }

    let baseline = Baseline { case, shapes, outputs, statuses: typed(statuses) };
    if baseline.shapes.large && case.is_awkward {
        // How infinities turn into NaN depends on the order of sums, which only lanes fix.
        return Ok(false);
    }
    let random = &mut Random(!case.seed);
    let named = |name: &str, outcome: Outcome| outcome.map_err(|why| format!("{name}: {why}"));
    named("the law", baseline.obeys_law(&baseline.outputs, random))?;
    if baseline.shapes.large && case.is_structured {
        // Rounding differs from run to run there, and such matrices magnify it.
        return Ok(false);
    }
    named("another instruction set", baseline.on_every_isa())?;
    named("the traced graph", baseline.interpreted(random))?;
    named("threads", baseline.matches(case.call(&THREADED, &case.inputs)))?;
    named("strided inputs and outputs", baseline.with_strides(random))?;
    named("broadcast inputs", baseline.with_broadcast_inputs())?;
    named("owned inputs", baseline.matches(case.call(&THREADED, case.inputs.clone())))?;
    named("an item alone", baseline.item_by_item(random))?;
    named("the totals of the items alone", baseline.totals_add_up())?;
    named("the plain call", baseline.names_first_failure())?;
    named("the typed form", case.typed_form_agrees())?;
    named("invalid arguments", case.refuses_invalid(random))?;
    let has_elements = baseline.outputs.iter().any(|output| !output.shape().contains(&0));
    let has_results = has_elements && baseline.statuses.as_slice().contains(&Status::OK);
    if has_results
        && derivatives.cases.get() > 0
        && let Some(own) = Derivatives::of(&baseline, &mut Random(case.seed))
    {
        // Each order is a kernel to compile, and a larger one might get other signs from a cooperative kernel.
        let is_small = baseline.shapes.dims.iter().all(|&length| length <= 3);
        own.check(if is_small { derivatives.gpus.get() } else { &[] }, &mut Random(case.seed))?;
        derivatives.cases.update(|left| left - 1);
        derivatives.gpus.update(|gpus| if is_small { &[] } else { gpus });
    }
    for &gpu in gpus.iter().filter(|_| has_results) {
        let report =
            Request::typed(case.op, &PLAIN, &case.attrs).survey(gpu, &inputs).map_err(|why| why.to_string())?;
        let is_native = report.native.into_inner();
        if is_native && case.is_awkward {
            return Ok(false);
        }
        named(&gpu.to_string(), OnGpu { baseline: &baseline, gpu, is_native }.check(random))?;
    }
    Ok(has_results)
}

fn typed(statuses: AnyTensor) -> Tensor<Status> {
    statuses.try_into().expect("they are bytes on the host")
}

impl Case {
    pub(super) fn call<'a>(
        &self,
        context: &'a Context,
        inputs: impl IntoIterator<Item: Into<AnyInput<'a>>>,
    ) -> Call<'a> {
        let call = inputs.into_iter().fold(self.op.call().context(context), Call::input);
        self.op.0.attrs.iter().zip(&self.attrs).fold(call, |call, (attr, &value)| call.attr(attr.name, value))
    }

    /// The typed form is compiled with `i64` for index inputs, and the default for index outputs.
    fn typed_form_agrees(&self) -> Outcome {
        let spec = &self.op.0;
        let inputs = Vec::from_iter(spec.inputs.iter().zip(&self.inputs).map(|(input, value)| {
            let is_index = matches!(input.dtype, TypeRef::Param(1..) | TypeRef::Int);
            value.view().cast(if is_index { DType::I64 } else { value.dtype() }).expect("it is small")
        }));
        let attrs = spec.attrs.iter().zip(&self.attrs).map(|(attr, &value)| match (attr.kind, attr.default) {
            (AttrKind::Type(_), Some(default)) => default,
            _ => value,
        });
        let case = Self { inputs, attrs: attrs.collect(), ..*self };
        let views = Vec::from_iter(case.inputs.iter().map(AnyTensor::view));
        match (
            self.instance.typed.expect("it is built with this suite")(&views, &case.attrs),
            case.call(&Context::new(), &case.inputs).run(),
        ) {
            (Ok(typed), Ok(erased)) => {
                typed.iter().zip(&erased).try_for_each(|(a, b)| compare(&a.view(), &b.view(), None))
            }
            (typed, erased) if typed.as_ref().err() == erased.as_ref().err() => Ok(()),
            (typed, erased) => Err(format!("got {typed:?}\nwanted {erased:?}")),
        }
    }

    /// Gives one input any dtype and another shape. Only a dtype outside its set is sure to be refused.
    fn refuses_invalid(&self, random: &mut Random) -> Outcome {
        let (mut inputs, slot) = (self.inputs.clone(), random.below(self.inputs.len()));
        let (dtype, mut shape) = (
            if random.one_in(2) { random.pick(DType::ALL) } else { inputs[slot].dtype() },
            inputs[slot].shape().to_vec(),
        );
        match random.below(3) {
            0 if shape.len() < MAX_RANK => shape.insert(random.below(shape.len() + 1), random.below(3)),
            1 if !shape.is_empty() => drop(shape.remove(random.below(shape.len()))),
            _ => shape.iter_mut().rev().take(2).for_each(|length| *length += random.below(2)),
        }
        inputs[slot] = tensor(dtype, &shape, vec![1.0.into(); shape.iter().product()]);
        let allowed = self.op.inputs().nth(slot).is_some_and(|input| input.dtypes().contains(&dtype));
        match self.call(&Context::serial(), &inputs).run() {
            Err(error) if error.kind() == ErrorKind::InvalidArgument && error.op() == Some(self.op.name()) => Ok(()),
            Ok(_) if allowed => Ok(()),
            other => Err(format!("input {slot} as {dtype}{shape:?} gave {other:?}")),
        }
    }
}

impl Baseline<'_> {
    pub(super) fn rounding(&self) -> f64 {
        4.0 * self.shapes.dims.iter().copied().max().unwrap_or(1) as f64 * self.case.instance.dtype.epsilon()
    }

    pub(super) fn tolerance(&self) -> Option<f64> {
        self.shapes.large.then(|| self.rounding())
    }

    fn compare<'a>(&self, outputs: impl Iterator<Item = AnyView<'a>>, statuses: &Tensor<Status>) -> Outcome {
        outputs.zip(&self.outputs).try_for_each(|(got, wanted)| compare(&got, &wanted.view(), self.tolerance()))?;
        if *statuses == self.statuses { Ok(()) } else { Err(format!("got {statuses:?}\nwanted {:?}", self.statuses)) }
    }

    /// For results whose terms were merged in another order. A sum may cancel to far less than its terms, which are
    /// near 1, and a body goes on to compute with it.
    pub(super) fn agrees_in_another_order(&self, outputs: &[AnyTensor]) -> Outcome {
        // How infinities turn into NaN depends on that order.
        let pairs = outputs.iter().zip(&self.outputs).filter(|_| !self.case.is_awkward);
        { pairs }.try_for_each(|(got, wanted)| {
            compare_at_scale(&got.view(), &wanted.view(), Some(wanted.dtype().epsilon().sqrt()), 1.0)
        })
    }

    /// Holds each total to the plain sum of what the items give alone.
    fn totals_add_up(&self) -> Outcome {
        let (case, count) = (self.case, self.statuses.as_slice().len());
        if !case.op.0.has_totals || case.is_awkward || count > ITEMS_ADDED_UP {
            return Ok(());
        }
        let zeros = |output: &AnyTensor| vec![(c128::from(0.0), 0.0); output.shape().iter().product()];
        let mut sums = Vec::from_iter(self.outputs.iter().map(zeros));
        for index in 0..count {
            let inputs = self.inputs(|view, core| case.item(view, core, &self.shapes.batch, index));
            let alone = case.call(&Context::serial(), inputs).run_with_status().map_err(|error| error.to_string())?.0;
            for (sums, alone) in sums.iter_mut().zip(alone) {
                for ((sum, size), term) in sums.iter_mut().zip(numbers(&alone.view())) {
                    (*sum, *size) = (*sum + term, *size + term.re.hypot(term.im));
                }
            }
        }
        let totals = case.op.0.outputs.iter().zip(&self.outputs).zip(sums).filter(|((it, _), _)| it.total.is_some());
        for ((_, got), sums) in totals {
            let (dtype, size) = (got.dtype(), sums.iter().fold(0.0, |largest, (_, size)| size.max(largest)));
            // Integers wrap around, and doubles do not hold them all.
            if dtype.is_inexact() || size < (dtype.largest() as f64).min(1e15) {
                let wanted = tensor(dtype, got.shape(), sums.iter().map(|sum| sum.0).collect());
                compare_at_scale(&got.view(), &wanted.view(), Some(16.0 * dtype.epsilon()), size)?;
            }
        }
        Ok(())
    }

    fn matches(&self, call: Call<'_>) -> Outcome {
        let (outputs, statuses) = call.run_with_status().map_err(|error| error.to_string())?;
        self.compare(outputs.iter().map(AnyTensor::view), &typed(statuses))
    }

    fn on_every_isa(&self) -> Outcome {
        let case = self.case;
        Isa::available()
            .skip(1)
            .try_for_each(|isa| self.matches(case.call(&Context::serial().with_isa(isa), &case.inputs)))
    }

    /// A call that is too large to trace, or an op that is not portable, has no graph.
    fn interpreted(&self, random: &mut Random) -> Outcome {
        let mut context = if random.one_in(4) { PLAIN.clone() } else { THREADED.clone() };
        context.on_host = Some(&Interpreter(Tracing::FOR_COMPILER));
        match self.case.call(&context, &self.case.inputs).run_with_status() {
            Ok((outputs, _)) if self.case.op.0.has_lines => self.agrees_in_another_order(&outputs),
            Ok((outputs, statuses)) => self.compare(outputs.iter().map(AnyTensor::view), &typed(statuses)),
            Err(error) if error.kind() == ErrorKind::Unimplemented => Ok(()),
            Err(error) => Err(error.to_string()),
        }
    }

    /// Two fillers, so that an element left unwritten cannot pass for the right value.
    fn with_strides(&self, random: &mut Random) -> Outcome {
        for (filler, context) in [(0.0, &Context::serial()), (77.0, &THREADED)] {
            let inputs = Vec::from_iter(self.case.inputs.iter().map(|input| Scattered::copy_of(&input.view(), random)));
            let blank = |output: &AnyTensor| Scattered::new(output.dtype(), output.shape(), filler, random);
            let mut outputs = Vec::from_iter(self.outputs.iter().map(blank));
            let mut statuses = self.statuses.clone();
            statuses.as_mut_slice().fill(Failure::NotFinite.into());
            let mut views = Vec::from_iter(outputs.iter_mut().map(Scattered::view_mut));
            let call = self.case.call(context, inputs.iter().map(Scattered::view));
            call.run_into_with_status(&mut views, statuses.view_mut().into()).map_err(|error| error.to_string())?;
            self.compare(outputs.iter().map(Scattered::view), &statuses)?;
        }
        Ok(())
    }

    /// Applies `change` to each tensor input and its number of core axes.
    fn inputs<'a>(&'a self, change: impl Fn(AnyView<'a>, usize) -> AnyView<'a>) -> Vec<AnyView<'a>> {
        let pairs = self.case.op.0.inputs.iter().zip(&self.case.inputs);
        pairs
            .map(|(input, value)| if input.is_host() { value.view() } else { change(value.view(), input.core.len()) })
            .collect()
    }

    /// Stretches the inputs over the batch, first by zero strides and then by copying.
    fn with_broadcast_inputs(&self) -> Outcome {
        let views = self.inputs(|view, core| self.case.stretched(view, core, &self.shapes.batch));
        let copies = Vec::from_iter(views.iter().map(|view| view.cast(view.dtype()).expect("it is small")));
        self.matches(self.case.call(&Context::serial(), views))?;
        self.matches(self.case.call(&Context::serial(), &copies))
    }

    /// The last item, which is in a ragged group, and a few others.
    fn some_items(&self, random: &mut Random) -> Vec<usize> {
        let count = self.statuses.as_slice().len();
        let is_idle = count == 0 || self.outputs.iter().all(|output| output.shape().contains(&0));
        let others = (1..ITEMS_EXAMINED.min(count)).map(|_| random.below(count));
        if is_idle { Vec::new() } else { others.chain([count - 1]).collect() }
    }

    fn wanted_outputs(&self) -> impl Iterator<Item = (usize, &'static str, usize)> {
        let outputs = self.case.op.0.outputs.iter().enumerate();
        outputs
            .filter(|(_, output)| output.is_wanted(&self.case.attrs))
            .map(|(index, output)| (index, output.name, output.core.len()))
    }

    fn item_by_item(&self, random: &mut Random) -> Outcome {
        let (case, batch) = (self.case, &self.shapes.batch);
        for index in self.some_items(random).into_iter().filter(|_| !matches!(case.op.0.kind, Kind::Sequence(_))) {
            let inputs = self.inputs(|view, core| case.item(view, core, batch, index));
            let (outputs, statuses) = match case.call(&Context::serial(), inputs).run_with_status() {
                Ok((outputs, statuses)) => (outputs, typed(statuses)),
                // A spec may restrict the batch's own shape.
                Err(_)
                    if case.axis.is_some()
                        && batch.iter().any(|&length| length > 1)
                        && case.op.0.ranks.1 < MAX_RANK =>
                {
                    continue;
                }
                Err(error) => return Err(error.to_string()),
            };
            for (output, _, core) in self.wanted_outputs().filter(|it| case.op.0.outputs[it.0].total.is_none()) {
                compare(
                    &outputs[output].view(),
                    &case.item(self.outputs[output].view(), core, batch, index),
                    self.tolerance(),
                )?;
            }
            if statuses.as_slice() != [self.statuses.as_slice()[index]] {
                return Err(format!("item {index} has {statuses:?}, but in the batch {:?}", self.statuses));
            }
        }
        Ok(())
    }

    fn names_first_failure(&self) -> Outcome {
        let wanted =
            self.statuses.as_slice().iter().enumerate().find_map(|(index, status)| Some((index, status.failure()?)));
        let error = self.case.call(&THREADED, &self.case.inputs).run().err();
        let got = error.as_ref().and_then(|error| error.batch_index().zip(error.failure()));
        if got == wanted && error.is_some() == wanted.is_some() {
            Ok(())
        } else {
            Err(format!("got {error:?}, wanted {wanted:?}"))
        }
    }

    pub(super) fn obeys_law(&self, results: &[AnyTensor], random: &mut Random) -> Outcome {
        let (case, spec, batch) = (self.case, &self.case.op.0, &self.shapes.batch);
        // An op that only ranks its elements is exact, whatever they are.
        let is_exact = case.axis.is_some()
            && !spec.has_lines
            && spec.outputs.iter().any(|output| output.dtype != TypeRef::Param(0));
        if spec.law.or(case.law).is_none() || (case.is_awkward && !is_exact) {
            return Ok(());
        }
        for index in self.some_items(random).into_iter().filter(|&index| self.statuses.as_slice()[index].is_ok()) {
            let inputs = spec.inputs.iter().zip(&case.inputs).map(|(input, value)| match input.is_host() {
                true => (input.name, Grid::from_fn(1, 1, |_, _| numbers(&value.view())[0])),
                false => (input.name, case.grid(value.view(), input.core.len(), batch, index)),
            });
            // A law is about one item, so it gets what that item alone adds to a total.
            let alone = spec.has_totals.then(|| {
                case.call(&Context::serial(), self.inputs(|view, core| case.item(view, core, batch, index))).run()
            });
            let alone = alone.transpose().map_err(|error| error.to_string())?;
            let outputs = self.wanted_outputs().map(|(output, name, core)| {
                let own = alone.as_deref().filter(|_| spec.outputs[output].total.is_some()).unwrap_or(results);
                (name, case.grid(own[output].view(), core, batch, index))
            });
            let attrs: Vec<(_, AttrValue<'_>)> =
                spec.attrs.iter().map(|attr| attr.name).zip(case.attrs.iter().copied()).collect();
            let trial =
                Trial { grids: inputs.chain(outputs).collect(), attrs, dtype: case.instance.dtype, position: index };
            for (whose, law) in [("spec", spec.law), ("test", case.law)] {
                if law.is_some_and(|law| !law(&trial)) {
                    return Err(format!("that of the {whose} does not hold for item {index} of {results:?}"));
                }
            }
        }
        Ok(())
    }
}
