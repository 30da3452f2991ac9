//! An integer that does not fit its lane is an error, for the dtypes whose lanes are too narrow.

use opsmith::body::*;
use opsmith::{Context, Cuda, ErrorKind, Isa, Result, Tensor, View};
use std::fmt::Debug;

const BIG: i64 = 5_000_000_000;

#[track_caller]
fn assert_refused(outcome: Result<impl Debug>, subject: &str) {
    let error = outcome.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidArgument);
    assert!(error.to_string().contains(&format!("{subject} does not fit the body's integers")), "{error}");
}

#[op]
fn with_big<T: Index>(x: T, #[attr] place: &str) -> T {
    match place {
        "sum" => x + 5_000_000_000,
        "select" => select(x.gt(0), 5_000_000_001, x),
        "comparison" => select(x.lt(5_000_000_000), x + BIG, x),
        "from" => x + T::from(5_000_000_000),
        "name" => select(x.gt(0), BIG + 1, x),
        "lower bound" => x.max(5_000_000_001),
        "named bound" => x.clamp(BIG + 1, 2 * BIG),
        _ => unreachable!(),
    }
}

#[test]
fn a_constant_fits_only_wide_lanes() {
    for context in Isa::available().map(|isa| Context::serial().with_isa(isa)) {
        for place in ["sum", "select", "comparison", "from", "name", "lower bound", "named bound"] {
            let op = WithBig::new(place).context(&context);
            assert_eq!(op.run(&[1_i64]).unwrap().as_slice(), [BIG + 1], "{place}");
            let constant = if ["sum", "comparison", "from"].contains(&place) { BIG } else { BIG + 1 };
            assert_refused(op.run(&[1_i32]), &constant.to_string());
        }
    }
}

#[test]
fn threads_and_traces_refuse_it_too() {
    let (op, many) = (WithBig::new("sum"), Tensor::<i32, _>::zeros([1 << 20]).unwrap());
    let context = Context::new().with_pool(rayon::ThreadPoolBuilder::new().num_threads(3).build().unwrap().into());
    assert_refused(op.context(&context).run(&many), "5000000000");
    assert_refused(WithBig::op().call().input(&many).attr("place", "sum").route(Cuda(0)), "5000000000");
}

#[op(outputs(literal, plain, float), devices(cpu))]
fn casts<T: Float>(x: T, #[attr] place: &str) -> (Int<T>, Int<T>, T) {
    let literal = if place == "literal" { 5_000_000_000 as Int<T> } else { 1e30 as Int<T> };
    let plain = if place == "u64" { u64::MAX } else { 7 };
    (literal, plain as Int<T>, x + 5_000_000_000 as T)
}

#[test]
fn a_cast_of_an_integer_is_exact() {
    assert_eq!(casts(&0.0_f64, "literal").unwrap().0.as_slice(), [BIG]);
    assert_refused(casts(&0.0_f32, "literal"), "5000000000");
    assert_refused(casts(&0.0_f64, "u64"), "18446744073709551615");
    let (saturated, plain, float) = casts(&0.0_f32, "float").unwrap();
    assert_eq!((saturated[[]], plain[[]], float[[]]), (i32::MAX.into(), 7, 5e9));
}

#[op(outputs(bounded, greatest), devices(cpu))]
fn unbounded<T: Index>(x: T) -> (T, T) {
    (x.min(5_000_000_000).max(-BIG).clamp(i64::MIN, BIG), T::from(i64::MAX))
}

#[test]
fn idle_bounds_and_limits_need_not_fit() {
    let (bounded, greatest) = unbounded(&[i32::MIN, i32::MAX]).unwrap();
    assert_eq!((bounded.as_slice(), greatest.as_slice()), (&[i32::MIN, i32::MAX][..], &[i32::MAX; 2][..]));
    assert_eq!(unbounded(&[i64::MIN, i64::MAX]).unwrap().0.as_slice(), [-BIG, BIG]);
}

#[op(outputs(capped, count), devices(cpu))]
fn caps<T: Signed>(
    x: T,
    #[host] start: Int<T>,
    #[host] unread: Int<T>,
    #[attr(default = f64::INFINITY)] cap: T,
    #[attr(default = i64::MAX)] most: Int<T>,
) -> (T, Int<T>) {
    (x.min(cap), start.min(most))
}

#[test]
fn arguments_are_checked_by_name() {
    let (capped, count) = caps(&[3], 4, BIG).unwrap();
    assert_eq!((capped[[0]], count[[0]]), (3, 4));
    assert_eq!(Caps::new().most(BIG).run(&[3.0_f64], 2 * BIG, 0).unwrap().1[[0]], BIG);
    assert_eq!(Caps::new().cap(5e9).run(&[6e9_f32], 0, 0).unwrap().0[[0]], 5e9);

    assert_refused(caps(&[3.0_f32], -BIG, 0), "`start` = -5000000000");
    assert_refused(Caps::new().most(BIG).run(&[3.0_f32], 0, 0), "`most` = 5000000000");
    assert_refused(Caps::new().cap(5e9).run(&[3], 0, 0), "`cap` = 5000000000.0");
}

#[op(devices(cpu))]
fn counts<T: Float>(rows: Rows<T, N, 1>) -> Int<T> {
    rows.count()
}

#[test]
fn so_is_a_number_of_rows() {
    let shape = [BIG as usize, 1];
    assert_eq!(counts(View::new(&[0.0_f64], [1, 1]).unwrap().broadcast(shape).unwrap()).unwrap()[[]], BIG);
    assert_refused(counts(View::new(&[0.0_f32], [1, 1]).unwrap().broadcast(shape).unwrap()), "5000000000");
}
