//! Runs a formula on batches of matrices.

use super::steps::{Adjugate, DividedDifference, Entrywise, SolveBothWays};
use crate::formula::derivative::Matrices;
use crate::formula::{Formula, Function, Kind, Operator, Part, Pattern, Routine, Shape, Step};
use crate::ops;
use opsmith_kernels::__private::{FormulaCall, matrices};
use opsmith_kernels::dtype::DType;
use opsmith_kernels::{AnyTensor, AnyView, Call, Context, Device, Op, Result, Tensor};
use std::collections::BTreeMap;
use std::rc::Rc;

#[derive(Clone)]
enum Value<'a> {
    Given(AnyView<'a>),
    Made(Rc<AnyTensor>),
    Transposed(Box<Value<'a>>),
}

impl Value<'_> {
    fn view(&self) -> AnyView<'_> {
        match self {
            Self::Given(view) => *view,
            Self::Made(tensor) => tensor.view(),
            Self::Transposed(value) => matrices::transposed(value.view()),
        }
    }

    fn has_new_nan(&self) -> bool {
        match self {
            Self::Given(_) => false,
            Self::Made(tensor) => matrices::has_nan(tensor),
            Self::Transposed(value) => value.has_new_nan(),
        }
    }
}

/// Writes the call's outputs.
pub(super) fn evaluate(call: &mut FormulaCall<'_, '_>, formula: &Formula, outputs: &Matrices<'_>) -> Result<()> {
    // Mending changes only NaN, and can take longer than the rest. The host can see whether it is needed.
    let hasty = (call.device == Device::Cpu).then(|| results(call, formula, outputs, false)).transpose()?;
    let results = match hasty.filter(|results| !results.iter().any(Value::has_new_nan)) {
        Some(results) => results,
        None => results(call, formula, outputs, true)?,
    };
    let first = call.inputs.len();
    outputs.keys().zip(results).try_for_each(|(slot, result)| {
        matrices::fill(call.outputs[slot - first].as_mut().expect("it is wanted"), result.view(), call.context)
    })
}

/// Each step's results are dropped after their last use.
fn results<'a>(
    call: &FormulaCall<'a, '_>,
    formula: &Formula,
    outputs: &Matrices<'_>,
    mends: bool,
) -> Result<Vec<Value<'a>>> {
    let FormulaCall { context, device, dtype, .. } = *call;
    let runner =
        Runner { context, device, dtype, is_real: call.inputs[0].is_some_and(|input| !input.dtype().is_complex()) };
    let is_skipped = |kind| !mends && kind == Kind::Entrywise(Operator::Mend);
    let followed = |step: &Step| if is_skipped(step.kind) { 1 } else { step.operands.len() };
    let mut needed = formula.reached(outputs.values().map(|output| output.id), followed);
    let pair = (device == Device::Cpu).then(|| pair_large_solves(formula, &mut needed, dtype)).flatten();
    let mut last_uses = BTreeMap::from_iter(
        needed.iter().flat_map(|&id| formula.step(id).operands.into_iter().map(move |it| (it, id))),
    );
    last_uses.retain(|&id, _| outputs.values().all(|output| output.id != id));

    let mut values = BTreeMap::<usize, Vec<Value<'_>>>::new();
    for id in needed {
        let Step { kind, operands, shape } = formula.step(id);
        let operand = |nth: usize| values[&operands[nth]][0].clone();
        let views = Vec::from_iter(operands.iter().filter(|_| !is_skipped(kind)).map(|own| values[own][0].view()));
        let results = match kind {
            _ if is_skipped(kind) => vec![operand(0)],
            Kind::Argument(slot) => match call.inputs[slot] {
                Some(view) if view.dtype() == dtype => vec![Value::Given(view)],
                Some(view) => made([runner.cast(view, dtype)?]),
                None => made([runner.constant(Pattern::Full(0.0), shape)?]),
            },
            Kind::Transpose => vec![Value::Transposed(Box::new(operand(0)))],
            Kind::Frechet(_) => vec![operand(2)],
            Kind::Call(Routine::Rotation) => vec![operand(4)],
            Kind::Result(nth) => vec![values[&operands[0]][nth].clone()],
            _ if pair.is_some_and(|[_, second]| id == second) => values.remove(&id).expect("the first has solved it"),
            _ if pair.is_some_and(|[first, _]| id == first) => {
                let second = pair.expect("it is the first of them")[1];
                let operands = [views[0], views[1], values[&formula.step(second).operands[1]][0].view()];
                let mut both = made(runner.call(SolveBothWays::op(), &operands).run_with_status()?.0);
                values.insert(second, both.split_off(1));
                both
            }
            Kind::Call(routine) => made(runner.routine(routine, &views)?),
            _ => made([runner.step(kind, &views, shape)?]),
        };
        values.retain(|own, _| last_uses.get(own) != Some(&id));
        values.insert(id, results);
    }
    Ok(outputs.values().map(|output| values[&output.id][0].clone()).collect())
}

