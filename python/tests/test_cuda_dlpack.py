"""Arrays go to and from another library with no copy, in stream order, and live as long as they must."""

import gc
import os
import sys
import threading
import time
import types
from pathlib import Path

import ml_dtypes
import numpy as np
import opsmith
import pytest
from drawing import BORROWED, assert_same, dominant, random
from foreign_gpu import (
    Exported,
    Imported,
    InLibrary,
    Versioned,
    capsule_name,
    free_bytes,
    is_allocated,
    new_stream,
)
from opsmith import DeviceArray, _foreign, errors, linalg, raw_ops, to_device
from opsmith._gpu import queue

pytestmark = pytest.mark.usefixtures("gpu")
RNG = np.random.default_rng(0)
ROWS, SQUARES = random(RNG, (3, 4, 5), "float32"), dominant(RNG, (2, 3, 3), "float32")
LAYOUTS = BORROWED | {"broadcast": lambda x: np.broadcast_to(x[:1], x.shape)}


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.001)


@pytest.mark.parametrize("versioned", [True, False])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_an_input_is_borrowed_on_our_stream_and_returned_once(layout, versioned):
    x = Exported(LAYOUTS[layout](ROWS), versioned)
    assert _foreign.in_memory("test", {"x": x})[0][0].address == x.base + x.offset
    result = raw_ops.ArgMax(x, 1)
    assert type(result) is DeviceArray
    assert_same(result.numpy(), x.x.argmax(1))
    assert x.streams == [1, 1]
    assert {capsule_name(capsule) for capsule in x.capsules} == {b"used_dltensor" + b"_versioned" * versioned}
    eventually(lambda: x.returned == 2)


@pytest.mark.parametrize("dtype", ["bool", "uint16", "int64", "float16", ml_dtypes.bfloat16, "complex128"])
def test_dtypes_cross_both_ways(dtype):
    x = np.arange(6).astype(dtype)
    assert_same(Imported(to_device(Exported(x), "cuda")).numpy(), x)


def test_the_habits_of_producers():
    assert_same(to_device(Exported(ROWS, strides=None), "cpu"), ROWS)
    assert_same(to_device(Exported(ROWS[:0], data=0, byte_offset=0), "cpu"), ROWS[:0])
    assert_same(to_device(Exported(np.array(1.5), shape=None, strides=None), "cpu"), np.array(1.5))
    unsigned = np.array([2**62 - 1])
    backward = Exported(ROWS[0, 0, ::-1], strides=np.ctypeslib.as_ctypes(unsigned))
    assert_same(to_device(backward, "cpu"), ROWS[0, 0, ::-1])
    assert opsmith.argmax(Exported(np.uint8([0, 1, 7]).view(bool))).numpy() == 1


@pytest.mark.parametrize(
    ("x", "overrides", "message"),
    [
        (ROWS, {"version": (2, 0)}, "not of DLPack version 1"),
        (ROWS, {"code": 10, "bits": 8}, "no dtype of DLPack's code 10"),
        (ROWS, {"lanes": 4}, "4 x 32 bits"),
        (ROWS, {"device": (2, 1)}, "not on cuda:0"),
        (ROWS, {"byte_offset": 1}, "not aligned for f32"),
        (ROWS, {"rank": -1}, "rank -1 and no shape"),
        (ROWS, {"shape": None}, "rank 3 and no shape"),
        (ROWS, {"shape": np.ctypeslib.as_ctypes(np.int64([3, -4, 5]))}, r"the shape \[3, -4, 5\]"),
        (ROWS, {"data": 0, "byte_offset": 4}, "no memory"),
        (np.ones((1,) * 9), {}, "the limit is 8 axes"),
    ],
)
def test_an_array_that_is_refused_is_returned(x, overrides, message):
    x = Exported(x, **overrides)
    with pytest.raises(errors.InvalidArgumentError, match=f"ArgMax: `input`.*{message}"):
        raw_ops.ArgMax(x, 0)
    eventually(lambda: x.returned == 1)


