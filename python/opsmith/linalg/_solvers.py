"""Square systems, inverses and determinants."""

from typing import Any, Literal, NamedTuple

import numpy as np

from .._built_in import OPS
from .._device import DeviceView, queue_of
from .._dtypes import DType
from .._face import as_flag, check_choice, numpy_face
from .._failures import NO_ZERO_PIVOT, NOT_FINITE
from .._foreign import Array, Restore, reshaped, scalar_if_0d
from .._frameworks import adopt
from .._matrix_call import MatrixCall, Precision
from ..errors import InvalidArgumentError, InvalidArgumentLinAlgError
from . import _on_device
from ._common import (
    at_least_single,
    check_matrices,
    finite,
    joint_batch,
    matrices,
    promoted,
    real_part,
    right_hand_sides,
    with_status,
)

_SOLVE, _INVERSE = OPS["MatrixSolve"], OPS["MatrixInverse"]
_SOLVE_ATTRS, _INVERSE_ATTRS = _SOLVE.attrs(adjoint=False), _INVERSE.attrs(adjoint=False)
_TRIANGULAR, _TRIDIAGONAL = OPS["MatrixTriangularSolve"], OPS["TridiagonalSolve"]


class SlogdetResult(NamedTuple):
    sign: Array
    logabsdet: Array


@numpy_face
def solve(a: Any, b: Any, *, precision: Precision = "input", return_status: bool = False) -> Array:
    """Solves `a @ x = b` for each matrix, by LU with partial pivoting. The batches broadcast.

    Parameters
    ----------
    a : (..., n, n) array
    b : (n,) or (..., n, k) array
        One vector if it has one axis, and otherwise a batch of matrices.

    Returns
    -------
    x : (..., n) or (..., n, k) array

    Examples
    --------
    >>> opsmith.linalg.solve([[2, 1], [0, 4]], [4, 8])
    array([1., 2.])
    """
    (a, b), restore = adopt("solve", {"a": a, "b": b})
    check_matrices("solve", a, square=True)
    call = MatrixCall("solve", _SOLVE, _SOLVE_ATTRS, precision, return_status, NOT_FINITE)
    return _solution(call, promoted("solve", a=a.dtype, b=b.dtype), a, b, restore)


@numpy_face
def solve_triangular(
    a: Any,
    b: Any,
    trans: Literal[0, 1, 2, "N", "T", "C"] = 0,
    lower: bool = False,
    unit_diagonal: bool = False,
    overwrite_b: bool = False,
    check_finite: bool = True,
    *,
    precision: Precision = "input",
    return_status: bool = False,
) -> Array:
    """Solves `a @ x = b` for each triangular matrix, with SciPy's arguments. The batches broadcast.

    Parameters
    ----------
    a : (..., n, n) array
    b : (n,) or (..., n, k) array
    trans : {0, 1, 2, "N", "T", "C"}
        Solve with `a` itself (0, "N"), its transpose (1, "T") or its conjugate transpose (2, "C").
    lower : bool
        Use the lower triangle of `a`, not the upper.
    unit_diagonal : bool
        Take the diagonal of `a` as ones.
    overwrite_b : bool, ignored

    Returns
    -------
    x : (..., n) or (..., n, k) array

    Examples
    --------
    >>> opsmith.linalg.solve_triangular([[2, 0], [1, 4]], [2, 9], lower=True)
    array([1., 2.])
    """
    name = "solve_triangular"
    (a, b), restore = adopt(name, {"a": a, "b": b})
    check_choice(name, "trans", trans, (0, 1, 2, "N", "T", "C"))
    check_matrices(name, a, square=True)
    dtype = at_least_single(name, a=a, b=b)
    lower = as_flag(name, "lower", lower)
    given, checks = (a, b), as_flag(name, "check_finite", check_finite)
    # The op's own check takes no further launch, but needs values, items, and a failure that is an exception.
    op_checks = checks and not return_status and all(type(x) in (np.ndarray, DeviceView) and x.size for x in given)
    if checks and not op_checks:
        a, b = finite(a, name, "a"), finite(b, name, "b")
    if trans in (1, "T"):
        a, lower = a.swapaxes(-1, -2), not lower
    unit_diagonal = as_flag(name, "unit_diagonal", unit_diagonal)
    attrs = _TRIANGULAR.attrs(
        lower=lower, adjoint=trans in (2, "C"), unit_diagonal=unit_diagonal, check_finite=op_checks
    )
    call = MatrixCall(name, _TRIANGULAR, attrs, precision, return_status, "" if op_checks else NO_ZERO_PIVOT)
    try:
        return _solution(call, dtype, a, b, restore)
    except InvalidArgumentLinAlgError as error:
        failure = error
    if op_checks:
        finite(given[0], name, "a")
        finite(given[1], name, "b")
    raise failure


