//! Differentiates a whole formula: by the rules for a push-forward, and by transposing that for a pull-back.

use super::{Formula, Kind, Matrix, Operator, Part, Routine, Step};
use opsmith_kernels::__private::{Mode, Pass};
use std::collections::{BTreeMap, BTreeSet};

/// The matrices in an op's slots, or those that steps have.
pub(crate) type Matrices<'f> = BTreeMap<usize, Matrix<'f>>;

/// Adds the seeds to `inputs`, and gives the outputs of the derivative. `None` if a routine has no rule.
pub(crate) fn differentiate<'f>(
    formula: &'f Formula,
    inputs: &mut Matrices<'f>,
    outputs: &Matrices<'f>,
    pass: &Pass,
) -> Option<Matrices<'f>> {
    let (seeded, varied) = if pass.mode == Mode::PushForward { (&*inputs, outputs) } else { (outputs, &*inputs) };
    let seeds = pass
        .seeds
        .iter()
        .map(|&(slot, seed)| (seeded[&slot], formula.add(Kind::Argument(seed), &[], seeded[&slot].shape())));
    let (seeds, varied) = (Vec::from_iter(seeds), Vec::from_iter(pass.results.iter().map(|(slot, _)| varied[slot])));
    inputs.extend(pass.seeds.iter().map(|&(_, slot)| slot).zip(seeds.iter().map(|&(_, seed)| seed)));
    let results = match pass.mode {
        Mode::PushForward => {
            push_forward(formula, seeds.iter().map(|&(input, seed)| (input.id, seed)).collect(), &varied)?
        }
        Mode::PullBack => {
            let unknowns = Vec::from_iter(varied.iter().map(|input| formula.add(Kind::Unknown, &[], input.shape())));
            let (outputs, cotangents): (Vec<_>, Vec<_>) = seeds.into_iter().unzip();
            let tangents =
                push_forward(formula, varied.iter().map(|input| input.id).zip(unknowns.clone()).collect(), &outputs)?;
            Transposer::new(formula, cotangents).run(&tangents, &unknowns)
        }
    };
    Some(pass.results.iter().map(|&(_, slot)| slot).zip(results).collect())
}

fn push_forward<'f>(
    formula: &'f Formula,
    mut tangents: Matrices<'f>,
    outputs: &[Matrix<'f>],
) -> Option<Vec<Matrix<'f>>> {
    let matrix = |id| Matrix { formula, id };
    let tangent =
        |tangents: &Matrices<'f>, of: Matrix<'f>| tangents.get(&of.id).copied().unwrap_or_else(|| of.zeros(of.shape()));
    let moving = |step: &Step| if let Kind::Call(routine) = step.kind { routine.moving() } else { step.operands.len() };
    for id in formula.reached(outputs.iter().map(|output| output.id), moving) {
        let Step { kind, operands, shape } = formula.step(id);
        let operands = Vec::from_iter(operands.into_iter().map(matrix));
        let changes = Vec::from_iter(operands.iter().map(|&operand| tangent(&tangents, operand)));
        if changes.iter().all(|change| change.is_zero()) {
            continue;
        }
        let (a, b, da, db) = (operands[0], operands[operands.len() - 1], changes[0], changes[changes.len() - 1]);
        let change = match kind {
            Kind::Transpose => da.t(),
            Kind::Keep(part) => da.keep(part),
            Kind::Block(corner) => da.block(corner, shape),
            Kind::Embed(corner) => da.embed(corner, shape),
            Kind::Entrywise(operator @ (Operator::Add | Operator::Sub)) => da.entrywise(operator, db),
            Kind::Entrywise(Operator::Mul) => da.times_each(b) + db.times_each(a),
            Kind::Entrywise(operator @ (Operator::Div | Operator::Over)) => {
                (da - db.times_each(matrix(id))).entrywise(operator, b)
            }
            Kind::Entrywise(operator @ (Operator::Neg | Operator::Conj | Operator::Re)) => da.entrywise(operator, da),
            Kind::Entrywise(operator) if operator.is_linear() => da.entrywise(operator, b),
            Kind::Product => da * b + a * db,
            Kind::Frechet(_) => db,
            Kind::Call(routine) if changes[..routine.moving()].iter().any(|change| !change.is_zero()) => {
                let results = Vec::from_iter((id + 1..=id + shape[0]).map(matrix));
                tangents.extend((id + 1..).zip(routine.tangents(&operands, &results, &changes)?));
                continue;
            }
            _ => continue,
        };
        tangents.insert(id, change);
    }
    Some(outputs.iter().map(|&output| tangent(&tangents, output)).collect())
}

/// A cotangent that is all zeros contributes nothing, even where a rule divides by zero for it. So each term knows which
/// of the seeds it comes from, as a set of bits, and is mended before it joins a term from others.
struct Transposer<'f> {
    formula: &'f Formula,
    seeds: Vec<Matrix<'f>>,
    /// For each set, what is zero where all its seeds are.
    sizes: BTreeMap<u64, Matrix<'f>>,
    terms: BTreeMap<usize, BTreeMap<u64, Matrix<'f>>>,
}

