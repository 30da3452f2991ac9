"""Least squares and the pseudo-inverse."""

from typing import Any

import numpy as np

from .._blame import shown
from .._built_in import OPS
from .._detour import through_host
from .._device import DeviceView
from .._face import as_flag, numpy_face
from .._foreign import Array, in_memory, is_lazy, scalar_if_0d
from .._frameworks import adopt
from .._matmul import matmul
from .._matrix_call import MatrixCall, Precision
from .._traced import Traced
from ..errors import InvalidArgumentError, InvalidArgumentLinAlgError
from ._common import (
    check_matrices,
    conjugate,
    joint_batch,
    matrices,
    may_hold,
    mirrored,
    promoted,
    right_hand_sides,
    with_status,
    working_dtype,
)

_SVD, _PINV = OPS["Svd"], OPS["MatrixPseudoInverse"]
_MATMUL = OPS["BatchMatMulV2"]
_UNTURNED = _MATMUL.attrs(adj_x=False, adj_y=False)
_ANY_RANK = OPS["MatrixSolveLs"]
_NOT_FAST = _ANY_RANK.attrs(fast=False)
_THIN = _SVD.attrs(compute_uv=True, full_matrices=False)
# NumPy's own mark for an argument that was left out, so that the signatures are equal.
_NOT_GIVEN: Any = np._NoValue
# The error of an entry, in epsilons. It allows for a few roundings in whatever made the matrix.
_ENTRY_NOISE = 4
_EPSILON = float(np.finfo(np.float64).eps)


@numpy_face
@np.errstate(all="ignore")
def lstsq(
    a: Any, b: Any, rcond: float | None = None, *, precision: Precision = "input", return_status: bool = False
) -> tuple[Array, Array, Array, Array]:
    """The shortest `x` that minimises the norm of `a @ x - b`. Unlike NumPy's it takes batches, which broadcast.

    Parameters
    ----------
    a : (..., m, n) array
    b : (m,) or (..., m, k) array
    rcond : float, optional
        Singular values up to this times the largest count as zero. By default it is `max(m, n) * 2.2e-16`, and
        values that rounding the entries of `a` could explain count as zero too.
    precision : {"input", "double"}
        The precision of that rounding. Either computes in double precision, as NumPy does.

    Returns
    -------
    x : (..., n) or (..., n, k) array
    residuals : (..., k) array of squared norms, with `k = 1` for a vector `b`
        It is empty unless `m > n`. For a single matrix that has values, the rank must also be `n`.
    rank : int32 array with the batch shape of `a`
    s : (..., min(m, n)) array of the singular values of `a`, descending

    Examples
    --------
    >>> x, residuals, rank, s = opsmith.linalg.lstsq([[1], [1]], [1, 3])
    >>> x, residuals, int(rank)
    (array([2.]), array([2.]), 1)
    """
    if rcond is None and not return_status and (fit := _plain_fit(a, b)):
        return fit
    (a, b), restore = adopt("lstsq", {"a": a, "b": b})
    check_matrices("lstsq", a, square=False)
    (a, b), restore = through_host("lstsq", "it", [a, b], restore)
    m, n = a.shape[-2:]
    sides = right_hand_sides("lstsq", b, m, "`a`", InvalidArgumentLinAlgError)
    batch, dtype = joint_batch("lstsq", a=a.shape[:-2], b=b.shape[:-2]), promoted("lstsq", a=a.dtype, b=b.dtype)
    if is_lazy(b) and not is_lazy(a):
        a = np.asarray(a, like=b)
    working, eps = working_dtype(dtype, "double"), _EPSILON
    cutoff = eps * max(m, n) if rcond is None else _cutoffs("lstsq", "rcond", rcond)
    given, a, sides = (a, sides), a.astype(working, copy=False), sides.astype(working, copy=False)

    s, u, v, *status = MatrixCall("lstsq", _SVD, _THIN, precision, return_status).apply(working, a)
    least = s.real[..., :1] * (eps / 2 if cutoff < 0 else cutoff)
    noise = _ENTRY_NOISE * float(np.finfo(working_dtype(dtype, precision)).eps)
    # The errors that reach a singular value are within those of the whole matrix, so most often they need no look.
    if rcond is None and may_hold(s.real[..., :1] * (2 * noise * min(m, n)) > s.real[..., -1:]):
        least = np.maximum(least, (abs(u) * matmul(abs(a), abs(v) * noise)).sum(-2))
    divisors, rank = _significant(s.real, least)
    if type(a) is not Traced:
        x = matmul(v, matmul(conjugate(u).swapaxes(-1, -2), sides) / divisors[..., None])
    # These have derivatives where singular values repeat, as the vectors do not.
    elif rcond is None:
        typed = (array.astype(working_dtype(dtype, precision)) for array in given)
        x = _ANY_RANK.apply((*typed, 0.0), _NOT_FAST, True)[0]
    else:
        attrs = _PINV.attrs(rcond=eps / 2 if cutoff < 0 else float(cutoff))
        x = matmul(MatrixCall("lstsq", _PINV, attrs, precision, True).apply(working, a)[0], sides)

    real = np.finfo(dtype).dtype
    if m > n and (batch or is_lazy(x) or may_hold(rank == n)):
        residuals = _squared_lengths(sides - matmul(a, x)).astype(real)
    else:
        residuals = np.broadcast_to(s.real[..., :0], (*batch, 0)).astype(real)
    x = (x[..., 0] if b.ndim == 1 else x).astype(dtype, copy=False)
    result = tuple(map(restore, (x, residuals, scalar_if_0d(rank), s.real.astype(real))))
    return with_status(result, [np.broadcast_to(each, batch).copy() for each in status], restore)


