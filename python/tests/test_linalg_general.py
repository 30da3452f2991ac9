"""Least squares, general eigenvalues, matrix functions and tridiagonal systems, against NumPy and SciPy."""

import numpy as np
import pytest
import scipy.linalg
import torch
from drawing import (
    FIELDS,
    adjoint,
    assert_near,
    assert_same,
    batches,
    dominant,
    generators,
    layouts,
    orders,
    random,
)
from hypothesis import given
from hypothesis import strategies as st
from opsmith import Status, linalg, raw_ops

fields = st.sampled_from(FIELDS)
dtypes = st.sampled_from([*FIELDS, *FIELDS, "int16"])
precisions = st.sampled_from(["input", "double"])


def of_rank(rng, batch, m, n, rank, dtype):
    """Small integers, so that the rank is exact in every dtype, and well conditioned within it."""
    left, right = (
        rng.integers(-1, 2, (*batch, side, rank)) + 4 * max(m, n) * np.eye(side, rank) for side in (m, n)
    )
    return (left @ adjoint(right) * (1 + 2j if np.dtype(dtype).kind == "c" else 1)).astype(dtype)


@st.composite
def any_rank(draw):
    m, n = draw(orders), draw(orders)
    rank = draw(st.just(min(m, n)) | st.integers(0, min(m, n)))
    return of_rank(draw(generators), draw(batches), m, n, rank, draw(fields)), rank


def each(function, *arrays):
    return [(index, function(*(x[index] for x in arrays))) for index in np.ndindex(arrays[0].shape[:-2])]


@given(generators, batches, orders, dtypes, layouts, precisions)
def test_eig(rng, batch, n, dtype, layout, precision):
    a = random(rng, (*batch, n, n), dtype)
    if a.dtype.kind == "i":
        # Random integers would often make a defective matrix.
        a = np.triu(a, 1) + np.diag(np.arange(n, dtype=dtype))
    got, wanted = linalg.eig(layout(a), precision=precision), np.linalg.eig(a)
    assert got._fields == wanted._fields
    assert [(x.dtype, x.shape) for x in got] == [(x.dtype, x.shape) for x in wanted]
    values, vectors = got
    bound = 16 * n * np.finfo(values.dtype).eps
    assert (abs(a @ vectors - vectors * values[..., None, :]) <= bound * n).all()
    assert (abs(np.linalg.norm(vectors, axis=-2) - 1) <= bound).all()
    for ours in values, linalg.eigvals(layout(a)):
        assert ours.dtype == values.dtype
        gaps = abs(ours[..., None] - wanted.eigenvalues[..., None, :])
        assert all((gaps.min(axis, initial=1) <= 100 * bound).all() for axis in (-1, -2))


def test_eig_in_double_precision_is_rounded_once():
    a = np.random.default_rng(0).normal(size=(9, 5, 5)).astype(np.float32)
    for got, wide in zip(linalg.eig(a, precision="double"), linalg.eig(a.astype(float)), strict=True):
        assert_same(got, wide.astype(np.complex64))


def test_a_stable_system_stays_stable_when_vectors_are_wanted():
    poles = -np.geomspace(1e-7, 10, 9)
    a = scipy.linalg.companion(np.poly(poles))
    values, vectors = linalg.eig(a)
    np.testing.assert_allclose(values, poles, rtol=1e-10)
    assert_same(values, linalg.eigvals(a))
    assert abs(a @ vectors - vectors * values).max() < 1e-13


@pytest.mark.parametrize("n", range(28, 50))
def test_real_eigenvalues_keep_the_whole_of_their_vectors(n):
    chessboard = (np.indices((n, n)).sum(0) % 2).astype(np.float32)
    np.testing.assert_allclose(np.linalg.norm(linalg.eig(chessboard).eigenvectors, axis=0), 1, rtol=1e-5)


