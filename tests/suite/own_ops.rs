//! Ops declared outside the workspace's crates, one for each thing that a spec can say.
#![forbid(unsafe_code)]

use opsmith::body::*;
use opsmith::dtype::c128;
use opsmith::law::{Grid, Trial};
use opsmith::{Context, Isa, Tensor, conformance};
use std::sync::atomic::{AtomicUsize, Ordering};

fn number(value: f64) -> Grid {
    Grid::from_fn(1, 1, |_, _| value)
}

#[op(outputs(sum, is_positive), law = |t| t.is_near(&t["sum"], &number(t.number("a") * t.number("x") + t.number("y")), 8.0))]
fn axpy<T: Float>(x: T, y: T, #[attr(default = 2.0, examples = [-0.5])] a: T) -> (T, bool) {
    let sum = a.mul_add(x, y);
    (sum, sum.gt(T::zero()))
}

#[lanewise]
fn newton_step<T: Float>(guess: T, square: T) -> T {
    (guess + square / guess) * 0.5
}

#[op(outputs(root, steps), law = |t| t.is_near(&t["root"], &number(t.number("square").sqrt()), t.number("root")))]
fn newton_root<T: Float>(square: T, #[attr(default = 60, examples = [3])] limit: Limit) -> Checked<(T, Int<T>)> {
    require(square.gt(T::zero()), Failure::OutOfRange)?;
    let mut guess = square + 1.0;
    let Outcome { converged, steps, .. } = iterate(limit, &mut guess, |guess| {
        let before = *guess;
        *guess = newton_step(before, square);
        guess.ge(before)
    });
    require(converged, Failure::NotConverged)?;
    (guess, steps)
}

/// Newton's method for `atan(x) = 0`, which runs away from a start beyond 1.39.
#[op(outputs(best, steps, converged))]
fn best_zero<T: Float>(mut x: T) -> (T, Int<T>, bool) {
    let outcome = iterate_best(5, 1e-6, &mut x, |x| {
        *x -= x.atan() * (1.0 + *x * *x);
        x.abs()
    });
    (x, outcome.steps, outcome.converged)
}

#[op(law = |t| t.is_near(&t["output"], &number(t["x"].norm()), 4.0 * t["x"].norm()))]
fn norm<T: Float>(#[along(axis)] x: Row<T, N>, #[attr(default = -1)] axis: i64) -> T {
    x.reduce(T::zero(), |x| x * x, |a, b| a + b, |sum| sum.sqrt())
}

#[op(ranks = 1..=3)]
fn plus_rank<T: Signed, const R: usize>(x: T) -> T {
    (0..R).fold(x, |x, _| x + T::one())
}

/// A fold over a long dimension, of two inputs side by side.
#[op(cost = 9 * N, law = is_the_cross_covariance)]
fn cross_covariance<T: Field>(p: Rows<T, N, 3>, q: Rows<T, N, 3>) -> Mat<T, 3, 3> {
    (&p, &q).fold(Mat::zeros(Const, Const), |sum, (p, q)| sum + p * q.t())
}

fn is_the_cross_covariance(trial: &Trial) -> bool {
    let transposed = trial["p"].adjoint().map(|_, _, z| z.conj());
    trial.is_near(&trial["output"], &(&transposed * &trial["q"]), 2.0 * transposed.norm() * trial["q"].norm())
}

/// A scan there and back: each row becomes the sum of all the rows.
#[op(independent = K)]
fn totals<T: Ring>(x: Rows<T, N, K>) -> Rows<T, N, K> {
    let running = x.scan(&mut Mat::zeros(K, Const), K, |sum, row| {
        *sum = &*sum + row;
        sum.clone()
    });
    running.scan_back(&mut (Mat::zeros(K, Const), Mask::<T>::from(true)), K, |(total, is_last), row| {
        (*total, *is_last) = (select(*is_last, row, total.clone()), false.into());
        total.clone()
    })
}

#[op(outputs(doubled, same))]
fn with_original<T: Float>(x: Rows<T, N, 1>) -> (Rows<T, N, 1>, Rows<T, N, 1>) {
    (x.scan(&mut T::zero(), Const, |_, row| &row + &row), x)
}

#[op(outputs(picked, position))]
fn pick<T: Float, I: Index>(values: Vector<T, N>, index: I, keep: bool) -> (T, Int<T>) {
    let mut picked = T::zero();
    for i in 0..values.rows() {
        picked = select(keep & index.eq((i as i64).into()), values[i], picked);
    }
    (picked, index)
}

