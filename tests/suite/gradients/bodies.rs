//! The derivatives of users' ops, which come from their bodies alone.

use super::{assert_close, assert_twice_differentiable, moved, random, tensor};
use opsmith::body::*;
use opsmith::dtype::DType;
use opsmith::law::Grid;
use opsmith::{ErrorKind, Tensor, conformance};

#[op(interpreted, outputs(powers, angles, others))]
fn elementary<T: Float>(x: T, y: T, #[attr(default = 0.5)] weight: T) -> (T, T, T) {
    let (positive, (sin, cos)) = (x * x + 0.5, y.sin_cos());
    let powers =
        positive.ln() + positive.powf(y) + x.exp() * y.exp_m1() + positive.ln_1p() * positive.sqrt() + y.powi(3);
    let angles =
        sin * x.tanh() + cos * x.atan2(y) + (sin * 0.9).asin() + (cos * 0.9).acos() + x.atan() + (y * 0.5).tan();
    (
        powers * weight,
        angles,
        x.hypot(y) + x.floor() * y + y.round() + x.abs().copysign(y) + x.max(y) / positive + x.trunc(),
    )
}

#[op(interpreted, outputs(solved, values, numbers), check = is_small(N))]
fn factorised<T: Field>(
    #[sample(heavy)] a: Mat<T, N, N>,
    b: Mat<T, N, 2>,
) -> Checked<(Mat<T, N, 2>, Vector<Real<T>, N>, T)> {
    let (gram, qr, svd) = (a.adjoint() * &a, apart::<T, _>(|| a.clone().qr()), apart::<T, _>(|| a.clone().svd())?);
    let solved = apart::<T, _>(|| a.clone().lu())?.solve(b.clone())
        + apart::<T, _>(|| qr.solve(b.clone()))?
        + apart::<T, _>(|| gram.clone().cholesky())?.solve(b.clone())
        + apart::<T, _>(|| svd.solve(b.clone()))
        + apart::<T, _>(|| gram.clone().eigh())?.solve(b.clone())?;
    let mapped = apart::<T, _>(|| a.clone().pseudo_inverse((-1.0).into()))?
        + apart::<T, _>(|| (&a * 0.2).exp())?
        + apart::<T, _>(|| qr.q(N) * 2.0 + qr.r(N));
    let functions = apart::<T, _>(|| gram.clone().hermitian_powf(b[(0, 0)].re()))?
        + apart::<T, _>(|| a.clone().polar())?.u
        + apart::<T, _>(|| gram.clone().hermitian_ln())?;
    let values = apart::<T, _>(|| gram.clone().eigh_with(false))?.0
        + apart::<T, _>(|| a.clone().svd_with(None::<(N, N)>))?.0.segment(0, N);
    let numbers = apart::<T, _>(|| a.clone().determinant())
        + T::from_real(apart::<T, _>(|| a.clone().log_determinant()).1 + b.norm() + b[(1, 1)].abs());
    (solved + (mapped + functions) * b, values, numbers)
}

/// Inlined into one function, so many factorisations take minutes to compile.
#[lanewise]
fn apart<T: Field, R>(work: impl FnOnce() -> R) -> R {
    let mut result = None;
    T::Real::outlined(|| result = Some(work()));
    result.expect("it was called")
}

fn is_small(order: usize) -> opsmith::Result<()> {
    if (2..=3).contains(&order) { Ok(()) } else { Err(opsmith::Error::invalid("the order must be 2 or 3")) }
}

fn heavy(random: Grid) -> Grid {
    random.map(|i, j, entry| entry * 0.2.into() + (f64::from(i == j) * (1.5 + i as f64)).into())
}

/// The geometric median by Weiszfeld's iteration, and each point's running distance from it.
#[op(interpreted, outputs(median, smoothed))]
fn median<T: Float>(
    points: Rows<T, N, 2>,
    mut centre: Vector<T, 2>,
    #[attr(default = 3)] steps: Limit,
) -> (Vector<T, 2>, Rows<T, N, 1>) {
    iterate(steps, &mut centre, |centre| {
        let (sum, weight) = points.fold((centre.clone(), T::one()), |(sum, weight), point| {
            let own = ((&point - &*centre).norm_squared() + 1.0).sqrt().recip();
            (sum + point * own, weight + own)
        });
        let before = std::mem::replace(centre, sum / weight);
        (before - &*centre).norm().lt(1e-2)
    });
    let distances = points.scan(&mut T::zero(), Const::<1>, |so_far: &mut T, point| {
        *so_far = *so_far * 0.5 + (point - &centre).norm();
        Vector::<T, 1>::new([*so_far])
    });
    let smoothed = distances.scan_back(&mut T::one(), Const::<1>, |later: &mut T, own| {
        *later = (*later * own[0]).tanh();
        Vector::new([*later])
    });
    (centre, smoothed)
}

