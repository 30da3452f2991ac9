"""Finds how a call would run on a kind of device, without one."""

import inspect
from collections.abc import Callable
from typing import Any, Literal

from . import _convert
from ._operator import Operator
from ._signature import Values, identifier

Route = Literal["direct", "through_host"]


def route(kind: str, op: Callable[..., Any], args: Values, kwargs: dict[str, Any]) -> Route:
    operator = getattr(op, "_operator", None)
    if not isinstance(operator, Operator):
        raise TypeError(f"route: `op` must be a raw op, but is {op!r}")
    signature, given = operator.signature, inspect.signature(op).bind(*args, **kwargs)
    given.apply_defaults()
    adopted, _ = operator.in_memory(
        tuple(given.arguments[identifier(operand.name)] for operand in signature.inputs)
    )
    inputs = _convert.placeholders(signature, adopted)
    attrs = _convert.attrs(signature, tuple(given.arguments[identifier(attr.name)] for attr in signature.attrs))
    return "direct" if operator.native.is_direct(kind, inputs, attrs) else "through_host"
