//! Which variables and arrays are *active*: those that vary with what is differentiated by.

use super::linear::sources;
use crate::graph::{Array, Location, Node, Refusal, Region, Rule, Type, Var, refuse};
use std::collections::HashSet;

#[derive(Default)]
pub(super) struct Activity {
    vars: HashSet<Var>,
    pub arrays: HashSet<Array>,
}

impl Activity {
    pub fn has(&self, var: Var) -> bool {
        self.vars.contains(&var)
    }

    pub fn add(&mut self, vars: impl IntoIterator<Item = Var>) {
        self.vars.extend(vars.into_iter().filter(|var| var.kind() == Type::Real));
    }

    /// The places of the active ones.
    pub fn among(&self, vars: &[Var]) -> Vec<usize> {
        (0..vars.len()).filter(|&at| self.has(vars[at])).collect()
    }

    /// The steps of a rule's value see its inputs as constants, which is right for one derivative but not for a second.
    pub fn check(&self, rule: &Rule, is_last: bool) {
        if !is_last && rule.values.iter().any(|&var| self.has(var)) {
            refuse(Refusal::NotDifferentiable(
                "past the first order, a `with_derivative` whose value captures what varies",
            ));
        }
    }

    pub fn spread(&mut self, nodes: &[Node]) {
        for node in nodes {
            match node {
                Node::Compute(result, operation) if sources(*operation).any(|var| self.has(var)) => self.add([*result]),
                Node::Load(vars, Location::Row(array, _)) if self.arrays.contains(array) => self.add(vars.clone()),
                Node::Store(vars, Location::Row(array, _)) | Node::Accumulate(vars, Location::Row(array, _))
                    if vars.iter().any(|&var| self.has(var)) =>
                {
                    self.arrays.insert(*array);
                }
                Node::Rule(rule) if rule.inputs.iter().any(|&var| self.has(var)) => self.add(rule.outputs.clone()),
                Node::Rule(rule) => self.add(self.among(&rule.values).into_iter().map(|at| rule.outputs[at])),
                Node::For(each) => self.spread_round(&each.start, &each.end, &[&each.step]),
                Node::While(until) => self.spread_round(&until.start, &until.end, &[&until.test, &until.step]),
                _ => {}
            }
        }
    }

    fn spread_round(&mut self, start: &[Var], end: &[Var], regions: &[&Region]) {
        let mut moving = self.among(start);
        loop {
            for &at in &moving {
                self.add(regions.iter().map(|region| region.parameters[at]).chain([end[at]]));
            }
            regions.iter().for_each(|region| self.spread(&region.nodes));
            moving = regions.iter().flat_map(|it| self.among(&it.results)).filter(|&at| !self.has(end[at])).collect();
            if moving.is_empty() {
                return;
            }
        }
    }
}
