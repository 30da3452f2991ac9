//! Outputs beside inputs, over inputs and over themselves, and what a failed call leaves behind.

use crate::ledger::{Ledger, POISON};
use crate::sample::{Sample, is_on_matrices, ops, values};
use ndarray::{Array4, Axis, s};
use opsmith::linalg::*;
use opsmith::{AnyTensor, Context, Tensor, ViewMut};
use std::collections::BTreeSet;

/// Constant orders, lanes, and one matrix at a time.
const SIZES: [(usize, usize); 3] = [(19, 3), (19, 9), (3, 122)];

#[test]
fn a_writable_view_never_overlaps_itself() {
    let (mut elements, mut taken) = ([0_u8; 81], 0);
    for case in 0..9_isize.pow(3) * 27 {
        let strides = [1, 9, 81].map(|unit| case / unit % 9 - 4);
        let shape = [1, 3, 9].map(|unit| (case / 729 / unit % 3 + 1) as usize);
        let Ok(mut view) = ViewMut::strided(&mut elements, shape, &strides, 40) else { continue };
        let indices = ndarray::indices(shape).into_iter();
        let places =
            BTreeSet::from_iter(indices.map(|(i, j, k)| std::ptr::from_mut(view.get_mut(&[i, j, k]).unwrap())));
        assert_eq!(places.len(), shape.iter().product::<usize>(), "{shape:?} with {strides:?}");
        taken += 1;
    }
    assert!(taken > 1000);
}

#[test]
fn outputs_may_interleave_with_inputs() {
    for (count, order) in SIZES {
        let input = Tensor::<f32>::try_from(Sample::new(Qr::op(), count, order).inputs().remove(0)).unwrap();
        let (wanted_q, wanted_r) = qr(&input).unwrap();
        let mut all = Array4::from_shape_fn((count, order, order, 3), |(item, i, j, _)| input[[item, i, j]]);
        let (q, a, r) = all.multi_slice_mut((s![.., .., .., 0], s![.., .., .., 1], s![.., .., .., 2]));
        Qr::new().run_into(a.view(), q, r).unwrap();
        for (got, wanted) in all.axis_iter(Axis(3)).zip([wanted_q, input, wanted_r]) {
            assert!(got.iter().eq(wanted.as_slice()), "order {order}");
        }
    }
}

#[test]
fn a_result_may_take_the_place_of_its_input() {
    let context = Context::serial();
    for op in ops().into_iter().filter(|op| is_on_matrices(op)) {
        for sample in SIZES.map(|(count, order)| Sample::new(op, count, order)) {
            let inputs = sample.inputs();
            let (wanted, got) = (sample.call(&inputs, &context).run(), sample.call(inputs.clone(), &context).run());
            assert!(got.unwrap().iter().map(values).eq(wanted.unwrap().iter().map(values)), "{sample}");
        }
    }
}

fn has_poison(tensor: &AnyTensor) -> bool {
    let poisons = [f32::from_ne_bytes([POISON; 4]).into(), f64::from(i32::from_ne_bytes([POISON; 4]))];
    values(tensor).iter().any(|value| poisons.contains(&value.re) || poisons.contains(&value.im))
}

#[test]
fn a_failed_call_changes_no_input_and_shows_no_fresh_memory() {
    for op in ops().into_iter().filter(|op| op.is_fallible()) {
        for sample in SIZES.map(|(count, order)| Sample::new(op, count, order)) {
            let fault = if is_on_matrices(op) { f64::NAN } else { 9999.0 };
            let inputs = sample.inputs_with(|item, entry| if item == 1 { fault } else { entry });
            let bits = || Vec::from_iter(inputs.iter().flat_map(values).map(|z| [z.re, z.im].map(f64::to_bits)));
            let before = bits();
            Ledger::keep(3, |_, context| {
                assert_eq!(sample.call(&inputs, context).run().unwrap_err().batch_index(), Some(1), "{sample}");
                let (outputs, _) = sample.call(&inputs, context).run_with_status().unwrap();
                assert!(!outputs.iter().any(has_poison), "{sample}");
            });
            assert!(bits() == before, "{sample}");
        }
    }
}

/// Rows this long are read from the input while the body runs.
#[test]
fn a_result_may_take_the_place_of_long_rows() {
    const LONG: usize = 40_000;
    let diagonals = Tensor::from_fn([3, LONG], |[band, _]| if band == 1 { 4.0_f32 } else { 1.0 }).unwrap();
    let rhs = Tensor::from_fn([LONG, 1], |[i, _]| if i == 0 || i == LONG - 1 { 5.0_f32 } else { 6.0 }).unwrap();
    let address = rhs.as_slice().as_ptr();
    let x = tridiagonal_solve(&diagonals, rhs).unwrap();
    assert!(x.as_slice().as_ptr() == address && x.as_slice().iter().all(|x| (x - 1.0).abs() <= 4.0 * f32::EPSILON));
}
