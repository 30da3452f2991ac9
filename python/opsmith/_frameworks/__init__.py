"""Makes each op one of PyTorch's and of JAX's, from its signature alone. Neither is imported until it is met.

| Module | Holds |
|---|---|
| `call` | A call of an op, and the calls that are its derivatives |
| `shapes`, `mapping` | Its results' shapes; how to run it under `vmap` |
| `jax`, `xla` | JAX's primitive; its foreign call |
| `pytorch`, `dynamo` | PyTorch's tensors; the way into a compiled graph |
| `torch_ops`, `torch_schema`, `torch_autograd` | Its ops; their arguments; their derivatives |
"""

import functools
import importlib
import sys
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from .._device import DeviceView
from .._foreign import Array, Restore, as_is, in_memory, is_lazy
from .._traced import Framework, Traced, first_traced
from ..errors import InvalidArgumentError


@functools.cache
def _pytorch() -> Framework:
    framework: Framework = importlib.import_module(".pytorch", __package__).PyTorch()
    return framework


@functools.cache
def _jax() -> Framework:
    framework: Framework = importlib.import_module(".jax", __package__).Jax()
    return framework


def framework_of(value: object) -> Framework | None:
    if (torch := sys.modules.get("torch")) and isinstance(value, torch.Tensor):
        return _pytorch()
    return _jax() if (jax := sys.modules.get("jax")) and isinstance(value, jax.Array) else None


def is_compiled(values: tuple[Any, ...]) -> bool:
    """Whether `torch.compile` is reading a call with tensors. The caller must then hand it to `in_graph`."""
    if "torch" not in sys.modules or not sys.modules["torch"].compiler.is_dynamo_compiling():
        return False
    from .dynamo import has_tensor

    return has_tensor(values)


def in_graph(function: Callable[..., Any], arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
    """Makes one node of a call of whatever has the function's name in its module."""
    from .dynamo import call

    return call(function.__module__, function.__name__, arguments, options)


def follower(values: Any, has_gradient: bool) -> Framework | None:
    """The framework that has to see a call with these arguments."""
    for value in values:
        if type(value) is not np.ndarray:
            if type(value) is Traced:
                return value.framework
            if (framework := framework_of(value)) and framework.follows(value, has_gradient):
                return framework
    return None


def adopt(
    op: str, arguments: Mapping[str, Any], has_gradient: bool = True, autocast: str | None = "widen"
) -> tuple[list[Array], Restore]:
    """As `in_memory`, unless a framework follows an argument. Then each is a `Traced`."""
    if framework := follower(arguments.values(), has_gradient):
        return all_traced(framework, op, arguments, autocast if has_gradient else None)
    return in_memory(op, arguments, has_gradient)


def all_traced(
    framework: Framework, op: str, arguments: Mapping[str, Any], autocast: str | None
) -> tuple[list[Array], Restore]:
    arrays = [traced(framework, op, name, value, autocast) for name, value in arguments.items()]
    first = first_traced(arrays)
    assert first is not None, "one argument is the framework's"
    is_inner = first_traced(arguments.values()) is not None
    return list(map(first.beside, arrays)), as_is if is_inner else untraced


def traced(framework: Framework, op: str, name: str, value: Any, autocast: str | None) -> Any:
    """A `Traced` if it is the framework's, and otherwise a NumPy array."""
    if type(value) is Traced:
        return value
    if framework_of(value) is framework:
        return framework.traced(op, name, value, autocast)
    (array,), _ = in_memory(op, {name: value})
    if is_lazy(array) or type(array) is DeviceView or array.dtype.kind not in "biufcV":
        kind = f"has dtype {array.dtype}" if type(array) is np.ndarray else f"is a {type(value).__name__}"
        raise InvalidArgumentError(f"{op}: `{name}` {kind}, which cannot join the traced arrays of this call")
    return array


def untraced(result: Array) -> Array:
    return result.tensor if type(result) is Traced else result
