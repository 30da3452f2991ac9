//! Prints a graph as the statements of one thread, in what C and C++ have in common.
//!
//! The rest is left to names that each back end defines in a header of its own:
//!
//! | Name | Is |
//! |---|---|
//! | `Real`, `Int`, `UInt`, `Truth`, `Counter` | The types of variables. `UInt` is `Int` without a sign |
//! | `WITH_BITS(Type, bits)`, `BITS_OF(real)` | The same bits as another type |
//! | `SATURATED(i64)`, `REAL_OF_WORD(word)` | A number of the call as a lane |
//! | `CALL`, `WORD(n)`, `DIM(n)` | The declaration of the parameter `call`, and its words and dimensions |
//! | `ITEM`, `IS_LIVE` | The thread's item, and whether it may write. A spare thread may repeat another's item |
//! | `AT(slot, item, row, col)` | An element of an operand, as a place |
//! | `OPEN(slot)`, `ENTRY(slot, row, col)` | Finds the thread's item once, and is a place in that |
//! | `LANE_OF(Type, dtype, place)`, `PUT(dtype, place, Type, lane)` | Reads and writes a real or an integer element |
//! | `ADD_TO(dtype, place, lane)` | Adds to an `f64` or an `i64` that other threads add to too |
//! | `SCRATCH(Type, index)`, `CLEAR(first, count)` | The item's own words |
//! | `FAIL(cause)` | Records that the item has no result |
//! | `MOVE_TILE`, `IN_TILE`, `SYNC_TILE`, `MOVE_ROWS`, `IN_STAGE` | Only for a back end whose items pass through tiles |

use super::launcher::{OWN_WORDS, type_name};
use super::stages::{Stage, stages};
use crate::graph::{
    Array, Binary, Cap, For, Graph, Integral, Length, Location, Node, Operation, Reduction, Region, RowIndex, Type,
    Unary, Var,
};
use crate::op::{LoopNest, Operand, Packing};

/// A kernel's own words, and then the call's numbers, so that a new value compiles nothing.
pub(crate) fn words(own: [u64; OWN_WORDS], nest: &LoopNest<'_>) -> Vec<u64> {
    own.into_iter().chain(nest.launch.arguments.words()).collect()
}

fn word(number: usize, nth: usize) -> String {
    format!("WORD({})", OWN_WORDS + 3 * number + nth)
}

const PARTS: [&str; 2] = ["re", "im"];

pub(crate) struct Printer<'a> {
    pub nest: &'a LoopNest<'a>,
    pub graph: &'a Graph,
    /// How a slot's items lie, if they pass through a tile. Threads reach others directly. `None` if there are no tiles.
    pub tiled: Option<fn(&LoopNest<'_>, usize) -> Option<Packing>>,
}

