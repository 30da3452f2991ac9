//! The properties of an op's derivatives: they agree with each other, with differences, and wherever they run.

use super::case::Case;
use super::properties::{Baseline, Outcome, PLAIN, THREADED};
use super::values::{Random, Scattered, compare, numbers, tensor};
use crate::call::{Call, Request};
use crate::derivative::stops_gradient;
use crate::device::{Cpu, Device};
use crate::dtype::{DType, c128};
use crate::error::{ErrorKind, Result};
use crate::op::law::Grid;
use crate::op::{Context, Op};
use crate::tensor::{AnyInput, AnyTensor};

/// The step of the differences, in double precision.
const STEP: f64 = 1e-6;
/// The graph of a larger matrix takes long to make.
const LARGEST_TRACED: usize = 12;
const FEW_ROWS: usize = 3;

/// A case, with its derived ops.
pub(super) struct Derivatives<'a> {
    case: Case,
    baseline: &'a Baseline<'a>,
    push_forward: &'static Op,
    pull_back: &'static Op,
}

fn named<T>(name: &str, outcome: Result<T, impl ToString>) -> Result<T, String> {
    outcome.map_err(|why| format!("{name}: {}", why.to_string()))
}

/// The slots of its parent that a derived op has seeds for.
fn seeded(op: &Op) -> &'static [usize] {
    let derivation = op.0.derivation.expect("it is derived");
    &derivation.origins[derivation.parent.inputs.len()..op.0.inputs.len()]
}

fn drawn_like(like: &AnyTensor, random: &mut Random) -> AnyTensor {
    let count = like.shape().iter().product();
    tensor(like.dtype(), like.shape(), (0..count).map(|_| random.number(like.dtype(), false)).collect())
}

fn moved(start: &AnyTensor, step: f64, direction: &[c128]) -> AnyTensor {
    let numbers = numbers(&start.view()).into_iter().zip(direction).map(|(x, &along)| x + along * step.into());
    tensor(start.dtype(), start.shape(), numbers.collect())
}

impl<'a> Derivatives<'a> {
    /// `None` if the case says nothing about them.
    pub fn of(baseline: &'a Baseline<'a>, random: &mut Random) -> Option<Self> {
        let (case, spec) = (baseline.case, &baseline.case.op.0);
        let is_small = (0..spec.dims.len()).all(|dim| spec.is_long(dim) || baseline.shapes.dims[dim] <= LARGEST_TRACED);
        let is_ordinary =
            !case.is_awkward && !case.is_structured && baseline.statuses.as_slice().iter().all(|it| it.is_ok());
        if !(is_ordinary
            && case.instance.dtype.is_inexact()
            && (is_small || spec.formula.is_some() || case.axis.is_some()))
        {
            return None;
        }
        let (push_forward, pull_back, mut inputs) =
            (case.op.push_forward().ok()?, case.op.pull_back().ok()?, case.inputs.clone());
        if case.axis.is_some() {
            // There is no derivative at a tie.
            inputs[0] = moved(&inputs[0], 0.1, &numbers(&drawn_like(&inputs[0], random).view()));
        }
        Some(Self { case: Case { inputs, attrs: case.attrs.clone(), ..*case }, baseline, push_forward, pull_back })
    }

