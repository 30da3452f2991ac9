//! The paths that only large inputs reach, against plain loops.

use opsmith::{ArgMax, ArgMin, Context, Tensor, TopK};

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
