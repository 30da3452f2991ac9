"""A network that finds an object's rotation from four noisy landmarks: `python rotation_head.py [STEPS]`.

Its nine outputs become the nearest rotation, which the stock version finds by an SVD.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from loops import Array, compare
from opsmith import linalg

POSES, HIDDEN = 20_000, 32


def stock(xp: Any, matrices: Array) -> Array:
    u, _, vh = xp.linalg.svd(matrices)
    handedness = xp.sign(xp.linalg.det(u @ vh))[:, None, None]
    return xp.concatenate([u[..., :2], u[..., 2:] * handedness], -1) @ vh


def ours(xp: Any, matrices: Array) -> Array:
    return linalg.nearest_rotation(matrices)


def loss(head: Callable[[Any, Array], Array], xp: Any, weights: Sequence[Array], data: Sequence[Array]) -> Array:
    landmarks, rotations = data
    # Untrained, the network would give matrices that are about as near to one rotation as to another.
    matrices = landmarks[..., :3] + (xp.tanh(landmarks.reshape(-1, 12) @ weights[0]) @ weights[1]).reshape(
        -1, 3, 3
    )
    return ((head(xp, matrices) - rotations) ** 2).sum((1, 2)).mean()


if __name__ == "__main__":
    random = np.random.default_rng(0)
    rotations = linalg.nearest_rotation(random.normal(size=(POSES, 3, 3)))
    shape = np.array([[1.0, 0.5, 0, -0.5], [0, 1.5, 0.7, -1], [-0.4, 0, 2, 0.3]])
    landmarks = rotations @ shape + 0.05 * random.normal(size=(POSES, 3, 4))
    weights = [0.2 * random.normal(size=(12, HIDDEN)), 0.02 * random.normal(size=(HIDDEN, 9))]
    compare(loss, stock, ours, weights, [landmarks, rotations], rate=0.3)
