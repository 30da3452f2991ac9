//! Takes cotangents back through a loop, by running each step again from the state that it had.
//!
//! A loop along a dimension keeps those states in scratch. An iteration has no bound that memory could be set aside for,
//! so it finds them again from a few checkpoints (Griewank, "Achieving logarithmic growth of temporal and spatial
//! complexity in reverse automatic differentiation", 1992).

use super::linear::{binary, int, or_zero, real, select, truth};
use super::reverse::{Cotangent, Guard, Reverse};
use crate::graph::visit::each_node;
use crate::graph::{Array, Binary, Cap, For, Location, Node, Operation, Region, RowIndex, Type, Unary, Var, While};
use crate::graph::{close, compute, fresh, open, push, scratch};
use std::collections::BTreeMap;
use std::mem::{replace, take};

/// Checkpoints are `2^4` times as far apart at each level.
const LEVEL_BITS: u32 = 4;

/// What a loop leaves for the way back.
pub(super) enum LoopRecord {
    /// Each part of the state, before each step.
    States(Vec<Array>),
    /// How many steps each item took.
    Steps(Var),
}

fn kinds(vars: &[Var]) -> Vec<Type> {
    vars.iter().map(|var| var.kind()).collect()
}

impl LoopRecord {
    /// Changes a loop so that it leaves one.
    pub fn attach(node: &mut Node) -> Option<Self> {
        match node {
            Node::For(each) => {
                let arrays = Vec::from_iter(each.start.iter().map(|_| scratch(each.length, 1)));
                let row = RowIndex::Counter(each.step.parameters[each.start.len()]);
                open([]);
                for (&var, &array) in each.step.parameters.iter().zip(&arrays) {
                    // Scratch holds only numbers.
                    let number = if var.kind() == Type::Truth { select(var, int(1), int(0)) } else { var };
                    push(Node::Store(vec![number], Location::Row(array, row)));
                }
                each.step.nodes.extend(close(Vec::new()).nodes);
                Some(Self::States(arrays))
            }
            Node::While(until) => {
                let (len, [tested, taken, next, steps]) = (until.start.len(), [0; 4].map(|_| fresh([Type::Int])[0]));
                until.step.nodes.push(Node::Compute(next, Operation::Binary(Binary::Add, taken, int(1))));
                let While { start, test, step, end, .. } = &mut **until;
                let lists =
                    [start, &mut test.parameters, &mut test.results, &mut step.parameters, &mut step.results, end];
                lists
                    .into_iter()
                    .zip([int(0), tested, tested, taken, next, steps])
                    .for_each(|(list, var)| list.insert(len, var));
                Some(Self::Steps(steps))
            }
            _ => None,
        }
    }
}

/// What has a cotangent that goes round a loop.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Source {
    State(usize),
    /// A variable from outside, whose cotangent is a sum over the steps.
    Captured(Var),
}

impl Source {
    fn is_state(self) -> bool {
        matches!(self, Self::State(_))
    }
}

/// How cotangents go round. Each takes three variables: its value, its guard, and the rounding error of its sum. What of
/// that is not read is dropped later.
struct Plan<'a> {
    step: &'a Region,
    /// The active parts of the state.
    moving: Vec<usize>,
    /// Each with the place of the first that always has the same guard, if it has one.
    sources: Vec<(Source, Option<usize>)>,
}

impl Plan<'_> {
    fn pack(&self, cotangents: &BTreeMap<Source, Cotangent>) -> Vec<Var> {
        let packed = self.sources.iter().map(|(source, _)| match cotangents.get(source) {
            Some(cotangent) => [cotangent.value, cotangent.guard.unwrap_or_else(|| truth(true)), real(0.0)],
            None => [real(0.0), truth(false), real(0.0)],
        });
        packed.flatten().collect()
    }

    fn unpack(&self, vars: &[Var]) -> BTreeMap<Source, Cotangent> {
        let cotangents = self.sources.iter().enumerate().map(|(at, &(source, leader))| {
            let (guard, is_mended) = (leader.map(|leader| vars[3 * leader + 1]), !source.is_state());
            (source, Cotangent { value: vars[3 * at], guard, is_mended })
        });
        cotangents.collect()
    }
}

