//! Turns a graph into a flat list of instructions, whose operands are still variables.

use crate::graph::visit::{count_uses, each_node};
use crate::graph::{Array, Binary, Cap, Graph, Integral, Length, Location, Node, Operation, Region, RowIndex};
use crate::graph::{Type, Unary, Var};
use std::collections::HashSet;

/// What an instruction does. Masks have registers of their own, and an integer is the bits of a real lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[rustfmt::skip]
pub(super) enum Code {
    Copy, Neg, Abs, Sqrt, Add, Sub, Mul, Div, CopySign, Lt, Le, Eq, Select, MulAdd,
    IntNeg, IntAdd, IntSub, IntMul, IntLt, IntLe, IntEq, ToFloat, ShiftLeft, ShiftRight, Integral,
    CopyMask, Not, And, Or, SelectMask, ToMask, FromMask,
    /// A chain of multiply-adds, whose sum stays in the processor's registers.
    AddProducts, SubProducts,
    /// Two selections by one mask, each of what the other leaves.
    Exchange,
    Read, Write, Accumulate, Clear, Position, IntPosition, Require, Unless,
    /// Between a table and the scratch that holds one entry of it.
    LookUp, AddEntry,
    /// The start and the end of a step along a dimension.
    Enter, Next,
    /// The start of an iteration, its way out, and the end of its step.
    Limit, Leave, Again,
}

impl Code {
    pub fn is_jump(self) -> bool {
        matches!(self, Self::Enter | Self::Next | Self::Leave | Self::Again)
    }
}

/// An instruction names one by its place here.
pub(super) const INTEGRALS: [Integral; 8] = {
    use Integral::*;
    [And, Or, Xor, ShiftLeft, ShiftRight, ShiftRightUnsigned, Div, DivUnsigned]
};

pub(super) struct Draft {
    pub code: Code,
    pub to: Option<Var>,
    pub from: Vec<Var>,
    /// A shift, an array, a place in one of the tables, or the instruction to go on with.
    pub number: usize,
}

/// What a register holds for a whole call.
#[derive(Clone, Copy)]
pub(super) enum Fixed {
    Bits(i64),
    NegativeZero,
    Parameter { index: usize, part: usize },
    Length(Length),
}

/// One of the `width` lanes in a row. A counter adds to `row`.
#[derive(Clone, Copy)]
pub(super) struct Access {
    pub array: Array,
    pub row: usize,
    pub lane: usize,
    pub width: usize,
}

/// How a counter runs.
#[derive(Clone, Copy)]
pub(super) enum Count {
    Still,
    Along { length: Length, backwards: bool },
    Down(Cap),
}

pub(super) struct Drafter {
    pub graph: Graph,
    pub drafts: Vec<Draft>,
    pub fixed: Vec<(Var, Fixed)>,
    /// The variables of the slots that are loaded whole, and of those that are stored.
    pub loads: Vec<(usize, Vec<Var>)>,
    pub stores: Vec<(usize, Vec<Var>)>,
    pub accesses: Vec<Access>,
    /// The slot of each table, and the scratch that its entries pass through.
    pub tables: Vec<(usize, usize)>,
    pub counters: Vec<(Var, Count)>,
    /// The parameters of a loop's regions are its state itself.
    aliases: Vec<Option<Var>>,
    definitions: Vec<Option<Operation>>,
    /// The products that a later instruction takes into its chain.
    is_link: Vec<bool>,
    uses: Vec<u32>,
    /// The items that the iterations around have not finished.
    active: Var,
    negative_zero: Var,
}

