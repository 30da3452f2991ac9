//! Least squares, general eigenvalues and matrix functions satisfy their identities on matrices that are hard for them.

use std::cmp::Ordering;

use crate::awkward::{FAMILIES, Family, Source, epsilon, grids, stacked};
use opsmith::dtype::{DType, c128};
use opsmith::law::Grid;
use opsmith::linalg::*;
use opsmith::registry::Call;
use opsmith::{AnyTensor, Failure, Tensor};

const REALS: [DType; 2] = [DType::F32, DType::F64];
const COMPLEXES: [DType; 2] = [DType::C64, DType::C128];
const FIELDS: [DType; 4] = [DType::F32, DType::F64, DType::C64, DType::C128];
/// Constant orders, run-time ones, and one past the handovers of the exponential and the Hessenberg form.
const ORDERS: [usize; 8] = [1, 2, 3, 4, 5, 8, 13, 36];
/// On lanes, and past each handover.
const SHAPES: [(usize, usize); 13] =
    [(1, 1), (2, 2), (3, 3), (4, 4), (9, 3), (3, 9), (1, 5), (12, 7), (7, 12), (200, 4), (70, 50), (50, 70), (4, 300)];

/// Square matrices whose eigenvalues, unless they are `Cyclic` or `Hollow`, lie right of 1/2.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Random,
    NonNormal,
    Defective,
    Repeated,
    Triangular,
    /// Similar to a random one by a diagonal matrix that spans many orders of magnitude.
    BadlyScaled,
    /// The usual shifts make no progress on it.
    Cyclic,
    /// Tridiagonal, with zeros on its diagonal.
    Hollow,
}

const OFF_THE_CUT: [Kind; 6] =
    [Kind::Random, Kind::NonNormal, Kind::Defective, Kind::Repeated, Kind::Triangular, Kind::BadlyScaled];

impl Source {
    fn new(dtype: DType) -> Self {
        Self { dtype, state: 7 }
    }

    fn square(&mut self, kind: Kind, n: usize) -> Grid {
        let noise = times(&self.noise(n, n), 1.0 / n as f64);
        let matrix = Grid::from_fn(n, n, |i, j| match kind {
            Kind::Random | Kind::BadlyScaled if i == j => noise[(i, j)] + 2.0.into(),
            Kind::Random | Kind::BadlyScaled => noise[(i, j)],
            Kind::NonNormal | Kind::Triangular if i == j => (1.0 + i as f64 / n as f64).into(),
            Kind::NonNormal | Kind::Triangular if i > j => noise[(i, j)] * 12.0.into(),
            Kind::Defective if i == j => 2.0.into(),
            Kind::Defective if i + 1 == j => 1.0.into(),
            Kind::Repeated if i == j => (1.0 + (i % 2) as f64).into(),
            Kind::Cyclic if i == (j + 1) % n => c128::new(1.0, noise[(0, 0)].im),
            Kind::Hollow if i.abs_diff(j) == 1 => noise[(i, j)],
            _ => 0.0.into(),
        });
        let matrix = match kind {
            Kind::NonNormal | Kind::Defective | Kind::Repeated => self.stirred(matrix, true),
            Kind::BadlyScaled => regraded(&matrix, 1),
            _ => matrix,
        };
        self.rounded(&matrix)
    }

    /// More than fill a register.
    fn batch(&mut self, n: usize, mut one: impl FnMut(&mut Self) -> Grid) -> Vec<Grid> {
        Vec::from_iter((0..if n > 16 { 2 } else { 19 }).map(|_| one(self)))
    }
}

/// An exact diagonal similarity, which a `sign` of -1 undoes.
fn regraded(matrix: &Grid, sign: i32) -> Grid {
    let level = |k: usize| sign * (k * 17 % 41) as i32;
    matrix.map(|i, j, entry| entry * 2_f64.powi(level(i) - level(j)).into())
}

fn times(matrix: &Grid, factor: f64) -> Grid {
    matrix.map(|_, _, entry| entry * factor.into())
}

fn real<const M: usize, const N: usize>(rows: [[f64; N]; M]) -> Grid {
    Grid::from_fn(M, N, |i, j| rows[i][j])
}