#[test]
fn they_conform() {
    for op in [
        Axpy::op(),
        NewtonRoot::op(),
        BestZero::op(),
        Norm::op(),
        PlusRank::op(),
        CrossCovariance::op(),
        Totals::op(),
        WithOriginal::op(),
        Pick::op(),
    ] {
        conformance::check(op).unwrap();
    }
}

#[test]
fn they_give_what_they_say() {
    let (sum, is_positive) = Axpy::new().a(3.0).run(&[1.0, -2.0], &0.5).unwrap();
    assert_eq!((sum.as_slice(), is_positive.as_slice()), (&[3.5, -5.5][..], &[true, false][..]));
    assert_eq!(Norm::new().axis(0).run(&[[3.0, 5.0], [4.0, 12.0]]).unwrap().as_slice(), [5.0, 13.0]);
    assert_eq!(plus_rank(Tensor::<i32, _>::zeros([1, 2, 1]).unwrap()).unwrap().as_slice(), [3, 3]);
    assert_eq!(totals(&[[1, 10], [2, 20], [3, 30]]).unwrap().as_slice(), [6, 60, 6, 60, 6, 60]);
    assert_eq!(pick(&[1.0, 2.0, 3.0], &[2, 0, 1], &[true, true, false]).unwrap().0.as_slice(), [3.0, 1.0, 0.0]);

    let ((roots, steps), statuses) = NewtonRoot::new().limit(9).run_with_status(&[4.0_f64, -1.0, 1e20]).unwrap();
    assert_eq!((roots[[0]], steps.as_slice()), (2.0, &[7, -1, -1][..]));
    let failures = Vec::from_iter(statuses.as_slice().iter().map(|status| status.failure()));
    assert_eq!(failures, [None, Some(Failure::OutOfRange), Some(Failure::NotConverged)]);

    let (best, steps, converged) = best_zero(&[0.5_f64, 2.0, f64::INFINITY]).unwrap();
    assert_eq!((steps.as_slice(), converged.as_slice()), (&[3, 5, 5][..], &[true, false, false][..]));
    assert!(best[[0]].abs() < 1e-6 && (best[[1]] - (2.0 - 5.0 * 2.0_f64.atan())).abs() < 1e-14);
    assert_eq!(best[[2]], f64::INFINITY);

    let points = Tensor::from_fn([5000, 3], |[_, j]| c128::new(j as f64, 1.0)).unwrap();
    assert_eq!(cross_covariance(&points, &points).unwrap()[[1, 2]], c128::new(5000.0, 15_000.0));
}

static FACTORISATIONS: AtomicUsize = AtomicUsize::new(0);

#[lanewise]
fn counted<T: Field, N: Dim>(matrix: Mat<T, N, N>) -> Mat<T, N, N> {
    FACTORISATIONS.fetch_add(1, Ordering::Relaxed);
    matrix
}

#[op(independent = K)]
fn counted_solve<T: Float>(matrix: Mat<T, N, N>, rhs: Mat<T, N, K>) -> Checked<Mat<T, N, K>> {
    #[once]
    let lu = counted(matrix).lu()?;
    lu.solve(rhs)
}

#[test]
fn a_broadcast_matrix_is_factored_once() {
    let matrices = Tensor::from_fn([3, 5, 5], |[item, i, j]| if i == j { item as f64 + 1.0 } else { 0.0 }).unwrap();
    let one = matrices.view().slice(0, ..1, 1).unwrap();
    for context in Isa::available().map(|isa| Context::serial().with_isa(isa)) {
        for (matrices, rhs_shape, wanted) in [
            (one, [100_003, 1, 5, 1], 1),
            (one, [1, 1, 5, 100_003], 1),
            (matrices.view(), [1001, 3, 5, 2], 3),
            (matrices.view(), [7, 3, 5, 101], 3),
        ] {
            FACTORISATIONS.store(0, Ordering::Relaxed);
            let rhs = Tensor::from_fn(rhs_shape, |[_, item, _, _]| item as f64 + 1.0).unwrap();
            let x = CountedSolve::new().context(&context).run(matrices, &rhs).unwrap();
            assert!(x.as_slice().iter().all(|&x| x == 1.0));
            assert_eq!(FACTORISATIONS.load(Ordering::Relaxed), wanted, "{rhs_shape:?}");
        }
    }
}
