//! Calls that take a quicker way give what the usual one gives.

use opsmith::conformance::structured::{Family, Structured};
use opsmith::dtype::{DType, Element, Float, c64};
use opsmith::linalg::*;
use opsmith::registry::Call;
use opsmith::{Context, Failure, Isa, Tensor, arg_max, arg_min};

fn noise<T: Element>(shape: &[usize], seed: usize) -> Tensor<T> {
    let values = (seed..).take(shape.iter().product()).map(|at| (at as f64).powi(2).sin());
    Tensor::from_vec(values.collect(), shape).unwrap().view().cast().unwrap()
}

fn products_have_the_bits_of_scalar_lanes<T: Float + opsmith::dtype::Ring>() {
    let scalars = Context::new().with_isa(Isa::SCALAR);
    let batches: [(&[usize], &[usize]); 5] = [(&[], &[]), (&[37], &[37]), (&[37], &[]), (&[], &[37]), (&[3, 1], &[5])];
    // Every way to cover rows with tiles, and columns with registers.
    let swept = (1..=19).flat_map(|m| (1..=42).map(move |n| [m, 1 + (m + 3 * n) % 10, n]));
    for [m, k, n] in swept.chain([[8, 8, 8], [4, 30, 17], [13, 7, 6], [9, 1, 8], [3, 4, 700], [8, 8, 257]]) {
        for (left, right) in batches {
            let (x, y) = (noise::<T>(&[left, &[m, k]].concat(), 1), noise::<T>(&[right, &[k, n]].concat(), 5000));
            let wanted = Matmul::new().context(&scalars).run(&x, &y).unwrap();
            assert_eq!(matmul(&x, &y).unwrap(), wanted, "{left:?} x {right:?} of {m} x {k} x {n}");
        }
    }
}

fn narrow_products_have_the_same_bits_in_any_layout<T: Float + opsmith::dtype::Ring>() {
    for (m, k, n) in [24, 25, 33, 200, 257].into_iter().flat_map(|m| (2..=8).map(move |n| (m, 10 - n, n))) {
        let (turned, y) = (noise::<T>(&[k, m], 1), noise::<T>(&[k, n], 5000));
        let x = turned.view().transpose();
        assert_eq!(matmul(x, &y).unwrap(), matmul(x.cast::<T>().unwrap(), &y).unwrap(), "{m} x {k} x {n}");
    }
}

#[test]
fn a_transposed_factor_changes_no_narrow_product() {
    narrow_products_have_the_same_bits_in_any_layout::<f32>();
    narrow_products_have_the_same_bits_in_any_layout::<f64>();
}

#[test]
fn products_in_stacks_and_wide_ones_have_the_bits_of_lanes() {
    products_have_the_bits_of_scalar_lanes::<f32>();
    products_have_the_bits_of_scalar_lanes::<f64>();
}

#[test]
fn lu_in_either_order_of_work_has_the_same_bits_and_statuses() {
    let bits = |call: Call<'_>| {
        let (outputs, statuses) = call.run_with_status().unwrap();
        // Text shows the sign of a zero, and has one NaN.
        Vec::from_iter(outputs.iter().chain([&statuses]).map(|output| {
            format!("{:?}", Tensor::<f64>::try_from(output.view().cast(DType::F64).unwrap()).unwrap().as_slice())
        }))
    };
    for n in (1..=12).chain([17, 18, 29]) {
        let (mut source, mut entries) = (Structured::new(DType::F32, n as u64), Vec::new());
        for &family in Family::ALL.iter().cycle().take(5 * Family::ALL.len()) {
            entries.extend(source.draw(family, n, n).iter().map(|entry| entry.re as f32));
        }
        let count = entries.len() / (n * n);
        let (a, sides) =
            (Tensor::from_vec(entries, [count, n, n]).unwrap(), [1, 3].map(|k| noise::<f32>(&[count, n, k], 9)));
        let [wide, scalar] = [Context::new(), Context::new().with_isa(Isa::SCALAR)].map(|context| {
            let of_one =
                [Lu::op(), Determinant::op(), LogDeterminant::op(), Inverse::op()].map(|op| op.call().input(&a));
            let solves = sides.iter().map(|rhs| Solve::op().call().input(&a).input(rhs));
            Vec::from_iter(of_one.into_iter().chain(solves).map(|call| bits(call.context(&context))))
        });
        assert!(wide == scalar, "order {n}");
    }
}