/// Powers of four, at which squares leave the range of the dtype, and 1.
fn scales(dtype: DType) -> [f64; 3] {
    let exponent = if dtype.real() == DType::F32 { 76 } else { 660 };
    [1.0, 2_f64.powi(exponent), 2_f64.powi(-exponent)]
}

/// Each output's items.
fn results(call: Call<'_>) -> Vec<Vec<Grid>> {
    call.run().unwrap().iter().map(grids).collect()
}

fn apply(op: &'static opsmith::registry::Op, dtype: DType, matrices: &[Grid]) -> Vec<Grid> {
    results(op.call().input(stacked(matrices, dtype))).remove(0)
}

fn eigenpairs(dtype: DType, matrices: &[Grid], with_vectors: bool) -> Vec<Vec<Grid>> {
    let complex = dtype.complex();
    results(Eig::op().call().input(stacked(matrices, dtype)).attr("Tout", complex).attr("compute_v", with_vectors))
}

fn least_squares(dtype: DType, matrices: &[Grid], rhs: &Grid, ridge: f64, fast: bool) -> Vec<Grid> {
    let call = SolveLeastSquares::op().call().input(stacked(matrices, dtype));
    let ridge = AnyTensor::from(Tensor::from_vec(vec![ridge], [0_usize; 0]).unwrap());
    results(call.input(stacked(std::slice::from_ref(rhs), dtype)).input(ridge).attr("fast", fast)).remove(0)
}

/// Requires a distance of at most `4 n ε scale`.
#[track_caller]
fn assert_near(dtype: DType, got: &Grid, wanted: &Grid, scale: f64, case: impl std::fmt::Debug) {
    let n = got.rows().max(got.cols());
    let (error, unit) = ((got - wanted).norm(), n as f64 * epsilon(dtype) * scale);
    assert!(error <= 4.0 * unit, "{dtype}, {case:?}, {n} long: the error is {:.1} n ε", error / unit);
}

#[track_caller]
fn assert_eigenpairs(dtype: DType, matrices: &[Grid], case: impl std::fmt::Debug) {
    let found = eigenpairs(dtype, matrices, true);
    for ((a, e), v) in matrices.iter().zip(&found[0]).zip(&found[1]) {
        assert_near(dtype, &(a * v), &v.map(|_, j, z| z * e[(j, 0)]), a.norm() * v.norm(), &case);
        let lengths = e.map(|k, _, _| Grid::from_fn(v.rows(), 1, |i, _| v[(i, k)]).norm());
        assert_near(dtype, &lengths, &e.map(|_, _, _| 1.0), 1.0, &case);
        let ones = Grid::from_fn(a.rows(), a.rows(), |_, _| 1.0);
        assert_near(dtype, &(&ones * e), &(&ones * &e.map(|k, _, _| a[(k, k)])), a.rows() as f64 * a.norm(), &case);
    }
}

#[test]
fn eigenvectors_are_only_stretched() {
    for dtype in FIELDS {
        let source = &mut Source::new(dtype);
        for (n, scale) in ORDERS.into_iter().flat_map(|n| scales(dtype).map(|scale| (n, scale))) {
            for kind in OFF_THE_CUT.into_iter().chain([Kind::Cyclic, Kind::Hollow]) {
                let matrices = source.batch(n, |source| times(&source.square(kind, n), scale));
                assert_eigenpairs(dtype, &Vec::from_iter(matrices.iter().map(|a| source.rounded(a))), (kind, scale));
            }
        }
        for (n, family) in ORDERS.into_iter().flat_map(|n| FAMILIES.map(|family| (n, family))) {
            assert_eigenpairs(dtype, &source.batch(n, |source| source.input("Eig", family, n, n)), family);
        }
    }
}

#[test]
fn random_eigenproblems_on_both_sides_of_the_handover() {
    for (dtype, n) in FIELDS.into_iter().flat_map(|dtype| (1..=13).chain([24, 32, 40, 48, 49]).map(move |n| (dtype, n)))
    {
        assert_eigenpairs(dtype, &Source::new(dtype).batch(n, |source| source.noise(n, n)), "random");
    }
}

