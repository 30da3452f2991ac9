//! The principal logarithm, by inverse scaling and squaring of the Schur form: Higham, *Functions of Matrices* (2008),
//! chapter 11.

use std::f64::consts::LN_2;

use faer::{MatMut, MatRef, Par, c64};

use crate::determinant::log_determinant;
use crate::field::Field;
use crate::scaling::shifted;
use crate::schur::scalar::{ZERO, add_multiple, length, quotient, size};
use crate::schur::{Schur, Square};
use crate::square_root::triangular_root;
use crate::{Fault, Scratch};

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

pub(crate) fn logarithm<T: Field>(s: &mut Scratch, par: Par, a: MatRef<T>, out: MatMut<T>) -> Result<(), Fault> {
    let n = a.nrows();
    if n == 0 {
        return Ok(());
    }
    // Elimination finds the exact zeros that an iteration would blur.
    let (sign, _) = log_determinant(s, par, a)?;
    let mut schur = Schur::principal(&mut s.schur, &mut s.stack, par, a, true)?;
    if sign == T::zeroed() || (0..n).any(|k| schur.t[(k, k)] == ZERO) {
        return Err(Fault::Singular);
    }

    let (diagonal, work) = schur.column.split_at_mut(n);
    for (k, logarithm) in diagonal.iter_mut().enumerate() {
        let value = schur.t[(k, k)];
        *logarithm = c64::new(length(&[value]).ln() - f64::from(schur.shift) * LN_2, value.arg());
    }
    let roots = approach_identity(&mut schur.t)?;
    (0..n).for_each(|k| schur.t[(k, k)] -= 1.0);
    approximate(&schur.t, &mut schur.spare, work);
    // Only the diagonal suffers from subtracting the identity, and it is known.
    schur.t.fill_with(|i, j| if i == j { diagonal[i] } else { shifted(schur.spare[(i, j)], roots) });
    schur.write_function(par, 0, out);
    Ok(())
}

/// Takes square roots until `t` is within `RADIUS` of the identity, and counts them.
fn approach_identity(t: &mut Square<c64>) -> Result<i32, Fault> {
    for roots in 0..MOST_ROOTS {
        let distance = |j: usize| t.column(j)[..j].iter().map(|&x| size(x)).sum::<f64>() + size(t[(j, j)] - 1.0);
        if (0..t.order()).all(|j| distance(j) <= RADIUS) {
            return Ok(roots);
        }
        if !t.largest_part().is_finite() {
            break;
        }
        triangular_root(t, |_| 0.0)?;
    }
    Err(Fault::NotConverged)
}

/// Writes `log(1 + x)` for a small upper triangle.
fn approximate(x: &Square<c64>, out: &mut Square<c64>, work: &mut [c64]) {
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