def test_results_are_of_the_library_of_the_inputs():
    results = [*opsmith.top_k(InLibrary(ROWS), 2), linalg.cholesky(InLibrary(SQUARES), upper=True)]
    results.append(raw_ops.BatchMatMulV2(to_device(SQUARES, "cuda"), InLibrary(SQUARES)))
    wanted = [*opsmith.top_k(ROWS, 2), linalg.cholesky(SQUARES, upper=True), opsmith.matmul(SQUARES, SQUARES)]
    for result, on_cpu in zip(results, wanted, strict=True):
        assert type(result) is Imported and result.numpy().flags.c_contiguous
        assert_same(result.numpy(), on_cpu)


def test_an_input_is_held_until_its_kernel_is_done(monkeypatch):
    own, event = queue.own_queue(0), types.SimpleNamespace(polls=0, has_ended=False)

    def is_done():
        event.polls += 1
        return event.has_ended

    slow = types.SimpleNamespace(**{name: getattr(own.native, name) for name in ("borrow", "allocate")})
    slow.record = lambda: types.SimpleNamespace(is_done=is_done)
    monkeypatch.setattr(own, "native", slow)
    x = Exported(ROWS)
    try:
        raw_ops.ArgMax(x, 1)
        eventually(lambda: event.polls > 3)
        assert x.returned == 0
    finally:
        event.has_ended = True
    eventually(lambda: x.returned == 1)


def test_a_call_waits_while_too_much_is_held(monkeypatch):
    own, has_ended, calls = queue.own_queue(0), threading.Event(), []
    slow = types.SimpleNamespace(**{name: getattr(own.native, name) for name in ("borrow", "allocate")})
    slow.record = lambda: types.SimpleNamespace(is_done=has_ended.is_set)
    monkeypatch.setattr(own, "native", slow)
    monkeypatch.setattr("opsmith._gpu.holder._LIMIT", 3 << 20)
    x = Exported(ROWS)
    loop = threading.Thread(target=lambda: [calls.append(raw_ops.ArgMax(x, 1)) for _ in range(10)])
    loop.start()
    try:
        eventually(lambda: len(x.streams) >= 5)
        loop.join(0.1)
        assert len(calls) == 4
    finally:
        has_ended.set()
    loop.join()
    eventually(lambda: x.returned == 10)


def test_tensorflow_is_given_no_stream_and_is_waited_for(monkeypatch):
    class Tensor(Exported):
        dtype = ROWS.dtype

        def __dlpack__(self, *, stream=None, max_version=None):
            if stream is not None:
                raise RuntimeError("it takes no stream")
            return super().__dlpack__(stream=None)

    x, waits = Tensor(ROWS, versioned=False), []
    monkeypatch.setitem(sys.modules, "tensorflow", types.SimpleNamespace(Tensor=Tensor))
    monkeypatch.setattr(queue.own_queue(0), "synchronize", lambda: waits.append(len(x.streams)))
    assert_same(raw_ops.ArgMax(x, 1).numpy(), ROWS.argmax(1))
    assert waits == [1]


def test_arrays_on_a_gpu_that_cannot_be_borrowed_are_refused_at_once():
    class OfNumba:
        __cuda_array_interface__ = None

        def __array__(self, dtype=None, copy=None):
            return SQUARES

    with pytest.raises(errors.InvalidArgumentError, match=r"inv: `a` .*is on a GPU, but has no DLPack"):
        linalg.inv(OfNumba())
    lazy = pytest.importorskip("dask.array").from_array(SQUARES)
    lazy._meta = Exported(SQUARES[:0])
    with pytest.raises(errors.InvalidArgumentError, match="inv: `a` has chunks on a GPU"):
        linalg.inv(lazy)


def test_the_options_of_an_export():
    x = to_device(ROWS, "cuda")
    old, new, copy = Imported(x), Imported(x, max_version=(1, 3)), Imported(x, max_version=(1, 0), copy=True)
    assert type(new.managed) is Versioned is not type(old.managed)
    assert (tuple(new.managed.version), tuple(new.managed.tensor.device)) == ((1, 0), x.__dlpack_device__())
    assert old.address == new.address != copy.address
    assert (new.managed.flags, copy.managed.flags) == (0, 2)
    assert_same(copy.numpy(), ROWS)
    assert capsule_name(x.__dlpack__(dl_device=(1, 0))) == b"dltensor"
    on_host = Imported(x, max_version=(1, 0), dl_device=(1, 0)).managed
    assert (tuple(on_host.tensor.device), on_host.flags) == ((1, 0), 2)
    assert Imported(to_device(ROWS[:0], "cuda")).address == 0
    for options in {"dl_device": (1, 0), "copy": False}, {"dl_device": (2, 1)}:
        with pytest.raises(BufferError, match="cannot be shared"):
            x.__dlpack__(**options)
    with pytest.raises(ValueError, match="`stream` must be"):
        x.__dlpack__(stream=-2)


