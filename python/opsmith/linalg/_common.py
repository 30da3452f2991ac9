"""Checks and conversions that the functions share."""

from typing import Any

import numpy as np

from .._cuda import arithmetic
from .._cuda.detour import through_host
from .._cuda.view import DeviceView
from .._dtypes import DType
from .._foreign import Array, Restore, adopt, as_is
from .._matrix_call import Precision, promoted
from ..errors import InvalidArgumentError, InvalidArgumentLinAlgError


def matrices(function: str, a: Any, square: bool) -> tuple[Array, DType, Restore]:
    (a,), restore = adopt(function, {"a": a})
    check_matrices(function, a, square)
    return a, promoted(function, a.dtype), restore


def check_matrices(function: str, a: Array, square: bool, name: str = "a") -> None:
    if a.ndim < 2 or (square and a.shape[-1] != a.shape[-2]):
        wanted = "[.., n, n]" if square else "[.., m, n]"
        raise InvalidArgumentLinAlgError(f"{function}: `{name}` must have shape {wanted}, but has {a.shape}")


def check_choice(function: str, name: str, value: object, choices: tuple[object, ...]) -> None:
    if value not in choices:
        raise InvalidArgumentError(f"{function}: `{name}` must be one of {choices}, but is {value!r}")


def with_status(result: Any, status: list[Array], restore: Restore) -> Any:
    return (result, restore(status[0])) if status else result


def real_part(x: Array) -> Array:
    return x.real.copy() if x.dtype.kind == "c" else x


def conjugate(x: Array) -> Array:
    if x.dtype.kind != "c":
        return x
    return arithmetic.conjugate(x) if type(x) is DeviceView else x.conj()


def mirrored(function: str, a: Array) -> Array:
    """The Hermitian matrices that lower triangles stand for."""
    (a,), back = through_host(function, "`hermitian=True`", [a], as_is)
    rows, columns = np.indices(a.shape[-2:], sparse=True)
    return back(np.where(rows > columns, a, np.where(rows < columns, conjugate(a).swapaxes(-1, -2), a.real)))


def already_double(precision: Precision) -> Precision:
    """For an op that computes in double precision whatever its dtype, and so needs no wider copy."""
    return "input" if precision == "double" else precision