/// Some have defective eigenvalues that rounding splits just far enough for lanes to keep them.
#[test]
fn eigenproblems_of_zeros_and_ones() {
    for (dtype, n) in FIELDS.into_iter().flat_map(|dtype| [5, 8].map(|n| (dtype, n))) {
        let source = &mut Source::new(dtype);
        let matrices = Vec::from_iter((0..10_000).map(|_| source.noise(n, n).map(|_, _, z| f64::from(z.re > 0.0))));
        assert_eigenpairs(dtype, &matrices, "bits");
    }
}

/// Lanes leave the awkward kinds to another method, item by item.
#[test]
fn eigenpairs_do_not_depend_on_their_neighbours() {
    for (dtype, n) in FIELDS.into_iter().flat_map(|dtype| [2, 3, 4, 7, 12].map(|n| (dtype, n))) {
        let source = &mut Source::new(dtype);
        let kinds = OFF_THE_CUT.into_iter().chain([Kind::Cyclic, Kind::Hollow]).cycle().take(16);
        let matrices = Vec::from_iter(kinds.flat_map(|kind| [source.square(kind, n), source.noise(n, n)]));
        for with_vectors in [false, true] {
            let together = eigenpairs(dtype, &matrices, with_vectors);
            for (index, matrix) in matrices.iter().enumerate() {
                let alone = eigenpairs(dtype, std::slice::from_ref(matrix), with_vectors);
                for output in 0..=usize::from(with_vectors) {
                    assert_eq!(alone[output][0], together[output][index], "{dtype}, order {n}, item {index}");
                }
            }
        }
    }
}

#[test]
fn large_eigenproblems_too() {
    for dtype in [DType::F64, DType::C64] {
        let source = &mut Source::new(dtype);
        for kind in [Kind::Random, Kind::Repeated, Kind::Triangular, Kind::BadlyScaled, Kind::Cyclic] {
            assert_eigenpairs(dtype, &[source.square(kind, 130)], kind);
        }
    }
}

#[test]
fn bad_scaling_costs_the_eigenvalues_nothing() {
    for (dtype, n) in FIELDS.into_iter().flat_map(|dtype| ORDERS.map(|n| (dtype, n))) {
        let scaled = Source::new(dtype).square(Kind::BadlyScaled, n);
        let found = eigenpairs(dtype, &[regraded(&scaled, -1), scaled], false).remove(0);
        assert_near(dtype, &found[1], &found[0], 4.0 * found[0].norm(), "values");
    }
}

/// Requires the real eigenvalues `wanted`, each to some `roundings` of itself, and the same ones with vectors.
#[track_caller]
fn assert_keeps_each_value(dtype: DType, a: Grid, wanted: &[f64], roundings: f64, case: impl std::fmt::Debug) {
    let a = [Source::new(dtype).rounded(&a)];
    let [alone, with_vectors] = [false, true].map(|with_vectors| eigenpairs(dtype, &a, with_vectors)[0].remove(0));
    assert_eq!(alone, with_vectors, "{dtype}, {case:?}");
    assert_eigenpairs(dtype, &a, &case);
    let ratios = alone.map(|k, _, value| value * wanted[k].recip().into());
    assert_near(dtype, &ratios, &ratios.map(|_, _, _| 1.0), roundings, case);
}

#[test]
fn a_companion_matrix_keeps_its_small_roots() {
    for (dtype, n) in FIELDS.into_iter().flat_map(|dtype| (2..=7).map(move |n| (dtype, n))) {
        let roots = Vec::from_iter((1..=n).map(|k| -(10_f64.powi(k as i32 - n as i32))));
        let mut coefficients = vec![0.0; n + 1];
        coefficients[0] = 1.0;
        for (root, k) in roots.iter().flat_map(|root| (1..=n).rev().map(move |k| (root, k))) {
            coefficients[k] -= root * coefficients[k - 1];
        }
        let entry = |i: usize, j: usize| if i == 0 { -coefficients[j + 1] } else { f64::from(i == j + 1) };
        assert_keeps_each_value(dtype, Grid::from_fn(n, n, entry), &roots, 16.0, "first row");
        let reversed = Grid::from_fn(n, n, |i, j| entry(n - 1 - i, n - 1 - j));
        assert_keeps_each_value(dtype, reversed, &roots, 16.0, "last row");
    }
}

