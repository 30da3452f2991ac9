//! Ops with planted faults, each of which the conformance suite must catch and shrink.

use opsmith::body::*;
use opsmith::dtype::Element;
use opsmith::law::Trial;
use opsmith::rank::Rank;
use opsmith::registry::Op;
use opsmith::{Isa, Result, Status, View, ViewMut, conformance};
use std::sync::atomic::{AtomicUsize, Ordering};

#[track_caller]
fn assert_reports(outcome: std::result::Result<(), conformance::Violation>, phrases: &[&str]) {
    let report = outcome.expect_err("the fault went unnoticed").to_string();
    assert!(phrases.iter().all(|phrase| report.contains(phrase)), "wanted {phrases:?} in: {report}");
}

#[track_caller]
fn assert_caught(op: &'static Op, phrases: &[&str]) {
    assert_reports(conformance::check(op), phrases);
}

fn is_a_copy(trial: &Trial) -> bool {
    trial["output"] == trial["x"]
}

fn copy<T: Element>(x: View<T, Rank<2>>, from: usize, output: &mut ViewMut<T, Rank<2>>, to: usize) {
    *output.get_mut(&[to, 0]).unwrap() = *x.get(&[from, 0]).unwrap();
}

#[op(large(when = true, run = by_fours), law = is_a_copy)]
fn wrong_tail<T: Float>(x: Vector<T, N>) -> Vector<T, N> {
    x
}

/// Right for short vectors and whole blocks, but the rest of a long one comes from its start.
fn by_fours<T: Element>(_: &mut Large<()>, x: View<T, Rank<2>>, mut output: ViewMut<T, Rank<2>>) -> Result<Status> {
    let len = x.shape()[0];
    (0..len).for_each(|i| copy(x, if i < len / 4 * 4 { i } else { i % 4 }, &mut output, i));
    Ok(Status::OK)
}

#[test]
fn a_wrong_tail() {
    assert_caught(WrongTail::op(), &["the law", "[5]"]);
}

#[op(large(when = true, run = all_but_the_last), law = is_a_copy)]
fn unwritten<T: Float>(x: Vector<T, N>) -> Vector<T, N> {
    x
}

fn all_but_the_last<T: Element>(
    _: &mut Large<()>,
    x: View<T, Rank<2>>,
    mut output: ViewMut<T, Rank<2>>,
) -> Result<Status> {
    (1..x.shape()[0]).for_each(|i| copy(x, i - 1, &mut output, i - 1));
    Ok(Status::OK)
}

#[test]
fn an_unwritten_output() {
    assert_caught(Unwritten::op(), &["the law", "[1] [0.0]"]);
}

#[op]
fn leaks<T: Float>(x: T) -> T {
    if x.lt(0.0).maybe() { -x } else { x }
}

#[test]
fn a_leak_between_lanes() {
    if Isa::best() == Isa::SCALAR {
        return eprintln!("skipped the leak between lanes: this processor has no vector lanes");
    }
    assert_caught(Leaks::op(), &["got", "wanted"]);
}

/// A diagonal is as long as the shorter side.
#[op(dims(P = M))]
fn too_long<T: Index>(x: Mat<T, M, N>) -> Vector<T, P> {
    Mat::from_fn(P, Const, |i, _| x[(i, i)])
}

static CALLS: AtomicUsize = AtomicUsize::new(0);

#[op(dims(P = CALLS.fetch_add(1, Ordering::Relaxed) % 2 + 1))]
fn wavers<T: Index>(x: T) -> Vector<T, P> {
    Mat::from_fn(P, Const, |_, _| x)
}

#[test]
fn a_wrong_shape_rule() {
    assert_caught(TooLong::op(), &["it panicked", "[1, 0]"]);
    assert_caught(Wavers::op(), &["inference gave"]);
}

#[op(law = is_a_copy)]
fn breaks_its_law<T: Float>(x: T) -> T {
    x.min(1.5)
}

#[op]
fn negates<T: Float>(x: T) -> T {
    -x
}

#[test]
fn a_broken_law() {
    assert_caught(BreaksItsLaw::op(), &["the law: that of the spec", "rank 0", "x = "]);
    assert_reports(conformance::check_with(Negates::op(), is_a_copy), &["the law: that of the test"]);
}

#[op]
fn never_succeeds<T: Float>(x: T) -> Checked<T> {
    require(x.lt(x), Failure::OutOfRange)?;
    x
}

#[test]
fn an_op_that_was_never_tested() {
    assert_caught(NeverSucceeds::op(), &["refused every case"]);
}

/// A trace takes every `maybe` for true, so on a device this would add 1 to every item.
#[op]
fn branches_on_maybe<T: Float>(x: T) -> T {
    if (x * x).lt(T::zero()).maybe() { x + 1.0 } else { x }
}

#[test]
fn a_trace_that_differs_from_the_lanes() {
    assert_caught(BranchesOnMaybe::op(), &["the traced graph"]);
}
