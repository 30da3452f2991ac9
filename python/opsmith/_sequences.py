"""`arange` and `linspace`. What no kernel does as NumPy would is left to NumPy."""

import math
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ._blame import left_to_numpy
from ._built_in import OPS
from ._detour import from_host
from ._device import Queue, named_queue, queue_of
from ._dtypes import DType
from ._face import as_dtype, as_flag, numpy_face
from ._foreign import Array, Restore, as_axis, as_index, as_is, in_memory, is_on_gpu
from ._frameworks import adopt, follower
from .errors import InvalidArgumentError, ResourceExhaustedError, UnimplementedError

_RANGE, _LIN_SPACE = OPS["Range"], OPS["LinSpace"]
_ON_CPU: tuple[Queue | None, Restore] = (None, as_is)
_FLOATS = (np.float16, np.float32, np.float64)
# Each dtype holds every integer of a smaller magnitude than this.
_EXACT_BELOW = {
    np.dtype(name): 2**bits for name, bits in {"i2": 15, "i4": 31, "i8": 63, "f4": 23, "f8": 52}.items()
}


@numpy_face
def arange(
    start: Any = None,
    stop: Any = None,
    step: Any = None,
    dtype: DTypeLike | None = None,
    *,
    device: str | None = None,
) -> Array:
    """The numbers `start + i * step` that come before `stop`, as `numpy.arange`.

    Parameters
    ----------
    start, stop, step : numbers
        A lone argument is `stop`. By default `start` is 0 and `step` is 1.
    dtype : dtype, or None to follow the arguments

    Returns
    -------
    numbers : array with one axis

    Examples
    --------
    >>> opsmith.arange(1, 10, 4)
    array([1, 5, 9])
    """
    if stop is None:
        start, stop = None, start
    if stop is None:
        raise TypeError("arange: `stop` is required")
    start, dtype = 0 if start is None else start, as_dtype("arange", dtype)
    numbers = (start, stop, 1 if step is None else step)
    (queue, restore), are_plain = _ON_CPU, all(map(_is_plain, numbers))
    if not are_plain and follower(numbers, True):
        ends, restore = _traced("arange", device, dict(zip(("start", "stop", "step"), numbers, strict=True)))
        (sequence,) = _RANGE.apply(
            tuple(end.astype(ends[0].dtype if dtype is None else dtype) for end in ends), ()
        )
        return restore(sequence)
    if device is not None or not are_plain:
        (start, stop, step), queue, restore = _placed("arange", device, start=start, stop=stop, step=step)
        numbers = (start, stop, 1 if step is None else step)
        are_plain = all(map(_is_plain, numbers))
    if are_plain and numbers[2] == 0:
        raise ZeroDivisionError("arange: `step` must not be 0")
    kind = _exact_dtype(numbers, dtype) if are_plain else None
    if kind is None:
        restore = from_host("arange", "these arguments", queue, restore) if queue else restore
        with left_to_numpy("arange"):
            if all(isinstance(number, Real) for number in numbers):
                _check_length("arange", (float(stop) - float(start)) / float(numbers[2]))
            return restore(np.arange(start, stop, step, dtype=dtype))
    if (stop > start) != (numbers[2] > 0):
        return restore((queue or np).empty((0,), kind))
    inputs = tuple(np.array(number, kind) for number in numbers)
    return restore((_RANGE.launch(queue, inputs, ()) if queue else _RANGE.run(inputs, ()))[0])


