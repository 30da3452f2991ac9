//! faer at its fastest: in place, on column-major data, with all memory made ready beforehand.

use faer::diag::DiagMut;
use faer::dyn_stack::{MemBuffer, MemStack, StackReq};
use faer::linalg::cholesky::llt::factor as llt;
use faer::linalg::lu::partial_pivoting::{factor as lu, inverse, solve};
use faer::linalg::qr::no_pivoting::factor as qr;
use faer::linalg::{evd, householder, matmul, svd, triangular_solve};
use faer::prelude::*;
use faer::traits::RealField;
use faer::{Accum, Conj};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Op {
    Cholesky,
    TriangularSolve,
    Matmul,
    Lu,
    Determinant,
    Solve,
    Inverse,
    Qr,
    Eigh,
    Svd,
}

pub struct Faer<T> {
    op: Op,
    par: Par,
    work: Mat<T>,
    coefficients: Mat<T>,
    values: Vec<T>,
    permutations: Vec<usize>,
    memory: MemBuffer,
}

impl<T: RealField + Copy> Faer<T> {
    pub fn new(op: Op, n: usize, par: Par) -> Self {
        let (block, full) = (qr::recommended_block_size::<T>(n, n), svd::ComputeSvdVectors::Full);
        let memory = MemBuffer::new(StackReq::any_of(&[
            svd::svd_scratch::<T>(n, n, full, full, par, default()),
            evd::self_adjoint_evd_scratch::<T>(n, evd::ComputeEigenvectors::Yes, par, default()),
            inverse::inverse_scratch::<usize, T>(n, par),
        ]));
        let (work, coefficients, values) = (Mat::zeros(n, n), Mat::zeros(block, n), vec![T::zero(); n]);
        Self { op, par, work, coefficients, values, permutations: vec![0; 2 * n], memory }
    }

    /// `results` has room for two matrices.
    pub fn run(&mut self, matrix: &[T], rhs: &[T], results: &mut [T]) {
        let (n, par, stack) = (rhs.len(), self.par, MemStack::new(&mut self.memory));
        let a = MatRef::from_column_major_slice(matrix, n, n);
        let (mut x, mut y) = MatMut::from_column_major_slice_mut(results, n, 2 * n).split_at_col_mut(n);
        let (forward, backward) = self.permutations.split_at_mut(n);
        let values = DiagMut::from_slice_mut(&mut self.values);
        match self.op {
            Op::Cholesky => {
                x.copy_from(a);
                llt::cholesky_in_place(x, default(), par, stack, default()).unwrap();
            }
            Op::TriangularSolve => {
                x.rb_mut().col_mut(0).copy_from(ColRef::from_slice(rhs));
                triangular_solve::solve_lower_triangular_in_place(a, x.subcols_mut(0, 1), par);
            }
            Op::Matmul => matmul::matmul(x, Accum::Replace, a, a, T::one(), par),
            Op::Lu => {
                x.copy_from(a);
                lu::lu_in_place(x, forward, backward, par, stack, default());
            }
            Op::Determinant | Op::Solve | Op::Inverse => {
                self.work.copy_from(a);
                let (_, order) = lu::lu_in_place(self.work.as_mut(), forward, backward, par, stack, default());
                let packed = self.work.as_ref();
                if self.op == Op::Determinant {
                    x[(0, 0)] = (0..n).fold(T::one(), |product, k| product * packed[(k, k)]);
                } else if self.op == Op::Solve {
                    x.rb_mut().col_mut(0).copy_from(ColRef::from_slice(rhs));
                    solve::solve_in_place(packed, packed, order, x.subcols_mut(0, 1), par, stack);
                } else {
                    inverse::inverse(x, packed, packed, order, par, stack);
                }
            }
            Op::Qr => {
                y.copy_from(a);
                qr::qr_in_place(y.rb_mut(), self.coefficients.as_mut(), par, stack, default());
                x.fill(T::zero());
                x.rb_mut().diagonal_mut().fill(T::one());
                let apply = householder::apply_block_householder_sequence_on_the_left_in_place_with_conj;
                apply(y.rb(), self.coefficients.as_ref(), Conj::No, x, par, stack);
            }
            Op::Eigh => evd::self_adjoint_evd(a, values, Some(x), par, stack, default()).unwrap(),
            Op::Svd => svd::svd(a, values, Some(x), Some(y), par, stack, default()).unwrap(),
        }
    }
}
