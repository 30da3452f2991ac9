"""Threads, the GIL and `fork`."""

import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import opsmith
import pytest
from drawing import assert_same, dominant

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="it needs fork, or counts threads in /proc")


def test_calls_from_many_threads_while_the_pool_changes():
    batches = [dominant(np.random.default_rng(seed), (5000, 5, 5), "float64") for seed in range(8)]
    wanted, before = list(map(opsmith.linalg.inv, batches)), opsmith.get_num_threads()

    def work(job):
        opsmith.set_num_threads(job % 3 + 1)
        assert_same(opsmith.linalg.inv(batches[job % 8]), wanted[job % 8])

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(64)))
    opsmith.set_num_threads(before)


def test_long_work_releases_the_gil():
    a, go, ran = dominant(np.random.default_rng(0), (20_000, 6, 6), "float64"), threading.Event(), []
    opsmith.raw_ops.Svd(a)
    other, interval = threading.Thread(target=lambda: ran.append(go.wait())), sys.getswitchinterval()
    # With no forced switches, the other thread runs only if this one lets go.
    sys.setswitchinterval(1000)
    try:
        other.start()
        go.set()
        assert any(opsmith.raw_ops.Svd(a) and ran for _ in range(200))
    finally:
        sys.setswitchinterval(interval)
        other.join()


@linux_only
def test_a_forked_child_and_grandchild_have_threads(fresh_python):
    script = """
        import os, signal
        import numpy as np
        import opsmith

        rng = np.random.default_rng(0)
        inputs = rng.random((20_000, 4, 4)), rng.random((400, 400))
        work = lambda: [f(a) for a in inputs for f in (opsmith.linalg.inv, lambda a: opsmith.matmul(a, a))]
        wanted = work()
        for generation in range(2):
            if child := os.fork():
                os._exit(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
            signal.alarm(100)
            assert all(map(np.allclose, work(), wanted))
        print(len(os.listdir("/proc/self/task")))
    """
    assert fresh_python(script, OPSMITH_NUM_THREADS="2", OPENBLAS_NUM_THREADS="1") == "3"


@linux_only
@pytest.mark.parametrize(
    ("environment", "setup", "wanted"),
    [
        ({"OPSMITH_NUM_THREADS": "3", "OMP_NUM_THREADS": "1"}, "", "3 3"),
        ({"OMP_NUM_THREADS": "1"}, "", "1 0"),
        ({"OPSMITH_NUM_THREADS": "3"}, "opsmith.set_num_threads(1)", "1 0"),
        ({}, "opsmith.set_num_threads(5)", "5 5"),
    ],
)
def test_threads_are_bounded(fresh_python, environment, setup, wanted):
    script = f"""
        import os
        import numpy as np
        import opsmith

        before = len(os.listdir("/proc/self/task"))
        {setup}
        opsmith.linalg.inv(np.eye(3))
        assert len(os.listdir("/proc/self/task")) == before
        opsmith.linalg.inv(np.eye(3) + np.zeros((100_000, 1, 1)))
        opsmith.linalg.svd(np.tri(300))
        print(opsmith.get_num_threads(), len(os.listdir("/proc/self/task")) - before)
    """
    assert fresh_python(script, **environment) == wanted


def test_a_bad_bound_is_named(monkeypatch):
    with pytest.raises(ValueError, match="`count` must be from 1 to 4096, but is 0"):
        opsmith.set_num_threads(0)
    monkeypatch.setattr("opsmith._threads._limit", None)
    monkeypatch.setenv("OPSMITH_NUM_THREADS", "many")
    with pytest.raises(ValueError, match=r"OPSMITH_NUM_THREADS .* but is 'many'"):
        opsmith.argmax(np.zeros(10_000))


@linux_only
@pytest.mark.parametrize("threads", ["1", "3"])
@pytest.mark.parametrize(
    "call",
    [
        "opsmith.linalg.det(np.broadcast_to(np.eye(60, dtype=np.float32), (10**9, 60, 60)))",
        "opsmith.raw_ops.MatrixDeterminant(np.broadcast_to(np.eye(300), (10**8, 300, 300)))",
        "opsmith.argmax(np.broadcast_to(np.arange(1e6), (10**8, 10**6)), 1)",
    ],
)
def test_ctrl_c_ends_a_call_that_would_take_hours(fresh_python, call, threads):
    script = f"""
        import os, signal, threading
        import numpy as np
        import opsmith

        signal.signal(signal.SIGINT, signal.default_int_handler)
        threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
        try:
            {call}
        except KeyboardInterrupt:
            print(opsmith.linalg.det(np.broadcast_to(2 * np.eye(3), (10**5, 3, 3))).mean())
    """
    assert fresh_python(script, OPSMITH_NUM_THREADS=threads) == "8.0"


def test_subnormals_rank_the_same_on_a_thread_that_flushes_them():
    torch = pytest.importorskip("torch")
    rows = [np.zeros((2, 100), bits) for bits in (np.uint32, np.uint64)]
    for row in rows:
        row[:, 70] = 1
    if not torch.set_flush_denormal(True):
        pytest.skip("this processor cannot flush subnormals")
    try:
        found = [opsmith.argmax(row.view(f"f{row.itemsize}"), 1).tolist() for row in rows]
    finally:
        torch.set_flush_denormal(False)
    assert found == [[70, 70], [70, 70]]


def test_threadpoolctl_sees_and_limits_the_threads(fresh_python):
    script = """
        import opsmith, threadpoolctl

        opsmith.set_num_threads(5)
        print([pool["num_threads"] for pool in threadpoolctl.threadpool_info() if pool["user_api"] == "opsmith"])
        with threadpoolctl.threadpool_limits(1):
            print(opsmith.get_num_threads())
        print(opsmith.get_num_threads())
    """
    assert fresh_python(script).split() == ["[5]", "1", "5"]
