#!/usr/bin/env python3
"""Sets opsmith's CUDA kernels beside the device's copy bandwidth, and times the first call of each."""

import argparse
import ctypes
import multiprocessing
import os
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import opsmith
import workloads
from opsmith import raw_ops

# The ops that memory should bound, in forms that do not wait for the device.
STATUS = {"return_status": True}
CALLS: dict[str, Callable[..., Any]] = {
    "argmax": raw_ops.ArgMax,
    "cholesky": partial(raw_ops.Cholesky, **STATUS),
    "solve": partial(raw_ops.MatrixSolve, **STATUS),
    "inv": partial(raw_ops.MatrixInverse, **STATUS),
    "det": raw_ops.MatrixDeterminant,
    "matmul": raw_ops.BatchMatMulV2,
}
REPEATS = 20


def seconds(call: Callable[[], Any], repeats: int = REPEATS) -> float:
    """Calls are queued back to back, so that the time is the kernel's unless the call's own is longer."""
    opsmith.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(repeats):
        call()
    opsmith.cuda.synchronize()
    return (time.perf_counter() - start) / repeats


def copy_bandwidth(size: int) -> float:
    """Bytes read and written each second by the driver's own copy."""
    opsmith.cuda.synchronize()
    driver, context, places = (
        ctypes.CDLL("libcuda.so.1"),
        ctypes.c_void_p(),
        [ctypes.c_uint64(), ctypes.c_uint64()],
    )
    codes = [driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0), driver.cuCtxSetCurrent(context)]
    codes += [driver.cuMemAlloc_v2(ctypes.byref(place), ctypes.c_size_t(size)) for place in places]
    copy = partial(driver.cuMemcpyDtoD_v2, *places, ctypes.c_size_t(size))
    if any(codes) or copy():
        raise RuntimeError(f"the driver could not copy {size} bytes: {codes}")
    return 2 * size / seconds(copy)


def prepared(work: workloads.Workload) -> tuple[Callable[[], Any], int]:
    """The call, and the bytes of its inputs."""
    arrays = work.inputs()
    inputs = [opsmith.to_device(x, "cuda") for x in arrays]
    return partial(CALLS[work.op], *inputs, *work.params.values()), sum(x.nbytes for x in arrays)


def first_calls(works: list[workloads.Workload], cache: str) -> list[float]:
    """It is for a new process."""
    os.environ["OPSMITH_CACHE_DIR"] = cache
    return [seconds(prepared(replace(work, shape=[64, *work.shape[1:]]))[0], 1) for work in works]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workloads", type=Path, default=Path(__file__).with_name("cuda.jsonl"))
    listed = workloads.load(parser.parse_args().workloads)
    works = [work for work in listed if work.op in CALLS and work.group in ("index", "tiny")]

    tiny, times = list({work.op: work for work in works if work.group == "tiny"}.values()), []
    with tempfile.TemporaryDirectory() as cache:
        for _ in range(2):
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                times.append(process.submit(first_calls, tiny, cache).result())
    print("| first call (ms) | compiled | from the disk cache |\n|---|---|---|")
    for work, compiled, cached in zip(tiny, *times, strict=True):
        print(f"| {work.op}/{work.dtype}/n={work.shape[-1]} | {compiled * 1e3:.0f} | {cached * 1e3:.1f} |")

    peak = copy_bandwidth(1 << 28)
    print(f"\n| workload | ms | GB/s | share of a copy's {peak / 1e9:.0f} GB/s |\n|---|---|---|---|")
    for work in works:
        call, size = prepared(work)
        result = call()
        size += sum(x.numpy().nbytes for x in (result if isinstance(result, tuple) else [result]))
        each = seconds(call)
        print(
            f"| {work.name} | {each * 1e3:.3g} | {size / each / 1e9:.0f} | {size / each / peak:.0%} |", flush=True
        )


if __name__ == "__main__":
    main()
