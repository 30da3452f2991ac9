"""Factors to keep, and the solvers that take them, as in `scipy.linalg`."""

import functools
from typing import Any, Literal

import numpy as np

from .._blame import shown
from .._built_in import OPS, top_k_along
from .._detour import through_host
from .._dtypes import DType
from .._face import as_flag, check_choice, numpy_face
from .._failures import NO_ZERO_PIVOT, NOT_FINITE, NOT_FINITE_BELOW
from .._foreign import Array, as_is, is_lazy
from .._frameworks import adopt
from .._matrix_call import MatrixCall, Precision
from ..errors import InvalidArgumentError
from ._common import (
    at_least_single,
    check_matrices,
    finite,
    joint_batch,
    right_hand_sides,
    with_status,
    working_dtype,
)

_LU, _TRIANGULAR = OPS["Lu"], OPS["MatrixTriangularSolve"]
_INT32 = np.dtype(np.int32)


@numpy_face
def lu_factor(
    a: Any,
    overwrite_a: bool = False,
    check_finite: bool = True,
    *,
    precision: Precision = "input",
    return_status: bool = False,
) -> tuple[Array, Array]:
    """The LU factors of each square matrix, with partial pivoting, for `lu_solve`. A singular matrix fails.

    Parameters
    ----------
    a : (..., n, n) array
    overwrite_a : bool, ignored

    Returns
    -------
    lu : (..., n, n) array
        `U` on and above the diagonal, and below it `L`, whose own diagonal is all ones.
    piv : (..., n) int32 array
        Step `k` swapped row `k` with row `piv[k]`.

    Examples
    --------
    >>> lu, piv = opsmith.linalg.lu_factor([[1, 3], [2, 4]])
    >>> lu.tolist(), piv.tolist()
    ([[2.0, 4.0], [0.5, 1.0]], [1, 1])
    """
    (a,), restore = adopt("lu_factor", {"a": a})
    dtype = _checked("lu_factor", "a", a)
    a = finite(a, "lu_factor", "a") if as_flag("lu_factor", "check_finite", check_finite) else a
    call = MatrixCall("lu_factor", _LU, _LU.attrs(output_idx_type=_INT32), precision, return_status, NOT_FINITE)
    lu, order, *status = call.apply(dtype, a)
    pivots, _ = OPS["PermutationToPivots"].apply((order,), (), True)
    return with_status((restore(lu), restore(pivots)), status, restore)


@numpy_face
@np.errstate(all="ignore")
def lu_solve(
    lu_and_piv: tuple[Any, Any],
    b: Any,
    trans: Literal[0, 1, 2] = 0,
    overwrite_b: bool = False,
    check_finite: bool = True,
    *,
    precision: Precision = "input",
) -> Array:
    """Solves `a @ x = b`, given the factors of each `a`. The batches broadcast.

    Parameters
    ----------
    lu_and_piv : the result of `lu_factor`, or of SciPy's
    b : (n,) or (..., n, k) array
    trans : {0, 1, 2}
        Solve with `a` itself, its transpose or its conjugate transpose.
    overwrite_b : bool, ignored

    Returns
    -------
    x : (..., n) or (..., n, k) array

    Examples
    --------
    >>> opsmith.linalg.lu_solve(opsmith.linalg.lu_factor([[1, 3], [2, 4]]), [7, 10])
    array([1., 2.])
    """
    lu, pivots = _pair("lu_solve", "lu_and_piv", lu_and_piv)
    check_choice("lu_solve", "trans", trans, (0, 1, 2))
    (lu, pivots, b), restore = adopt("lu_solve", {"lu": lu, "piv": pivots, "b": b})
    dtype = _checked("lu_solve", "lu", lu, b=b)
    if pivots.shape != lu.shape[:-1] or (pivots.dtype.kind not in "iu" and pivots.size):
        wanted = f"integers with shape {lu.shape[:-1]}"
        raise InvalidArgumentError(f"lu_solve: `piv` must be {wanted}, but is {pivots.dtype} with {pivots.shape}")
    b = finite(b, "lu_solve", "b") if as_flag("lu_solve", "check_finite", check_finite) else b
    x = right_hand_sides("lu_solve", b, lu.shape[-1], "`lu`", InvalidArgumentError)
    batch = joint_batch("lu_solve", lu=lu.shape[:-2], b=x.shape[:-2])
    substituted = functools.partial(_substituted, "lu_solve", "`lu`", working_dtype(dtype, precision))
    order = _row_order(pivots.astype(np.int64), inverted=trans != 0)
    if trans == 0:
        x = substituted(lu, _picked(x, order, batch), lower=True, unit=True)
        x = substituted(lu, x, lower=False)
    else:
        lu = lu.swapaxes(-1, -2) if trans == 1 else lu
        x = substituted(lu, x, lower=trans == 1, adjoint=trans == 2)
        x = substituted(lu, x, lower=trans == 2, adjoint=trans == 2, unit=True)
        x = _picked(x, order, batch)
    return restore((x[..., 0] if b.ndim == 1 else x).astype(dtype, copy=False))


