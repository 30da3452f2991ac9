//! TridiagonalSolve and TridiagonalMatMul.

use super::prelude::*;
use crate::mat::{Columns, Rows, Sweep};
use opsmith_kernels::dtype::c128;
use opsmith_kernels::lane::{Const, Field, Float, Mask, Ring, Signed, require, select};
use opsmith_kernels::{Error, Failure};
use opsmith_macros::lanewise;

/// Solves a tridiagonal system of any length, in time and memory proportional to it.
///
/// The rows of `diagonals` are `A[i, i + 1]`, `A[i, i]` and `A[i, i - 1]`, and the two entries outside `A` are not
/// read. A pivot that is zero, NaN or only rounding error fails as singular. With `perturb_singular`, which needs
/// `partial_pivoting`, a zero pivot is made tiny instead, and the solution is huge.
///
/// ```
/// let diagonals = [[1.0, 1.0, 0.0], [2.0, 2.0, 2.0], [0.0, 1.0, 1.0]];
/// let x = opsmith::linalg::tridiagonal_solve(&diagonals, &[[2.0], [1.0], [0.0]])?;
/// assert_eq!(x.as_slice(), [1.0, 0.0, 0.0]);
/// # Ok::<(), opsmith::Error>(())
/// ```
#[op(
    name = "TridiagonalSolve",
    check = perturbs_only_with_pivoting(partial_pivoting, perturb_singular),
    cost = 30 * N,
    each = K,
    law = leaves_no_residual
)]
pub fn tridiagonal_solve<T: Field>(
    #[sample(with_heavy_middle)] diagonals: Columns<T, 3, N>,
    rhs: Rows<T, N, K>,
    #[attr(default = true)] partial_pivoting: bool,
    #[attr(default = false)] perturb_singular: bool,
) -> Checked<Rows<T, N, K>> {
    let (no, yes, zero) = (Mask::<T>::from(false), Mask::<T>::from(true), T::zero());
    // Each step settles the row before its own, so the first settles one of the identity, and the last row is left.
    let mut state = ((T::one(), zero, zero), no, yes, T::Real::zero(), T::Real::zero());
    let upper = (&diagonals, &rhs).scan(&mut state, Const::<4>, |state, (band, b)| {
        let (open, has_begun, regular, largest, noise) = state;
        let (above, next) =
            ([open.0, open.1, zero, open.2], [select::<T>(*has_begun, band[2], zero), band[1], band[0], b[0]]);
        let swaps = if partial_pivoting { next[0].abs1().gt(above[0].abs1()) } else { no };
        let (mut settled, rest) =
            (Vector::from_fn(Const::<4>, Const, |j, _| select::<T>(swaps, next[j], above[j])), |j: usize| {
                select::<T>(swaps, above[j], next[j])
            });
        if perturb_singular {
            *largest = largest.max(next[0].abs1()).max(next[1].abs1());
            settled[0] = nonzero(settled[0], *largest);
        }
        let multiplier = -(rest(0) / settled[0]);
        *open = (
            multiplier.mul_add(settled[1], rest(1)),
            multiplier.mul_add(settled[2], rest(2)),
            multiplier.mul_add(settled[3], rest(3)),
        );
        (*has_begun, *regular) = (yes, *regular & is_pivot(settled[0], select::<T::Real>(swaps, Ring::zero(), *noise)));
        if !perturb_singular {
            *noise = multiplier.abs1() * T::Real::EPSILON * settled[1].abs1();
        }
        settled
    });
    let ((pivot, _, b), _, regular, largest, noise) = state;
    let pivot = if perturb_singular { nonzero(pivot, largest) } else { pivot };
    require(regular & is_pivot(pivot, noise), Failure::Singular)?;

    upper.scan_back(&mut (b / pivot, zero, no), K, |(x, later, has_later), row| {
        let (own, rest) = (*x, select::<T>(*has_later, (-row[2]).mul_add(*later, row[3]), row[3]));
        (*x, *later, *has_later) = ((-row[1]).mul_add(own, rest) / row[0], own, yes);
        Mat::from_fn(K, Const, |_, _| own)
    })
}