def test_eig_is_real_when_the_whole_batch_is():
    stretch, turn, broken = (
        np.float32([[2, 1], [0, -3]]),
        np.float32([[0, -1], [1, 0]]),
        np.full((2, 2), np.nan, "f"),
    )
    assert_same(linalg.eigvals(stretch), np.float32([2, -3]))
    assert_same(linalg.eigvals([stretch, turn]), np.complex64([[2, -3], [1j, -1j]]))
    assert_same(linalg.eigvals(stretch + 0j), np.complex64([2, -3]))
    values, status = linalg.eigvals([stretch, broken], return_status=True)
    assert_same(values, np.float32([[2, -3], [np.nan, np.nan]]))
    assert status.tolist() == [Status.OK, Status.NOT_FINITE]
    with pytest.raises(np.linalg.LinAlgError, match="eig: `a` at batch index 1 is not finite"):
        linalg.eig([stretch, broken])


@given(any_rank(), generators, st.sampled_from([(), (0,), (1,), (3,)]), layouts, precisions)
def test_lstsq(matrices, rng, columns, layout, precision):
    a, rank = matrices
    batch, (m, n) = a.shape[:-2], a.shape[-2:]
    b = random(rng, (*batch, m, *columns) if columns else (m,), a.dtype)
    x, residuals, ranks, s = linalg.lstsq(layout(a), layout(b), precision=precision)
    assert (x.shape, ranks.shape, s.shape) == ((*batch, n, *columns), batch, (*batch, min(m, n)))
    for index in np.ndindex(batch):
        side = b[index] if columns else b
        wanted = np.linalg.lstsq(a[index], side)
        assert (x.dtype, ranks.dtype, ranks[index]) == (wanted[0].dtype, wanted[2].dtype, rank)
        assert_near(s[index], wanted[3], max(m, n))
        if rank:
            bound = 16 * max(m, n) * np.finfo(a.dtype).eps * np.linalg.norm(side) / wanted[3][rank - 1]
            assert (abs(x[index] - wanted[0]) <= bound).all()
        else:
            assert not x[index].any()
        if batch and m > n:
            squares = np.atleast_1d((abs(side - a[index] @ wanted[0]) ** 2).sum(0))
            wanted = None, squares
        assert (residuals.dtype, residuals[index].shape) == (wanted[1].dtype, wanted[1].shape)
        assert (abs(residuals[index] - wanted[1]) <= 16 * m * np.finfo(a.dtype).eps * (abs(side) ** 2).sum()).all()


@pytest.mark.parametrize("rcond", [None, -1, 0, 1e-9, 0.5])
def test_lstsq_cuts_off_where_numpy_does(rcond):
    a, b = np.diag([1, 1e-3, 1e-12, 5e-16, 0]), np.ones(5)
    (x, _, rank, _), wanted = linalg.lstsq(a, b, rcond), np.linalg.lstsq(a, b, rcond)
    assert_near(x, wanted[0])
    assert_same(rank, wanted[2] if rcond != 0 else np.int32(4))


def test_lstsq_names_a_matrix_that_fails():
    a, b = np.array([[[1.0], [1.0]], [[np.inf], [0]]]), np.ones((3, 1, 2, 1))
    with pytest.raises(np.linalg.LinAlgError, match="lstsq: `a` at batch index 1 is not finite"):
        linalg.lstsq(a, b)
    (x, *_), status = linalg.lstsq(a, b, return_status=True)
    assert status.tolist() == [[Status.OK, Status.NOT_FINITE]] * 3
    np.testing.assert_allclose(x.reshape(3, 2), [[1, np.nan]] * 3)


@given(any_rank(), layouts, precisions)
def test_pinv(matrices, layout, precision):
    a, _ = matrices
    assert_near(
        linalg.pinv(layout(a), rtol=None, precision=precision), np.linalg.pinv(a, rtol=None), max(a.shape[-2:])
    )


