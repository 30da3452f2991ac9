"""Takes in the arrays of other libraries without a copy, and gives results back in kind."""

import sys
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import numpy as np

from . import _dtypes
from .errors import InvalidArgumentError

Array: TypeAlias = Any
"""A NumPy array, a PyTorch tensor or a Dask array. The kind of a result follows that of the inputs."""
Restore = Callable[[Array], Array]

# DLPack's CPU, and host memory that CUDA or ROCm has pinned.
_HOST_DEVICES = (1, 3, 11)


def adopt(op: str, arguments: Mapping[str, Any], has_gradient: bool = True) -> tuple[list[Array], Restore]:
    """Each argument as a NumPy or Dask array, and the function that turns a result into the caller's kind."""
    arrays, restore = [], as_is
    for name, value in arguments.items():
        if type(value) is not np.ndarray:
            if _is_instance(value, "torch", "Tensor"):
                value, restore = _from_torch(op, name, value, has_gradient), _to_torch
            else:
                value = _from_other(op, name, value)
        arrays.append(value)
    return arrays, restore


def as_is(result: Array) -> Array:
    return result


def scalar_if_0d(result: Array) -> Array:
    """NumPy's functions give a scalar where an array would have no axes."""
    return result if result.ndim or is_lazy(result) else result[()]


def is_lazy(value: object) -> bool:
    return type(value) is not np.ndarray and _is_instance(value, "dask.array", "Array")


def _is_instance(value: object, module: str, name: str) -> bool:
    """Nothing can be an instance of a class that was never imported, so this imports nothing."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def _from_other(op: str, name: str, value: Any) -> Array:
    if _is_instance(value._meta if is_lazy(value) else value, "numpy.ma", "MaskedArray"):
        raise InvalidArgumentError(f"{op}: `{name}` is a masked array, whose mask would be lost; use `.filled()`")
    if is_lazy(value):
        if np.isnan(value.shape).any():
            advice = "call its `compute_chunk_sizes()`"
            raise InvalidArgumentError(f"{op}: `{name}` has the unknown shape {value.shape}; {advice}")
        return value
    try:
        if isinstance(value, np.ndarray) or not hasattr(value, "__dlpack_device__"):
            return np.asarray(value)
        if (device := value.__dlpack_device__()[0]) not in _HOST_DEVICES:
            raise ValueError(f"it is on the device {device!r}, not the CPU")
        return _from_dlpack(value)
    except (TypeError, ValueError) as why:
        raise InvalidArgumentError(f"{op}: `{name}` cannot be read as an array: {why}") from why


def _from_dlpack(value: Any) -> Array:
    try:
        return np.from_dlpack(value)
    except (BufferError, RuntimeError):
        # NumPy's DLPack has no bfloat16, which JAX shares by the array protocol.
        return np.asarray(value)


def _from_torch(op: str, name: str, tensor: Any, has_gradient: bool) -> Array:
    import torch

    if has_gradient and (
        (tensor.requires_grad and torch.is_grad_enabled())
        or torch.autograd.forward_ad.unpack_dual(tensor).tangent is not None
    ):
        advice = "use `.detach()` or `torch.no_grad()`"
        raise InvalidArgumentError(f"{op}: `{name}` has a gradient, which opsmith would lose; {advice}")
    if not tensor.is_cpu:
        raise InvalidArgumentError(f"{op}: `{name}` is on the device {tensor.device}, not the CPU")
    if _is_instance(tensor, "torch.masked", "MaskedTensor"):
        raise InvalidArgumentError(f"{op}: `{name}` is a masked tensor, whose mask would be lost")
    try:
        plain = tensor.detach().resolve_conj().resolve_neg()
        if plain.dtype == torch.bfloat16:
            return np.from_dlpack(plain.view(torch.int16)).view(_dtypes.bfloat16())
        return np.from_dlpack(plain)
    except (BufferError, RuntimeError) as why:
        raise InvalidArgumentError(f"{op}: `{name}` cannot be read as an array: {why}") from why


def _to_torch(result: Array) -> Array:
    import torch

    if is_lazy(result):
        return result
    result = np.asarray(result)
    if _dtypes.name_of(result.dtype) == "bf16":
        return torch.from_numpy(result.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(result)
