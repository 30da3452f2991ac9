//! Prints a graph as the C++ for one thread. `lane.cuh` and `threads.cu` define what it calls.

use crate::graph::{
    Array, Binary, Cap, Graph, Length, Location, Node, Operation, Reduction, Region, RowIndex, Type, Unary, Var,
};
use crate::op::{LoopNest, Operand, Packing};
use opsmith_gpu::WARP;

/// The static shared memory of a block.
pub(super) const MOST_SHARED_BYTES: usize = 48 << 10;

/// A kernel's own words, and then the call's numbers, so that a new value compiles nothing.
pub(super) fn words(own: [u64; 3], nest: &LoopNest<'_>) -> Vec<u64> {
    own.into_iter().chain(nest.launch.arguments.words()).collect()
}

fn word(number: usize, nth: usize) -> String {
    format!("call.words[{}]", 3 + 3 * number + nth)
}

/// How a slot's items lie, if they are side by side and so pass through a warp's tile. Threads read others directly.
pub(super) fn tiled(nest: &LoopNest<'_>, slot: usize) -> Option<Packing> {
    let operand = &nest.operands[slot];
    let size = if nest.is_long(slot) { 0 } else { operand.rows * operand.cols };
    let abut = nest.count == 1 || (nest.axes == 1 && operand.strides[0] == (size * operand.dtype.size()) as isize);
    Some(operand.arrangement())
        .filter(|&it| it != Packing::Loose && abut && size > 1 && tile_bytes(operand) <= MOST_SHARED_BYTES)
}

pub(super) fn tile_bytes(operand: &Operand) -> usize {
    WARP * ((operand.rows * operand.cols) | 1) * operand.dtype.size()
}

pub(super) struct Printer<'a> {
    pub nest: &'a LoopNest<'a>,
    pub graph: &'a Graph,
}