def test_a_result_lives_as_long_as_its_consumer_and_no_longer(simulator):
    x = to_device(ROWS, "cuda")
    held, unused = Imported(x, stream=1), x.__dlpack__()
    del x, unused
    assert_same(held.numpy(), ROWS)
    held.release()
    assert not is_allocated(held.address)


@pytest.mark.parametrize("stream", [new_stream, lambda: 2, lambda: -1], ids=["own", "per-thread", "unordered"])
def test_a_result_that_another_stream_may_read_is_kept_until_the_device_was_idle(simulator, stream):
    opsmith.cuda.synchronize()
    held = Imported(to_device(ROWS, "cuda"), stream=stream())
    held.release()
    assert is_allocated(held.address)
    opsmith.cuda.synchronize()
    assert not is_allocated(held.address)


def test_many_calls_leak_nothing(simulator):
    """`OPSMITH_LEAK_CALLS` sets their number."""
    good, bad = Exported(SQUARES), Exported(0 * SQUARES)

    def free_after(rounds):
        for _ in range(rounds):
            Imported(linalg.inv(good), stream=2).release()
            with pytest.raises(np.linalg.LinAlgError):
                linalg.inv(bad)
        opsmith.cuda.synchronize()
        gc.collect()
        return free_bytes()

    assert free_after(1) == free_after(int(os.environ.get("OPSMITH_LEAK_CALLS", 400)) // 2)
    eventually(lambda: all(x.returned == len(x.capsules) for x in (good, bad)))


@pytest.mark.parametrize("memory", ["8G", "64K"])
def test_such_results_do_not_pile_up(simulator, fresh_python, memory):
    script = """
        import numpy, opsmith
        from foreign_gpu import Imported, is_allocated
        addresses = set()
        for _ in range(1200):
            held = Imported(opsmith.to_device(numpy.ones(1000), "cuda"), stream=2)
            addresses.add(held.address)
            held.release()
        print(sum(map(is_allocated, addresses)))
    """
    assert 0 < int(fresh_python(WITH_HELPERS + script, CUDA_SIM_MEMORY=memory)) <= 513


WITH_HELPERS = f"""
        import sys
        sys.path.append({str(Path(__file__).parent)!r})"""


def test_the_driver_is_asked_for_order_and_never_to_wait(simulator, fresh_python):
    script = """
        import os, numpy, opsmith
        from foreign_gpu import Exported, InLibrary
        plain, in_library = Exported(numpy.eye(2)), InLibrary(numpy.eye(2))
        opsmith.linalg.inv(plain), opsmith.linalg.inv(plain, return_status=True)
        os.dup2(1, 2)
        for x, with_status in (plain, True), (in_library, True), (plain, False):
            print("==", flush=True)
            opsmith.linalg.inv(x, return_status=with_status)
    """
    calls = fresh_python(WITH_HELPERS + script, CUDA_SIM_TRACE="1").split("==")[1:]
    own, consumed, checked = ([line.split()[-1] for line in call.strip().splitlines()] for call in calls)
    for names in own, consumed:
        assert not [name for name in names if "Synchronize" in name or "Memcpy" in name]
    after_launch = own[len(own) - own[::-1].index("cuLaunchKernel") :]
    assert "cuEventRecord" in after_launch and "cuStreamWaitEvent" not in own
    assert consumed.count("cuStreamWaitEvent") == 2
    assert consumed.index("cuStreamWaitEvent") > len(consumed) - consumed[::-1].index("cuLaunchKernel")
    assert checked.count("cuMemcpyDtoHAsync_v2") == 1
