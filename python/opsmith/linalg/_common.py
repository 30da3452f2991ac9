"""Checks and conversions that the functions share."""

import functools
from typing import Any, TypeVar, cast

import numpy as np

from .._detour import through_host
from .._device import DeviceView
from .._dtypes import DType
from .._foreign import Array, Restore, as_is, broadcast_shapes, is_lazy
from .._frameworks import adopt
from .._matrix_call import Precision
from .._traced import Traced
from ..errors import InvalidArgumentError, InvalidArgumentLinAlgError
from . import _on_device

R = TypeVar("R")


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


def at_least_single(function: str, **arrays: Array) -> DType:
    """The dtype in which SciPy calls LAPACK."""
    for name, array in arrays.items():
        check_dtype(function, name, array.dtype)
    return np.result_type(*(array.dtype for array in arrays.values()), np.float32)


def finite(x: Array, function: str, argument: str) -> Array:
    """SciPy's `check_finite`. As in JAX, it does nothing in a trace that has no values."""
    if is_lazy(x):
        return x.map_blocks(finite, function, argument, meta=x._meta)
    if type(x) is Traced:
        unfit: Array = ~np.isfinite(x)
        if x.framework.has_any(unfit.tensor):
            raise InvalidArgumentError(f"{function}: `{argument}` must be finite, but has NaN or infinity")
        return x
    seen = np.array(_on_device.extremes(x)) if type(x) is DeviceView else x
    if not np.isfinite(seen).all():
        raise InvalidArgumentError(
            f"{function}: `{argument}` must be finite, but has {seen[~np.isfinite(seen)][0]}"
        )
    return x


def right_hand_sides(function: str, b: Array, rows: int, subject: str, error: type[Exception]) -> Array:
    """`b` as matrices."""
    if b.ndim == 0 or b.shape[-min(b.ndim, 2)] != rows:
        wanted = f"({rows},) or [.., {rows}, k] to fit {subject}"
        raise error(f"{function}: `b` must have shape {wanted}, but has {b.shape}")
    return b[:, None] if b.ndim == 1 else b


def joint_batch(function: str, **batches: tuple[int, ...]) -> tuple[int, ...]:
    if (batch := broadcast_shapes(*batches.values())) is None:
        *others, last = (f"`{name}`" for name in batches)
        names, shapes = f"{', '.join(others)} and {last}", ", ".join(map(str, batches.values()))
        raise InvalidArgumentError(f"{function}: {names} do not broadcast: their batches are {shapes}")
    return batch


def may_hold(condition: Array) -> bool:
    """Whether it is true for some element, or has no values yet."""
    if type(condition) is Traced:
        return condition.framework.has_any(condition.tensor) is not False
    return is_lazy(condition) or bool(condition.any())


def with_status(result: R, status: list[Array], restore: Restore) -> R:
    """A function's annotation is that of its plain result. The stubs add the form with a status."""
    return cast(R, (result, restore(status[0]))) if status else result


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
    adjoint = conjugate(a).swapaxes(-1, -2)
    whole: Array = np.where(rows > columns, a, np.where(rows < columns, adjoint, a.real))
    if type(a) is not Traced:
        return back(whole)
    # Its gradient is Hermitian, as that of an op which reads one triangle is.
    mean = a / 2 + adjoint / 2
    return whole.detached() + np.where(np.isfinite(mean), mean - mean.detached(), 0)


def working_dtype(dtype: DType, precision: Precision) -> DType:
    return np.result_type(dtype, np.float64) if precision == "double" else dtype


def already_double(precision: Precision) -> Precision:
    """For an op that computes in double precision whatever its dtype, and so needs no wider copy."""
    return "input" if precision == "double" else precision
