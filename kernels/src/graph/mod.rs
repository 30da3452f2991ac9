//! A traced body as data: what happens to one item, as typed nodes in static single assignment form.
//!
//! A loop holds its steps as *regions*, whose parameters are the state that it carries. A node may use any variable of
//! the regions around it. Back ends print or interpret a graph, and nothing in it belongs to one of them.

#[cfg(feature = "gradients")]
pub(crate) mod derivative;
mod pressure;
mod record;
#[cfg(feature = "gradients")]
mod simplify;
pub(crate) mod visit;

pub use crate::tensor::dim::Length;
pub use record::{Kept, Refusal, attach, keep, note_matrix, refuse, scratch, wants_rules};
pub(crate) use record::{Tracing, close, compute, constant, fresh, in_hand, open, push, record, stopped, tracing};

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    /// A float of the body's width.
    Real,
    /// The signed integer of that width.
    Int,
    Truth,
    /// The 64-bit position of a [`Node::For`].
    Counter,
}

/// A variable: its number, above two bits for its type.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(transparent)]
pub struct Var(u32);

#[derive(Clone, Debug, Default)]
pub struct Graph {
    /// Each with its bits, as a signed integer.
    pub constants: Vec<(Var, i64)>,
    pub nodes: Vec<Node>,
    /// The arrays of [`Array::Scratch`]: so many rows of so many variables.
    pub scratch: Vec<(Length, usize)>,
    /// How many variables there are.
    pub vars: usize,
    /// Whether the body looked at a [`Length::Dim`], so that the graph holds only for that length.
    pub depends_on_lengths: bool,
    /// Whether the author stopped a gradient, so that the derivative need not be that of the values.
    pub stops_gradient: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Region {
    pub parameters: Vec<Var>,
    pub nodes: Vec<Node>,
    pub results: Vec<Var>,
}

#[derive(Clone, Debug)]
pub enum Node {
    Compute(Var, Operation),
    /// The entries by rows, and two variables for a complex one.
    Load(Vec<Var>, Location),
    Store(Vec<Var>, Location),
    /// Adds to a row of scratch, or to an output that all items add into.
    Accumulate(Vec<Var>, Location),
    /// A scratch array starts here. All that writes it comes before all that reads it.
    Declare {
        array: usize,
        is_zeroed: bool,
    },
    /// Fails the item with the number `cause`, unless it is `ok`.
    Require {
        ok: Var,
        cause: Var,
    },
    /// The graph holds only for the items in which this is false.
    Unless(Var),
    For(Box<For>),
    While(Box<While>),
    Rule(Box<Rule>),
}

/// Values that have a derivative of their own. It is gone before a back end sees the graph.
#[derive(Clone, Debug)]
pub struct Rule {
    pub inputs: Vec<Var>,
    pub values: Vec<Var>,
    /// They equal the values. Their tangents are those of the values, plus the results of `derivative`.
    pub outputs: Vec<Var>,
    /// It takes the tangents of the inputs, and may use the outputs.
    pub derivative: Region,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    PullBack,
    PushForward,
}

/// One differentiation in a call of a derived op. Each pair is a slot of the op that is differentiated, and the slot
/// that its derivative has for the tangent, cotangent or gradient of that.
#[derive(Clone, Debug)]
pub struct Pass {
    pub mode: Mode,
    /// The tangents or cotangents that are given.
    pub seeds: Vec<(usize, usize)>,
    /// The tangents or gradients that are wanted.
    pub results: Vec<(usize, usize)>,
}

/// A step for each position along a dimension.
#[derive(Clone, Debug)]
pub struct For {
    pub length: Length,
    pub backwards: bool,
    pub start: Vec<Var>,
    /// It takes the state and then the counter, and gives the state.
    pub step: Region,
    pub end: Vec<Var>,
}

/// Steps for as long as the item is pending. The test runs before each, and after the last.
#[derive(Clone, Debug)]
pub struct While {
    pub cap: Cap,
    pub start: Vec<Var>,
    /// It takes the state, and gives the state and then whether the item is pending.
    pub test: Region,
    pub step: Region,
    /// The last results of the test.
    pub end: Vec<Var>,
}

/// The most steps of a [`While`].
#[derive(Clone, Copy, Debug)]
pub enum Cap {
    Fixed(u32),
    /// As in [`Operation::Parameter`].
    Parameter(usize),
}

/// Integers wrap around, and floats round as IEEE 754 says.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operation {
    Unary(Unary, Var),
    Binary(Binary, Var, Var),
    Integral(Integral, Var, Var),
    MulAdd(Var, Var, Var),
    /// The second if the first is true, and otherwise the third.
    Select(Var, Var, Var),
    /// A part of the number that is the `index`th of the call's inputs and then its attributes. An integer saturates.
    Parameter {
        index: usize,
        part: usize,
    },
    Length(Length),
    /// The item's place in a sequence.
    Position,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Unary {
    /// The same value, with no derivative.
    Stop,
    Neg,
    Not,
    Abs,
    Sqrt,
    /// The same bits, as the type of the result.
    Reinterpret,
    ToFloat,
    ShiftLeft(u32),
    ShiftRight(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Binary {
    Add,
    Sub,
    Mul,
    Div,
    CopySign,
    Lt,
    Le,
    Eq,
    And,
    Or,
}

/// What only integers do. A shift counts modulo the width, and a quotient rounds toward zero, or is 0 for the divisor 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Integral {
    And,
    Or,
    Xor,
    ShiftLeft,
    ShiftRight,
    ShiftRightUnsigned,
    Div,
    DivUnsigned,
}

#[derive(Clone, Copy, Debug)]
pub enum Location {
    /// All of the item in an input or output, by its slot.
    Item(usize),
    Row(Array, RowIndex),
}

/// Rows in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Array {
    /// The item in an input or output. If it is transposed, its columns stand for rows.
    Operand {
        slot: usize,
        is_transposed: bool,
    },
    Scratch(usize),
}

#[derive(Clone, Copy, Debug)]
pub enum RowIndex {
    Fixed(usize),
    Counter(Var),
    /// Each item's own row of a table. Out of range, zeros are read and nothing is added.
    Entry(Var),
}

/// How the elements of a row become one number. Its regions may use the variables of `graph`.
#[derive(Debug)]
pub struct Reduction {
    pub graph: Graph,
    pub start: Vec<Var>,
    /// From an element to a state.
    pub lift: Region,
    /// From two states to one.
    pub merge: Region,
    /// From a state to the result.
    pub finish: Region,
}

impl Graph {
    pub(crate) fn add_var(&mut self, kind: Type) -> Var {
        self.vars += 1;
        Var((self.vars as u32 - 1) << 2 | kind as u32)
    }

    pub(crate) fn add_scratch(&mut self, shape: (Length, usize)) -> usize {
        self.scratch.push(shape);
        self.scratch.len() - 1
    }
}

/// Those of a constant that is `width` bytes wide.
pub(crate) fn real_bits(value: f64, width: usize) -> i64 {
    if width == size_of::<f32>() {
        (value as f32).to_bits().cast_signed().into()
    } else {
        value.to_bits().cast_signed()
    }
}

impl Binary {
    /// The type that it gives for operands of this one.
    pub(crate) fn result(self, operands: Type) -> Type {
        if matches!(self, Self::Lt | Self::Le | Self::Eq) { Type::Truth } else { operands }
    }
}

impl Var {
    pub fn number(self) -> usize {
        self.0 as usize >> 2
    }

    pub fn kind(self) -> Type {
        [Type::Real, Type::Int, Type::Truth, Type::Counter][self.0 as usize & 3]
    }
}

impl fmt::Debug for Var {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "v{}", self.number())
    }
}

impl Length {
    /// Its value, given the call's dimensions.
    pub fn among(self, dims: &[usize]) -> usize {
        match self {
            Self::Fixed(length) => length,
            Self::Dim(index) => dims[index],
        }
    }
}