#[op]
fn softened<T: Float>(#[along(axis)] x: Row<T, N>, #[host] axis: i64, #[host] scale: T) -> T {
    x.reduce(
        (T::zero(), T::zero()),
        |x| ((x * scale).sin(), x * x),
        |a, b| (a.0 + b.0, a.1.max(b.1)),
        |(sum, most)| sum * most,
    )
}

#[op]
fn shuffled<T: Float>(x: Row<T, 3>) -> Row<T, 4> {
    x.gather([2, 0, 2, 2])
}

#[test]
fn the_vocabulary_conforms() {
    for op in [Elementary::op(), Factorised::op(), Median::op(), Softened::op(), Shuffled::op()] {
        conformance::check(op).unwrap();
    }
}

#[test]
fn the_vocabulary_has_second_derivatives() {
    let real = |shape: &[usize], seed| random(DType::F64, shape, seed);
    assert_twice_differentiable(
        Elementary::op(),
        &[],
        &[real(&[9], 1), real(&[9], 2)],
        &[real(&[9], 3), real(&[9], 4)],
    );
    let (inputs, tangents) = ([real(&[3, 5, 2], 1), real(&[2], 2)], [real(&[3, 5, 2], 3), real(&[2], 4)]);
    assert_twice_differentiable(Median::op(), &[], &inputs, &tangents);
    for dtype in [DType::F64, DType::C128] {
        let diagonal = tensor(dtype, &[3, 3], |at| (f64::from(at % 4 == 0) * (1.5 + at as f64 / 4.0)).into());
        let inputs = [moved(&diagonal, 0.3, &random(dtype, &[3, 3], 1)), random(dtype, &[3, 2], 2)];
        assert_twice_differentiable(
            Factorised::op(),
            &[],
            &inputs,
            &[random(dtype, &[3, 3], 3), random(dtype, &[3, 2], 4)],
        );
    }
}

/// Multiplies by `factor` until the product passes 2.
#[op]
fn compounded<T: Float>(factor: T, #[attr(default = 100_000)] limit: Limit) -> T {
    let mut product = T::one();
    iterate(limit, &mut product, |product| {
        *product *= factor;
        product.gt(2.0)
    });
    product
}

#[test]
fn each_item_is_differentiated_through_its_own_steps() {
    let factors = Vec::from_iter(
        [1, 2, 15, 16, 17, 255, 256, 257, 300, 1000].map(|steps| 2.0_f64.powf(1.0 / (f64::from(steps) - 0.5))),
    );
    let slope = |factor: &f64| {
        let steps = (2.0_f64.ln() / factor.ln()).ceil();
        steps * factor.powf(steps - 1.0)
    };
    let (wanted, ones) = (Vec::from_iter(factors.iter().map(slope)), vec![1.0; factors.len()]);
    assert_close(Compounded::new().pull_back(&factors, &ones).unwrap().as_slice(), &wanted, 1e-11);
    assert_close(Compounded::new().push_forward(&factors, &ones).unwrap().as_slice(), &wanted, 1e-11);
    assert_close(Compounded::new().limit(3).pull_back(&[1.1], &[1.0]).unwrap().as_slice(), &[3.0 * 1.1 * 1.1], 1e-14);
}

/// The exponential of SE(3): a rotation, and a translation.
#[op(interpreted, outputs(rotation, translation))]
fn twist<T: Float>(w: Vector<T, 3>, v: Vector<T, 3>) -> (Mat<T, 3, 3>, Vector<T, 3>) {
    let (square, zero) = (w.norm_squared(), T::zero());
    let (t, series) = (square.sqrt(), (1.0 - square / 6.0, 0.5 - square / 24.0, T::from(1.0 / 6.0)));
    let (a, b, c) =
        select(square.lt(1e-8), series, (t.sin() / t, (1.0 - t.cos()) / square, (t - t.sin()) / (t * square)));
    let (k, one) = (
        Mat::from_rows([[zero, -w[2], w[1]], [w[2], zero, -w[0]], [-w[1], w[0], zero]]),
        Mat::identity(Const::<3>, Const::<3>),
    );
    (&one + &k * a + &k * &k * b, (one + &k * b + &k * &k * c) * v)
}

