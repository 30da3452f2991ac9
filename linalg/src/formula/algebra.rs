//! The operations that add steps to a formula. What is known to be zero adds none that has to run.

use super::{Kind, Matrix, Operator, Part, Pattern, Routine, Shape};
use std::ops::{Add, Mul, Neg, Sub};

impl<'f> Matrix<'f> {
    pub fn shape(self) -> Shape {
        self.formula.steps.borrow()[self.id].shape
    }

    pub fn rows(self) -> usize {
        self.shape()[0]
    }

    pub fn cols(self) -> usize {
        self.shape()[1]
    }

    pub fn is_complex(self) -> bool {
        self.formula.is_complex
    }

    pub fn is_zero(self) -> bool {
        self.formula.steps.borrow()[self.id].kind == Kind::Constant(Pattern::Full(0.0))
    }

    /// Another matrix in the same formula.
    pub fn constant(self, pattern: Pattern, shape: Shape) -> Self {
        self.formula.add(Kind::Constant(pattern), &[], shape)
    }

    pub fn zeros(self, shape: Shape) -> Self {
        self.constant(Pattern::Full(0.0), shape)
    }

    pub fn number(self, value: f64) -> Self {
        self.constant(Pattern::Full(value), [1, 1])
    }

    /// The identity of its own shape.
    pub fn identity(self) -> Self {
        self.constant(Pattern::Ones(Part::Diagonal), self.shape())
    }

    /// A step that gives zero for zero.
    fn linear(self, kind: Kind, others: &[Self], shape: Shape) -> Self {
        if self.is_zero() { self.zeros(shape) } else { self.formula.add(kind, &[&[self], others].concat(), shape) }
    }

    pub fn t(self) -> Self {
        self.linear(Kind::Transpose, &[], [self.cols(), self.rows()])
    }

    pub fn conj(self) -> Self {
        if self.is_complex() { self.entrywise(Operator::Conj, self) } else { self }
    }

    pub fn re(self) -> Self {
        if self.is_complex() { self.entrywise(Operator::Re, self) } else { self }
    }

    /// The imaginary part, times `i`.
    pub fn imaginary(self) -> Self {
        if self.is_complex() { self - self.re() } else { self.zeros(self.shape()) }
    }

    pub fn adjoint(self) -> Self {
        self.conj().t()
    }

    pub fn adjoint_if(self, condition: bool) -> Self {
        if condition { self.adjoint() } else { self }
    }

    pub fn hermitian_part(self) -> Self {
        (self + self.adjoint()).scaled(0.5)
    }

    pub fn keep(self, part: Part) -> Self {
        self.linear(Kind::Keep(part), &[], self.shape())
    }

    pub fn block(self, corner: Shape, shape: Shape) -> Self {
        if shape == self.shape() { self } else { self.linear(Kind::Block(corner), &[], shape) }
    }

    pub fn embed(self, corner: Shape, shape: Shape) -> Self {
        if shape == self.shape() { self } else { self.linear(Kind::Embed(corner), &[], shape) }
    }

    pub fn first_columns(self, count: usize) -> Self {
        self.block([0, 0], [self.rows(), count])
    }

    /// An operator that takes one operand gets it twice.
    pub fn entrywise(self, operator: Operator, other: Self) -> Self {
        let shape = [0, 1].map(|side| if self.shape()[side] == 1 { other.shape()[side] } else { self.shape()[side] });
        match operator {
            Operator::Add | Operator::Sub if other.is_zero() && self.shape() == shape => self,
            Operator::Add if self.is_zero() && other.shape() == shape => other,
            Operator::Mul if other.is_zero() => self.zeros(shape),
            _ if operator.is_linear() => self.linear(Kind::Entrywise(operator), &[other], shape),
            _ => self.formula.add(Kind::Entrywise(operator), &[self, other], shape),
        }
    }

    pub fn times_each(self, other: Self) -> Self {
        self.entrywise(Operator::Mul, other)
    }

    pub fn over_each(self, real: Self) -> Self {
        self.entrywise(Operator::Over, real)
    }

    pub fn scaled(self, factor: f64) -> Self {
        self.times_each(self.number(factor))
    }

    /// Sums along each side that has the length 1 in `shape`.
    pub fn summed_to(mut self, shape: Shape) -> Self {
        if shape[1] != self.cols() {
            self = self * self.constant(Pattern::Full(1.0), [self.cols(), 1]);
        }
        if shape[0] != self.rows() { self.constant(Pattern::Full(1.0), [1, self.rows()]) * self } else { self }
    }

