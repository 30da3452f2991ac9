//! Eigenvalues and eigenvectors of self-adjoint matrices.

use faer::linalg::evd::{ComputeEigenvectors, self_adjoint_evd, self_adjoint_evd_scratch};
use faer::reborrow::{Reborrow, ReborrowMut};
use faer::{MatMut, MatRef, Par};

use crate::copy::{copy, copy_lower, make_diagonal_real};
use crate::field::Field;
use crate::scaling::{apply_shift, normalize};
use crate::{Fault, Scratch};

pub(crate) fn eigh<T: Field>(
    s: &mut Scratch,
    par: Par,
    a: MatRef<T>,
    mut e: MatMut<T>,
    v: Option<MatMut<T>>,
) -> Result<(), Fault> {
    let n = a.nrows();
    let (wanted, v_cols) = if v.is_some() { (ComputeEigenvectors::Yes, n) } else { (ComputeEigenvectors::No, 0) };
    let [mut work, mut vectors] = s.pool.matrices([(n, n), (n, v_cols)])?;
    let stack = s.stack.holding(self_adjoint_evd_scratch::<T>(n, wanted, par, Default::default()))?;

    copy_lower(work.rb_mut(), a);
    make_diagonal_real(work.rb_mut());
    // Even at ordinary scales: faer's divide and conquer deflates as if the norm were at least one.
    let shift = normalize(work.rb_mut())?;

    let values = e.rb_mut().col_mut(0).as_diagonal_mut();
    self_adjoint_evd(work.rb(), values, v.is_some().then_some(vectors.rb_mut()), par, stack, Default::default())
        .map_err(|_| Fault::NotConverged)?;
    apply_shift(e, -shift);
    if let Some(v) = v {
        copy(v, vectors.rb());
    }
    Ok(())
}
