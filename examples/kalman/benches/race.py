"""Times the fused filter against the same steps in PyTorch and jitted JAX: `python race.py [cuda]`."""

import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import kalman
import numpy as np
import torch

TRACKS = 200_000
TURNS = 11


def problem() -> list[Any]:
    random = np.random.default_rng(0)
    x, root, z = (random.normal(size=(TRACKS, *shape)) for shape in [(6,), (6, 6), (3,)])
    model = [np.eye(6) + 0.1 * np.eye(6, k=3), 0.01 * np.eye(6), np.eye(3, 6), 0.25 * np.eye(3)]
    return [array.astype(np.float32) for array in [x, root @ root.mT + np.eye(6), z, *model]]


def steps(solve: Callable[[Any, Any], Any], *arrays: Any) -> tuple[Any, Any]:
    x, p, z, f, q, h, r = arrays
    x, p = x @ f.T, f @ p @ f.T + q
    hp = h @ p
    k = solve(hp @ h.T + r, hp).mT
    return x + (k @ (z - x @ h.T)[..., None])[..., 0], p - k @ hp


def contenders(device: str) -> dict[str, Callable[[], Any]]:
    """Each peer runs with each of its solvers, since the best one differs."""
    arrays = problem()
    tensors = [torch.from_numpy(array).to(device) for array in arrays]

    def by_cholesky(s: Any, b: Any) -> Any:
        return torch.cholesky_solve(b, torch.linalg.cholesky(s))

    found: dict[str, Callable[[], Any]] = {
        "opsmith": partial(kalman.step, *tensors),
        "PyTorch, Cholesky": partial(steps, by_cholesky, *tensors),
        "PyTorch, LU": partial(steps, torch.linalg.solve, *tensors),
    }
    if device == "cpu":
        import jax
        from jax.scipy.linalg import cho_solve

        def jitted(solve: Callable[[Any, Any], Any]) -> Callable[[], Any]:
            compiled, inputs = jax.jit(partial(steps, solve)), jax.device_put(arrays)
            return lambda: jax.block_until_ready(compiled(*inputs))

        found["JAX, Cholesky"] = jitted(lambda s, b: cho_solve((jax.numpy.linalg.cholesky(s), True), b))
        found["JAX, LU"] = jitted(jax.numpy.linalg.solve)
    return found


def with_gradients() -> dict[str, Callable[[], Any]]:
    """Both passes on the CPU, for the gradients of the tracks. Each call gives those."""
    import jax

    arrays = problem()
    cotangents = tuple(np.cos(array) for array in arrays[:2])
    tensors = [torch.from_numpy(array).requires_grad_(at < 3) for at, array in enumerate(arrays)]
    unwanted = {f"want_{name}": False for name in "fqhr"}

    def ours(**wants: bool) -> Any:
        kalman.step(*arrays)
        return kalman.step.pull_back(*arrays, *cotangents, **wants)

    def pytorch() -> Any:
        outputs = steps(torch.linalg.solve, *tensors)
        return torch.autograd.grad(outputs, tensors[:3], [torch.from_numpy(each) for each in cotangents])

    tracks, seeds = jax.device_put((arrays[:3], cotangents))
    forward = jax.jit(partial(jax.vjp, lambda *tracks: steps(jax.numpy.linalg.solve, *tracks, *arrays[3:])))
    backward = jax.jit(lambda pull, seeds: pull(seeds))
    return {
        "opsmith": partial(ours, **unwanted),
        "with the model's": ours,
        "PyTorch": pytorch,
        "JAX": lambda: jax.block_until_ready(backward(forward(*tracks)[1], seeds)),
    }


def main(device: str = "cpu") -> None:
    calls = contenders(device)
    wait = torch.cuda.synchronize if device == "cuda" else lambda: None
    wanted = calls["opsmith"]()
    for call in calls.values():
        for got, ours in zip(call(), wanted, strict=True):
            np.testing.assert_allclose(got.cpu() if device == "cuda" else got, ours.cpu(), atol=1e-4)
    race(f"{TRACKS} tracks, f32, {device}", calls, wait)
    if device == "cpu":
        race("The step and its gradients", with_gradients(), wait)


def race(title: str, calls: dict[str, Callable[[], Any]], wait: Callable[[], None]) -> None:
    times: dict[str, list[float]] = {name: [] for name in calls}
    for _ in range(TURNS):
        for name, call in calls.items():
            # The first call lets the previous contender's threads go to sleep.
            call()
            wait()
            started = time.perf_counter()
            call()
            wait()
            times[name].append(time.perf_counter() - started)
    medians = {name: statistics.median(samples) for name, samples in times.items()}
    print(title)
    for name, median in medians.items():
        print(f"{name:18} {median * 1e3:8.3f} ms ({median / medians['opsmith']:.1f}x)")


if __name__ == "__main__":
    main(*sys.argv[1:])
