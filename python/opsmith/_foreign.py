"""Takes in the arrays of other libraries without a copy, and gives results back in kind."""

import functools
import importlib
import itertools
import operator
import sys
from collections.abc import Callable, Container, Mapping
from types import ModuleType
from typing import Any, TypeAlias

import numpy as np

from . import _reading
from ._blame import raise_if_exhausted, shown
from ._device import (
    GPU_DEVICES,
    DeviceArray,
    DeviceView,
    OwnQueue,
    importer,
    is_device_tensor,
    on_own_queue,
    pytorch,
)
from ._imported import is_instance
from .errors import InvalidArgumentError, OpError

Array: TypeAlias = Any
"""An array of NumPy, PyTorch, JAX or Dask, or one on a GPU. The kind of a result follows that of the inputs."""
Restore = Callable[[Array], Array]

MAX_RANK = 8


def in_memory(
    op: str, arguments: Mapping[str, Any], has_gradient: bool = True, hosts: Container[str] = ()
) -> tuple[list[Array], Restore]:
    """Each argument as a NumPy or Dask array or a `DeviceView`, and what turns a result into the caller's kind.

    If one is on a GPU, the others have its queue, except for `hosts` and those made of Python numbers.
    """
    arrays, restore, on_gpu = [], to_own, False
    for name, value in arguments.items():
        if type(value) is not np.ndarray:
            if is_instance(value, "torch", "Tensor"):
                value, restore = _from_torch(op, name, value, has_gradient), _to_torch
            else:
                if restore is to_own and is_instance(value, "jax", "Array"):
                    restore = _to_jax
                value = _from_other(op, name, value)
            if type(value) is DeviceView:
                check_rank(op, f"`{name}`", value)
                on_gpu = True
        arrays.append(value)
    return _on_one_queue(op, arguments, arrays, hosts, restore) if on_gpu else (arrays, restore)


def as_is(result: Array) -> Array:
    return result


def to_own(result: Array) -> Array:
    """The kind for arguments of no other library."""
    return DeviceArray(result) if type(result) is DeviceView else result


def as_index(op: str, name: str, value: Any) -> int:
    """An axis or a count, which may be a scalar on a GPU."""
    if type(value) is not int:
        number = on_host(op, name, value)
        try:
            value = int(operator.index(number))
        except (TypeError, ValueError):
            raise TypeError(f"{op}: `{name}` must be an integer, but is {shown(value)}") from None
    if not -(2**63) <= value < 2**63:
        raise InvalidArgumentError(f"{op}: `{name}` must fit int64, but is {shown(value)}")
    return int(value)


def as_axis(op: str, value: Any, rank: int) -> int:
    """The argument `axis`, counted from the start."""
    axis = as_index(op, "axis", value)
    if not -rank <= axis < rank:
        raise np.exceptions.AxisError(axis, rank, op)
    return axis % rank


def check_rank(op: str, subject: str, array: Array) -> None:
    if array.ndim > MAX_RANK:
        raise InvalidArgumentError(f"{op}: {subject} has shape {array.shape}, but the limit is {MAX_RANK} axes")


def may_overlap_itself(array: Array) -> bool:
    """False only if each stride steps over all that the shorter ones reach."""
    reach = 1 if type(array) is DeviceView else array.itemsize
    for stride, length in sorted(zip(map(abs, array.strides), array.shape, strict=True)):
        if length > 1 and stride < reach:
            return bool(array.size)
        reach += stride * (length - 1)
    return False


def is_untyped(value: object) -> bool:
    """Whether it is made of Python numbers, which take the dtype that the op needs."""
    return type(value) in (bool, int, float, complex, list, tuple, range)


def broadcast_shapes(*shapes: tuple[Any, ...]) -> tuple[Any, ...] | None:
    """`None` if they do not. NumPy's would make a constant of a length that a compiler keeps symbolic."""
    lengths = []
    for column in itertools.zip_longest(*map(reversed, shapes), fillvalue=1):
        first, *others = [n for n in column if type(n) is not int or n != 1] or [1]
        if any(other != first for other in others):
            return None
        lengths.append(first)
    return tuple(reversed(lengths))


def reshaped(array: Array, shape: tuple[int, ...]) -> Array:
    """Dask cannot reshape an empty array."""
    if is_lazy(array) and array.size == 0:
        return np.asarray(np.empty(shape, array.dtype), like=array)
    return array.reshape(shape)


def scalar_if_0d(result: Array) -> Array:
    """NumPy's functions give a scalar where an array would have no axes."""
    return result if result.ndim or is_lazy(result) else result[()]


def is_on_gpu(op: str, name: str, value: Any) -> bool:
    """Takes an argument that has not been adopted. It refuses an array that is not safe to read."""
    if type(value) is DeviceArray:
        return True
    if is_instance(value, "torch", "Tensor"):
        if value.is_cpu or value.is_meta:
            _from_torch(op, name, value, False)
        return is_device_tensor(value)
    try:
        device = _reading.dlpack_device(value)
    except Exception as why:
        raise _unreadable(op, name, why) from why
    return device is not None and device[0] in GPU_DEVICES


def on_host(op: str, name: str, value: Any) -> Any:
    """An argument that is about to be read as a number."""
    return in_memory(op, {name: value}, False)[0][0].numpy() if is_on_gpu(op, name, value) else value


