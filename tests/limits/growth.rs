//! Memory grows with the job, and with nothing else.

use crate::ledger::Ledger;
use crate::sample::{Sample, is_on_matrices, is_on_pivots, ops};
use opsmith::AnyTensor;

/// The most bytes held during a call, and how many of those are its outputs.
fn footprint(sample: Sample) -> (isize, isize) {
    let inputs = sample.inputs();
    Ledger::keep(1, |ledger, context| {
        let outputs = sample.call(&inputs, context).run().unwrap();
        let bytes = |it: &AnyTensor| it.shape().iter().product::<usize>() * it.dtype().size();
        (ledger.peak(), outputs.iter().map(bytes).sum::<usize>() as isize)
    })
}

#[test]
fn ten_times_the_batch_takes_no_more_scratch() {
    for op in ops() {
        for (count, order) in if is_on_matrices(op) { [(320, 4), (320, 7)] } else { [(8192, 8), (64, 2000)] } {
            let sample = Sample::new(op, count, order);
            let [few, many] = [sample, Sample { count: 10 * count, ..sample }].map(footprint);
            assert!(many.0 - many.1 <= few.0 - few.1, "{sample}: {few:?}, then {many:?}");
        }
    }
}

#[test]
fn an_item_of_ten_times_the_size_takes_ten_times_the_memory() {
    for op in ops() {
        let orders = match op {
            _ if is_on_matrices(op) => [130, 411],
            _ if is_on_pivots(op) => [400, 4000],
            _ => [100_000, 1_000_000],
        };
        let [small, large] = orders.map(|order| footprint(Sample::new(op, 1, order)).0);
        // Scratch that grows by doubling can be that much too long.
        let slack = if is_on_matrices(op) { 1 } else { 2 };
        assert!(large <= 10 * slack * small, "{}: {small}, then {large}", op.name());
    }
}

#[test]
fn a_hundred_thousand_calls_leak_nothing() {
    let samples = Vec::from_iter(ops().into_iter().map(|op| Sample::new(op, 2, 5)));
    Ledger::keep(1, |ledger, context| {
        let (good, bad) = (|it: &Sample| it.inputs(), |it: &Sample| it.inputs_with(|_, _| f64::NAN));
        let cases = Vec::from_iter(samples.iter().map(|sample| (sample, good(sample), bad(sample))));
        let four_calls_of_each = || {
            for (sample, good, bad) in &cases {
                sample.call(good.clone(), context).run().unwrap();
                sample.call(bad, context).run_with_status().unwrap();
                drop(sample.call(bad.clone(), context).run());
                sample.call(good[1..].to_vec(), context).run().unwrap_err();
            }
        };
        // The pool of lanes' matrices settles once each of its buffers has held the largest.
        (0..20).for_each(|_| four_calls_of_each());
        let settled = ledger.live();
        (0..100_000_usize.div_ceil(4 * cases.len())).for_each(|_| four_calls_of_each());
        assert_eq!(ledger.live(), settled);
    });
}
