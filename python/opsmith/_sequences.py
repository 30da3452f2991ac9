"""`arange` and `linspace` of the NumPy face. What no kernel does as NumPy would is left to NumPy."""

import math
import operator
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ._built_in import OPS
from ._foreign import adopt
from .errors import InvalidArgumentError

_RANGE, _LIN_SPACE = OPS["Range"], OPS["LinSpace"]
# Each dtype holds every integer of a smaller magnitude than this.
_EXACT_BELOW = {
    np.dtype(name): 2**bits for name, bits in {"i2": 15, "i4": 31, "i8": 63, "f4": 23, "f8": 52}.items()
}


def arange(start: Any = None, stop: Any = None, step: Any = None, dtype: DTypeLike | None = None) -> NDArray[Any]:
    """The numbers `start + i * step` before `stop`, as `numpy.arange`. One argument is `stop`."""
    if stop is None:
        start, stop = None, start
    if stop is None:
        raise TypeError("arange: `stop` is required")
    start = 0 if start is None else start
    numbers = (start, stop, 1 if step is None else step)
    if not all(map(_is_plain, numbers)):
        return np.arange(start, stop, step, dtype=dtype)
    if numbers[2] == 0:
        raise ZeroDivisionError("arange: `step` must not be 0")
    are_whole = not any(isinstance(number, float) for number in numbers)
    kind = np.dtype((np.int64 if are_whole else np.float64) if dtype is None else dtype)
    if not (max(map(abs, numbers)) < _EXACT_BELOW.get(kind, 0) if are_whole else kind == np.float64):
        return np.arange(start, stop, step, dtype=dtype)
    if (stop > start) != (numbers[2] > 0):
        return np.empty(0, kind)
    sequence: NDArray[Any] = _RANGE.run(tuple(np.array(number, kind) for number in numbers), ())[0]
    return sequence


def linspace(
    start: Any,
    stop: Any,
    num: int = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: DTypeLike | None = None,
    axis: int = 0,
) -> Any:
    """`num` evenly spaced numbers, as `numpy.linspace`. With `retstep`, their spacing follows."""
    num = operator.index(num)
    if num < 0:
        raise InvalidArgumentError(f"linspace: `num` must not be negative, but is {num}")
    is_float = dtype is None or np.dtype(dtype).kind == "f"
    if not (_is_plain(start) and _is_plain(stop) and num > 1 and is_float and axis in (0, -1)):
        arrays, restore = adopt("linspace", {"start": start, "stop": stop})
        # Python numbers must stay so, since they adapt to the other end's dtype.
        first, last = (
            x if type(x) in (int, float, complex) else y for x, y in zip((start, stop), arrays, strict=True)
        )
        samples, spacing = np.linspace(first, last, num, endpoint, retstep=True, dtype=dtype, axis=axis)
        return (restore(samples), restore(spacing)) if retstep else restore(samples)
    steps = num - 1 if endpoint else num
    (samples,) = _LIN_SPACE.apply((np.array(start, np.float64), np.array(stop, np.float64), steps + 1), ())
    samples = samples[:num].astype(dtype, copy=False)
    return (samples, (np.float64(stop) - np.float64(start)) / steps) if retstep else samples


def _is_plain(number: object) -> bool:
    return math.isfinite(number) if isinstance(number, float) else type(number) is int and abs(number) < 2**63