@numpy_face
def cho_factor(
    a: Any,
    lower: bool = False,
    overwrite_a: bool = False,
    check_finite: bool = True,
    *,
    precision: Precision = "input",
    return_status: bool = False,
) -> tuple[Array, bool]:
    """The Cholesky factor of each Hermitian positive definite matrix, for `cho_solve`.

    Parameters
    ----------
    a : (..., n, n) array
    lower : bool
        Read the lower triangle of `a`, and give the lower factor. By default it is the upper.
    overwrite_a : bool, ignored

    Returns
    -------
    c : (..., n, n) array, with zeros in its other triangle
    lower : bool, as it was given

    Examples
    --------
    >>> c, lower = opsmith.linalg.cho_factor([[4, 2], [2, 10]])
    >>> c.tolist(), lower
    ([[2.0, 1.0], [0.0, 3.0]], False)
    """
    lower, ((a,), restore) = as_flag("cho_factor", "lower", lower), adopt("cho_factor", {"a": a})
    dtype = _checked("cho_factor", "a", a)
    a = finite(a, "cho_factor", "a") if as_flag("cho_factor", "check_finite", check_finite) else a
    call = MatrixCall("cho_factor", OPS["Cholesky"], (), precision, return_status, NOT_FINITE_BELOW)
    factor, *status = call.apply(dtype, a if lower else a.swapaxes(-1, -2))
    return with_status((restore(factor if lower else factor.swapaxes(-1, -2)), lower), status, restore)


@numpy_face
@np.errstate(all="ignore")
def cho_solve(
    c_and_lower: tuple[Any, bool],
    b: Any,
    overwrite_b: bool = False,
    check_finite: bool = True,
    *,
    precision: Precision = "input",
) -> Array:
    """Solves `a @ x = b`, given the Cholesky factor of each `a`. The batches broadcast.

    Parameters
    ----------
    c_and_lower : the result of `cho_factor`, or of SciPy's
    b : (n,) or (..., n, k) array
    overwrite_b : bool, ignored

    Returns
    -------
    x : (..., n) or (..., n, k) array

    Examples
    --------
    >>> opsmith.linalg.cho_solve(opsmith.linalg.cho_factor([[4, 2], [2, 10]]), [8, 22])
    array([1., 2.])
    """
    factor, lower = _pair("cho_solve", "c_and_lower", c_and_lower)
    # SciPy repeats it for each matrix.
    if type(lower) is np.ndarray and lower.dtype == bool and lower.any() == lower.all():
        lower = bool(lower.all())
    lower, ((factor, b), restore) = as_flag("cho_solve", "lower", lower), adopt("cho_solve", {"c": factor, "b": b})
    dtype = _checked("cho_solve", "c", factor, b=b)
    if as_flag("cho_solve", "check_finite", check_finite):
        factor, b = finite(factor, "cho_solve", "c"), finite(b, "cho_solve", "b")
    x = right_hand_sides("cho_solve", b, factor.shape[-1], "`c`", InvalidArgumentError)
    joint_batch("cho_solve", c=factor.shape[:-2], b=x.shape[:-2])
    for adjoint in (not lower, lower):
        x = _substituted("cho_solve", "`c`", working_dtype(dtype, precision), factor, x, lower, adjoint)
    return restore((x[..., 0] if b.ndim == 1 else x).astype(dtype, copy=False))


def _pair(function: str, name: str, value: object) -> tuple[Any, Any]:
    if not isinstance(value, tuple | list) or len(value) != 2:
        raise TypeError(f"{function}: `{name}` must be a pair, but is {shown(value)}")
    return value[0], value[1]


def _checked(function: str, name: str, matrices: Array, **others: Array) -> DType:
    check_matrices(function, matrices, square=True, name=name)
    return at_least_single(function, **{name: matrices}, **others)


def _substituted(
    function: str,
    subject: str,
    dtype: DType,
    triangles: Array,
    b: Array,
    lower: bool,
    adjoint: bool = False,
    unit: bool = False,
) -> Array:
    attrs = _TRIANGULAR.attrs(lower=lower, adjoint=adjoint, unit_diagonal=unit, check_finite=False)
    return MatrixCall(function, _TRIANGULAR, attrs, "input", False, NO_ZERO_PIVOT, subject).apply(
        dtype, triangles, b
    )[0]


def _row_order(pivots: Array, inverted: bool) -> Array:
    (order,) = OPS["PivotsToPermutation"].apply((pivots,), ())
    return top_k_along(order, order.shape[-1], -1, largest=False)[1] if inverted else order


def _picked(x: Array, order: Array, batch: tuple[int, ...]) -> Array:
    """Row `i` of each result is row `order[i]` of its matrix."""
    (x, order), back = through_host("lu_solve", "swapping rows", [x, order], as_is)
    shape = (*batch, *x.shape[-2:])
    x, order = np.broadcast_to(x, shape), np.broadcast_to(order[..., None], shape)
    if not (is_lazy(x) or is_lazy(order)):
        return back(np.take_along_axis(x, order, -2))
    from dask.array import apply_gufunc

    pick = functools.partial(np.take_along_axis, axis=-2)
    return apply_gufunc(pick, "(n,k),(n,k)->(n,k)", x, order, output_dtypes=x.dtype, allow_rechunk=True)