impl Printer<'_> {
    pub fn statements(&self) -> String {
        let constants = self
            .graph
            .constants
            .iter()
            .map(|&(var, bits)| define(var, format_args!("with_bits<{:?}>({bits:#x}ull)", var.kind())));
        String::from_iter(constants) + &self.nodes(&self.graph.nodes)
    }

    pub fn reduction(&self, Reduction { start, lift, merge, finish, .. }: &Reduction) -> String {
        let fields =
            String::from_iter(start.iter().enumerate().map(|(at, var)| format!("{:?} field{at}; ", var.kind())));
        let state =
            |vars: &[Var]| format!("State{{{}}}", String::from_iter(vars.iter().map(|var| format!("{var:?}, "))));
        let function = |region: &Region, parameters: &str, result: String| {
            let given = ["a", "b"].iter().flat_map(|name| (0..start.len()).map(move |at| format!("{name}.field{at}")));
            let given = if parameters == "Real x" { vec!["x".to_owned()] } else { given.collect() };
            let bound = String::from_iter(region.parameters.iter().zip(given).map(|(&var, value)| define(var, value)));
            format!("[&]({parameters}) {{\n{bound}{}return {result};\n}}", self.nodes(&region.nodes))
        };
        format!(
            "{}struct State {{ {fields}}};\nreduce(call, {}, {}, {}, {});\n",
            self.statements(),
            state(start),
            function(lift, "Real x", state(&lift.results)),
            function(merge, "State a, State b", state(&merge.results)),
            function(finish, "State a", format!("{:?}", finish.results[0])),
        )
    }

    fn nodes(&self, nodes: &[Node]) -> String {
        nodes.iter().map(|node| self.node(node)).collect()
    }

    /// A thread leaves a loop as soon as its own item is done.
    fn node(&self, node: &Node) -> String {
        match node {
            Node::Compute(result, operation) => define(*result, expression(result.kind(), *operation)),
            Node::Load(vars, location) => self.load(vars, *location),
            Node::Store(vars, location) => self.store(vars, *location),
            Node::Accumulate(vars, location) => {
                let sums = vars
                    .iter()
                    .enumerate()
                    .map(|(at, &var)| format!("{} += {var:?};\n", self.element(*location, at, var)));
                format!("if (thread.is_live()) {{\n{}}}\n", String::from_iter(sums))
            }
            &Node::Declare { array, is_zeroed: true } => {
                let (rows, width) = self.graph.scratch[array];
                format!("thread.clear(call, {}0, {} * {width});\n", self.scratch_before(array), length(rows))
            }
            Node::Declare { .. } => String::new(),
            Node::Unless(_) | Node::Rule(_) => unreachable!("a graph for a compiler has none"),
            Node::Require { ok, cause } => {
                format!("if (!{ok:?} && thread.is_live()) fail(call, thread.item(), {cause:?});\n")
            }
            Node::For(each) => {
                let (at, length) = (each.step.parameters[each.start.len()], length(each.length));
                let header = match each.backwards {
                    true => format!("{at:?} = {length} - 1; {at:?} >= 0; --{at:?}"),
                    false => format!("{at:?} = 0; {at:?} < {length}; ++{at:?}"),
                };
                let (start, step) = (copies(&each.end, &each.start), self.advance(&each.end, &each.step));
                format!("{start}#pragma unroll 1\nfor (i64 {header}) {step}")
            }
            Node::While(until) => {
                let (state, pending) = (&until.end[..until.start.len()], until.end[until.start.len()]);
                let (start, test, step) = (
                    copies(state, &until.start),
                    self.advance(&until.end, &until.test),
                    self.advance(state, &until.step),
                );
                let cap = match until.cap {
                    Cap::Fixed(steps) => steps.to_string(),
                    Cap::Parameter(index) => word(index, 0),
                };
                format!(
                    "{start}Truth {pending:?};\n#pragma unroll 1\nfor (i64 turn = 0;; ++turn) {{\n\
                     {test}if (!{pending:?} || turn == {cap}) break;\n{step}}}\n"
                )
            }
        }
    }

    /// A block that passes the state through a region. That works on copies, so that it may exchange parts of the state.
    fn advance(&self, state: &[Var], region: &Region) -> String {
        let kept =
            String::from_iter(state.iter().zip(&region.results).map(|(to, from)| format!("{to:?} = {from:?};\n")));
        format!("{{\n{}{}{kept}}}\n", copies(&region.parameters, state), self.nodes(&region.nodes))
    }

    fn load(&self, vars: &[Var], location: Location) -> String {
        let (parts, mut text) =
            (self.parts(location), self.tile_move(location, true) + &self.item(location, "thread.place()"));
        for (lane, &var) in vars.iter().enumerate() {
            let place = self.element(location, lane / parts, var);
            text += &define(var, format_args!("lane_of<{:?}, {}>({place})", var.kind(), lane % parts));
        }
        text
    }

    fn store(&self, vars: &[Var], location: Location) -> String {
        let puts = vars.chunks(self.parts(location)).enumerate().map(|(at, parts)| {
            let values = String::from_iter(parts.iter().map(|part| format!(", {part:?}")));
            format!("put({}{values});\n", self.element(location, at, parts[0]))
        });
        let (item, outward) = (self.item(location, "thread.lane"), self.tile_move(location, false));
        let guard = if outward.is_empty() { "if (thread.is_live())" } else { "__syncwarp();" };
        format!("{item}{guard} {{\n{}}}\n{outward}", String::from_iter(puts))
    }

    /// The variables in an element.
    fn parts(&self, location: Location) -> usize {
        match location {
            Location::Item(slot) | Location::Row(Array::Operand { slot, .. }, _) => self.nest.operands[slot].parts(),
            Location::Row(Array::Scratch(_), _) => 1,
        }
    }

    /// The slot and its size, if a whole item is in the tile.
    fn in_tile(&self, location: Location) -> Option<(usize, usize)> {
        let Location::Item(slot) = location else { return None };
        tiled(self.nest, slot).and(Some((slot, self.nest.operands[slot].rows * self.nest.operands[slot].cols)))
    }

    fn tile_move(&self, location: Location, inward: bool) -> String {
        self.in_tile(location)
            .map(|(slot, size)| format!("thread.move<{slot}, {size}, {inward}>(call);\n"))
            .unwrap_or_default()
    }

    /// Declares where a whole item is.
    fn item(&self, location: Location, place_in_tile: &str) -> String {
        match (self.in_tile(location), location) {
            (Some((slot, size)), _) => format!("auto* item{slot} = thread.in_tile<{slot}, {size}>({place_in_tile});\n"),
            (None, Location::Item(slot)) => format!("const Item<{slot}> item{slot}(call, thread.item());\n"),
            (None, Location::Row(..)) => String::new(),
        }
    }

    /// The words of the arrays before one, as terms that each end in a plus.
    fn scratch_before(&self, array: usize) -> String {
        self.graph.scratch[..array].iter().map(|&(rows, width)| format!("{} * {width} + ", length(rows))).collect()
    }

    /// The element that comes `at`th by rows, which holds `var`.
    fn element(&self, location: Location, at: usize, var: Var) -> String {
        let (array, row) = match location {
            Location::Item(slot) => {
                let Operand { rows, cols, .. } = self.nest.operands[slot];
                return match tiled(self.nest, slot) {
                    None => format!("item{slot}({}, {})", at / cols, at % cols),
                    Some(Packing::ByColumns) => format!("item{slot}[{}]", at % cols * rows + at / cols),
                    Some(_) => format!("item{slot}[{at}]"),
                };
            }
            Location::Row(array, RowIndex::Fixed(row)) => (array, format!("{row}ll")),
            Location::Row(array, RowIndex::Counter(counter)) => (array, format!("{counter:?}")),
        };
        match array {
            Array::Operand { slot, is_transposed: true } => format!("Item<{slot}>(call, thread.item())({at}, {row})"),
            Array::Operand { slot, .. } => format!("Item<{slot}>(call, thread.item())({row}, {at})"),
            Array::Scratch(index) => {
                let (earlier, width) = (self.scratch_before(index), self.graph.scratch[index].1);
                format!("thread.scratch<{:?}>(call, {earlier}{row} * {width} + {at})", var.kind())
            }
        }
    }
}