#[test]
fn a_huge_diagonal_entry_erases_no_other_eigenvalue() {
    for (dtype, n) in FIELDS.into_iter().flat_map(|dtype| [3, 6, 50].map(|n| (dtype, n))) {
        for pinned in [0, n / 2, n - 1] {
            // Without that row and column it is the identity plus a constant.
            let a =
                Grid::from_fn(n, n, |i, j| if (i, j) == (pinned, pinned) { 1e30 } else { 0.25 + f64::from(i == j) });
            let mut wanted = vec![1.0; n - 2];
            wanted.extend([1.0 + 0.25 * (n - 1) as f64, 1e30]);
            assert_keeps_each_value(dtype, a, &wanted, 4.0, pinned);
        }
    }
}

#[test]
fn a_graded_matrix_keeps_its_small_eigenvalues_in_any_order() {
    // The variances are so far apart that the eigenvalues are the pivots, from the largest variance down.
    let (deviations, wanted) = ([1e-9, 1.0, 1e9], [2e-18 / 3.0, 0.75, 1e18]);
    for dtype in FIELDS {
        for order in [[0, 1, 2], [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]] {
            let correlation = |i: usize, j: usize| if i == j { 1.0 } else { 0.5 };
            let a = Grid::from_fn(3, 3, |i, j| correlation(i, j) * deviations[order[i]] * deviations[order[j]]);
            assert_keeps_each_value(dtype, a, &wanted, 4.0, order);
        }
        // No row is small here, since the small block is coupled to the others on both sides.
        let blocks = [[2.0, 1.0], [1.0, 2.0]];
        let chain = Grid::from_fn(6, 6, |i, j| match (i / 2).cmp(&(j / 2)) {
            Ordering::Equal => blocks[i % 2][j % 2] * [1.0, 1e-20, 0.5][i / 2],
            Ordering::Less => 0.25,
            Ordering::Greater => 0.0,
        });
        assert_keeps_each_value(dtype, chain, &[1e-20, 3e-20, 0.5, 1.0, 1.5, 3.0], 4.0, "chain");
    }
}

#[test]
fn eigenvalues_do_not_depend_on_whether_vectors_are_wanted() {
    for (dtype, n) in FIELDS.into_iter().flat_map(|dtype| ORDERS.map(|n| (dtype, n))) {
        let source = &mut Source::new(dtype);
        for kind in [Kind::Random, Kind::Defective, Kind::Repeated, Kind::BadlyScaled, Kind::Cyclic, Kind::Hollow] {
            let matrices = source.batch(n, |source| source.square(kind, n));
            let [alone, with_vectors] = [false, true].map(|wanted| eigenpairs(dtype, &matrices, wanted).remove(0));
            assert_eq!(alone, with_vectors, "{dtype}, order {n}, {kind:?}");
        }
    }
}

/// Its zero eigenvalues come out as conjugate pairs that are too small for single precision.
#[test]
fn a_chessboard_has_real_vectors_for_its_real_eigenvalues() {
    for n in 28..=50 {
        let a = [Grid::from_fn(n, n, |i, j| ((i + j) % 2) as f64)];
        assert_eigenpairs(DType::F32, &a, "chessboard");
        let found = eigenpairs(DType::F32, &a, true);
        let (e, v) = (&found[0][0], &found[1][0]);
        assert_eq!(v.map(|_, k, z| if e[(k, 0)].im == 0.0 { z.im } else { 0.0 }).norm(), 0.0, "order {n}");
    }
}

#[test]
fn a_repeated_eigenvalue_has_independent_vectors() {
    for (dtype, n) in FIELDS.into_iter().flat_map(|dtype| ORDERS.map(|n| (dtype, n))) {
        let matrices = [Source::new(dtype).square(Kind::Repeated, n), Grid::from_fn(n, n, |_, _| 1.0)];
        for s in apply(Svd::op(), DType::C128, &eigenpairs(dtype, &matrices, true)[1]) {
            assert!(s[(n - 1, 0)].re > 1e-4, "{dtype}, order {n}: {s:?}");
        }
    }
}

