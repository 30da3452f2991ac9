//! A small algebra of matrices, in which the derivative of each factorisation is written once.
//!
//! A formula is only a list of steps. Symbolic lanes run it inside a body's graph, and batched ops run it on matrices
//! that are too large for one.

mod algebra;
#[cfg(all(feature = "all", feature = "gradients"))]
pub(crate) mod derivative;
mod entrywise;
mod rules;

pub(crate) use entrywise::{Function, Operator};

use std::cell::RefCell;

pub(crate) type Shape = [usize; 2];

pub(crate) struct Formula {
    steps: RefCell<Vec<Step>>,
    /// If so, real matrices are complex ones with no imaginary part.
    is_complex: bool,
}

/// The result of a step.
#[derive(Clone, Copy)]
pub(crate) struct Matrix<'f> {
    formula: &'f Formula,
    pub id: usize,
}

#[derive(Clone)]
pub(crate) struct Step {
    pub kind: Kind,
    pub operands: Vec<usize>,
    pub shape: Shape,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    Argument(usize),
    /// A tangent that has no value, since only its cotangent is wanted.
    Unknown,
    Constant(Pattern),
    Transpose,
    /// Zeroes the other entries, whatever they are.
    Keep(Part),
    /// The block with its first entry here.
    Block(Shape),
    /// Zeros, with the operand as that block.
    Embed(Shape),
    /// A side of length 1 broadcasts.
    Entrywise(Operator),
    Product,
    /// The derivative of a matrix function, at the first operand and along the second. The third has worked it out.
    Frechet(Routine),
    /// The steps that follow are its results.
    Call(Routine),
    Result(usize),
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Pattern {
    Full(f64),
    Ones(Part),
    /// Each entry is the number of its column.
    Counting,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Part {
    Diagonal,
    OffDiagonal,
    Lower,
    StrictlyLower,
    Upper,
}

/// What has a rule. The results are those of the op with that name.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Routine {
    /// It reads all of the matrix, or one triangle.
    Solve(Option<Part>),
    Inverse,
    Determinant,
    LogDeterminant,
    Adjugate,
    Cholesky,
    Lu,
    Qr {
        is_full: bool,
    },
    Eigh,
    Eig,
    Svd {
        is_full: bool,
    },
    PseudoInverse {
        cutoff: f64,
    },
    Exponential,
    Logarithm,
    SquareRoot,
    /// Those of a function, with an exponent, between each two entries of a vector.
    DividedDifferences(Function, f64),
    /// `u vᴴ` for a matrix `u diag(s) vᴴ`, where `s` may have signs. The operands are those four, and then the value.
    Rotation,
    /// The operands are a matrix, an exponent, the eigenvectors, the function's divided differences at the eigenvalues, and
    /// its slopes there along the exponent. It has no value.
    HermitianFunction,
}

impl Pattern {
    pub fn at(self, i: usize, j: usize) -> f64 {
        match self {
            Self::Full(value) => value,
            Self::Ones(part) => part.has(i, j).into(),
            Self::Counting => j as f64,
        }
    }
}

impl Part {
    pub fn has(self, i: usize, j: usize) -> bool {
        match self {
            Self::Diagonal => i == j,
            Self::OffDiagonal => i != j,
            Self::Lower => i >= j,
            Self::StrictlyLower => i > j,
            Self::Upper => i <= j,
        }
    }
}

impl Formula {
    pub fn new(is_complex: bool) -> Self {
        Self { steps: RefCell::default(), is_complex }
    }

    pub fn add(&self, kind: Kind, operands: &[Matrix<'_>], shape: Shape) -> Matrix<'_> {
        let mut steps = self.steps.borrow_mut();
        steps.push(Step { kind, operands: operands.iter().map(|operand| operand.id).collect(), shape });
        Matrix { formula: self, id: steps.len() - 1 }
    }

    pub fn step(&self, id: usize) -> Step {
        self.steps.borrow()[id].clone()
    }

    /// The step that this one is the adjoint of.
    pub fn adjoint_of(&self, id: usize) -> Option<usize> {
        let under = |kind, id| Some(self.step(id)).filter(|step| step.kind == kind).map(|step| step.operands[0]);
        let transposed = under(Kind::Transpose, id)?;
        if self.is_complex { under(Kind::Entrywise(Operator::Conj), transposed) } else { Some(transposed) }
    }

    /// The steps that `results` come from, in order.
    pub fn needed(&self, results: impl IntoIterator<Item = usize>) -> Vec<usize> {
        self.reached(results, |step| step.operands.len())
    }

    /// The same, by way of only so many of each step's first operands.
    pub fn reached(&self, results: impl IntoIterator<Item = usize>, followed: impl Fn(&Step) -> usize) -> Vec<usize> {
        let (steps, mut needed) = (self.steps.borrow(), std::collections::BTreeSet::new());
        let mut waiting = Vec::from_iter(results);
        while let Some(id) = waiting.pop() {
            if needed.insert(id) {
                waiting.extend(&steps[id].operands[..followed(&steps[id])]);
            }
        }
        needed.into_iter().collect()
    }
}