@pytest.mark.parametrize("dtype", FIELDS)
@pytest.mark.parametrize(
    "options", [{}, {"rcond": 0.3}, {"rtol": [0.01, 0.3]}, {"hermitian": True}, {"rcond": np.float32(0.01)}]
)
def test_pinv_takes_numpy_s_options(dtype, options):
    a = np.array([[[1, 2, 3], [2, 4, 6], [3, 6, 9]], [[8, 1, 0], [0, 1, 0], [0, 1, 4]]], dtype)
    assert_near(linalg.pinv(a, **options), np.linalg.pinv(a, **options), 3)


@pytest.mark.parametrize("name", ["expm", "logm", "sqrtm"])
@given(generators, batches, orders, dtypes, layouts, precisions)
def test_functions(name, rng, batch, n, dtype, layout, precision):
    a = (random if name == "expm" else dominant)(rng, (*batch, n, n), dtype)
    got = getattr(linalg, name)(layout(a), precision=precision)
    assert (got.shape, got.dtype) == (a.shape, getattr(scipy.linalg, name)(np.eye(2, dtype=dtype)).dtype)
    if n:
        for index, wanted in each(getattr(scipy.linalg, name), a.astype(np.result_type(dtype, np.float64))):
            # SciPy's own exponential is off by up to a few hundred roundings.
            assert_near(got[index], wanted.astype(got.dtype), 32 * n if name == "expm" else n)


@pytest.mark.parametrize("name", ["logm", "sqrtm"])
def test_a_negative_eigenvalue_makes_the_batch_complex(name):
    a = np.array([[[4.0, 1], [2, 3]], [[1, 2], [3, 1]], [[-2, -3], [3, -2]]])
    ours, theirs = getattr(linalg, name), getattr(scipy.linalg, name)
    for some in a, a[0], a[1], a[::2]:
        assert_near(ours(some), theirs(some), 2)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_the_root_of_a_singular_covariance_is_real(dtype):
    points = random(np.random.default_rng(0), (50, 6, 2), dtype)
    covariances = points @ adjoint(points)
    root = linalg.sqrtm(covariances)
    assert_near(root @ root, covariances, 6)


def test_a_defective_negative_eigenvalue_has_a_complex_root_and_logarithm():
    a = scipy.linalg.companion(np.poly([-2, -2, -2]))
    root, logarithm = linalg.sqrtm(a), linalg.logm(a)
    np.testing.assert_allclose(root @ root, a, rtol=0, atol=1e-12)
    np.testing.assert_allclose(scipy.linalg.expm(logarithm), a, rtol=0, atol=1e-11)
    np.testing.assert_allclose(
        [root.trace(), logarithm.trace()], 3 * np.array([np.sqrt(-2 + 0j), np.log(-2 + 0j)])
    )


def test_a_hidden_nilpotent_matrix_has_no_root():
    with pytest.raises(np.linalg.LinAlgError, match="sqrtm: `A` is singular"):
        linalg.sqrtm([[5, -3, 2], [15, -9, 6], [10, -6, 4]])


def test_functions_name_a_matrix_that_fails():
    a = np.array([-np.eye(2), np.full((2, 2), np.nan), np.eye(2, k=1)])
    assert np.isnan(linalg.expm(a)).all((1, 2)).tolist() == [False, True, False]
    assert np.isnan(linalg.sqrtm(a[:2])).all((1, 2)).tolist() == [False, True]
    with pytest.raises(np.linalg.LinAlgError, match="sqrtm: `A` at batch index 2 is singular"):
        linalg.sqrtm(a)
    with pytest.raises(ValueError, match="logm: `A` at batch index 1 is not finite"):
        linalg.logm(a)
    for function in linalg.logm, linalg.sqrtm:
        assert function(a, return_status=True)[1].tolist() == [Status.OK, Status.NOT_FINITE, Status.SINGULAR]
    with pytest.raises(np.linalg.LinAlgError, match="MatrixSquareRoot: input has a negative eigenvalue"):
        raw_ops.MatrixSquareRoot(a[0])


