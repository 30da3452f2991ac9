//! The principal logarithm, by inverse scaling and squaring of the Schur form: Higham, *Functions of Matrices* (2008),
//! chapter 11.

use std::f64::consts::LN_2;

use faer::reborrow::ReborrowMut;
use faer::{MatMut, MatRef, Par};

use crate::definite;
use crate::determinant::log_determinant;
use crate::exponential::exponential;
use crate::fault::Fault;
use crate::number::{Number, c128};
use crate::principal::{Evaluated, Function, evaluate};
use crate::scaling::ldexp;
use crate::schur::Schur;
use crate::schur::scalar::{ZERO, add_multiple, length, quotient, size};
use crate::schur::square::Square;
use crate::scratch::Scratch;
use crate::square_root::{Zeros, growth, triangular_root};

/// Gauss and Legendre's rule on [-1, 1], as nodes and weights. Applied to `log(1 + x) = ∫ x / (1 + u x) du` over
/// [0, 1], it is the Padé approximant of degree 7.
const QUADRATURE: [(f64, f64); 7] = [
    (-0.949_107_912_342_758_5, 0.129_484_966_168_869_7),
    (-0.741_531_185_599_394_5, 0.279_705_391_489_276_64),
    (-0.405_845_151_377_397_2, 0.381_830_050_505_118_9),
    (0.0, 0.417_959_183_673_469_4),
    (0.405_845_151_377_397_2, 0.381_830_050_505_118_9),
    (0.741_531_185_599_394_5, 0.279_705_391_489_276_64),
    (0.949_107_912_342_758_5, 0.129_484_966_168_869_7),
];
/// That approximant is exact in double precision while `x` has a norm below this.
const RADIUS: f64 = 0.25;
/// Near the identity each root halves the distance, so this many suffice from any finite one.
const MOST_ROOTS: i32 = 1100;
/// Far more than the relative error of the Schur form.
const BLUR: f64 = 1024.0 * f64::EPSILON;

pub(crate) fn logarithm<T: Number>(s: &mut Scratch, par: Par, a: MatRef<T>, mut out: MatMut<T>) -> Result<(), Fault> {
    if a.nrows() == 0 || definite::try_function(s, par, a, f64::ln, out.rb_mut())? {
        return Ok(());
    }
    // Elimination finds the exact zeros that an iteration would blur, but bad scaling can make it find false ones.
    if log_determinant(s, par, a)?.0 == T::zeroed()
        && Schur::principal(&mut s.schur, &mut s.stack, par, a, true)?.is_nearly_singular(BLUR)
    {
        return Err(Fault::Singular);
    }
    evaluate::<Logarithm, T>(s, par, a, out)
}

struct Logarithm;

impl Function for Logarithm {
    /// The residual is enough to tell a defective zero.
    const MOST_GROWTH_IF_SINGULAR: f64 = f64::INFINITY;

    fn of_triangle(schur: &mut Schur, is_real: bool, _: f64) -> Result<Evaluated, Fault> {
        if is_real && schur.has_negative() {
            return Err(Fault::NegativeEigenvalue);
        }
        let (n, norm) = (schur.t.order(), schur.t.norm());
        for k in 0..n {
            let modulus = length(&[schur.t[(k, k)]]);
            if modulus == 0.0 {
                return Err(Fault::Singular);
            }
            schur.column[k] = c128::new(modulus.ln() - f64::from(schur.shift) * LN_2, schur.angle(k));
        }
        let (mut roots, mut of_first_root) = (0, 1.0);
        while !is_near_identity(&schur.t) {
            if roots == MOST_ROOTS || !schur.t.largest_part().is_finite() {
                // The logarithm is out of range, which the checks will find.
                break;
            }
            triangular_root(schur, Zeros::default())?;
            if roots == 0 {
                of_first_root = growth(norm, schur.t.norm());
            }
            roots += 1;
        }

        let (diagonal, work) = schur.column.split_at_mut(n);
        (0..n).for_each(|k| schur.t[(k, k)] -= 1.0);
        approximate(&schur.t, &mut schur.spare, work);
        // Only the diagonal suffers from subtracting the identity, and it is known.
        schur.t.fill_with(|i, j| if i == j { diagonal[i] } else { ldexp(schur.spare[(i, j)], roots) });
        Ok(Evaluated { shift: 0, growth: of_first_root * (1.0 + schur.t.norm()), has_zeroed: false })
    }

    fn rescale(mut x: MatMut<c128>, shift: i32) {
        (0..x.nrows()).for_each(|k| x[(k, k)] += f64::from(shift) * LN_2);
    }

    fn undo(s: &mut Scratch, par: Par, x: MatRef<c128>, a: MatMut<c128>) -> Result<(), Fault> {
        exponential(s, par, x, a)
    }

    fn partner<'m>(_: MatRef<'m, c128>, a: MatRef<'m, c128>) -> MatRef<'m, c128> {
        a
    }
}

fn is_near_identity(t: &Square<c128>) -> bool {
    let distance = |j: usize| t.column(j)[..j].iter().map(|&x| size(x)).sum::<f64>() + size(t[(j, j)] - 1.0);
    (0..t.order()).all(|j| distance(j) <= RADIUS)
}

/// Writes `log(1 + x)` for a small upper triangle.
fn approximate(x: &Square<c128>, out: &mut Square<c128>, work: &mut [c128]) {
    out.fill_with(|_, _| ZERO);
    for (node, weight) in QUADRATURE {
        let (u, weight) = (node.midpoint(1.0), weight / 2.0);
        for j in 0..x.order() {
            work[..=j].copy_from_slice(&x.column(j)[..=j]);
            for i in (0..=j).rev() {
                let solved = quotient(work[i], x[(i, i)] * u + 1.0);
                out[(i, j)] += solved * weight;
                add_multiple(&mut work[..i], solved * -u, x.column(i));
            }
        }
    }
}
