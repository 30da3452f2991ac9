//! Users' own bodies as kernels.

use crate::support::*;
use opsmith::body::*;
use opsmith::linalg::{BandedTriangularSolve, Solve, TridiagonalSolve};
use opsmith::{Cpu, ErrorKind};

#[op(name = "a \"cube\" */ #error\n")]
pub fn cube<T: Float>(matrix: Mat<T, N, N>) -> Mat<T, N, N> {
    &matrix * &matrix * &matrix
}

#[op(devices(cpu))]
pub fn reciprocal<T: Float>(x: T) -> Checked<T> {
    require(x.ne(T::zero()), Failure::Singular)?;
    x.recip()
}

#[op]
fn halvings<T: Float>(x: T, #[attr(default = 1.0)] floor: T, #[attr(default = 50)] limit: Limit) -> T {
    let mut x = x;
    repeat(limit, &mut x, |x| x.gt(floor), |x, active| *x = select(active, *x * 0.5, *x));
    x + floor
}

/// Moves a centre toward the valid points, again and again.
#[op]
fn centre<T: Float>(points: Rows<T, N, 2>, valid: Int<T>) -> Vector<T, 2> {
    let mut centre = Vector::<T, Const<2>>::zeros(Const, Const);
    let _ = iterate(30, &mut centre, |centre| {
        let pull = points.fold_first(valid, Mat::zeros(Const, Const), |sum, point| sum + (point - &*centre));
        let step = pull * points.count().to_float().recip();
        *centre = &*centre + &step;
        step.norm_squared().lt(T::from(1e-4))
    });
    centre
}

#[op]
fn mean<T: Float>(points: Rows<T, N, 1>) -> T {
    points.fold(T::zero(), |sum, point| sum + point[0]) / N.get() as f64
}

#[op]
pub fn scaled_sum<T: Float>(#[along(axis)] x: Row<T, N>, #[host] axis: i64, #[attr(default = 1.0)] scale: T) -> T {
    x.reduce(
        (T::zero(), T::zero()),
        move |x| (x * scale, T::one()),
        |a, b| (a.0 + b.0, a.1 + b.1),
        |(sum, count)| sum + count,
    )
}

fn numbers_and_lengths_are_arguments<D: Tested>() {
    if D::is_lacking() || in_child(&[("OPSMITH_CACHE_DIR", "")]).is_some() {
        return;
    }
    let x = filled::<f32>(&[7], |flat| 1e6 * (1.0 + noise(flat)));
    let (on_device, ones) = (x.to(D::FIRST).unwrap(), filled::<f32>(&[2, 3], |_| 1.0).to(D::FIRST).unwrap());
    for value in 1..=100 {
        let op = Halvings::new().floor(value.into()).limit(value % 25);
        assert_same_bits(&op.run(&on_device).unwrap(), &op.run(&x).unwrap());
        let sums = ScaledSum::new().scale(value.into()).run(&ones, 1).unwrap();
        assert_eq!(sums.to(Cpu).unwrap().as_slice(), [3.0 * value as f32 + 3.0; 2]);
    }
    for len in [3, 40, 700] {
        let (points, valid) =
            (filled::<f64>(&[5, len, 2], noise), filled::<i64>(&[5], |item| (len - item * len / 4) as f64));
        let got =
            Centre::new().context(&STRICT).run(points.to(D::FIRST).unwrap(), valid.to(D::FIRST).unwrap()).unwrap();
        assert_same_bits(&got, &centre(&points, &valid).unwrap());
    }
    assert_eq!(["Halvings", "ScaledSum", "Centre"].map(D::compilations), [1; 3]);
}

fn a_length_that_the_body_reads_is_not_reused<D: Tested>() {
    if D::is_lacking() {
        return;
    }
    for len in [3, 1000, 3] {
        let points = filled::<f32>(&[2, len, 1], noise);
        assert_same_bits(
            &Mean::new().context(&STRICT).run(points.to(D::FIRST).unwrap()).unwrap(),
            &mean(&points).unwrap(),
        );
    }
}

fn reductions_take_every_layout<D: Tested>() {
    if D::is_lacking() {
        return;
    }
    for shape in [[1, 40_003, 1], [3, 300, 1], [2, 900, 40], [1, 9000, 3], [70, 5, 1], [4, 0, 2]] {
        // Whole numbers add up exactly in any order.
        let x = filled::<f32>(&shape, |flat| (9.0 * noise(flat)).round());
        assert_same_bits(
            &ScaledSum::new().context(&STRICT).run(x.to(D::FIRST).unwrap(), 1).unwrap(),
            &scaled_sum(&x, 1).unwrap(),
        );
    }
}

