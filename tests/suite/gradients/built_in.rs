//! The derivatives of the built-in ops, where values repeat and at every size.

use super::{
    Attrs, assert_differentiable, assert_near, assert_twice_differentiable, entries, moved, random, run, tensor,
};
use opsmith::AnyTensor;
use opsmith::conformance::structured::{Family, Structured};
use opsmith::dtype::{DType, c128};
use opsmith::linalg::*;
use opsmith::registry::Op;

const DOUBLES: [DType; 2] = [DType::F64, DType::C128];

fn diagonal(dtype: DType, [rows, cols]: [usize; 2], entry: impl Fn(usize) -> f64) -> AnyTensor {
    tensor(dtype, &[rows, cols], |at| if at / cols == at % cols { entry(at % cols) } else { 0.0 }.into())
}

fn hermitian(dtype: DType, n: usize, seed: usize) -> AnyTensor {
    let all = entries(&random(dtype, &[n, n], seed));
    tensor(dtype, &[n, n], |at| (all[at] + all[at % n * n + at / n].conj()) * c128::from(0.5))
}

/// Its values are well apart.
fn spaced(dtype: DType, shape: [usize; 2]) -> AnyTensor {
    moved(
        &diagonal(dtype, shape, |i| 1.0 + i as f64 / shape[0] as f64),
        0.1 / shape[0] as f64,
        &random(dtype, &shape, 7),
    )
}

#[test]
fn second_derivatives_hold_on_both_sides_of_the_handover() {
    for (dtype, n) in DOUBLES.into_iter().flat_map(|dtype| [2, 4, 9].map(|n| (dtype, n))) {
        let twice = |op, attrs: Attrs<'_>, shapes: &[[usize; 2]]| {
            let tangents = Vec::from_iter(shapes.iter().zip(1..).map(|(shape, seed)| random(dtype, shape, seed)));
            assert_twice_differentiable(
                op,
                attrs,
                &Vec::from_iter(shapes.iter().map(|&shape| spaced(dtype, shape))),
                &tangents,
            );
        };
        for op in [Inverse::op(), Determinant::op(), LogDeterminant::op(), Exponential::op(), SquareRoot::op()] {
            twice(op, &[], &[[n, n]]);
        }
        for op in [Solve::op(), TriangularSolve::op()] {
            twice(op, &[("adjoint", true.into())], &[[n, n], [n, 2]]);
        }
        twice(Matmul::op(), &[("adj_y", true.into())], &[[n, 3], [2, 3]]);
        twice(TridiagonalSolve::op(), &[], &[[3, n], [n, 2]]);
        for shape in [[n, n], [n + 1, n - 1], [n - 1, n + 1]] {
            [Qr::op(), PseudoInverse::op(), Polar::op()].into_iter().for_each(|op| twice(op, &[], &[shape]));
            twice(Svd::op(), &[("compute_uv", (dtype == DType::F64).into())], &[shape]);
        }
        let (input, tangent) = (
            [moved(&diagonal(dtype, [n, n], |i| 1.0 + i as f64), 0.1, &hermitian(dtype, n, 1))],
            [hermitian(dtype, n, 2)],
        );
        assert_twice_differentiable(Cholesky::op(), &[], &input, &tangent);
        assert_twice_differentiable(Eigh::op(), &[("compute_v", (dtype == DType::F64).into())], &input, &tangent);
    }
}

#[test]
fn the_gradient_of_a_singular_determinant_is_its_cofactors() {
    for (dtype, n) in DOUBLES.into_iter().flat_map(|dtype| [1, 2, 3, 4, 6, 12, 17].map(|n| (dtype, n))) {
        let all = entries(&random(dtype, &[n, n], 1));
        let change = |entry: &dyn Fn(usize, usize) -> c128| tensor(dtype, &[n, n], |at| entry(at / n, at % n));
        let singular = [
            change(&|i, j| if j == 0 { 0.0.into() } else { all[i * n + j] }),
            change(&|i, j| if j == 1 { all[i * n] * c128::from(3.0) } else { all[i * n + j] }),
            change(&|i, j| if i == n - 1 { all[j] } else { all[i * n + j] }),
            change(&|i, j| f64::from(j == i + 1).into()),
            change(&|_, _| 1.0.into()),
        ];
        for matrix in singular {
            assert_differentiable(Determinant::op(), &[], &[matrix], &[random(dtype, &[n, n], 2)]);
        }
    }
}