    pub fn sum(self) -> Self {
        self.summed_to([1, 1])
    }

    /// The sum of the sizes of the entries. It has no derivative.
    pub fn size(self) -> Self {
        self.entrywise(Operator::Size, self).sum()
    }

    pub fn diagonal(self) -> Self {
        self.keep(Part::Diagonal).summed_to([self.rows(), 1])
    }

    /// Solves `self * x = rhs`.
    pub fn solve(self, rhs: Self) -> Self {
        self.solve_with(None, rhs)
    }

    /// The same where it reads only a `triangle`, if one is given.
    pub fn solve_with(self, triangle: Option<Part>, rhs: Self) -> Self {
        if rhs.is_zero() { rhs } else { self.call(Routine::Solve(triangle), &[rhs])[0] }
    }

    /// `self * upper⁻¹`.
    pub fn over_upper(self, upper: Self) -> Self {
        upper.t().solve_with(Some(Part::Lower), self.t()).t()
    }

    pub fn call(self, routine: Routine, others: &[Self]) -> Vec<Self> {
        let ([m, n], p) = (self.shape(), self.rows().min(self.cols()));
        let shapes = match routine {
            Routine::Solve(_) => vec![others[0].shape()],
            Routine::Determinant => vec![[1, 1]],
            Routine::LogDeterminant => vec![[1, 1]; 2],
            Routine::Lu => vec![[n, n], [n, 1]],
            Routine::Qr { is_full: true } => vec![[m, m], [m, n]],
            Routine::Qr { is_full: false } => vec![[m, p], [p, n]],
            Routine::Eigh | Routine::Eig => vec![[n, 1], [n, n]],
            Routine::Svd { is_full: true } => vec![[p, 1], [m, m], [n, n]],
            Routine::Svd { is_full: false } => vec![[p, 1], [m, p], [n, p]],
            Routine::PseudoInverse { .. } => vec![[n, m]],
            Routine::DividedDifferences(..) => vec![[m, m]],
            _ => vec![[m, n]],
        };
        let call = self.formula.add(Kind::Call(routine), &[&[self], others].concat(), [shapes.len(), 0]);
        shapes.into_iter().enumerate().map(|(nth, shape)| self.formula.add(Kind::Result(nth), &[call], shape)).collect()
    }

    /// The unitary factor of its polar decomposition, or the nearest that `is_proper` and so has the determinant +1.
    pub fn rotation(self, is_proper: bool) -> Self {
        let [mut s, mut u, v] = self.call(Routine::Svd { is_full: false }, &[])[..] else {
            unreachable!("it gives three")
        };
        if is_proper {
            let determinant = (u * v.t()).call(Routine::Determinant, &[])[0];
            let turn = determinant.entrywise(Operator::Sign, determinant) - self.number(1.0);
            let signs = turn.embed([s.rows() - 1, 0], s.shape()) + self.number(1.0);
            (u, s) = (u.times_each(signs.t()), s.times_each(signs));
        }
        self.call(Routine::Rotation, &[u, s, v, u * v.adjoint()])[0]
    }

    /// The change in a matrix function is the corner of that of `[[self, change], [0, self]]` (Mathias, "A chain rule for
    /// matrix functions and applications", 1996).
    pub fn frechet(self, function: Routine, change: Self) -> Self {
        if change.is_zero() {
            return change;
        }
        // The change must neither drown in the matrix, nor add to the squarings of an exponential.
        let (n, binade) = (self.rows(), |matrix: Self| matrix.size().entrywise(Operator::Binade, self.number(0.0)));
        let (own, wanted) =
            (binade(change), if function == Routine::Exponential { self.number(1.0) } else { binade(self) });
        let place = |matrix: Self, corner| matrix.embed(corner, [2 * n, 2 * n]);
        let double =
            place(self, [0, 0]) + place(self, [n, n]) + place(change.over_each(own).times_each(wanted), [0, n]);
        let value = double.call(function, &[])[0].block([0, n], [n, n]).over_each(wanted).times_each(own);
        self.formula.add(Kind::Frechet(function), &[self, change, value], [n, n])
    }
}

impl Add for Matrix<'_> {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        self.entrywise(Operator::Add, other)
    }
}

impl Sub for Matrix<'_> {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self.entrywise(Operator::Sub, other)
    }
}

impl Neg for Matrix<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        self.entrywise(Operator::Neg, self)
    }
}

impl Mul for Matrix<'_> {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        let shape = [self.rows(), other.cols()];
        if other.is_zero() { self.zeros(shape) } else { self.linear(Kind::Product, &[other], shape) }
    }
}
