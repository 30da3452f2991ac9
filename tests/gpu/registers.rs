//! A matrix gets a thread of its own only while it fits in that thread's registers.

use crate::support::*;
use opsmith::__private::gpu::{self, Report};
use opsmith::AnyTensor;
use opsmith::dtype::DType;
use opsmith::linalg::*;
use opsmith::registry::{Call, Op, Placeholder, Route};

const FIELDS: &[DType] = &[DType::F32, DType::F64, DType::C64, DType::C128];
const HALVES: &[DType] = &[DType::F16, DType::BF16];
const INTEGERS: &[DType] = &[DType::I16, DType::I32, DType::I64];
/// From 12.9 on, NVRTC has a cache too, which would skip the assembler.
const UNCACHED: &[(&str, &str)] = &[("OPSMITH_CACHE_DIR", ""), ("CUDA_CACHE_DISABLE", "1")];

fn ops() -> [&'static Op; 11] {
    [
        Cholesky::op(),
        Lu::op(),
        Determinant::op(),
        LogDeterminant::op(),
        Inverse::op(),
        Solve::op(),
        TriangularSolve::op(),
        Qr::op(),
        Eigh::op(),
        Svd::op(),
        Matmul::op(),
    ]
}

/// What the assembler says of the traced kernel for square inputs. `None` if they go to a cooperative one.
fn traced(op: &'static Op, dtype: DType, n: usize) -> Option<Report> {
    let input = AnyTensor::zeros(dtype, &[2, n, n]).unwrap().view().to(GPU).unwrap();
    let before = gpu::reports().len();
    // Zeros are singular, which is no matter here.
    let _ = op.inputs().fold(op.call().context(&STRICT), |call, _| call.input(&input)).run();
    gpu::reports().drain(before..).find(|report| report.kernel.starts_with(&format!("opsmith_{}_", op.name())))
}

/// What is wrong with the largest order up to 8 that is traced, if anything.
fn fault(op: &'static Op, dtype: DType) -> Option<Report> {
    let (n, report) = (1..=8).rev().find_map(|n| Some((n, traced(op, dtype, n)?))).unwrap();
    // The SVD of order 7 would take too long to compile.
    let singles = if op.name() == "Svd" { 6 } else { 8 };
    (n < if dtype.size() <= 4 { singles } else { 4 } || report.spilled != Some(0)).then_some(report)
}

fn the_largest_traced_kernels_do_not_spill() {
    if lacks_gpu() || in_child(UNCACHED).is_some() {
        return;
    }
    let calls = ops().into_iter().flat_map(|op| FIELDS.iter().map(move |&dtype| (op, dtype)));
    let faults = Vec::from_iter(calls.chain([(Matmul::op(), DType::I64)]).filter_map(|(op, dtype)| fault(op, dtype)));
    assert!(faults.is_empty(), "{faults:#?}");
}

fn no_traced_kernel_spills() {
    if lacks_gpu() || in_child(UNCACHED).is_some() {
        return;
    }
    let floats = [FIELDS, HALVES].concat();
    let calls = ops().into_iter().flat_map(|op| floats.iter().map(move |&dtype| (op, dtype)));
    let calls = calls.chain(INTEGERS.iter().map(|&dtype| (Matmul::op(), dtype)));
    let cases = calls.flat_map(|(op, dtype)| (1..=8).map(move |n| (op, dtype, n)));
    let reports = Vec::from_iter(sampled(cases, 53).filter_map(|(op, dtype, n)| traced(op, dtype, n)));
    assert!(!reports.is_empty() && reports.iter().all(|report| report.spilled == Some(0)), "{reports:?}");
}

/// None is too small for a cooperative kernel, and yet too large for a thread.
fn every_small_matrix_has_a_kernel() {
    let sides = (1..=17).flat_map(|m| (1..=17).map(move |n| (m, n)));
    let calls = ops().into_iter().flat_map(|op| FIELDS.iter().map(move |&dtype| (op, dtype)));
    let stranded =
        calls.flat_map(|call| sides.clone().map(move |sides| (call, sides))).filter(|&((op, dtype), (m, n))| {
            let shapes = match op.name() {
                "Qr" | "Svd" => vec![[m, n]],
                "BatchMatMulV2" => vec![[m, n], [n, n.min(m)]],
                "MatrixSolve" | "MatrixTriangularSolve" => vec![[m, m], [m, n]],
                _ if m == n => vec![[m, m]],
                _ => return false,
            };
            let input = |[rows, cols]: [usize; 2]| Placeholder::new(dtype, &[9, rows, cols]).unwrap();
            shapes.into_iter().map(input).fold(op.call(), Call::input).route(GPU).unwrap() != Route::Direct
        });
    let stranded = Vec::from_iter(stranded.map(|((op, dtype), sides)| (op.name(), dtype, sides)));
    assert!(stranded.is_empty(), "{stranded:?}");
}

/// The exponential holds more matrices than any other body.
fn the_largest_graphs_leave_small_frames() {
    if lacks_gpu() || in_child(UNCACHED).is_some() {
        return;
    }
    for &dtype in FIELDS {
        let (n, report) = (1..=16).rev().find_map(|n| Some((n, traced(Exponential::op(), dtype, n)?))).unwrap();
        assert!(n >= 4 && report.frame.unwrap() <= 1024, "{report:?}");
    }
}

tests! {
    every_small_matrix_has_a_kernel
    the_largest_graphs_leave_small_frames
    the_largest_traced_kernels_do_not_spill
    no_traced_kernel_spills
}
