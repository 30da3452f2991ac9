//! When a few large matrices, with a multiprocessor each, are plainly quicker on the host.
//!
//! Only results that are unique may go there. A pull-back factors the matrix again, and with another batch or context it
//! could get other signs, bases or pivots than the op gave.

use opsmith_kernels::__private::{LoopNest, may_go_through_host};

/// The least order for Cholesky and LU. There a multiprocessor takes about twice as long as a desktop's cores and the copies.
pub(crate) const BLOCKED: usize = 768;
/// The same for eigenvalues and singular values, whose reductions read the whole matrix at each step.
pub(crate) const SPECTRAL: usize = 384;

/// The host takes its matrices one after another, so each must make the order that much larger.
pub(crate) fn yields(nest: &LoopNest<'_>, least_order: usize) -> bool {
    let [rows, cols] = nest.sides(0);
    nest.count() <= rows.min(cols) / least_order && may_go_through_host(nest)
}