#[test]
fn the_gradient_of_a_large_determinant_is_its_cofactors() {
    for (dtype, n) in DOUBLES.into_iter().flat_map(|dtype| [72, 81, 130].map(|n| (dtype, n))) {
        let all = entries(&moved(&diagonal(dtype, [n, n], |_| 1.0), 0.1 / n as f64, &random(dtype, &[n, n], 1)));
        let change = |entry: &dyn Fn(usize, usize) -> c128| tensor(dtype, &[n, n], |at| entry(at / n, at % n));
        let matrices = [
            change(&|i, j| all[(i + 1) % n * n + j]),
            change(&|i, j| all[i * n + j] * c128::from(if j == 0 { 1e-200 } else { 1.0 })),
            change(&|i, j| if j == 0 { 0.0.into() } else { all[i * n + j] }),
            change(&|i, j| if j == 1 { all[i * n] * c128::from(3.0) } else { all[i * n + j] }),
        ];
        for matrix in matrices {
            assert_differentiable(Determinant::op(), &[], &[matrix], &[random(dtype, &[n, n], 2)]);
        }
    }
}

#[test]
fn a_large_solve_has_gradients_whether_or_not_its_matrix_is_shared() {
    for (dtype, adjoint) in DOUBLES.into_iter().flat_map(|dtype| [(dtype, false), (dtype, true)]) {
        let (n, all) = (97, entries(&spaced(dtype, [97, 97])));
        for count in [1, 3] {
            let rolled = |at: usize| all[(at + (1 + at / (n * n)) * n) % (n * n)];
            let inputs = [tensor(dtype, &[count, n, n], rolled), random(dtype, &[3, n, 2], 1)];
            let tangents = [random(dtype, &[count, n, n], 2), random(dtype, &[3, n, 2], 3)];
            assert_differentiable(Solve::op(), &[("adjoint", adjoint.into())], &inputs, &tangents);
        }
    }
}

#[test]
fn functions_of_a_matrix_have_derivatives_where_its_values_repeat() {
    for (dtype, n) in DOUBLES.into_iter().flat_map(|dtype| [2, 3, 9, 17, 62].map(|n| (dtype, n))) {
        for gap in [0.0, 1e-15, 1e-9, 1e-4] {
            let matrix = [moved(&diagonal(dtype, [n, n], |_| 1.5), gap, &hermitian(dtype, n, 1))];
            for (function, exponent) in [("exp", 1.0), ("log", 1.0), ("sqrt", 1.0), ("pow", -0.7)] {
                let attrs = [("function", function.into()), ("exponent", exponent.into())];
                assert_differentiable(HermitianFunction::op(), &attrs, &matrix, &[hermitian(dtype, n, 2)]);
            }
            let ops = [Polar::op(), NearestRotation::op()];
            for op in &ops[..if dtype == DType::F64 { 2 } else { 1 }] {
                assert_differentiable(op, &[], &matrix, &[random(dtype, &[n, n], 3)]);
            }
        }
    }
}

#[test]
fn so_has_a_loss_of_the_values_alone() {
    for (dtype, n) in DOUBLES.into_iter().flat_map(|dtype| [3, 12, 17].map(|n| (dtype, n))) {
        let (identity, ones) = (diagonal(dtype, [n, n], |_| 1.0), tensor(dtype, &[n], |_| 1.0.into()));
        for unused in [AnyTensor::zeros(dtype, &[n, n]).unwrap(), AnyTensor::zeros(dtype, &[0]).unwrap()] {
            let arguments = [identity.clone(), ones.clone(), unused.clone(), unused];
            assert_near(&run(Eigh::op().pull_back().unwrap(), &[], &arguments[..3])[0], &identity, 1e-15, "eigh");
            assert_near(&run(Svd::op().pull_back().unwrap(), &[], &arguments)[0], &identity, 1e-15, "svd");
        }
    }
}