#[test]
fn an_unselected_branch_leaks_no_nan() {
    let (w, v, cotangent) = ([0.0; 3], [1.0, 2.0, 3.0], [[0.0, 1.0, 2.0], [4.0, 0.0, 8.0], [16.0, 32.0, 0.0]]);
    let (by_w, by_v) = Twist::new().pull_back((&w, &v), (&cotangent, &[1.0, 0.0, 0.0])).unwrap();
    assert_eq!((by_w.as_slice(), by_v.as_slice()), (&[24.0, -14.0 + 1.5, 3.0 - 1.0][..], &[1.0, 0.0, 0.0][..]));
    let (zeros, real) = (tensor(DType::F64, &[3], |_| 0.0.into()), |seed| random(DType::F64, &[3], seed));
    assert_twice_differentiable(Twist::op(), &[], &[zeros, real(1)], &[real(2), real(3)]);
}

/// Each result comes through a loop that makes NaN, and does not use it.
#[op(interpreted, outputs(best, watched, product))]
fn spoilt<T: Float>(x: T, rows: Rows<T, N, 1>, count: Int<T>) -> (T, T, T) {
    let mut best = x;
    iterate_best(6, 0.0, &mut best, |state| {
        *state = (*state - 1.0).sqrt();
        *state
    });
    let (mut watched, ratio) = ((x, T::zero()), (x * 0.0).recip());
    iterate(3, &mut watched, |(state, residual)| {
        (*state, *residual) = (*state * 0.5, (*state * 0.0).sqrt());
        false.into()
    });
    let unselected = rows.fold(x, |state, _| state * ratio);
    (
        best,
        select(x.gt(0.0), watched.0, unselected),
        rows.fold_first(count, T::one(), |product, row| product * row[0] * x),
    )
}

#[test]
fn nor_does_a_step_that_was_not_kept() {
    let (op, rows) = (Spoilt::new(), [[3.0], [5.0], [f64::NAN]]);
    let (by_x, by_rows) = op.pull_back((&1.25, &rows, &2_i64), (&1.0, &1.0, &1.0)).unwrap();
    assert_close(by_x.as_slice(), &[1.0 + 0.125 + 2.0 * 15.0 * 1.25], 1e-15);
    assert_close(by_rows.as_slice(), &[5.0 * 1.5625, 3.0 * 1.5625, 0.0], 1e-15);
}

#[op(interpreted)]
fn weighted<T: Float>(weight: T, rows: Rows<T, N, 1>) -> Vector<T, 1> {
    rows.sum(Vector::new([0.0]), |row| row * weight)
}

#[test]
fn a_gradient_over_a_million_rows_does_not_drift() {
    let rows = Tensor::from_vec(vec![0.1_f32; 1_000_000], [1_000_000, 1]).unwrap();
    let (by_weight, by_rows) = Weighted::new().pull_back((&2.0_f32, &rows), &[1.0_f32]).unwrap();
    assert!((by_weight.as_slice()[0] - 1e5).abs() < 0.02 && by_rows.as_slice().iter().all(|&slope| slope == 2.0));
}

/// The root of `x³ + x = y`. With `wrong`, its rule has a mistake.
#[op]
fn cubic<T: Float>(y: T, scale: T, #[attr(default = false)] wrong: bool) -> T {
    with_derivative(
        y,
        |y| solve_cubic(y) * scale,
        |_, &x, dy| dy * scale / (3.0 * (x / scale).powi(2) + if wrong { 2.0 } else { 1.0 }),
    )
}

#[lanewise]
fn solve_cubic<T: Float>(y: T) -> T {
    let (mut low, mut high) = (-y.abs() - 1.0, y.abs() + 1.0);
    for _ in 0..60 {
        let middle = (low + high) * 0.5;
        (low, high) = select((middle.powi(3) + middle).lt(y), (middle, high), (low, middle));
    }
    low
}

#[test]
fn a_rule_takes_the_place_of_the_steps_and_a_wrong_one_is_caught() {
    let (by_y, by_scale) = Cubic::new().pull_back((&10.0, &3.0), &1.0).unwrap();
    assert_close(&[by_y.as_slice()[0], by_scale.as_slice()[0]], &[3.0 / 13.0, 2.0], 1e-14);
    let real = |seed| random(DType::F64, &[4], seed);
    super::assert_differentiable(Cubic::op(), &[], &[real(1), real(2)], &[real(3), real(4)]);
    let twice = Cubic::op().pull_back().unwrap().pull_back().unwrap();
    let refusal = (0..5).fold(twice.call(), |call, seed| call.input(real(seed))).run().unwrap_err().to_string();
    assert!(refusal.contains("a `with_derivative` whose value captures what varies has no derivative"), "{refusal}");
    let report = conformance::check(Cubic::op()).unwrap_err().to_string();
    assert!(report.contains("against differences") && report.contains("wrong = true"), "{report}");
}

