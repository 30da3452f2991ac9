//! Functions of a Hermitian positive definite matrix, whose eigenvectors cost a fraction of a Schur form.

use faer::reborrow::{Reborrow, ReborrowMut};
use faer::traits::math_utils::conj;
use faer::{Accum, MatMut, MatRef, Par};

use crate::copy::convert;
use crate::eigh::eigh;
use crate::fault::Fault;
use crate::number::Number;
use crate::product::{adjoint_if, multiply_conjugates};
use crate::scaling::{is_safe, largest_part};
use crate::scratch::Scratch;
use crate::views::update;

/// Below this order the Schur form is no slower.
const LEAST_ORDER: usize = 16;
/// The least eigenvalue, over the largest, that keeps half of its digits however the matrix is scaled.
const LEAST_RATIO: f64 = 1.5e-8;

/// Writes `function` of `a`, or gives false unless `a` is Hermitian and its eigenvalues are clearly positive.
pub(crate) fn try_function<T: Number>(
    s: &mut Scratch,
    par: Par,
    a: MatRef<T>,
    function: fn(f64) -> f64,
    out: MatMut<T>,
) -> Result<bool, Fault> {
    let n = a.nrows();
    // A chain beside the diagonal joins all the rows. Separate blocks are owed exact zeros, which eigenvectors would blur.
    let is_joined = |i: usize| i == 0 || a[(i, i - 1)] != T::zeroed();
    let is_candidate = |i: usize| is_joined(i) && (0..=i).all(|j| a[(i, j)] == conj(&a[(j, i)]));
    // The other rows wait for the scratch, since a matrix that is too large for memory must be refused quickly.
    if n < LEAST_ORDER || !(0..LEAST_ORDER).all(is_candidate) {
        return Ok(false);
    }
    s.with_outer_pool(|s, pool| {
        let [mut wide, mut values, mut vectors, mut weighted] =
            pool.matrices::<T::Wide, 4>([(n, n), (n, 1), (n, n), (n, n)])?;
        if !(LEAST_ORDER..n).all(is_candidate) || !is_safe::<T>(largest_part(a)) {
            return Ok(false);
        }
        convert(wide.rb_mut(), a);
        eigh(s, par, wide.rb(), values.rb_mut(), Some(vectors.rb_mut()))?;
        let value = |k: usize| values[(k, 0)].widen().re;
        if value(0) <= LEAST_RATIO * value(n - 1) {
            return Ok(false);
        }
        weighted.copy_from(vectors.rb());
        for k in 0..n {
            let weight = function(value(k));
            update(weighted.rb_mut().subcols_mut(k, 1), |x| x.times(weight));
        }
        let (left, right) = (adjoint_if(false, weighted.rb()), adjoint_if(true, vectors.rb()));
        multiply_conjugates(par, wide.rb_mut(), Accum::Replace, left, right);
        convert(out, wide.rb());
        Ok(true)
    })
}