fn define(var: Var, value: impl std::fmt::Display) -> String {
    format!("{:?} {var:?} = {value};\n", var.kind())
}

fn copies(new: &[Var], old: &[Var]) -> String {
    new.iter().zip(old).map(|(&new, old)| define(new, format_args!("{old:?}"))).collect()
}

fn length(length: Length) -> String {
    match length {
        Length::Fixed(length) => format!("{length}ll"),
        Length::Dim(index) => format!("call.dims[{index}]"),
    }
}

fn expression(kind: Type, operation: Operation) -> String {
    match (operation, kind) {
        (Operation::Unary(operator, a), _) => match (operator, kind) {
            (Unary::Neg, Type::Int) => format!("wrapping_sub(0, {a:?})"),
            (Unary::Neg, _) => format!("-{a:?}"),
            (Unary::Stop, _) => format!("{a:?}"),
            (Unary::Not, _) => format!("!{a:?}"),
            (Unary::Abs, _) => format!("fabs({a:?})"),
            (Unary::Sqrt, _) => format!("sqrt({a:?})"),
            (Unary::Reinterpret, Type::Int) => format!("bits_of({a:?})"),
            (Unary::Reinterpret, _) => format!("with_bits<Real>({a:?})"),
            (Unary::ToFloat, _) => format!("Real({a:?})"),
            (Unary::ShiftLeft(bits), _) => format!("Int(Unsigned<Int>({a:?}) << {bits})"),
            (Unary::ShiftRight(bits), _) => format!("{a:?} >> {bits}"),
        },
        (Operation::Binary(operator, a, b), _) => {
            let spelling = match (operator, kind) {
                (Binary::Add, Type::Int) => "wrapping_add",
                (Binary::Sub, Type::Int) => "wrapping_sub",
                (Binary::Mul, Type::Int) => "wrapping_mul",
                (Binary::CopySign, _) => "copysign",
                (Binary::Add, _) => "+",
                (Binary::Sub, _) => "-",
                (Binary::Mul, _) => "*",
                (Binary::Div, _) => "/",
                (Binary::Lt, _) => "<",
                (Binary::Le, _) => "<=",
                (Binary::Eq, _) => "==",
                (Binary::And, _) => "&",
                (Binary::Or, _) => "|",
            };
            let is_function = spelling.starts_with(char::is_alphabetic);
            if is_function { format!("{spelling}({a:?}, {b:?})") } else { format!("{a:?} {spelling} {b:?}") }
        }
        (Operation::MulAdd(a, b, c), _) => format!("fma({a:?}, {b:?}, {c:?})"),
        (Operation::Select(mask, yes, no), _) => format!("{mask:?} ? {yes:?} : {no:?}"),
        (Operation::Parameter { index, .. }, Type::Int) => format!("saturated<Int>({})", word(index, 0)),
        (Operation::Parameter { index, part }, _) => format!("Real(with_bits<f64>({}))", word(index, 1 + part)),
        (Operation::Length(rows), _) => format!("saturated<Int>({})", length(rows)),
        (Operation::Position, _) => format!("{kind:?}(thread.item())"),
    }
}
