//! Records nodes, and then takes cotangents back through them.
//!
//! A branch that was not selected has to contribute nothing, even if its derivatives are NaN. So a cotangent has a
//! *guard*: the items that it matters in. In the others it is zero, or NaN from a product with that, and it is *mended*
//! to zero before it joins a sum with another guard.

use super::activity::Activity;
use super::linear::{Partials, Term, binary, copy, is_zero, not, or_zero, partials, real, select, sum, truth};
use super::loops::LoopRecord;
use crate::graph::record::declare;
use crate::graph::visit::{each_node, retain};
use crate::graph::{Array, Binary, Location, Node, Operation, Region, RowIndex, Rule, Type, Unary, Var};
use crate::graph::{compute, fresh, in_hand, push};
use std::collections::{BTreeMap, HashMap, HashSet};
use std::mem::{swap, take};

/// `None` stands for all items.
pub(super) type Guard = Option<Var>;

#[derive(Clone, Copy)]
pub(super) struct Cotangent {
    pub value: Var,
    pub guard: Guard,
    /// Whether it is known to be zero outside the guard.
    pub is_mended: bool,
}

impl Cotangent {
    pub fn unguarded(value: Var) -> Self {
        Self { value, guard: None, is_mended: true }
    }
}

/// What holds within one region.
#[derive(Default)]
pub(super) struct Scope {
    /// The terms of each variable's cotangent so far, each with the guard and the state of its value.
    pub terms: BTreeMap<Var, Vec<(Term, Cotangent)>>,
    guards: Guards,
}

/// How an item ended, which decides between its gradient, zero and NaN.
#[derive(Clone, Copy)]
pub(super) struct Ending {
    pub ok: Var,
    /// Whether some cotangent that it has a part in is not zero.
    pub matters: Var,
    pub is_last: bool,
}

impl Ending {
    pub fn finish(self, gradient: Var) -> Var {
        let (Self { ok, matters, is_last }, nan) = (self, real(f64::NAN));
        if is_last {
            return select(binary(Binary::And, ok, matters), gradient, select(matters, nan, real(0.0)));
        }
        // A selection would give a failed item the second derivative zero.
        let value = binary(Binary::Mul, gradient, select(ok, real(1.0), nan));
        Reverse::new(false).mended(Cotangent { value, guard: Some(matters), is_mended: false })
    }
}

pub(super) struct Reverse {
    pub active: Activity,
    /// Where the cotangents of an array's rows are.
    pub shadows: HashMap<Array, Array>,
    /// What becomes of a gradient that is added to a table, given how its item ended.
    pub ending: Option<Ending>,
    pub scope: Scope,
    /// Whether the result is never differentiated again.
    pub is_last: bool,
}

impl Reverse {
    pub fn new(is_last: bool) -> Self {
        Self { active: Activity::default(), shadows: HashMap::new(), ending: None, scope: Scope::default(), is_last }
    }

    /// Records a region's nodes, and takes the cotangents of its results back to the `moving` variables.
    pub fn through(
        &mut self,
        region: &Region,
        moving: impl IntoIterator<Item = Var>,
        cotangents: impl IntoIterator<Item = Option<Cotangent>>,
    ) {
        self.active.add(moving);
        let records = self.advance(&region.nodes);
        region.results.iter().zip(cotangents).for_each(|(&result, cotangent)| self.add(result, cotangent));
        self.retreat(&region.nodes, records);
    }

    /// Records the nodes, with what their loops need for the way back. They may have run before, so it leaves out what
    /// they write anywhere but in their own arrays.
    pub fn advance(&mut self, nodes: &[Node]) -> Vec<LoopRecord> {
        self.active.spread(nodes);
        let (mut own, mut nodes) = (HashSet::new(), nodes.to_vec());
        each_node(&nodes, &mut |node| {
            if let Node::Declare { array, .. } = node {
                own.insert(Array::Scratch(*array));
            }
        });
        retain(&mut nodes, &|node| match node {
            Node::Store(_, Location::Row(array, _)) | Node::Accumulate(_, Location::Row(array, _)) => {
                own.contains(array)
            }
            _ => !matches!(node, Node::Store(..) | Node::Accumulate(..) | Node::Require { .. }),
        });
        let records = nodes.into_iter().filter_map(|mut node| {
            let record = LoopRecord::attach(&mut node);
            push(node);
            record
        });
        records.collect()
    }

