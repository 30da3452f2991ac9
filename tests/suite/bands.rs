//! The banded ops against dense ones, at lengths on both sides of where inputs stop being loaded whole.

use opsmith::dtype::c128;
use opsmith::linalg::*;
use opsmith::rank::Rank;
use opsmith::{Failure, Tensor};

fn noise(seed: usize) -> c128 {
    c128::new((seed as f64).powi(2).sin(), (seed as f64 + 0.5).powi(2).cos())
}

fn largest_difference(a: &Tensor<c128, Rank<2>>, b: &Tensor<c128, Rank<2>>) -> f64 {
    let sizes = a.as_slice().iter().zip(b.as_slice()).map(|(&a, &b)| (a.re - b.re).hypot(a.im - b.im));
    sizes.max_by(f64::total_cmp).unwrap()
}

#[test]
fn pivoting_gets_past_a_zero_diagonal_and_the_corners_are_not_read() {
    for n in [2, 8, 20_000] {
        let entry = |[band, i]: [usize; 2]| match band {
            _ if [[0, n - 1], [2, 0]].contains(&[band, i]) => f64::NAN.into(),
            1 => 0.0.into(),
            _ => noise(band * n + i) * 0.001.into() + 1.0.into(),
        };
        let (diagonals, rhs) =
            (Tensor::from_fn([3, n], entry).unwrap(), Tensor::from_fn([n, 3], |[i, j]| noise(3 * i + j)).unwrap());
        let x = tridiagonal_solve(&diagonals, &rhs).unwrap();
        let band = |band: usize| diagonals.view().slice(0, band..=band, 1).unwrap();
        let product = tridiagonal_matmul(band(0), band(1), band(2), &x).unwrap();
        let size = x.as_slice().iter().map(|z| z.re.hypot(z.im)).fold(0.0, f64::max);
        // A row that is exchanged all the way down gathers a rounding error at each step, as in LAPACK.
        let growth = 16.0 + (n as f64).sqrt() / 4.0;
        assert!(largest_difference(&product, &rhs) <= growth * f64::EPSILON * size, "n = {n}");

        let unpivoted = TridiagonalSolve::new().partial_pivoting(false).run(&diagonals, &rhs);
        assert_eq!(unpivoted.unwrap_err().failure(), Some(Failure::Singular));
    }
}

#[test]
fn a_perturbed_singular_system_gives_a_huge_null_vector() {
    let (diagonals, rhs) = ([[1.0_f64, 0.0], [1.0, 1.0], [0.0, 1.0]], [[1.0], [0.0]]);
    assert_eq!(tridiagonal_solve(&diagonals, &rhs).unwrap_err().failure(), Some(Failure::Singular));
    let x = TridiagonalSolve::new().perturb_singular(true).run(&diagonals, &rhs).unwrap();
    assert!(x[[0, 0]].abs() > 1e15 && (x[[0, 0]] / x[[1, 0]] + 1.0).abs() < 1e-15, "{x:?}");
}

#[test]
fn a_banded_solve_is_the_dense_one() {
    for (bands, n, lower, adjoint) in
        [(3, 9, true, false), (12, 5, false, false), (40, 300, true, true), (40, 300, false, true)]
    {
        let entry = |i: usize, j: usize| noise(i * n + j) + (if i == j { 2.0 * bands as f64 } else { 0.0 }).into();
        let stored = Tensor::from_fn([bands, n], |[band, i]| {
            let column = if lower { i.checked_sub(band) } else { Some(i + bands - 1 - band).filter(|&j| j < n) };
            column.map_or(f64::NAN.into(), |j| entry(i, j))
        });
        let dense =
            Tensor::from_fn([n, n], |[i, j]| if i.abs_diff(j) < bands { entry(i, j) } else { 0.0.into() }).unwrap();
        let rhs = Tensor::from_fn([n, 2], |[i, j]| noise(2 * i + j)).unwrap();
        let got = BandedTriangularSolve::new().lower(lower).adjoint(adjoint).run(stored.unwrap(), &rhs).unwrap();
        let wanted = TriangularSolve::new().lower(lower).adjoint(adjoint).run(&dense, &rhs).unwrap();
        assert!(largest_difference(&got, &wanted) <= 4.0 * f64::EPSILON, "{bands} bands, n = {n}");
    }
}
