//! Checks a decomposition in quadratic time, by applying both sides of each identity to a few fixed random vectors.
//!
//! This is Freivalds' check of a matrix product. For `x` with independent elements of variance one, `|E x|` estimates
//! the Frobenius norm of the error `E`.

use faer::dyn_stack::{MemStack, StackReq};
use faer::linalg::matmul::matmul;
use faer::reborrow::{Reborrow, ReborrowMut};
use faer::traits::math_utils::{from_real, one};
use faer::{Accum, ColRef, MatMut, MatRef, Par};

use crate::field::Field;

const PROBES: usize = 4;

/// The memory needed to check a matrix of `m` rows.
pub(crate) fn stack<T>(m: usize) -> StackReq {
    StackReq::new::<T>(m).array(3 * PROBES)
}

/// Whether `a v = u diag(values)` and `u` and `v` are orthonormal, to about `n ε`. `a` is no wider than tall.
pub(crate) fn is_svd<T: Field>(
    stack: &mut MemStack,
    a: MatRef<T>,
    u: MatRef<T>,
    values: ColRef<T>,
    v: MatRef<T>,
) -> bool {
    let (m, n) = a.shape();
    let (mut memory, _) = stack.make_with(3 * PROBES * m, |_| T::zeroed());
    let (x, rest) = MatMut::from_column_major_slice_mut(&mut memory, m, 3 * PROBES).split_at_col_mut(PROBES);
    let (mut tall, short) = rest.split_at_col_mut(PROBES);
    let (mut x, mut short) = (x.subrows_mut(0, n), short.subrows_mut(0, n));
    fill_randomly(x.rb_mut());
    let tolerance = n as f64 * T::EPSILON * (PROBES as f64).sqrt();

    for basis in [u, v] {
        let mut image = tall.rb_mut().subrows_mut(0, basis.nrows());
        matmul(image.rb_mut(), Accum::Replace, basis, x.rb(), one(), Par::Seq);
        short.copy_from(x.rb());
        matmul(short.rb_mut(), Accum::Add, basis.adjoint(), image.rb(), -one::<T>(), Par::Seq);
        if !is_within(short.rb(), 4.0 * tolerance) {
            return false;
        }
    }

    matmul(short.rb_mut(), Accum::Replace, v, x.rb(), one(), Par::Seq);
    matmul(tall.rb_mut(), Accum::Replace, a, short.rb(), one(), Par::Seq);
    (0..PROBES).for_each(|j| (0..n).for_each(|i| x[(i, j)] *= values[i]));
    matmul(tall.rb_mut(), Accum::Add, u, x.rb(), -one::<T>(), Par::Seq);
    is_within(tall.rb(), tolerance * norm(values.as_mat()))
}

/// Uniform numbers of variance one, from a linear congruential generator with Knuth's constants.
fn fill_randomly<T: Field>(x: MatMut<T>) {
    let mut state = 1_i64;
    for x in x.col_iter_mut().flat_map(|col| col.iter_mut()) {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        *x = T::from_real(state as f64 / i64::MAX as f64 * 3_f64.sqrt());
    }
}

/// False for NaN.
fn is_within<T: Field>(error: MatRef<T>, bound: f64) -> bool {
    norm(error) <= bound
}

fn norm<T: Field>(a: MatRef<T>) -> f64 {
    from_real::<T>(&a.norm_l2()).widen().re
}
