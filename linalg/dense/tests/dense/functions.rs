//! The square root and the logarithm undo to their input or fail, and bad scaling costs no function its digits.

use faer::{Mat, MatMut, MatRef, Par};
use opsmith_dense::{Dense, Fault, Scratch};

use crate::matrices::{Random, real_matrix};
use crate::support::{
    Caller, Number, Wide, assert_close, c64, c128, distance, elements, identity, map, norm, product, rounded, scaled,
};

test_dtypes!(
    small_integers_have_a_root_or_fail,
    a_hidden_nilpotent_block_has_no_root,
    a_jordan_block_with_huge_couplings_has_its_root,
    a_near_half_turn_has_a_root,
    hermitian_matrices_undo_or_fail_whatever_their_spectrum,
    a_tiny_entry_opposite_a_huge_one_counts_in_the_exponential,
);

type Function<T> = fn(&mut Scratch, Par, MatRef<T>, MatMut<T>) -> Result<(), Fault>;

fn apply<T: Number>(function: Function<T>, a: &Wide) -> Result<Wide, Fault> {
    let mut caller = Caller::usual();
    let (a, mut out) = (caller.input::<T>(a), caller.output::<T>(a.nrows(), a.nrows()));
    function(&mut caller.scratch, caller.par, a.view(), out.view_mut()).map(|()| out.wide())
}

fn exponential(a: &Wide) -> Wide {
    apply(c128::exponential, a).unwrap()
}

fn rows<const N: usize>(rows: [[f64; N]; N]) -> Wide {
    real_matrix(N, N, |i, j| rows[i][j])
}

/// Requires each element to be right to itself, so zeros must be exact.
#[track_caller]
fn assert_each_close<T: Number>(got: &Wide, wanted: &Wide, roundings: f64) {
    for (got, wanted) in elements(got).zip(elements(wanted)) {
        assert!((got - wanted).norm() <= roundings * T::EPSILON * wanted.norm(), "{got} is not {wanted}");
    }
}

#[test]
fn a_diagonal_matrix_has_the_exponentials_of_its_entries() {
    let entries = [c128::ZERO, c128::from(-1e30), c128::new(1.5, -2.0), c128::from(700.0)];
    let diagonal = |f: fn(c128) -> c128| Mat::from_fn(4, 4, |i, j| if i == j { f(entries[i]) } else { c128::ZERO });
    assert_each_close::<c128>(&exponential(&diagonal(|x| x)), &diagonal(c128::exp), 2.0);
    assert_eq!(exponential(&rows([[800.0, 0.0], [0.0, 0.0]]))[(0, 0)], f64::INFINITY.into());
    for unfit in [[[f64::NAN, 0.0], [0.0, 1.0]], [[1.0, 0.0], [0.0, f64::NEG_INFINITY]], [[1.0, f64::NAN], [0.0, 1.0]]]
    {
        assert_eq!(apply(c128::exponential, &rows(unfit)).err(), Some(Fault::NotFinite));
    }
}

/// Entries from -2 to 2, times a factor that makes them inexact. Many are defective at zero or on the negative axis.
fn small_integers<T: Number>() -> impl Iterator<Item = Wide> {
    let mut random = Random(3);
    (0..10_000).map(move |index| {
        let (n, factor) = (3 + index % 2, 1.0 + (index % 7) as f64 / 7.0);
        rounded::<T>(&Mat::from_fn(n, n, |_, _| ((((random.bits() >> 40) % 5) as f64 - 2.0) * factor).into()))
    })
}

/// For those of `small_integers`, whose other determinants are at least 1.
fn is_singular(a: &Wide) -> bool {
    c128::determinant(&mut Scratch::default(), Par::Seq, a.as_ref()).unwrap().norm() < 0.01
}

fn small_integers_have_a_root_or_fail<T: Number>() {
    for a in small_integers::<T>() {
        match apply(T::square_root, &a) {
            Ok(root) => assert!(distance(&product(&root, &root), &a) <= T::EPSILON.sqrt() * norm(&a), "{a:?}"),
            Err(Fault::NegativeEigenvalue) if T::narrow(c128::I).widen() != c128::I => {}
            Err(fault) => assert!(is_singular(&a), "{fault:?}: {a:?}"),
        }
    }
}

