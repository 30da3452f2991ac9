"""Finds the memory of a PyTorch tensor. Many have none of their own, and PyTorch exports those regardless."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch._C import _functorch
from torch._subclasses.fake_tensor import FakeTensor
from torch._subclasses.functional_tensor import FunctionalTensor

from . import _dtypes
from ._imported import is_instance

_PLAIN_DISPATCH = torch.Tensor.__torch_dispatch__
FROM_TORCH = {getattr(torch, long): _dtypes.from_name(short) for short, long in _dtypes.NUMPY_NAMES.items()}
TO_TORCH = {ours: theirs for theirs, ours in FROM_TORCH.items()}
PLAIN_TYPES, ABSTRACT_TYPES = (torch.Tensor, torch.nn.Parameter), (FakeTensor, FunctionalTensor)
TRACEABLE_TYPES = (*PLAIN_TYPES, *ABSTRACT_TYPES)
_USUAL_DTYPES = FROM_TORCH.keys() - {torch.bfloat16}
# This module may be imported in any mode, so no tensor that it made could be trusted to be usual.
_KEY, _KEYS = torch._C.DispatchKey, torch._C.DispatchKeySet
_FOR_INFERENCE = _KEYS(_KEY.CPU).add(_KEY.AutocastCPU)
_USUAL_KEYS = (
    _FOR_INFERENCE.raw_repr(),
    _FOR_INFERENCE.add(_KEY.ADInplaceOrView).add(_KEY.AutogradCPU).raw_repr(),
)


def has_gradient(tensor: Any) -> bool:
    """Whether autograd follows it, backwards or forwards."""
    return (tensor.requires_grad and torch.is_grad_enabled()) or has_tangent(tensor)


def has_tangent(tensor: Any) -> bool:
    """`forward_ad.unpack_dual` would not know that a compiled graph has entered forward mode."""
    if _functorch.is_legacy_batchedtensor(tensor):
        return False
    # It makes a view, which a subclass may refuse.
    if type(tensor) not in TRACEABLE_TYPES and torch.autograd.forward_ad._current_level < 0:
        return False
    return is_dense(tensor) and torch._unpack_dual(tensor, 0)[1] is not None


def unwrapped(tensor: Any) -> Any:
    """The tensor inside a wrapper that keeps its values."""
    if type(tensor) is torch.Tensor:
        return tensor
    if is_instance(tensor, "torch.distributed.tensor", "DTensor"):
        # Gathering the shards would hang unless every rank made this call.
        if not all(placement.is_replicate() for placement in tensor.placements):
            raise ValueError("it is a DTensor that is not replicated; use `.full_tensor()` or `.to_local()`")
        tensor = tensor.to_local()
    is_on_its_way = is_instance(tensor, "torch.distributed._functional_collectives", "AsyncCollectiveTensor")
    return tensor.wait() if is_on_its_way else tensor


def checked(tensor: Any) -> Any:
    """The tensor, if its memory holds or implies its values. Else it says why not."""
    if why := _why_not_dense(tensor):
        raise ValueError(why)
    if tensor.numel() and not tensor._is_zerotensor():
        if (held := tensor.untyped_storage().nbytes()) < (needed := _bytes_reached(tensor)):
            raise ValueError(f"it needs {needed} bytes, but its storage was resized to {held}, as FSDP does")
        if not tensor.data_ptr():
            raise ValueError("it has no memory")
    return tensor


def _bytes_reached(tensor: Any) -> Any:
    if tensor.is_contiguous():
        return tensor.storage_offset() * tensor.itemsize + tensor.nbytes
    last = sum(map(operator.mul, tensor.shape, steps := tensor.stride())) - sum(steps)
    return (tensor.storage_offset() + last + 1) * tensor.itemsize


def is_usual(tensor: Any) -> bool:
    """A short cut for small calls: whether it is only values in the host's memory, in a dtype of NumPy's."""
    return bool(
        type(tensor) in PLAIN_TYPES
        and torch._C._dispatch_keys(tensor).raw_repr() in _USUAL_KEYS
        and tensor.dtype in _USUAL_DTYPES
        and tensor.untyped_storage().nbytes() >= _bytes_reached(tensor)
        and tensor.data_ptr()
    )


def shared(tensor: Any) -> Any:
    """The NumPy array over the memory of such a tensor."""
    return np.from_dlpack(_Exporter(tensor))


def stored(tensor: Any) -> Any:
    """For a tensor that was checked: itself, or a copy if its values are only implied."""
    if tensor._is_zerotensor():
        return _untransformed(lambda: tensor.detach().clone())
    if tensor.is_conj() or tensor.is_neg():
        return _untransformed(lambda: tensor.detach().resolve_conj().resolve_neg())
    return tensor


def is_dense(tensor: Any) -> bool:
    return tensor.layout is torch.strided and not (tensor.is_nested or tensor.is_quantized)


def _why_not_dense(tensor: Any) -> str | None:
    if tensor.is_nested:
        return "it is a nested tensor; use `.unbind()` or `.to_padded_tensor()`"
    if tensor.layout is not torch.strided:
        return f"it has the layout {tensor.layout}; use `.to_dense()`"
    if tensor.is_quantized:
        return "it is quantized; use `.dequantize()`"
    if type(tensor).__torch_dispatch__ is not _PLAIN_DISPATCH:
        return f"it is a {type(tensor).__name__}, whose values only its `__torch_dispatch__` knows"
    if _functorch.is_functorch_wrapped_tensor(tensor) or torch._is_functional_tensor(tensor):
        return "it is inside a transform such as `vmap`, `grad` or `functionalize`, and has no memory of its own"
    return None


def _untransformed(make: Callable[[], Any]) -> Any:
    """Under a transform or a dispatch mode, an op on a real tensor may give one that has no memory."""
    with torch._C._DisableFuncTorch(), torch._C._DisableTorchDispatch():
        return make()


def as_numpy(tensor: Any) -> Any:
    """Takes a checked tensor on the CPU, and shares its memory if that holds the values."""
    # `torch.compile` would trace this with a fake tensor. Disabling it up front would import the compiler.
    if torch.compiler.is_dynamo_compiling():
        return torch.compiler.disable(as_numpy)(tensor)
    plain = stored(tensor)
    if plain.dtype is torch.bfloat16:
        return np.from_dlpack(_untransformed(lambda: plain.detach().view(torch.int16))).view(_dtypes.bfloat16())
    return shared(plain)


class _Exporter:
    """A tensor's own `__dlpack__` repeats our checks, and its `numpy` stops FSDP from resizing the storage."""

    __slots__ = ("_tensor",)

    def __init__(self, tensor: Any) -> None:
        self._tensor = tensor

    def __dlpack__(self, **_: object) -> Any:
        return torch._C._to_dlpack_versioned(self._tensor)


def from_numpy(array: Any) -> Any:
    if array.dtype.kind == "V":
        return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(array)


def is_writable(tensor: Any) -> bool:
    """Whether a write to what was borrowed from it reaches the tensor, and nothing else has to know."""
    return _why_not_dense(tensor) is None and stored(tensor) is tensor


def mark_written(tensor: Any) -> None:
    """So that autograd refuses a backward pass that needs the old values."""
    torch.autograd.graph.increment_version(tensor)
