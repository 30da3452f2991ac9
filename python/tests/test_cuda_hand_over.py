"""A few large matrices go to their own library. Here it computes on the CPU, and SciPy stands for CuPy."""

import contextlib
import dataclasses
import sys
import types

import numpy as np
import pytest
import scipy.linalg
from drawing import adjoint, assert_near, assert_same, dominant, leaves, random
from opsmith import Status, _hand_over, errors, linalg, to_device
from opsmith._gpu import solvers
from opsmith._gpu.queue import own_queue
from opsmith._operator import Operator

RNG, N = np.random.default_rng(0), 9


@pytest.fixture(params=["torch", "jax", "cupy"])
def launched(request, gpu, monkeypatch):
    """The names of the ops that ran on the device."""
    if request.param == "cupy":
        inert = types.SimpleNamespace(
            Device=contextlib.nullcontext, errstate=lambda linalg: contextlib.nullcontext()
        )
        monkeypatch.setitem(sys.modules, "cupy", types.SimpleNamespace(**vars(np), cuda=inert))
        monkeypatch.setitem(sys.modules, "cupyx", inert)
        monkeypatch.setitem(sys.modules, "cupyx.scipy.linalg", scipy.linalg)
        own = solvers.of_cupy(0)
    else:
        library = pytest.importorskip(request.param)
        own = solvers.of_torch(library) if request.param == "torch" else solvers.of_jax(0)

    def take(x):
        return own_queue(0).upload(np.array(x.resolve_conj().numpy() if request.param == "torch" else x))

    on_cpu = dataclasses.replace(own, lend=lambda view: own.xp.asarray(view.numpy()), take=take)
    names, launch = [], Operator.launch
    monkeypatch.setattr(_hand_over, "solvers_of", lambda _: on_cpu)
    monkeypatch.setattr(_hand_over, "LEAST_ORDER", N // 2)
    monkeypatch.setattr(Operator, "launch", lambda op, *rest: names.append(op.signature.name) or launch(op, *rest))
    return names


def on_device(function, *arrays, **options):
    return [x.numpy() for x in leaves(function(*(to_device(x, "cuda") for x in arrays), **options))]


@pytest.mark.parametrize("dtype", ["float32", "complex64"])
def test_unique_results_are_ours(launched, dtype):
    a, b = dominant(RNG, (2, 1, N, N), dtype), random(RNG, (2, N, 3), dtype)
    exchanged = a[..., [1, 2, 3, 0, *range(4, N)], :]
    calls = [
        *((function, [a], {}) for function in (linalg.cholesky, linalg.eigvalsh, linalg.svdvals)),
        *((function, [exchanged], {}) for function in (linalg.inv, linalg.det, linalg.slogdet)),
        (linalg.solve, [a, b], {"return_status": True}),
        (linalg.cholesky, [a[0, 0]], {"upper": True}),
        (linalg.solve_triangular, [a, b], {"trans": "C"}),
        (linalg.solve_triangular, [a / N, b], {"lower": True, "unit_diagonal": True}),
    ]
    for function, arrays, options in calls:
        results = on_device(function, *arrays, **options)
        for got, wanted in zip(results, leaves(function(*arrays, **options)), strict=True):
            assert_same(got, wanted) if got.dtype == np.uint8 else assert_near(got, wanted, N)
    assert not launched


@pytest.mark.parametrize("dtype", ["float32", "complex64"])
def test_factors_multiply_back(launched, dtype):
    a = random(RNG, (2, N + 2, N), dtype)
    u, s, vh = on_device(linalg.svd, a, full_matrices=False)
    assert_near(u * s[:, None] @ vh, a, N)
    q, r = on_device(linalg.qr, a, mode="complete")
    assert_near(q @ r, a, N)
    assert_near(abs(on_device(linalg.qr, a, mode="r")[0]), abs(r[:, :N]), N)
    values, vectors = on_device(linalg.eigh, np.tril(gram := adjoint(a) @ a))
    assert_near(vectors * values[:, None] @ adjoint(vectors), gram, N)
    assert not {"Svd", "Qr", "SelfAdjointEigV2"} & set(launched)


def test_failures_and_large_batches_stay_with_us(launched):
    a = random(RNG, (2, N, N), "float32")
    a[1, 5] = a[1, 2] * np.float32(0.3)
    with pytest.raises(errors.InvalidArgumentLinAlgError, match="singular"):
        on_device(linalg.inv, a)
    assert on_device(linalg.det, a)[0][1] == 0
    statuses = on_device(linalg.cholesky, np.stack([np.eye(N), -np.eye(N)]).astype("f"), return_status=True)[1]
    assert statuses.tolist() == [Status.OK, Status.NOT_POSITIVE_DEFINITE]
    a[0, 3, 3] = np.nan
    assert on_device(linalg.svdvals, a, return_status=True)[1].tolist() == [Status.NOT_FINITE, Status.OK]
    launched.clear()
    on_device(linalg.inv, dominant(RNG, (50, N, N), "float32"))
    assert launched == ["MatrixInverse"]
