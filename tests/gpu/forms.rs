//! Tables, totals, lines and integer operators, against the CPU.

use crate::support::*;
use opsmith::body::*;
use opsmith::dtype::{Element, c64};

/// Each item adds a weight from one table into another, and into a sum.
#[op(outputs(bins, total, count))]
pub fn tally<T: Field>(weights: Table<T, N>, key: Int<T>) -> Checked<(Scatter<T, N>, Sum<T>, Sum<Int<T>>)> {
    let (weight, mut bins) = (weights.get(key)?, Scatter::new(N));
    bins.add((key ^ 1) >> 1, weight)?;
    (bins, weight, key / 2)
}

#[op]
pub fn centred<T: Float>(x: Line<T, N>) -> Line<T, N> {
    let top = x.max();
    x.map(|x| x - top)
}

/// Whole numbers add up exactly in any order.
pub fn whole<T: Element>(shape: &[usize]) -> opsmith::Tensor<T> {
    filled(shape, |flat| (9.0 * noise(flat)).round())
}

/// Some are out of range.
pub fn keys(count: usize) -> opsmith::Tensor<i32> {
    filled(&[count], |flat| (flat % 9) as f64 - 1.0)
}

pub fn run_each_form<D: Tested>(count: usize) {
    let (op, keys) = (Tally::new().context(&STRICT), keys(count));
    let (weights, device_keys) = (whole::<c64>(&[7]), keys.to(D::FIRST).unwrap());
    let (got, statuses) = op.run_with_status(weights.to(D::FIRST).unwrap(), &device_keys).unwrap();
    let (wanted, wanted_statuses) = op.run_with_status(&weights, &keys).unwrap();
    assert_same_bits(&got.0, &wanted.0);
    assert_same_bits(&got.1, &wanted.1);
    assert_same_bits(&got.2, &wanted.2);
    assert_eq!(statuses.to(opsmith::Cpu).unwrap(), wanted_statuses);

    let (x, op) = (whole::<f32>(&[3, count]), Centred::new().context(&STRICT));
    assert_same_bits(&op.run(x.to(D::FIRST).unwrap()).unwrap(), &op.run(&x).unwrap());
}

fn many_threads_add_into_few_entries<D: Tested>() {
    if D::is_lacking() {
        return;
    }
    run_each_form::<D>(20_000);
}

#[op]
fn gram<T: Float>(row: Vector<T, N>) -> Sum<Mat<T, N, N>> {
    row.outer(&row)
}

fn terms_with_too_many_axes_go_through_the_host<D: Tested>() {
    if D::is_lacking() {
        return;
    }
    let rows = whole::<f32>(&[2, 1, 1, 1, 1, 1, 3, 2]);
    assert_eq!(Gram::op().call().input(&rows).route(D::FIRST).unwrap(), opsmith::registry::Route::ThroughHost);
    assert_same_bits(&gram(rows.to(D::FIRST).unwrap()).unwrap(), &gram(&rows).unwrap());
}

tests! {
    ;
    many_threads_add_into_few_entries
    terms_with_too_many_axes_go_through_the_host
}
