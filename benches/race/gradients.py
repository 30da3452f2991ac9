"""Times `f32` pull-backs beside their ops and a copy of their bytes, and both passes beside PyTorch's."""

import argparse
import operator
import re
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from opsmith import raw_ops

ENTRIES = 1_000_000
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


def seconds(call: Callable[[], Any], budget: float) -> float:
    """The quickest of the calls that fit the budget."""
    times: list[float] = []
    while len(times) < 2 or sum(times) < budget:
        started = time.perf_counter()
        call()
        times.append(time.perf_counter() - started)
    return min(times)


def listed(results: Any) -> list[Any]:
    return list(results) if isinstance(results, tuple) else [results]


def row(name: str, n: int, budget: float) -> str:
    (peer, columns), op, random = PEERS[name], getattr(raw_ops, name), np.random.default_rng(0)
    root = random.standard_normal((max(ENTRIES // n**2, 1), n, n), np.float32)
    inputs = [(root @ root.mT / n + np.eye(n, dtype=np.float32)) * np.float32(0.6)]
    inputs += [] if columns is None else [root[..., : columns or n].copy()]
    cotangents = [random.standard_normal(output.shape, np.float32) for output in listed(op(*inputs))]
    pull_back = partial(op.pull_back, *inputs, *cotangents)
    started = time.perf_counter()
    op.pull_back(*(array[:1] for array in inputs + cotangents))
    first = time.perf_counter() - started
    forward, backward = seconds(partial(op, *inputs), budget), seconds(pull_back, budget)
    # A copy reads and writes, so it has half the bytes.
    copy = seconds(np.ones(sum(array.size for array in 2 * inputs + cotangents) // 2, np.float32).copy, budget)

    tensors = [torch.from_numpy(array).requires_grad_() for array in inputs]
    seeds = [torch.from_numpy(array) for array in cotangents]

    def both_passes() -> None:
        pairs = [pair for pair in zip(listed(peer(*tensors)), seeds, strict=True) if pair[0].requires_grad]
        torch.autograd.grad([output for output, _ in pairs], tensors, [seed for _, seed in pairs])

    ratio = seconds(both_passes, budget) / (forward + backward)
    figures = backward * 1e3, backward / forward, backward / copy, ratio, first * 1e3
    return f"{name:22}{n:5}" + "".join(f"{figure:10.2f}" for figure in figures)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--orders", type=int, nargs="+", default=[3, 8, 16, 256])
    parser.add_argument("--only", default="", help="a regular expression for the ops' names")
    parser.add_argument("--budget", type=float, default=0.1, help="seconds for each measurement")
    arguments = parser.parse_args()
    print(f"{'op':22}order        ms      / op    / copy  speed-up first, ms")
    for n in arguments.orders:
        for name in filter(partial(re.search, arguments.only), PEERS):
            print(row(name, n, arguments.budget), flush=True)


if __name__ == "__main__":
    main()
