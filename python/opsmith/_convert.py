"""Converts the arguments that the native call cannot read as they are, or says why it cannot."""

from collections.abc import Sequence
from typing import Any, cast

import numpy as np

from . import _dtypes
from ._blame import left_to_numpy, shown
from ._device import DeviceView, Queue
from ._dtypes import DType
from ._foreign import Array, check_rank, is_untyped, on_host
from ._signature import Attribute, Operand, Signature
from ._traced import Traced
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
        elif operand.is_host and type(value) is not Traced:
            value = value.numpy() if type(value) is DeviceView else np.asarray(value)
        _check(signature, operand, value)
        arrays.append(value)
    return tuple(arrays)


def _from_python(signature: Signature, operand: Operand, value: Any, peers: list[Any], first: Any) -> Array:
    subject = f"{signature.name}: `{operand.name}`"
    if type(value) is int and not -(2**63) <= value < 2**63 and "f64" not in operand.dtypes:
        raise InvalidArgumentError(f"{subject} must fit int64, but is {shown(value)}")
    natural = np.asarray(value)
    if natural.dtype.kind not in "biufc":
        return natural
    dtype = _wanted_dtype(operand, natural, peers, first)
    if natural.dtype == dtype or _dtypes.name_of(dtype) is None:
        return natural
    if natural.dtype.kind != "c" or dtype.kind == "c":
        with np.errstate(all="ignore"):
            converted = natural.astype(dtype)
        # A float may round, but not overflow.
        may_round = _dtypes.is_inexact(_dtypes.name_of(dtype))
        if np.all(np.isfinite(converted) == np.isfinite(natural) if may_round else converted == natural):
            return converted
    raise InvalidArgumentError(f"{subject} must fit the dtype {dtype}, but is {natural}")


def _wanted_dtype(operand: Operand, natural: Array, peers: list[Any], first: Any) -> DType:
    """For Python numbers. `peers` must have the same dtype, and `first` is the op's first input."""
    if typed := [peer.dtype for peer in peers if not is_untyped(peer)]:
        return cast(DType, typed[0])
    if operand.type_name is None and "f32" in operand.dtypes and not is_untyped(first):
        return np.empty(0, first.dtype).real.dtype
    dtype = np.result_type(natural, *(peer for peer in map(np.asarray, peers) if peer.dtype.kind in "biufc"))
    if dtype.kind in "biu" and all(map(_dtypes.is_inexact, operand.dtypes)):
        return np.dtype(np.float64)
    if natural.size == 0 and not any(map(_dtypes.is_inexact, operand.dtypes)):
        return np.dtype(np.int64)
    return dtype


def _check(signature: Signature, operand: Operand, array: Array) -> None:
    if _dtypes.name_of(array.dtype) is None:
        subject, kernels = f"{signature.name}: `{operand.name}`", _dtypes.listed(operand.dtypes)
        raise InvalidArgumentError(f"{subject} cannot have dtype {array.dtype}; there are kernels for {kernels}")
    check_rank(signature.name, f"`{operand.name}`", array)


def readable(signature: Signature, inputs: tuple[Any, ...]) -> tuple[Array, ...]:
    """Copies the inputs that Rust cannot address by whole, native elements."""
    return tuple(_readable(signature.name, array) for array in typed_inputs(signature, inputs))


def _readable(op: str, array: Array) -> Array:
    array = np.asarray(array)
    is_bool = array.dtype == np.bool_
    by_elements = all(stride % array.itemsize == 0 for stride in array.strides)
    if holds_only_bools(array) if is_bool else by_elements and array.flags.aligned and array.dtype.isnative:
        return array
    stored = _without_broadcasting(array)
    with left_to_numpy(op):
        copy = stored.view(np.uint8) != 0 if is_bool else stored.astype(stored.dtype.newbyteorder("="), order="C")
    return np.broadcast_to(copy, array.shape)


def holds_only_bools(array: Array) -> bool:
    """NumPy reads any byte other than 0 as true, but Rust allows only 1."""
    return bool(_without_broadcasting(array).view(np.uint8).max(initial=0) <= 1)


def _without_broadcasting(array: Array) -> Array:
    return array[(*(slice(None if stride else 1) for stride in array.strides), ...)]


def for_queue(signature: Signature, inputs: tuple[Any, ...], queue: Queue) -> tuple[Array, ...]:
    """The tensors on a GPU, and the host arguments on the host."""
    pairs = zip(signature.inputs, typed_inputs(signature, inputs), strict=True)
    return tuple(
        _readable(signature.name, array)
        if operand.is_host
        else on_queue(signature.name, f"`{operand.name}`", queue, array)
        for operand, array in pairs
    )


def on_queue(op: str, subject: str, queue: Queue, array: Array) -> DeviceView:
    """Uploads an array if it is on the host."""
    if type(array) is DeviceView:
        return array
    if _dtypes.name_of(array.dtype) is None:
        raise InvalidArgumentError(f"{op}: {subject} cannot have dtype {array.dtype} on a GPU")
    check_rank(op, subject, array)
    return queue.upload(_readable(op, array))


def placeholders(signature: Signature, inputs: tuple[Any, ...]) -> tuple[Array, ...]:
    """Stands a broadcast zero in for each array, so that inference reads and allocates nothing."""
    return tuple(
        _readable(signature.name, x) if operand.is_host else placeholder(x.dtype, x.shape)
        for operand, x in zip(signature.inputs, typed_inputs(signature, inputs), strict=True)
    )


def placeholder(dtype: DType, shape: Sequence[int]) -> Array:
    return np.broadcast_to(np.zeros((), dtype.newbyteorder("=")), shape)


def attrs(signature: Signature, values: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(_attr(signature.name, attr, value) for attr, value in zip(signature.attrs, values, strict=True))


def _attr(op: str, attr: Attribute, value: Any) -> Any:
    if type(value) is bool and not attr.dtypes:
        return value
    if value is None and not attr.is_required:
        return attr.example
    if attr.dtypes:
        dtype = _dtypes.parse(value)
        if dtype is not None and _dtypes.name_of(dtype) in attr.dtypes:
            return dtype.newbyteorder("=")
        wanted = f"one of {_dtypes.listed(attr.dtypes)}"
    else:
        is_array = getattr(value, "shape", None) == () and hasattr(value, "item")
        plain = on_host(op, attr.name, value).item() if is_array else value
        if _is_native_attr(plain):
            return plain
        wanted = _KINDS[type(attr.example)]
    raise InvalidArgumentError(f"{op}: `{attr.name}` must be {wanted}, but is {shown(value)}")


def _is_native_attr(value: object) -> bool:
    if isinstance(value, str):
        # UTF-8 has no lone surrogates.
        return not any("\ud800" <= letter <= "\udfff" for letter in value)
    return isinstance(value, float) or (isinstance(value, int) and -(2**63) <= value < 2**63)
