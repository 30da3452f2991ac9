//! Gives a factorisation its rule while it is traced, by running that rule's formula on symbolic lanes.

use super::Triangle;
use super::prelude::*;
use crate::formula::{Formula, Kind, Part, Step};
use opsmith_kernels::__private::{Kept, Symbolic, Var, assign_vars, attach, keep, vars};
use opsmith_kernels::dtype::Complex;
use std::collections::BTreeMap;

/// The variables of a matrix.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Symbols {
    vars: Kept,
    shape: [usize; 2],
}

/// A matrix of any dimensions.
pub(crate) trait Traced<T> {
    fn symbols(&self) -> Symbols;
    fn adopt(&mut self, vars: &[Var]);
}

impl<T: Field, R: Dim, C: Dim> Traced<T> for Mat<T, R, C> {
    #[inline(never)]
    fn symbols(&self) -> Symbols {
        Symbols { vars: keep(vars(&mut self.clone())), shape: [self.rows(), self.cols()] }
    }

    fn adopt(&mut self, vars: &[Var]) {
        assign_vars(self, vars);
    }
}

#[lanewise]
impl<T: Field, R: Dim, C: Dim> Mat<T, R, C> {
    /// `None` unless a rule is wanted.
    pub(crate) fn for_rule(&self) -> Option<Symbols> {
        if const { has_rules::<T::Real>() } && wants_rules() { Some(self.symbols()) } else { None }
    }

    /// The same, and then it is a constant, so that only the rule gives a derivative to what is made from it.
    pub(crate) fn set_aside(&mut self) -> Option<Symbols> {
        let symbols = self.for_rule();
        if const { has_rules::<T::Real>() } && symbols.is_some() {
            *self = held(self.clone());
        }
        symbols
    }
}

/// Adds the derivative of a routine to those that its `results` have.
pub(crate) fn follow<T: Field>(routine: Routine, operands: &[Symbols], results: &mut [&mut dyn Traced<T>]) {
    let values = Vec::from_iter(results.iter().map(|result| result.symbols()));
    let outputs = with_rule(routine, operands, &values, T::COMPLEX, T::Real::EPSILON > f64::EPSILON);
    results.iter_mut().zip(outputs).for_each(|(result, vars)| result.adopt(&vars));
}

/// It is not generic, so that a crate of ops does not build the formulas again. Nor does this one, unless they are used.
#[cfg_attr(not(feature = "gradients"), inline)]
fn with_rule(
    routine: Routine,
    operands: &[Symbols],
    values: &[Symbols],
    is_complex: bool,
    is_single: bool,
) -> Vec<Vec<Var>> {
    let flat = |all: &[Symbols]| Vec::from_iter(all.iter().flat_map(|symbols| symbols.vars.vars()));
    let split = |mut vars: &[Var], like: &[Symbols]| {
        let parts =
            like.iter().map(|symbols| vars.split_off(..symbols.vars.vars().len()).expect("it has them all").to_vec());
        Vec::from_iter(parts)
    };
    let (moving, formula) = (&operands[..routine.moving()], Formula::new(is_complex));
    let shapes = operands.iter().chain(values).chain(moving).map(|symbols| symbols.shape);
    let all = Vec::from_iter(shapes.enumerate().map(|(nth, shape)| formula.add(Kind::Argument(nth), &[], shape)));
    let (own, rest) = all.split_at(operands.len());
    let tangents =
        routine.tangents(own, &rest[..values.len()], &rest[values.len()..]).expect("lanes follow only rules");
    let tangents = Vec::from_iter(tangents.iter().map(|tangent| tangent.id));
    let evaluate = match (is_complex, is_single) {
        (false, true) => evaluate::<Symbolic<f32>>,
        (false, false) => evaluate::<Symbolic<f64>>,
        (true, true) => evaluate::<Complex<Symbolic<f32>>>,
        (true, false) => evaluate::<Complex<Symbolic<f64>>>,
    };
    let outputs = attach(&flat(moving), &flat(values), &mut |outputs, changes| {
        evaluate(
            &formula,
            &[split(&flat(operands), operands), split(outputs, values), split(changes, moving)].concat(),
            &tangents,
        )
    });
    split(&outputs, values)
}

/// The variables of all the `results`.
fn evaluate<T: Field>(formula: &Formula, arguments: &[Vec<Var>], results: &[usize]) -> Vec<Var> {
    let mut values = BTreeMap::<usize, Mat<T, Dyn, Dyn>>::new();
    for id in formula.needed(results.iter().copied()) {
        let Step { kind, operands, shape } = formula.step(id);
        let (operand, [rows, cols]) = (|nth: usize| &values[&operands[nth]], shape.map(Dyn::with_length));
        let each = |entry: &dyn Fn(usize, usize) -> T| Mat::from_fn(rows, cols, entry);
        let value = match kind {
            Kind::Argument(nth) => {
                let mut argument = each(&|_, _| T::zero());
                argument.adopt(&arguments[nth]);
                argument
            }
            Kind::Constant(pattern) => each(&|i, j| pattern.at(i, j).into()),
            Kind::Transpose => each(&|i, j| operand(0)[(j, i)]),
            Kind::Keep(part) => each(&|i, j| if part.has(i, j) { operand(0)[(i, j)] } else { T::zero() }),
            Kind::Block([top, left]) => each(&|i, j| operand(0)[(top + i, left + j)]),
            Kind::Embed([top, left]) => {
                let mut whole = each(&|_, _| T::zero());
                whole.set_block((top, left), operand(0));
                whole
            }
            Kind::Entrywise(operator) => {
                let entry = |nth, i: usize, j: usize| operand(nth)[(i % operand(nth).rows(), j % operand(nth).cols())];
                each(&|i, j| operator.apply(entry(0, i, j), entry(1, i, j)))
            }
            Kind::Product => operand(0) * operand(1),
            Kind::Call(Routine::Solve(None)) => operand(0).clone().lu().into_parts().0.solve(operand(1).clone()),
            Kind::Call(Routine::Solve(Some(part))) => {
                let triangle = if part == Part::Lower { Triangle::Lower } else { Triangle::Upper };
                operand(0).solve_triangular(triangle, operand(1).clone()).into_parts().0
            }
            Kind::Call(Routine::Adjugate) => operand(0).clone().adjugate(),
            Kind::Result(_) => operand(0).clone(),
            Kind::Unknown | Kind::Frechet(_) | Kind::Call(_) => unreachable!("no rule on lanes has it"),
        };
        values.insert(id, value);
    }
    results.iter().flat_map(|id| vars(&mut values[id].clone())).collect()
}
