"""Takes a call on a GPU through the host, unless strict mode refuses."""

from . import _convert
from ._device import KINDS, DeviceView, Queue, queue_of
from ._foreign import Array, Restore
from .errors import UnimplementedError

is_strict = False


def through_host(op: str, what: str, arrays: list[Array], restore: Restore) -> tuple[list[Array], Restore]:
    """The arrays on the host, and the function that takes a result back. On the CPU it changes nothing."""
    if (queue := queue_of(arrays)) is None:
        return arrays, restore
    back = from_host(op, what, queue, restore)
    return [array.numpy() if type(array) is DeviceView else array for array in arrays], back


def from_host(op: str, what: str, queue: Queue, restore: Restore) -> Restore:
    """The function that takes a result to `queue`, and then to `restore`."""
    if is_strict:
        lack = f"there is no {KINDS[queue.kind]} kernel for {what}"
        raise UnimplementedError(f"{op}: {lack}, and strict mode refuses the host")
    return lambda result: restore(_convert.on_queue(op, "the result", queue, result))