#[test]
fn a_determinant_of_order_2_survives_cancellation_and_the_ends_of_the_range() {
    let (near, huge) = (1.0 + 2.0_f32.powi(-16), 2.0_f32.powi(70));
    let matrices = [
        [[near, 1.0], [1.0, near]],
        [[0.1, 0.3], [0.2, 0.6]],
        [[huge, huge], [huge, huge * near]],
        [[1.0 / huge, 0.0], [5.0, 1.0 / huge]],
    ];
    let wanted = [2.0_f32.powi(-15) + 2.0_f32.powi(-32), 0.0, 2.0_f32.powi(124), 1.0 / huge / huge];
    assert_eq!(determinant(&matrices).unwrap().as_slice(), wanted);
}

#[test]
fn a_lone_long_system_has_the_bits_of_one_in_a_batch() {
    let n = 300_000;
    let (diagonals, rhs) = (noise::<f64>(&[2, 3, n], 1), noise::<f64>(&[2, n, 1], 7));
    let (diagonals, rhs) = (diagonals.view().slice(2, .., -1).unwrap(), rhs.view());
    let lone = tridiagonal_solve(diagonals.slice(0, ..1, 1).unwrap(), rhs.slice(0, ..1, 1).unwrap()).unwrap();
    assert_eq!(lone.as_slice(), &tridiagonal_solve(diagonals, rhs).unwrap().as_slice()[..n]);
}

#[test]
fn r_is_the_same_without_q() {
    for shape in [[5, 3, 3], [5, 9, 4], [1, 4, 9], [2, 400, 30], [1, 30, 400]] {
        let a = noise::<c64>(&shape, 3);
        let (q, r) = Qr::new().compute_q(false).run(&a).unwrap();
        assert!(q.as_slice().is_empty());
        assert_eq!(r, qr(&a).unwrap().1);
    }
}

#[test]
fn a_unit_diagonal_is_not_read_unless_all_must_be_finite() {
    for (n, columns, lower) in [(3, 2, true), (7, 40, false), (200, 1, true), (200, 1, false), (130, 5, true)] {
        let with_diagonal = |diagonal: f64| {
            Tensor::from_fn([n, n], |[i, j]| if i == j { diagonal } else { ((i * n + j) as f64).sin() / n as f64 })
                .unwrap()
        };
        let (op, mut rhs) = (TriangularSolve::new().lower(lower), noise::<f64>(&[n, columns], 1));
        let (got, wanted) =
            (op.unit_diagonal(true).run(with_diagonal(f64::NAN), &rhs), op.run(with_diagonal(1.0), &rhs));
        assert_eq!(got.unwrap(), wanted.unwrap());

        let cause = |a: Tensor<f64, _>, rhs: &Tensor<f64>| op.check_finite(true).run(a, rhs).err()?.failure();
        let mut unread = with_diagonal(1.0);
        unread.as_mut_slice()[if lower { n - 1 } else { n * (n - 1) }] = f64::INFINITY;
        assert_eq!((cause(with_diagonal(1.0), &rhs), cause(unread, &rhs)), (None, Some(Failure::NotFinite)));
        rhs.as_mut_slice()[n * columns - 1] = f64::NAN;
        assert_eq!(cause(with_diagonal(1.0), &rhs), Some(Failure::NotFinite));
        assert_eq!(cause(with_diagonal(0.0), &rhs), Some(Failure::Singular));
    }
}

#[test]
fn a_search_that_stops_at_the_best_possible_finds_the_first() {
    for first in [0, 1023, 1024, 5000, 9999] {
        let flags = Vec::from_iter((0..10_000).map(|at| at >= first));
        let (flipped, levels): (Vec<_>, Vec<_>) = flags.iter().map(|&flag| (!flag, 254 + u8::from(flag))).unzip();
        let found = [arg_max(&flags, 0), arg_min(&flipped, 0), arg_max(&levels, 0)];
        assert_eq!(found.map(|position| position.unwrap().as_slice()[0]), [first; 3]);
    }
}
