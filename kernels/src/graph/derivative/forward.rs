//! Records nodes together with their tangents. A variable that has none does not move.

use super::activity::Activity;
use super::linear::{Partials, Term, binary, copy, or_zero, partials, real, select, sources, sum};
use crate::graph::record::{declare, open_with};
use crate::graph::{Array, Binary, Location, Node, Operation, Region, RowIndex, Rule, Type, Var};
use crate::graph::{close, fresh, in_hand, push};
use std::collections::HashMap;
use std::mem::take;

#[derive(Default)]
pub(super) struct Forward {
    pub active: Activity,
    pub tangents: HashMap<Var, Var>,
    /// Where the tangents of an array's rows are.
    pub shadows: HashMap<Array, Array>,
    /// Whether the result is never differentiated again.
    pub is_last: bool,
}

impl Forward {
    /// Records a region's nodes, given the tangents of some variables, and gives those of its results.
    pub fn through(
        region: Region,
        tangents: impl IntoIterator<Item = (Var, Var)>,
        is_last: bool,
    ) -> impl Iterator<Item = Option<Var>> {
        let mut forward = Self { tangents: tangents.into_iter().collect(), is_last, ..Self::default() };
        forward.run(region.nodes);
        region.results.into_iter().map(move |var| forward.tangent(var))
    }

    /// It leaves out what the nodes store in outputs or require.
    pub fn run(&mut self, nodes: Vec<Node>) {
        self.active.add(self.tangents.keys().copied());
        self.active.spread(&nodes);
        nodes.into_iter().for_each(|node| self.node(node));
    }

    pub fn tangent(&self, var: Var) -> Option<Var> {
        self.tangents.get(&var).copied()
    }

    fn node(&mut self, mut node: Node) {
        match &mut node {
            Node::Require { .. } | Node::Store(_, Location::Item(_)) => return,
            Node::Store(vars, Location::Row(array @ Array::Operand { .. }, row)) => {
                return self.write_shadow(Node::Store, vars, *array, *row);
            }
            Node::Accumulate(_, Location::Item(_)) => return,
            Node::Accumulate(vars, Location::Row(array @ Array::Operand { .. }, row)) => {
                return self.write_shadow(Node::Accumulate, vars, *array, *row);
            }
            Node::For(each) => self.widen(&mut each.start, &mut each.end, &mut [&mut each.step]),
            Node::While(until) => self.widen(&mut until.start, &mut until.end, &mut [&mut until.test, &mut until.step]),
            _ => {}
        }
        push(node.clone());
        match node {
            Node::Compute(result, operation) if sources(operation).any(|var| self.tangents.contains_key(&var)) => {
                let tangent = self.of_operation(result, operation);
                self.tangents.extend(tangent.map(|tangent| (result, tangent)));
            }
            Node::Declare { array, is_zeroed } if self.active.arrays.contains(&Array::Scratch(array)) => {
                let (rows, width) = in_hand(|graph| graph.scratch[array]);
                self.shadows.insert(Array::Scratch(array), declare(rows, width, is_zeroed));
            }
            Node::Load(vars, Location::Row(array, row)) if self.shadows.contains_key(&array) => {
                let tangents = fresh(vec![Type::Real; vars.len()]);
                push(Node::Load(tangents.clone(), Location::Row(self.shadows[&array], row)));
                self.tangents.extend(vars.into_iter().zip(tangents).filter(|(var, _)| var.kind() == Type::Real));
            }
            Node::Store(vars, Location::Row(array, row)) => self.write_shadow(Node::Store, &vars, array, row),
            Node::Accumulate(vars, Location::Row(array, row)) => self.write_shadow(Node::Accumulate, &vars, array, row),
            Node::Rule(rule) => self.follow(&rule),
            _ => {}
        }
    }

    fn write_shadow(&self, write: fn(Vec<Var>, Location) -> Node, vars: &[Var], array: Array, row: RowIndex) {
        if let Some(&shadow) = self.shadows.get(&array) {
            push(write(vars.iter().map(|&var| or_zero(self.tangent(var))).collect(), Location::Row(shadow, row)));
        }
    }

    fn of_operation(&self, result: Var, operation: Operation) -> Option<Var> {
        if let Operation::Select(mask, yes, no) = operation {
            return Some(select(mask, or_zero(self.tangent(yes)), or_zero(self.tangent(no))));
        }
        let Partials { terms, divisor } = partials(result, operation);
        let terms = terms.into_iter().filter_map(|term| Some(Term { value: self.tangent(term.value)?, ..term }));
        sum(terms.collect()).map(|sum| divisor.map_or(sum, |divisor| binary(Binary::Div, sum, divisor)))
    }

    fn follow(&mut self, rule: &Rule) {
        self.active.check(rule, self.is_last);
        let mut ruled = Vec::new();
        if rule.inputs.iter().any(|var| self.tangents.contains_key(var)) {
            let origin = Vec::from_iter(rule.inputs.iter().map(|_| copy(real(0.0))));
            let tangents = origin.iter().zip(&rule.inputs).filter_map(|(&at, &var)| Some((at, self.tangent(var)?)));
            ruled.extend(Self::through(rule.derivative.instance(&origin), tangents, self.is_last));
        }
        for (at, (&output, &value)) in rule.outputs.iter().zip(&rule.values).enumerate() {
            let terms = ruled.get(at).copied().flatten().into_iter().chain(self.tangent(value)).map(Term::of);
            self.tangents.extend(sum(terms.collect()).map(|tangent| (output, tangent)));
        }
    }

    /// Adds the tangents of a loop's state to that state.
    fn widen(&mut self, start: &mut Vec<Var>, end: &mut Vec<Var>, regions: &mut [&mut Region]) {
        let (len, moving) = (start.len(), self.active.among(end));
        let with_new_tangents = |this: &mut Self, vars: &mut Vec<Var>| {
            let tangents = fresh(vec![Type::Real; moving.len()]);
            this.tangents.extend(moving.iter().map(|&at| vars[at]).zip(tangents.clone()));
            vars.splice(len..len, tangents);
        };
        let with_tangents = |this: &Self, vars: &mut Vec<Var>| {
            let tangents = Vec::from_iter(moving.iter().map(|&at| or_zero(this.tangent(vars[at]))));
            vars.splice(len..len, tangents);
        };
        with_tangents(self, start);
        for region in regions {
            let Region { mut parameters, nodes, mut results } = take(*region);
            with_new_tangents(self, &mut parameters);
            open_with(parameters);
            nodes.into_iter().for_each(|node| self.node(node));
            with_tangents(self, &mut results);
            **region = close(results);
        }
        with_new_tangents(self, end);
    }
}