impl Drafter {
    pub fn new(mut graph: Graph) -> Self {
        let [active, negative_zero, still] = [Type::Truth, Type::Real, Type::Counter].map(|kind| graph.add_var(kind));
        let constants = graph.constants.iter().map(|&(var, bits)| (var, Fixed::Bits(bits)));
        let (mut nodes, vars) = (std::mem::take(&mut graph.nodes), graph.vars);
        let mut definitions = vec![None; vars];
        each_node(&nodes, &mut |node| {
            if let Node::Compute(result, operation) = node {
                definitions[result.number()] = Some(*operation);
            }
        });
        let mut drafter = Self {
            fixed: constants.chain([(active, Fixed::Bits(1)), (negative_zero, Fixed::NegativeZero)]).collect(),
            counters: vec![(still, Count::Still)],
            uses: count_uses(&mut nodes, vars),
            aliases: vec![None; vars],
            is_link: vec![false; vars],
            drafts: Vec::new(),
            loads: Vec::new(),
            stores: Vec::new(),
            accesses: Vec::new(),
            tables: Vec::new(),
            graph,
            definitions,
            active,
            negative_zero,
        };
        drafter.nodes(&nodes);
        drafter
    }

    fn name(&self, var: Var) -> Var {
        self.aliases.get(var.number()).copied().flatten().unwrap_or(var)
    }

    fn emit(&mut self, code: Code, to: Option<Var>, from: &[Var], number: usize) {
        self.drafts.push(Draft { code, to, from: from.iter().map(|&var| self.name(var)).collect(), number });
    }

    fn temporary(&mut self, code: Code, kind: Type, from: &[Var]) -> Var {
        let to = self.graph.add_var(kind);
        self.emit(code, Some(to), from, 0);
        to
    }

    fn nodes(&mut self, nodes: &[Node]) {
        // A link is in the region of its chain, so that it runs no more often than before.
        let own = HashSet::<_>::from_iter(nodes.iter().filter_map(|node| match node {
            Node::Compute(result, Operation::MulAdd(..) | Operation::Binary(Binary::Mul, ..)) => Some(*result),
            _ => None,
        }));
        for node in nodes {
            if let Node::Compute(result, Operation::MulAdd(.., sum)) = *node
                && self.uses[sum.number()] == 1
                && own.contains(&sum)
            {
                self.is_link[sum.number()] = self.product(sum).1 == self.product(result).1;
            }
        }
        nodes.iter().for_each(|node| self.node(node));
    }

    /// The factors in a product or a multiply-add without their signs, whether they differ in sign, and the addend.
    fn product(&self, var: Var) -> ([Var; 2], bool, Var) {
        let (factors, addend) = match self.definitions[var.number()] {
            Some(Operation::MulAdd(a, b, c)) => ([a, b], c),
            Some(Operation::Binary(_, a, b)) => ([a, b], self.negative_zero),
            _ => unreachable!("it is a product"),
        };
        let [(a, first), (b, second)] = factors.map(|factor| match self.definitions[factor.number()] {
            Some(Operation::Unary(Unary::Neg, positive)) => (positive, true),
            _ => (factor, false),
        });
        ([a, b], first != second, addend)
    }

