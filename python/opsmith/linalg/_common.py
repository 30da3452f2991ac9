"""Checks and conversions that the functions share."""

import functools
from typing import Any

import numpy as np

from .._blame import raise_if_exhausted
from .._detour import through_host
from .._device import DeviceView
from .._dtypes import DType
from .._foreign import Array, Restore, adopt, as_is
from .._matrix_call import Precision
from ..errors import InvalidArgumentError, InvalidArgumentLinAlgError
from . import _on_device


def matrices(function: str, a: Any, square: bool, name: str = "a") -> tuple[Array, DType, Restore]:
    (a,), restore = adopt(function, {name: a})
    check_matrices(function, a, square, name)
    return a, promoted(function, **{name: a.dtype}), restore


def check_matrices(function: str, a: Array, square: bool, name: str = "a") -> None:
    if a.ndim < 2 or (square and a.shape[-1] != a.shape[-2]):
        wanted = "[.., n, n]" if square else "[.., m, n]"
        raise InvalidArgumentLinAlgError(f"{function}: `{name}` must have shape {wanted}, but has {a.shape}")


def check_dtype(function: str, name: str, dtype: DType, floats: str = "efdFD") -> None:
    if dtype.char not in floats and dtype.kind not in "biu":
        raise TypeError(f"{function}: `{name}` has dtype {dtype}, which is unsupported in linalg")


@functools.lru_cache
def promoted(function: str, **dtypes: DType) -> DType:
    """The dtype of the results of `numpy.linalg`, which takes integers as doubles and refuses halves."""
    for name, dtype in dtypes.items():
        check_dtype(function, name, dtype, "fdFD")
    return np.result_type(*(dtype.char if dtype.kind in "fc" else "d" for dtype in dtypes.values()))


def right_hand_sides(function: str, b: Array, rows: int, subject: str, error: type[Exception]) -> Array:
    """`b` as matrices."""
    if b.ndim == 0 or b.shape[-min(b.ndim, 2)] != rows:
        wanted = f"({rows},) or [.., {rows}, k] to fit {subject}"
        raise error(f"{function}: `b` must have shape {wanted}, but has {b.shape}")
    return b[:, None] if b.ndim == 1 else b


def joint_batch(function: str, **batches: tuple[int, ...]) -> tuple[int, ...]:
    try:
        return np.broadcast_shapes(*batches.values())
    except ValueError as error:
        raise_if_exhausted(function, error)
        *others, last = (f"`{name}`" for name in batches)
        names, shapes = f"{', '.join(others)} and {last}", ", ".join(map(str, batches.values()))
        raise InvalidArgumentError(f"{function}: {names} do not broadcast: their batches are {shapes}") from None


def with_status(result: Any, status: list[Array], restore: Restore) -> Any:
    return (result, restore(status[0])) if status else result


def real_part(x: Array) -> Array:
    return x.real.copy() if x.dtype.kind == "c" else x


def conjugate(x: Array) -> Array:
    if x.dtype.kind != "c":
        return x
    return _on_device.conjugate(x) if type(x) is DeviceView else x.conj()


def mirrored(function: str, a: Array) -> Array:
    """The Hermitian matrices that lower triangles stand for."""
    if a.size == 0:
        return a
    (a,), back = through_host(function, "`hermitian=True`", [a], as_is)
    rows, columns = np.indices(a.shape[-2:], sparse=True)
    return back(np.where(rows > columns, a, np.where(rows < columns, conjugate(a).swapaxes(-1, -2), a.real)))


def already_double(precision: Precision) -> Precision:
    """For an op that computes in double precision whatever its dtype, and so needs no wider copy."""
    return "input" if precision == "double" else precision
