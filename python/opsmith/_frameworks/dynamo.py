"""The way into a graph of `torch.compile`, whose front end reads Python code and could not follow ours.

A whole function becomes one node. The back end then runs that on fake tensors, and so meets `torch.ops.opsmith`.
"""

import sys
from typing import Any

import numpy as np
import torch

_SYMBOLIC = {torch.SymBool: bool, torch.SymInt: int, torch.SymFloat: float}


def has_tensor(values: Any) -> bool:
    return any(has_tensor(x) if isinstance(x, (list, tuple)) else isinstance(x, torch.Tensor) for x in values)


def call(module: str, name: str, arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
    return _in_graph(module, name, *map(_storable, arguments), **{key: _storable(x) for key, x in options.items()})


def _storable(value: Any) -> Any:
    """A graph holds NumPy's dtypes only by name."""
    return _name_of(value) if isinstance(value, (np.dtype, type)) else value


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def _name_of(dtype: Any) -> str:
    return str(np.dtype(dtype))


@torch.compiler.allow_in_graph  # type: ignore[untyped-decorator]
def _in_graph(module: str, name: str, /, *arguments: Any, **options: Any) -> Any:
    function = getattr(sys.modules[module], name)
    return function(*map(_concrete, arguments), **{key: _concrete(x) for key, x in options.items()})


def _concrete(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return (list if isinstance(value, list) else tuple)(map(_concrete, value))
    return _SYMBOLIC[type(value)](value) if type(value) in _SYMBOLIC else value