/// A pull-back solves with a matrix and later with its adjoint. If nothing between the two needs the first, this moves
/// it up to the second, so that they can share their factors.
fn pair_large_solves(formula: &Formula, needed: &mut [usize], dtype: DType) -> Option<[usize; 2]> {
    let mut solves = (0..needed.len()).filter(|&at| formula.step(needed[at]).kind == Kind::Call(Routine::Solve(None)));
    let (from, to) = (solves.next()?, solves.next()?);
    let [first, second] = [from, to].map(|at| formula.step(needed[at]));
    let is_large = first.shape[0] > ops::solve::THRESHOLD.last_for(dtype);
    let can_wait = needed[from..=to].iter().all(|&id| !formula.step(id).operands.contains(&needed[from]));
    (is_large && can_wait && formula.adjoint_of(second.operands[0]) == Some(first.operands[0])).then(|| {
        needed[from..to].rotate_left(1);
        [needed[to - 1], needed[to]]
    })
}

fn made<'a>(tensors: impl IntoIterator<Item = AnyTensor>) -> Vec<Value<'a>> {
    tensors.into_iter().map(|tensor| Value::Made(Rc::new(tensor))).collect()
}

struct Runner<'a> {
    context: &'a Context,
    device: Device,
    dtype: DType,
    /// Whether the op's own matrix is real, whatever its results are.
    is_real: bool,
}

impl Runner<'_> {
    fn cast(&self, view: AnyView<'_>, dtype: DType) -> Result<AnyTensor> {
        matrices::copy(view, dtype, self.device, self.context)
    }

    fn constant(&self, pattern: Pattern, shape: Shape) -> Result<AnyTensor> {
        self.cast(Tensor::from_fn(shape, |[i, j]| pattern.at(i, j))?.view().into(), self.dtype)
    }

    fn call<'a>(&'a self, op: &'static Op, operands: &[AnyView<'a>]) -> Call<'a> {
        operands.iter().copied().fold(op.call().context(self.context), Call::input)
    }

    fn entrywise(&self, operator: Operator, operands: &[AnyView<'_>]) -> Result<AnyTensor> {
        Ok(self.call(Entrywise::op(), operands).attr("operator", &*format!("{operator:?}")).run()?.remove(0))
    }

    fn step(&self, kind: Kind, operands: &[AnyView<'_>], shape: Shape) -> Result<AnyTensor> {
        match kind {
            Kind::Constant(pattern) => self.constant(pattern, shape),
            Kind::Keep(part) => {
                self.entrywise(Operator::Where, &[operands[0], self.constant(Pattern::Ones(part), shape)?.view()])
            }
            Kind::Block(corner) => self.cast(matrices::block(operands[0], corner, shape)?, self.dtype),
            Kind::Embed(corner) => matrices::embedded(operands[0], corner, shape, self.context),
            Kind::Entrywise(operator) => self.entrywise(operator, operands),
            Kind::Product => Ok(self.call(ops::Matmul::op(), operands).run()?.remove(0)),
            _ => unreachable!("it has no value of its own"),
        }
    }

    /// A matrix that fails gives NaN.
    fn routine(&self, routine: Routine, operands: &[AnyView<'_>]) -> Result<Vec<AnyTensor>> {
        let needs_real =
            matches!(routine, Routine::DividedDifferences(..)) || (routine == Routine::Eig && self.is_real);
        let real = needs_real.then(|| self.cast(operands[0], self.dtype.real())).transpose()?;
        let first = real.as_ref().map_or(operands[0], AnyTensor::view);
        let op = match routine {
            Routine::Solve(None) => ops::Solve::op(),
            Routine::Solve(Some(_)) => ops::TriangularSolve::op(),
            Routine::Inverse => ops::Inverse::op(),
            Routine::Determinant => ops::Determinant::op(),
            Routine::LogDeterminant => ops::LogDeterminant::op(),
            Routine::Adjugate => Adjugate::op(),
            Routine::Cholesky => ops::Cholesky::op(),
            Routine::Lu => ops::Lu::op(),
            Routine::Qr { .. } => ops::Qr::op(),
            Routine::Eigh => ops::Eigh::op(),
            Routine::Eig => ops::Eig::op(),
            Routine::Svd { .. } => ops::Svd::op(),
            Routine::PseudoInverse { .. } => ops::PseudoInverse::op(),
            Routine::Exponential => ops::Exponential::op(),
            Routine::Logarithm => ops::Logarithm::op(),
            Routine::SquareRoot => ops::SquareRoot::op(),
            Routine::DividedDifferences(..) => DividedDifference::op(),
            Routine::Rotation | Routine::HermitianFunction => unreachable!("it has no value of its own"),
        };
        let call = self.call(op, &[&[first], &operands[1..]].concat());
        let call = match routine {
            Routine::Solve(Some(part)) => call.attr("lower", part == Part::Lower),
            Routine::Qr { is_full } | Routine::Svd { is_full } => call.attr("full_matrices", is_full),
            Routine::Eig => call.attr("Tout", self.dtype),
            Routine::PseudoInverse { cutoff } => call.attr("rcond", cutoff),
            Routine::DividedDifferences(function, exponent) => call
                .input(matrices::transposed(first))
                .attr("function", Function::NAMES[function as usize])
                .attr("exponent", exponent),
            _ => call,
        };
        let results = call.run_with_status()?.0.into_iter().zip(op.outputs()).map(|(result, output)| {
            let result = if result.dtype() == self.dtype { result } else { self.cast(result.view(), self.dtype)? };
            matrices::of_results(result, if needs_real && routine != Routine::Eig { 2 } else { output.core_rank() })
        });
        results.collect()
    }
}
