//! How derived ops are called: shared inputs, failed items, and what is refused.

use super::{assert_close, assert_near, entries, moved, noise, random, run};
use opsmith::dtype::DType;
use opsmith::linalg::{Cholesky, Matmul, Solve};
use opsmith::{AnyTensor, Context, Isa, LinSpace, Tensor, TopK};
use std::sync::Arc;

#[test]
fn a_shared_gradient_is_an_accurate_sum_with_the_same_bits_on_any_threads() {
    let mut next = noise(1);
    for (count, n) in [(700_001, 3), (3001, 20)] {
        let weights = Tensor::from_fn([n, n], |_| next() as f32).unwrap();
        let [x, cotangents] = [0; 2].map(|_| Tensor::from_fn([count, n, 1], |_| 1.5 + next() as f32).unwrap());
        let pool = Arc::new(rayon::ThreadPoolBuilder::new().num_threads(3).build().unwrap());
        let contexts = [Context::serial(), Context::new().with_pool(pool), Context::new().with_isa(Isa::SCALAR)];
        let [first, others @ ..] = contexts.map(|context| {
            let mut gradient = Tensor::<f32, _>::zeros([n, n]).unwrap();
            Matmul::new().context(&context).pull_back_into((&weights, &x), &cotangents, (&mut gradient, ())).unwrap();
            gradient
        });
        assert!(others.iter().all(|other| *other == first));
        let wanted: f64 = (0..count).map(|item| f64::from(cotangents[[item, 1, 0]]) * f64::from(x[[item, 2, 0]])).sum();
        assert_close(&[first[[1, 2]].into()], &[wanted], 3e-7);
    }
}

#[test]
fn each_input_is_summed_over_the_axes_that_it_lacks() {
    let (x, y) = (random(DType::C128, &[300, 1, 4, 4], 1), random(DType::C128, &[200, 4, 2], 2));
    let (cotangent, tangents) =
        (random(DType::C128, &[300, 200, 4, 2], 3), [&x, &y].map(|it| random(it.dtype(), it.shape(), 4)));
    let gradients = run(Matmul::op().pull_back().unwrap(), &[], &[x.clone(), y.clone(), cotangent.clone()]);
    let changes = run(Matmul::op().push_forward().unwrap(), &[], &[&[x, y], &tangents[..]].concat());
    assert_close(&[super::inner(&gradients, &tangents)], &[super::inner(&[cotangent], &changes)], 1e-11);
}

#[test]
fn a_failed_item_gives_nan_unless_the_loss_masks_it() {
    for n in [2, 12, 17] {
        let matrices = Tensor::from_fn([3, n, n], |[item, i, j]| f64::from(i == j && item != 1) * 2.0).unwrap();
        let rhs = Tensor::from_fn([n, 1], |_| 1.0).unwrap();
        let gradients = |weight: f64| {
            let cotangents = Tensor::from_fn([3, n, 1], |[item, _, _]| if item == 1 { weight } else { 1.0 }).unwrap();
            Solve::new().pull_back((&matrices, &rhs), &cotangents).unwrap()
        };
        let (by_matrices, by_rhs) = gradients(0.0);
        assert_eq!(
            (by_matrices[[0, 0, 1]], by_matrices[[1, 0, 1]], by_rhs.as_slice()),
            (-0.25, 0.0, &vec![1.0; n][..])
        );
        let (by_matrices, by_rhs) = gradients(1e-300);
        assert!(by_matrices[[0, 0, 1]] == -0.25 && by_matrices[[1, 0, 1]].is_nan() && by_rhs[[0, 0]].is_nan());
        let changes = Solve::new().push_forward((&matrices, &rhs), ((), &rhs)).unwrap();
        assert!(changes[[0, 0, 0]] == 0.5 && changes[[1, 0, 0]].is_nan());
    }
}

#[test]
fn a_second_derivative_holds_where_a_cotangent_is_zero() {
    for n in [3, 12] {
        let matrix = moved(
            &super::tensor(DType::F64, &[n, n], |at| f64::from(at % (n + 1) == 0).into()),
            0.01,
            &random(DType::F64, &[n, n], 1),
        );
        let (zeros, along) = (AnyTensor::zeros(DType::F64, &[n, n]).unwrap(), random(DType::F64, &[n, n], 2));
        let twice = Cholesky::op().pull_back().unwrap().pull_back().unwrap();
        let wanted = run(Cholesky::op().push_forward().unwrap(), &[], &[matrix.clone(), along.clone()]);
        assert_near(&run(twice, &[], &[matrix, zeros, along])[1], &wanted[0], 1e-14, "by the cotangent");
    }
}

#[test]
fn index_ops_pass_cotangents_to_what_they_took() {
    assert_eq!(
        TopK::new().pull_back((&[3.0, 9.0, 1.0, 7.0], 2), &[10.0, 20.0]).unwrap().as_slice(),
        [0.0, 10.0, 0.0, 20.0]
    );
    let (start, stop) = LinSpace::new().pull_back((2.0, 6.0, 5), &[1.0, 2.0, 4.0, 8.0, 16.0]).unwrap();
    assert_eq!((start.as_slice(), stop.as_slice()), (&[6.5][..], &[24.5][..]));
    assert_eq!(LinSpace::new().push_forward((2.0, 6.0, 3), ((), &4.0)).unwrap().as_slice(), [0.0, 2.0, 4.0]);
}

#[test]
fn empty_batches_give_zeros() {
    let (weights, none) = ([[1.0, 2.0], [3.0, 4.0]], Tensor::<f64, _>::zeros([0, 2, 1]).unwrap());
    assert_eq!(Matmul::new().pull_back((&weights, &none), &none).unwrap().0.as_slice(), [0.0; 4]);
}

#[test]
fn bad_seeds_are_named() {
    let (a, b) = ([[1.0, 0.0], [0.0, 1.0]], [[1.0], [2.0]]);
    let error = Solve::new().pull_back((&a, &b), &a).unwrap_err().to_string();
    assert_eq!(error, "MatrixSolvePullBack: `output_cotangent` must have the shape [2, 1] of `output`, but has [2, 2]");
    let mut place = [[0.0; 3]; 2];
    let error = Solve::new().pull_back_into((&a, &b), &b, (&mut place, ())).unwrap_err().to_string();
    assert_eq!(error, "MatrixSolvePullBack: the output `matrix_gradient` must have shape [2, 2], but has [2, 3]");
    let error = Matmul::new().pull_back((&[[1]], &[[1]]), &[[1]]).unwrap_err().to_string();
    assert_eq!(error, "BatchMatMulV2PullBack: there is no derivative for the dtype i32");
}

#[test]
fn an_item_has_the_same_gradient_whatever_the_registers() {
    for dtype in [DType::F32, DType::F64] {
        // So many fill eight registers, and leave a group that is not full.
        let [matrices, rhs, cotangents] = [4, 2, 2].map(|cols| random(dtype, &[301, 4, cols], cols));
        let gradients = |isa, adjoint: bool| {
            let context = Context::serial().with_isa(isa);
            let call = Solve::op().pull_back().unwrap().call().context(&context).attr("adjoint", adjoint);
            Vec::from_iter(call.input(&matrices).input(&rhs).input(&cotangents).run().unwrap().iter().map(entries))
        };
        for (isa, adjoint) in Isa::available().skip(1).flat_map(|isa| [(isa, false), (isa, true)]) {
            assert!(gradients(isa, adjoint) == gradients(Isa::SCALAR, adjoint), "{isa}, {dtype}");
        }
    }
}
