//! The Cholesky factorisation. It needs no scaling: no intermediate value exceeds the diagonal of the input.

use faer::linalg::cholesky::llt::factor::{cholesky_in_place, cholesky_in_place_scratch};
use faer::reborrow::{Reborrow, ReborrowMut};
use faer::{MatMut, MatRef, Par};

use crate::copy::{copy_at_least_lower, copy_lower, make_diagonal_real};
use crate::field::Field;
use crate::{Fault, Scratch};

pub(crate) fn cholesky<T: Field>(s: &mut Scratch, par: Par, a: MatRef<T>, l: MatMut<T>) -> Result<(), Fault> {
    let [mut work] = s.pool.matrices([a.shape()])?;
    let stack = s.stack.holding(cholesky_in_place_scratch::<T>(a.nrows(), par, Default::default()))?;
    copy_at_least_lower(work.rb_mut(), a);
    make_diagonal_real(work.rb_mut());
    cholesky_in_place(work.rb_mut(), Default::default(), par, stack, Default::default())
        .map_err(|_| Fault::NotPositiveDefinite)?;
    // faer leaves rounding errors in the imaginary part of the diagonal, and rubbish above it.
    make_diagonal_real(work.rb_mut());
    copy_lower(l, work.rb());
    Ok(())
}
