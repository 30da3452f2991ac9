"""Factors that are kept, the generalised eigenproblem, and the names that NumPy would have computed itself."""

import inspect
import itertools

import dask
import dask.array as da
import jax
import jax.numpy as jnp
import numpy as np
import opsmith
import pytest
import scipy.linalg
import torch
from drawing import FIELDS, adjoint, assert_near, dominant, random
from opsmith import Status, linalg
from opsmith.errors import InvalidArgumentError, InvalidArgumentLinAlgError

RNG = np.random.default_rng(0)


@pytest.mark.parametrize("dtype", FIELDS)
@pytest.mark.parametrize("n", [0, 1, 3, 9, 130])
def test_factors_and_solutions_are_scipys(n, dtype):
    a, b = dominant(RNG, (2, n, n), dtype), random(RNG, (3, 1, n, 2), dtype)
    shuffled = a[:, RNG.permutation(n)]
    (lu, pivots), wanted = linalg.lu_factor(shuffled), scipy.linalg.lu_factor(shuffled)
    assert_near(lu, wanted[0], n)
    np.testing.assert_array_equal(pivots, wanted[1], strict=True)
    for trans, matrix in enumerate([shuffled, shuffled.mT, adjoint(shuffled)]):
        assert_near(linalg.lu_solve(wanted, b, trans), np.linalg.solve(matrix, b), n)
    for lower in False, True:
        factor, flag = linalg.cho_factor(a, lower)
        wanted = scipy.linalg.cho_factor(a, lower)
        assert flag is lower
        assert_near(factor, (np.tril if lower else np.triu)(wanted[0]), n)
        whole = factor @ adjoint(factor) if lower else adjoint(factor) @ factor
        assert_near(linalg.cho_solve(wanted, b[0, 0, :, 0]), np.linalg.solve(whole, b[0, 0, :, 0]), n)


def test_the_pivots_of_every_permutation_are_lapacks():
    a = np.eye(6)[list(itertools.permutations(range(6)))]
    factors = linalg.lu_factor(a)
    np.testing.assert_array_equal(factors[1], scipy.linalg.lu_factor(a)[1])
    np.testing.assert_array_equal(linalg.lu_solve(factors, np.eye(6)), a.mT)


def test_failures_name_their_argument():
    a = np.stack([np.eye(2), np.zeros((2, 2))])
    for function, cause in (linalg.lu_factor, "singular"), (linalg.cho_factor, "not positive definite"):
        with pytest.raises(InvalidArgumentLinAlgError, match=f"_factor: `a` at batch index 1 is {cause}"):
            function(a)
        assert function(a, return_status=True)[1].nonzero() == ([1],)
    with pytest.raises(InvalidArgumentError, match=r"lu_solve: pivots at batch index 1 is out of range"):
        linalg.lu_solve((a + np.eye(2), [[0, 1], [0, 2]]), [1, 1])
    with pytest.raises(InvalidArgumentLinAlgError, match="eigh: `b` at batch index 1 is not positive definite"):
        linalg.eigh(np.eye(2), b=a)
    assert linalg.eigvalsh(np.eye(2), b=a, return_status=True)[1].tolist() == [0, Status.NOT_POSITIVE_DEFINITE]


@pytest.mark.parametrize("dtype", FIELDS)
@pytest.mark.parametrize("triangle", ["L", "U"])
@pytest.mark.parametrize("n", [1, 4, 70])
def test_the_generalised_problem_is_scipys(n, triangle, dtype):
    a, b = random(RNG, (3, n, n), dtype), dominant(RNG, (n, n), dtype)
    a[:, range(n), range(n)] = a.real.diagonal(0, 1, 2)
    values, vectors = linalg.eigh(a, triangle, b=b)
    assert_near(values, scipy.linalg.eigh(a, b, lower=triangle == "L")[0], n)
    assert_near(linalg.eigvalsh(a, triangle, b=b, precision="double"), values, n)
    halves = [np.tril(x, -1) if triangle == "L" else np.triu(x, 1) for x in (a, b)]
    a, b = (half + adjoint(half) + x * np.eye(n, dtype=dtype) for half, x in zip(halves, (a, b), strict=True))
    assert_near(a @ vectors, b @ vectors * values[:, None], n)
    assert_near(adjoint(vectors) @ b @ vectors, np.tile(np.eye(n, dtype=dtype), (3, 1, 1)), n)


ORDERS = [None, "fro", "nuc", 1, -1, 2, -2, np.inf, -np.inf]
# Each takes a module, a batch of square matrices and a batch of tall ones.
CALLS = [
    *(f"m.cond(a, {order!r})" for order in ORDERS),
    *(f"m.norm(b, {order!r}, (2, 0), True)" for order in ORDERS),
    *(f"m.norm(b, {order!r}, 1)" for order in (None, 0, 1, 3, -np.inf)),
    *(f"m.matrix_power(a, {n})" for n in (-2, 0, 1, 5)),
    "m.cond(b)",
    "m.cross(a[..., :2], b[0], axis=-2)",
    "m.diagonal(b, offset=-1)",
    "m.matrix_norm(b)",
    "m.matrix_norm(b[0], ord=2, keepdims=True)",
    "m.matrix_rank(A=b[..., [0, 1, 0]])",
    "m.matrix_rank(a, np.arange(1.0, 5) * 6)",
    "m.matrix_rank(a, hermitian=True, rtol=0.9)",
    "m.matrix_rank(b[0, 0])",
    "m.matrix_transpose(b)",
    "m.multi_dot([a[0, 0], a[1], b[0]])",
    "m.norm(b)",
    "m.norm(b[0], 'nuc')",
    "m.outer(a[0, 0], b[0, 0])",
    "m.tensordot(a, b, axes=([0, 1], [0, 1]))",
    "m.tensordot(a, b[0], axes=1)",
    "m.tensorinv(a[0, :, None], ind=2)",
    "m.tensorsolve(a[0, :, None], b[0, None, :, 0], axes=(0,))",
    "m.trace(b, offset=1, dtype=np.complex128)",
    "m.vecdot(a[..., :2], b, axis=-2)",
    "m.vector_norm(b, axis=(2, 0), ord=1, keepdims=True)",
]
KINDS = {"numpy": np.asarray, "torch": torch.from_numpy, "jax": jnp.asarray, "dask": lambda x: da.from_array(x, 2)}


