"""Borrows the GPU arrays of any DLPack producer for opsmith's own queue, and gives results back in kind."""

import contextlib
import functools
import math
import sys
from collections.abc import Callable
from typing import Any

from .._imported import is_instance
from ..errors import OpError
from .array import DeviceArray
from .holder import Holder
from .queue import OwnQueue, own_queue
from .view import DeviceView, row_major

# DLPack's CUDA, and CUDA's managed memory.
GPU_DEVICES = (2, 13)
_LEGACY_STREAM = 1
_WITH_SOLVERS = ("cupy", "ndarray"), ("jax", "Array")


class Borrowed:
    """Holds another library's memory until the work that was queued while it lived is done."""

    def __init__(self, queue: OwnQueue, loan: object, size: int, library: str | None = None) -> None:
        self.library = library
        self._queue, self._loans, self._size, self._holder = queue, [loan], size, _holder()
        self._holder.wait_for_room()

    def __del__(self) -> None:
        # After a fault, nothing runs any more.
        with contextlib.suppress(OpError):
            if not (event := self._queue.native.record()).is_done():
                self._holder.hold(event, self._loans.pop(), self._size)
        self._loans.clear()


@functools.cache
def _holder() -> Holder:
    return Holder()


def borrow(array: Any, ordinal: int) -> DeviceView:
    queue = own_queue(ordinal)
    loan, address, dtype, lengths, strides = queue.native.borrow(_capsule(array, queue))
    library = next((name for name, kind in _WITH_SOLVERS if is_instance(array, name, kind)), None)
    shape, owner = tuple(lengths), Borrowed(queue, loan, math.prod(lengths) * dtype.itemsize, library)
    return DeviceView(queue, owner, address, dtype, shape, tuple(strides or row_major(shape)))


def _capsule(array: Any, queue: OwnQueue) -> Any:
    """The producer makes our stream wait for whatever writes the array. TensorFlow cannot, so we wait for it."""
    if is_instance(array, "tensorflow", "Tensor"):
        capsule = array.__dlpack__()
        queue.synchronize()
        return capsule
    try:
        return array.__dlpack__(stream=_LEGACY_STREAM, max_version=(1, 0))
    except TypeError:
        return array.__dlpack__(stream=_LEGACY_STREAM)


def importer(array: Any) -> Callable[[DeviceArray], Any] | None:
    """The `from_dlpack` of the array's library, if it has one."""
    if type(array) is DeviceArray:
        return None
    libraries = [array.__array_namespace__()] if hasattr(array, "__array_namespace__") else []
    libraries += [sys.modules.get(kind.__module__.partition(".")[0]) for kind in reversed(type(array).__mro__)]
    return next((library.from_dlpack for library in libraries if hasattr(library, "from_dlpack")), None)