#[test]
fn a_real_matrix_has_real_pairs_and_exact_conjugates() {
    for (dtype, n) in REALS.into_iter().flat_map(|dtype| [3, 8, 130].map(|n| (dtype, n))) {
        let found = eigenpairs(dtype, &Source::new(dtype).batch(n, |source| source.noise(n, n)), true);
        for (e, v) in found[0].iter().zip(&found[1]) {
            let pair = |k: usize| Grid::from_fn(n + 1, 1, |i, _| if i < n { v[(i, k)] } else { e[(k, 0)] });
            for k in 0..n {
                let partner = k + usize::from(e[(k, 0)].im > 0.0) - usize::from(e[(k, 0)].im < 0.0);
                assert_eq!(pair(k), pair(partner).map(|_, _, z| z.conj()));
            }
        }
    }
}

/// Calls `check` on batches of each kind, order and scale. Graded matrices would leave the range if scaled.
fn off_the_cut(dtypes: &[DType], check: impl Fn(DType, Kind, f64, Vec<Grid>)) {
    for &dtype in dtypes {
        let source = &mut Source::new(dtype);
        for (n, kind) in ORDERS.into_iter().flat_map(|n| OFF_THE_CUT.map(|kind| (n, kind))) {
            for scale in scales(dtype).into_iter().filter(|&scale| scale == 1.0 || kind != Kind::BadlyScaled) {
                check(dtype, kind, scale, source.batch(n, |source| times(&source.square(kind, n), scale)));
            }
        }
    }
}

/// So that the small entries of a graded matrix count too.
fn evened(kind: Kind, matrix: &Grid) -> Grid {
    regraded(matrix, -i32::from(kind == Kind::BadlyScaled))
}

#[test]
fn the_root_squares_back() {
    off_the_cut(&FIELDS, |dtype, kind, scale, matrices| {
        let roots = apply(SquareRoot::op(), dtype, &matrices);
        for (a, root) in matrices.iter().zip(&roots) {
            let (a, root) = (evened(kind, a), evened(kind, root));
            // Balancing stops once each row is within a factor of 8 of its column, so it need not find the even form.
            let imbalance = if kind == Kind::BadlyScaled { 8.0 } else { 1.0 };
            assert_near(dtype, &(&root * &root), &a, 4.0 * imbalance * root.norm().powi(2), (kind, scale));
        }
        let values = eigenpairs(dtype, &roots, false).remove(0);
        assert!(values.iter().flat_map(Grid::reals).all(|re| re > 0.0), "{dtype}, {kind:?}: it is not principal");
    });
}

#[test]
fn the_root_squares_back_where_balancing_harms() {
    for dtype in COMPLEXES {
        let matrices = Vec::from_iter((0..300).map(|state| {
            let source = &mut Source { dtype, state };
            let (noise, levels) = (source.noise(4, 4), source.noise(4, 4));
            source.rounded(&noise.map(|i, j, entry| entry * 1e10_f64.powf(levels[(i, j)].re).into()))
        }));
        for (a, root) in matrices.iter().zip(apply(SquareRoot::op(), dtype, &matrices)) {
            assert_near(dtype, &(&root * &root), a, 4.0 * root.norm().powi(2), "root");
        }
        assert_eigenpairs(dtype, &matrices, "vectors");
    }
}

#[test]
fn balancing_hides_no_coupling_of_eigenvalues_near_zero() {
    let (c, d) = (0.23327084872442466, 0.17887660633026076);
    let chain = real([
        [d, c, 0.0, 0.0],
        [d, c, 3.476006518668304e-9, 0.0],
        [0.0, 0.0, 5.179653344554162e-17, 1.5538960033662486e-16],
        [0.0, 0.0, c, c],
    ]);
    let (b, e) = (1.0159303331193998, 1.5138541655531523e-8);
    for a in [chain, real([[0.0, e, 0.0], [e, b, b], [0.0, 2.255818494488526e-16, 5.008923263912836e-32]])] {
        let entries = Tensor::from_vec(a.reals(), [a.rows(), a.cols()]).unwrap();
        let failure = opsmith::linalg::square_root(&entries).unwrap_err().to_string();
        assert!(failure.contains("negative"), "{failure}");
        let root = apply(SquareRoot::op(), DType::C128, std::slice::from_ref(&a)).remove(0);
        assert_near(DType::C128, &(&root * &root), &a, 4.0 * root.norm().powi(2), "complex root");
    }
}

