//! Matrix products against their definition.

use std::fmt::Debug;

use faer::{Mat, MatRef, Par};
use opsmith_dense::{Product, Scratch};

use crate::matrices::{Random, real_matrix};
use crate::support::*;

test_dtypes!(floats_match_the_definition, zero_times_infinity_is_nan, broadcast_operands_work);

const SHAPES: [[usize; 3]; 23] = [
    [4, 1, 8],
    [9, 9, 9],
    [13, 6, 17],
    [7, 20, 44],
    [1, 1, 1],
    [3, 0, 4],
    [5, 7, 3],
    [40, 1, 33],
    [1, 70, 50],
    [50, 70, 1],
    [1, 300, 1],
    [33, 35, 37],
    [101, 260, 19],
    [18, 90, 530],
    [261, 5, 150],
    [1, 401, 340],
    [340, 401, 1],
    [30, 200, 25],
    [300, 3, 3],
    [4, 4, 300],
    [6, 4111, 1],
    [1, 8999, 1],
    [1, 7, 35],
];

/// Every layout of `x`, of `y` and of the output.
fn layout_triples() -> impl Iterator<Item = [Layout; 3]> + Clone {
    (0..64).map(|i| [i % 4, i / 4 % 4, i / 16].map(|i| LAYOUTS[i]))
}

fn floats_match_the_definition<T: Number>() {
    let (mut random, mut scratch) = (Random(9), Scratch::default());
    for [m, k, n] in SHAPES {
        let (x, y) = (random.matrix::<T>(m, k), random.matrix::<T>(k, n));
        let expected = Mat::from_fn(m, n, |i, j| (0..k).map(|l| x[(i, l)] * y[(l, j)]).sum::<c128>());
        for layouts in layout_triples() {
            let [adj_x, adj_y, threaded] = [(); 3].map(|()| random.bits() >> 63 == 1);
            let [of_x, of_y, of_out] = layouts.map(|layout| Caller::new(layout, Par::Seq));
            let (a, b) = (of_x.input::<T>(&adjoint_if(adj_x, &x)), of_y.input(&adjoint_if(adj_y, &y)));
            let (mut out, par) = (of_out.output(m, n), if threaded { Par::rayon(3) } else { Par::Seq });
            T::matmul(&mut scratch, par, a.view(), adj_x, b.view(), adj_y, out.view_mut()).unwrap();
            assert_close::<T>(&out.wide(), &expected, 0, norm(&x) * norm(&y), &format!("{m}x{k}x{n} {layouts:?}"));
        }
    }
}

fn zero_times_infinity_is_nan<T: Number>() {
    let mut caller = Caller::usual();
    for [m, k, n] in SHAPES.into_iter().filter(|shape| shape[1] > 0) {
        for (left, right) in [(0.0, f64::INFINITY), (f64::INFINITY, 0.0)] {
            let (x, y) =
                (caller.input::<T>(&real_matrix(m, k, |_, _| left)), caller.input(&real_matrix(k, n, |_, _| right)));
            let mut out = caller.input(&real_matrix(m, n, |_, _| 0.0));
            T::matmul(&mut caller.scratch, Par::Seq, x.view(), false, y.view(), false, out.view_mut()).unwrap();
            assert!(elements(&out.wide()).all(|x| x.is_nan()));
        }
    }
}

fn broadcast_operands_work<T: Number>() {
    let (mut caller, two) = (Caller::usual(), T::narrow(2.0.into()));
    for [m, k, n] in SHAPES {
        let (x, y) = (MatRef::from_repeated_ref(&two, m, k), MatRef::from_repeated_ref(&two, k, n));
        let mut out = caller.output(m, n);
        T::matmul(&mut caller.scratch, Par::Seq, x, false, y, false, out.view_mut()).unwrap();
        assert!(out.wide() == real_matrix(m, n, |_, _| 4.0 * k as f64));
    }
}

