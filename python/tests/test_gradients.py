"""The derived raw ops against PyTorch's autograd, and the functions that have derivatives where values repeat."""

import inspect
import pickle

import dask.array
import numpy as np
import opsmith
import pytest
import scipy.linalg
import torch
from opsmith import linalg, raw_ops
from opsmith.errors import InvalidArgumentError, UnimplementedError

DTYPES = [np.float64, np.complex128]


def drawn(shape, dtype, seed=0):
    parts = np.random.default_rng(seed).normal(size=(2, *shape))
    return (parts[0] + 1j * parts[1] if np.dtype(dtype).kind == "c" else parts[0]).astype(dtype)


def positive(n, dtype):
    root = drawn((3, n, n), dtype)
    return root @ root.conj().mT / n + np.eye(n, dtype=dtype)


def listed(results):
    return list(results) if isinstance(results, tuple) else [results]


def lu(a):
    return torch.linalg.lu_factor(a)[0]


def qr(a):
    """With our signs, which are not unique."""
    q, r = torch.linalg.qr(a)
    signs = (torch.from_numpy(linalg.qr(a.detach().numpy()).R) / r.detach()).diagonal(0, -2, -1).real.sign()
    return q * signs[..., None, :], r * signs[..., None]


def least_squares(a, b):
    return torch.linalg.solve(a.mH @ a + 0.5 * torch.eye(a.shape[-1]), a.mH @ b)


# Each has PyTorch's function, the shapes of its inputs, and its further arguments.
CASES = {
    "Cholesky": (lambda a: torch.linalg.cholesky((a + a.mH) / 2), None, [], {}),
    "MatrixInverse": (lambda a: torch.linalg.inv(a.mH), ["nn"], [], {"adjoint": True}),
    "MatrixSolve": (torch.linalg.solve, ["nn", "nk"], [], {}),
    "MatrixTriangularSolve": (lambda a, b: torch.linalg.solve_triangular(a, b, upper=False), ["nn", "nk"], [], {}),
    "MatrixDeterminant": (torch.linalg.det, ["nn"], [], {}),
    "LogMatrixDeterminant": (torch.linalg.slogdet, ["nn"], [], {}),
    "Lu": (lu, ["nn"], [], {}),
    "Qr": (qr, ["mn"], [], {}),
    "MatrixPseudoInverse": (torch.linalg.pinv, ["nm"], [], {}),
    "MatrixExponential": (torch.linalg.matrix_exp, ["nn"], [], {}),
    "BatchMatMulV2": (torch.matmul, ["mn", "nk"], [], {}),
    "MatrixSolveLs": (least_squares, ["mn", "mk"], [0.5], {}),
}


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("n", [3, 12, 100])
@pytest.mark.parametrize("name", CASES)
def test_a_pull_back_is_that_of_pytorch(name, n, dtype):
    theirs, shapes, hosts, attrs = CASES[name]
    sides = {"n": n, "m": n + 2, "k": 2}
    inputs = [positive(n, dtype)]
    if shapes:
        # The second input is shared by the batch.
        full = [(*batch, *map(sides.get, shape)) for shape, batch in zip(shapes, [(3,), ()], strict=False)]
        inputs = [drawn(shape, dtype) * 0.3 / n**0.5 + np.eye(*shape[-2:]) for shape in full]
    tensors = [torch.from_numpy(array).requires_grad_() for array in inputs]
    outputs = listed(theirs(*tensors))
    cotangents = [drawn(output.shape, dtype, 1) for output in outputs]
    seeds = [torch.from_numpy(c if o.is_complex() else c.real) for c, o in zip(cotangents, outputs, strict=True)]
    gradients = listed(getattr(raw_ops, name).pull_back(*inputs, *hosts, *cotangents, **attrs))
    for got, wanted in zip(gradients, torch.autograd.grad(outputs, tensors, seeds), strict=True):
        np.testing.assert_allclose(got, wanted.resolve_conj(), atol=1e-9 * wanted.abs().max().item())


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("n", [3, 12, 70])
@pytest.mark.parametrize("name", ["SelfAdjointEigV2", "Svd", "Eig"])
def test_so_is_that_of_a_loss_that_ignores_phases(name, n, dtype):
    a = positive(n, dtype) if name == "SelfAdjointEigV2" else drawn((3, n + 2 * (name == "Svd"), n), dtype)
    attrs = {"Tout": np.complex128} if name == "Eig" else {}

    def loss(values, left, right=None):
        whole = (left * values.sin()[..., None, :]) @ (left if right is None else right).mH
        return (whole * torch.from_numpy(drawn(whole.shape, np.complex128, 1))).sum().real

    def theirs(a):
        if name != "Svd":
            return torch.linalg.eig(a) if name == "Eig" else torch.linalg.eigh(a)
        u, s, vh = torch.linalg.svd(a, full_matrices=False)
        return s, u, vh.mH

    op, tensor = getattr(raw_ops, name), torch.from_numpy(a).requires_grad_()
    outputs = [torch.from_numpy(output).requires_grad_() for output in op(a, **attrs)]
    got = op.pull_back(a, *torch.autograd.grad(loss(*outputs), outputs), **attrs)
    (wanted,) = torch.autograd.grad(loss(*theirs(tensor)), tensor)
    np.testing.assert_allclose(got, wanted.resolve_conj(), atol=1e-8 * wanted.abs().max().item())