#[test]
fn the_root_of_a_projection_is_itself() {
    let oblique = real([[0.0, 1.0, 2.0], [0.0, 1.0, 2.0], [0.0, 0.0, 0.0]]);
    for dtype in FIELDS {
        let orthogonal = Source::new(dtype).matrix(Family::RankDeficient, 7, 7, true);
        for projection in [&oblique, &oblique.adjoint(), &orthogonal] {
            let root = apply(SquareRoot::op(), dtype, std::slice::from_ref(projection)).remove(0);
            // An error of ε in a zero eigenvalue is one of √ε in its root.
            assert_near(dtype, &root, projection, 0.25 / epsilon(dtype).sqrt(), "root");
            assert_near(dtype, &(&root * &root), projection, projection.norm().powi(2), "square");
        }
    }
}

#[test]
fn the_exponential_undoes_the_logarithm() {
    off_the_cut(&COMPLEXES, |dtype, kind, scale, matrices| {
        let logarithms = apply(Logarithm::op(), dtype, &matrices);
        for ((a, logarithm), back) in matrices.iter().zip(&logarithms).zip(apply(Exponential::op(), dtype, &logarithms))
        {
            let [a, logarithm, back] = [a, logarithm, &back].map(|matrix| evened(kind, matrix));
            assert_near(dtype, &back, &a, (4.0 + logarithm.norm()) * a.norm(), (kind, scale));
        }
    });
}

#[test]
fn equal_negative_eigenvalues_take_the_same_branch() {
    for (dtype, source) in COMPLEXES.into_iter().flat_map(|dtype| [(dtype, DType::F64), (dtype, DType::C128)]) {
        // An exactly Hermitian reflection, whose eigenvalues are 1 and -1.
        let across = Source::new(source).matrix(Family::RankDeficient, 6, 6, true);
        let along = &Grid::identity(6) - &across;
        let reflection = Grid::from_fn(6, 6, |i, j| {
            let entry = (&along - &across)[(i.max(j), i.min(j))];
            c128::new(entry.re, entry.im * (i as f64 - j as f64).clamp(-1.0, 1.0))
        });
        let turned = |angle: f64| across.map(|_, _, entry| entry * c128::new(0.0, angle));
        let [root, logarithm] =
            [SquareRoot::op(), Logarithm::op()].map(|op| apply(op, dtype, std::slice::from_ref(&reflection)).remove(0));
        assert_near(dtype, &root, &(&along + &turned(1.0)), 4.0, "root");
        assert_near(dtype, &logarithm, &turned(std::f64::consts::PI), 8.0, "logarithm");
    }
}

#[test]
fn a_function_without_a_principal_value_says_why() {
    let failure = |op: &'static opsmith::registry::Op, dtype, matrix: Grid| {
        op.call().input(stacked(&[matrix], dtype)).run().unwrap_err().failure().unwrap()
    };
    for nilpotent in [real([[0.0, 0.0], [1.0, 0.0]]), real([[1.0, 1.0], [-1.0, -1.0]])] {
        assert_eq!(failure(SquareRoot::op(), DType::F64, nilpotent), Failure::Singular);
    }
    for negative in [real([[1e10, 0.0], [0.0, -1.0]]), real([[-2.0, 1.0], [1.0, -2.0]])] {
        assert_eq!(failure(SquareRoot::op(), DType::F32, negative), Failure::NegativeEigenvalue);
    }
    let dependent = real([[1.0, 2.0, 3.0], [2.0, 4.0, 6.0], [1.0, 0.0, 5.0]]);
    assert_eq!(failure(Logarithm::op(), DType::C128, dependent), Failure::Singular);
}

#[test]
fn the_exponential_of_the_negative_is_the_inverse() {
    for dtype in FIELDS {
        let source = &mut Source::new(dtype);
        for (n, kind) in ORDERS.into_iter().flat_map(|n| OFF_THE_CUT.map(|kind| (n, kind))) {
            let matrices = source.batch(n, |source| source.square(kind, n));
            let [forth, back] = [1.0, -1.0]
                .map(|sign| apply(Exponential::op(), dtype, &Vec::from_iter(matrices.iter().map(|a| times(a, sign)))));
            for (forth, back) in forth.iter().zip(&back).map(|(x, y)| (evened(kind, x), evened(kind, y))) {
                assert_near(dtype, &(&forth * &back), &Grid::identity(n), 4.0 * forth.norm() * back.norm(), kind);
            }
        }
    }
}

