"""Converts the arguments that the native call cannot read as they are, or says why it cannot."""

from typing import Any

import numpy as np

from . import _dtypes
from ._cuda.queue import Queue
from ._cuda.view import DeviceView
from ._dtypes import DType
from ._foreign import Array, check_rank, is_untyped
from ._signature import Attribute, Operand, Signature
from .errors import InvalidArgumentError

_KINDS = {bool: "a bool", int: "a 64-bit integer", float: "a number", str: "a string"}


def typed_inputs(signature: Signature, inputs: tuple[Any, ...]) -> tuple[Array, ...]:
    """Arrays of dtypes that have kernels. Only host arguments are computed, or read back from a GPU."""
    pairs = list(zip(signature.inputs, inputs, strict=True))
    arrays = []
    for operand, value in pairs:
        if is_untyped(value):
            peers = [x for other, x in pairs if operand.type_name and other.type_name == operand.type_name]
            value = _from_python(signature, operand, value, peers, inputs[0])
        elif operand.is_host:
            value = value.numpy() if type(value) is DeviceView else np.asarray(value)
        _check(signature, operand, value)
        arrays.append(value)
    return tuple(arrays)


def _from_python(signature: Signature, operand: Operand, value: Any, peers: list[Any], first: Any) -> Array:
    if type(value) is int and not -(2**63) <= value < 2**63 and "f64" not in operand.dtypes:
        raise InvalidArgumentError(f"{signature.name}: `{operand.name}` must fit int64, but is {value}")
    natural = np.asarray(value)
    typed = [peer.dtype for peer in peers if not is_untyped(peer)]
    if typed:
        dtype = typed[0]
    elif operand.type_name is None and "f32" in operand.dtypes and not is_untyped(first):
        dtype = np.empty(0, first.dtype).real.dtype
    else:
        dtype = np.result_type(natural, *map(np.asarray, peers))
        if dtype.kind in "biu" and all(map(_dtypes.is_inexact, operand.dtypes)):
            dtype = np.dtype(np.float64)
        elif natural.size == 0 and not any(map(_dtypes.is_inexact, operand.dtypes)):
            dtype = np.dtype(np.int64)
    if natural.dtype.kind not in "biufc" or natural.dtype == dtype or _dtypes.name_of(dtype) is None:
        return natural
    if natural.dtype.kind != "c" or dtype.kind == "c":
        with np.errstate(invalid="ignore"):
            converted = natural.astype(dtype)
        if _dtypes.is_inexact(_dtypes.name_of(dtype)) or np.array_equal(converted, natural):
            return converted
    raise InvalidArgumentError(f"{signature.name}: `{operand.name}` must fit the dtype {dtype}, but is {natural}")


def _check(signature: Signature, operand: Operand, array: Array) -> None:
    if _dtypes.name_of(array.dtype) is None:
        subject, kernels = f"{signature.name}: `{operand.name}`", _dtypes.listed(operand.dtypes)
        raise InvalidArgumentError(f"{subject} cannot have dtype {array.dtype}; there are kernels for {kernels}")
    check_rank(signature.name, f"`{operand.name}`", array)


def readable(signature: Signature, inputs: tuple[Any, ...]) -> tuple[Array, ...]:
    """Copies the inputs that Rust cannot address by whole, native elements."""
    return tuple(map(_readable, typed_inputs(signature, inputs)))


def _readable(array: Array) -> Array:
    array = np.asarray(array)
    if array.dtype == np.bool_:
        return array.view(np.uint8) != 0 if array.view(np.uint8).max(initial=0) > 1 else array
    by_elements = all(stride % array.itemsize == 0 for stride in array.strides)
    if by_elements and array.flags.aligned and array.dtype.isnative:
        return array
    return np.array(array, array.dtype.newbyteorder("="), order="C")


def for_queue(signature: Signature, inputs: tuple[Any, ...], queue: Queue) -> tuple[Array, ...]:
    """The tensors on a GPU, and the host arguments on the host."""
    pairs = zip(signature.inputs, typed_inputs(signature, inputs), strict=True)
    return tuple(
        _readable(array) if operand.is_host else on_queue(signature.name, f"`{operand.name}`", queue, array)
        for operand, array in pairs
    )


def on_queue(op: str, subject: str, queue: Queue, array: Array) -> DeviceView:
    """Uploads an array if it is on the host."""
    if type(array) is DeviceView:
        return array
    if _dtypes.name_of(array.dtype) is None:
        raise InvalidArgumentError(f"{op}: {subject} cannot have dtype {array.dtype} on a GPU")
    check_rank(op, subject, array)
    return queue.upload(_readable(array))


def placeholders(signature: Signature, inputs: tuple[Any, ...]) -> tuple[Array, ...]:
    """Stands a broadcast zero in for each array, so that inference reads and allocates nothing."""
    return tuple(
        _readable(x) if operand.is_host else np.broadcast_to(np.zeros((), x.dtype.newbyteorder("=")), x.shape)
        for operand, x in zip(signature.inputs, typed_inputs(signature, inputs), strict=True)
    )


def attrs(signature: Signature, values: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(_attr(signature.name, attr, value) for attr, value in zip(signature.attrs, values, strict=True))


def _attr(op: str, attr: Attribute, value: Any) -> Any:
    if value is None and not attr.is_required:
        return attr.example
    if attr.dtypes:
        dtype = _as_dtype(value)
        if dtype is not None and _dtypes.name_of(dtype) in attr.dtypes:
            return dtype.newbyteorder("=")
        wanted = f"one of {_dtypes.listed(attr.dtypes)}"
    else:
        plain = value.item() if getattr(value, "shape", None) == () and hasattr(value, "item") else value
        if isinstance(plain, float | str) or (isinstance(plain, int) and -(2**63) <= plain < 2**63):
            return plain
        wanted = _KINDS[type(attr.example)]
    raise InvalidArgumentError(f"{op}: `{attr.name}` must be {wanted}, but is {value!r}")


def _as_dtype(value: Any) -> DType | None:
    """Reads the dtypes of TensorFlow and PyTorch too."""
    if type(value).__module__ == "torch":
        value = str(value).removeprefix("torch.")
    try:
        dtype: DType = np.dtype(getattr(value, "as_numpy_dtype", value))
    except (TypeError, ValueError):
        return None
    return dtype