impl Reverse {
    pub(super) fn unwind(&mut self, node: &Node, record: LoopRecord) {
        let (start, end) = match node {
            Node::For(each) => (&each.start, &each.end),
            Node::While(until) => (&until.start, &until.end),
            _ => unreachable!("only a loop leaves a record"),
        };
        let last =
            BTreeMap::from_iter((0..start.len()).filter_map(|at| Some((Source::State(at), self.total(end[at])?))));
        let mut is_read = !last.is_empty();
        each_node(std::slice::from_ref(node), &mut |node| {
            if let Node::Store(_, Location::Row(array, _)) | Node::Accumulate(_, Location::Row(array, _)) = node {
                is_read |= self.shadows.contains_key(array);
            }
        });
        match (node, record) {
            (Node::For(each), LoopRecord::States(arrays)) if is_read => self.unwind_sweep(each, &arrays, &last),
            (Node::While(until), LoopRecord::Steps(steps)) if is_read => self.unwind_iteration(until, steps, &last),
            _ => {}
        }
    }

    fn unwind_sweep(&mut self, each: &For, arrays: &[Array], last: &BTreeMap<Source, Cotangent>) {
        let plan = self.plan(&each.step, self.active.among(&each.end), last);
        let start = plan.pack(last);
        let mut carried = open([kinds(&start), vec![Type::Counter]].concat());
        let counter = carried.pop().expect("it is the last");
        let state = each.start.iter().zip(arrays).map(|(var, &array)| {
            let is_truth = var.kind() == Type::Truth;
            let number = fresh([if is_truth { Type::Int } else { var.kind() }]);
            push(Node::Load(number.clone(), Location::Row(array, RowIndex::Counter(counter))));
            if is_truth { binary(Binary::Eq, number[0], int(1)) } else { number[0] }
        });
        let arguments = Vec::from_iter(state.chain([counter]));
        let (step, end) = (close(self.step_back(&plan, &arguments, &carried)), fresh(kinds(&start)));
        push(Node::For(Box::new(For {
            length: each.length,
            backwards: !each.backwards,
            start,
            step,
            end: end.clone(),
        })));
        self.hand_back(plan.unpack(&end), &each.start);
    }

    /// After its first test, an iteration takes a step and a test at a time.
    fn unwind_iteration(&mut self, until: &While, steps: Var, last: &BTreeMap<Source, Cotangent>) {
        let (len, first) = (until.start.len(), until.test.instance(&until.start));
        let records = self.advance(&first.nodes);
        let parameters = open(kinds(&until.start));
        let step = close(until.test.inline(&until.step.inline(&parameters))[..len].to_vec());
        let plan = self.plan(&step, self.active.among(&until.end), last);
        let most = if let Cap::Fixed(most) = until.cap { most } else { u32::MAX };
        // Each level is another loop, which a further derivative has to unwind in its turn.
        let levels = (most.max(2) - 1).ilog2() / LEVEL_BITS;
        let levels = levels.min(if self.is_last { 2 } else { 1 });
        let carried =
            self.steps_back(&plan, &first.results[..len], (steps, most), levels * LEVEL_BITS, &plan.pack(last));
        self.hand_back(plan.unpack(&carried), &first.results);
        self.retreat(&first.nodes, records);
    }

    /// Goes back over the first `steps` from a state, of `most` at most, in stretches of `2^bits`.
    fn steps_back(
        &mut self,
        plan: &Plan<'_>,
        from: &[Var],
        (steps, most): (Var, u32),
        bits: u32,
        carried: &[Var],
    ) -> Vec<Var> {
        count_down(steps, most.div_ceil(1 << bits), carried, &mut |left, carried| {
            let shift = |shift, count| compute(Type::Int, Operation::Unary(shift, count));
            let before =
                shift(Unary::ShiftLeft(bits), shift(Unary::ShiftRight(bits), binary(Binary::Sub, left, int(1))));
            let state = count_down(before, most, from, &mut |left, state| {
                let step = plan.step.instance(state);
                Self::new(false).advance(&step.nodes);
                (binary(Binary::Sub, left, int(1)), step.results)
            });
            let stretch = (binary(Binary::Sub, left, before), 1 << bits);
            match bits {
                0 => (before, self.step_back(plan, &state, carried)),
                _ => (before, self.steps_back(plan, &state, stretch, bits - LEVEL_BITS, carried)),
            }
        })
    }

    fn hand_back(&mut self, cotangents: BTreeMap<Source, Cotangent>, start: &[Var]) {
        for (source, cotangent) in cotangents {
            match source {
                Source::State(at) => self.add(start[at], Some(cotangent)),
                Source::Captured(var) => self.add(var, Some(cotangent)),
            }
        }
    }

