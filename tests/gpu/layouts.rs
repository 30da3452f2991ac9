//! Copies and batches whose layouts decide how threads reach memory.

use crate::support::*;
use opsmith::__private::gpu;
use opsmith::body::*;
use opsmith::dtype::{Element, c128};
use opsmith::linalg::{BandedTriangularSolve, TridiagonalSolve};
use opsmith::rank::DynRank;
use opsmith::{Cpu, Place, View};

#[op]
fn product<T: Float>(a: Mat<T, N, N>, b: Mat<T, N, N>) -> Mat<T, N, N> {
    a * b
}

/// Whole, off the alignment of a pack, transposed, reversed and broadcast.
fn views<T: Element, D: Place>(x: View<'_, T, DynRank, D>) -> [View<'_, T, DynRank, D>; 7] {
    let turned = x.permute(&[0, 2, 1]).unwrap();
    let shape = turned.shape().to_vec();
    [
        x,
        x.slice(2, 16.., 1).unwrap(),
        x.slice(2, 1..17, 1).unwrap(),
        turned,
        turned.slice(1, .., -1).unwrap(),
        x.permute(&[2, 1, 0]).unwrap(),
        turned.slice(0, ..1, 1).unwrap().broadcast(&shape[..]).unwrap(),
    ]
}

fn copy_each_view<T: Element>(shape: [usize; 3]) {
    let x = filled::<T>(&shape, |flat| (flat % 251) as f64);
    let on_device = x.to(GPU).unwrap();
    for (view, wanted) in views(on_device.view()).into_iter().zip(views(x.view())) {
        assert_same_bits(&view.to(GPU).unwrap(), &wanted.to(Cpu).unwrap());
        assert_same_bits(&view.cast::<f64>().unwrap(), &wanted.cast::<f64>().unwrap());
    }
}

fn copies_in_packs_and_tiles_reach_each_element() {
    if lacks_gpu() {
        return;
    }
    copy_each_view::<u8>([2, 33, 48]);
    copy_each_view::<f32>([3, 70, 36]);
    copy_each_view::<f32>([17, 2, 65]);
    copy_each_view::<c128>([1, 16, 17]);
}

fn broadcast_batches_pass_through_tiles() {
    if lacks_gpu() || in_child(&[("OPSMITH_CACHE_DIR", ""), ("CUDA_CACHE_DISABLE", "1")]).is_some() {
        return;
    }
    let batches: [(&[usize], &[usize]); 3] = [(&[3, 37], &[37]), (&[2, 1, 5], &[7, 5]), (&[2, 1, 3, 1], &[4, 1, 3])];
    for ((left, right), n) in batches.into_iter().zip([8, 3, 2]) {
        let [a, b] = [left, right].map(|batch| filled::<f32>(&[batch, &[n, n]].concat(), noise));
        let got = Product::new().context(&STRICT).run(a.to(GPU).unwrap(), b.to(GPU).unwrap()).unwrap();
        assert_same_bits(&got, &product(&a, &b).unwrap());
    }
    let reports = Vec::from_iter(gpu::reports().into_iter().filter(|report| report.kernel.contains("Product")));
    assert!(reports.len() == 3 && reports.iter().all(|report| report.spilled == Some(0)), "{reports:?}");
}

/// The lengths end within a stretch of rows, and the batches within a warp.
fn sweep_in_stages<T: opsmith::dtype::Field>(batch: &[usize], n: usize, columns: usize) {
    let [bands, rhs] = [[3, n], [n, columns]].map(|core| filled::<T>(&[batch, &core].concat(), |at| 2.0 + noise(at)));
    let [device_bands, device_rhs] = [&bands, &rhs].map(|input| input.to(GPU).unwrap());
    let op = TridiagonalSolve::new().context(&STRICT);
    assert_same_bits(&op.run(&device_bands, &device_rhs).unwrap(), &op.run(&bands, &rhs).unwrap());
    let op = BandedTriangularSolve::new().context(&STRICT).lower(n.is_multiple_of(2));
    assert_same_bits(&op.run(&device_bands, &device_rhs).unwrap(), &op.run(&bands, &rhs).unwrap());
}

fn long_rows_pass_through_stages() {
    if lacks_gpu() {
        return;
    }
    sweep_in_stages::<f32>(&[37], 21, 1);
    sweep_in_stages::<f32>(&[70], 16, 1);
    sweep_in_stages::<f32>(&[5], 9, 7);
    sweep_in_stages::<c128>(&[3, 11], 5, 1);
}

tests! {
    long_rows_pass_through_stages
    copies_in_packs_and_tiles_reach_each_element
    broadcast_batches_pass_through_tiles
}
