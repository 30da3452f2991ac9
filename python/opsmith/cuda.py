"""NVIDIA GPUs. An op runs where its arrays are, so most programs need only `opsmith.to_device`."""

import inspect
from collections.abc import Callable
from typing import Any, Literal

from . import _convert, _detour, _native
from ._cuda.queue import named_queue
from ._operator import Operator
from ._signature import identifier
from .errors import UnavailableError

__all__ = ["device_count", "is_strict", "route", "set_strict", "synchronize"]


def __dir__() -> list[str]:
    return __all__


def device_count() -> int:
    """The number of GPUs. If it is 0, `opsmith.to_device` says why."""
    try:
        return int(_native.Stream.device_count())
    except UnavailableError:
        return 0


def synchronize(device: str = "cuda") -> None:
    """Waits for all work on a GPU, other libraries' too."""
    if queue := named_queue("synchronize", device):
        queue.synchronize()


def set_strict(strict: bool) -> None:
    """If `strict`, a call on a GPU that would go through the host raises `UnimplementedError`, on any thread."""
    _detour.is_strict = bool(strict)


def is_strict() -> bool:
    """What `set_strict` last set. It starts as false."""
    return _detour.is_strict


def route(op: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Literal["direct", "through_host"]:
    """How `op(*args, **kwargs)` would run if its arrays were on a GPU. It needs none, and runs nothing.

    `op` is a function of `opsmith.raw_ops`, or of your own bound module.
    """
    operator = getattr(op, "_operator", None)
    if not isinstance(operator, Operator):
        raise TypeError(f"route: `op` must be a raw op, but is {op!r}")
    signature, given = operator.signature, inspect.signature(op).bind(*args, **kwargs)
    given.apply_defaults()
    adopted, _ = operator.adopt(tuple(given.arguments[identifier(operand.name)] for operand in signature.inputs))
    inputs = _convert.placeholders(signature, adopted)
    attrs = _convert.attrs(signature, tuple(given.arguments[identifier(attr.name)] for attr in signature.attrs))
    return "direct" if operator.native.is_direct(inputs, attrs) else "through_host"