    /// Tries the step until it shows no new cotangent, and no new difference between guards.
    fn plan<'a>(&mut self, step: &'a Region, moving: Vec<usize>, last: &BTreeMap<Source, Cotangent>) -> Plan<'a> {
        let (mut plan, mut found) = (Plan { step, moving, sources: Vec::new() }, last.clone());
        // The guards that each has had, by round.
        let mut histories = BTreeMap::<Source, Vec<(usize, Guard)>>::new();
        for round in 0.. {
            found.iter().for_each(|(&source, it)| histories.entry(source).or_default().push((round, it.guard)));
            let leader = |source: Source, own: &Vec<(usize, Guard)>| {
                let is_guarded =
                    own.iter().any(|(_, guard)| guard.is_some()) || (source.is_state() && own.len() <= round);
                let is_alike = |(other, theirs): (&Source, _)| other.is_state() == source.is_state() && theirs == own;
                histories.iter().position(is_alike).filter(|_| is_guarded)
            };
            let sources = Vec::from_iter(histories.iter().map(|(&source, own)| (source, leader(source, own))));
            let of_state = |sources: &[(Source, _)]| sources.partition_point(|(source, _)| source.is_state());
            let earlier = replace(&mut plan.sources, sources);
            if round > 0 && earlier[..of_state(&earlier)] == plan.sources[..of_state(&plan.sources)] {
                break;
            }
            let (arguments, carried) = (open(kinds(&step.parameters)), fresh(kinds(&plan.pack(last))));
            found = self.pull_step(&plan, &arguments, &plan.unpack(&carried));
            close(Vec::new());
        }
        plan
    }

    /// The cotangents before a step that starts from `arguments`, given those after it.
    fn pull_step(
        &mut self,
        plan: &Plan<'_>,
        arguments: &[Var],
        after: &BTreeMap<Source, Cotangent>,
    ) -> BTreeMap<Source, Cotangent> {
        let (step, outer) = (plan.step.instance(arguments), take(&mut self.scope));
        let cotangents = (0..step.results.len()).map(|at| after.get(&Source::State(at)).copied());
        self.through(&step, plan.moving.iter().map(|&at| arguments[at]), cotangents);
        let reached = Vec::from_iter(self.scope.terms.keys().copied());
        let source = |var| arguments.iter().position(|&own| own == var).map_or(Source::Captured(var), Source::State);
        let before = reached.into_iter().filter_map(|var| Some((source(var), self.total(var)?))).collect();
        self.scope = outer;
        before
    }

    fn step_back(&mut self, plan: &Plan<'_>, arguments: &[Var], carried: &[Var]) -> Vec<Var> {
        let before = self.pull_step(plan, arguments, &plan.unpack(carried));
        let mut next = plan.pack(&before);
        for ((&(source, _), next), old) in plan.sources.iter().zip(next.chunks_mut(3)).zip(carried.chunks(3)) {
            if !source.is_state() {
                // Kahan's sum, which does not drift with the number of steps.
                let term = binary(Binary::Sub, or_zero(before.get(&source).map(|&it| self.mended(it))), old[2]);
                let sum = binary(Binary::Add, old[0], term);
                let lost = binary(Binary::Sub, binary(Binary::Sub, sum, old[0]), term);
                next.copy_from_slice(&[sum, binary(Binary::Or, old[1], next[1]), lost]);
            }
        }
        next
    }
}

/// What is left, and the new state.
type Turn<'a> = &'a mut dyn FnMut(Var, &[Var]) -> (Var, Vec<Var>);

/// Takes a `turn` for as long as anything is left of `count`, which is so `most` times at most. Gives the last state.
fn count_down(count: Var, most: u32, state: &[Var], turn: Turn<'_>) -> Vec<Var> {
    let start = [state, &[count]].concat();
    let mut tested = open(kinds(&start));
    tested.push(binary(Binary::Lt, int(0), tested[state.len()]));
    let (test, parameters) = (close(tested), open(kinds(&start)));
    let (left, next) = turn(parameters[state.len()], &parameters[..state.len()]);
    let (step, end) = (close([next, vec![left]].concat()), fresh(kinds(&test.results)));
    push(Node::While(Box::new(While { cap: Cap::Fixed(most), start, test, step, end: end.clone() })));
    end[..state.len()].to_vec()
}