impl<'f> Transposer<'f> {
    fn new(formula: &'f Formula, seeds: Vec<Matrix<'f>>) -> Self {
        let sizes = seeds.iter().enumerate().map(|(nth, seed)| (1 << nth, seed.size())).collect();
        Self { formula, seeds, sizes, terms: BTreeMap::new() }
    }

    /// `tangents` are linear in the `unknowns`.
    fn run(mut self, tangents: &[Matrix<'f>], unknowns: &[Matrix<'f>]) -> Vec<Matrix<'f>> {
        let (formula, mut linear) = (self.formula, BTreeSet::from_iter(unknowns.iter().map(|unknown| unknown.id)));
        for id in formula.needed(tangents.iter().map(|tangent| tangent.id)) {
            if formula.step(id).operands.iter().any(|operand| linear.contains(operand)) {
                linear.insert(id);
            }
        }
        for (nth, tangent) in tangents.iter().enumerate() {
            self.add(*tangent, 1 << nth, self.seeds[nth]);
        }
        for &id in linear.iter().rev().filter(|&&id| formula.step(id).kind != Kind::Unknown) {
            let Some((set, cotangent)) = self.total(id) else { continue };
            let Step { kind, operands, .. } = formula.step(id);
            for (nth, &operand) in operands.iter().enumerate().filter(|(_, operand)| linear.contains(operand)) {
                let operands = Vec::from_iter(operands.iter().map(|&id| Matrix { formula, id }));
                if let Some(term) = transposed(kind, &operands, nth, cotangent) {
                    self.add(Matrix { formula, id: operand }, set, term);
                }
            }
        }
        let gradient = |unknown: &Matrix<'f>| match self.total(unknown.id) {
            Some((set, gradient)) => self.mended(set, gradient),
            None => unknown.zeros(unknown.shape()),
        };
        unknowns.iter().map(gradient).collect()
    }

    fn add(&mut self, to: Matrix<'f>, set: u64, term: Matrix<'f>) {
        self.terms.entry(to.id).or_default().entry(set).and_modify(|sum| *sum = *sum + term).or_insert(term);
    }

    fn total(&mut self, id: usize) -> Option<(u64, Matrix<'f>)> {
        let terms = self.terms.remove(&id)?;
        let all = terms.keys().fold(0, |all, set| all | set);
        let terms = terms.into_iter().map(|(set, term)| if set == all { term } else { self.mended(set, term) });
        Some((all, terms.reduce(|sum, term| sum + term)?))
    }

    fn mended(&mut self, set: u64, term: Matrix<'f>) -> Matrix<'f> {
        let sizes = (0..self.seeds.len()).filter(|nth| set >> nth & 1 == 1).map(|nth| self.sizes[&(1 << nth)]);
        let size = sizes.reduce(|sum, size| sum + size).expect("a term has a seed");
        term.entrywise(Operator::Mend, *self.sizes.entry(set).or_insert(size))
    }
}

/// What the cotangent of a step gives to the `nth` of its operands, in which it is linear.
fn transposed<'f>(kind: Kind, operands: &[Matrix<'f>], nth: usize, cotangent: Matrix<'f>) -> Option<Matrix<'f>> {
    let (shape, other) = (operands[nth].shape(), operands[operands.len() - 1 - nth]);
    Some(match (kind, nth) {
        (Kind::Transpose, _) => cotangent.t(),
        (Kind::Keep(part), _) => cotangent.keep(part),
        (Kind::Block(corner), _) => cotangent.embed(corner, shape),
        (Kind::Embed(corner), _) => cotangent.block(corner, shape),
        (Kind::Entrywise(Operator::Add), _) | (Kind::Entrywise(Operator::Sub), 0) => cotangent.summed_to(shape),
        (Kind::Entrywise(Operator::Sub), _) => -cotangent.summed_to(shape),
        (Kind::Entrywise(operator @ (Operator::Neg | Operator::Conj | Operator::Re)), 0) => {
            cotangent.entrywise(operator, cotangent)
        }
        (Kind::Entrywise(operator @ Operator::Mul), _) | (Kind::Entrywise(operator @ Operator::Div), 0) => {
            cotangent.entrywise(operator, other.conj()).summed_to(shape)
        }
        (Kind::Entrywise(operator), 0) => cotangent.entrywise(operator, other).summed_to(shape),
        (Kind::Product, 0) => cotangent * other.adjoint(),
        (Kind::Product, _) => other.adjoint() * cotangent,
        (Kind::Frechet(function), 1) => operands[0].frechet(function, cotangent.adjoint()).adjoint(),
        (Kind::Result(_), _) => cotangent,
        (Kind::Call(Routine::Solve(triangle)), _) => {
            let mirrored = triangle.map(|part| if part == Part::Lower { Part::Upper } else { Part::Lower });
            other.adjoint().solve_with(mirrored, cotangent)
        }
        _ => return None,
    })
}