/// Runs `check` on batches of every family of square matrices.
fn on_structured(count: usize, check: impl Fn(usize, AnyTensor)) {
    let mut source = Structured::new(DType::F64, 5);
    for (&family, n) in Family::ALL.iter().flat_map(|family| [2_usize, 3, 5, 9].map(|n| (family, n))) {
        let all = Vec::from_iter((0..count / n.pow(3)).flat_map(|_| source.draw(family, n, n).to_vec()));
        check(n, tensor(DType::F64, &[all.len() / (n * n), n, n], |at| all[at]));
    }
}

fn product(x: &AnyTensor, adjoint: bool, y: &AnyTensor) -> AnyTensor {
    run(Matmul::op(), &[("adj_x", adjoint.into())], &[x.clone(), y.clone()]).remove(0)
}

fn push(op: &'static Op, attrs: Attrs<'_>, at: &AnyTensor, along: &AnyTensor) -> Vec<AnyTensor> {
    run(op.push_forward().unwrap(), attrs, &[at.clone(), along.clone()])
}

/// Each identity is the derivative of the one that defines the op.
#[test]
fn derivatives_hold_on_structured_matrices() {
    on_structured(40_000, |n, a| {
        // Bounded entries keep the shifted matrices regular, and their structure.
        let sizes = Vec::from_iter(
            entries(&a).chunks(n * n).map(|item| item.iter().map(|z| z.re.abs()).sum::<f64>().max(1e-300)),
        );
        let all = entries(&a);
        let a = tensor(DType::F64, a.shape(), |at| (all[at].re / sizes[at / (n * n)]).into());
        let one = tensor(DType::F64, a.shape(), |at| f64::from(at % (n * n) % (n + 1) == 0).into());
        let (regular, positive, da) =
            (moved(&a, 2.0, &one), moved(&product(&a, true, &a), 0.5, &one), random(DType::F64, a.shape(), 1));
        let plus = |x: AnyTensor, y: AnyTensor| moved(&x, 1.0, &y);

        let (factors, changes) =
            (run(Polar::op(), &[], std::slice::from_ref(&regular)), push(Polar::op(), &[], &regular, &da));
        let ([u, p], [du, dp]) = ([&factors[0], &factors[1]], [&changes[0], &changes[1]]);
        assert_near(&plus(product(du, false, p), product(u, false, dp)), &da, 1e-13, "polar");
        assert_near(&plus(plus(product(du, true, u), product(u, true, du)), one.clone()), &one, 1e-13, "its rotation");
        assert_near(&push(NearestRotation::op(), &[], &regular, &da)[0], du, 1e-13, "the nearest rotation");

        let (along, sqrt) = (product(&da, true, &da), [("function", "sqrt".into())]);
        let root = run(HermitianFunction::op(), &sqrt, std::slice::from_ref(&positive)).remove(0);
        let change = push(HermitianFunction::op(), &sqrt, &positive, &along).remove(0);
        assert_near(&plus(product(&change, false, &root), product(&root, false, &change)), &along, 1e-13, "the root");
        let [log, exp] = ["log", "exp"].map(|name| [("function", name.into())]);
        let logarithm = run(HermitianFunction::op(), &log, std::slice::from_ref(&positive)).remove(0);
        let change = push(HermitianFunction::op(), &log, &positive, &along).remove(0);
        assert_near(&push(HermitianFunction::op(), &exp, &logarithm, &change)[0], &along, 1e-13, "the logarithm");
        assert_near(&push(Exponential::op(), &[], &logarithm, &change)[0], &along, 1e-13, "the general exponential");

        let ones = tensor(DType::F64, &a.shape()[..1], |_| 1.0.into());
        let cofactors = run(Determinant::op().pull_back().unwrap(), &[], &[a.clone(), ones]).remove(0);
        let determinants = entries(&run(Determinant::op(), &[], std::slice::from_ref(&a))[0]);
        let wanted = tensor(DType::F64, a.shape(), |at| {
            determinants[at / (n * n)] * c128::from(f64::from(at % (n * n) % (n + 1) == 0))
        });
        assert_near(&product(&cofactors, true, &a), &wanted, 1e-11, "the cofactors");
    });
}
