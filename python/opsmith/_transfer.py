"""Moves arrays between devices."""

from typing import Any, Literal, overload

import numpy as np
from numpy.typing import NDArray

from . import _convert
from ._device import DeviceArray, DeviceView, named_queue, on_own_queue
from ._foreign import adopt


@overload
def to_device(x: Any, device: Literal["cpu"], /) -> NDArray[Any]: ...
@overload
def to_device(x: Any, device: str, /) -> DeviceArray: ...
def to_device(x: Any, device: str, /) -> Any:
    """`x` as a `DeviceArray` on `"cuda"`, which is `"cuda:0"`, or on `"cuda:N"`; or as a NumPy array on `"cpu"`.

    A `DeviceArray` that is there already is not copied, nor is an array on the host for `"cpu"`. Any copy is done
    when the call returns.
    """
    queue = named_queue("to_device", device)
    if queue and type(x) is DeviceArray and x.device == queue.device:
        return x
    (array,), _ = adopt("to_device", {"x": x})
    if type(array) is DeviceView and queue and array.queue.device == queue.device:
        copy = on_own_queue(array).copy()
        # Nothing else would stop the library of `x` from writing to it first.
        queue.native.synchronize()
        return DeviceArray(copy)
    on_host = array.numpy() if type(array) is DeviceView else np.asarray(array)
    return DeviceArray(_convert.on_queue("to_device", "`x`", queue, on_host)) if queue else on_host
