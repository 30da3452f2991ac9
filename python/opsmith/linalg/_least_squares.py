"""Least squares and the pseudo-inverse."""

from typing import Any

import numpy as np

from .._cuda.detour import through_host
from .._dtypes import DType
from .._foreign import Array, adopt, is_lazy, scalar_if_0d
from .._matmul import matmul
from .._matrix_call import MatrixCall, Precision, promoted
from ..errors import InvalidArgumentError, InvalidArgumentLinAlgError
from ._common import check_matrices, conjugate, matrices, mirrored, with_status

# NumPy's own mark for an argument that was left out, so that the signatures are equal.
_NOT_GIVEN: Any = np._NoValue


def lstsq(
    a: Any, b: Any, rcond: float | None = None, *, precision: Precision = "input", return_status: bool = False
) -> Any:
    """Least squares of least norm: `x`, the squared residuals, and the rank and singular values of `a`.

    Unlike NumPy's it takes batches, where `b` is as in `solve`. There are residuals only if `a` is tall; and for a
    single matrix that is not a Dask array, only if it also has full rank.
    """
    (a, b), restore = adopt("lstsq", {"a": a, "b": b})
    check_matrices("lstsq", a, square=False)
    (a, b), restore = through_host("lstsq", "it", [a, b], restore)
    (m, n), batch, dtype = a.shape[-2:], _joint_batch(a, b), promoted("lstsq", a.dtype, b.dtype)
    if is_lazy(b) and not is_lazy(a):
        a = np.asarray(a, like=b)
    working = _working_dtype(dtype, precision)
    eps = float(np.finfo(working).eps)
    cutoff = eps * max(m, n) if rcond is None else eps / 2 if rcond < 0 else _checked("lstsq", rcond)
    a, sides = a.astype(working, copy=False), (b[:, None] if b.ndim == 1 else b).astype(working, copy=False)

    s, u, v, *status = MatrixCall("lstsq", "Svd", (True, False), precision, return_status).apply(working, a)
    divisors, rank = _significant(s.real, cutoff)
    along = matmul(conjugate(u).swapaxes(-1, -2), sides)
    x = matmul(v, along / divisors[..., None])

    real = np.finfo(dtype).dtype
    if m > n and (batch or is_lazy(x) or rank == n):
        residuals = (abs(sides - matmul(a, x)) ** 2).sum(-2).astype(real)
    else:
        residuals = np.zeros((*batch, 0), real)
    x = (x[..., 0] if b.ndim == 1 else x).astype(dtype, copy=False)
    result = tuple(map(restore, (x, residuals, scalar_if_0d(rank), s.real.astype(real))))
    return with_status(result, [np.broadcast_to(each, batch).copy() for each in status], restore)


def pinv(
    a: Any,
    rcond: Any = None,
    hermitian: bool = False,
    *,
    rtol: Any = _NOT_GIVEN,
    precision: Precision = "input",
    return_status: bool = False,
) -> Array:
    """The pseudo-inverse of each matrix. Singular values up to `rcond` or `rtol` times the largest count as zero.

    That is 1e-15 by default; but `max(m, n) * eps` in single precision, or if `rtol` is `None`.
    """
    a, dtype, restore = matrices("pinv", a, square=hermitian)
    if rcond is not None and rtol is not _NOT_GIVEN:
        raise InvalidArgumentError("pinv: give `rcond` or `rtol`, not both")
    working = _working_dtype(dtype, precision)
    if rcond is None and rtol is _NOT_GIVEN and working.char in "dD":
        rcond = 1e-15
    elif rcond is None:
        rcond = max(a.shape[-2:]) * np.finfo(dtype).eps if rtol is None or rtol is _NOT_GIVEN else rtol
    cutoff = np.maximum(_checked("pinv", rcond), 0)
    if cutoff.ndim:
        (a,), restore = through_host("pinv", "an array of cut-offs", [a], restore)
    if hermitian:
        a = mirrored("pinv", a.astype(dtype, copy=False))

    if cutoff.ndim == 0:
        call = MatrixCall("pinv", "MatrixPseudoInverse", (float(cutoff),), precision, return_status)
        inverse, *status = call.apply(dtype, a)
    else:
        s, u, v, *status = MatrixCall("pinv", "Svd", (True, False), precision, return_status).apply(working, a)
        divisors, _ = _significant(s.real, cutoff[..., None])
        inverse = matmul(v / divisors[..., None, :], conjugate(u).swapaxes(-1, -2)).astype(dtype, copy=False)
    return with_status(restore(inverse), status, restore)


def _working_dtype(dtype: DType, precision: Precision) -> DType:
    return np.result_type(dtype, np.float64) if precision == "double" else dtype


def _checked(function: str, rcond: Any) -> Array:
    cutoff = np.asarray(rcond, np.float64)
    if np.isnan(cutoff).any():
        raise InvalidArgumentError(f"{function}: `rcond` must be a number, but is {rcond!r}")
    return cutoff


def _joint_batch(a: Array, b: Array) -> tuple[int, ...]:
    m = a.shape[-2]
    if b.ndim == 0 or b.shape[-min(b.ndim, 2)] != m:
        wanted = f"({m},) or [.., {m}, k] to fit `a`"
        raise InvalidArgumentLinAlgError(f"lstsq: `b` must have shape {wanted}, but has {b.shape}")
    try:
        return np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    except ValueError:
        raise InvalidArgumentError(f"lstsq: `a` and `b` do not broadcast: {a.shape} and {b.shape}") from None


def _significant(s: Array, cutoff: Any) -> tuple[Array, Array]:
    """Descending singular values with infinity for those that count as zero, and the number of the others."""
    kept = s > cutoff * s[..., :1]
    return np.where(kept, s, np.array(np.inf, s.dtype)), kept.sum(-1, dtype=np.int32)