impl Printer<'_> {
    pub fn statements(&self) -> String {
        let constants = self
            .graph
            .constants
            .iter()
            .map(|&(var, bits)| define(var, format_args!("WITH_BITS({:?}, {bits:#x}ul)", var.kind())));
        let nodes = self.graph.nodes.iter().map(|node| match node {
            // An item that was just read from the tile may lie where a stage does.
            Node::For(each) if self.tiled.is_some() => {
                "SYNC_TILE();\n".to_owned() + &self.each(each, &self.staged_steps(each))
            }
            _ => self.node(node),
        });
        constants.chain(nodes).collect()
    }

    /// Defines `State`, and the functions `start`, `lift`, `merge` and `finish`, each of which takes `call` first.
    pub fn reduction(&self, Reduction { start, lift, merge, finish, .. }: &Reduction) -> String {
        let fields =
            String::from_iter(start.iter().enumerate().map(|(at, var)| format!("{:?} field{at}; ", var.kind())));
        let state = |vars: &[Var]| {
            let values = String::from_iter(vars.iter().map(|var| format!("{var:?}, ")));
            format!("const State result = {{{values}}};\nreturn result;")
        };
        // C has no closures, so each repeats what they share. The compiler drops or hoists that.
        let shared = self.statements();
        let function = |signature: &str, given: Vec<String>, region: &Region, end: String| {
            let bound = String::from_iter(region.parameters.iter().zip(given).map(|(&var, value)| define(var, value)));
            format!("INLINE {signature} {{\n{shared}{bound}{}{end}\n}}\n", self.nodes(&region.nodes))
        };
        let pair = || {
            Vec::from_iter(
                ["a", "b"].iter().flat_map(|name| (0..start.len()).map(move |at| format!("{name}.field{at}"))),
            )
        };
        [
            format!("typedef struct {{ {fields}}} State;\n"),
            function("State start(CALL)", Vec::new(), &Region::default(), state(start)),
            function("State lift(CALL, Real x)", vec!["x".into()], lift, state(&lift.results)),
            function("State merge(CALL, State a, State b)", pair(), merge, state(&merge.results)),
            function("Real finish(CALL, State a)", pair(), finish, format!("return {:?};", finish.results[0])),
        ]
        .concat()
    }

    fn nodes(&self, nodes: &[Node]) -> String {
        nodes.iter().map(|node| self.node(node)).collect()
    }

    /// A thread leaves a loop as soon as its own item is done.
    fn node(&self, node: &Node) -> String {
        match node {
            Node::Compute(result, operation) => define(*result, expression(result.kind(), *operation)),
            Node::Load(vars, location) => {
                let places = |at, var| self.element(*location, at, var);
                self.tile_move(*location, true) + &self.item(*location, true) + &self.reads(vars, *location, places)
            }
            Node::Store(vars, location) => {
                let (item, outward) = (self.item(*location, false), self.tile_move(*location, false));
                let guard = if outward.is_empty() { "if (IS_LIVE)" } else { "SYNC_TILE();" };
                let writes = self.writes(vars, *location, |at, var| self.element(*location, at, var));
                format!("{item}{guard} {{\n{writes}}}\n{outward}")
            }
            Node::Accumulate(vars, location) if self.operand(*location).is_some() => self.add_to_total(vars, *location),
            Node::Accumulate(vars, location) => {
                let sums = vars
                    .iter()
                    .enumerate()
                    .map(|(at, &var)| format!("{} += {var:?};\n", self.element(*location, at, var)));
                format!("if (IS_LIVE) {{\n{}}}\n", String::from_iter(sums))
            }
            &Node::Declare { array, is_zeroed: true } => {
                let (rows, width) = self.graph.scratch[array];
                format!("CLEAR({}0, {} * {width});\n", self.scratch_before(array), length(rows))
            }
            Node::Declare { .. } => String::new(),
            Node::Unless(_) | Node::Rule(_) => unreachable!("a graph for a compiler has none"),
            Node::Require { ok, cause } => {
                format!("if (!{ok:?} && IS_LIVE) FAIL({cause:?});\n")
            }
            Node::For(each) => self.each(each, &self.nodes(&each.step.nodes)),
            Node::While(until) => {
                let (state, pending) = (&until.end[..until.start.len()], until.end[until.start.len()]);
                let (start, test, step) = (
                    copies(state, &until.start),
                    advance(&until.end, &until.test, &self.nodes(&until.test.nodes)),
                    advance(state, &until.step, &self.nodes(&until.step.nodes)),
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

    fn each(&self, each: &For, steps: &str) -> String {
        let (at, length) = (each.step.parameters[each.start.len()], length(each.length));
        let header = match each.backwards {
            true => format!("{at:?} = {length} - 1; {at:?} >= 0; --{at:?}"),
            false => format!("{at:?} = 0; {at:?} < {length}; ++{at:?}"),
        };
        let (start, step) = (copies(&each.end, &each.start), advance(&each.end, &each.step, steps));
        format!("{start}#pragma unroll 1\nfor (i64 {header}) {step}")
    }

    /// The nodes of a loop. A stretch of rows comes in at the step that reaches it, and goes out at the one that leaves it.
    fn staged_steps(&self, each: &For) -> String {
        let (at, length) = (each.step.parameters[each.start.len()], length(each.length));
        let steps = each.step.nodes.iter().zip(stages(self.nest, each)).map(|(node, stage)| {
            let Some(Stage { slot, is_transposed, width, stretch, offset, .. }) = stage else { return self.node(node) };
            let (stage, inward) = (format!("{slot}, {offset}, {stretch}, {width}"), matches!(node, Node::Load(..)));
            let is_due = match inward == each.backwards {
                true => format!("({at:?} + 1) % {stretch} == 0 || {at:?} + 1 == {length}"),
                false => format!("{at:?} % {stretch} == 0"),
            };
            let moved = format!("if ({is_due}) MOVE_ROWS({stage}, {is_transposed}, {inward}, {at:?}, {length});\n");
            let places = |col, _| format!("IN_STAGE({stage}, {inward}, {at:?})[{col}]");
            match node {
                Node::Load(vars, location) => moved + &self.reads(vars, *location, places),
                Node::Store(vars, location) => self.writes(vars, *location, places) + &moved,
                _ => unreachable!("it has no row"),
            }
        });
        steps.collect()
    }

    /// `places` gives the element that comes at some count by rows, and holds a variable.
    fn reads(&self, vars: &[Var], location: Location, places: impl Fn(usize, Var) -> String) -> String {
        let (parts, mut text) = (self.parts(location), String::new());
        for (lane, &var) in vars.iter().enumerate() {
            let place = places(lane / parts, var);
            let value = match self.operand(location) {
                Some(_) if parts > 1 => format!("{place}.{}", PARTS[lane % parts]),
                Some(it) if it.dtype.has_unsigned_lanes() => format!("(Int){place}"),
                Some(it) => format!("LANE_OF({:?}, {}, {place})", var.kind(), type_name(it.dtype)),
                None => place,
            };
            text += &match within(location) {
                Some(is_within) => define(var, format_args!("{is_within} ? {value} : ({:?})0", var.kind())),
                None => define(var, value),
            };
        }
        text
    }

    fn writes(&self, vars: &[Var], location: Location, places: impl Fn(usize, Var) -> String) -> String {
        let parts = self.parts(location);
        let puts = vars.iter().enumerate().map(|(lane, &var)| {
            let place = places(lane / parts, var);
            match self.operand(location) {
                Some(_) if parts > 1 => format!("{place}.{} = {var:?};\n", PARTS[lane % parts]),
                Some(it) => format!("PUT({}, {place}, {:?}, {var:?});\n", type_name(it.dtype), var.kind()),
                None => format!("{place} = {var:?};\n"),
            }
        });
        puts.collect()
    }

    fn add_to_total(&self, vars: &[Var], location: Location) -> String {
        let (parts, total) = (self.parts(location), self.operand(location).expect("it is an output"));
        let additions = vars.iter().enumerate().map(|(lane, &var)| {
            let (at, part) =
                (lane / parts, if parts > 1 { format!(".{}", PARTS[lane % parts]) } else { String::new() });
            let place = match location {
                Location::Item(slot) => format!("AT({slot}, ITEM, {}, {})", at / total.cols, at % total.cols),
                Location::Row(..) => self.element(location, at, var),
            };
            format!("ADD_TO({}, {place}{part}, {var:?});\n", type_name(total.dtype.real()))
        });
        let is_within = within(location).unwrap_or("true".into());
        format!("if (IS_LIVE && {is_within}) {{\n{}}}\n", String::from_iter(additions))
    }

    /// `None` for scratch.
    fn operand(&self, location: Location) -> Option<&Operand> {
        match location {
            Location::Item(slot) | Location::Row(Array::Operand { slot, .. }, _) => Some(&self.nest.operands[slot]),
            Location::Row(Array::Scratch(_), _) => None,
        }
    }

    /// The variables in an element.
    fn parts(&self, location: Location) -> usize {
        self.operand(location).map_or(1, Operand::parts)
    }

    /// The slot and its size, if a whole item is in the tile.
    fn in_tile(&self, location: Location) -> Option<(usize, usize)> {
        let Location::Item(slot) = location else { return None };
        self.tiled?(self.nest, slot).and(Some((slot, self.nest.operands[slot].rows * self.nest.operands[slot].cols)))
    }

    fn tile_move(&self, location: Location, inward: bool) -> String {
        self.in_tile(location).map(|(slot, size)| format!("MOVE_TILE({slot}, {size}, {inward});\n")).unwrap_or_default()
    }

    /// Declares where a whole item is.
    fn item(&self, location: Location, inward: bool) -> String {
        match (self.in_tile(location), location) {
            (Some((slot, size)), _) => format!("auto* item{slot} = IN_TILE({slot}, {size}, {inward});\n"),
            (None, Location::Item(slot)) => format!("OPEN({slot});\n"),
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
                return match self.tiled.and_then(|tiled| tiled(self.nest, slot)) {
                    None => format!("ENTRY({slot}, {}, {})", at / cols, at % cols),
                    Some(Packing::ByColumns) => format!("item{slot}[{}]", at % cols * rows + at / cols),
                    Some(_) => format!("item{slot}[{at}]"),
                };
            }
            Location::Row(array, RowIndex::Fixed(row)) => (array, format!("(i64){row}")),
            Location::Row(array, RowIndex::Counter(index) | RowIndex::Entry(index)) => (array, format!("{index:?}")),
        };
        match array {
            Array::Operand { slot, is_transposed: true } => format!("AT({slot}, ITEM, {at}, {row})"),
            Array::Operand { slot, .. } => format!("AT({slot}, ITEM, {row}, {at})"),
            Array::Scratch(index) => {
                let (earlier, width) = (self.scratch_before(index), self.graph.scratch[index].1);
                format!("SCRATCH({:?}, {earlier}{row} * {width} + {at})", var.kind())
            }
        }
    }
}

/// A block that passes the state through the `nodes` of a region. That works on copies, so that it may exchange parts of
/// the state.
fn advance(state: &[Var], region: &Region, nodes: &str) -> String {
    let kept = String::from_iter(state.iter().zip(&region.results).map(|(to, from)| format!("{to:?} = {from:?};\n")));
    format!("{{\n{}{nodes}{kept}}}\n", copies(&region.parameters, state))
}

/// Whether an entry of a table exists.
fn within(location: Location) -> Option<String> {
    let Location::Row(Array::Operand { slot, .. }, RowIndex::Entry(index)) = location else { return None };
    Some(format!("({index:?} >= 0 && {index:?} < ROWS_OF({slot}))"))
}

fn define(var: Var, value: impl std::fmt::Display) -> String {
    format!("{:?} {var:?} = {value};\n", var.kind())
}

fn copies(new: &[Var], old: &[Var]) -> String {
    new.iter().zip(old).map(|(&new, old)| define(new, format_args!("{old:?}"))).collect()
}

fn length(length: Length) -> String {
    match length {
        Length::Fixed(length) => format!("(i64){length}"),
        Length::Dim(index) => format!("DIM({index})"),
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
            (Unary::Reinterpret, Type::Int) => format!("BITS_OF({a:?})"),
            (Unary::Reinterpret, _) => format!("WITH_BITS(Real, {a:?})"),
            (Unary::ToFloat, _) => format!("(Real){a:?}"),
            (Unary::ShiftLeft(bits), _) => format!("(Int)((UInt){a:?} << {bits})"),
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
        (Operation::Integral(operator, a, b), _) => match operator {
            Integral::And => format!("{a:?} & {b:?}"),
            Integral::Or => format!("{a:?} | {b:?}"),
            Integral::Xor => format!("{a:?} ^ {b:?}"),
            Integral::ShiftLeft => format!("(Int)((UInt){a:?} << shift_count({b:?}))"),
            Integral::ShiftRight => format!("{a:?} >> shift_count({b:?})"),
            Integral::ShiftRightUnsigned => format!("(Int)((UInt){a:?} >> shift_count({b:?}))"),
            Integral::Div => format!("quotient({a:?}, {b:?})"),
            Integral::DivUnsigned => format!("unsigned_quotient({a:?}, {b:?})"),
        },
        (Operation::MulAdd(a, b, c), _) => format!("fma({a:?}, {b:?}, {c:?})"),
        (Operation::Select(mask, yes, no), _) => format!("{mask:?} ? {yes:?} : {no:?}"),
        (Operation::Parameter { index, .. }, Type::Int) => format!("SATURATED({})", word(index, 0)),
        (Operation::Parameter { index, part }, _) => format!("REAL_OF_WORD({})", word(index, 1 + part)),
        (Operation::Length(rows), _) => format!("SATURATED({})", length(rows)),
        (Operation::Position, _) => format!("({kind:?})ITEM"),
    }
}
