"""A thread that flushes subnormals gets the same results as any other, and goes on flushing."""

import contextlib

import dask.array as da
import numpy as np
import opsmith
import pytest
import torch
from drawing import assert_same
from opsmith import linalg, raw_ops

TINY = np.float32([[1e-20, 0], [0, 1e-20]])
SUBNORMAL = np.float32([[1e-40, 0], [0, 3e-40]])
RNG = np.random.default_rng(0)
# Dividing by a number whose parts are under 1, and whose modulus is over, passes through a subnormal.
PIVOTS = (0.8 + 0.8j) * np.eye(130) + RNG.standard_normal((130, 130)) / 1000


def flushes():
    return bool(TINY[0, 0] * TINY[0, 0] == 0)


@contextlib.contextmanager
def flushing():
    if not torch.set_flush_denormal(True):
        pytest.skip("this processor cannot flush subnormals")
    try:
        yield
        assert flushes(), "the thread did not get its mode back"
    finally:
        torch.set_flush_denormal(False)


CALLS = {
    "lanes": lambda: linalg.det(TINY),
    "one_large_matrix": lambda: linalg.solve(PIVOTS, np.ones(130)),
    "double_precision": lambda: linalg.svdvals(SUBNORMAL, precision="double"),
    "promotion": lambda: opsmith.matmul(SUBNORMAL, np.eye(2)),
    "least_squares": lambda: linalg.lstsq(TINY, SUBNORMAL)[0],
    "python_numbers": lambda: raw_ops.BatchMatMulV2(np.eye(1, dtype=np.float32), [[1e-40]]),
    "on_a_named_device": lambda: raw_ops.LinSpace(np.float32(0), 1e-40, 3, device="cpu"),
    "attribute": lambda: raw_ops.MatrixPseudoInverse(np.diag([1e300, 1e-20]), rcond=1e-310),
    "sequence": lambda: opsmith.linspace(0, 1e-40, 3, dtype=np.float32),
    "handed_to_numpy": lambda: opsmith.argmax(SUBNORMAL.ravel().view(np.complex64)[::-1]),
    "dask": lambda: linalg.det(da.from_array(TINY[None]), precision="double").compute(scheduler="sync"),
}


@pytest.mark.parametrize("name", CALLS)
def test_flushing_changes_no_result(name):
    wanted = CALLS[name]()
    assert np.any(wanted)
    with flushing():
        got = CALLS[name]()
    assert_same(got, wanted)


def test_a_call_that_fails_gives_the_mode_back():
    for function in linalg.inv, raw_ops.MatrixInverse:
        with flushing(), pytest.raises(linalg.LinAlgError):
            function(np.zeros((2, 2)))


def test_a_pool_that_starts_on_a_flushing_thread_does_not_flush(fresh_python):
    script = """
        import numpy as np, opsmith, torch

        a = np.broadcast_to(np.float32([[1e-20, 0], [0, 1e-20]]), (1_000_000, 2, 2))
        torch.set_flush_denormal(True)
        print(all(opsmith.raw_ops.MatrixDeterminant(a).view(np.int32).all() for _ in range(10)))
    """
    assert fresh_python(script, OPSMITH_NUM_THREADS="2") == "True"
