"""Writes a result to the caller's `out`."""

from collections.abc import Callable
from typing import Any

from ._device import Borrowed, DeviceView
from ._dtypes import DType
from ._foreign import Array, in_memory, is_lazy, may_overlap_itself, tensors
from ._imported import is_instance
from ._traced import Traced
from .errors import InvalidArgumentError


def store(name: str, first: str, result: Array, out: Any, check_dtype: Callable[[DType], None]) -> None:
    """`first` names the argument that decided where the result is."""
    if type(result) is Traced:
        raise TypeError(f"{name}: `out` must be None where an argument is traced, or has a gradient")
    (target,), _ = in_memory(name, {"out": out})
    if DeviceView in (type(target), type(result)):
        # DLPack would not order the library's later reads after our write.
        if type(target) is not type(result) or target.queue is not result.queue or type(target.owner) is Borrowed:
            raise TypeError(
                f"{name}: on a GPU, `{first}` and `out` must be two tensors or two `DeviceArray`s on one device"
            )
    elif not hasattr(out, "__dlpack__") or is_lazy(target) or not target.flags.writeable or is_lazy(result):
        raise TypeError(
            f"{name}: `out` must be a writable array, for an `{first}` in memory, but is {type(out).__name__}"
        )
    is_tensor = is_instance(out, "torch", "Tensor")
    if is_tensor and not tensors().is_writable(out):
        raise TypeError(f"{name}: `out` must be a tensor whose own memory holds its values")
    check_dtype(target.dtype)
    if target.shape != result.shape:
        raise InvalidArgumentError(f"{name}: `out` must have shape {result.shape}, but has {target.shape}")
    if may_overlap_itself(target):
        raise InvalidArgumentError(f"{name}: `out` must not overlap itself, but has strides {target.strides}")
    target[...] = result
    if is_tensor:
        tensors().mark_written(out)
