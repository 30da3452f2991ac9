//! A thread's floating-point mode changes no result, and a call gives it back.
#![expect(unsafe_code)]

use crate::sample::{self, Sample};
use opsmith::body::*;
use opsmith::dtype::DType;
use opsmith::registry::{self, Call};
use opsmith::{AnyTensor, Context, Tensor};
use opsmith_float_mode::register::{self, DEFAULT, FLAGS, Word};
use rayon::{ThreadPool, ThreadPoolBuilder};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;

/// Flushes subnormals and rounds up, which changes the bits of nearly any sum. On x86-64 it also traps invalid
/// operations, divisions by zero and overflows.
const ODD: Word = if cfg!(target_arch = "x86_64") { 0xd940 } else { 0x0140_0000 };

fn set(mode: Word) {
    // SAFETY: no reserved bit is set, and the tests compute nothing of their own in the odd mode.
    unsafe { register::write(mode) }
}

fn mode() -> Word {
    register::read() & !FLAGS
}

fn in_mode<T>(own: Word, call: impl FnOnce() -> T) -> T {
    set(own);
    let result = call();
    let after = mode();
    set(DEFAULT);
    assert_eq!(after, own, "the caller's mode was not given back");
    result
}

fn pool_in(mode: Word) -> Arc<ThreadPool> {
    ThreadPoolBuilder::new().num_threads(3).start_handler(move |_| set(mode)).build().unwrap().into()
}

fn bits(outputs: &[AnyTensor]) -> Vec<[u64; 2]> {
    outputs.iter().flat_map(sample::values).map(|z| [z.re.to_bits(), z.im.to_bits()]).collect()
}

/// Runs the call with every thread in the default mode, then in the odd one from outside the pool and from inside it.
fn same_in_any_mode(what: &str, run: impl Fn(&Context) -> Vec<AnyTensor> + Sync) -> Vec<AnyTensor> {
    let (wanted, odd) = (run(&Context::new().with_pool(pool_in(DEFAULT))), pool_in(ODD));
    let from_outside = in_mode(ODD, || run(&Context::new().with_pool(odd.clone())));
    assert!(bits(&from_outside) == bits(&wanted), "{what}, on a pool that it was given");
    assert!(bits(&odd.install(|| run(&Context::new()))) == bits(&wanted), "{what}, on the current pool");
    assert_eq!(odd.broadcast(|_| mode()), [ODD; 3], "{what} did not give the pool its mode back");
    wanted
}

fn check(sample: Sample) {
    let inputs = sample.inputs();
    let run = |context: &Context| sample.call(inputs.iter().map(AnyTensor::view), context).run().unwrap();
    same_in_any_mode(&sample.to_string(), run);
}

#[test]
fn small_calls_and_shared_batches() {
    for op in sample::ops() {
        for (count, order) in [(2, 3), (10_000, 4), (12, 70)] {
            check(Sample::new(op, count, order));
        }
    }
}

#[test]
fn one_matrix_shared_between_threads() {
    // From this order, faer's reduction and eigensolver get threads too.
    const ORDER: usize = 260;
    for op in sample::ops().into_iter().filter(|op| sample::is_on_matrices(op)) {
        check(Sample::new(op, 1, ORDER));
    }
}

/// Small whole numbers times `scale`.
fn matrix(rows: usize, columns: usize, scale: impl Fn(usize, usize) -> f64) -> Tensor<f64> {
    let entries = Tensor::from_fn([rows, columns], |[i, j]| (1 + (i * 7 + j * 3 + i * j) % 5) as f64 * scale(i, j));
    AnyTensor::from(entries.unwrap()).try_into().unwrap()
}

fn on_pair(name: &str, x: &Tensor<f64>, y: &Tensor<f64>) -> Tensor<f64> {
    let op = registry::built_in().find(name).unwrap();
    let run = |context: &Context| op.call().input(x.view()).input(y.view()).context(context).run().unwrap();
    same_in_any_mode(&format!("{name} of {:?} and {:?}", x.shape(), y.shape()), run).remove(0).try_into().unwrap()
}

fn assert_is_product(product: &Tensor<f64>, x: &Tensor<f64>, y: &Tensor<f64>) {
    let (inner, columns) = (y.shape()[0], y.shape()[1]);
    for (at, &got) in product.as_slice().iter().enumerate() {
        let terms =
            (0..inner).map(|k| x.as_slice()[at / columns * inner + k] * y.as_slice()[k * columns + at % columns]);
        let (sum, size) = terms.fold((0.0, 0.0), |(sum, size), term| (sum + term, size + term.abs()));
        assert!((got - sum).abs() <= inner as f64 * f64::EPSILON * size, "element {at} is {got}, not {sum}");
    }
}

#[test]
fn products_too_narrow_for_even_bands() {
    for [m, k, n] in [[2100, 2100, 1], [1, 2100, 2100], [700, 700, 20], [20, 700, 700], [40, 22_001, 30]] {
        let (x, y) = (matrix(m, k, |_, _| 0.1), matrix(k, n, |_, _| 0.3));
        assert_is_product(&on_pair("BatchMatMulV2", &x, &y), &x, &y);
    }
}

#[test]
fn a_triangle_with_few_right_hand_sides() {
    for (n, sides) in [(2100, 1), (801, 9)] {
        let lower = matrix(n, n, |i, j| if i == j { n as f64 } else { f64::from(i > j) * 0.1 });
        let rhs = matrix(n, sides, |_, _| 0.3);
        assert_is_product(&rhs, &lower, &on_pair("MatrixTriangularSolve", &lower, &rhs));
    }
}

#[test]
fn conversions_and_lengths_keep_subnormals() {
    let tiny = f32::from_bits(1);
    let narrow = AnyTensor::from(Tensor::from_vec(vec![tiny], [1]).unwrap());
    let wide = in_mode(ODD, || narrow.view().cast(DType::F64)).unwrap();
    assert_eq!(sample::values(&wide)[0].re, f64::from(tiny));
    let back = in_mode(ODD, || wide.view().cast(DType::F32)).unwrap();
    assert_eq!(bits(&[back]), bits(&[narrow]));

    let ends = [0, 3, 1].map(|bits| AnyTensor::from(Tensor::from_vec(vec![f32::from_bits(bits)], []).unwrap()));
    let range = || ends.iter().map(AnyTensor::view).fold(opsmith::Range::op().call(), Call::input);
    assert_eq!(*in_mode(ODD, || range().infer()).unwrap()[0].shape, [3]);
    let steps = Tensor::<f32>::try_from(in_mode(ODD, || range().run()).unwrap().remove(0)).unwrap();
    assert_eq!(Vec::from_iter(steps.as_slice().iter().map(|x| x.to_bits())), [0, 1, 2]);
}

#[op]
fn always_panics<T: Float>(x: T) -> T {
    if x.eq(x).maybe() {
        resume_unwind(Box::new(()));
    }
    x
}

#[test]
fn a_panic_gives_the_mode_back() {
    let (odd, ones) = (pool_in(ODD), Tensor::from_fn([2_000_000], |_| 1.0_f32).unwrap());
    for context in [Context::serial(), Context::new().with_pool(odd.clone())] {
        let call = AssertUnwindSafe(|| AlwaysPanics::op().call().input(ones.view()).context(&context).run());
        assert!(in_mode(ODD, || catch_unwind(call)).is_err());
    }
    assert_eq!(odd.broadcast(|_| mode()), [ODD; 3]);
}
