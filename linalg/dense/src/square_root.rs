//! The principal square root: Björck and Hammarling, "A Schur method for the square root of a matrix" (1983).

use faer::reborrow::{Reborrow, ReborrowMut};
use faer::{Conj, MatMut, MatRef, Par, c64};

use crate::copy::copy;
use crate::field::Field;
use crate::product::subtract_product;
use crate::scaling::largest_part;
use crate::schur::scalar::{ZERO, add_multiple, quotient, root, size};
use crate::schur::{Schur, Square};
use crate::{Fault, Scratch};

pub(crate) fn square_root<T: Field>(s: &mut Scratch, par: Par, a: MatRef<T>, mut out: MatMut<T>) -> Result<(), Fault> {
    if a.nrows() == 0 || !attempt(s, par, a, true, out.rb_mut())? {
        return Ok(());
    }
    let [mut residual] = s.pool.matrices([a.shape()])?;
    copy(residual.rb_mut(), a);
    subtract_product(par, residual.rb_mut(), (out.rb(), Conj::No), out.rb());
    if largest_part(residual.rb()) > 4.0 * a.nrows() as f64 * T::EPSILON * largest_part(out.rb()).powi(2) {
        // If this fails, it leaves the first root.
        attempt(s, par, a, false, out).ok();
    }
    Ok(())
}

/// Writes the root, and says whether scaling may have spoilt it.
fn attempt<T: Field>(
    s: &mut Scratch,
    par: Par,
    a: MatRef<T>,
    with_scaling: bool,
    out: MatMut<T>,
) -> Result<bool, Fault> {
    let mut schur = Schur::principal(&mut s.schur, &mut s.stack, par, a, with_scaling)?;
    if T::IS_REAL {
        refuse_negative_eigenvalues(&mut schur, T::EPSILON)?;
    }
    let (first_zero, noise) = move_zeros_last(&mut schur, T::EPSILON);
    triangular_root(&mut schur.t, |i| if i < first_zero { 0.0 } else { noise })?;
    schur.write_function(par, -schur.shift / 2, out);
    Ok(schur.balance.may_harm())
}

/// One that rounding the input could have made negative becomes zero, as in a singular covariance matrix.
fn refuse_negative_eigenvalues(schur: &mut Schur, epsilon: f64) -> Result<(), Fault> {
    for k in 0..schur.t.order() {
        let value = schur.t[(k, k)];
        if value.im == 0.0 && value.re < 0.0 {
            if -value.re > schur.noise(k, epsilon) {
                return Err(Fault::NegativeEigenvalue);
            }
            schur.t[(k, k)] = ZERO;
        }
    }
    Ok(())
}

/// Gathers the eigenvalues that may be zero, if there are several: between them, the principal root is then zero too.
/// Gives the place of the first, and the error that elements between them may have.
fn move_zeros_last(schur: &mut Schur, epsilon: f64) -> (usize, f64) {
    let n = schur.t.order();
    let may_be_zero = |schur: &Schur, k: usize| size(schur.t[(k, k)]) <= schur.noise(k, f64::EPSILON);
    let (mut first_zero, mut noise) = (n, 0.0_f64);
    if (0..n).filter(|&k| may_be_zero(schur, k)).count() >= 2 {
        let from_exchanges = n as f64 * f64::EPSILON * schur.t.largest_part();
        for k in (0..n).rev() {
            if may_be_zero(schur, k) {
                first_zero -= 1;
                noise = noise.max(schur.noise(k, epsilon)).max(if k < first_zero { from_exchanges } else { 0.0 });
                (k..first_zero).for_each(|k| schur.exchange(k));
            }
        }
    }
    (first_zero, noise)
}

/// Replaces an upper triangle with its root. `noise` gives the error that the elements of a row may have.
pub(crate) fn triangular_root(t: &mut Square<c64>, noise: impl Fn(usize) -> f64) -> Result<(), Fault> {
    for j in 0..t.order() {
        t[(j, j)] = root(t[(j, j)]);
        for i in (0..j).rev() {
            let (done, column) = t.two_columns(i, j);
            let (rest, sum) = (column[i], done[i] + column[j]);
            // Noise over the roots of smaller noise would be far from the root of zero.
            let solved = if size(rest) <= noise(i) && size(rest) >= 16.0 * sum.norm_sqr() {
                ZERO
            } else if sum == ZERO {
                return Err(Fault::Singular);
            } else {
                quotient(rest, sum)
            };
            column[i] = solved;
            add_multiple(&mut column[..i], -solved, done);
        }
    }
    Ok(())
}
