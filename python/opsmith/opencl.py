"""OpenCL devices. An op runs where its arrays are, so most programs need only `opsmith.to_device`."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

from . import _native, _route
from ._device import named_queue
from .cuda import is_strict, set_strict
from .errors import UnavailableError

__all__ = ["DeviceInfo", "devices", "is_strict", "route", "set_strict", "synchronize"]


def __dir__() -> list[str]:
    return __all__


class DeviceInfo(NamedTuple):
    """One of the `devices`.

    Attributes
    ----------
    device : such as "opencl:0", for `opsmith.to_device`
    name : its driver's name for it
    is_gpu : bool
    has_f64 : whether it computes in float64 and complex128; if not, it refuses them
    has_cpu_bits : whether it gives the CPU's bits in float32, as every device does in float64
    """

    device: str
    name: str
    is_gpu: bool
    has_f64: bool
    has_cpu_bits: bool


def devices() -> list[DeviceInfo]:
    """Lists the devices of every driver. If there are none, the error of `opsmith.to_device` says why.

    Returns
    -------
    device, name, is_gpu, has_f64, has_cpu_bits : a `DeviceInfo` for each, in a list with GPUs first

    Examples
    --------
    >>> device = next((info.device for info in opsmith.opencl.devices() if info.is_gpu), "cpu")
    """
    try:
        found = _native.Stream.opencl_devices()
    except UnavailableError:
        return []
    return [DeviceInfo(f"opencl:{ordinal}", *info) for ordinal, info in enumerate(found)]


def synchronize(device: str = "opencl") -> None:
    """Waits for all of opsmith's work on a device.

    Parameters
    ----------
    device : "opencl:N", or "opencl" for "opencl:0"; "cpu" does nothing

    Examples
    --------
    >>> steps = opsmith.arange(10**6, device="opencl" if opsmith.opencl.devices() else "cpu")
    >>> opsmith.opencl.synchronize(steps.device)
    """
    if queue := named_queue("synchronize", device):
        queue.synchronize()


def route(op: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Literal["direct", "through_host"]:
    """How `op(*args, **kwargs)` would run if its arrays were on a device. It needs none, and runs nothing.

    Parameters
    ----------
    op : function of `opsmith.raw_ops`, or of your own bound module
    *args, **kwargs : its arguments

    Returns
    -------
    route : "direct" if there is an OpenCL kernel for the call, and otherwise "through_host"

    Examples
    --------
    >>> opsmith.opencl.route(opsmith.raw_ops.Cholesky, np.eye(100))
    'through_host'
    """
    return _route.route("opencl", op, args, kwargs)
