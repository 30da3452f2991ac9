//! A matrix gets a thread of its own only while it fits in that thread's registers.

use crate::support::*;
use opsmith::__private::gpu::{self, Report};
use opsmith::AnyTensor;
use opsmith::dtype::DType;
use opsmith::linalg::*;
use opsmith::registry::Op;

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
    (n < if dtype.size() <= 4 { 8 } else { 4 } || report.spilled != Some(0)).then_some(report)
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

tests! {
    the_largest_traced_kernels_do_not_spill
    no_traced_kernel_spills
}
