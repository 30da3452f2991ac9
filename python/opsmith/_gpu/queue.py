"""opsmith's own queue on each device, and how a call finds its queue."""

import functools
import math
import re
from collections.abc import Iterable

from .._blame import shown
from .._dtypes import DType
from ..errors import InvalidArgumentError, ResourceExhaustedError
from .view import KINDS, DeviceView, Queue, Shape, row_major

# The handle of CUDA's legacy default stream.
LEGACY = 0
# Retired memory is freed in batches of this many bytes, since that waits for the device. An array counts as one
# mebibyte or more.
_RETIRED_LIMIT, _LEAST_WEIGHT = 512 << 20, 1 << 20


class OwnQueue(Queue):
    """A default stream, which every bound module can name, as other libraries can CUDA's, and opsmith's pool."""

    def __init__(self, kind: str, ordinal: int) -> None:
        super().__init__(kind, ordinal, None)
        self._retired: list[DeviceView] = []
        self._retired_bytes = 0

    def empty(self, shape: Shape, dtype: DType) -> DeviceView:
        if self._retired_bytes > _RETIRED_LIMIT:
            self.synchronize()
        size = math.prod(shape) * dtype.itemsize
        try:
            memory, address = self.native.allocate(size)
        except ResourceExhaustedError:
            self.synchronize()
            memory, address = self.native.allocate(size)
        return DeviceView(self, memory, address, dtype, shape, row_major(shape))

    def retire(self, view: DeviceView) -> None:
        """Holds memory that another library's stream may still be reading, until the device has been idle."""
        self._retired.append(view)
        self._retired_bytes += max(view.size * view.dtype.itemsize, _LEAST_WEIGHT)

    def synchronize(self) -> None:
        """Waits for all work on the device, other libraries' too."""
        retired, self._retired, self._retired_bytes = self._retired, [], 0
        self.native.synchronize_device()
        retired.clear()


_OWN: dict[tuple[str, int], OwnQueue] = {}


def own_queue(ordinal: int, kind: str = "cuda") -> OwnQueue:
    # Of two threads that make one at once, both get the first.
    return _OWN.get((kind, ordinal)) or _OWN.setdefault((kind, ordinal), OwnQueue(kind, ordinal))


def named_queue(op: str, device: object) -> OwnQueue | None:
    """`None` for the CPU."""
    name = "" if isinstance(device, int) else str(device)
    if name == "cpu":
        return None
    if (parsed := _parse(name)) is None:
        choices = '"cpu", "cuda", "cuda:N", "opencl" or "opencl:N"'
        raise InvalidArgumentError(f"{op}: `device` must be {choices}, but is {shown(device)}")
    return own_queue(*parsed)


@functools.lru_cache
def _parse(name: str) -> tuple[int, str] | None:
    match = re.fullmatch(r"([a-z]+)(?::([0-9]{1,9}))?", name)
    return (int(match[2] or 0), match[1]) if match and match[1] in KINDS else None


def queue_of(arrays: Iterable[object]) -> Queue | None:
    """That of the first one on a GPU."""
    for array in arrays:
        if type(array) is DeviceView:
            return array.queue
    return None