    pub fn retreat(&mut self, nodes: &[Node], mut records: Vec<LoopRecord>) {
        for node in nodes {
            if let Node::Declare { array, .. } = *node
                && self.active.arrays.contains(&Array::Scratch(array))
            {
                let (rows, width) = in_hand(|graph| graph.scratch[array]);
                self.shadows.insert(Array::Scratch(array), declare(rows, width, true));
            }
        }
        for node in nodes.iter().rev() {
            match *node {
                Node::Compute(_, Operation::Parameter { .. }) => {}
                Node::Compute(result, operation) => self.operation(result, operation),
                Node::Load(ref vars, Location::Row(array, row)) if self.shadows.contains_key(&array) => {
                    let ending = self.ending.filter(|_| matches!(row, RowIndex::Entry(_)));
                    let cotangents = vars.iter().map(|&var| self.settled(var));
                    let cotangents = cotangents.map(|it| ending.map_or(it, |ending| ending.finish(it))).collect();
                    push(Node::Accumulate(cotangents, Location::Row(self.shadows[&array], row)));
                }
                Node::Store(ref vars, Location::Row(array, row))
                | Node::Accumulate(ref vars, Location::Row(array, row))
                    if self.shadows.contains_key(&array) =>
                {
                    let values = fresh(vec![Type::Real; vars.len()]);
                    push(Node::Load(values.clone(), Location::Row(self.shadows[&array], row)));
                    for (&var, value) in vars.iter().zip(values) {
                        // An array keeps no guards.
                        let guard = matches!(array, Array::Scratch(_)).then(|| not(is_zero(value)));
                        self.add(var, Some(Cotangent { value, guard, is_mended: true }));
                    }
                }
                Node::For(_) | Node::While(_) => self.unwind(node, records.pop().expect("each loop left one")),
                Node::Rule(ref rule) => self.follow(rule),
                _ => {}
            }
        }
    }

    fn operation(&mut self, result: Var, operation: Operation) {
        let Some(cotangent @ Cotangent { value, guard, is_mended }) = self.total(result) else { return };
        if let Operation::Select(mask, yes, no) = operation {
            for (branch, is_yes) in [(yes, true), (no, false)] {
                if self.active.has(branch) {
                    let value = if is_yes { select(mask, value, real(0.0)) } else { select(mask, real(0.0), value) };
                    let narrower = Some(self.scope.guards.narrowed(guard, mask, is_yes));
                    self.add(
                        branch,
                        Some(Cotangent { value, guard: narrower, is_mended: is_mended || guard.is_none() }),
                    );
                }
            }
            return;
        }
        let Partials { terms, divisor } = partials(result, operation);
        let value = divisor.map_or(value, |divisor| binary(Binary::Div, value, divisor));
        for term in terms.into_iter().filter(|term| self.active.has(term.value)) {
            let is_mended = is_mended && divisor.is_none() && term.factor.is_none();
            let entry = self.scope.terms.entry(term.value).or_default();
            entry.push((Term { value, ..term }, Cotangent { is_mended, ..cotangent }));
        }
    }

    fn follow(&mut self, rule: &Rule) {
        self.active.check(rule, self.is_last);
        let cotangents = Vec::from_iter(rule.outputs.iter().map(|&var| self.total(var)));
        rule.values.iter().zip(&cotangents).for_each(|(&value, &cotangent)| self.add(value, cotangent));
        let moving = self.active.among(&rule.inputs);
        if moving.is_empty() || cotangents.iter().all(Option::is_none) {
            return;
        }
        // All that the rule takes from outside is constant to it.
        let (origin, mut inner) =
            (Vec::from_iter(rule.inputs.iter().map(|_| copy(real(0.0)))), Self::new(self.is_last));
        swap(&mut inner.scope.guards, &mut self.scope.guards);
        inner.through(&rule.derivative.instance(&origin), moving.iter().map(|&at| origin[at]), cotangents);
        moving.iter().for_each(|&at| self.add(rule.inputs[at], inner.total(origin[at])));
        self.scope.guards = take(&mut inner.scope.guards);
    }

