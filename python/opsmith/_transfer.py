"""Moves arrays between devices."""

from typing import Any, Literal, overload

import numpy as np
from numpy.typing import NDArray

from . import _convert
from ._device import DeviceArray, DeviceView, named_queue, on_own_queue
from ._foreign import in_memory


@overload
def to_device(x: Any, device: Literal["cpu"], /) -> NDArray[Any]: ...
@overload
def to_device(x: Any, device: str, /) -> DeviceArray: ...
def to_device(x: Any, device: str, /) -> Any:
    """Moves an array to a GPU or to the CPU. Any copy is complete when the call returns.

    Parameters
    ----------
    x : array
        A `DeviceArray` that is there already is not copied, nor is an array on the host for "cpu".
    device : "cpu", "cuda:N" or "opencl:N", where ":0" may be left out

    Returns
    -------
    moved : `DeviceArray` on a GPU, or a NumPy array on the CPU

    Examples
    --------
    >>> opsmith.to_device([1.0, 2.0], "cuda")
    DeviceArray(shape=(2,), dtype=float64, device='cuda:0')
    """
    queue = named_queue("to_device", device)
    if queue and type(x) is DeviceArray and x.device == queue.device:
        return x
    (array,), _ = in_memory("to_device", {"x": x})
    if type(array) is DeviceView and queue and array.queue.device == queue.device:
        copy = on_own_queue(array).copy()
        # Nothing else would stop the library of `x` from writing to it first.
        queue.native.synchronize()
        return DeviceArray(copy)
    on_host = array.numpy() if type(array) is DeviceView else np.asarray(array)
    return DeviceArray(_convert.on_queue("to_device", "`x`", queue, on_host)) if queue else on_host
