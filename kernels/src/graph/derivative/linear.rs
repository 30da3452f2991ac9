//! The derivative of each operation, and the arithmetic that both passes record.

use crate::graph::{Binary, Operation, Type, Unary, Var, compute, constant, real_bits, tracing};

/// `value * factor`, perhaps negated.
#[derive(Clone, Copy)]
pub(super) struct Term {
    pub value: Var,
    pub factor: Option<Var>,
    pub is_negated: bool,
}

/// A result's tangent is the sum of these terms, with each value standing for its own tangent, over the divisor.
pub(super) struct Partials {
    pub terms: Vec<Term>,
    pub divisor: Option<Var>,
}

/// The operands that a result varies smoothly with. Nothing does with the bits of a float.
pub(super) fn sources(operation: Operation) -> impl Iterator<Item = Var> {
    let sources = match operation {
        Operation::Unary(Unary::Neg | Unary::Abs | Unary::Sqrt, a) | Operation::Binary(Binary::CopySign, a, _) => {
            [Some(a), None, None]
        }
        Operation::Binary(Binary::Add | Binary::Sub | Binary::Mul | Binary::Div, a, b) | Operation::Select(_, a, b) => {
            [Some(a), Some(b), None]
        }
        Operation::MulAdd(a, b, c) => [Some(a), Some(b), Some(c)],
        _ => [None; 3],
    };
    sources.into_iter().flatten()
}

/// For an operation that has [`sources`], and is no selection.
pub(super) fn partials(result: Var, operation: Operation) -> Partials {
    let sign = |var| binary(Binary::CopySign, real(1.0), var);
    let (terms, divisor) = match operation {
        Operation::Unary(Unary::Neg, a) => (vec![Term::of(a).negated()], None),
        Operation::Unary(Unary::Abs, a) => (vec![Term::of(a).times(select(is_zero(a), real(0.0), sign(a)))], None),
        Operation::Unary(Unary::Sqrt, a) => (vec![Term::of(a)], Some(binary(Binary::Add, result, result))),
        Operation::Binary(Binary::Add, a, b) => (vec![Term::of(a), Term::of(b)], None),
        Operation::Binary(Binary::Sub, a, b) => (vec![Term::of(a), Term::of(b).negated()], None),
        Operation::Binary(Binary::Mul, a, b) => (vec![Term::of(a).times(b), Term::of(b).times(a)], None),
        Operation::Binary(Binary::Div, a, b) => (vec![Term::of(a), Term::of(b).times(result).negated()], Some(b)),
        Operation::Binary(Binary::CopySign, a, b) => {
            (vec![Term::of(a).times(binary(Binary::Mul, sign(a), sign(b)))], None)
        }
        Operation::MulAdd(a, b, c) => (vec![Term::of(a).times(b), Term::of(b).times(a), Term::of(c)], None),
        _ => unreachable!("{operation:?} has no partial derivatives"),
    };
    let (zero, one) = (Some(real(0.0)), Some(real(1.0)));
    let terms = terms.into_iter().filter(|term| term.factor != zero);
    Partials {
        terms: terms.map(|term| Term { factor: term.factor.filter(|&it| Some(it) != one), ..term }).collect(),
        divisor,
    }
}

impl Term {
    pub fn of(value: Var) -> Self {
        Self { value, factor: None, is_negated: false }
    }

    fn times(self, factor: Var) -> Self {
        Self { factor: Some(factor), ..self }
    }

    fn negated(self) -> Self {
        Self { is_negated: true, ..self }
    }
}

/// The products come last and by sign, so that they make chains of multiply-adds.
pub(super) fn sum(mut terms: Vec<Term>) -> Option<Var> {
    terms.sort_by_key(|term| (term.factor.is_some(), term.is_negated));
    terms.into_iter().fold(None, |sum, Term { value, factor, is_negated }| {
        let signed = || if is_negated { compute(Type::Real, Operation::Unary(Unary::Neg, value)) } else { value };
        Some(match (sum, factor) {
            (None, None) => signed(),
            (None, Some(factor)) => binary(Binary::Mul, signed(), factor),
            (Some(sum), None) => binary(if is_negated { Binary::Sub } else { Binary::Add }, sum, value),
            (Some(sum), Some(factor)) => compute(Type::Real, Operation::MulAdd(signed(), factor, sum)),
        })
    })
}

pub(super) fn real(value: f64) -> Var {
    constant(Type::Real, real_bits(value, tracing().width))
}

pub(super) fn int(value: i64) -> Var {
    constant(Type::Int, value)
}

pub(super) fn truth(value: bool) -> Var {
    constant(Type::Truth, value.into())
}

pub(super) fn or_zero(var: Option<Var>) -> Var {
    var.unwrap_or_else(|| real(0.0))
}

pub(super) fn binary(operator: Binary, a: Var, b: Var) -> Var {
    compute(operator.result(a.kind()), Operation::Binary(operator, a, b))
}

pub(super) fn not(mask: Var) -> Var {
    compute(Type::Truth, Operation::Unary(Unary::Not, mask))
}

pub(super) fn select(mask: Var, yes: Var, no: Var) -> Var {
    compute(yes.kind(), Operation::Select(mask, yes, no))
}

pub(super) fn is_zero(var: Var) -> Var {
    binary(Binary::Eq, var, real(0.0))
}

/// The same value under a name of its own, if it is real.
pub(super) fn copy(var: Var) -> Var {
    if var.kind() == Type::Real { binary(Binary::Mul, var, real(1.0)) } else { var }
}