#[op]
fn long_sums<T: Float>(rows: Rows<T, N, 1>) -> Vector<T, 1> {
    let sum = rows.sum(Mat::zeros(Const, Const), |row| row);
    sum.map(|x| (1..400).map(|i| x / i as T).sum())
}

#[op]
fn plain_sum<T: Float>(#[along(0)] x: Row<T, N>) -> T {
    x.reduce(T::zero(), |x| x, |a, b| a + b, |sum| sum)
}

fn long_sums_do_not_drift<D: Tested>() {
    if D::is_lacking() {
        return;
    }
    let rows = filled::<f32>(&[3, 5000, 1], noise);
    assert_same_bits(
        &LongSums::new().context(&STRICT).run(rows.to(D::FIRST).unwrap()).unwrap(),
        &long_sums(&rows).unwrap(),
    );

    // Rows that interleave get a thread for each segment.
    let tenths = filled::<f32>(&[250_000, 16], |_| 0.1).to(D::FIRST).unwrap();
    let sums = PlainSum::new().context(&STRICT).run(tenths).unwrap().to(Cpu).unwrap();
    assert!(sums.as_slice().iter().all(|sum| (sum / 25_000.0 - 1.0).abs() < 2e-6), "{sums:?}");
}

fn what_is_too_large_to_trace_goes_through_the_host<D: Tested>() {
    if D::is_lacking() {
        return;
    }
    let (small, large) = (filled::<f32>(&[33, 3, 3], noise), filled::<f32>(&[2, 20, 20], noise));
    assert_same_bits(&Cube::new().context(&STRICT).run(small.to(D::FIRST).unwrap()).unwrap(), &cube(&small).unwrap());
    assert_same_bits(&cube(large.to(D::FIRST).unwrap()).unwrap(), &cube(&large).unwrap());
    assert_eq!(
        Cube::new().context(&STRICT).run(large.to(D::FIRST).unwrap()).unwrap_err().kind(),
        ErrorKind::Unimplemented
    );

    let x = filled::<f64>(&[3], |flat| flat as f64 - 1.0);
    let (got, wanted) = (
        Reciprocal::new().run_with_status(x.to(D::FIRST).unwrap()).unwrap(),
        Reciprocal::new().run_with_status(&x).unwrap(),
    );
    assert_same_bits(&got.0, &wanted.0);
    assert_eq!(got.1.to(Cpu).unwrap(), wanted.1);
    assert_eq!(reciprocal(x.to(D::FIRST).unwrap()).unwrap_err(), reciprocal(&x).unwrap_err());
}

fn many_columns_and_long_bands_stay_on_the_device<D: Tested>() {
    if D::is_lacking() {
        return;
    }
    let (matrix, rhs) = (filled::<f32>(&[2, 3, 3], noise), filled::<f32>(&[2, 3, 300], noise));
    let op = Solve::new().context(&STRICT);
    assert_same_bits(
        &op.run(matrix.to(D::FIRST).unwrap(), rhs.to(D::FIRST).unwrap()).unwrap(),
        &op.run(&matrix, &rhs).unwrap(),
    );

    let (bands, rhs) = (
        filled::<f64>(&[3, 20_000], |flat| noise(flat) + 4.0 * f64::from(flat < 20_000)),
        filled::<f64>(&[20_000, 2], noise),
    );
    let (device_bands, device_rhs) = (bands.to(D::FIRST).unwrap(), rhs.to(D::FIRST).unwrap());
    let op = BandedTriangularSolve::new().context(&STRICT);
    assert_same_bits(&op.run(&device_bands, &device_rhs).unwrap(), &op.run(&bands, &rhs).unwrap());
    let (op, order) = (TridiagonalSolve::new().context(&STRICT), |flat| (flat + 40_000) % 60_000);
    let bands = filled::<f64>(&[3, 20_000], |flat| bands.as_slice()[order(flat)]);
    assert_same_bits(&op.run(bands.to(D::FIRST).unwrap(), &device_rhs).unwrap(), &op.run(&bands, &rhs).unwrap());
}

tests! {
    ;
    numbers_and_lengths_are_arguments
    a_length_that_the_body_reads_is_not_reused
    reductions_take_every_layout
    long_sums_do_not_drift
    what_is_too_large_to_trace_goes_through_the_host
    many_columns_and_long_bands_stay_on_the_device
}