    fn call<'c>(
        &self,
        op: &'static Op,
        context: &'c Context,
        inputs: impl IntoIterator<Item: Into<AnyInput<'c>>>,
    ) -> Call<'c> {
        Case { op, inputs: Vec::new(), attrs: self.case.attrs.clone(), ..self.case }.call(context, inputs)
    }

    pub fn check(&self, gpus: &[Device], random: &mut Random) -> Outcome {
        let (inputs, count) = (&self.case.inputs, self.case.inputs.len());
        let tangents = Vec::from_iter(seeded(self.push_forward).iter().map(|&slot| drawn_like(&inputs[slot], random)));
        let outputs = seeded(self.pull_back).iter().map(|&slot| &self.baseline.outputs[slot - count]);
        let cotangents = Vec::from_iter(outputs.map(|output| drawn_like(output, random)));
        let arguments = Vec::from_iter(inputs.iter().chain(&cotangents));
        let gradients = match self.call(self.pull_back, &PLAIN, arguments.clone()).run() {
            Err(error) if error.kind() == ErrorKind::Unimplemented => return Ok(()),
            gradients => named("the pull-back", gradients)?,
        };

        // The calls of a formula round as their layouts and threads make them.
        let tolerance = self.case.op.0.formula.map(|_| self.case.instance.dtype.epsilon().sqrt());
        let agrees = |got: Vec<AnyTensor>, tolerance| {
            got.iter().zip(&gradients).try_for_each(|(got, wanted)| compare(&got.view(), &wanted.view(), tolerance))
        };
        let scattered = Vec::from_iter(arguments.iter().map(|argument| Scattered::copy_of(&argument.view(), random)));
        let name = "the pull-back on threads, with strides";
        named(
            name,
            agrees(
                named(name, self.call(self.pull_back, &THREADED, scattered.iter().map(Scattered::view)).run())?,
                tolerance,
            ),
        )?;
        for &gpu in gpus {
            let on_gpu = || -> Result<Vec<_>> {
                let arguments = arguments.iter().map(|argument| argument.view().to(gpu)).collect::<Result<Vec<_>>>()?;
                self.call(self.pull_back, &Context::new(), arguments)
                    .run()?
                    .iter()
                    .map(|it| it.view().to(Cpu))
                    .collect()
            };
            let (name, tolerance) =
                (format!("the pull-back on {gpu}"), Some(self.case.instance.dtype.epsilon().sqrt()));
            named(&name, agrees(named(&name, on_gpu())?, tolerance))?;
        }
        if self.case.instance.dtype.real() != DType::F64 || self.is_degenerate() {
            return Ok(());
        }
        let changes =
            named("the push-forward", self.call(self.push_forward, &THREADED, inputs.iter().chain(&tangents)).run())?;
        named("the pull-back against the push-forward", are_adjoint([&cotangents, &changes], [&gradients, &tangents]))?;
        named("the push-forward against differences", self.follows_differences(&tangents, &changes))
    }

    /// A sum of no terms, or of a few rows, is often zero or singular, where a root or a factorisation has no derivative.
    fn is_degenerate(&self) -> bool {
        let (spec, dims) = (&self.case.op.0, &self.baseline.shapes.dims);
        spec.formula.is_none()
            && (self.case.inputs.iter().any(|input| input.shape().contains(&0))
                || (0..spec.dims.len()).any(|dim| spec.is_long(dim) && dims[dim] <= FEW_ROWS))
    }

    fn follows_differences(&self, tangents: &[AnyTensor], changes: &[AnyTensor]) -> Outcome {
        let (case, spec) = (&self.case, &self.case.op.0);
        let all = Vec::from_iter(case.inputs.iter().chain(tangents).map(AnyInput::from));
        if stops_gradient(Request::typed(self.push_forward, &PLAIN, &case.attrs).arguments(&all), &self.baseline.shapes)
        {
            return Ok(());
        }
        let at = |step: f64| {
            let mut inputs = case.inputs.clone();
            for (&slot, tangent) in seeded(self.push_forward).iter().zip(tangents) {
                let (mut direction, n) =
                    (numbers(&tangent.view()), tangent.shape().last().copied().unwrap_or(1).max(1));
                for item in direction.chunks_mut(n * n).filter(|_| spec.inputs[slot].is_hermitian) {
                    let grid = Grid::from_fn(n, n, |i, j| (item[i * n + j] + item[j * n + i].conj()) * 0.5.into());
                    item.iter_mut().enumerate().for_each(|(flat, entry)| *entry = grid[(flat / n, flat % n)]);
                }
                inputs[slot] = moved(&inputs[slot], step, &direction);
            }
            let outputs = case.call(&Context::serial(), &inputs).run_with_status().ok()?.0;
            outputs
                .iter()
                .zip(&self.baseline.outputs)
                .all(|(own, usual)| own.shape() == usual.shape())
                .then_some(outputs)
        };
        // A step may take a host argument out of its range, or change the length of a sequence.
        let [Some(before), Some(here), Some(after)] = [-STEP, 0.0, STEP].map(at) else { return Ok(()) };
        let batch = &self.baseline.shapes.batch;
        for (&slot, change) in
            seeded(self.pull_back).iter().zip(changes).filter(|(_, change)| !change.shape().contains(&0))
        {
            let output = slot - case.inputs.len();
            for index in 0..batch.iter().product::<usize>().min(32) {
                let grids = [&before[output], &here[output], &after[output], change]
                    .map(|tensor| case.grid(tensor.view(), spec.outputs[output].core.len(), batch, index));
                let open_from = spec.inputs[0].core.iter().map(|&extent| self.baseline.shapes.length(extent)).min();
                if let Some(slope) = other_slope(&grids, open_from.unwrap_or(0)) {
                    let (name, got) = (spec.outputs[output].name, &grids[3]);
                    return Err(format!("item {index} of `{name}` has the tangent {got:?}\nbut the slope {slope:?}"));
                }
            }
        }
        Ok(())
    }
}

