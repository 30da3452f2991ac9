"""JAX's path on a GPU: the program that it would compile, and a call with a frame made for the purpose."""

import ctypes
import subprocess
from pathlib import Path

import numpy as np
import pytest
from drawing import assert_same, dominant, random
from foreign_gpu import call, new_stream
from opsmith import linalg, raw_ops, to_device

jax = pytest.importorskip("jax")
RNG = np.random.default_rng(0)
A, B = dominant(RNG, (40, 2, 2), "float32"), random(RNG, (40, 2, 2), "float32")


def test_a_program_for_a_gpu_says_so(strict):
    text = jax.jit(linalg.solve).trace(A, B).lower(lowering_platforms=("cuda",)).as_text()
    assert "opsmith.raw_ops.MatrixSolve" in text and "is_strict = true" in text


def test_a_call_runs_on_the_stream_of_xla(gpu, tmp_path):
    source, library = Path(__file__).with_name("xla_caller.c"), tmp_path / "caller.so"
    subprocess.run(["cc", "-shared", "-fPIC", "-I", jax.ffi.include_dir(), source, "-o", library], check=True)
    solve, unwrap = (
        ctypes.CDLL(library).solve,
        ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p),
    )
    solve.restype = ctypes.c_char_p
    capsule = raw_ops._operators["MatrixSolveLs"].native.offer("solver")
    handler = ctypes.c_void_p(unwrap(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, None))

    a = A * (np.arange(40) != 7)[:, None, None].astype(np.float32)
    arrays = [to_device(x, "cuda") for x in (a, B, np.array(0.0), np.zeros_like(B), np.zeros(40, np.uint8))]
    addresses, stream = (ctypes.c_void_p * 5)(*(x._view.address for x in arrays)), ctypes.c_void_p(new_stream())
    assert solve(handler, b"solver", stream, ctypes.c_int64(40), addresses) is None
    call("cuStreamSynchronize", stream)
    for got, wanted in zip(arrays[3:], raw_ops.MatrixSolveLs(a, B, 0.0, return_status=True), strict=True):
        assert_same(got.numpy(), wanted)
    assert (
        solve(handler, b"other", stream, ctypes.c_int64(40), addresses) == b"3 the call from XLA has no valid `op`"
    )


def test_both_passes_run_in_jax_on_a_gpu():
    if jax.default_backend() != "gpu":
        pytest.skip("jax has no GPU")
    gradient = jax.jit(jax.grad(lambda a: linalg.solve(a, B).sum()))(A)
    np.testing.assert_allclose(gradient, raw_ops.MatrixSolve.pull_back(A, B, np.ones_like(B))[0], atol=1e-6)
