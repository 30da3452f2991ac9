//! The forms of a call: typed and erased, allocating and not, failing and cancelled.

use opsmith::dtype::{DType, f16};
use opsmith::linalg::*;
use opsmith::rank::Rank;
use opsmith::registry::{Placeholder, Registry, built_in};
use opsmith::*;
use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

fn message<T>(outcome: Result<T>) -> String {
    outcome.err().expect("it should fail").to_string()
}

fn identities(count: usize, n: usize) -> Tensor<f32, Rank<3>> {
    Tensor::from_fn([count, n, n], |[_, i, j]| if i == j { 4.0 } else { 0.0 }).unwrap()
}

#[test]
fn the_registry_lists_dtypes_ranks_and_labels() {
    let listing = |name| {
        let kernels = Vec::from_iter(built_in().find(name).unwrap().kernels());
        let dtypes = BTreeSet::from_iter(kernels.iter().map(|kernel| kernel.dtype()));
        let ranks = BTreeSet::from_iter(kernels.iter().map(|kernel| kernel.rank()));
        let labels = BTreeSet::from_iter(kernels.iter().map(|kernel| kernel.label()));
        let devices = BTreeSet::from_iter(kernels.iter().map(|kernel| kernel.device().kind()));
        assert_eq!(
            (devices, kernels.len()),
            (["cpu", "cuda", "opencl"].into(), 3 * dtypes.len() * ranks.len() * labels.len())
        );
        let dtypes = Vec::from_iter(dtypes.iter().map(|dtype| dtype.name())).join(" ");
        (dtypes, Vec::from_iter(ranks), Vec::from_iter(labels))
    };
    let ordered = "bool u8 u16 u32 u64 i8 i16 i32 i64 f16 bf16 f32 f64";
    assert_eq!(listing("ArgMax"), (ordered.into(), (1..=8).collect(), vec![None]));
    assert_eq!(listing("Cholesky"), ("f16 bf16 f32 f64 c64 c128".into(), (2..=8).collect(), vec![None]));
    assert_eq!(listing("DataFormatDimMap"), ("u16 i16 i32 i64".into(), (0..=8).collect(), vec![None, Some("host")]));
    assert_eq!(listing("DataFormatVecPermute"), ("u16 i16 i32 i64".into(), vec![1, 2], vec![None, Some("host")]));
}

#[test]
fn a_kernel_is_picked_by_device_constraints_and_label() {
    let op = built_in().find("DataFormatDimMap").unwrap();
    let kernel = op.kernel(Device::Cpu).constraint("T", DType::I64).rank(1).label("host").find().unwrap();
    assert_eq!(kernel.to_string(), "DataFormatDimMap<i64, rank 1> on cpu labelled \"host\"");
    let mapped = kernel.call().input(Tensor::from_vec(vec![1_i64, 3], [2]).unwrap()).run().unwrap().remove(0);
    assert_eq!(Tensor::<i64>::try_from(mapped).unwrap().as_slice(), [2, 1]);
    assert!(message(kernel.call().input(Tensor::from_vec(vec![1_i32], [1]).unwrap()).run()).contains("dtype i32"));
}

#[test]
fn no_match_lists_what_exists() {
    assert!(message(built_in().find("Argmax")).contains("there is no op `Argmax`; there are: ArgMax, ArgMin, "));
    let query = || DataFormatDimMap::op().kernel(Device::Cpu);
    assert_eq!(
        message(query().constraint("T", DType::F32).find()),
        "DataFormatDimMap: no kernel for cpu, T = f32; there are: cpu, cuda, opencl; T in [i16, u16, i32, i64]; ranks 0 to 8; labels: host"
    );
    assert_eq!(query().label("fast").find().unwrap_err().kind(), ErrorKind::NotFound);
    assert_eq!(message(Registry::new().with(&[ArgMax::op(), ArgMax::op()])), "two ops are named `ArgMax`");
}