@given(generators, batches, orders, st.sampled_from([(), (0,), (1,), (3,)]), fields, layouts, st.booleans())
def test_solve_tridiagonal(rng, batch, n, columns, dtype, layout, is_padded):
    dl, du = random(rng, (2, *batch, max(n - 1, 0)), dtype)
    d, b = random(rng, (*batch[1:], n), dtype) + 12, random(rng, (*batch, n, *columns) if columns else (n,), dtype)
    a = np.zeros((*batch, n, n), dtype)
    i = np.arange(n)
    a[..., i, i], a[..., i[1:], i[:-1]], a[..., i[:-1], i[1:]] = d, dl, du
    if is_padded and n:
        unread = np.full((*batch, 1), np.nan, dtype)
        dl, du = np.concatenate([unread, dl], -1), np.concatenate([du, unread], -1)
    assert_near(linalg.solve_tridiagonal(*map(layout, (dl, d, du, b))), np.linalg.solve(a, b))


def test_solve_tridiagonal_pivots_and_names_a_singular_matrix():
    assert_same(linalg.solve_tridiagonal([1], [0, 0], [2], [4, 3]), np.array([3.0, 2.0]))
    with pytest.raises(np.linalg.LinAlgError, match="the matrix at batch index 1 is singular"):
        linalg.solve_tridiagonal([1], [[2, 1], [1, 1]], [1], [1, 1])


def test_tensors_come_back_as_tensors():
    a = 4 * torch.eye(2)
    results = *linalg.eig(a), *linalg.lstsq(a, a), linalg.pinv(a), linalg.expm(a), linalg.logm(a), linalg.sqrtm(-a)
    assert {type(x) for x in (*results, linalg.solve_tridiagonal(a[0], a[1] + 9, a[0], a))} == {torch.Tensor}


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda a: linalg.eig(a, precision="quad"), "eig: `precision` .* but is 'quad'"),
        (lambda a: linalg.lstsq(a, np.ones(3)), r"lstsq: `b` must have shape .* but has \(3,\)"),
        (lambda a: linalg.lstsq([a, a], [a, a, a]), "lstsq: `a` and `b` do not broadcast"),
        (lambda a: linalg.lstsq(a, a, np.nan), "lstsq: `rcond` must be a number, but is nan"),
        (lambda a: linalg.pinv(a, 0.1, rtol=0.1), "pinv: give `rcond` or `rtol`, not both"),
        (lambda a: linalg.sqrtm(a[:1]), r"sqrtm: `A` must have shape .* but has \(1, 2\)"),
        (lambda a: linalg.solve_tridiagonal(np.ones(3), a, a, a), r"`dl` must have shape .* but has \(3,\)"),
        (lambda a: linalg.solve_tridiagonal(np.ones((3, 2)), a, a, a), "`dl`, `d` and `du` do not broadcast"),
        (lambda a: raw_ops.MatrixSolveLs(a, a, -1), "`l2_regularizer` must be 0 or more, but is -1"),
        (lambda a: raw_ops.Eig(a, Tout="complex64"), "`Tout` must be c128, .* but is c64"),
    ],
)
def test_a_bad_argument_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call(np.eye(2))


@pytest.mark.parametrize("shape", [(3, 3), (40, 1), (50, 7), (400, 5)])
@pytest.mark.parametrize("columns", [(), (2,)])
def test_a_lone_fit_has_the_bits_of_one_in_a_batch(shape, columns):
    rng = np.random.default_rng(0)
    a, b = rng.standard_normal(shape), rng.standard_normal((shape[0], *columns))
    for lone, in_batch in zip(linalg.lstsq(a, b), linalg.lstsq(a[None], b), strict=True):
        np.testing.assert_array_equal(lone, in_batch[0], strict=True)