#[op]
fn straight_through<T: Float>(x: T) -> T {
    x + stop_gradient(x.round() - x)
}

#[test]
fn a_gradient_can_be_stopped() {
    assert_eq!(StraightThrough::new().pull_back(&[0.3, 1.7], &[2.0, 5.0]).unwrap().as_slice(), [2.0, 5.0]);
    conformance::check(StraightThrough::op()).unwrap();
}

/// Finds a point from its distances to four anchors, by Gauss-Newton.
#[op(interpreted)]
fn locate<T: Float>(mut point: Vector<T, 2>, anchors: Mat<T, 2, 4>, distances: Vector<T, 4>) -> Checked<Vector<T, 2>> {
    let outcome = iterate(30, &mut point, |point| {
        let (miss, slopes) = jacobian(point, |at| {
            Vector::from_fn(Const::<4>, Const, |i, _| (anchors.column(i) - at).norm() - distances[i])
        });
        let (step, _) = slopes.qr().solve(miss).into_parts();
        *point -= &step;
        step.norm().lt(1e-13)
    });
    require(outcome.converged, Failure::NotConverged)?;
    point
}

#[test]
fn gauss_newton_needs_no_algebra() {
    let (anchors, distances) = ([[0.0, 6.0, 0.0, 3.0], [0.0, 0.0, 8.0, 2.0]], [5.0, 5.0, 5.0, 2.0]);
    assert_close(locate(&[2.0, 3.0], &anchors, &distances).unwrap().as_slice(), &[3.0, 4.0], 1e-13);
    let given = |shape: &[usize], numbers: &[f64]| tensor(DType::F64, shape, |at| numbers[at].into());
    let inputs = [given(&[2], &[2.0, 3.0]), given(&[2, 4], anchors.as_flattened()), given(&[4], &[5.1, 4.9, 5.0, 2.1])];
    let tangents = Vec::from_iter(inputs.iter().zip(1..).map(|(like, seed)| random(DType::F64, like.shape(), seed)));
    super::assert_differentiable(Locate::op(), &[], &inputs, &tangents);
}

/// The stress of a corotated material, from its energy.
#[op(interpreted, outputs(energy, stress))]
fn corotated<T: Float>(f: Mat<T, 3, 3>) -> (T, Mat<T, 3, 3>) {
    gradient(&f, |f| {
        (f - f.clone().nearest_rotation().into_parts().0).norm_squared() + (f.clone().determinant() - 1.0).powi(2)
    })
}

#[test]
fn a_stress_comes_from_an_energy() {
    let (energy, stress) = corotated(&[[2.0, 0.0, 0.0], [0.0, 2.0, 0.0], [0.0, 0.0, 2.0]]).unwrap();
    assert_close(energy.as_slice(), &[3.0 + 49.0], 1e-15);
    assert_close(stress.as_slice(), &[58.0, 0.0, 0.0, 0.0, 58.0, 0.0, 0.0, 0.0, 58.0], 1e-15);
    super::assert_differentiable(
        Corotated::op(),
        &[],
        &[random(DType::F64, &[5, 3, 3], 1)],
        &[random(DType::F64, &[5, 3, 3], 2)],
    );
}

#[op(devices(cpu))]
fn untraced<T: Float>(x: T) -> T {
    x
}

#[op]
fn gram<T: Float>(a: Mat<T, N, N>) -> Mat<T, N, N> {
    a.t() * a
}

#[test]
fn what_has_no_derivative_says_why() {
    let large = Tensor::<f32, _>::zeros([40, 40]).unwrap();
    let errors = [
        (
            Untraced::new().pull_back(&1.0, &1.0).unwrap_err(),
            "Untraced: it has no derivative, as it has no body that may be traced",
        ),
        (
            Gram::new().pull_back(&large, &large).unwrap_err(),
            "GramPullBack: its graph would be too large, with the dimensions N = 40",
        ),
        (opsmith::ArgMax::op().pull_back().unwrap_err(), "ArgMax: it has no derivative, as no float"),
    ];
    for (error, why) in errors {
        assert!(error.kind() == ErrorKind::Unimplemented && error.to_string().contains(why), "{error}");
    }
}
