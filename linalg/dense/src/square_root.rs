//! The principal square root: Björck and Hammarling, "A Schur method for the square root of a matrix" (1983).

use faer::reborrow::ReborrowMut;
use faer::{Accum, MatMut, MatRef, Par};

use crate::definite;
use crate::fault::Fault;
use crate::number::{Number, c128};
use crate::principal::{Evaluated, Function, evaluate};
use crate::product::multiply;
use crate::scaling::apply_shift;
use crate::schur::Schur;
use crate::schur::scalar::{ZERO, add_multiple, quotient, size};
use crate::scratch::Scratch;

/// Zero eigenvalues that are coupled by up to this many rounding errors still count as having their eigenvectors.
const MOST_CONDITION: f64 = 1024.0;

pub(crate) fn square_root<T: Number>(s: &mut Scratch, par: Par, a: MatRef<T>, mut out: MatMut<T>) -> Result<(), Fault> {
    if a.nrows() == 0 || definite::try_function(s, par, a, f64::sqrt, out.rb_mut())? {
        return Ok(());
    }
    evaluate::<SquareRoot, T>(s, par, a, out)
}

struct SquareRoot;

impl Function for SquareRoot {
    /// Rounding turns a nilpotent block of order 2 into one whose root grows by about `1 / √ε`.
    const MOST_GROWTH_IF_SINGULAR: f64 = 1e5;

    fn of_triangle(schur: &mut Schur, is_real: bool, epsilon: f64) -> Result<Evaluated, Fault> {
        let is_clamped = is_real && schur.has_negative();
        if is_clamped {
            refuse_negative_eigenvalues(schur, epsilon)?;
        }
        let (zeros, norm) = (move_zeros_last(schur, epsilon), schur.t.norm());
        // There may be a complex root, with the eigenvalues as they were.
        triangular_root(schur, zeros).map_err(|fault| if is_clamped { Fault::NegativeEigenvalue } else { fault })?;
        let has_zeroed = is_clamped || zeros.count > 0;
        Ok(Evaluated { shift: -schur.shift / 2, growth: growth(norm, schur.t.norm()), has_zeroed })
    }

    fn rescale(x: MatMut<c128>, shift: i32) {
        apply_shift(x, shift / 2);
    }

    fn undo(_: &mut Scratch, par: Par, x: MatRef<c128>, a: MatMut<c128>) -> Result<(), Fault> {
        multiply(par, a, Accum::Replace, x, x);
        Ok(())
    }

    fn partner<'m>(x: MatRef<'m, c128>, _: MatRef<'m, c128>) -> MatRef<'m, c128> {
        x
    }
}

/// By how much squaring a root magnifies its rounding errors, at most.
pub(crate) fn growth(norm: f64, norm_of_root: f64) -> f64 {
    norm_of_root * (norm_of_root / norm.max(f64::MIN_POSITIVE))
}

/// One that rounding the input could have made negative becomes zero, as in a singular covariance matrix.
fn refuse_negative_eigenvalues(schur: &mut Schur, epsilon: f64) -> Result<(), Fault> {
    for k in 0..schur.t.order() {
        if schur.is_negative(k) {
            if -schur.t[(k, k)].re > schur.noise(k, epsilon) {
                return Err(Fault::NegativeEigenvalue);
            }
            schur.t[(k, k)] = ZERO;
        }
    }
    Ok(())
}

/// The eigenvalues at the end of a triangle that may all be zero.
#[derive(Clone, Copy, Default)]
pub(crate) struct Zeros {
    count: usize,
    /// The error that the elements between them may have.
    noise: f64,
    /// The same, if their invariant subspace is ill-conditioned.
    most_noise: f64,
}

/// Gathers the eigenvalues that may be zero, if there are several: between them, the principal root is then zero too.
fn move_zeros_last(schur: &mut Schur, epsilon: f64) -> Zeros {
    let (n, mut zeros) = (schur.t.order(), Zeros::default());
    if !schur.has_several_zeros() {
        return zeros;
    }
    let from_turning = n as f64 * f64::EPSILON * schur.t.norm();
    for k in (0..n).rev() {
        if schur.may_be_zero(k) {
            zeros.count += 1;
            let (own, place) = (schur.noise(k, epsilon), n - zeros.count);
            if own > 0.0 || k < place {
                zeros.noise = zeros.noise.max(own).max(from_turning);
                zeros.most_noise = zeros.noise + MOST_CONDITION * from_turning;
            }
            (k..place).for_each(|k| schur.exchange(k));
        }
    }
    zeros
}

/// Replaces the triangle with its root.
pub(crate) fn triangular_root(schur: &mut Schur, zeros: Zeros) -> Result<(), Fault> {
    let n = schur.t.order();
    schur.root_the_diagonal();
    for j in 0..n {
        for i in (0..j).rev() {
            let (done, column) = schur.t.two_columns(i, j);
            let (rest, sum) = (column[i], done[i] + column[j]);
            let noise = if i < n - zeros.count {
                0.0
            } else if sum == ZERO {
                zeros.most_noise
            } else {
                zeros.noise
            };
            // Noise over the roots of smaller noise would be far from the root of zero.
            let solved = if size(rest) <= noise && size(rest) >= 16.0 * sum.norm_sqr() {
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
