//! The paths that only rows of some lengths reach, against plain loops.

use opsmith::dtype::{Ordered, f16};
use opsmith::{ArgMax, ArgMin, Context, InTopK, Isa, Tensor, TopK, TopKAlong};

fn contexts() -> [Context; 2] {
    [
        Context::serial(),
        Context::new().with_pool(rayon::ThreadPoolBuilder::new().num_threads(3).build().unwrap().into()),
    ]
}

/// Few distinct values, so that the best is tied many times; the very best are rare.
fn scrambled(flat: usize) -> u8 {
    let hash = (flat as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15).rotate_left(29).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    (hash >> 32).trailing_zeros() as u8
}

#[test]
fn the_first_best_is_found_in_every_layout() {
    let shapes = [
        [1, 3_000_001, 1],
        [3, 700_001, 1],
        [1, 400_003, 5],
        [1, 1003, 4099],
        [2, 259, 9001],
        [300_001, 10, 1],
        [70, 130, 200],
        [40_003, 2, 2],
        [5001, 70, 3],
        [3001, 5, 31],
        [301, 3, 100],
    ];
    for [outer, len, inner] in shapes {
        let bytes = Tensor::from_fn([outer, len, inner], |[o, at, i]| scrambled((o * len + at) * inner + i)).unwrap();
        let wanted = Tensor::from_fn([outer, inner], |[o, i]| {
            (0..len).rev().max_by_key(|&at| bytes[[o, at, i]]).unwrap() as i64
        })
        .unwrap();
        let negated = Tensor::from_fn([outer, len, inner], |index| -f64::from(bytes[index])).unwrap();
        let reversed = bytes.view().slice(1, .., -1).unwrap().cast::<f32>().unwrap();
        for context in &contexts() {
            assert_eq!(ArgMax::new().context(context).run(&bytes, 1).unwrap(), wanted);
            assert_eq!(ArgMin::new().context(context).run(&negated, 1).unwrap(), wanted);
            assert_eq!(
                ArgMax::new().context(context).run(reversed.view().slice(1, .., -1).unwrap(), 1).unwrap(),
                wanted
            );
        }
    }
}

#[test]
fn top_k_is_the_start_of_a_stable_sort() {
    let len = 20_011;
    let row = |kind: usize, at: usize| match kind {
        0 => f32::from(scrambled(at)),
        1 => at as f32,
        2 => -(at as f32),
        3 => 1.0,
        4 => f32::from(at.is_multiple_of(32)) * at as f32,
        _ => (at as f32).powi(2).sin(),
    };
    let rows = Tensor::from_fn([6, len], |[kind, at]| row(kind, at)).unwrap();
    for k in [1, 5, 10, 11, 32, 33, 50, 1000, len / 2, len - 1, len] {
        let (_, indices) = TopK::new().run(&rows, k).unwrap();
        for (kind, found) in indices.as_slice().chunks(k).enumerate() {
            let mut order = Vec::from_iter(0..len as i32);
            order.sort_by(|&a, &b| rows[[kind, b as usize]].partial_cmp(&rows[[kind, a as usize]]).unwrap());
            assert_eq!(found, &order[..k], "row {kind}, k = {k}");
        }
    }
}

fn ranks_many_short_rows_as_it_does_one<T: Ordered>() {
    let edges = [f64::NAN, f64::NEG_INFINITY, -0.0, 0.0, f64::INFINITY, 1e-42, -3.0];
    let entry = |at: usize| if at.is_multiple_of(3) { edges[at / 3 % 7] } else { f64::from(scrambled(at)) };
    for (len, k) in [(1, 1), (2, 2), (3, 1), (7, 7), (20, 3), (32, 32), (33, 31), (64, 8), (127, 16), (128, 8)] {
        let rows = Tensor::from_fn([53, len], |[row, at]| entry(row * len + at)).unwrap().view().cast::<T>().unwrap();
        for (input, axis, largest) in [(rows.view(), 1, true), (rows.view().transpose(), 0, false)] {
            let [side_by_side, one_by_one] = [Context::new(), Context::new().with_isa(Isa::SCALAR)].map(|context| {
                let (values, indices) =
                    TopKAlong::new().largest(largest).context(&context).run(input, k, axis).unwrap();
                (format!("{:?}", values.as_slice()), indices)
            });
            assert_eq!(side_by_side, one_by_one, "{k} of {len} along {axis}");
        }
    }
}