/// The slope through an item's values before, at and after a point, if that is not its tangent.
///
/// A factorisation leaves open the phases of its unit vectors, and the basis of those from `open_from` on.
fn other_slope([before, here, after, tangent]: &[Grid; 4], open_from: usize) -> Option<Grid> {
    let over = |grid: Grid, step: f64| grid.map(|_, _, entry| entry * step.recip().into());
    let slope = over(after - before, 2.0 * STEP);
    // At a kink or a jump, this is as large as the difference between the two sides.
    let bend = over(&(after - here) - &(here - before), STEP).norm();
    // A value is rounded, and so are the numbers near 1 that it may have cancelled from.
    let (error, allowed) = (tangent - &slope, 1e-4 * slope.norm() + 4.0 * bend + 1e-7 * here.norm() + 1e-9);
    if error.norm() <= allowed || !allowed.is_finite() {
        return None;
    }
    let (gram, along) = (&here.adjoint() * here, &here.adjoint() * &error);
    let has_unit_columns = (0..gram.rows()).all(|j| (gram[(j, j)].re - 1.0).abs() < 1e-9);
    let open = along.map(|i, j, entry| match () {
        () if i.min(j) >= open_from => entry,
        () => c128::new(0.0, if i == j { entry.im } else { 0.0 }),
    });
    (!has_unit_columns || !(&error - &(here * &open)).norm().le(&allowed)).then_some(slope)
}

/// Whether `⟨v, J u⟩ = ⟨Jᵀ v, u⟩`.
fn are_adjoint(left: [&[AnyTensor]; 2], right: [&[AnyTensor]; 2]) -> Outcome {
    let [(left, left_size), (right, right_size)] = [left, right].map(|sides| {
        let [a, b] = sides.map(|side| side.iter().flat_map(|tensor| numbers(&tensor.view())));
        a.zip(b)
            .map(|(a, b)| (a.conj() * b).re)
            .fold((0.0, 0.0), |(sum, size), term: f64| (sum + term, size + term.abs()))
    });
    // Where there is no derivative, a NaN need not be one on both sides.
    let differ = left.is_finite() && !(left - right).abs().le(&(1e-7 * (left_size + right_size) + 1e-12));
    if differ { Err(format!("⟨v, J u⟩ is {left}, but ⟨Jᵀ v, u⟩ is {right}")) } else { Ok(()) }
}
