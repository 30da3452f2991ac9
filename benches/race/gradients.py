"""Times `f32` pull-backs beside their ops and a copy of their bytes, and both passes beside PyTorch's."""

import argparse
import math
import operator
import re
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import opsmith
import torch
from opsmith import raw_ops

# PyTorch's function, and how many columns a second input has.
PEERS: dict[str, tuple[Callable[..., Any], int | None]] = {
    "Cholesky": (torch.linalg.cholesky, None),
    "MatrixSolve": (torch.linalg.solve, 1),
    "MatrixInverse": (torch.linalg.inv, None),
    "MatrixDeterminant": (torch.linalg.det, None),
    "LogMatrixDeterminant": (torch.linalg.slogdet, None),
    "BatchMatMulV2": (torch.matmul, 0),
    "Qr": (torch.linalg.qr, None),
    "SelfAdjointEigV2": (torch.linalg.eigh, None),
    "Svd": (lambda a: operator.itemgetter(1, 0, 2)(torch.linalg.svd(a, full_matrices=False)), None),
    "MatrixExponential": (torch.linalg.matrix_exp, None),
}


def once(call: Callable[[], Any]) -> float:
    started = time.perf_counter()
    call()
    return time.perf_counter() - started


def seconds(call: Callable[[], Any], budget: float) -> float:
    """The quickest of the calls that fit the budget."""
    times: list[float] = []
    while len(times) < 2 or sum(times) < budget:
        times.append(once(call))
    return min(times)


def listed(results: Any) -> list[Any]:
    return list(results) if isinstance(results, tuple) else [results]


def row(name: str, n: int, entries: int, device: str, budget: float) -> str:
    (peer, columns), op, random = PEERS[name], getattr(raw_ops, name), np.random.default_rng(0)
    root = random.standard_normal((max(entries // n**2, 1), n, n), np.float32)
    inputs = [(root @ root.mT / n + np.eye(n, dtype=np.float32)) * np.float32(0.6)]
    inputs += [] if columns is None else [root[..., : columns or n].copy()]
    cotangents = [random.standard_normal(output.shape, np.float32) for output in listed(op(*inputs))]

    def timed(function: Callable[..., Any], arrays: list[Any], budget: float) -> float:
        placed = [opsmith.to_device(array, device) for array in arrays]
        wait = opsmith.cuda.synchronize if device == "cuda" else lambda: None
        return seconds(lambda: (function(*placed), wait()), budget) if budget else once(partial(function, *placed))

    first = timed(op.pull_back, [array[:1] for array in inputs + cotangents], 0)
    forward, backward = timed(op, inputs, budget), timed(op.pull_back, inputs + cotangents, budget)
    # A copy reads and writes, so it has half the bytes.
    half = np.ones(sum(array.size for array in 2 * inputs + cotangents) // 2, np.float32)
    copy = timed(np.copy if device == "cpu" else lambda x: x._view.copy(), [half], budget)
    ratio = in_pytorch(peer, inputs, cotangents, device, budget) / (forward + backward)
    figures = backward * 1e3, backward / forward, backward / copy, ratio, first * 1e3
    return f"{name:22}{n:5}" + "".join(f"{figure:10.2f}" for figure in figures)


def in_pytorch(
    peer: Callable[..., Any], inputs: list[Any], cotangents: list[Any], device: str, budget: float
) -> float:
    """The time of both passes, or NaN if PyTorch does not have the device."""
    if not (module := torch.get_device_module(device)).is_available():
        return math.nan
    tensors = [torch.from_numpy(array).to(device).requires_grad_() for array in inputs]
    seeds = [torch.from_numpy(array).to(device) for array in cotangents]

    def both_passes() -> None:
        pairs = [pair for pair in zip(listed(peer(*tensors)), seeds, strict=True) if pair[0].requires_grad]
        torch.autograd.grad([output for output, _ in pairs], tensors, [seed for _, seed in pairs])
        module.synchronize()

    return seconds(both_passes, budget)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--orders", type=int, nargs="+", default=[3, 8, 16, 256])
    parser.add_argument("--only", default="", help="a regular expression for the ops' names")
    parser.add_argument("--budget", type=float, default=0.1, help="seconds for each measurement")
    parser.add_argument("--entries", type=int, default=1_000_000)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    arguments = parser.parse_args()
    print(f"{'op':22}order        ms      / op    / copy  speed-up first, ms")
    for n in arguments.orders:
        for name in filter(partial(re.search, arguments.only), PEERS):
            print(row(name, n, arguments.entries, arguments.device, arguments.budget), flush=True)


if __name__ == "__main__":
    main()
