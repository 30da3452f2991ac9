"""NVIDIA GPUs. An op runs where its arrays are, so most programs need only `opsmith.to_device`."""

from collections.abc import Callable
from typing import Any, Literal

from . import _detour, _native, _route
from ._device import named_queue
from .errors import UnavailableError

__all__ = ["device_count", "is_strict", "route", "set_strict", "synchronize"]


def __dir__() -> list[str]:
    return __all__


def device_count() -> int:
    """Counts the GPUs that can be used. If there are none, the error of `opsmith.to_device` says why.

    Returns
    -------
    count : int

    Examples
    --------
    >>> device = "cuda" if opsmith.cuda.device_count() else "cpu"
    """
    try:
        return int(_native.Stream.cuda_device_count())
    except UnavailableError:
        return 0


def synchronize(device: str = "cuda") -> None:
    """Waits for all work on a GPU, other libraries' too.

    Parameters
    ----------
    device : "cuda:N", or "cuda" for "cuda:0"; "cpu" does nothing

    Examples
    --------
    >>> steps = opsmith.arange(10**6, device="cuda")
    >>> opsmith.cuda.synchronize(steps.device)
    """
    if queue := named_queue("synchronize", device):
        queue.synchronize()


def set_strict(strict: bool) -> None:
    """Says what a call on a device does if it has no kernel there. It holds for all threads, and for OpenCL too.

    Parameters
    ----------
    strict : bool
        If true, the call raises `UnimplementedError`. If false, it copies to the host, computes and copies back.

    Examples
    --------
    >>> opsmith.cuda.set_strict(True)
    >>> opsmith.cuda.is_strict()
    True
    """
    _detour.is_strict = bool(strict)


def is_strict() -> bool:
    """Whether a call on a GPU that has no kernel there raises, rather than compute on the host.

    Returns
    -------
    strict : bool, as `set_strict` last set it, and false at first

    Examples
    --------
    >>> opsmith.cuda.is_strict()
    False
    """
    return _detour.is_strict


def route(op: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Literal["direct", "through_host"]:
    """How `op(*args, **kwargs)` would run if its arrays were on a GPU. It needs none, and runs nothing.

    Parameters
    ----------
    op : function of `opsmith.raw_ops`, or of your own bound module
    *args, **kwargs : its arguments

    Returns
    -------
    route : "direct" if there is a CUDA kernel for the call, and otherwise "through_host"

    Examples
    --------
    >>> opsmith.cuda.route(opsmith.raw_ops.Cholesky, np.eye(3))
    'direct'
    """
    return _route.route("cuda", op, args, kwargs)
