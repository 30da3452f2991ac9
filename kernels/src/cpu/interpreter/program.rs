//! Gives variables their registers, and reuses those of dead ones so that a machine stays in the cache.

use super::draft::{Access, Code, Count, Draft, Drafter, Fixed};
use crate::graph::{Array, Graph, Length, Type, Var};
use crate::op::LoopNest;
use std::ops::Range;

#[derive(Clone, Copy, Debug)]
pub(super) struct Instruction {
    pub code: Code,
    /// The register of the result, or the draft's number if there is none.
    pub to: u32,
    /// The registers of the operands, and then the draft's number. A chain has its start, and a range of `factors`.
    pub from: [u32; 3],
    /// The register of the second result of an exchange.
    pub other: u32,
}

impl Instruction {
    /// Pivoting and sorting are mostly these.
    fn is_exchange_with(self, next: Self) -> bool {
        let [mask, yes, no] = self.from;
        [self.code, next.code] == [Code::Select; 2] && next.from == [mask, no, yes] && ![yes, no].contains(&self.to)
    }
}

pub(super) struct Program {
    pub instructions: Vec<Instruction>,
    pub factors: Vec<[u32; 2]>,
    pub fixed: Vec<(Type, usize, Fixed)>,
    /// The registers of the slots that are loaded whole, and of those that are stored.
    pub loads: Vec<(usize, Range<usize>)>,
    pub stores: Vec<(usize, Range<usize>)>,
    pub accesses: Vec<Access>,
    pub tables: Vec<(usize, usize)>,
    pub counters: Vec<Count>,
    pub scratch: Vec<(Length, usize)>,
    pub reals: usize,
    pub masks: usize,
}

/// The registers of one kind.
#[derive(Default)]
struct File {
    len: usize,
    free: Vec<usize>,
}

struct Allocator {
    /// Reals and integers, masks, and counters.
    files: [File; 3],
    registers: Vec<Option<usize>>,
    is_pinned: Vec<bool>,
}

impl Allocator {
    fn file(&mut self, var: Var) -> &mut File {
        &mut self.files[match var.kind() {
            Type::Real | Type::Int => 0,
            Type::Truth => 1,
            Type::Counter => 2,
        }]
    }

    fn register(&mut self, var: Var) -> usize {
        let register = self.registers[var.number()].or_else(|| self.file(var).free.pop()).unwrap_or_else(|| {
            self.file(var).len += 1;
            self.file(var).len - 1
        });
        *self.registers[var.number()].insert(register)
    }

    /// Before any is freed, these come one after another.
    fn pin(&mut self, var: Var) -> usize {
        self.is_pinned[var.number()] = true;
        self.register(var)
    }

    fn pin_items(&mut self, items: &[(usize, Vec<Var>)]) -> Vec<(usize, Range<usize>)> {
        let pinned = items.iter().map(|(slot, vars)| {
            let start = self.files[0].len;
            vars.iter().for_each(|&var| _ = self.pin(var));
            (*slot, start..self.files[0].len)
        });
        pinned.collect()
    }

    fn release(&mut self, var: Var) {
        if !self.is_pinned[var.number()] {
            let register = self.registers[var.number()].take();
            self.file(var).free.extend(register);
        }
    }
}

