//! Backward errors and loss of orthogonality stay within a small multiple of n·ε, on matrices that make that hard.

use crate::awkward::{FAMILIES, Family, Source, epsilon, errors, grids, run, stacked};
use opsmith::dtype::{DType, c128};
use opsmith::law::Grid;
use opsmith::linalg::*;
use opsmith::registry::Op;
use opsmith::{Context, Failure, Isa, Status, Tensor};

/// The multiple of n·ε allowed.
const BOUND: f64 = 3.0;

fn orders() -> impl Iterator<Item = usize> {
    (0..=40).chain([57, 64, 123])
}

fn check_shape(op: &'static Op, source: &mut Source, (rows, cols): (usize, usize), scale: f64, full: bool) {
    let (name, dtype) = (op.name(), source.dtype);
    let families = FAMILIES.repeat(if rows.max(cols) <= 8 { 12 } else { 1 });
    let scaled = |family: &Family| {
        let matrix = source.input(name, *family, rows, cols).map(|_, _, z| z * scale.into());
        source.rounded(&matrix)
    };
    let matrices = Vec::from_iter(families.iter().map(scaled));
    let noise = source.noise(rows, 2).map(|_, _, z| z * scale.into());
    let rhs = source.rounded(&noise);
    for ((family, a), outputs) in families.iter().zip(&matrices).zip(run(op, dtype, &matrices, &rhs, full)) {
        let what = format!("{name} of a {family:?} {dtype} matrix, {rows} x {cols}, scaled by {scale:e}");
        let always_works = matches!(name, "Qr" | "Svd" | "SelfAdjointEigV2");
        let is_regular = *family == Family::Clustered && name != "MatrixTriangularSolve";
        // The inverse of a nearly singular matrix may be too large for the dtype.
        let Some(outputs) = outputs.filter(|outputs| outputs.iter().all(|output| output.norm().is_finite())) else {
            assert!(!always_works && !is_regular, "{what} failed: {a:?}");
            continue;
        };
        let allowed = BOUND * rows.max(cols) as f64 * epsilon(dtype);
        let [residual, loss] = errors(name, a, &rhs, &outputs);
        assert!(residual <= allowed && loss <= allowed, "{what}: {residual:e} and {loss:e} exceed {allowed:e}");
    }
}

fn check(op: &'static Op, dtype: DType) {
    let source = &mut Source { dtype, state: 7 };
    for n in orders() {
        check_shape(op, source, (n, n), 1.0, false);
        if matches!(op.name(), "Qr" | "Svd") {
            let short = [n / 2, n.min(3), n.saturating_sub(1)][n % 3];
            check_shape(op, source, (n, short), 1.0, n % 2 == 0);
            check_shape(op, source, (short, n), 1.0, n % 4 == 1);
        }
    }
    if matches!(op.name(), "Qr" | "Svd") {
        check_shape(op, source, (250, 5), 1.0, false);
        check_shape(op, source, (4, 250), 1.0, false);
    }
    let extreme = if dtype.real() == DType::F32 { 1e20 } else { 1e200 };
    for (n, scale) in [2, 3, 7, 19, 123].into_iter().flat_map(|n| [(n, extreme * 1e5), (n, 1e-5 / extreme)]) {
        // Solving with a graded matrix at such scales has no result that the dtype can hold.
        if matches!(op.name(), "Qr" | "Svd" | "SelfAdjointEigV2" | "Lu" | "Cholesky") {
            check_shape(op, source, (n, n), scale, false);
        }
    }
}

macro_rules! stable {
    ($($op:ident)*) => { $(stable!($op: F32 F64 C64 C128);)* };
    ($op:ident: $($dtype:ident)*) => {
        paste::paste! {$(
            #[test]
            fn [<$op:snake _ $dtype:lower _is_stable>]() {
                check($op::op(), DType::$dtype);
            }
        )*}
    };
}
stable!(Cholesky TriangularSolve Lu Solve Inverse Qr Eigh Svd);

#[test]
fn log_determinants_match_the_singular_values_at_any_scale() {
    for dtype in [DType::F32, DType::F64, DType::C64, DType::C128] {
        let source = &mut Source { dtype, state: 3 };
        for (n, scale) in orders().flat_map(|n| [(n, 1.0), (n, 1e25), (n, 1e-25)]) {
            let matrix = source.matrix(Family::Clustered, n, n, false).map(|_, _, z| z * scale.into());
            let wanted: f64 = (0..n).map(|k| ([1.0, 0.5, 1e-3][k % 3] * scale).ln()).sum();
            let outputs = run(LogDeterminant::op(), dtype, &[matrix], &Grid::identity(0), false).remove(0).unwrap();
            let (condition, got) = (1e3, outputs[1][(0, 0)].re);
            assert!(
                (got - wanted).abs() <= BOUND * (n as f64 * condition + wanted.abs()) * epsilon(dtype),
                "{dtype} {n} {scale:e}"
            );
            assert!((outputs[0].norm() - 1.0).abs() <= BOUND * epsilon(dtype));
        }
    }
}

#[test]
fn only_the_determinant_itself_can_overflow() {
    let unlike_rows = determinant(&[[1e30_f32, 1e30], [1e-30, 2e-30]]).unwrap()[[]];
    let unlike_columns = determinant(&[[1e30_f32, 1e-30], [1e30, 2e-30]]).unwrap()[[]];
    assert!((unlike_rows - 1.0).abs() < 1e-6 && (unlike_columns - 1.0).abs() < 1e-6, "{unlike_rows} {unlike_columns}");
    let (sign, logarithm) = log_determinant(&[[3e38_f32, 3e38], [3e38, -3e38]]).unwrap();
    assert!(sign[[]] == -1.0 && (f64::from(logarithm[[]]) - 1.8e77_f64.ln()).abs() < 1e-4, "{sign:?} {logarithm:?}");
}