#[test]
fn a_fast_decay_does_not_drown_a_slow_one() {
    for (dtype, n) in FIELDS.into_iter().flat_map(|dtype| [2, 5, 36].map(|n| (dtype, n))) {
        for rate in [1e3, 1e10, 1e30] {
            // The first state decays at once into the second, which decays like all the others.
            let entry = |i, j| [[-rate, 0.0], [rate, -1.0]].get(i).and_then(|row: &[f64; 2]| row.get(j).copied());
            let a = Grid::from_fn(n, n, |i, j| entry(i, j).unwrap_or(-f64::from(i == j)));
            let wanted = a.map(|i, j, _| match (i, j) {
                (0, _) => 0.0,
                (1, 0) => rate / (rate - 1.0) / 1_f64.exp(),
                _ => f64::from(i == j) / 1_f64.exp(),
            });
            assert_near(dtype, &apply(Exponential::op(), dtype, &[a])[0], &wanted, 1.0, rate);
        }
    }
}

#[test]
fn the_exponential_keeps_a_tiny_entry_opposite_a_huge_one() {
    for (dtype, n) in FIELDS.into_iter().flat_map(|dtype| [2, 3, 5, 36].map(|n| (dtype, n))) {
        let (source, huge) = (&mut Source::new(dtype), scales(dtype)[1]);
        let graded = |a: &Grid, first: f64| {
            let factor = |k: usize| if k == 0 { first } else { 1.0 };
            a.map(|i, j, entry| entry * (factor(i) / factor(j)).into())
        };
        let even = source.square(Kind::Random, n);
        let together = apply(Exponential::op(), dtype, &[graded(&even, huge), even.clone(), graded(&even, 1.0 / huge)]);
        let alone = apply(Exponential::op(), dtype, &[even]).remove(0);
        assert_eq!(together[1], alone, "{dtype}, order {n}");
        assert_near(dtype, &graded(&together[0], 1.0 / huge), &alone, 2.0 * alone.norm(), "first row");
        assert_near(dtype, &graded(&together[2], huge), &alone, 2.0 * alone.norm(), "first column");
    }
}

/// Calls `check` on batches of each family, shape and scale. Grading and scaling together would underflow.
fn rectangles(check: impl Fn(&mut Source, (Family, f64), Vec<Grid>)) {
    for dtype in FIELDS {
        let source = &mut Source::new(dtype);
        for ((m, n), family) in SHAPES.into_iter().flat_map(|shape| FAMILIES.map(|family| (shape, family))) {
            let is_scaled = matches!(family, Family::Random | Family::RankDeficient);
            for scale in scales(dtype).into_iter().filter(|&scale| scale == 1.0 || is_scaled) {
                let matrices = source.batch(m.max(n), |source| times(&source.input("", family, m, n), scale));
                check(source, (family, scale), matrices);
            }
        }
    }
}

#[test]
fn the_pseudo_inverse_meets_the_penrose_conditions() {
    rectangles(|source, case @ (_, scale), matrices| {
        for (a, x) in matrices.iter().zip(apply(PseudoInverse::op(), source.dtype, &matrices)) {
            let (a, x) = (times(a, 1.0 / scale), times(&x, scale));
            let (left, right, condition) = (&a * &x, &x * &a, a.norm() * x.norm());
            assert_near(source.dtype, &(&left * &a), &a, condition * a.norm(), case);
            assert_near(source.dtype, &(&right * &x), &x, condition * x.norm(), case);
            assert_near(source.dtype, &left.adjoint(), &left, 2.0 * condition, case);
            assert_near(source.dtype, &right.adjoint(), &right, 2.0 * condition, case);
        }
    });
}

