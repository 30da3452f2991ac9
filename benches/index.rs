//! The index ops on all threads, beside a plain read or write of the same bytes and the argminmax crate.

mod support;

use argminmax::NaNArgMinMax;
use opsmith::dtype::{Ordered, bf16, f16};
use opsmith::{ArgMax, DataFormatDimMap, InTopK, LinSpace, Range, Tensor, TopK, View};
use rayon::prelude::*;
use std::hint::black_box;
use support::{Bench, random, read};

/// Far more than a processor's cache holds.
const BYTES: usize = 96 << 20;

fn data<T: Ordered>(count: usize) -> Vec<T> {
    let scale = if T::DTYPE.is_inexact() { 1.0 } else { 120.0 };
    let numbers = Vec::from_iter(random(1).map(|x| (x + f64::from(!T::DTYPE.is_inexact())) * scale).take(count));
    View::new(&numbers, [count]).unwrap().cast().unwrap().into_vec()
}

fn floor<T: bytemuck::Pod>(elements: &[T]) {
    read(bytemuck::cast_slice(elements), rayon::current_num_threads());
}

fn arg_max<T: Ordered + bytemuck::Pod>(bench: &mut Bench, peer: Option<fn(&[T]) -> usize>) {
    let all = std::cell::LazyCell::new(|| data::<T>(BYTES / size_of::<T>()));
    let count = BYTES / size_of::<T>();
    let layouts = [
        ("long rows", vec![count / 50_257, 50_257], 1),
        ("one vector", vec![count], 0),
        ("leading axis", vec![count / 4096, 4096], 0),
        ("leading axis, 3 columns", vec![count / 3, 3], 0),
        ("middle axis", vec![count / (200 * 9000), 200, 9000], 1),
        ("middle axis of 21", vec![count / (21 << 16), 21, 1 << 16], 1),
        ("rows of 1000", vec![count / 1000, 1000], 1),
        ("rows of 10", vec![count / 10, 10], 1),
    ];
    for (name, shape, axis) in layouts {
        let elements = || &all[..shape.iter().product()];
        let mut output = Tensor::<i64>::zeros(ArgMax::new().infer::<T>(&shape, axis).unwrap()).unwrap();
        let mut ours =
            || ArgMax::new().run_into(View::new(elements(), shape.clone()).unwrap(), axis, &mut output).unwrap();
        let mut theirs = || elements().par_chunks(shape[axis]).for_each(|row| _ = black_box(peer.unwrap()(row)));
        let contenders: &mut [support::Contender] =
            &mut [("read", &mut || floor(elements())), ("opsmith", &mut ours), ("argminmax", &mut theirs)];
        let count = if peer.is_some() && axis + 1 == shape.len() { 3 } else { 2 };
        bench.row(&format!("arg_max/{}/{name}", T::DTYPE), 1, &mut contenders[..count]);
    }
}

fn ranking(bench: &mut Bench) {
    let all = std::cell::LazyCell::new(|| data::<f32>(BYTES / 4));
    for (classes, k) in [(1000, 5), (128_256, 50)] {
        let rows = BYTES / 4 / classes;
        let view = || View::new(&all[..rows * classes], [rows, classes]).unwrap();
        let (mut values, mut indices) = (Tensor::zeros([rows, k]).unwrap(), Tensor::zeros([rows, k]).unwrap());
        // A hit is the dearest case, since a miss ends early.
        let (targets, mut hits) =
            (std::cell::LazyCell::new(|| opsmith::arg_max(view(), -1).unwrap()), vec![false; rows]);
        bench.row(
            &format!("top_k/f32/{k} of {classes}"),
            1,
            &mut [
                ("read", &mut || floor(&all[..rows * classes])),
                ("top_k", &mut || TopK::new().run_into(view(), k, &mut values, &mut indices).unwrap()),
                ("in_top_k", &mut || InTopK::new().run_into(view(), &*targets, k as i64, &mut hits).unwrap()),
            ],
        );
    }
}

fn sequences(bench: &mut Bench) {
    let count = BYTES / 8;
    let (mut floats, mut ints, mut filled) = (vec![0.0_f32; 2 * count], vec![0_i64; count], vec![0_i64; count]);
    bench.row(
        "sequence/96 MB",
        1,
        &mut [
            ("write", &mut || filled.par_chunks_mut(1 << 17).for_each(|part| part.fill(black_box(3)))),
            ("range i64", &mut || Range::new().run_into(0, count as i64, 1, &mut ints).unwrap()),
            ("lin_space f32", &mut || LinSpace::new().run_into(0.0, 1.0, 2 * count, &mut floats).unwrap()),
        ],
    );
    let (axes, mut mapped, mut copied) = (vec![-3_i32; count], vec![0; count], vec![0; count]);
    let mut copy =
        || copied.par_chunks_mut(1 << 18).zip(axes.par_chunks(1 << 18)).for_each(|(to, from)| to.copy_from_slice(from));
    bench.row(
        "dim_map/i32",
        1,
        &mut [("copy", &mut copy), ("opsmith", &mut || DataFormatDimMap::new().run_into(&axes, &mut mapped).unwrap())],
    );
}

fn one_small_call(bench: &mut Bench) {
    let (logits, mut best) = (Tensor::from_vec(data::<f32>(64), [4, 16]).unwrap(), Tensor::zeros([4]).unwrap());
    bench.row(
        "call/arg_max 4x16",
        1,
        &mut [
            ("opsmith", &mut || ArgMax::new().run_into(black_box(&logits), -1, &mut best).unwrap()),
            ("argminmax", &mut || {
                black_box(logits.as_slice()).chunks(16).for_each(|row| _ = black_box(row.nanargmax()))
            }),
        ],
    );
}

fn main() {
    let mut bench = Bench::new();
    arg_max::<f32>(&mut bench, Some(|row| row.nanargmax()));
    arg_max::<bf16>(&mut bench, None);
    arg_max::<f16>(&mut bench, Some(|row| row.nanargmax()));
    arg_max::<u8>(&mut bench, Some(|row| argminmax::ArgMinMax::argmax(&row)));
    arg_max::<i64>(&mut bench, Some(|row| argminmax::ArgMinMax::argmax(&row)));
    ranking(&mut bench);
    sequences(&mut bench);
    one_small_call(&mut bench);
    bench.finish();
}
