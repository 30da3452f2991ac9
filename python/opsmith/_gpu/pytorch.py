"""Runs on PyTorch's current stream with PyTorch's allocator, as its own ops do.

A tensor that `torch.from_dlpack` made would ignore `record_stream`, and the exchange takes longer than a launch.
"""

import functools
from collections.abc import Callable
from typing import Any, cast

import torch

from .. import _torch
from .._dtypes import DType
from .._torch import FROM_TORCH, TO_TORCH
from ..errors import ResourceExhaustedError
from .array import DeviceArray
from .dlpack import Borrowed
from .queue import LEGACY, own_queue
from .view import DeviceView, Queue, Shape, row_major


class TorchQueue(Queue):
    def __init__(self, ordinal: int, stream: int) -> None:
        if torch.version.hip:
            raise ValueError("it is on an AMD GPU")
        super().__init__("cuda", ordinal, stream)
        self.torch_stream, self._torch_device = torch.cuda.current_stream(ordinal), torch.device(self.device)

    def empty(self, shape: Shape, dtype: DType) -> DeviceView:
        try:
            tensor = torch.empty(shape, dtype=TO_TORCH[dtype], device=self._torch_device)
        except torch.cuda.OutOfMemoryError as why:
            raise ResourceExhaustedError(str(why)) from why
        return DeviceView(self, tensor, tensor.data_ptr(), dtype, shape, row_major(shape))

    def release_cache(self) -> bool:
        torch.cuda.empty_cache()
        return True


_queue = functools.lru_cache(256)(TorchQueue)


def borrow(tensor: Any) -> DeviceView:
    if torch.compiler.is_dynamo_compiling():
        return cast(DeviceView, torch.compiler.disable(borrow)(tensor))
    tensor = _torch.stored(tensor)
    if (dtype := FROM_TORCH.get(tensor.dtype)) is None:
        raise ValueError(f"opsmith has no dtype {tensor.dtype}")
    ordinal = tensor.get_device()
    # Triton and PyTorch's compiler ask this way. `torch.cuda.current_stream` takes microseconds.
    queue = _queue(ordinal, torch._C._cuda_getCurrentRawStream(ordinal))
    # PyTorch now keeps the memory until this stream is done with it, even if it was allocated on another.
    tensor.record_stream(queue.torch_stream)
    return DeviceView(queue, tensor, tensor.data_ptr(), dtype, tuple(tensor.shape), tensor.stride())


def attempt(launch: Callable[..., Any], inputs: tuple[Any, ...], *options: object) -> list[Any] | None:
    """A short cut for tiny calls. It gives `None` unless the binding takes the arguments with no more ado."""
    queue, arguments = None, []
    for x in inputs:
        if isinstance(x, torch.Tensor):
            try:
                if not x.is_cuda or x.requires_grad or _torch.has_gradient(x):
                    return None
                x = borrow(_torch.checked(x))
            except (RuntimeError, ValueError):
                return None
            if queue not in (None, x.queue):
                return None
            queue = x.queue
        arguments.append(x)
    try:
        outputs = launch(queue, tuple(arguments), *options)
    except ResourceExhaustedError:
        return None
    return None if outputs is None else [view.owner for view in outputs]


def on_own_queue(view: DeviceView) -> DeviceView:
    """The same array, for a call that has those of other libraries too."""
    queue = own_queue(view.queue.ordinal)
    view.queue.native.precede(LEGACY)
    owner = Borrowed(queue, view.owner, view.size * view.dtype.itemsize)
    return DeviceView(queue, owner, view.address, view.dtype, view.shape, view.strides)


def as_tensor(view: DeviceView) -> Any:
    if type(view.queue) is not TorchQueue:
        return torch.from_dlpack(DeviceArray(view))
    tensor = view.owner
    if tensor.dtype is not TO_TORCH[view.dtype]:
        return view.copy().owner
    offset = (view.address - tensor.data_ptr()) // view.dtype.itemsize if view.size else 0
    if offset == 0 and tensor.shape == view.shape and (view.strides == tensor.stride() or not view.size):
        return tensor
    return tensor.as_strided(view.shape, view.strides, tensor.storage_offset() + offset)