#[test]
fn top_k_of_short_rows_keeps_the_order_of_ties_and_nan() {
    ranks_many_short_rows_as_it_does_one::<u8>();
    ranks_many_short_rows_as_it_does_one::<f16>();
    ranks_many_short_rows_as_it_does_one::<i32>();
    ranks_many_short_rows_as_it_does_one::<f32>();
    ranks_many_short_rows_as_it_does_one::<i64>();
    ranks_many_short_rows_as_it_does_one::<f64>();
}

/// Rows of ordinary numbers, each with a few others at the edges of the order.
fn rows_with_edges(count: usize, len: usize) -> Tensor<f64, opsmith::rank::Rank<2>> {
    const EDGES: [f64; 8] = [0.0, 5e-324, 1e-40, 1e-7, 3.0, 250.0, f64::INFINITY, f64::NAN];
    let pick = |seed: usize, choices: usize| (seed.wrapping_mul(0x9E37_79B9_7F4A_7C15_u64 as usize) >> 20) % choices;
    let entry = |[row, at]: [usize; 2]| {
        let edge = (0..3).map(|nth| (row * 3 + nth) * 1009 + len).find(|&seed| pick(seed, len) == at);
        let signed = |seed| EDGES[pick(seed + 77, EDGES.len())] * [1.0, -1.0][pick(seed * seed, 2)];
        edge.map_or([-1.0, 0.0, 1.0][row % 3] * f64::from(scrambled(row * len + at)), signed)
    };
    Tensor::from_fn([count, len], entry).unwrap()
}

fn check_every_length<T: Ordered>() {
    for len in (1..=140).chain([255, 256, 257, 1023, 1500]) {
        let rows = rows_with_edges(101, len + 1).view().cast::<T>().unwrap();
        let with_gaps = rows.view().slice(1, ..len, 1).unwrap();
        let (dense, exact) = (with_gaps.cast::<T>().unwrap(), with_gaps.cast::<f64>().unwrap());
        let [largest, smallest] = [1.0, -1.0].map(|sign| {
            let first = |row: &[f64]| {
                let best = (0..len).fold(0, |best, at| if sign * row[at] > sign * row[best] { at } else { best });
                row.iter().position(|x| x.is_nan()).unwrap_or(best) as i64
            };
            Vec::from_iter(exact.as_slice().chunks(len).map(first))
        });
        for context in Isa::available().map(|isa| Context::serial().with_isa(isa)) {
            for rows in [dense.view(), with_gaps] {
                let case = format!("{} rows of {len} on {}", T::DTYPE, context.isa());
                assert_eq!(ArgMax::new().context(&context).run(rows, 1).unwrap().as_slice(), largest, "{case}");
                assert_eq!(ArgMin::new().context(&context).run(rows, 1).unwrap().as_slice(), smallest, "{case}");
            }
        }
    }
}

#[test]
fn the_first_best_is_found_at_every_length() {
    check_every_length::<u8>();
    check_every_length::<f16>();
    check_every_length::<i32>();
    check_every_length::<u64>();
    check_every_length::<f32>();
    check_every_length::<f64>();
}

#[test]
fn the_classes_ahead_are_counted_at_every_length() {
    for len in 1..=70 {
        let rows = rows_with_edges(200, len).view().cast::<f32>().unwrap();
        let targets = Vec::from_iter((0..200).map(|row| (row * 7 % len) as i32));
        for k in [1, 3, len as i32] {
            let is_hit = |(row, &target): (&[f32], &i32)| {
                let ahead = row.iter().filter(|&&x| x > row[target as usize]).count();
                row.iter().all(|x| x.is_finite()) && (ahead as i32) < k
            };
            let wanted = Vec::from_iter(rows.as_slice().chunks(len).zip(&targets).map(is_hit));
            assert_eq!(InTopK::new().run(&rows, &targets, k).unwrap().as_slice(), wanted, "{k} of {len}");
        }
    }
}
