"""Norms, condition numbers and ranks. As NumPy does, they find singular values in double precision."""

import math
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from .._blame import shown
from .._dtypes import DType
from .._foreign import Array, in_memory, scalar_if_0d
from .._frameworks import all_traced
from .._traced import Traced
from ..errors import InvalidArgumentError, InvalidArgumentLinAlgError
from ._common import check_matrices, promoted
from ._extended import extends_numpy, is_numpy
from ._factorisations import eigvalsh, svdvals
from ._solvers import inv

_SPECTRAL = (2, -2, "nuc")


@extends_numpy(1, has_kernel=True)
def norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Array:
    """The norm of vectors or matrices. The spectral and nuclear norms run on opsmith's kernels."""
    if is_numpy(x) and not (_is_spectral(ord) and (x.ndim == 2 if axis is None else np.shape(axis) == (2,))):
        return NotImplemented
    axes = tuple(range(x.ndim)) if axis is None else normalize_axis_tuple(axis, x.ndim)
    if len(axes) == 1 or (axis is None and ord is None):
        return _of_vectors(x, 2 if ord is None else ord, axes, keepdims)
    if len(axes) != 2:
        raise InvalidArgumentError(f"norm: it needs one or two axes, but has {axes} of the shape {x.shape}")
    return _kept(_of_matrices("norm", np.moveaxis(x, axes, (-2, -1)), ord), x, axes, keepdims)


@extends_numpy(1, has_kernel=True)
def matrix_norm(x: Any, /, *, keepdims: bool = False, ord: Any = "fro") -> Array:
    """The norm of each matrix. The spectral and nuclear norms run on opsmith's kernels."""
    if is_numpy(x) and not _is_spectral(ord):
        return NotImplemented
    check_matrices("matrix_norm", x, square=False, name="x")
    return _kept(_of_matrices("matrix_norm", x, ord), x, (x.ndim - 2, x.ndim - 1), keepdims)


@extends_numpy(1)
def vector_norm(x: Any, /, *, axis: Any = None, keepdims: bool = False, ord: Any = 2) -> Array:
    """The norm of the vectors along one axis or several."""
    return _of_vectors(
        x, ord, tuple(range(x.ndim)) if axis is None else normalize_axis_tuple(axis, x.ndim), keepdims
    )


@extends_numpy(1, has_kernel=True, autocast="widen")
def cond(x: Any, p: Any = None) -> Array:
    """The condition number of each matrix, on opsmith's kernels. That of a singular one is infinite."""
    is_by_values = p is None or (_is_spectral(p) and p != "nuc")
    check_matrices("cond", x, square=not is_by_values, name="x")
    if 0 in x.shape[-2:]:
        raise InvalidArgumentLinAlgError(f"cond: `x` must not be empty, but has shape {x.shape}")
    real = _real_dtype("cond", x)
    wide = _widened(x)
    with np.errstate(all="ignore"):
        if is_by_values:
            values = svdvals(wide)
            ratio = values[..., -1] / values[..., 0] if p == -2 else values[..., 0] / values[..., -1]
        else:
            inverse, status = inv(wide, return_status=True)
            # A spectral norm would raise for the NaN of a singular matrix.
            inverse = np.where((status == 0)[..., None, None], inverse, 0)
            ratio = np.where(
                status == 0, _of_matrices("cond", wide, p) * _of_matrices("cond", inverse, p), math.nan
            )
        if not is_numpy(x) or np.isnan(ratio).any():
            ratio = np.where(np.isnan(ratio) & ~np.isnan(wide).any(-1).any(-1), math.inf, ratio)
        return scalar_if_0d(ratio.astype(real))


@extends_numpy(1, has_kernel=True, autocast="widen")
def matrix_rank(A: Any, tol: Any = None, hermitian: bool = False, *, rtol: Any = None) -> Array:
    """The number of singular values of each matrix that pass a threshold, on opsmith's kernels."""
    if tol is not None and rtol is not None:
        raise InvalidArgumentError("matrix_rank: give `tol` or `rtol`, not both")
    if A.ndim < 2:
        return (A != 0).any().astype(np.int64)
    real = _real_dtype("matrix_rank", A)
    values = abs(eigvalsh(_widened(A))) if hermitian else svdvals(_widened(A))
    values = values.astype(real)
    if tol is not None:
        least = _beside(A, "tol", tol)[..., None]
    elif 0 in A.shape[-2:]:
        least = 0
    else:
        share = (
            max(A.shape[-2:]) * float(np.finfo(real).eps) if rtol is None else _beside(A, "rtol", rtol)[..., None]
        )
        least = values.max(-1)[..., None] * share
    return (values > least).sum(-1)


def _is_spectral(order: object) -> bool:
    return isinstance(order, int | float | str) and order in _SPECTRAL


def _real_dtype(function: str, x: Array) -> DType:
    real: DType = np.finfo(promoted(function, x=x.dtype)).dtype
    return real


def _widened(x: Array) -> Array:
    return x.astype(np.complex128 if x.dtype.kind == "c" else np.float64, copy=False)


def _beside(x: Array, name: str, value: Any) -> Array:
    if type(x) is Traced:
        return all_traced(x.framework, "matrix_rank", {"A": x, name: value}, None)[0][1]
    return in_memory("matrix_rank", {name: value})[0][0]


def _as_floats(x: Array) -> Array:
    return x.astype(np.float64) if x.dtype.kind in "biu" else x


def _of_vectors(x: Array, order: Any, axes: tuple[int, ...], keepdims: bool) -> Array:
    """Each library's own norm along one axis has a gradient at zero."""
    others = [length for axis, length in enumerate(x.shape) if axis not in axes]
    rows = np.moveaxis(_as_floats(x), axes, tuple(range(-len(axes), 0)))
    rows = rows.reshape((*others, math.prod(x.shape[axis] for axis in axes)))
    return _kept(np.linalg.norm(rows, order, -1), x, axes, keepdims)


def _of_matrices(function: str, x: Array, order: Any) -> Array:
    if order in (None, "fro", "f"):
        return _of_vectors(x, 2, (x.ndim - 2, x.ndim - 1), False)
    if order in _SPECTRAL:
        sizes = svdvals(_widened(x)).astype(_real_dtype(function, x))
    elif order in (1, -1, math.inf, -math.inf):
        sizes = abs(_as_floats(x)).sum(-2 if abs(order) == 1 else -1)
    else:
        raise InvalidArgumentError(f"{function}: there is no matrix norm of order {shown(order)}")
    if order == "nuc" or sizes.shape[-1] == 0:
        return sizes.sum(-1)
    # These are sorted. At a tie, a maximum would share its gradient out.
    if order in _SPECTRAL:
        return scalar_if_0d(sizes[..., 0 if order > 0 else -1].copy())
    return sizes.max(-1) if order > 0 else sizes.min(-1)


def _kept(norms: Array, x: Array, axes: tuple[int, ...], keepdims: bool) -> Array:
    return norms.reshape(tuple(1 if axis in axes else n for axis, n in enumerate(x.shape))) if keepdims else norms
