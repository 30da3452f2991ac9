"""Finds the memory of a PyTorch tensor. Many have none of their own, and PyTorch exports those regardless."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch._C import _functorch

from . import _dtypes
from ._imported import is_instance

_PLAIN_DISPATCH = torch.Tensor.__torch_dispatch__


def has_gradient(tensor: Any) -> bool:
    """Whether autograd follows it, backwards or forwards."""
    if tensor.requires_grad and torch.is_grad_enabled():
        return True
    return torch.autograd.forward_ad.unpack_dual(tensor).tangent is not None


def unwrapped(tensor: Any, for_positions: bool) -> Any:
    """The tensor inside a wrapper that keeps its values. Only positions may be cut off from `torch.func.grad`."""
    while for_positions and _functorch.is_gradtrackingtensor(tensor):
        tensor = _functorch.get_unwrapped(tensor)
    if type(tensor) is torch.Tensor:
        return tensor
    if is_instance(tensor, "torch.distributed.tensor", "DTensor"):
        # Gathering the shards would hang unless every rank made this call.
        if not all(placement.is_replicate() for placement in tensor.placements):
            raise ValueError("it is a DTensor that is not replicated; use `.full_tensor()` or `.to_local()`")
        tensor = tensor.to_local()
    is_on_its_way = is_instance(tensor, "torch.distributed._functional_collectives", "AsyncCollectiveTensor")
    return tensor.wait() if is_on_its_way else tensor


def stored(tensor: Any) -> Any:
    """A tensor whose memory holds the values: itself, or a copy if they are only implied. Else it says why not."""
    if why := _why_not_dense(tensor):
        raise ValueError(why)
    if tensor._is_zerotensor():
        return _untransformed(lambda: tensor.detach().clone())
    if count := tensor.numel():
        if not tensor.is_contiguous():
            count = 1 + sum((n - 1) * step for n, step in zip(tensor.shape, tensor.stride(), strict=True))
        needed = (tensor.storage_offset() + count) * tensor.element_size()
        if (held := tensor.untyped_storage().nbytes()) < needed:
            raise ValueError(f"it needs {needed} bytes, but its storage was resized to {held}, as FSDP does")
        if not tensor.data_ptr():
            raise ValueError("it has no memory")
    if tensor.is_conj() or tensor.is_neg():
        return _untransformed(lambda: tensor.detach().resolve_conj().resolve_neg())
    return tensor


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
    """Takes a tensor on the CPU, and shares its memory if that holds the values."""
    # `torch.compile` would trace this with a fake tensor. Disabling it up front would import the compiler.
    if torch.compiler.is_dynamo_compiling():
        return torch.compiler.disable(as_numpy)(tensor)
    plain = stored(tensor)
    if plain.dtype is torch.bfloat16:
        return np.from_dlpack(_untransformed(lambda: plain.detach().view(torch.int16))).view(_dtypes.bfloat16())
    return np.from_dlpack(_untransformed(plain.detach) if plain.requires_grad else plain)


def from_numpy(array: Any) -> Any:
    if _dtypes.name_of(array.dtype) == "bf16":
        return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(array)


def is_writable(tensor: Any) -> bool:
    """Whether a write to what was borrowed from it reaches the tensor, and nothing else has to know."""
    return _why_not_dense(tensor) is None and stored(tensor) is tensor


def mark_written(tensor: Any) -> None:
    """So that autograd refuses a backward pass that needs the old values."""
    torch.autograd.graph.increment_version(tensor)