def forbidden(*arguments, **options):
    raise AssertionError("it was computed at once")


@pytest.mark.parametrize("dtype", ["int64", "float32", "complex128"])
@pytest.mark.parametrize("kind", KINDS)
def test_numpys_other_names_keep_the_kind_of_an_array(kind, dtype):
    arrays = {"a": dominant(RNG, (4, 3, 3), dtype), "b": dominant(RNG, (4, 3, 2), dtype), "np": np, "inf": np.inf}
    # JAX compiles each step, for each dtype.
    for call in CALLS[:: 1 if kind != "jax" or dtype == "float32" else 6]:
        with jax.enable_x64(True), dask.config.set(scheduler=forbidden):
            given = {name: KINDS[kind](arrays[name]) for name in "ab"}
            got, wanted = eval(call, arrays | given | {"m": linalg}), eval(call, arrays | {"m": np.linalg})
        assert type(got) is (type(wanted) if kind == "numpy" else type(given["a"])), call
        np.testing.assert_allclose(np.asarray(got), np.asarray(wanted), 2e-5, 1e-6, err_msg=call, strict=True)


def test_each_has_a_case_and_numpys_signature():
    extended = {name for name in linalg.__all__ if hasattr(getattr(linalg, name), "_namesake")}
    assert extended == {call[2:].partition("(")[0] for call in CALLS}
    for name in extended:
        ours, theirs = (inspect.signature(getattr(m, name)).parameters.values() for m in (linalg, np.linalg))
        assert [(x.name, x.kind, x.default) for x in ours] == [(x.name, x.kind, x.default) for x in theirs]


def test_numpy_still_decides_the_odd_cases():
    for a in (
        np.zeros((2, 2)),
        np.array([[1, np.inf], [0, 1]]),
        np.matrix([[1, 2], [2, 4]]),
        np.eye(2, dtype=object),
    ):
        for call in (
            "cond(a)",
            "cond(a, 1)",
            "cond(a, 'fro')",
            "norm(a, 2)",
            "matrix_power(a, 1.5)",
            "matrix_rank(a)",
        ):
            outcomes = []
            for module in linalg, np.linalg:
                try:
                    with np.errstate(all="ignore"):
                        outcomes.append(repr(eval(f"m.{call}", {"m": module, "a": a})))
                except Exception as error:
                    outcomes.append(type(error))
            assert outcomes[0] == outcomes[1], (call, a)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("n", [2, 3, 6])
def test_the_rank_of_a_product_of_integers_is_exact(n, dtype):
    left, right = RNG.integers(-4, 5, (2, 200_000, n, n - 1))
    a = (left @ right.mT).astype(dtype)
    assert (linalg.matrix_rank(a) < n).all()
    np.testing.assert_array_equal(linalg.matrix_rank(a[:5000]), np.linalg.matrix_rank(a[:5000]))


def test_dask_keeps_factors_lazy():
    a, b = dominant(RNG, (4, 3, 3), "float64")[:, ::-1], random(RNG, (3, 2), "float64")
    lazy = da.from_array(a, 2)
    with dask.config.set(scheduler=forbidden):
        got = linalg.lu_solve(linalg.lu_factor(lazy), b, 1), linalg.cho_solve(linalg.cho_factor(lazy @ a.mT), b)
        values = linalg.eigvalsh(np.eye(3), b=lazy @ a.mT)
    assert_near(got[0].compute(), np.linalg.solve(a.mT, b), 3)
    assert_near(got[1].compute(), np.linalg.solve(a @ a.mT, b), 3)
    assert_near(values.compute(), np.linalg.svdvals(a) ** -2, 3)


def test_a_gpu_keeps_factors(gpu):
    a, b = dominant(RNG, (4, 3, 3), "float32"), random(RNG, (3, 2), "float32")
    there = [opsmith.to_device(x, "cuda") for x in (a, a[:, ::-1], b)]
    assert_near(
        linalg.lu_solve(linalg.lu_factor(there[1]), there[2], 2).numpy(), np.linalg.solve(a[:, ::-1].mT, b), 3
    )
    assert_near(
        linalg.cho_solve(linalg.cho_factor(there[0]), there[2]).numpy(), linalg.cho_solve(linalg.cho_factor(a), b)
    )
    assert_near(linalg.eigvalsh(there[0], b=there[0]).numpy(), np.ones((4, 3), np.float32), 3)


def test_matmul_fills_out():
    a, b = random(RNG, (2, 5, 3, 3), "float32")
    wanted, wider = opsmith.matmul(a, b), np.zeros((5, 3, 3))
    assert opsmith.matmul(a, b, wider) is wider and (wider == wanted).all()
    for out, error in (np.zeros((5, 3, 3), int), TypeError), (a[0], InvalidArgumentError), ([0], TypeError):
        with pytest.raises(error, match="matmul: `out`"):
            opsmith.matmul(a, b, out=out)
    assert linalg.matmul(a, b, out=a) is a and (a == wanted).all()