impl Program {
    pub fn new(graph: Graph) -> Self {
        let Drafter { graph, drafts, fixed, loads, stores, accesses, tables, counters, .. } = Drafter::new(graph);
        let mut all = Allocator {
            files: Default::default(),
            registers: vec![None; graph.vars],
            is_pinned: vec![false; graph.vars],
        };
        let counters = counters.into_iter().map(|(var, count)| (all.pin(var), count).1).collect();
        let fixed = fixed.into_iter().map(|(var, value)| (var.kind(), all.pin(var), value)).collect();
        let (loads, stores) = (all.pin_items(&loads), all.pin_items(&stores));
        let lives = lifetimes(&drafts, graph.vars);
        let mut dying = vec![Vec::new(); drafts.len()];
        for draft in &drafts {
            match (draft.code, draft.to, &draft.from[..]) {
                // A result is computed in the place that it is stored from.
                (Code::Copy, Some(to), &[from]) if all.is_pinned[to.number()] && !all.is_pinned[from.number()] => {
                    (all.registers[from.number()], all.is_pinned[from.number()]) = (all.registers[to.number()], true);
                }
                (_, Some(to), _) => dying[lives[to.number()].end].push(to),
                _ => {}
            }
        }

        let mut is_entry = vec![false; drafts.len() + 1];
        drafts.iter().filter(|draft| draft.code.is_jump()).for_each(|jump| is_entry[jump.number] = true);
        let (mut instructions, mut factors, mut moved) = (Vec::<Instruction>::new(), Vec::new(), Vec::new());
        for (at, (Draft { code, to, from, number }, dying)) in drafts.into_iter().zip(dying).enumerate() {
            moved.push(instructions.len() as u32);
            let mut from = Vec::from_iter(from.into_iter().map(|var| all.register(var) as u32));
            if matches!(code, Code::AddProducts | Code::SubProducts) {
                let first = factors.len() as u32;
                factors.extend(from.split_off(1).as_chunks::<2>().0);
                from.extend([first, factors.len() as u32]);
            }
            // The result may take the register of an operand, unless nothing reads it.
            dying.iter().filter(|&&var| Some(var) != to).for_each(|&var| all.release(var));
            let register = to.map_or(number, |var| all.register(var)) as u32;
            let is_unread = to.is_some_and(|var| lives[var.number()] == (at..at) && !all.is_pinned[var.number()]);
            dying.iter().for_each(|&var| all.release(var));
            if !(is_unread || (code == Code::Copy && from[0] == register)) {
                let from = std::array::from_fn(|nth| from.get(nth).copied().unwrap_or(number as u32));
                let next = Instruction { code, to: register, from, other: 0 };
                match instructions.last_mut() {
                    Some(last) if !is_entry[at] && last.is_exchange_with(next) => {
                        (last.code, last.other) = (Code::Exchange, register);
                    }
                    _ => instructions.push(next),
                }
            }
        }
        moved.push(instructions.len() as u32);
        for jump in instructions.iter_mut().filter(|it| it.code.is_jump()) {
            jump.to = moved[jump.to as usize];
        }
        let [reals, masks, _] = all.files.map(|file| file.len);
        let scratch = graph.scratch;
        Self { instructions, factors, fixed, loads, stores, accesses, tables, counters, scratch, reals, masks }
    }

    /// The arithmetic of one item, if no loop repeats.
    pub fn cost(&self) -> usize {
        self.instructions.len() + self.factors.len()
    }

    /// Those that a machine keeps for arrays.
    pub fn lanes_held(&self, nest: &LoopNest<'_>) -> usize {
        self.arrays(nest).iter().fold(0, |sum, (_, len)| sum.saturating_add(*len))
    }

    /// Each with its length. The scratch comes first, in order.
    pub fn arrays(&self, nest: &LoopNest<'_>) -> Vec<(Array, usize)> {
        let scratch = self.scratch.iter().map(|(rows, width)| rows.among(&nest.dims).saturating_mul(*width));
        let operands = nest.operands.iter().enumerate().filter_map(|(slot, operand)| {
            let is_own = |access: &Access| matches!(access.array, Array::Operand { slot: own, .. } if own == slot);
            let len = operand.rows.saturating_mul(operand.cols).saturating_mul(operand.parts());
            Some((self.accesses.iter().find(|access| is_own(access))?.array, len))
        });
        scratch.enumerate().map(|(index, len)| (Array::Scratch(index), len)).chain(operands).collect()
    }
}

/// The first and the last draft that each variable is needed at. One from before a loop is needed until that ends.
fn lifetimes(drafts: &[Draft], vars: usize) -> Vec<Range<usize>> {
    let (mut lives, mut ends) = (vec![None::<Range<usize>>; vars], vec![None; drafts.len()]);
    for (at, draft) in drafts.iter().enumerate().filter(|(_, it)| matches!(it.code, Code::Next | Code::Again)) {
        ends[draft.number] = Some(at);
    }
    let mut loops = Vec::<Range<usize>>::new();
    for (at, draft) in drafts.iter().enumerate() {
        loops.retain(|around| around.end >= at);
        loops.extend(ends[at].map(|end| at..end));
        for var in draft.from.iter().chain(&draft.to) {
            let life = lives[var.number()].get_or_insert(at..at);
            life.end =
                life.end.max(loops.iter().find(|around| around.start > life.start).map_or(at, |around| around.end));
        }
    }
    lives.into_iter().map(Option::unwrap_or_default).collect()
}