    fn node(&mut self, node: &Node) {
        match *node {
            Node::Compute(result, _) if self.is_link[result.number()] => {}
            Node::Compute(result, operation) => self.compute(result, operation),
            Node::Load(ref vars, location) => {
                let number = |var: Var| if var.kind() == Type::Truth { self.graph.add_var(Type::Int) } else { var };
                let numbers = Vec::from_iter(vars.iter().copied().map(number));
                match location {
                    Location::Item(slot) => self.loads.push((slot, numbers.clone())),
                    Location::Row(array, row) => self.access(Code::Read, &numbers, array, row),
                }
                for (&var, number) in vars.iter().zip(numbers).filter(|(var, _)| var.kind() == Type::Truth) {
                    self.emit(Code::ToMask, Some(var), &[number], 0);
                }
            }
            Node::Store(ref vars, Location::Item(slot)) | Node::Accumulate(ref vars, Location::Item(slot)) => {
                let code = |var: &Var| if var.kind() == Type::Truth { Code::FromMask } else { Code::Copy };
                let copies = vars.iter().map(|var| self.temporary(code(var), Type::Real, &[*var])).collect();
                self.stores.push((slot, copies));
            }
            Node::Store(ref vars, Location::Row(array, row)) => self.access(Code::Write, vars, array, row),
            Node::Accumulate(ref vars, Location::Row(array, row)) => self.access(Code::Accumulate, vars, array, row),
            Node::Declare { array, is_zeroed: true } => self.emit(Code::Clear, None, &[], array),
            Node::Declare { .. } => {}
            Node::Require { ok, cause } => self.emit(Code::Require, None, &[ok, cause], 0),
            Node::Unless(var) => self.emit(Code::Unless, None, &[var, self.active], 0),
            Node::For(ref each) => {
                let counter = each.step.parameters[each.start.len()];
                self.counters.push((counter, Count::Along { length: each.length, backwards: each.backwards }));
                self.assign(&each.end, &each.start, None);
                self.emit(Code::Enter, None, &[counter], 0);
                let top = self.drafts.len();
                self.region(&each.step, &each.end);
                self.assign(&each.end, &each.step.results, None);
                self.emit(Code::Next, None, &[counter], top);
                self.drafts[top - 1].number = self.drafts.len();
            }
            Node::While(ref until) => {
                let (counter, (&active, state)) =
                    (self.graph.add_var(Type::Counter), until.end.split_last().expect("it has a test"));
                let outer = std::mem::replace(&mut self.active, active);
                self.counters.push((counter, Count::Down(until.cap)));
                self.assign(&until.end, &[&until.start[..], &[outer]].concat(), None);
                self.emit(Code::Limit, None, &[counter], 0);
                let top = self.drafts.len();
                self.region(&until.test, state);
                let pending = self.temporary(Code::And, Type::Truth, &[active, until.test.results[state.len()]]);
                self.assign(state, &until.test.results, Some(active));
                self.emit(Code::CopyMask, Some(active), &[pending], 0);
                let way_out = self.drafts.len();
                self.emit(Code::Leave, None, &[counter, active], 0);
                self.region(&until.step, state);
                self.assign(state, &until.step.results, Some(active));
                self.emit(Code::Again, None, &[], top);
                (self.drafts[way_out].number, self.active) = (self.drafts.len(), outer);
            }
            Node::Rule(_) => unreachable!("the graph was simplified"),
        }
    }

    fn region(&mut self, region: &Region, state: &[Var]) {
        region.parameters.iter().zip(state).for_each(|(parameter, &own)| self.aliases[parameter.number()] = Some(own));
        self.nodes(&region.nodes);
    }

    /// Gives the state new values, all at once, in the `active` items.
    fn assign(&mut self, state: &[Var], values: &[Var], active: Option<Var>) {
        let code = |var: Var, real, mask| if var.kind() == Type::Truth { mask } else { real };
        let mut changes = Vec::from_iter(state.iter().zip(values).map(|(&to, &from)| (to, self.name(from))));
        changes.retain(|(to, from)| to != from);
        for (_, from) in changes.iter_mut().filter(|(_, from)| state.contains(from)) {
            *from = self.temporary(code(*from, Code::Copy, Code::CopyMask), from.kind(), &[*from]);
        }
        for (to, from) in changes {
            match active {
                None => self.emit(code(to, Code::Copy, Code::CopyMask), Some(to), &[from], 0),
                Some(active) => self.emit(code(to, Code::Select, Code::SelectMask), Some(to), &[active, from, to], 0),
            }
        }
    }

    fn access(&mut self, code: Code, vars: &[Var], array: Array, row: RowIndex) {
        let (counter, row) = match row {
            RowIndex::Fixed(row) => (self.counters[0].0, row),
            RowIndex::Counter(counter) => (counter, 0),
            RowIndex::Entry(index) => return self.entry(code, vars, array, index),
        };
        for (lane, &var) in vars.iter().enumerate() {
            let number = self.accesses.len();
            self.accesses.push(Access { array, row, lane, width: vars.len() });
            match code {
                Code::Read => self.emit(code, Some(var), &[counter], number),
                _ => self.emit(code, None, &[counter, var, self.active], number),
            }
        }
    }