/// The product of a tridiagonal matrix and `rhs`.
///
/// `superdiag`, `maindiag` and `subdiag` hold `A[i, i + 1]`, `A[i, i]` and `A[i, i - 1]`, and the two entries outside
/// `A` are not read.
///
/// ```
/// let product = opsmith::linalg::tridiagonal_matmul(&[[1.0, 0.0]], &[[2.0, 3.0]], &[[0.0, 4.0]], &[[1.0], [10.0]])?;
/// assert_eq!(product.as_slice(), [12.0, 34.0]);
/// # Ok::<(), opsmith::Error>(())
/// ```
#[op(name = "TridiagonalMatMul", cost = 8 * N, each = K, law = is_the_plain_product)]
pub fn tridiagonal_matmul<T: Field>(
    superdiag: Columns<T, 1, N>,
    maindiag: Columns<T, 1, N>,
    subdiag: Columns<T, 1, N>,
    rhs: Rows<T, N, K>,
) -> Rows<T, N, K> {
    let no_neighbour = || (T::zero(), Mask::<T>::from(false));
    let add_neighbour = |(neighbour, exists): &mut (T, Mask<T>), entry: T, own: T, sum: T| {
        let sum = select::<T>(*exists, entry.mul_add(*neighbour, sum), sum);
        (*neighbour, *exists) = (own, true.into());
        Mat::from_fn(K, Const, |_, _| sum)
    };
    let lower = (&subdiag, &maindiag, &rhs)
        .scan(&mut no_neighbour(), K, |before, (sub, main, x)| add_neighbour(before, sub[0], x[0], main[0] * x[0]));
    (&superdiag, &lower, &rhs)
        .scan_back(&mut no_neighbour(), K, |after, (sup, sum, x)| add_neighbour(after, sup[0], x[0], sum[0]))
}

/// `noise` is the rounding error of the last step.
#[lanewise]
fn is_pivot<T: Field>(pivot: T, noise: T::Real) -> Mask<T> {
    pivot.abs1().gt(Ring::zero()) & !pivot.abs1().lt(noise)
}

/// Replaces zero with a number that is lost in rounding `largest`.
#[lanewise]
fn nonzero<T: Field>(pivot: T, largest: T::Real) -> T {
    let tiny = largest.max(T::Real::MIN_POSITIVE.sqrt().into()) * T::Real::EPSILON;
    select::<T>(pivot.abs1().eq(Ring::zero()), T::from_real(tiny), pivot)
}

fn perturbs_only_with_pivoting(partial_pivoting: bool, perturb_singular: bool) -> Result<()> {
    match perturb_singular && !partial_pivoting {
        true => Err(Error::invalid("`perturb_singular` is true, which needs `partial_pivoting`, but that is false")),
        false => Ok(()),
    }
}

/// Elimination is then stable even without pivoting.
fn with_heavy_middle(bands: Grid) -> Grid {
    bands.map(|band, _, entry| if band == 1 { entry + 9.0.into() } else { entry })
}

/// `entry` gets a band, counted from the upper one, and a row.
fn tridiagonal(order: usize, entry: impl Fn(usize, usize) -> c128) -> Grid {
    Grid::from_fn(order, order, |i, j| if i.abs_diff(j) <= 1 { entry(i + 1 - j, i) } else { 0.0.into() })
}

fn leaves_no_residual(trial: &Trial) -> bool {
    let matrix = tridiagonal(trial["rhs"].rows(), |band, i| trial["diagonals"][(band, i)]);
    multiply_to(trial, &matrix, &trial["output"], &trial["rhs"])
}

fn is_the_plain_product(trial: &Trial) -> bool {
    let matrix = tridiagonal(trial["rhs"].rows(), |band, i| trial[["superdiag", "maindiag", "subdiag"][band]][(0, i)]);
    multiply_to(trial, &matrix, &trial["rhs"], &trial["output"])
}