#[test]
fn errors_name_the_op_the_argument_and_the_value() {
    let (wide, square) = (Tensor::<f32, _>::zeros([2, 3]).unwrap(), identities(2, 3));
    let erased = || Cholesky::op().call();
    let expected = [
        (message(arg_max(&wide, 2)), "ArgMax: `dimension` must be in [-2, 2), but is 2"),
        (message(arg_max(&wide, u64::MAX)), "ArgMax: `dimension` is 18446744073709551615, which does not fit i64"),
        (message(top_k(&wide, 4)), "TopKV2: `k` must be in [0, 3], the length of the axis, but is 4"),
        (message(cholesky(&wide)), "Cholesky: `input` must have shape [.., N, N], but has [2, 3]"),
        (message(data_format_dim_map(&[0, 7])), "DataFormatDimMap: `x` = 7 at batch index 1 is out of range"),
        (
            message(solve(&square, &wide)),
            "MatrixSolve: `rhs` must have shape [.., N, K] with N = 3 as in `matrix` [2, 3, 3], but has [2, 3]",
        ),
        (
            message(matmul(&square, &identities(3, 3))),
            "BatchMatMulV2: the batch [3] of `y` does not broadcast with the batch [2] of `x`",
        ),
        (
            message(Cholesky::new().run_into(&square, &mut identities(1, 3))),
            "Cholesky: the output `output` must have shape [2, 3, 3], but has [1, 3, 3]",
        ),
        (message(erased().run()), "Cholesky: the inputs are input, but 0 were given"),
        (message(erased().attr("upper", true).run()), "Cholesky: there is no attribute `upper`; there are: none"),
        (message(Inverse::op().call().attr("adjoint", 1).run()), "MatrixInverse: `adjoint` must be a bool, but is 1"),
    ];
    expected.iter().for_each(|(got, wanted)| assert_eq!(got, wanted));
}

#[test]
fn shapes_are_inferred_without_data() {
    assert_eq!(ArgMax::new().infer::<f32>(&[1 << 40, 5, 7], 1).unwrap(), [1 << 40, 7]);
    assert_eq!(Range::new().infer(0_i64, 1 << 50, 2).unwrap(), [1 << 49]);
    let (q, r) = Qr::new().full_matrices(true).infer::<f64>(&[9, 5, 3]).unwrap();
    assert!(q == [9, 5, 5] && r == [9, 5, 3]);
    let tensor = |shape: &[usize]| Placeholder::new(DType::C64, shape).unwrap();
    let product = Matmul::op().call().input(tensor(&[4, 1, 2, 3])).input(tensor(&[6, 5, 3])).attr("adj_y", true);
    assert_eq!(product.infer().unwrap(), [tensor(&[4, 6, 2, 5])]);
}

#[test]
fn static_ranks_carry_through() {
    let best: Tensor<i32, Rank<2>> = ArgMax::new().output_type::<i32>().run(&identities(2, 3), -1).unwrap();
    assert_eq!(best.as_slice(), [0, 1, 2, 0, 1, 2]);
    let _: Tensor<f32, Rank<4>> = matmul(identities(2, 3), identities(2, 3).reshape([2, 1, 3, 3]).unwrap()).unwrap();
    let _: Tensor<f32, Rank<1>> = determinant(&identities(2, 3)).unwrap();
    let (e, v): (Tensor<f32, Rank<2>>, Tensor<f32, Rank<3>>) =
        Eigh::new().compute_v(false).run(&identities(2, 3)).unwrap();
    assert_eq!((e.as_slice(), v.shape()), (&[4.0; 6][..], &[0, 0, 0][..]));
    Eigh::new().compute_v(false).run_into(identities(2, 3), &mut e.clone(), ()).unwrap();
}

#[test]
fn an_owned_input_lends_its_buffer() {
    for n in [3, 20, 130] {
        let (input, rhs) = (identities(11, n), identities(11, n));
        let (input_at, rhs_at) = (input.as_slice().as_ptr(), rhs.as_slice().as_ptr());
        let borrowed = cholesky(&input).unwrap();
        assert_ne!(borrowed.as_slice().as_ptr(), input_at);
        let factor = cholesky(input).unwrap();
        assert_eq!((factor.as_slice().as_ptr(), &factor), (input_at, &borrowed));
        let solution = triangular_solve(factor, rhs).unwrap();
        assert_eq!((solution.as_slice().as_ptr(), &solution), (rhs_at, &borrowed));
    }
}

