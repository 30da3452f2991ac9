//! Visits the nodes of a graph and what they name, for the passes that rewrite it.

use super::record::{fresh, in_hand};
use super::{Array, Cap, Location, Node, Operation, Region, RowIndex, Var};
use std::collections::HashMap;

/// Something that a node names.
pub(super) enum Mention<'a> {
    Use(&'a mut Var),
    Definition(&'a mut Var),
    Scratch(&'a mut usize),
    Declaration(&'a mut usize),
    /// The index of an [`Operation::Parameter`].
    Number(&'a mut usize),
}

type See<'s> = &'s mut dyn FnMut(Mention<'_>);

fn uses<'a>(vars: impl IntoIterator<Item = &'a mut Var>, see: See<'_>) {
    vars.into_iter().for_each(|var| see(Mention::Use(var)));
}

fn definitions(vars: &mut [Var], see: See<'_>) {
    vars.iter_mut().for_each(|var| see(Mention::Definition(var)));
}

impl Node {
    /// Shows all that it names, each definition before its uses.
    pub(super) fn visit(&mut self, see: See<'_>) {
        match self {
            Self::Compute(result, operation) => {
                match operation {
                    Operation::Unary(_, a) => uses([a], see),
                    Operation::Binary(_, a, b) | Operation::Integral(_, a, b) => uses([a, b], see),
                    Operation::MulAdd(a, b, c) | Operation::Select(a, b, c) => uses([a, b, c], see),
                    Operation::Parameter { index, .. } => see(Mention::Number(index)),
                    Operation::Length(_) | Operation::Position => {}
                }
                see(Mention::Definition(result));
            }
            Self::Load(vars, location) => {
                location.visit(see);
                definitions(vars, see);
            }
            Self::Store(vars, location) | Self::Accumulate(vars, location) => {
                location.visit(see);
                uses(vars, see);
            }
            Self::Declare { array, .. } => see(Mention::Declaration(array)),
            Self::Require { ok, cause } => uses([ok, cause], see),
            Self::Unless(var) => uses([var], see),
            Self::For(each) => {
                uses(&mut each.start, see);
                each.step.visit(see);
                definitions(&mut each.end, see);
            }
            Self::While(until) => {
                if let Cap::Parameter(index) = &mut until.cap {
                    see(Mention::Number(index));
                }
                uses(&mut until.start, see);
                until.test.visit(see);
                until.step.visit(see);
                definitions(&mut until.end, see);
            }
            Self::Rule(rule) => {
                uses(rule.inputs.iter_mut().chain(&mut rule.values), see);
                definitions(&mut rule.outputs, see);
                rule.derivative.visit(see);
            }
        }
    }

    /// The regions of a loop.
    pub(super) fn regions(&mut self) -> impl DoubleEndedIterator<Item = &mut Region> {
        let (first, second) = match self {
            Self::For(each) => (Some(&mut each.step), None),
            Self::While(until) => (Some(&mut until.test), Some(&mut until.step)),
            _ => (None, None),
        };
        first.into_iter().chain(second)
    }
}

impl Location {
    fn visit(&mut self, see: See<'_>) {
        if let Self::Row(Array::Scratch(array), _) = self {
            see(Mention::Scratch(array));
        }
        if let Self::Row(_, RowIndex::Counter(index) | RowIndex::Entry(index)) = self {
            see(Mention::Use(index));
        }
    }
}

impl Region {
    fn visit(&mut self, see: See<'_>) {
        definitions(&mut self.parameters, see);
        self.nodes.iter_mut().for_each(|node| node.visit(see));
        uses(&mut self.results, see);
    }

    /// A copy for the graph in hand, with `arguments` for its parameters and new names for all that it defines.
    pub(crate) fn instance(&self, arguments: &[Var]) -> Self {
        let mut vars = HashMap::<_, _>::from_iter(self.parameters.iter().copied().zip(arguments.iter().copied()));
        let (mut copy, mut arrays) = (Self { parameters: Vec::new(), ..self.clone() }, HashMap::new());
        copy.visit(&mut |mention| match mention {
            Mention::Use(var) => *var = *vars.get(var).unwrap_or(var),
            Mention::Definition(var) => *var = *vars.entry(*var).or_insert(fresh([var.kind()])[0]),
            Mention::Scratch(array) => *array = *arrays.get(array).unwrap_or(array),
            Mention::Declaration(array) => {
                *array = *arrays.entry(*array).or_insert(in_hand(|graph| graph.add_scratch(graph.scratch[*array])));
            }
            Mention::Number(_) => {}
        });
        Self { parameters: arguments.to_vec(), ..copy }
    }

    /// Records an instance, and gives its results.
    pub(crate) fn inline(&self, arguments: &[Var]) -> Vec<Var> {
        let Self { nodes, results, .. } = self.instance(arguments);
        nodes.into_iter().for_each(super::push);
        results
    }
}

/// Calls `see` with each node, those in loops too.
pub(crate) fn each_node<'a>(nodes: &'a [Node], see: &mut dyn FnMut(&'a Node)) {
    for node in nodes {
        see(node);
        match node {
            Node::For(each) => each_node(&each.step.nodes, see),
            Node::While(until) => [&until.test, &until.step].into_iter().for_each(|it| each_node(&it.nodes, see)),
            _ => {}
        }
    }
}

/// Drops the nodes that `keep` refuses, those in loops too.
pub(super) fn retain(nodes: &mut Vec<Node>, keep: &dyn Fn(&Node) -> bool) {
    nodes.retain(keep);
    nodes.iter_mut().flat_map(Node::regions).for_each(|region| retain(&mut region.nodes, keep));
}

/// Makes room for `added` more inputs after the first `inputs`, which moves the attributes.
pub(crate) fn add_inputs(nodes: &mut [Node], inputs: usize, added: usize) {
    for node in nodes {
        node.visit(&mut |mention| match mention {
            Mention::Number(index) if *index >= inputs => *index += added,
            _ => {}
        });
    }
}

/// How often each of so many variables is used.
pub(crate) fn count_uses(nodes: &mut [Node], vars: usize) -> Vec<u32> {
    let mut uses = vec![0; vars];
    for node in nodes {
        node.visit(&mut |mention| {
            if let Mention::Use(var) = mention {
                uses[var.number()] += 1;
            }
        });
    }
    uses
}
