"""A real cluster of two worker processes, on more data than both can hold."""

import dask.array as da
import numpy as np
import opsmith
import pytest
from distributed import Client, LocalCluster, as_completed, futures_of

MEMORY_LIMIT = 500 * 2**20
BLOCK, BLOCKS = 100_000, 128


@pytest.fixture
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "memory_limit": MEMORY_LIMIT}
    with LocalCluster(host="127.0.0.1", dashboard_address=None, **options) as cluster, Client(cluster) as client:
        yield client


def numbered_matrices():
    """Matrix `i` is `(i + 1)` times the identity, so that a lost or misplaced block shows."""
    scales = da.arange(1.0, BLOCK * BLOCKS + 1, chunks=BLOCK)
    matrices = scales[:, None, None] * np.eye(4)
    assert matrices.nbytes > 3 * MEMORY_LIMIT
    return scales, matrices


def test_more_matrices_than_memory_with_a_worker_stopped_midway(client):
    scales, matrices = numbered_matrices()
    is_right = abs(opsmith.linalg.inv(matrices)[:, 3, 3] * scales - 1) < 1e-15
    counts = client.persist(is_right.map_blocks(lambda block: block.sum(keepdims=True), chunks=(1,), dtype=int))
    futures, finished = futures_of(counts), as_completed(futures_of(counts))
    for _ in range(BLOCKS // 8):
        next(finished)
    victim = next(holders[0] for holders in client.who_has(futures).values() if holders)
    assert not all(future.done() for future in futures)
    # Its results are lost with it, and have to be computed again.
    assert list(client.restart_workers([victim]).values()) == ["OK"]
    assert counts.compute().tolist() == [BLOCK] * BLOCKS
    assert victim not in client.nthreads()


def test_one_row_longer_than_memory(client):
    length, period = 200_000_000, 70_000_001
    row = da.arange(length, chunks=2_000_000) % period
    assert row.nbytes > 3 * MEMORY_LIMIT
    best, top = da.compute(opsmith.argmax(row), opsmith.top_k(row, 3).indices)
    assert (best, top.tolist()) == (period - 1, [period - 1, 2 * period - 1, period - 2])


def test_a_failure_crosses_processes_with_its_index(client):
    matrices = (da.arange(1000.0, chunks=64) - 777)[:, None, None] * np.eye(2)
    with pytest.raises(np.linalg.LinAlgError, match="at batch index 777 is singular") as caught:
        opsmith.raw_ops.MatrixInverse(matrices).compute()
    assert (caught.value.batch_index, caught.value.status) == ((777,), opsmith.Status.SINGULAR)
