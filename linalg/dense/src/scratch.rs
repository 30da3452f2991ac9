//! The working memory of all the operations, which is kept between matrices.

use std::any::TypeId;

use crate::fault::Fault;
use crate::pool::{Pool, Stack};
use crate::schur::SchurScratch;
use crate::spectrum::divide::DivideScratch;

/// One thread's working memory. Once it has seen a problem, others of that size allocate nothing.
#[derive(Default)]
pub struct Scratch {
    pub(crate) pool: Pool,
    pub(crate) stack: Stack,
    pub(crate) lu: LuScratch,
    pub(crate) schur: SchurScratch,
    /// Those that balance a matrix for its exponential.
    pub(crate) shifts: Vec<i32>,
    /// The order of eigenvalues, or of the rows and columns of a graded matrix.
    pub(crate) ranks: Vec<usize>,
    /// Those of a tridiagonal or bidiagonal matrix.
    pub(crate) diagonals: Vec<f64>,
    pub(crate) divide: DivideScratch,
    /// One for each depth of calls.
    outer: [Pool; 3],
    depth: usize,
}

impl Scratch {
    /// The size of its matrices, beside which the rest is small.
    pub fn bytes(&self) -> usize {
        let pools = [&self.pool, &self.lu.factors, &self.schur.matrices, &self.divide.bases, &self.divide.spare];
        let matrices: usize = pools.into_iter().chain(&self.outer).map(Pool::bytes).sum();
        matrices + self.stack.bytes() + size_of_val(&*self.ranks)
    }

    /// Lends `work` a second pool, for matrices that outlive a call of another operation.
    pub(crate) fn with_outer_pool<R>(&mut self, work: impl FnOnce(&mut Self, &mut Pool) -> R) -> R {
        let mut outer = std::mem::take(&mut self.outer[self.depth]);
        self.depth += 1;
        let result = work(self, &mut outer);
        self.depth -= 1;
        self.outer[self.depth] = outer;
        result
    }
}

/// LU factors have memory of their own, because they outlive the `solve` that made them.
#[derive(Default)]
pub(crate) struct LuScratch {
    pub factors: Pool,
    pub permutations: Vec<usize>,
    /// Set while `factors` and `permutations` belong to the last `solve`.
    pub solved: Option<Solved>,
}

/// What the last `solve` factored, and how that went.
pub(crate) struct Solved {
    /// The element type and the order.
    pub problem: (TypeId, usize),
    /// Whether the factors are those of the adjoint.
    pub of_adjoint: bool,
    pub shift: Result<i32, Fault>,
}