    pub fn add(&mut self, var: Var, cotangent: Option<Cotangent>) {
        if let Some(cotangent) = cotangent.filter(|_| self.active.has(var)) {
            self.scope.terms.entry(var).or_default().push((Term::of(cotangent.value), cotangent));
        }
    }

    /// Takes a variable's cotangent, once all its terms are there.
    pub fn total(&mut self, var: Var) -> Option<Cotangent> {
        let mut terms = self.scope.terms.remove(&var)?;
        terms.sort_by_key(|(_, cotangent)| cotangent.guard);
        let groups = Vec::from_iter(terms.chunk_by(|a, b| a.1.guard == b.1.guard));
        let guard = self.scope.guards.union(groups.iter().map(|group| group[0].1.guard).collect());
        let (mut summed, mut is_mended) = (Vec::new(), true);
        for group in groups {
            let (own, is_clean) = (group[0].1.guard, group.iter().all(|(_, cotangent)| cotangent.is_mended));
            let terms = Vec::from_iter(group.iter().map(|(term, _)| *term));
            if own == guard || is_clean {
                is_mended &= is_clean;
                summed.extend(terms);
            } else {
                summed.push(Term::of(self.mended(Cotangent { value: sum(terms)?, guard: own, is_mended: false })));
            }
        }
        Some(Cotangent { value: sum(summed)?, guard, is_mended })
    }

    /// The same, as a number that holds in every item.
    pub fn settled(&mut self, var: Var) -> Var {
        or_zero(self.total(var).map(|cotangent| self.mended(cotangent)))
    }

    pub fn mended(&self, Cotangent { value, guard, is_mended }: Cotangent) -> Var {
        match guard.filter(|_| !is_mended) {
            None => value,
            Some(guard) if self.is_last => select(guard, value, real(0.0)),
            // A cotangent that happens to be zero still has a derivative.
            Some(guard) => select(binary(Binary::Or, guard, binary(Binary::Eq, value, value)), value, real(0.0)),
        }
    }
}

/// Gives equal guards one variable, as far as is cheap to see, since terms with the same guard need no mending.
#[derive(Default)]
struct Guards {
    made: HashMap<Operation, Var>,
    /// The guard and the mask that one was narrowed from.
    origins: HashMap<Var, (Guard, Var)>,
}

impl Guards {
    fn make(&mut self, operation: Operation) -> Var {
        *self.made.entry(operation).or_insert_with(|| compute(Type::Truth, operation))
    }

    fn narrowed(&mut self, guard: Guard, mask: Var, is_yes: bool) -> Var {
        let side = if is_yes { mask } else { self.make(Operation::Unary(Unary::Not, mask)) };
        let narrower = self.make(Operation::Binary(Binary::And, guard.unwrap_or_else(|| truth(true)), side));
        self.origins.insert(narrower, (guard, mask));
        narrower
    }

    /// `guards` are distinct, and in order.
    fn union(&mut self, mut guards: Vec<Guard>) -> Guard {
        if guards.len() == 1 || guards[0].is_none() {
            return guards[0];
        }
        let origin = |guard: &Guard| self.origins.get(guard.as_ref()?).copied();
        // The two sides of one selection make up the guard that it had.
        let twin = guards.iter().enumerate().find_map(|(at, guard)| {
            origin(guard).filter(|own| guards[..at].iter().any(|other| origin(other) == Some(*own)))
        });
        guards.extend(twin.map(|(wider, _)| wider).filter(|wider| !guards.contains(wider)));
        let all = guards.clone();
        let is_covered = |guard: &Guard| {
            std::iter::successors(origin(guard), |(wider, _)| origin(wider)).any(|(wider, _)| all.contains(&wider))
        };
        guards.retain(|guard| !is_covered(guard));
        guards.sort();
        if guards.len() < all.len() {
            return self.union(guards);
        }
        guards.into_iter().flatten().reduce(|a, b| self.make(Operation::Binary(Binary::Or, a, b)))
    }
}
