//! Each way in which the axis drivers share rows between threads, against the CPU.

use crate::support::*;
use opsmith::dtype::{Ordered, bf16};
use opsmith::*;

/// Few distinct values, so that the best is tied many times, with a few NaN in some rows.
fn tied(flat: usize) -> f64 {
    if flat % 50_021 == 30_000 { f64::NAN } else { (20.0 * noise(flat)).round() }
}

fn first_in_every_layout<D: Tested, T: Ordered>() {
    for shape in [[1, 70_001, 1], [5, 2001, 1], [9, 101, 1], [300, 10, 1], [1, 9001, 5], [2, 300, 70], [3, 4, 40]] {
        for input in [filled::<T>(&shape, tied), filled::<T>(&shape, |_| f64::NEG_INFINITY)] {
            let on_device = input.to(D::FIRST).unwrap();
            let op = ArgMax::new().context(&STRICT);
            assert_same_bits(&op.run(&on_device, 1).unwrap(), &op.run(&input, 1).unwrap());
            // Rows that start anywhere, run backwards, and skip elements.
            for step in [1, -3] {
                let got = op.run(on_device.view().slice(1, 1.., step).unwrap(), 1).unwrap();
                assert_same_bits(&got, &op.run(input.view().slice(1, 1.., step).unwrap(), 1).unwrap());
            }
        }
    }
}

fn the_first_best_is_found_in_every_layout<D: Tested>() {
    if D::is_lacking() {
        return;
    }
    first_in_every_layout::<D, f32>();
    first_in_every_layout::<D, bf16>();
    first_in_every_layout::<D, u8>();
    first_in_every_layout::<D, i64>();
}

fn top_k_is_the_cpus_for_any_k<D: Tested>() {
    if D::is_lacking() {
        return;
    }
    let len = 4099;
    let rows = filled::<f32>(&[4, len], |flat| [tied(flat + 29_000), flat as f64, -(flat as f64), 1.0][flat / len]);
    let on_device = rows.to(D::FIRST).unwrap();
    for k in [1, 5, 32, 33, 100, 256, 257, 1000, len] {
        let op = TopKAlong::new().context(&STRICT).largest(k != 33);
        let (got, wanted) = (op.run(&on_device, k, 1).unwrap(), op.run(&rows, k, 1).unwrap());
        assert_same_bits(&got.0, &wanted.0);
        assert_same_bits(&got.1, &wanted.1);
    }
}

fn targets_are_ranked_in_long_rows<D: Tested>() {
    if D::is_lacking() {
        return;
    }
    let len = 20_000;
    let (rows, targets) = (filled::<f32>(&[3, len], tied), filled::<i32>(&[3], |row| 7000.0 * row as f64 + 11.0));
    let (device_rows, device_targets) = (rows.to(D::FIRST).unwrap(), targets.to(D::FIRST).unwrap());
    let (row, bar) = (&rows.as_slice()[..len], rows.as_slice()[11]);
    let (above, equal) = (row.iter().filter(|&&x| x > bar).count(), row.iter().filter(|&&x| x == bar).count());
    for k in [above, above + 1, above + equal - 1, above + equal] {
        let got = InTopK::new().context(&STRICT).run(&device_rows, &device_targets, k as i32).unwrap();
        assert_same_bits(&got, &in_top_k(&rows, &targets, k as i32).unwrap());
        for ties in ["index", "optimistic", "pessimistic"] {
            let op = TopKHit::new().context(&STRICT).ties(ties);
            assert_same_bits(&op.run(&device_rows, &device_targets, k).unwrap(), &op.run(&rows, &targets, k).unwrap());
        }
    }
}

fn positions_go_past_32_bits() {
    if lacks_gpu() {
        return;
    }
    if is_simulated() {
        return skip("the simulator would take minutes");
    }
    let mut bytes = Tensor::<u8, _>::zeros([5 << 30]).unwrap();
    bytes.as_mut_slice()[(1 << 32) + 7] = 1;
    assert_eq!(arg_max(bytes.to(GPU).unwrap(), 0).unwrap().to(Cpu).unwrap().as_slice(), [(1 << 32) + 7]);
}

tests! {
    positions_go_past_32_bits
    ;
    the_first_best_is_found_in_every_layout
    top_k_is_the_cpus_for_any_k
    targets_are_ranked_in_long_rows
}