#[test]
fn small_integers_have_a_logarithm_unless_singular() {
    for a in small_integers::<c128>() {
        match apply(c128::logarithm, &a) {
            Ok(logarithm) => assert!(distance(&exponential(&logarithm), &a) <= 2e-8 * norm(&a), "{a:?}"),
            Err(fault) => assert!(is_singular(&a), "{fault:?}: {a:?}"),
        }
    }
}

fn a_hidden_nilpotent_block_has_no_root<T: Number>() {
    let cube_is_zero = rows([[2.0, 2.0, -2.0], [5.0, 1.0, -3.0], [1.0, 5.0, -3.0]]);
    let square_is_zero = rows([[1.0, 2.0, 3.0], [1.0, 2.0, 3.0], [-1.0, -2.0, -3.0]]);
    let chained = real_matrix(4, 4, |i, j| if i / 2 <= j / 2 { [[1.0, 3.0], [3.0, 9.0]][i % 2][j % 2] } else { 0.0 });
    let chained = map(&chained, |i, j, x| x + f64::from((i, j) == (0, 2)));
    let bits = rows([[0.0, 1.0, 1.0, 0.0], [1.0, 0.0, 1.0, 1.0], [1.0, 0.0, 1.0, 1.0], [1.0, 1.0, 0.0, 1.0]]);
    let multiples = (1..40).map(|k| scaled(&bits, 0.1 * f64::from(k)));
    for a in [cube_is_zero, square_is_zero, chained].into_iter().chain(multiples) {
        assert!(apply(T::square_root, &a).is_err(), "{a:?}");
    }
}

/// Rounding scatters the eigenvalue to both sides of the cut.
#[test]
fn a_defective_negative_eigenvalue_is_taken_above_the_cut() {
    fn check<T: Number>() {
        let a = rows([[0.0, 1.0, 0.0], [0.0, 0.0, 1.0], [-1.0, -3.0, -3.0]]);
        let nilpotent = &a + identity(3);
        let square = product(&nilpotent, &nilpotent);
        let series = |terms: [c128; 3]| {
            map(&nilpotent, |i, j, x| terms[0] * f64::from(i == j) + terms[1] * x + terms[2] * square[(i, j)])
        };
        let root = series([1.0, -0.5, -0.125].map(|term| c128::I * term));
        let logarithm = series([c128::I * std::f64::consts::PI, (-1.0).into(), (-0.5).into()]);
        assert_close::<T>(&apply(T::square_root, &a).unwrap(), &root, 3, 8.0 * norm(&root), "root");
        assert_close::<T>(&apply(T::logarithm, &a).unwrap(), &logarithm, 3, 8.0 * norm(&logarithm), "logarithm");
    }
    check::<c64>();
    check::<c128>();
}

/// No rounded root of it squares back, yet every element can be right.
fn a_jordan_block_with_huge_couplings_has_its_root<T: Number>() {
    let large = f64::from(1e15_f32);
    let a = rows([[4.0, 0.0, 0.0], [large, 4.0, 0.0], [0.0, large, 4.0]]);
    let wanted = rows([[2.0, 0.0, 0.0], [large / 4.0, 2.0, 0.0], [-large * large / 64.0, large / 4.0, 2.0]]);
    assert_each_close::<T>(&apply(T::square_root, &a).unwrap(), &wanted, 4.0);
}

fn a_near_half_turn_has_a_root<T: Number>() {
    for gap in (4..14).map(|digits| 0.1_f64.powi(digits)) {
        let a = rounded::<T>(&rows([[-1.1 - 0.3 * gap, 0.7 * gap], [-1.9 * gap, -1.1]]));
        let root = apply(T::square_root, &a).unwrap();
        assert_close::<T>(&product(&root, &root), &a, 2, norm(&root).powi(2), &format!("{gap:e}"));
    }
}

