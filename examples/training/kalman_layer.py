"""Learns a Kalman filter's noise through five of its steps: `python kalman_layer.py [STEPS]`.

The layer is the op of `examples/kalman`, so install that first.
"""

from collections.abc import Callable, Sequence
from typing import Any

import kalman
import numpy as np
from loops import Array, compare

TRACKS, MEASUREMENTS = 10_000, 5


def stock(xp: Any, x: Array, p: Array, z: Array, f: Array, q: Array, h: Array, r: Array) -> tuple[Array, Array]:
    x, p = x @ f.T, f @ p @ f.T + q
    hp = h @ p
    k = xp.linalg.solve(hp @ h.T + r, hp).mT
    return x + (k @ (z - x @ h.T)[..., None])[..., 0], p - k @ hp


def ours(xp: Any, *arrays: Array) -> Any:
    return kalman.step(*arrays)


def loss(step: Callable[..., Any], xp: Any, log_variances: Sequence[Array], data: Sequence[Array]) -> Array:
    x, p, f, h, measurements, truth = data
    q, r = (xp.diag(xp.exp(each)) for each in log_variances)
    for z in measurements:
        x, p = step(xp, x, p, z, f, q, h, r)
    return ((x - truth) ** 2).sum(1).mean()


if __name__ == "__main__":
    random = np.random.default_rng(0)
    f, h = np.eye(6) + 0.5 * np.eye(6, k=3), np.eye(3, 6)
    spreads = random.uniform(0.5, 2, (TRACKS, 6))
    truth, measurements = spreads * random.normal(size=(TRACKS, 6)), []
    for _ in range(MEASUREMENTS):
        truth = truth @ f.T + 0.1 * random.normal(size=(TRACKS, 6))
        measurements.append(truth @ h.T + 0.7 * random.normal(size=(TRACKS, 3)))
    start = [np.zeros((TRACKS, 6)), spreads[..., None] ** 2 * np.eye(6)]
    compare(
        loss, stock, ours, [np.zeros(6), np.full(3, -2.0)], [*start, f, h, np.array(measurements), truth], rate=1
    )