@numpy_face
def linspace(
    start: Any,
    stop: Any,
    num: int = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: DTypeLike | None = None,
    axis: int = 0,
    *,
    device: str | None = None,
) -> Any:
    """Evenly spaced numbers from `start` to `stop`, the same as those of `numpy.linspace`.

    Parameters
    ----------
    start, stop : numbers, or arrays that broadcast
    num : int, how many numbers
    endpoint : bool, whether the last is `stop` or one step short of it
    retstep : bool, to give `(samples, step)`
    dtype : dtype, or None for a floating-point one that follows the arguments
    axis : int, where the new axis goes if the ends are arrays

    Returns
    -------
    samples : array with length `num` along `axis`
    step : the spacing, only with `retstep`

    Examples
    --------
    >>> opsmith.linspace(0, 1, 3)
    array([0. , 0.5, 1. ])
    """
    num, axis = as_index("linspace", "num", num), as_index("linspace", "axis", axis)
    endpoint, retstep = as_flag("linspace", "endpoint", endpoint), as_flag("linspace", "retstep", retstep)
    dtype = as_dtype("linspace", dtype)
    if num < 0:
        raise InvalidArgumentError(f"linspace: `num` must not be negative, but is {num}")
    _check_length("linspace", num)
    (queue, restore), are_plain = _ON_CPU, _is_plain(start) and _is_plain(stop)
    if not are_plain and follower((start, stop), True):
        ends, restore = _traced("linspace", device, {"start": start, "stop": stop}, 1.0)
        samples, spacing = _between(ends[0], ends[1], num, endpoint, axis, dtype)
        return (restore(samples), restore(spacing)) if retstep else restore(samples)
    if device is not None or not are_plain:
        (start, stop), queue, restore = _placed("linspace", device, start=start, stop=stop)
        are_plain = _is_plain(start) and _is_plain(stop)
    is_float = dtype is None or dtype in _FLOATS
    if not (are_plain and num > 1 and is_float and axis in (0, -1)):
        arrays, on_host = in_memory("linspace", {"start": start, "stop": stop})
        restore = from_host("linspace", "these arguments", queue, restore) if queue else on_host
        # Python numbers must stay so, since they adapt to the other end's dtype.
        first, last = (
            x if type(x) in (int, float, complex) else y for x, y in zip((start, stop), arrays, strict=True)
        )
        with left_to_numpy("linspace"):
            samples, spacing = np.linspace(first, last, num, endpoint, retstep=True, dtype=dtype, axis=axis)
        return (
            (restore(samples), restore(np.asarray(spacing) if queue else spacing)) if retstep else restore(samples)
        )
    steps = num - 1 if endpoint else num
    inputs = (np.array(start, np.float64), np.array(stop, np.float64), steps + 1)
    (samples,) = _LIN_SPACE.launch(queue, inputs, ()) if queue else _LIN_SPACE.apply(inputs, ())
    samples = restore(samples[:num].astype(np.dtype(dtype), copy=False))
    return (samples, (np.float64(stop) - np.float64(start)) / steps) if retstep else samples


def _traced(op: str, device: str | None, ends: dict[str, Any], *least: float) -> tuple[list[Array], Restore]:
    """Ends that a framework follows, in the dtype that they have together with `least`."""
    if device is not None:
        raise UnimplementedError(f"{op}: `device` must be None where an argument is traced")
    arrays, restore = adopt(op, ends, autocast=None)
    kinds = (
        x if type(x) in (int, float, complex) else y.dtype for x, y in zip(ends.values(), arrays, strict=True)
    )
    dtype = np.result_type(*kinds, *least)
    return [array.astype(dtype) for array in arrays], restore


def _between(start: Array, stop: Array, num: int, endpoint: bool, axis: int, dtype: DType | None) -> list[Array]:
    """The samples and their spacing, by NumPy's arithmetic."""
    steps = num - 1 if endpoint else num
    spacing = (stop - start) / (steps if steps > 0 else math.nan)
    counts = np.arange(num, dtype=np.finfo(start.dtype).dtype).reshape(-1, *[1] * spacing.ndim)
    samples = (spacing if steps > 0 else stop - start) * counts + start
    if endpoint and num > 1:
        samples = np.where(np.arange(num).reshape(counts.shape) == steps, stop, samples)
    if dtype is not None:
        samples = (np.floor(samples) if dtype.kind in "iu" else samples).astype(dtype)
    return [np.moveaxis(samples, 0, as_axis("linspace", axis, samples.ndim)), spacing]


def _placed(op: str, device: str | None, **ends: Any) -> tuple[list[Any], Queue | None, Restore]:
    """Reads back the ends that are on a GPU, scalars as Python numbers, and finds where the sequence is made."""
    foreign = {name: end for name, end in ends.items() if is_on_gpu(op, name, end)}
    views, restore = in_memory(op, foreign, hosts=foreign)
    for name, view in zip(foreign, views, strict=True):
        ends[name] = view.numpy() if view.ndim else view.numpy().item()
    queue = queue_of(views) if device is None else named_queue(op, device)
    return list(ends.values()), queue, restore


def _check_length(function: str, length: float) -> None:
    """NumPy makes an empty array for a length near 2**63."""
    if length >= 2**62:
        raise ResourceExhaustedError(f"{function}: a sequence of {length:.3g} numbers does not fit in memory")


def _exact_dtype(numbers: tuple[Any, ...], dtype: DType | None) -> DType | None:
    """NumPy's dtype, if the kernel gives NumPy's numbers in it."""
    are_whole = not any(isinstance(number, float) for number in numbers)
    kind = np.dtype((np.int64 if are_whole else np.float64) if dtype is None else dtype)
    is_exact = max(map(abs, numbers)) < _EXACT_BELOW.get(kind, 0) if are_whole else kind == np.float64
    return kind if is_exact else None


def _is_plain(number: object) -> bool:
    return math.isfinite(number) if isinstance(number, float) else type(number) is int and abs(number) < 2**63
