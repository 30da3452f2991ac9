"""Recognises PyTorch's tensors on a GPU, and imports PyTorch only once it has met one."""

import functools
import importlib
from types import ModuleType
from typing import Any

from .._imported import is_instance
from .queue import OwnQueue
from .view import DeviceView

# JAX's name for each platform, and the one under which XLA keeps its foreign functions.
XLA_PLATFORMS = {"cpu": "cpu", "cuda": "CUDA"}


def is_device_tensor(value: Any) -> bool:
    return getattr(value, "is_cuda", False) is True and is_instance(value, "torch", "Tensor")


def check_not_hidden(value: Any) -> None:
    """For an array without DLPack. NumPy would download Numba's in silence, and we would compute on the host."""
    if hasattr(value, "__cuda_array_interface__"):
        raise ValueError("it is on a GPU, but has no DLPack; wrap it with `cupy.asarray` or `torch.as_tensor`")


@functools.cache
def pytorch() -> ModuleType:
    return importlib.import_module(".pytorch", __package__)


def on_own_queue(view: DeviceView) -> DeviceView:
    moved: DeviceView = view if type(view.queue) is OwnQueue else pytorch().on_own_queue(view)
    return moved
