"""Trains one model four ways: in PyTorch and in JAX, each with its own linear algebra and with opsmith's."""

import sys
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import jax
import numpy as np
import torch

Array = Any
Loss = Callable[[Any, Sequence[Array], Sequence[Array]], Array]
"""Takes `torch` or `jax.numpy`, the parameters and the data."""
Step = Callable[[Sequence[Array]], tuple[Array, Sequence[Array]]]
"""Takes the parameters, and gives the loss and its gradients."""


def in_pytorch(loss: Loss, data: Sequence[Array]) -> tuple[Callable[[Array], Array], Step]:
    tensors = [torch.from_numpy(x) for x in data]

    def step(parameters: Sequence[Array]) -> tuple[Array, Sequence[Array]]:
        leaves = [x.detach().requires_grad_() for x in parameters]
        value = loss(torch, leaves, tensors)
        return value.detach(), torch.autograd.grad(value, leaves)

    return torch.from_numpy, step


def in_jax(loss: Loss, data: Sequence[Array]) -> tuple[Callable[[Array], Array], Step]:
    # In one program, the two passes of JAX's own solvers can deadlock on a machine with few cores.
    forward = jax.jit(lambda parameters, data: jax.vjp(lambda x: loss(jax.numpy, x, data), parameters))
    backward, arrays = jax.jit(lambda pull: pull(1.0)[0]), jax.device_put(data)

    def step(parameters: Sequence[Array]) -> tuple[Array, Sequence[Array]]:
        value, pull = forward(parameters, arrays)
        return value, jax.block_until_ready(backward(pull))

    return jax.device_put, step


def train(step: Step, parameters: Sequence[Array], rate: float, steps: int) -> tuple[float, float, float]:
    """Gradient descent. It gives the first loss, the last, and the median seconds of a step."""
    losses, times = [], []
    for _ in range(steps):
        started = time.perf_counter()
        loss, gradients = step(parameters)
        parameters = [x - rate * gradient for x, gradient in zip(parameters, gradients, strict=True)]
        losses.append(float(loss))
        times.append(time.perf_counter() - started)
    return losses[0], losses[-1], float(np.median(times))


def compare(
    loss: Callable[..., Array],
    stock: Any,
    ours: Any,
    parameters: Sequence[Array],
    data: Sequence[Array],
    rate: float,
) -> None:
    """`loss` takes `stock` or `ours` first. The number of steps may be given on the command line."""
    steps = int(sys.argv[1]) if sys.argv[1:] else 100
    parameters, data = ([x.astype(np.float32) for x in arrays] for arrays in (parameters, data))
    for framework, prepare in ("PyTorch", in_pytorch), ("JAX", in_jax):
        for name, layer in ("stock", stock), ("opsmith", ours):
            convert, step = prepare(partial(loss, layer), data)
            first, last, seconds = train(step, list(map(convert, parameters)), rate, steps)
            print(f"{framework:8} {name:8} loss {first:.5f} to {last:.5f}, {seconds * 1e3:.1f} ms a step")