#[test]
fn two_equal_rows_are_singular_on_lanes() {
    let source = &mut Source { dtype: DType::F32, state: 11 };
    for n in 2..=24 {
        let copies = Vec::from_iter(
            (0..200).map(|item| (source.noise(n, n), item % n, (item % n + 1 + item / n % (n - 1)) % n)),
        );
        let entry = |[item, i, j]: [usize; 3]| {
            let (matrix, from, to) = &copies[item];
            matrix[(if i == *to { *from } else { i }, j)].re
        };
        let wide = Tensor::from_fn([200, n, n], entry).unwrap();
        let narrow = wide.view().cast::<f32>().unwrap();
        let statuses =
            [Inverse::new().run_with_status(&wide).unwrap().1, Inverse::new().run_with_status(&narrow).unwrap().1];
        assert!(statuses.iter().all(|all| all.as_slice() == [Status::from(Failure::Singular); 200]), "order {n}");
        assert_eq!(determinant(&narrow).unwrap().as_slice(), [0.0; 200]);
    }
}

#[test]
fn complex_division_does_not_square_the_divisor() {
    for scale in [1e-300, 1e300] {
        let x = inverse(&[[c128::new(3.0 * scale, 4.0 * scale)]]).unwrap()[[0, 0]];
        assert!((x.re * scale - 0.12).abs() < 1e-16 && (x.im * scale + 0.16).abs() < 1e-16, "{x:?}");
    }
}

#[test]
fn equal_values_keep_one_order_on_every_instruction_set() {
    for n in 2..=9 {
        let tied =
            Tensor::from_fn([512, n, n], |[item, i, j]| if i == j { (item >> i & 1) as f32 } else { 0.0 }).unwrap();
        let [scalar, best] = [Isa::SCALAR, Isa::best()].map(|isa| {
            let context = Context::serial().with_isa(isa);
            (Eigh::new().context(&context).run(&tied).unwrap(), Svd::new().context(&context).run(&tied).unwrap())
        });
        assert_eq!(scalar, best);
    }
}

/// The exact determinant is known in integers, and the bound is that for a first row that is off by a few ulps.
#[test]
fn a_determinant_of_order_three_is_accurate_however_its_minors_cancel() {
    let mut state = 1_u64;
    let mut below = |bound: u64| {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        ((state >> 33) % bound) as i128 - (bound / 2) as i128
    };
    for case in 0..2000 {
        let [top, middle] = [(); 2].map(|()| [(); 3].map(|()| below(1 << 23)));
        let bottom = middle.map(|entry| entry + below(2 << (case % 22)));
        let minor = |j: usize| middle[(j + 1) % 3] * bottom[(j + 2) % 3] - middle[(j + 2) % 3] * bottom[(j + 1) % 3];
        let terms = [0, 1, 2].map(|j| top[j] * minor(j));
        let (exact, size) =
            (terms.iter().sum::<i128>() as f64, terms.iter().map(|term| term.abs()).sum::<i128>() as f64);
        let of = |rows: [[i128; 3]; 3], scales: [f32; 3]| {
            let matrix = [0, 1, 2].map(|i| rows[i].map(|entry| entry as f32 * scales[i]));
            f64::from(opsmith::linalg::determinant(&matrix).unwrap().as_slice()[0])
        };
        let error = (of([top, middle, bottom], [1.0; 3]) - exact).abs();
        assert!(error <= 3.0 * f64::from(f32::EPSILON) * size || exact.abs() < 1e-5 * size, "case {case}");
        for equal in [[top, top, bottom], [top, middle, top], [top, middle, middle]] {
            assert_eq!(of(equal, [1.0; 3]), 0.0);
        }
        // The minors of this one underflow, and those of the next overflow.
        let diagonal = [[top[0] | 1, 0, 0], [0, 1, 0], [0, 0, 1]];
        for scale in [2.0_f32.powi(-80), 2.0_f32.powi(80)] {
            assert_eq!(of(diagonal, [1.0 / scale, scale, scale]), (top[0] | 1) as f64 * f64::from(scale));
        }
    }
}

/// Rows draw together until plain minors would be all rounding error. The bound is that of a backward stable method.
#[test]
fn a_complex_determinant_of_order_three_is_stable_however_its_minors_cancel() {
    let source = &mut Source { dtype: DType::C64, state: 3 };
    for case in 0..2000 {
        let (common, own) = (source.noise(1, 3), source.noise(3, 3));
        let a = source.rounded(&own.map(|_, j, z| common[(0, j)] + z * 0.5_f64.powi(case % 18 - 2).into()));
        let at = |i: usize, j: usize| a[(i % 3, j % 3)];
        // Products of single-precision numbers are exact in double precision.
        let cofactors = a.map(|i, j, _| at(i + 1, j + 1) * at(i + 2, j + 2) - at(i + 1, j + 2) * at(i + 2, j + 1));
        let wanted = (0..3).fold(c128::from(0.0), |sum, j| sum + a[(0, j)] * cofactors[(0, j)]);
        let allowed = 4.0 * epsilon(DType::C64) * a.norm() * cofactors.norm();
        // The minors of the second underflow, and those of the third overflow.
        for scale in [0, -70, 70].map(|exponent| 2_f64.powi(exponent)) {
            let scaled = a.map(|i, _, z| z * if i == 0 { scale.recip() } else { scale }.into());
            let got = Determinant::op().call().input(stacked(&[scaled], DType::C64)).run().unwrap();
            let error = grids(&got[0])[0].map(|_, _, z| z * scale.recip().into() - wanted).norm();
            assert!(error <= allowed, "case {case}, scale {scale:e}: {}", error / allowed);
        }
    }
}