#[test]
fn a_reducible_matrix_keeps_its_zeros_at_any_scales() {
    let mut random = Random(5);
    for n in [4, 6, 9, 40] {
        for _ in 0..400 / n {
            // Rows of equal remainders form a block, which is coupled to those of higher remainders.
            let (noise, levels) = (random.matrix::<c128>(n, n), random.matrix::<f64>(n, 1));
            let dominant = map(&noise, |i, j, x| x * f64::from(i % 3 <= j % 3) + f64::from(i == j) * 2.0 * n as f64);
            let graded = |spread: f64| map(&dominant, |i, _, x| x * spread.powf(levels[(i, 0)].re));
            // The root would take eigenvalues that are 16 orders under the largest for zero.
            let (wide, wider) = (graded(1e5), graded(1e8));
            let (root, logarithm) = (apply(c128::square_root, &wide).unwrap(), apply(c128::logarithm, &wider).unwrap());
            for (a, x, back) in [(wide, &root, product(&root, &root)), (wider, &logarithm, exponential(&logarithm))] {
                assert_eq!(norm(&map(x, |i, j, x| x * f64::from(i % 3 > j % 3))), 0.0);
                assert!(distance(&back, &a) <= 1e-10 * norm(&a), "order {n}: {:e}", distance(&back, &a) / norm(&a));
            }
        }
    }
}

/// Elimination adds the huge first row to the others, and then finds them equal.
#[test]
fn a_badly_scaled_matrix_is_not_singular_to_the_logarithm() {
    let a = rows([[2.0, 1e20, 1e20], [1.0, 1.0, 0.0], [1.0, 0.0, 1.0]]);
    // The eigenvalues are 1 and the roots of x² - 3 x + 2 - 2e20.
    let trace = apply(c128::logarithm, &a).unwrap().diagonal().column_vector().sum();
    assert!((trace - c128::new(2e20_f64.ln(), std::f64::consts::PI)).norm() < 1e-5, "{trace}");
}

fn a_tiny_entry_opposite_a_huge_one_counts_in_the_exponential<T: Number>() {
    let (cosh, sinh) = (1_f64.cosh(), 1_f64.sinh());
    let a = rows([[1.0, T::HUGE], [T::HUGE.recip(), 1.0]]);
    let wanted = scaled(&rows([[cosh, sinh * T::HUGE], [sinh / T::HUGE, cosh]]), 1_f64.exp());
    assert_each_close::<T>(&apply(T::exponential, &a).unwrap(), &wanted, 16.0);
}

/// Those that are clearly positive definite go through their eigenvectors, and the others through the Schur form.
fn hermitian_matrices_undo_or_fail_whatever_their_spectrum<T: Number>() {
    let (n, mut random) = (21, Random(5));
    let (x, mirror) =
        (random.matrix::<T>(n, 1), |a: Wide| Mat::from_fn(n, n, |i, j| (a[(i, j)] + a[(j, i)].conj()) / 2.0));
    let turn = Mat::from_fn(n, n, |i, j| {
        c128::from(f64::from(i == j)) - 2.0 * x[(i, 0)] * x[(j, 0)].conj() / norm(&x).powi(2)
    });
    for (least, scale) in [(1.0, 1.0), (0.5, 1e-20), (1e-3, 1e20), (1e-5, 1.0), (0.0, 1.0), (-1.0, 1.0)] {
        let values =
            real_matrix(n, n, |i, j| f64::from(i == j) * scale * if i < 3 { least } else { 1.0 + (i % 4) as f64 });
        let a = rounded::<T>(&mirror(product(&product(&turn, &values), &turn)));
        let (root, logarithm) = (apply(T::square_root, &a), apply(T::logarithm, &a));
        if least < 0.0 && T::narrow(c128::I).widen().im == 0.0 {
            assert_eq!([root.err(), logarithm.err()], [Some(Fault::NegativeEigenvalue); 2]);
            continue;
        }
        let root = root.unwrap();
        assert_close::<T>(&product(&root, &root), &a, n, norm(&a), "the root");
        if least != 0.0 {
            let logarithm = logarithm.unwrap();
            assert_close::<T>(&exponential(&logarithm), &a, n, norm(&a) * norm(&logarithm), "the logarithm");
        }
    }
}

#[test]
fn interleaved_positive_definite_blocks_keep_their_zeros() {
    let a = real_matrix(20, 20, |i, j| if (i + j) % 2 == 0 { 0.6_f64.powi(i.abs_diff(j) as i32) } else { 0.0 });
    for function in [f64::square_root, f64::logarithm] as [Function<f64>; 2] {
        let result = apply(function, &a).unwrap();
        assert!(elements(&result).zip(elements(&a)).all(|(got, given)| given != c128::ZERO || got == c128::ZERO));
    }
}