/// Every height of a tile, and every width of its registers, on this processor.
fn small_products_are_running_sums<T: Number + PartialEq>(fused: fn(T, T, T) -> T) {
    let (mut random, mut caller) = (Random(11), Caller::usual());
    for (m, n) in (4..=21).flat_map(|m| (8..=52).map(move |n| (m, n))) {
        let [x, y] = [(m, 6), (6, n)].map(|(rows, cols)| caller.input::<T>(&random.matrix::<T>(rows, cols)));
        let (x, y, mut out) = (x.view(), y.view(), caller.output(m, n));
        T::matmul(&mut caller.scratch, Par::Seq, x, false, y, false, out.view_mut()).unwrap();
        let sum = |i, j| (0..6).fold(T::narrow(c128::ZERO), |sum, k| fused(x[(i, k)], y[(k, j)], sum));
        assert!(out.view() == Mat::from_fn(m, n, sum).as_ref(), "{m}x6x{n}");
    }
}

/// Long enough for several bands and threads, either way round.
fn thin_products_are_running_sums<T: Number + PartialEq>(fused: fn(T, T, T) -> T) {
    let (mut random, mut layouts) = (Random(12), layout_triples().cycle().step_by(7));
    let shapes = (1..=8).flat_map(|k| (1..=8).map(move |n| (if k == n { 9000 } else { 257 + 40 * k }, k, n)));
    for (m, k, n) in shapes.flat_map(|(m, k, n)| [(m, k, n), (n, k, m)]) {
        let [of_x, of_y, mut caller] = layouts.next().unwrap().map(|layout| Caller::new(layout, Par::rayon(3)));
        let (x, y) = (of_x.input::<T>(&random.matrix::<T>(m, k)), of_y.input::<T>(&random.matrix::<T>(k, n)));
        let (x, y, mut out) = (x.view(), y.view(), caller.output(m, n));
        T::matmul(&mut caller.scratch, caller.par, x, false, y, false, out.view_mut()).unwrap();
        let sum = |i, j| (0..k).fold(T::narrow(c128::ZERO), |sum, k| fused(x[(i, k)], y[(k, j)], sum));
        assert!(out.view() == Mat::from_fn(m, n, sum).as_ref(), "{m}x{k}x{n}");
    }
}

#[test]
fn small_real_products_have_the_bits_of_lanes() {
    if matches!(pulp::Arch::new(), pulp::Arch::Scalar) {
        return eprintln!("skipped: tiles of registers, as this processor has no vectors");
    }
    small_products_are_running_sums(f32::mul_add);
    small_products_are_running_sums(f64::mul_add);
    thin_products_are_running_sums(f32::mul_add);
    thin_products_are_running_sums(f64::mul_add);
}

fn integers_wrap<T: Product + PartialEq + Debug>(truncate: fn(u64) -> T) {
    let (mut random, mut scratch) = (Random(10), Scratch::default());
    for [m, k, n] in SHAPES {
        let [x, y] =
            [(m, k), (k, n)].map(|(rows, cols)| Mat::from_fn(rows, cols, |_, _| random.bits().rotate_left(20)));
        let sum = |i, j| (0..k).map(|l| x[(i, l)].wrapping_mul(y[(l, j)])).fold(0, u64::wrapping_add);
        let expected = Mat::from_fn(m, n, |i, j| truncate(sum(i, j)));
        for [of_x, of_y, of_out] in layout_triples() {
            let [adj_x, adj_y, threaded] = [(); 3].map(|()| random.bits() >> 63 == 1);
            let store = |layout, adjoint, a: MatRef<u64>| {
                let a = if adjoint { a.transpose() } else { a };
                Stored::from_fn(layout, a.nrows(), a.ncols(), truncate(7), |i, j| truncate(a[(i, j)]))
            };
            let (a, b) = (store(of_x, adj_x, x.as_ref()), store(of_y, adj_y, y.as_ref()));
            let (mut out, par) =
                (Stored::filled(of_out, m, n, truncate(7)), if threaded { Par::rayon(3) } else { Par::Seq });
            T::matmul(&mut scratch, par, a.view(), adj_x, b.view(), adj_y, out.view_mut()).unwrap();
            assert!(out.view() == expected.as_ref(), "{m}x{k}x{n} {of_x:?} {of_y:?} {of_out:?}");
        }
    }
}

#[test]
fn i32_wraps() {
    integers_wrap(|bits| bits as i32);
}

#[test]
fn i64_wraps() {
    integers_wrap(|bits| bits as i64);
}