def test_none_is_zero_and_unwanted_gradients_are_empty():
    a, b = [[2.0, 0.0], [0.0, 4.0]], np.ones((2, 1), np.float32)
    tangent = raw_ops.MatrixSolve.push_forward(a, b, None, b)
    assert tangent.dtype == np.float32 and tangent.tolist() == [[0.5], [0.25]]
    gradients = raw_ops.MatrixSolve.pull_back(a, b, b, want_matrix=False)
    assert gradients.matrix_gradient.shape == (0,) and gradients.rhs_gradient.tolist() == [[0.5], [0.25]]
    assert pickle.loads(pickle.dumps(gradients)).rhs_gradient.tolist() == [[0.5], [0.25]]


def test_a_derivative_has_derivatives_and_help():
    twice = pickle.loads(pickle.dumps(raw_ops.MatrixInverse.pull_back.push_forward))
    assert twice([[2.0]], [[1.0]], [[1.0]], None).tolist() == [[0.25]]
    assert [*inspect.signature(raw_ops.Cholesky.pull_back).parameters][:3] == [
        "input",
        "output_cotangent",
        "want_input",
    ]
    assert "input_gradient" in raw_ops.Cholesky.pull_back.__doc__
    assert raw_ops.LinSpace.pull_back(0.0, 1.0, 3, [1.0, 2.0, 4.0]) == (2.0, 5.0)


def test_what_is_refused_says_why():
    with pytest.raises(UnimplementedError, match="ArgMax: it has no derivative"):
        raw_ops.ArgMax.pull_back([1.0], 0, [1.0])
    with pytest.raises(UnimplementedError, match="`input` is a Dask array"):
        raw_ops.Cholesky.pull_back(dask.array.eye(2), np.eye(2))
    with pytest.raises(InvalidArgumentError, match=r"`output_cotangent` must have the shape \[2, 2\]"):
        raw_ops.Cholesky.pull_back(np.eye(2), np.eye(3))


@pytest.mark.parametrize("n", [3, 20])
def test_a_gpu_gives_the_same(gpu, n):
    arrays = positive(n, np.float32), drawn((n, 2), np.float32), drawn((3, n, 2), np.float32, 1)
    on_gpu = raw_ops.MatrixSolve.pull_back(*(opsmith.to_device(array, "cuda") for array in arrays))
    for got, wanted in zip(on_gpu, raw_ops.MatrixSolve.pull_back(*arrays), strict=True):
        np.testing.assert_allclose(got.numpy(), wanted, atol=1e-4)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", [(3, 3), (5, 2), (2, 5), (90, 70)])
@pytest.mark.parametrize("side", ["right", "left"])
def test_polar_is_that_of_scipy(side, shape, dtype):
    a = drawn(shape, dtype)
    for got, wanted in zip(linalg.polar(a, side), scipy.linalg.polar(a, side), strict=True):
        np.testing.assert_allclose(got, wanted, atol=1e-11)


@pytest.mark.parametrize("n", [1, 3, 70])
def test_the_nearest_rotation_is_that_of_kabsch(n):
    a = drawn((8, n, n), np.float64)
    u, _, vh = np.linalg.svd(a)
    u[..., -1] *= np.linalg.det(u @ vh)[:, None]
    np.testing.assert_allclose(linalg.nearest_rotation(a), u @ vh, atol=1e-11)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("n", [3, 70])
def test_hermitian_functions_are_those_of_scipy(n, dtype):
    a = positive(n, dtype)[0]
    for name in "expm", "logm", "sqrtm":
        wanted = getattr(scipy.linalg, name)(a)
        np.testing.assert_allclose(getattr(linalg, name)(np.tril(a), hermitian=True), wanted, atol=1e-9)
    np.testing.assert_allclose(linalg.powm(a, -0.3), scipy.linalg.fractional_matrix_power(a, -0.3), atol=1e-11)
    np.testing.assert_allclose(linalg.powm(-a, 3), -a @ a @ a, atol=1e-9)
    ones = np.ones((n, n), dtype)
    np.testing.assert_allclose(linalg.sqrtm(ones, hermitian=True), ones / n**0.5, atol=1e-6)
    _, status = linalg.logm(np.stack([a, -a, 0 * a]), hermitian=True, return_status=True)
    assert status.tolist() == [0, opsmith.Status.NEGATIVE_EIGENVALUE, opsmith.Status.SINGULAR]
    with pytest.raises(InvalidArgumentError, match="`p` must be a finite real number"):
        linalg.powm(a, "2")


@pytest.mark.parametrize("n", [2, 90])
def test_hermitian_functions_keep_their_digits_where_eigenvalues_are_subnormal(n):
    tiny = (positive(n, np.float64).real * 1e-41).astype(np.float32)
    for function in linalg.sqrtm, linalg.logm:
        wanted = function(tiny.astype(np.float64), hermitian=True)
        np.testing.assert_allclose(function(tiny, hermitian=True), wanted, 0, 3e-7 * n * abs(wanted).max())
    np.testing.assert_allclose(linalg.powm(tiny, -0.5), linalg.powm(tiny.astype(np.float64), -0.5), 0, 1e14 * n)
