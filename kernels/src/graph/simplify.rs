//! Takes from a graph what does not change its results, down to their bits: rules, repeated work and dead nodes.

use super::visit::Mention;
use super::{Array, Binary, Graph, Location, Node, Operation, Region, Type, Unary, Var};
use std::collections::HashMap;
use std::mem::take;

impl Graph {
    /// Its reals are `width` bytes wide, and it reads zeros from the `absent` slots.
    pub(crate) fn simplified(mut self, width: usize, absent: &[usize]) -> Self {
        let nodes = take(&mut self.nodes);
        let mut nodes = Folder::new(&mut self, width, absent).nodes(nodes);
        let mut live = Liveness { vars: vec![false; self.vars], arrays: vec![false; self.scratch.len()], grew: true };
        while take(&mut live.grew) {
            live.mark(&mut nodes);
        }
        live.sweep(&mut nodes);
        self.renumbered(nodes)
    }

    fn renumbered(self, mut nodes: Vec<Node>) -> Self {
        let constants = HashMap::<_, _>::from_iter(self.constants.iter().copied());
        let (mut vars, mut arrays) = (vec![None; self.vars], vec![0; self.scratch.len()]);
        let mut new = Self { constants: Vec::new(), scratch: Vec::new(), vars: 0, ..self };
        for node in &mut nodes {
            node.visit(&mut |mention| match mention {
                Mention::Use(var) | Mention::Definition(var) => {
                    *var = *vars[var.number()].get_or_insert_with(|| {
                        let name = new.add_var(var.kind());
                        new.constants.extend(constants.get(var).map(|&bits| (name, bits)));
                        name
                    });
                }
                Mention::Declaration(array) => {
                    arrays[*array] = new.add_scratch(self.scratch[*array]);
                    *array = arrays[*array];
                }
                Mention::Scratch(array) => *array = arrays[*array],
                Mention::Number(_) => {}
            });
        }
        Self { nodes, ..new }
    }
}

/// Replaces each variable with an earlier one that has the same value.
struct Folder<'a> {
    names: Vec<Option<Var>>,
    definitions: Vec<Option<Operation>>,
    bits: Vec<Option<i64>>,
    /// What the regions around have computed.
    known: HashMap<(Type, Operation), Var>,
    truths: [Var; 2],
    zero: Var,
    one: i64,
    absent: &'a [usize],
}

impl<'a> Folder<'a> {
    fn new(graph: &mut Graph, width: usize, absent: &'a [usize]) -> Self {
        let [no, yes, zero] = [(Type::Truth, 0), (Type::Truth, 1), (Type::Real, 0)].map(|(kind, bits)| {
            let var = graph.add_var(kind);
            graph.constants.push((var, bits));
            var
        });
        let (names, definitions, mut bits) = (vec![None; graph.vars], vec![None; graph.vars], vec![None; graph.vars]);
        graph.constants.iter().for_each(|&(var, value)| bits[var.number()] = Some(value));
        let one = super::real_bits(1.0, width);
        Self { names, definitions, bits, known: HashMap::new(), truths: [no, yes], zero, one, absent }
    }

    fn rename(&self, var: &mut Var) {
        *var = self.names[var.number()].unwrap_or(*var);
    }

    fn nodes(&mut self, mut nodes: Vec<Node>) -> Vec<Node> {
        nodes.retain_mut(|node| self.is_needed(node));
        for node in &nodes {
            if let Node::Compute(result, operation) = node {
                self.known.remove(&(result.kind(), *operation));
            }
        }
        nodes
    }

    fn region(&mut self, region: &mut Region) {
        region.nodes = self.nodes(take(&mut region.nodes));
        region.results.iter_mut().for_each(|var| self.rename(var));
    }

    fn is_needed(&mut self, node: &mut Node) -> bool {
        match node {
            Node::Rule(rule) => {
                for (output, value) in rule.outputs.iter().zip(&mut rule.values) {
                    self.rename(value);
                    self.names[output.number()] = Some(*value);
                }
                return false;
            }
            Node::For(each) => each.start.iter_mut().for_each(|var| self.rename(var)),
            Node::While(until) => until.start.iter_mut().for_each(|var| self.rename(var)),
            _ => node.visit(&mut |mention| {
                if let Mention::Use(var) = mention {
                    self.rename(var);
                }
            }),
        }
        node.regions().for_each(|region| self.region(region));
        match *node {
            Node::Compute(result, operation) => {
                let earlier = self.folded(operation);
                let same = earlier.unwrap_or_else(|| *self.known.entry((result.kind(), operation)).or_insert(result));
                (self.names[result.number()], self.definitions[result.number()]) = (Some(same), Some(operation));
                same == result
            }
            Node::Load(ref vars, Location::Item(slot) | Location::Row(Array::Operand { slot, .. }, _))
                if self.absent.contains(&slot) =>
            {
                vars.iter().for_each(|var| self.names[var.number()] = Some(self.zero));
                false
            }
            _ => true,
        }
    }

