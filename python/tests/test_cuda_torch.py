"""PyTorch's path, on tensors in managed memory that claim to be on the device. PyTorch itself needs no GPU."""

import math
import types
from ctypes import c_void_p

import numpy as np
import opsmith
import pytest
from drawing import assert_same, dominant, random
from foreign_gpu import Imported, call, managed_bytes, new_stream
from opsmith import errors, linalg, raw_ops, to_device
from opsmith._gpu import interop, queue

torch = pytest.importorskip("torch")
RNG = np.random.default_rng(0)
ROWS, COMPLEX = random(RNG, (3, 4, 5), "float32"), dominant(RNG, (2, 2, 2), "complex64")


class OnGpu(torch.Tensor):
    is_cpu, is_cuda = False, True

    @staticmethod
    def empty(shape, dtype, device=None):
        count = math.prod(shape)
        memory = torch.frombuffer(managed_bytes(count * dtype.itemsize), dtype=torch.uint8)
        return memory[:-1].view(dtype).view(shape).as_subclass(OnGpu)

    @staticmethod
    def of(x):
        x = torch.as_tensor(x)
        return OnGpu.empty(x.shape, x.dtype).copy_(x)

    def __dlpack_device__(self):
        return 2, 0

    def get_device(self):
        return 0

    def record_stream(self, stream):
        self.recorded = stream

    def resolve_neg(self):
        return OnGpu.of(self)

    def read(self):
        call("cuCtxSynchronize")
        return self.as_subclass(torch.Tensor).numpy()


@pytest.fixture(autouse=True)
def stream(gpu, monkeypatch):
    """PyTorch's current one."""
    current = types.SimpleNamespace(cuda_stream=new_stream())
    monkeypatch.setattr(torch._C, "_cuda_getCurrentRawStream", lambda _: current.cuda_stream, raising=False)
    monkeypatch.setattr(torch.cuda, "current_stream", lambda _: current)
    monkeypatch.setattr(torch, "empty", OnGpu.empty)
    monkeypatch.setattr(torch, "from_dlpack", lambda array: Imported(array, stream=current.cuda_stream))
    return current


def test_a_call_uses_the_current_stream_and_torch_memory(stream, monkeypatch):
    x = OnGpu.of(ROWS)[:, 1:].transpose(0, 2)
    monkeypatch.setattr(queue.own_queue(0), "native", None)
    values, indices = opsmith.top_k(x, 2)
    wanted = opsmith.top_k(ROWS[:, 1:].T, 2)
    assert_same(values.read(), wanted.values)
    assert_same(indices.read(), wanted.indices)
    assert x.recorded is stream


def test_the_launch_is_on_that_stream(simulator, stream):
    x = OnGpu.of(ROWS)
    raw_ops.ArgMax(x, 1)
    call("cuStreamDestroy_v2", c_void_p(stream.cuda_stream))
    with pytest.raises(errors.InternalError, match=r"ArgMax: .*INVALID_HANDLE"):
        raw_ops.ArgMax(x, 1)


def test_results_that_are_views_or_conversions(strict):
    for function in linalg.svd, linalg.slogdet, lambda a: [linalg.solve(a, [1, 2]), opsmith.argmax(a.real)]:
        for got, wanted in zip(function(OnGpu.of(COMPLEX)), function(COMPLEX), strict=True):
            assert_same(got.read(), np.asarray(wanted))
    assert_same(opsmith.arange(OnGpu.of(3)).read(), np.arange(3))
    assert opsmith.top_k(OnGpu.of(ROWS), 0).values.shape == (3, 4, 0)


def test_bfloat16_and_lazy_bits():
    halves = OnGpu.of(torch.tensor([1, 3, 2], dtype=torch.bfloat16))
    best = opsmith.top_k(halves, 1).values
    call("cuCtxSynchronize")
    assert (best.dtype, best.tolist()) == (torch.bfloat16, [3])
    conjugate = OnGpu.of(COMPLEX).conj()
    assert conjugate.is_conj() and conjugate.imag.is_neg()
    assert_same(to_device(conjugate, "cuda").numpy(), COMPLEX.conj())
    assert_same(to_device(conjugate.imag, "cpu"), -COMPLEX.imag)


def test_both_passes_run_on_the_device():
    a = dominant(RNG, (4, 3, 3), "float32")
    x = OnGpu.of(a).requires_grad_()
    (gradient,) = torch.autograd.grad(linalg.inv(x), x, OnGpu.of(a))
    assert_same(gradient.as_subclass(OnGpu).read(), raw_ops.MatrixInverse.pull_back(a, a))
    assert_same(raw_ops.ArgMax(x, 1).read(), a.argmax(1))


@pytest.mark.parametrize("function", [linalg.inv, raw_ops.MatrixInverse])
def test_scratch_is_taken_from_the_cache_of_pytorch_when_that_holds_the_device(function, monkeypatch):
    op, cache = raw_ops._operators["MatrixInverse"], ["all of the device"]
    native = op.native

    def launch(*arguments):
        if cache:
            raise errors.ResourceExhaustedError("cannot allocate 8 bytes on cuda:0")
        return native.launch(*arguments)

    monkeypatch.setattr(op, "native", types.SimpleNamespace(launch=launch, run=native.run))
    with pytest.raises(errors.ResourceExhaustedError):
        function(OnGpu.of(COMPLEX))
    monkeypatch.setattr(torch.cuda, "empty_cache", cache.clear)
    assert_same(function(OnGpu.of(COMPLEX)).read(), function(COMPLEX))


def test_with_another_library_the_result_comes_by_dlpack():
    product = opsmith.matmul(OnGpu.of(COMPLEX), to_device(COMPLEX, "cuda"))
    assert_same(product.numpy(), opsmith.matmul(COMPLEX, COMPLEX))


def test_what_cannot_be_read_is_named():
    with pytest.raises(errors.InvalidArgumentError, match="matmul: `x2` is on cpu, but `x1` is on cuda:0"):
        opsmith.matmul(OnGpu.of(COMPLEX), torch.as_tensor(COMPLEX))
    with pytest.raises(errors.InvalidArgumentError, match=r"argmax: `a` .*no dtype torch.float8_e5m2"):
        opsmith.argmax(OnGpu.empty((2,), torch.float8_e5m2))


def test_a_storage_that_is_too_small_is_refused():
    short = torch.ones(2, 2).as_subclass(OnGpu)
    short.untyped_storage().resize_(8)
    for function in linalg.det, raw_ops.MatrixDeterminant:
        with pytest.raises(errors.InvalidArgumentError, match="needs 16 bytes, but its storage was resized to 8"):
            function(short)


def test_autograd_sees_a_write_to_out():
    out = OnGpu.of(np.zeros((3, 4), np.int64))
    before = out._version
    assert_same(opsmith.argmax(OnGpu.of(ROWS), 2, out=out).read(), ROWS.argmax(2))
    assert out._version > before


def test_a_slice_is_lent_back_as_it_lies():
    pytorch, squares = interop.pytorch(), random(RNG, (3, 4, 4), "float32")
    view = pytorch.borrow(OnGpu.of(squares)[1:].mT)
    for part, wanted in (view, squares[1:].mT), (view.swapaxes(-1, -2), squares[1:]), (view[1], squares[2].T):
        assert_same(pytorch.as_tensor(part).read(), wanted)
