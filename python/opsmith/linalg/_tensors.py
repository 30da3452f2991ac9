"""The rest of `numpy.linalg`: powers, products and rearrangements."""

import functools
import math
from typing import Any

import numpy as np

from .._face import as_dtype
from .._foreign import Array, as_index, is_lazy
from .._matmul import matmul
from ..errors import InvalidArgumentError, InvalidArgumentLinAlgError
from ._common import check_matrices
from ._extended import extends_numpy
from ._solvers import inv, solve


@extends_numpy(1, has_kernel=True)
def matrix_power(a: Any, n: int) -> Array:
    """A whole power of each square matrix, by repeated squaring on opsmith's kernels."""
    check_matrices("matrix_power", a, square=True)
    if (n := as_index("matrix_power", "n", n)) == 0:
        return np.where(np.eye(a.shape[-1], dtype=bool), np.ones((), a.dtype), np.zeros_like(a))
    square, power = inv(a, precision="double") if n < 0 else a, None
    for place in range(abs(n).bit_length()):
        square = matmul(square, square) if place else square
        if abs(n) >> place & 1:
            power = square if power is None else matmul(power, square)
    return power


@extends_numpy(None)
def multi_dot(arrays: Any, *, out: Any = None) -> Array:
    """The product of several matrices."""
    if len(arrays) < 2 or out is not None:
        raise InvalidArgumentError("multi_dot: it needs two arrays or more, and with these no `out`")
    if any(map(is_lazy, arrays)):
        return functools.reduce(np.matmul, arrays)
    return np.linalg.multi_dot(_alike(*arrays))


@extends_numpy(2)
def cross(x1: Any, x2: Any, /, *, axis: int = -1) -> Array:
    """The cross product of vectors of length 3."""
    a, b = np.moveaxis(x1, axis, -1), np.moveaxis(x2, axis, -1)
    if a.shape[-1] != 3 or b.shape[-1] != 3:
        raise InvalidArgumentError(
            f"cross: the vectors must have length 3, but have {a.shape[-1]} and {b.shape[-1]}"
        )
    return np.stack([a[..., i] * b[..., j] - a[..., j] * b[..., i] for i, j in ((1, 2), (2, 0), (0, 1))], axis)


@extends_numpy(2)
def outer(x1: Any, x2: Any, /) -> Array:
    """The outer product of two vectors."""
    if x1.ndim != 1 or x2.ndim != 1:
        raise InvalidArgumentError(
            f"outer: each argument must have one axis, but they have {x1.ndim} and {x2.ndim}"
        )
    return x1[:, None] * x2[None, :]


@extends_numpy(2)
def vecdot(x1: Any, x2: Any, /, *, axis: int = -1) -> Array:
    """The dot product along an axis, with the first argument conjugated."""
    a, b = np.moveaxis(x1, axis, -1), np.moveaxis(x2, axis, -1)
    if a.shape[-1] != b.shape[-1]:
        raise InvalidArgumentError(f"vecdot: the vectors have the lengths {a.shape[-1]} and {b.shape[-1]}")
    return ((a.conj() if a.dtype.kind == "c" else a) * b).sum(-1)


@extends_numpy(2)
def tensordot(x1: Any, x2: Any, /, *, axes: Any = 2) -> Array:
    """The sum of products over some axes."""
    pairs = [np.ravel(own).tolist() for own in axes] if isinstance(axes, list | tuple) else axes
    return np.tensordot(*_alike(x1, x2), pairs)  # type: ignore[call-overload]


@extends_numpy(1)
def diagonal(x: Any, /, *, offset: int = 0) -> Array:
    """A diagonal of each matrix."""
    return np.diagonal(x, offset, -2, -1)


@extends_numpy(1)
def trace(x: Any, /, *, offset: int = 0, dtype: Any = None) -> Array:
    """The sum of a diagonal of each matrix."""
    entries = np.diagonal(x, offset, -2, -1)
    if dtype is None:
        return entries.sum(-1)
    wanted = as_dtype("trace", dtype)
    return entries.astype(wanted).sum(-1).astype(wanted)


@extends_numpy(1)
def matrix_transpose(x: Any, /) -> Array:
    """The transpose of each matrix."""
    check_matrices("matrix_transpose", x, square=False, name="x")
    return x.swapaxes(-1, -2)


@extends_numpy(1, autocast="widen")
def tensorinv(a: Any, ind: int = 2) -> Array:
    """The inverse of an array, taken as the matrix whose rows are its first `ind` axes."""
    if ind <= 0:
        raise InvalidArgumentError(f"tensorinv: `ind` must be positive, but is {ind}")
    rows, columns = a.shape[:ind], a.shape[ind:]
    return inv(a.reshape((math.prod(rows), math.prod(columns)))).reshape((*columns, *rows))


@extends_numpy(2, autocast="widen")
def tensorsolve(a: Any, b: Any, axes: Any = None) -> Array:
    """Solves `tensordot(a, x, x.ndim) = b`."""
    a = a if axes is None else np.moveaxis(a, tuple(axes), tuple(range(-len(axes), 0)))
    order = math.prod(shape := a.shape[b.ndim :])
    if a.size != order**2:
        raise InvalidArgumentLinAlgError(
            f"tensorsolve: `a` with shape {a.shape} is not square for `b` with {b.shape}"
        )
    return solve(a.reshape((order, order)), b.reshape((order,))).reshape(shape)


def _alike(*arrays: Array) -> list[Array]:
    """PyTorch's products do not promote."""
    dtype = np.result_type(*(array.dtype for array in arrays))
    return [array.astype(dtype) for array in arrays]