@numpy_face
def solve_tridiagonal(
    dl: Any, d: Any, du: Any, b: Any, *, precision: Precision = "input", return_status: bool = False
) -> Array:
    """Solves `a @ x = b` for each tridiagonal matrix, with partial pivoting. All the batches broadcast.

    Parameters
    ----------
    dl, d, du : (..., n - 1), (..., n) and (..., n - 1) arrays
        The lower, main and upper diagonals of `a`, as in LAPACK. `dl` and `du` may have length `n`, as in JAX, and
        then `dl[..., 0]` and `du[..., -1]` are not read.
    b : (n,) or (..., n, k) array

    Returns
    -------
    x : (..., n) or (..., n, k) array

    Examples
    --------
    >>> opsmith.linalg.solve_tridiagonal([1, 1], [2, 2, 2], [1, 1], [4, 8, 8])
    array([1., 2., 3.])
    """
    name = "solve_tridiagonal"
    (dl, d, du, b), restore = adopt(name, {"dl": dl, "d": d, "du": du, "b": b})
    dtype = at_least_single(name, dl=dl, d=d, du=du, b=b)
    attrs = _TRIDIAGONAL.attrs(partial_pivoting=True, perturb_singular=False)
    call = MatrixCall(name, _TRIDIAGONAL, attrs, precision, return_status, NOT_FINITE, "the matrix")
    return _solution(call, dtype, _stacked_diagonals(dl, d, du, dtype), b, restore)


@numpy_face
def inv(a: Any, *, precision: Precision = "input", return_status: bool = False) -> Array:
    """The inverse of each matrix.

    Parameters
    ----------
    a : (..., n, n) array

    Returns
    -------
    inverse : (..., n, n) array

    Examples
    --------
    >>> inverse, status = opsmith.linalg.inv([[[4]], [[0]]], return_status=True)
    >>> inverse.tolist(), opsmith.Status(status[1]).name
    ([[[0.25]], [[nan]]], 'SINGULAR')
    """
    a, dtype, restore = matrices("inv", a, square=True)
    call = MatrixCall("inv", _INVERSE, _INVERSE_ATTRS, precision, return_status, NOT_FINITE)
    inverse, *status = call.apply(dtype, a)
    return with_status(restore(inverse), status, restore)


@numpy_face
def det(a: Any, *, precision: Precision = "input") -> Array:
    """The determinant of each matrix. `slogdet` gives one that would overflow.

    Parameters
    ----------
    a : (..., n, n) array

    Returns
    -------
    determinant : (...) array, or a scalar for one matrix

    Examples
    --------
    >>> opsmith.linalg.det([[[2, 1], [0, 4]], [[0, 1], [1, 0]]])
    array([ 8., -1.])
    """
    a, dtype, restore = matrices("det", a, square=True)
    return restore(scalar_if_0d(MatrixCall("det", OPS["MatrixDeterminant"], (), precision).apply(dtype, a)[0]))


@numpy_face
def slogdet(a: Any, *, precision: Precision = "input") -> SlogdetResult:
    """The determinant of each matrix as `sign * exp(logabsdet)`. A singular matrix gives 0 and -inf.

    Parameters
    ----------
    a : (..., n, n) array

    Returns
    -------
    sign : (...) array of 1, -1 or 0, or of complex numbers with modulus 1 or 0
    logabsdet : (...) real array

    Examples
    --------
    >>> opsmith.linalg.slogdet([[[-1e200, 0], [0, 1e200]]])
    SlogdetResult(sign=array([-1.]), logabsdet=array([921.0340372]))
    """
    a, dtype, restore = matrices("slogdet", a, square=True)
    sign, logarithm = MatrixCall("slogdet", OPS["LogMatrixDeterminant"], (), precision).apply(dtype, a)
    return SlogdetResult(restore(scalar_if_0d(sign)), restore(scalar_if_0d(real_part(logarithm))))


def _stacked_diagonals(dl: Array, d: Array, du: Array, dtype: DType) -> Array:
    """The input of `TridiagonalSolve`. It does not read the two places that lie outside the matrix."""
    if d.ndim == 0:
        raise InvalidArgumentError("solve_tridiagonal: `d` must have an axis, but has shape ()")
    n = d.shape[-1]
    for name, side in ("dl", dl), ("du", du):
        if side.shape[-1:] not in ((n - 1,), (n,)):
            wanted = f"[.., {max(n - 1, 0)}] or [.., {n}] to fit `d`"
            raise InvalidArgumentError(
                f"solve_tridiagonal: `{name}` must have shape {wanted}, but has {side.shape}"
            )
    batch = joint_batch("solve_tridiagonal", dl=dl.shape[:-1], d=d.shape[:-1], du=du.shape[:-1])
    above, below = du[..., : n - 1], dl[..., 1:] if dl.shape[-1] == n else dl
    if queue := queue_of((dl, d, du)):
        return _on_device.joined(queue, (above, d, below), batch, dtype).windows(3, n, max(n - 1, 0))
    corner = np.zeros(min(n, 1), dtype)
    parts = above, corner, d, corner, below
    rows = [np.broadcast_to(part.astype(dtype, copy=False), (*batch, part.shape[-1])) for part in parts]
    return reshaped(np.concatenate(rows, -1), (*batch, 3, n))


def _solution(call: MatrixCall, dtype: DType, a: Array, b: Array, restore: Restore) -> Array:
    sides = right_hand_sides(call.function, b, a.shape[-1], call.subject, InvalidArgumentError)
    x, *status = call.apply(dtype, a, sides)
    return with_status(restore(x[..., 0] if b.ndim == 1 else x), status, restore)
