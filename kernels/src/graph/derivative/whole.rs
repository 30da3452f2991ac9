//! The derivative of an op's whole graph, from the loads of its seeds to the stores of its results.

use super::forward::Forward;
use super::linear::{Term, binary, is_zero, not, or_zero, real, select, sum, truth};
use super::reverse::{Cotangent, Ending, Reverse};
use crate::graph::record::declare;
use crate::graph::visit::each_node;
use crate::graph::{Array, Binary, For, Length, Location, Mode, Node, Operation, Pass, RowIndex, Type, Var};
use crate::graph::{close, fresh, open, push};

/// How a graph loads or stores the item in a slot.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Form {
    /// An element has so many `parts`. A term of a sum is zero if its item fails.
    Whole { rows: usize, cols: usize, parts: usize, is_hermitian: bool, is_term: bool },
    /// Its entries are read, or added to, by index.
    Table,
    /// A row has `width` variables.
    Rows { length: Length, width: usize, is_transposed: bool },
}

/// Records the derivative of `nodes`, whose first slots are so many `inputs`.
pub(crate) fn differentiate(nodes: Vec<Node>, inputs: usize, pass: &Pass, form: &dyn Fn(usize) -> Form, is_last: bool) {
    let whole = Whole { nodes: &nodes, inputs, pass, form };
    match pass.mode {
        Mode::PushForward => whole.push_forward(Forward { is_last, ..Forward::default() }),
        Mode::PullBack => whole.pull_back(Reverse::new(is_last)),
    }
}

struct Whole<'a> {
    nodes: &'a [Node],
    inputs: usize,
    pass: &'a Pass,
    form: &'a dyn Fn(usize) -> Form,
}

impl Whole<'_> {
    /// The variables of an item that is loaded or stored whole, or is a number on the host, each with its place in that.
    fn vars(&self, slot: usize) -> Vec<(usize, Var)> {
        let vars = self.nodes.iter().flat_map(|node| match *node {
            Node::Load(ref vars, Location::Item(own)) | Node::Store(ref vars, Location::Item(own)) if own == slot => {
                vars.iter().copied().enumerate().collect()
            }
            Node::Compute(var, Operation::Parameter { index, part }) if index == slot && slot < self.inputs => {
                vec![(part, var)]
            }
            _ => Vec::new(),
        });
        vars.collect()
    }

    /// The items that do not fail.
    fn ok(&self) -> Var {
        let mut conditions =
            self.nodes.iter().filter_map(|node| if let Node::Require { ok, .. } = node { Some(*ok) } else { None });
        conditions.next().unwrap_or_else(|| truth(true))
    }

    fn push_forward(&self, mut forward: Forward) {
        for &(slot, seed) in &self.pass.seeds {
            match (self.form)(slot) {
                form @ (Form::Rows { .. } | Form::Table) => {
                    let [rows, tangents] = [slot, seed].map(|slot| form.array(slot));
                    forward.active.arrays.insert(rows);
                    forward.shadows.insert(rows, tangents);
                }
                form => {
                    let tangents = form.symmetrised(load(form.width(), Location::Item(seed)));
                    forward.tangents.extend(self.vars(slot).into_iter().map(|(at, var)| (var, tangents[at])));
                }
            }
        }
        forward.shadows.extend(self.result_rows());
        forward.run(self.nodes.to_vec());
        let (ok, poison) = (self.ok(), select(self.ok(), real(1.0), real(f64::NAN)));
        let finish = |form, tangent| match form {
            Form::Whole { is_term: true, .. } => select(ok, tangent, real(0.0)),
            _ => binary(Binary::Mul, tangent, poison),
        };
        let tangents = |slot| self.vars(slot).into_iter().map(|(_, var)| or_zero(forward.tangent(var))).collect();
        self.store(&mut { tangents }, &|array| forward.shadows[array], &finish);
    }

    fn pull_back(&self, mut reverse: Reverse) {
        for &(slot, _) in &self.pass.results {
            reverse.active.add(self.vars(slot).into_iter().map(|(_, var)| var));
        }
        reverse.shadows.extend(self.result_rows());
        reverse.active.arrays.extend(reverse.shadows.keys());
        let records = reverse.advance(self.nodes);

        // A rule may divide by zero for the sake of one output, which then must not spoil the gradient of another.
        let mut has_rules = false;
        each_node(self.nodes, &mut |node| has_rules |= matches!(node, Node::Rule(_)));
        let mut matters = truth(false);
        for &(slot, seed) in &self.pass.seeds {
            let is_nonzero = match (self.form)(slot) {
                Form::Rows { length, width, is_transposed } => {
                    let [rows, cotangents] = [slot, seed].map(|slot| Array::Operand { slot, is_transposed });
                    reverse.shadows.insert(rows, cotangents);
                    let look =
                        |any: &[Var], row| vec![any_nonzero(any[0], &load(width, Location::Row(cotangents, row)))];
                    sweep(length, vec![truth(false)], &look)[0]
                }
                Form::Table => {
                    reverse.shadows.insert(Form::Table.array(slot), Form::Table.array(seed));
                    self.ok()
                }
                form @ Form::Whole { is_term, .. } => {
                    let cotangents = load(form.width(), Location::Item(seed));
                    let is_nonzero = any_nonzero(truth(false), &cotangents);
                    let is_nonzero = if is_term { binary(Binary::And, is_nonzero, self.ok()) } else { is_nonzero };
                    let guard = (has_rules && self.pass.seeds.len() > 1).then_some(is_nonzero);
                    for (at, var) in self.vars(slot) {
                        reverse.add(var, Some(Cotangent { value: cotangents[at], guard, is_mended: true }));
                    }
                    is_nonzero
                }
            };
            matters = binary(Binary::Or, matters, is_nonzero);
        }
        let ending = Ending { ok: self.ok(), matters, is_last: reverse.is_last };
        reverse.ending = Some(ending);
        reverse.retreat(self.nodes, records);

        let shadows = reverse.shadows.clone();
        let mut gradients = |slot| {
            let mut terms = vec![Vec::new(); (self.form)(slot).width()];
            self.vars(slot).into_iter().for_each(|(at, var)| terms[at].push(Term::of(reverse.settled(var))));
            (self.form)(slot).symmetrised(terms.into_iter().map(sum).map(or_zero).collect())
        };
        self.store(&mut gradients, &|array| shadows[array], &|_, gradient| ending.finish(gradient));
    }

    /// Scratch for the results that come by rows, which are stored only once it is known whether the item failed.
    /// Those for a table go straight into it.
    fn result_rows(&self) -> impl Iterator<Item = (Array, Array)> {
        self.pass.results.iter().filter_map(|&(slot, result)| match (self.form)(slot) {
            Form::Table => Some((Form::Table.array(slot), Form::Table.array(result))),
            Form::Rows { length, width, is_transposed } => {
                Some((Array::Operand { slot, is_transposed }, declare(length, width, true)))
            }
            Form::Whole { .. } => None,
        })
    }

    fn store(
        &self,
        whole: &mut dyn FnMut(usize) -> Vec<Var>,
        shadow: &dyn Fn(&Array) -> Array,
        finish: &dyn Fn(Form, Var) -> Var,
    ) {
        for &(slot, result) in &self.pass.results {
            let form = (self.form)(slot);
            let store =
                |vars: Vec<Var>, to| push(Node::Store(vars.into_iter().map(|it| finish(form, it)).collect(), to));
            match form {
                Form::Whole { .. } => store(whole(slot), Location::Item(result)),
                Form::Rows { length, width, .. } => drop(sweep(length, Vec::new(), &|_, row| {
                    store(
                        load(width, Location::Row(shadow(&form.array(slot)), row)),
                        Location::Row(form.array(result), row),
                    );
                    Vec::new()
                })),
                Form::Table => {}
            }
        }
    }
}

