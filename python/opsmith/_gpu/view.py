"""An array on a GPU, with as much of NumPy's interface as this package needs, and the queue that it belongs to."""

import functools
import math
from abc import ABC, abstractmethod
from typing import Any, NoReturn

import numpy as np
from numpy.typing import DTypeLike, NDArray

from .. import _native
from .._dtypes import DType
from . import nvrtc

Shape = tuple[int, ...]
# Each kind of device, and its name in messages.
KINDS = {"cuda": "CUDA", "opencl": "OpenCL"}


@functools.lru_cache(1024)
def row_major(shape: Shape) -> Shape:
    return tuple(1 if 0 in shape else math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


class Queue(ABC):
    """A stream on a device, and its allocator. The binding reads `kind`, `ordinal`, `stream` and `empty`."""

    def __init__(self, kind: str, ordinal: int, stream: int | None) -> None:
        """With no handle, it is the device's default stream."""
        self.kind, self.ordinal, self.device = kind, ordinal, f"{kind}:{ordinal}"
        self.native = _native.Stream(kind, ordinal, stream)
        self.stream: int = self.native.handle()
        if kind == "cuda":
            nvrtc.preload()

    @abstractmethod
    def empty(self, shape: Shape, dtype: DType) -> "DeviceView":
        """A row-major array."""

    def release_cache(self) -> bool:
        """Gives the allocator's idle memory back to the device, for scratch to take. False if it keeps none."""
        return False

    def upload(self, array: NDArray[Any]) -> "DeviceView":
        """Takes an array that the binding can read as it is."""
        view = self.empty(array.shape, array.dtype)
        self.native.copy(view, array)
        return view


class DeviceView:
    """Memory that `owner` keeps alive, and that work on `queue` may use at once. Strides count elements."""

    __slots__ = ("address", "dtype", "owner", "queue", "shape", "strides")

    def __init__(self, queue: Queue, owner: Any, address: int, dtype: DType, shape: Shape, strides: Shape) -> None:
        self.queue, self.owner, self.address = queue, owner, address
        self.dtype, self.shape, self.strides = dtype, shape, strides

    def __array__(self, dtype: object = None, copy: object = None) -> NoReturn:
        raise TypeError(f"an array on {self.queue.device} is not copied to the host implicitly; use `.numpy()`")

    def numpy(self) -> NDArray[Any]:
        array: NDArray[Any] = self.queue.native.download(self)
        return array

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def real(self) -> "DeviceView":
        return self._part(0) if self.dtype.kind == "c" else self

    @property
    def imag(self) -> "DeviceView":
        assert self.dtype.kind == "c"
        return self._part(1)

    def astype(self, dtype: DTypeLike, copy: bool = True) -> "DeviceView":
        if not copy and dtype == self.dtype:
            return self
        converted = self.queue.empty(self.shape, np.dtype(dtype))
        self.queue.native.copy(converted, self)
        return converted

    def copy(self) -> "DeviceView":
        return self.astype(self.dtype)

    def dense(self) -> "DeviceView":
        """Itself if it is row-major, and otherwise a copy that is."""
        axes = zip(self.shape, self.strides, row_major(self.shape), strict=True)
        return self if all(length == 1 or stride == wanted for length, stride, wanted in axes) else self.copy()

    def reshape(self, shape: Any) -> "DeviceView":
        lengths = (self.size,) if shape == -1 else tuple(shape)
        assert math.prod(lengths) == self.size
        return self.dense()._arranged(lengths, row_major(lengths))

    def swapaxes(self, first: int, second: int) -> "DeviceView":
        shape, strides = list(self.shape), list(self.strides)
        for numbers in shape, strides:
            numbers[first], numbers[second] = numbers[second], numbers[first]
        return self._arranged(shape, strides)

    def windows(self, count: int, length: int, step: int) -> "DeviceView":
        """Stretches of the last axis, which may overlap, as the rows of a matrix."""
        *others, last = self.strides
        return self._arranged((*self.shape[:-1], count, length), (*others, step * last, last))

    def __getitem__(self, key: Any) -> "DeviceView":
        """Takes integers, slices, `None` and one `...`."""
        parts = key if isinstance(key, tuple) else (key,)
        axes, offset = zip(self.shape, self.strides, strict=True), 0
        kept: list[tuple[int, int]] = []
        for part in parts:
            if part is None:
                kept.append((1, 1))
            elif part is ...:
                named = sum(other is not None for other in parts) - 1
                kept += [next(axes) for _ in range(self.ndim - named)]
            else:
                length, stride = next(axes)
                chosen = range(length)[part]
                if isinstance(chosen, range):
                    kept.append((len(chosen), stride * chosen.step))
                    chosen = chosen.start if chosen else 0
                offset += chosen * stride
        kept += axes
        return self._arranged([length for length, _ in kept], [stride for _, stride in kept], offset)

    def __setitem__(self, key: Any, source: "DeviceView") -> None:
        """Broadcasts `source`, and converts its dtype."""
        target = self[key]
        assert np.broadcast_shapes(target.shape, source.shape) == target.shape and source.queue is self.queue
        own = [stride if length > 1 else 0 for length, stride in zip(source.shape, source.strides, strict=True)]
        self.queue.native.copy(target, source._arranged(target.shape, [0] * (target.ndim - source.ndim) + own))

    def _arranged(self, shape: Any, strides: Any, offset: int = 0) -> "DeviceView":
        address = self.address + offset * self.dtype.itemsize
        return DeviceView(self.queue, self.owner, address, self.dtype, tuple(shape), tuple(strides))

    def _part(self, index: int) -> "DeviceView":
        dtype, strides = np.finfo(self.dtype).dtype, tuple(2 * stride for stride in self.strides)
        return DeviceView(
            self.queue, self.owner, self.address + index * dtype.itemsize, dtype, self.shape, strides
        )
