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


@functools.cache
def pytorch() -> ModuleType:
    return importlib.import_module(".pytorch", __package__)


def on_own_queue(view: DeviceView) -> DeviceView:
    moved: DeviceView = view if type(view.queue) is OwnQueue else pytorch().on_own_queue(view)
    return moved
