"""Times both passes of `f32` ops under PyTorch and under JAX, with opsmith's linear algebra and with their own."""

import argparse
import statistics
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import jax
import numpy as np
import torch
from gradients import listed, seconds
from opsmith import linalg

NAMES = ["cholesky", "solve", "inv", "slogdet", "eigh", "svd"]


def outputs(library: Any, name: str, *inputs: Any) -> list[Any]:
    results = listed(getattr(library, name)(*inputs, **({"full_matrices": False} if name == "svd" else {})))
    return results[1:] if name == "slogdet" else results


def in_pytorch(function: Callable[..., Any], device: str, *arrays: Sequence[Any]) -> Callable[[], Any]:
    inputs, cotangents = ([torch.from_numpy(x).to(device) for x in each] for each in arrays)
    leaves, wait = [x.requires_grad_() for x in inputs], torch.get_device_module(device).synchronize
    return lambda: (torch.autograd.grad(function(*leaves), leaves, cotangents), wait())


def in_jax(function: Callable[..., Any], device: str, *arrays: Sequence[Any]) -> Callable[[], Any]:
    # In one program, the two passes of JAX's own solvers can deadlock on a machine with few cores.
    forward, backward = jax.jit(partial(jax.vjp, function)), jax.jit(lambda pull, seeds: pull(seeds))
    inputs, cotangents = jax.device_put(arrays, jax.devices(device)[0])
    return lambda: jax.block_until_ready(backward(forward(*inputs)[1], cotangents))


def times(name: str, n: int, count: int, device: str, budget: float) -> list[float]:
    """Those of PyTorch, of opsmith under it, of JAX, and of opsmith under that."""
    random = np.random.default_rng(0)
    root = random.standard_normal((count, n, n), np.float32)
    inputs = [root @ root.mT / n + np.eye(n, dtype=np.float32), root[..., :1].copy()][: 1 + (name == "solve")]
    seeds = [random.standard_normal(x.shape, np.float32) for x in outputs(linalg, name, *inputs)]
    contenders = (in_pytorch, torch.linalg), (in_pytorch, linalg), (in_jax, jax.numpy.linalg), (in_jax, linalg)
    calls = [prepare(partial(outputs, library, name), device, inputs, seeds) for prepare, library in contenders]
    # They take turns, since the machine's speed drifts.
    return list(np.min([[seconds(call, budget / 3) for call in calls] for _ in range(3)], 0))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--orders", type=int, nargs="+", default=[3, 8])
    parser.add_argument("--budget", type=float, default=0.3, help="seconds for each measurement")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--entries", type=int, default=2_000_000)
    arguments = parser.parse_args()
    batches = {f"{arguments.entries:,} entries": lambda n: arguments.entries // n**2, "64 matrices": lambda n: 64}
    for title, count_of in batches.items():
        print(f"{title}: ms in PyTorch, with opsmith, in JAX, with opsmith")
        speed_ups: list[list[float]] = []
        for n in arguments.orders:
            for name in NAMES:
                row = times(name, n, count_of(n), arguments.device, arguments.budget)
                print(f"{name:10}{n:4}" + "".join(f"{each * 1e3:10.3f}" for each in row), flush=True)
                speed_ups.append([row[0] / row[1], row[2] / row[3]])
        for framework, column in zip(("PyTorch", "JAX"), zip(*speed_ups, strict=True), strict=True):
            print(f"over {framework}: mean {statistics.geometric_mean(column):.2f}, worst {min(column):.2f}")


if __name__ == "__main__":
    main()
