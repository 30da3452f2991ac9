"""The real PyTorch, CuPy and JAX on a real GPU, where a missing wait between streams gives a wrong answer."""

import contextlib
import types

import numpy as np
import opsmith
import pytest
from drawing import assert_near, assert_same, dominant, random
from opsmith import linalg, to_device
from opsmith._operator import Operator

SQUARES = dominant(np.random.default_rng(0), (100_000, 3, 3), "float32")


@pytest.fixture(params=["torch", "cupy", "jax"])
def library(gpu, request):
    module = pytest.importorskip(request.param)
    if request.param == "torch" and module.cuda.is_available():
        parts = module, lambda x: x.cpu().numpy(), lambda: module.cuda.stream(module.cuda.Stream()), "cuda"
    elif request.param == "cupy" and module.cuda.is_available():
        parts = module, module.asnumpy, lambda: module.cuda.Stream(non_blocking=True), None
    elif request.param == "jax" and module.default_backend() == "gpu":
        parts = module.numpy, np.array, contextlib.nullcontext, None
    else:
        pytest.skip(f"{request.param} has no GPU")
    xp, download, side_stream, device = parts
    upload = (lambda x: xp.asarray(x, device=device)) if device else xp.asarray
    return types.SimpleNamespace(xp=xp, upload=upload, download=download, side_stream=side_stream)


def late(library, x):
    """Equal to `x`, but written only after a long queue of work."""
    ones = library.upload(np.ones((4096, 4096), np.float32))
    for _ in range(10):
        ones = ones @ ones / 4096
    return x * ones[0, 0]


def test_an_op_waits_for_its_input_and_its_result_is_waited_for(library):
    wanted = linalg.inv(SQUARES)
    # Compiling would give the producer time to finish.
    linalg.inv(library.upload(SQUARES), return_status=True)
    for scale in np.float32([2, 4, 8]):
        with library.side_stream():
            x = late(library, library.upload(SQUARES * scale))
            inverse, _ = linalg.inv(x, return_status=True)
            assert type(inverse) is type(x)
            # Its memory is the next that the library would use.
            del x
            library.xp.zeros_like(inverse)
            assert_same(library.download(inverse + 0), wanted / scale)


def test_an_export_outlives_the_work_that_reads_it(library):
    with library.side_stream():
        zeros = to_device(0 * SQUARES, "cuda")
        opsmith.matmul(zeros, zeros)
        copy = late(library, library.xp.from_dlpack(to_device(SQUARES, "cuda")))
        opsmith.matmul(zeros, zeros)
        assert_same(library.download(copy), SQUARES)


def test_views_and_mixed_libraries(library):
    x = library.upload(SQUARES)[::2].swapaxes(-1, -2)
    on_host = SQUARES[::2].swapaxes(-1, -2)
    assert_same(library.download(linalg.cholesky(x, upper=True)), linalg.cholesky(on_host, upper=True))
    assert_same(library.download(opsmith.matmul(to_device(on_host, "cuda"), x)), opsmith.matmul(on_host, on_host))
    assert library.download(opsmith.argmax(x, 1)).tolist() == on_host.argmax(1).tolist()


def test_one_large_matrix_is_solved_by_its_library(library, monkeypatch):
    rng = np.random.default_rng(1)
    a, b = dominant(rng, (2, 300, 300), "float32"), random(rng, (300, 2), "float32")
    monkeypatch.delattr(Operator, "launch")
    for function, *others in (linalg.cholesky,), (linalg.svdvals,), (linalg.eigvalsh,), (linalg.solve, b):
        got = function(library.upload(a)[1], *map(library.upload, others))
        assert_near(library.download(got), function(a[1], *others), 300)