@numpy_face
@np.errstate(all="ignore")
def pinv(
    a: Any,
    rcond: Any = None,
    hermitian: bool = False,
    *,
    rtol: Any = _NOT_GIVEN,
    precision: Precision = "input",
    return_status: bool = False,
) -> Array:
    """The Moore-Penrose pseudo-inverse of each matrix.

    Parameters
    ----------
    a : (..., m, n) array
    rcond : float, or array that broadcasts with the batch, optional
        Singular values up to this times the largest count as zero. By default it is 1e-15, and values that
        rounding the entries of `a` could explain count as zero too.
    hermitian : bool
        Take `a` as Hermitian, and read only its lower triangle.
    rtol : float, array or None, optional
        In place of `rcond`, except that `None` means `max(m, n)` times the dtype's epsilon.

    Returns
    -------
    inverse : (..., n, m) array

    Examples
    --------
    >>> opsmith.linalg.pinv([[3, 4]]).T
    array([[0.12, 0.16]])
    """
    hermitian = as_flag("pinv", "hermitian", hermitian)
    a, dtype, restore = matrices("pinv", a, square=hermitian)
    if rcond is not None and rtol is not _NOT_GIVEN:
        raise InvalidArgumentError("pinv: give `rcond` or `rtol`, not both")
    working, name = working_dtype(dtype, precision), "rtol" if rcond is None else "rcond"
    if rcond is None and rtol is _NOT_GIVEN:
        cutoff = np.array(-1.0)
    else:
        given = rtol if rcond is None else rcond
        cutoff = np.maximum(
            _cutoffs("pinv", name, max(a.shape[-2:]) * np.finfo(dtype).eps if given is None else given), 0
        )
    if cutoff.ndim:
        joint_batch("pinv", **{"a": a.shape[:-2], name: cutoff.shape})
        (a,), restore = through_host("pinv", "an array of cut-offs", [a], restore)
    if hermitian:
        a = mirrored("pinv", a.astype(dtype, copy=False))

    if cutoff.ndim == 0:
        call = MatrixCall("pinv", _PINV, _PINV.attrs(rcond=float(cutoff)), precision, return_status)
        inverse, *status = call.apply(dtype, a)
    else:
        s, u, v, *status = MatrixCall("pinv", _SVD, _THIN, precision, return_status).apply(working, a)
        divisors, _ = _significant(s.real, cutoff[..., None] * s.real[..., :1])
        inverse = matmul(v / divisors[..., None, :], conjugate(u).swapaxes(-1, -2)).astype(dtype, copy=False)
    return with_status(restore(inverse), status, restore)


def _plain_fit(a: Any, b: Any) -> tuple[Array, Array, Array, Array] | None:
    """A short cut for one matrix of doubles with full rank. A small call would notice each of the other steps."""
    if not (
        type(a) is type(b) is np.ndarray and a.dtype == b.dtype == np.float64 and a.ndim == 2 and b.ndim in (1, 2)
    ):
        return None
    (m, n), sides = a.shape, b[:, None] if b.ndim == 1 else b
    if not (len(b) == m >= n > 0 and (factors := _SVD.attempt((a,), _THIN))):
        return None
    s, u, v = factors
    if not s[-1] > s[0] * (2 * _ENTRY_NOISE * _EPSILON * m):
        return None
    x = _product(v, _product(u.T, sides) / s[:, None])
    residuals = _squared_lengths(sides - _product(a, x)) if m > n else np.empty(0)
    return x[:, 0] if b.ndim == 1 else x, residuals, np.int32(n), s


def _product(x: Array, y: Array) -> Array:
    return _MATMUL.run((x, y), _UNTURNED)[0]


def _squared_lengths(columns: Array) -> Array:
    return (columns * conjugate(columns)).real.sum(-2)


def _cutoffs(function: str, name: str, value: Any) -> Array:
    (cutoffs,), _ = in_memory(function, {name: value})
    cutoffs = cutoffs.numpy() if type(cutoffs) is DeviceView else np.asarray(cutoffs)
    if cutoffs.dtype.kind not in "biuf" or np.isnan(cutoffs).any() or (function == "lstsq" and cutoffs.ndim):
        raise InvalidArgumentError(f"{function}: `{name}` must be a number, but is {shown(value)}")
    return cutoffs.astype(np.float64)


def _significant(s: Array, least: Array) -> tuple[Array, Array]:
    """Singular values with infinity for those up to `least`, and the number of the others."""
    kept = s > least
    return np.where(kept, s, np.array(np.inf, s.dtype)), kept.sum(-1).astype(np.int32)