#[test]
fn a_failed_matrix_is_named_and_leaves_its_neighbours_alone() {
    for n in [2, 9, 130] {
        let mut input = identities(21, n);
        [17, 5].into_iter().for_each(|item| input.as_mut_slice()[(item + 1) * n * n - 1] = -1.0);
        let input = input.reshape([3, 7, n, n]).unwrap();
        let error = cholesky(&input).unwrap_err();
        assert_eq!(error.to_string(), "Cholesky: input at batch index 5 is not positive definite");
        assert_eq!((error.batch_index(), error.failure()), (Some(5), Some(Failure::NotPositiveDefinite)));

        let (factors, statuses) = Cholesky::new().run_with_status(&input).unwrap();
        assert_eq!(statuses.shape(), [3, 7]);
        let good = cholesky(&identities(1, n)).unwrap();
        for (item, (factor, status)) in factors.as_slice().chunks(n * n).zip(statuses.as_slice()).enumerate() {
            match item {
                5 | 17 => assert!(status.failure() == error.failure() && factor.iter().all(|x| x.is_nan())),
                _ => assert!(status.is_ok() && factor == good.as_slice()),
            }
        }
    }
}

#[test]
fn a_broadcast_matrix_that_fails_fails_everywhere_that_it_is_used() {
    let mut matrices = identities(2, 3);
    matrices.as_mut_slice()[9] = 0.0;
    let rhs = Tensor::<f32, _>::zeros([40, 2, 3, 50]).unwrap();
    let (x, statuses) = Solve::new().run_with_status(&matrices, &rhs).unwrap();
    assert!(statuses.as_slice().iter().enumerate().all(|(item, status)| status.is_ok() == (item % 2 == 0)));
    assert!(x.as_slice().iter().enumerate().all(|(flat, x)| x.is_nan() == (flat / 150 % 2 == 1)));
    assert_eq!(solve(&matrices, &rhs).unwrap_err().batch_index(), Some(1));
}

#[test]
fn views_are_checked_once_and_then_trusted() {
    let mut elements = Vec::from_iter(0..12);
    let view = View::new(&elements, [3, 4]).unwrap();
    let picked = view.slice(1, 1.., -2).unwrap().transpose();
    assert_eq!(Vec::from_iter(picked.iter()), [3, 7, 11, 1, 5, 9]);
    assert_eq!(Vec::from_iter(view.at(1, 2).unwrap().broadcast([2, 3]).unwrap().iter()), [2, 6, 10, 2, 6, 10]);
    assert_eq!(picked.cast::<f16>().unwrap()[[1, 2]], f16::from_f32(9.0));
    assert!(picked.reshape([6]).is_err() && view.permute(&[0, 0]).is_err() && view.slice(0, ..4, 1).is_err());
    assert!(View::strided(&elements, [3, 4], &[4, 1], 1).is_err());
    assert!(View::strided(&elements, [3, 4], &[-4, 1], 7).is_err());
    assert!(View::strided(&elements, [usize::MAX, 3], &[0, 0], 0).is_err());
    assert!(message(ViewMut::strided(&mut elements, [3, 4], &[2, 1], 0)).contains("overlaps itself"));
    assert!(Tensor::<u8>::zeros(vec![1; 9]).is_err());
    assert_eq!(Tensor::<u8, _>::zeros([1 << 40, 1 << 40]).unwrap_err().kind(), ErrorKind::ResourceExhausted);
}

#[test]
fn a_raised_flag_cancels_the_call() {
    let context = Context::new().with_cancel(Arc::new(AtomicBool::new(true)));
    for n in [3, 130] {
        assert_eq!(Cholesky::new().context(&context).run(&identities(9, n)).unwrap_err().kind(), ErrorKind::Cancelled);
    }
    assert_eq!(ArgMax::new().context(&context).run(&[1, 2], 0).unwrap_err().kind(), ErrorKind::Cancelled);
}

#[test]
fn long_sequences_keep_every_digit() {
    let count = (1 << 24) + 3;
    assert_eq!(range(-16_777_216.0_f32, 4.0, 1.0).unwrap().as_slice()[count - 2..], [1.0, 2.0, 3.0]);
}

/// A caller's fixed sizes stay on lanes, while a tensor of this order is multiplied in tiles.
#[test]
fn a_small_product_has_the_same_bits_on_both_paths() {
    let x: [[f32; 13]; 13] = std::array::from_fn(|i| std::array::from_fn(|j| ((13 * i + j) as f32).sin()));
    let on_lanes: [[f32; 13]; 13] = opsmith::linalg::Matmul::new().collect(&x, &x).unwrap();
    let tensor = opsmith::Tensor::from_vec(x.concat(), [13, 13]).unwrap();
    assert_eq!(opsmith::linalg::matmul(&tensor, &tensor).unwrap().as_slice(), on_lanes.concat());
}