#[test]
fn least_squares_solves_the_normal_equations() {
    rectangles(|source, case @ (family, scale), matrices| {
        let (dtype, rhs) = (source.dtype, source.input("", Family::Random, matrices[0].rows(), 2));
        for (ridge, fast) in [(0.0, false), (0.5, true)].into_iter().filter(|&(_, fast)| !fast || scale == 1.0) {
            for (a, x) in matrices.iter().zip(least_squares(dtype, &matrices, &rhs, ridge, fast)) {
                let (a, x) = (times(a, 1.0 / scale), times(&x, scale));
                let left = &(&a.adjoint() * &(&a * &x)) + &times(&x, ridge);
                let size =
                    (a.norm().powi(2) + ridge) * x.norm() + a.norm() * rhs.norm() * (1.0 + ridge * a.norm().powi(2));
                let longer = a.rows().max(a.cols()) as f64 / x.rows().max(2) as f64;
                assert_near(dtype, &left, &(&a.adjoint() * &rhs), longer.max(1.0) * size, (case, fast));
                if family == Family::RankDeficient && !fast {
                    // Its singular values are 0 and 1, so its pseudo-inverse is its adjoint.
                    assert_near(dtype, &x, &(&a.adjoint() * &rhs), 2.0 * rhs.norm(), (case, "least norm"));
                }
            }
        }
    });
}

#[test]
fn a_short_solution_beside_a_tiny_singular_value_is_stationary() {
    let (small, large) = (4.295299811472492e-9, 0.28825269088733313);
    let a = real([[0.0, small, 0.0], [1.9201486459996518e-16, 0.0, small], [0.0, large, large]]);
    let rhs = Grid::from_fn(3, 8, |i, k| [-0.9376, -0.9376 + 1e-5 * k as f64, -0.12][i]);
    let x = least_squares(DType::F64, std::slice::from_ref(&a), &rhs, 0.0, false).remove(0);
    let size = a.norm() * (a.norm() * x.norm() + rhs.norm());
    assert_near(DType::F64, &(&a.adjoint() * &(&a * &x)), &(&a.adjoint() * &rhs), size, "gradient");
}

#[test]
fn a_wide_system_of_short_rows_does_not_overflow() {
    for (dtype, m) in FIELDS.into_iter().flat_map(|dtype| [(dtype, 3), (dtype, 130)]) {
        let scale = if dtype.real() == DType::F32 { 2.0_f64.powi(-62) } else { 2.0_f64.powi(-510) };
        let a = Grid::from_fn(m, m + 1, |i, j| if i == j || j == m { scale } else { 0.0 });
        let rhs = Grid::from_fn(m, 1, |i, _| if i % 2 == 0 { 1000.0 } else { -1000.0 });
        let x = least_squares(dtype, std::slice::from_ref(&a), &rhs, 0.0, true).remove(0);
        assert_near(dtype, &(&a * &x), &rhs, m as f64 * rhs.norm(), m);
    }
}

#[test]
fn least_squares_fits_many_rows_and_many_sides() {
    for (dtype, fast) in FIELDS.into_iter().flat_map(|dtype| [(dtype, true), (dtype, false)]) {
        let source = &mut Source::new(dtype);
        for (m, n, k) in [(5000, 3, 1), (20_000, 3, 1), (9, 3, 40), (300, 130, 2)] {
            let (a, x) = (source.input("", Family::Random, m, n), source.noise(n, k));
            let found = least_squares(dtype, std::slice::from_ref(&a), &(&a * &x), 0.0, fast);
            assert_near(dtype, &found[0], &x, (m as f64).sqrt() * x.norm(), (m, fast));
        }
    }
}

#[test]
fn the_gradient_of_the_log_determinant_is_the_inverse() {
    for (dtype, n) in REALS.into_iter().flat_map(|dtype| [1, 2, 3, 4, 9, 70].map(|n| (dtype, n))) {
        let root = Source::new(dtype).square(Kind::Random, n);
        let l = apply(Cholesky::op(), dtype, &[&root * &root.adjoint()]);
        let grad = l[0].map(|i, j, entry| {
            if i == j {
                2.0 / entry.re
            } else if i < j {
                f64::NAN
            } else {
                0.0
            }
        });
        let inverse = results(CholeskyGrad::op().call().input(stacked(&l, dtype)).input(stacked(&[grad], dtype)));
        assert_near(dtype, &(&inverse[0][0] * &(&l[0] * &l[0].adjoint())), &Grid::identity(n), 4.0, "gradient");
    }
}
