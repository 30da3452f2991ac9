"""The exponential, logarithm and square root, as in `scipy.linalg`."""

from typing import Any

import numpy as np

from .._built_in import OPS
from .._detour import through_host
from .._dtypes import DType
from .._face import numpy_face
from .._foreign import Array, Restore, adopt, is_lazy
from .._matrix_call import MatrixCall, Precision, is_not_finite
from .._status import Status
from ._common import already_double, check_dtype, check_matrices, real_part, with_status


@numpy_face
def expm(A: Any, *, precision: Precision = "input", return_status: bool = False) -> Array:
    """The matrix exponential of each matrix.

    Parameters
    ----------
    A : (..., n, n) array

    Returns
    -------
    exponential : (..., n, n) array

    Examples
    --------
    >>> opsmith.linalg.expm([[0, 2], [0, 0]]).tolist()
    [[1.0, 2.0], [0.0, 1.0]]
    """
    a, dtype, restore = _squares("expm", A)
    call = MatrixCall("expm", OPS["MatrixExponential"], (), precision, return_status, is_not_finite, "`A`")
    exponential, *status = call.apply(dtype, a)
    return with_status(restore(exponential), status, restore)


@numpy_face
def logm(A: Any, *, precision: Precision = "input", return_status: bool = False) -> Array:
    """The principal logarithm of each matrix.

    Parameters
    ----------
    A : (..., n, n) array
    precision : {"input", "double"}
        Either computes in double precision.

    Returns
    -------
    logarithm : (..., n, n) array of float64 or complex128
        It is real if `A` is real and no eigenvalue in the batch is negative, unless `A` is a Dask array.

    Examples
    --------
    >>> np.allclose(opsmith.linalg.logm([[1, 2], [0, 1]]), [[0, 2], [0, 0]])
    True
    """
    a, dtype, restore = _squares("logm", A)
    (a,), restore = through_host("logm", "it", [a], restore)
    call = MatrixCall("logm", OPS["MatrixLogarithm"], (), already_double(precision), return_status, None, "`A`")
    logarithm, *status = call.apply(np.dtype(np.complex128), a)
    if dtype.kind == "f" and not is_lazy(a) and not _had_negative_eigenvalue(logarithm):
        logarithm = real_part(logarithm)
    return with_status(restore(logarithm), status, restore)


@numpy_face
def sqrtm(A: Any, *, precision: Precision = "input", return_status: bool = False) -> Array:
    """The principal square root of each matrix: `root @ root = A`.

    Parameters
    ----------
    A : (..., n, n) array
    precision : {"input", "double"}
        Either computes in double precision.

    Returns
    -------
    root : (..., n, n) array
        It is real if `A` is real and no eigenvalue in the batch is negative, unless `A` is a Dask array.

    Examples
    --------
    >>> opsmith.linalg.sqrtm([[4, 8], [0, 4]]).tolist()
    [[2.0, 2.0], [0.0, 2.0]]
    """
    a, dtype, restore = _squares("sqrtm", A)
    (a,), restore = through_host("sqrtm", "it", [a], restore)
    call = MatrixCall("sqrtm", OPS["MatrixSquareRoot"], (), already_double(precision), True, is_not_finite, "`A`")
    complex_dtype = np.result_type(dtype, np.complex64)
    if is_lazy(a) or a.size == 0:
        call.return_status = return_status
        root, *statuses = call.apply(complex_dtype if is_lazy(a) else dtype, a)
        return with_status(restore(root), statuses, restore)
    root, status = call.apply(dtype, a)
    if (negative := status == Status.NEGATIVE_EIGENVALUE).any():
        root = root.astype(complex_dtype)
        root[negative], status[negative] = call.apply(complex_dtype, a[negative])
    if not return_status:
        call.raise_unless_excused(a, status)
    return with_status(restore(root), [status] if return_status else [], restore)


def _had_negative_eigenvalue(logarithms: Array) -> bool:
    """Conjugate pairs cancel in the trace, and each negative eigenvalue adds pi. NaN adds nothing."""
    with np.errstate(all="ignore"):
        return bool(logarithms.size and (logarithms.imag.trace(0, -2, -1) > np.pi / 2).any())


def _squares(function: str, a: Any) -> tuple[Array, DType, Restore]:
    """SciPy takes a lone number as a matrix, integers as doubles, and halves as singles."""
    (a,), restore = adopt(function, {"A": a})
    if a.ndim < 2 and a.size == 1:
        a = a.reshape((1, 1))
    check_matrices(function, a, square=True, name="A")
    check_dtype(function, "A", a.dtype)
    return a, np.result_type(a.dtype, np.float32 if a.dtype.kind in "fc" else np.float64), restore