    fn folded(&self, operation: Operation) -> Option<Var> {
        let (bits, definition) = (|var: Var| self.bits[var.number()], |var: Var| self.definitions[var.number()]);
        let truth = |truth: bool| self.truths[usize::from(truth)];
        let either_way = |a, b, fold: &dyn Fn(Var, Var) -> Option<Var>| fold(a, b).or_else(|| fold(b, a));
        match operation {
            Operation::Unary(Unary::Stop, a) => Some(a),
            Operation::Unary(Unary::Not, a) if bits(a).is_some() => Some(truth(bits(a) == Some(0))),
            Operation::Unary(outer @ (Unary::Not | Unary::Neg), a) => match definition(a)? {
                Operation::Unary(inner, twice) if inner == outer => Some(twice),
                _ => None,
            },
            Operation::Binary(Binary::Mul, a, b) if a.kind() == Type::Real => {
                either_way(a, b, &|a, b| (bits(b) == Some(self.one)).then_some(a))
            }
            Operation::Binary(Binary::Eq, a, b) if a.kind() == Type::Int => Some(truth(bits(a)? == bits(b)?)),
            Operation::Binary(Binary::And, a, b) => either_way(a, b, &|a, b| Some(if bits(b)? == 0 { b } else { a })),
            Operation::Binary(Binary::Or, a, b) => either_way(a, b, &|a, b| Some(if bits(b)? == 0 { a } else { b })),
            Operation::Select(_, yes, no) if yes == no => Some(yes),
            Operation::Select(mask, yes, no) => Some(if bits(mask)? == 0 { no } else { yes }),
            _ => None,
        }
    }
}

struct Liveness {
    vars: Vec<bool>,
    arrays: Vec<bool>,
    grew: bool,
}

impl Liveness {
    fn has(&self, var: &Var) -> bool {
        self.vars[var.number()]
    }

    fn add(&mut self, var: Var) {
        self.grew |= !std::mem::replace(&mut self.vars[var.number()], true);
    }

    /// Whether any of them is needed. What loops carry round takes further passes.
    fn mark(&mut self, nodes: &mut [Node]) -> bool {
        nodes.iter_mut().rev().fold(false, |any, node| self.mark_one(node) | any)
    }

    fn mark_one(&mut self, node: &mut Node) -> bool {
        let is_needed = match node {
            Node::Compute(result, _) => self.has(result),
            Node::Load(vars, _) => vars.iter().any(|var| self.has(var)),
            Node::Store(_, Location::Row(Array::Scratch(array), _))
            | Node::Accumulate(_, Location::Row(Array::Scratch(array), _))
            | Node::Declare { array, .. } => self.arrays[*array],
            Node::For(each) => return self.mark_loop(&each.start, &each.end, &mut [&mut each.step]),
            Node::While(until) => {
                let is_needed = self.mark_loop(&until.start, &until.end, &mut [&mut until.step, &mut until.test])
                    || self.has(&until.end[until.start.len()]);
                if is_needed {
                    self.add(until.test.results[until.start.len()]);
                }
                return is_needed;
            }
            _ => true,
        };
        if is_needed {
            node.visit(&mut |mention| match mention {
                Mention::Use(var) => self.add(*var),
                Mention::Scratch(array) => self.grew |= !std::mem::replace(&mut self.arrays[*array], true),
                _ => {}
            });
        }
        is_needed
    }

    /// A part of the state that is needed anywhere has its variable in `end` marked.
    fn mark_loop(&mut self, start: &[Var], end: &[Var], regions: &mut [&mut Region]) -> bool {
        let mut is_needed = false;
        for at in 0..start.len() {
            if self.has(&end[at]) || regions.iter().any(|region| self.has(&region.parameters[at])) {
                [start[at], end[at]]
                    .into_iter()
                    .chain(regions.iter().map(|it| it.results[at]))
                    .for_each(|it| self.add(it));
                is_needed = true;
            }
        }
        regions.iter_mut().fold(is_needed, |any, region| self.mark(&mut region.nodes) | any)
    }

    fn sweep(&mut self, nodes: &mut Vec<Node>) {
        nodes.retain_mut(|node| self.mark_one(node));
        for node in nodes {
            node.regions().for_each(|region| self.sweep(&mut region.nodes));
            let (start, end, regions) = match node {
                Node::For(each) => (&mut each.start, &mut each.end, vec![&mut each.step]),
                Node::While(until) => (&mut until.start, &mut until.end, vec![&mut until.test, &mut until.step]),
                _ => continue,
            };
            let kept = Vec::from_iter(end[..start.len()].iter().map(|var| self.has(var)));
            for list in regions.into_iter().flat_map(|it| [&mut it.parameters, &mut it.results]).chain([start, end]) {
                let mut kept = kept.iter();
                list.retain(|_| kept.next() != Some(&false));
            }
        }
    }
}