def is_lazy(value: object) -> bool:
    return type(value) is not np.ndarray and is_instance(value, "dask.array", "Array")


def _on_one_queue(
    op: str, arguments: Mapping[str, Any], arrays: list[Array], hosts: Container[str], restore: Restore
) -> tuple[list[Array], Restore]:
    # A sequence has only host arguments, and is made where they are.
    placed = [(name, array) for name, array in zip(arguments, arrays, strict=True) if name not in hosts]
    views = [pair for pair in placed or zip(arguments, arrays, strict=True) if type(pair[1]) is DeviceView]
    if not views:
        return arrays, restore
    first, queue, is_mixed = views[0][0], views[0][1].queue, False
    for name, array in placed:
        device = array.queue.device if type(array) is DeviceView else "cpu"
        if device != queue.device and not is_untyped(arguments[name]):
            advice = "move one with `opsmith.to_device`"
            raise InvalidArgumentError(
                f"{op}: `{name}` is on {device}, but `{first}` is on {queue.device}; {advice}"
            )
        is_mixed |= device != "cpu" and array.queue is not queue
    if is_mixed:
        arrays = [on_own_queue(array) if type(array) is DeviceView else array for array in arrays]
    elif type(queue) is not OwnQueue:
        return arrays, _to_torch
    for name, _ in views:
        if from_dlpack := importer(arguments[name]):
            return arrays, functools.partial(_to_library, from_dlpack)
    return arrays, to_own


def _to_library(from_dlpack: Callable[[DeviceArray], Array], result: Array) -> Array:
    # JAX does not take every layout.
    return from_dlpack(DeviceArray(result.dense())) if type(result) is DeviceView else result


@functools.cache
def tensors() -> ModuleType:
    """`_torch`, which imports PyTorch."""
    return importlib.import_module("._torch", __package__)


def _from_other(op: str, name: str, value: Any) -> Array:
    if type(value) is DeviceArray:
        return value._view
    if is_instance(value._meta if is_lazy(value) else value, "numpy.ma", "MaskedArray"):
        raise InvalidArgumentError(f"{op}: `{name}` is a masked array, whose mask would be lost; use `.filled()`")
    if is_lazy(value):
        if np.isnan(value.shape).any():
            advice = "call its `compute_chunk_sizes()`"
            raise InvalidArgumentError(f"{op}: `{name}` has the unknown shape {value.shape}; {advice}")
        if is_on_gpu(op, name, value._meta):
            raise InvalidArgumentError(f"{op}: `{name}` has chunks on a GPU, but they must be on the CPU")
        # Its chunks need not be what it says they are, and Dask's own steps could drop a mask before ours saw it.
        meta = np.empty((0,) * value.ndim, value.dtype)
        return value.map_blocks(functools.partial(_from_chunk, op, name), meta=meta)
    try:
        return _reading.read(value)
    except OpError:
        raise
    except Exception as why:
        raise _unreadable(op, name, why) from why


def _from_chunk(op: str, name: str, chunk: Any) -> Array:
    (array,), _ = in_memory(op, {name: chunk}, False)
    if type(array) is DeviceView:
        raise InvalidArgumentError(
            f"{op}: `{name}` has chunks on {array.queue.device}, but they must be on the CPU"
        )
    return array


def checked_tensor(op: str, name: str, tensor: Any) -> Any:
    """The tensor, or the one that it wraps, if its values can be read."""
    try:
        if not tensor.is_cpu and not is_device_tensor(tensor):
            raise InvalidArgumentError(
                f"{op}: `{name}` is on the device {tensor.device}, not the CPU or an NVIDIA GPU"
            )
        if is_instance(tensor, "torch.masked", "MaskedTensor"):
            raise InvalidArgumentError(f"{op}: `{name}` is a masked tensor, whose mask would be lost")
        return tensors().checked(tensors().unwrapped(tensor))
    except OpError:
        raise
    except Exception as why:
        raise _unreadable(op, name, why) from why


def _from_torch(op: str, name: str, tensor: Any, has_gradient: bool) -> Array:
    tensor = checked_tensor(op, name, tensor)
    if has_gradient and tensors().has_gradient(tensor):
        raise InvalidArgumentError(f"{op}: `{name}` has a gradient, which opsmith would lose; use `.detach()`")
    try:
        return tensors().as_numpy(tensor) if tensor.is_cpu else pytorch().borrow(tensor)
    except OpError:
        raise
    except Exception as why:
        raise _unreadable(op, name, why) from why


def _unreadable(op: str, name: str, why: Exception) -> InvalidArgumentError:
    """Each library has exceptions of its own, which name neither the op nor the argument."""
    raise_if_exhausted(op, why)
    return InvalidArgumentError(f"{op}: `{name}` cannot be read as an array: {why}")


def _to_jax(result: Array) -> Array:
    return (
        to_own(result) if is_lazy(result) or type(result) is DeviceView else sys.modules["jax"].device_put(result)
    )


def _to_torch(result: Array) -> Array:
    if type(result) is DeviceView:
        return pytorch().as_tensor(result)
    return result if is_lazy(result) else tensors().from_numpy(np.asarray(result))
