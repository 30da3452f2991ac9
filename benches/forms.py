"""PyTorch's side of `forms.rs`. It reads a workload on each line, and answers with the seconds of a call."""

import sys
import time
from collections.abc import Callable

import torch


def rows(name: str, height: int, width: int, axis: int) -> Callable[[], object]:
    x = torch.rand(height, width)
    weight, bias = torch.rand(2, x.shape[axis])
    return {
        "softmax": lambda: torch.softmax(x, axis),
        "cumsum": lambda: torch.cumsum(x, axis),
        "layer_norm": lambda: torch.layer_norm(x.movedim(axis, -1), weight.shape, weight, bias).movedim(-1, axis),
    }[name]


def mesh(nodes: int, count: int) -> Callable[[], object]:
    """Its corners are near each other in memory, as those of the bar are."""
    first = torch.arange(count) * (nodes - 3) // count
    corners, positions = first[:, None] + torch.arange(4), torch.rand(nodes, 3, requires_grad=True)
    rest, volume = torch.rand(count, 3, 3), torch.rand(count)

    def gradient() -> object:
        at = positions[corners]
        f = (at[:, 1:] - at[:, :1]).mT @ rest
        strain = torch.linalg.vecdot(f[..., 0], torch.linalg.cross(f[..., 1], f[..., 2])).abs().log()
        energy = volume * (0.5 * (f.square().sum((1, 2)) - 3) - strain + 2 * strain.square())
        return torch.autograd.grad(energy.sum(), positions)

    return gradient


def seconds(work: Callable[[], object]) -> float:
    samples = []
    for _ in range(9):
        started, calls = time.perf_counter(), 0
        while time.perf_counter() - started < 0.02:
            work()
            calls += 1
        samples.append((time.perf_counter() - started) / calls)
    return sorted(samples)[4]


for line in sys.stdin:
    name, *words = line.split()
    numbers = [int(word) for word in words]
    print(seconds(mesh(*numbers) if name == "mesh" else rows(name, *numbers)), flush=True)
