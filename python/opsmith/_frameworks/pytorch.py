"""PyTorch's tensors, where autograd, a transform, a tracer or autocast has to see what is done to them."""

import operator
from collections.abc import Callable
from typing import Any, cast

import numpy as np
import torch
from numpy.typing import NDArray
from torch._C import _functorch

from .. import _torch
from .._device import is_device_tensor
from .._dtypes import DType
from .._foreign import checked_tensor
from .._signature import Values
from .._torch import FROM_TORCH, TO_TORCH
from .._traced import Framework, Traced
from ..errors import InvalidArgumentError
from .call import Call
from .torch_ops import is_plain, is_watched, run

_RENAMED: dict[str, Callable[..., Any]] = {
    # The lazy conjugate would reach callers, who could not take it to NumPy.
    "conj": lambda x: x.conj().resolve_conj(),
    "copy": lambda x: x.contiguous(),
    # Only this spelling has a rule for `vmap`.
    "moveaxis": torch.movedim,
    "take_along_axis": lambda x, indices, axis: x.gather(axis, indices.long()),
}


class PyTorch(Framework):
    def follows(self, tensor: Any, has_gradient: bool) -> bool:
        if has_gradient and tensor.requires_grad and torch.is_grad_enabled():
            return True
        if is_watched() or not has_memory(tensor):
            return True
        return has_gradient and (torch._C._is_any_autocast_enabled() or _torch.has_tangent(tensor))

    def traced(self, op: str, name: str, tensor: Any, autocast: str | None) -> Traced:
        # PyTorch's own views and casts would read past the end of a storage that was shrunk.
        if not _torch.is_usual(tensor) and has_memory(tensor):
            tensor = checked_tensor(op, name, tensor)
        if autocast and torch._C._is_any_autocast_enabled():
            tensor = autocasted(tensor, autocast)
        if (dtype := FROM_TORCH.get(tensor.dtype)) is None:
            raise InvalidArgumentError(
                f"{op}: `{name}` cannot be read as an array: it has the dtype {tensor.dtype}"
            )
        return Traced(self, tensor, dtype)

    def apply(self, op: Any, inputs: Values, attrs: Values, with_status: bool, blame: str) -> list[Any]:
        given = [x.tensor if type(x) is Traced else x for x in inputs]
        for at, x in enumerate(given):
            if type(x) is np.ndarray:
                # A host argument, which stays on the host.
                given[at] = self.constant(x, None) if op.signature.inputs[at].is_differentiable else x.item()
        return list(run(Call(op, attrs, with_status, blame), tuple(given)))

    def namesake(self, name: str) -> Callable[..., Any]:
        function: Callable[..., Any] = _RENAMED.get(name) or operator.attrgetter(name)(torch)
        return function

    def constant(self, array: NDArray[Any], beside: Any) -> Any:
        tensor = _torch.from_numpy(np.array(array, order="C"))
        return tensor if beside is None else tensor.to(beside.device)

    def dtype_of(self, tensor: Any) -> DType:
        return FROM_TORCH[tensor.dtype]

    def cast(self, tensor: Any, dtype: DType) -> Any:
        return tensor.to(TO_TORCH[dtype])

    def detached(self, tensor: Any) -> Any:
        return tensor.detach()

    def has_any(self, tensor: Any) -> bool | None:
        return has_any(tensor)


def is_ordinary(value: object) -> bool:
    """Whether it is a dense tensor, of no class with rules of its own, on a device that has our kernels."""
    is_usual = type(value) in _torch.TRACEABLE_TYPES and _torch.is_dense(value)
    return is_usual and (cast(Any, value).is_cpu or (is_device_tensor(value) and not torch.version.hip))


def has_memory(tensor: Any) -> bool:
    """False if it only stands for a tensor, in a transform or a trace."""
    return not isinstance(tensor, _torch.ABSTRACT_TYPES) and (type(tensor) is not torch.Tensor or is_plain(tensor))


def has_any(tensor: Any) -> bool | None:
    while _functorch.is_batchedtensor(tensor) or _functorch.is_gradtrackingtensor(tensor):
        tensor = _functorch.get_unwrapped(tensor)
    if not has_memory(tensor) or torch._C._len_torch_dispatch_stack() or torch._C._is_tracing():
        return None
    with torch._C._DisableFuncTorch():
        return bool(np.count_nonzero(_torch.shared(tensor)) if _torch.is_usual(tensor) else tensor.any())


def autocasted(tensor: Any, policy: str) -> Any:
    """Autocast runs PyTorch's products in 16 bits, and its solvers and factorisations in 32. It leaves doubles."""
    device = tensor.device.type
    is_eligible = tensor.is_floating_point() and tensor.dtype is not torch.float64
    if not (is_eligible and torch.amp.is_autocast_available(device) and torch.is_autocast_enabled(device)):
        return tensor
    return tensor.to(torch.get_autocast_dtype(device) if policy == "narrow" else torch.float32)
