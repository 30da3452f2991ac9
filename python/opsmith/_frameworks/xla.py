"""Writes a call as one of XLA's foreign functions. The binding's `xla` module reads it."""

import functools
import importlib
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from .. import _detour, _threads
from .._dtypes import name_of
from .._operator import Operator
from .call import Call
from .shapes import Abstract

_WORD = 8


@functools.cache
def _target(op: Operator, platform: str) -> str:
    name = f"{op.module}.{op.path}"
    _threads.keep_informed(importlib.import_module(op.module)._limit_threads)
    jax.ffi.register_ffi_target(name, op.native.offer(name), platform)
    return name


def foreign_call(platform: str, call: Call, inputs: Sequence[Any], results: Sequence[Abstract]) -> list[Any]:
    """An input is one of JAX's arrays, or a NumPy array for a host argument that is known."""
    signature, target = call.op.signature, _target(call.op, platform)
    attributes: dict[str, Any] = {"op": target} | ({} if platform == "cpu" else {"is_strict": _detour.is_strict})
    for attr, value in zip(signature.attrs, call.attrs, strict=True):
        typed = {int: np.int64, float: np.float64}.get(type(value), lambda same: same)
        attributes[f"attr.{attr.name}"] = name_of(value) if attr.dtypes else typed(value)
    for operand, x in zip(signature.inputs, inputs, strict=True):
        if type(x) is np.ndarray:
            attributes[f"dtype.{operand.name}"] = name_of(x.dtype)
            attributes[f"bytes.{operand.name}"] = np.frombuffer(x.tobytes().ljust(2 * _WORD, b"\0"), np.uint64)
    shapes = [jax.ShapeDtypeStruct(shape, dtype) for dtype, shape in results]
    return list(jax.ffi.ffi_call(target, shapes)(*(x for x in inputs if type(x) is not np.ndarray), **attributes))