impl Form {
    /// The variables that one node moves.
    pub(crate) fn width(self) -> usize {
        match self {
            Self::Whole { rows, cols, parts, .. } => rows * cols * parts,
            Self::Rows { width, .. } => width,
            Self::Table => unreachable!("only the body moves its entries"),
        }
    }

    fn array(self, slot: usize) -> Array {
        Array::Operand { slot, is_transposed: matches!(self, Self::Rows { is_transposed: true, .. }) }
    }

    /// The Hermitian part, if the item stands for a Hermitian matrix.
    fn symmetrised(self, vars: Vec<Var>) -> Vec<Var> {
        let Self::Whole { cols, parts, is_hermitian: true, .. } = self else { return vars };
        let entries = vars.iter().enumerate().map(|(at, &var)| {
            let (i, j, part) = (at / parts / cols, at / parts % cols, at % parts);
            let mirrored = vars[(j * cols + i) * parts + part];
            binary(Binary::Mul, binary(if part == 0 { Binary::Add } else { Binary::Sub }, var, mirrored), real(0.5))
        });
        entries.collect()
    }
}

fn load(width: usize, location: Location) -> Vec<Var> {
    let vars = fresh(vec![Type::Real; width]);
    push(Node::Load(vars.clone(), location));
    vars
}

fn any_nonzero(so_far: Var, vars: &[Var]) -> Var {
    let all_zero = vars.iter().fold(truth(true), |all, &var| binary(Binary::And, all, is_zero(var)));
    binary(Binary::Or, so_far, not(all_zero))
}

/// Passes a state through `step` at each row, and gives the last.
pub(crate) fn sweep(length: Length, start: Vec<Var>, step: &dyn Fn(&[Var], RowIndex) -> Vec<Var>) -> Vec<Var> {
    let kinds = || start.iter().map(|var| var.kind());
    let (parameters, end) = (open(kinds().chain([Type::Counter])), fresh(kinds()));
    let step = close(step(&parameters[..start.len()], RowIndex::Counter(parameters[start.len()])));
    push(Node::For(Box::new(For { length, backwards: false, start, step, end: end.clone() })));
    end
}
