//! A traced body as data: what happens to one item, as typed nodes in static single assignment form.
//!
//! A loop holds its steps as *regions*, whose parameters are the state that it carries. A node may use any variable of
//! the regions around it. Back ends print or interpret a graph, and nothing in it belongs to one of them.

mod record;

pub use crate::tensor::dim::Length;
pub use record::{MOST_ENTRIES, note_matrix, scratch};
pub(crate) use record::{close, compute, constant, fresh, in_hand, open, push, record};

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
#[derive(Clone, Copy, PartialEq, Eq)]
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
    /// Fails the item with the number `cause`, unless it is `ok`.
    Require {
        ok: Var,
        cause: Var,
    },
    For(Box<For>),
    While(Box<While>),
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
#[derive(Clone, Copy, Debug)]
pub enum Operation {
    Unary(Unary, Var),
    Binary(Binary, Var, Var),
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

#[derive(Clone, Copy, Debug)]
pub enum Unary {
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

#[derive(Clone, Copy, Debug)]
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

#[derive(Clone, Copy, Debug)]
pub enum Location {
    /// All of the item in an input or output, by its slot.
    Item(usize),
    Row(Array, RowIndex),
}

/// Rows in memory.
#[derive(Clone, Copy, Debug)]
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
