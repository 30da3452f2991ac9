//! The faults in faer and nalgebra that parts of this crate avoid. When a test here fails, its fault has been mended,
//! and the part that its comment names can be weighed again.

use faer::dyn_stack::{MemBuffer, MemStack, StackReq};
use faer::linalg::qr::no_pivoting::factor::qr_in_place;
use faer::linalg::{matmul::matmul, temp_mat_scratch, triangular_solve::solve_lower_triangular_in_place};
use faer::{Accum, Mat, MatRef, Par, mat};
use nalgebra::Matrix3;
use nalgebra::linalg::balancing::balance_parlett_reinsch;
use opsmith_dense::{Dense, Scratch, Triangular};

fn faer_product(x: MatRef<f64>, y: MatRef<f64>, par: Par) -> Mat<f64> {
    let mut out = Mat::zeros(x.nrows(), y.ncols());
    matmul(&mut out, Accum::Replace, x, y, 1.0, par);
    out
}

/// `qr`. The second column has a remainder of about 1000 ε of its length.
#[test]
fn faer_takes_nearly_equal_columns_for_dependent() {
    let sign = |i: usize| if i.is_multiple_of(2) { 1.0 } else { -1.0 };
    let mut a = Mat::from_fn(1000, 2, |i, j| 1.0 + j as f64 * sign(i) * 1000.0 * f64::EPSILON);
    let (mut q, mut r) = (Mat::zeros(1000, 2), Mat::zeros(2, 2));
    f64::qr(&mut Scratch::default(), Par::Seq, a.as_ref(), Some(q.as_mut()), r.as_mut()).unwrap();
    assert!(((r[(1, 1)] / r[(0, 0)]).abs() / f64::EPSILON - 1000.0).abs() < 10.0);

    let (mut factors, mut memory) = (Mat::zeros(1, 2), MemBuffer::new(StackReq::new::<f64>(1024)));
    let info = qr_in_place(a.as_mut(), factors.as_mut(), Par::Seq, MemStack::new(&mut memory), Default::default());
    assert_eq!(info.rank, 1);
}

/// `triangular::substitute`.
#[test]
fn faer_overflows_in_the_reciprocal_of_a_pivot() {
    let (mut a, mut x) = (mat![[f64::MIN_POSITIVE / 64.0]], mat![[0.0]]);
    f64::triangular_solve(
        &mut Scratch::default(),
        Par::Seq,
        a.as_ref(),
        a.as_ref(),
        Triangular { lower: true, ..Triangular::default() },
        x.as_mut(),
    )
    .unwrap();
    assert_eq!(x[(0, 0)], 1.0);
    solve_lower_triangular_in_place(a.clone().as_ref(), a.as_mut(), Par::Seq);
    assert_eq!(a[(0, 0)], f64::INFINITY);
}

/// `product::inner_products`.
#[test]
fn faer_drifts_in_long_sums() {
    const LEN: usize = 1 << 20;
    let (ones, tenths, mut mean) = (Mat::full(LEN, 1, 1.0), Mat::full(LEN, 1, 0.1), mat![[0.0]]);
    let roundings = |mean: f64| (mean / 0.1 - 1.0).abs() / f64::EPSILON;
    f64::normal_equations(&mut Scratch::default(), Par::Seq, ones.as_ref(), tenths.as_ref(), 0.0, mean.as_mut())
        .unwrap();
    assert!(roundings(mean[(0, 0)]) < 20.0);
    assert!(roundings(faer_product(ones.transpose(), tenths.as_ref(), Par::Seq)[(0, 0)] / LEN as f64) > 200.0);
}

/// `copy::by_rows`.
#[test]
fn faer_sums_a_product_with_a_vector_in_the_order_of_the_layout() {
    let a = Mat::from_fn(100, 100, |i, j| ((i + j) as f64).sin());
    let [by_columns, by_rows] = [a.as_ref(), a.transpose()].map(|same| faer_product(same, a.subcols(0, 1), Par::Seq));
    assert!(by_columns != by_rows);
}

/// `threads::lend_to_faer`.
#[test]
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
#[expect(unsafe_code)]
fn faer_flushes_subnormals_if_its_threads_do() {
    use opsmith_float_mode::{DefaultMode, register};

    const FLUSH: register::Word = if cfg!(target_arch = "x86_64") { 0x8040 } else { 1 << 24 };
    let (small, tiny) = (Mat::full(200, 200, 1e-10), Mat::full(200, 200, 1e-305));
    let flushes = || {
        // SAFETY: no reserved bit is set, and the thread computes only the product below.
        unsafe { register::write(register::DEFAULT | FLUSH) };
        // An emulator may ignore the mode.
        !DefaultMode::holds()
    };
    let pool = rayon::ThreadPoolBuilder::new().num_threads(2).build().unwrap();
    if pool.broadcast(|_| flushes()).contains(&false) {
        return eprintln!("skipped: faer's floating-point mode, as this processor keeps subnormals");
    }
    assert_eq!(pool.install(|| faer_product(small.as_ref(), tiny.as_ref(), Par::rayon(2)))[(0, 0)], 0.0);
}

/// `pool`, with which `an_impossible_size_is_a_fault`.
#[test]
#[should_panic = "unwrap"]
fn faer_panics_when_the_size_of_its_scratch_overflows() {
    temp_mat_scratch::<f64>(usize::MAX / 16, 32);
}

/// `schur::balance` and `schur::hessenberg`. The squares of these entries underflow.
#[test]
fn nalgebra_neither_balances_nor_reduces_a_tiny_matrix() {
    let uneven = Matrix3::new(1.0, 1e9, 1e9, 1e-9, 2.0, 1.0, 1e-9, 1.0, 3.0);
    let is_balanced = |mut a: Matrix3<f64>| balance_parlett_reinsch(&mut a).iter().any(|&factor| factor != 1.0);
    assert!(is_balanced(uneven) && !is_balanced(uneven * 1e-200));

    let error = |a: Matrix3<f64>| {
        let (q, h) = a.hessenberg().unpack();
        (q * h * q.transpose() - a).amax() / a.amax()
    };
    let even = Matrix3::new(1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0, 10.0);
    assert!(error(even) < 1e-14 && error(even * 1e-200) > 0.1);
}