    fn entry(&mut self, code: Code, vars: &[Var], array: Array, index: Var) {
        let Array::Operand { slot, .. } = array else { unreachable!("a table is an operand") };
        let table = self.tables.iter().position(|table| table.0 == slot).unwrap_or_else(|| {
            self.tables.push((slot, self.graph.add_scratch((Length::Fixed(1), vars.len()))));
            self.tables.len() - 1
        });
        let entry = Array::Scratch(self.tables[table].1);
        if code == Code::Read {
            self.emit(Code::LookUp, None, &[index], table);
            self.access(Code::Read, vars, entry, RowIndex::Fixed(0));
        } else {
            self.access(Code::Write, vars, entry, RowIndex::Fixed(0));
            self.emit(Code::AddEntry, None, &[index, self.active], table);
        }
    }

    fn compute(&mut self, result: Var, operation: Operation) {
        let by_kind = |var: Var, real, int| if var.kind() == Type::Int { int } else { real };
        let (code, from, number) = match operation {
            Operation::Parameter { index, part } => return self.fixed.push((result, Fixed::Parameter { index, part })),
            Operation::Length(length) => return self.fixed.push((result, Fixed::Length(length))),
            Operation::Position => (by_kind(result, Code::Position, Code::IntPosition), vec![], 0),
            Operation::Select(mask, yes, no) => {
                (if result.kind() == Type::Truth { Code::SelectMask } else { Code::Select }, vec![mask, yes, no], 0)
            }
            Operation::MulAdd(..) => self.chain(result),
            Operation::Integral(operator, a, b) => {
                (Code::Integral, vec![a, b], INTEGRALS.iter().position(|&it| it == operator).expect("all are there"))
            }
            Operation::Unary(operator, a) => match operator {
                Unary::Stop | Unary::Reinterpret => (Code::Copy, vec![a], 0),
                Unary::Neg => (by_kind(a, Code::Neg, Code::IntNeg), vec![a], 0),
                Unary::Not => (Code::Not, vec![a], 0),
                Unary::Abs => (Code::Abs, vec![a], 0),
                Unary::Sqrt => (Code::Sqrt, vec![a], 0),
                Unary::ToFloat => (Code::ToFloat, vec![a], 0),
                Unary::ShiftLeft(bits) => (Code::ShiftLeft, vec![a], bits as usize),
                Unary::ShiftRight(bits) => (Code::ShiftRight, vec![a], bits as usize),
            },
            Operation::Binary(operator, a, b) => {
                let code = match operator {
                    Binary::Add => by_kind(a, Code::Add, Code::IntAdd),
                    Binary::Sub => by_kind(a, Code::Sub, Code::IntSub),
                    Binary::Mul => by_kind(a, Code::Mul, Code::IntMul),
                    Binary::Lt => by_kind(a, Code::Lt, Code::IntLt),
                    Binary::Le => by_kind(a, Code::Le, Code::IntLe),
                    Binary::Eq => by_kind(a, Code::Eq, Code::IntEq),
                    Binary::Div => Code::Div,
                    Binary::CopySign => Code::CopySign,
                    Binary::And => Code::And,
                    Binary::Or => Code::Or,
                };
                (code, vec![a, b], 0)
            }
        };
        self.emit(code, Some(result), &from, number);
    }

    /// Its operands are the start of the sum, and then the factors in pairs.
    fn chain(&self, result: Var) -> (Code, Vec<Var>, usize) {
        let (factors, is_negated, mut start) = self.product(result);
        let mut from = Vec::from(factors);
        while self.is_link[start.number()] {
            let (factors, _, earlier) = self.product(start);
            from.extend(factors);
            start = earlier;
        }
        from.push(start);
        from.reverse();
        match (is_negated, from.len()) {
            (true, _) => (Code::SubProducts, from, 0),
            (false, 3) => (Code::MulAdd, from, 0),
            (false, _) => (Code::AddProducts, from, 0),
        }
    }
}
