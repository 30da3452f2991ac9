"""The exponential, logarithm and square root, as in `scipy.linalg`, and powers of a Hermitian matrix."""

import sys
from typing import Any

import numpy as np

from .._blame import shown
from .._built_in import OPS
from .._detour import through_host
from .._dtypes import DType
from .._face import as_flag, numpy_face
from .._failures import NOT_FINITE, NOT_FINITE_BELOW
from .._foreign import Array, Restore, is_lazy, on_host
from .._frameworks import adopt
from .._matrix_call import MatrixCall, Precision
from .._status import Status
from .._traced import Traced
from ..errors import InvalidArgumentError
from ._common import already_double, check_dtype, check_matrices, may_hold, real_part, with_status

_HERMITIAN = OPS["HermitianFunction"]


@numpy_face
def expm(A: Any, *, hermitian: bool = False, precision: Precision = "input", return_status: bool = False) -> Array:
    """The matrix exponential of each matrix.

    Parameters
    ----------
    A : (..., n, n) array
    hermitian : bool
        Read only the lower triangle, and work from the eigenvalues.

    Returns
    -------
    exponential : (..., n, n) array

    Examples
    --------
    >>> opsmith.linalg.expm([[0, 2], [0, 0]]).tolist()
    [[1.0, 2.0], [0.0, 1.0]]
    """
    if as_flag("expm", "hermitian", hermitian):
        return _of_hermitian("expm", A, "exp", 1.0, precision, return_status)
    a, dtype, restore = _squares("expm", A)
    call = MatrixCall("expm", OPS["MatrixExponential"], (), precision, return_status, NOT_FINITE, "`A`")
    exponential, *status = call.apply(dtype, a)
    return with_status(restore(exponential), status, restore)


@numpy_face
def logm(A: Any, *, hermitian: bool = False, precision: Precision = "input", return_status: bool = False) -> Array:
    """The principal logarithm of each matrix.

    Parameters
    ----------
    A : (..., n, n) array
    hermitian : bool
        Read only the lower triangle, and work from the eigenvalues. The result keeps the dtype, and a negative
        eigenvalue is an error.
    precision : {"input", "double"}
        Either computes in double precision.

    Returns
    -------
    logarithm : (..., n, n) array of float64 or complex128
        It is real if `A` is real and no eigenvalue in the batch is negative, unless `A` has no values yet.

    Examples
    --------
    >>> np.allclose(opsmith.linalg.logm([[1, 2], [0, 1]]), [[0, 2], [0, 0]])
    True
    """
    if as_flag("logm", "hermitian", hermitian):
        return _of_hermitian("logm", A, "log", 1.0, precision, return_status)
    a, dtype, restore = _squares("logm", A)
    (a,), restore = through_host("logm", "it", [a], restore)
    call = MatrixCall("logm", OPS["MatrixLogarithm"], (), already_double(precision), return_status, "", "`A`")
    logarithm, *status = call.apply(np.dtype(np.complex128), a)
    if dtype.kind == "f" and not _may_have_had_negative_eigenvalue(logarithm):
        logarithm = real_part(logarithm)
    return with_status(restore(logarithm), status, restore)


@numpy_face
def sqrtm(
    A: Any, *, hermitian: bool = False, precision: Precision = "input", return_status: bool = False
) -> Array:
    """The principal square root of each matrix: `root @ root = A`.

    Parameters
    ----------
    A : (..., n, n) array
    hermitian : bool
        Read only the lower triangle, and work from the eigenvalues. A negative eigenvalue is then an error.
    precision : {"input", "double"}
        Either computes in double precision.

    Returns
    -------
    root : (..., n, n) array
        It is real if `A` is real and no eigenvalue in the batch is negative, unless `A` has no values yet.

    Examples
    --------
    >>> opsmith.linalg.sqrtm([[4, 8], [0, 4]]).tolist()
    [[2.0, 2.0], [0.0, 2.0]]
    """
    if as_flag("sqrtm", "hermitian", hermitian):
        return _of_hermitian("sqrtm", A, "sqrt", 1.0, precision, return_status)
    a, dtype, restore = _squares("sqrtm", A)
    (a,), restore = through_host("sqrtm", "it", [a], restore)
    call = MatrixCall("sqrtm", OPS["MatrixSquareRoot"], (), already_double(precision), True, NOT_FINITE, "`A`")
    complex_dtype = np.result_type(dtype, np.complex64)
    if is_lazy(a) or type(a) is Traced or a.size == 0:
        is_complex = is_lazy(a)
        if type(a) is Traced:
            is_complex = dtype.kind == "c" or may_hold(call.apply(dtype, a)[1] == int(Status.NEGATIVE_EIGENVALUE))
        call.return_status = return_status
        root, *statuses = call.apply(complex_dtype if is_complex else dtype, a)
        return with_status(restore(root), statuses, restore)
    root, status = call.apply(dtype, a)
    if (negative := status == Status.NEGATIVE_EIGENVALUE).any():
        root = root.astype(complex_dtype)
        root[negative], status[negative] = call.apply(complex_dtype, a[negative])
    if not return_status:
        call.blame.raise_unless_excused(a, status)
    return with_status(restore(root), [status] if return_status else [], restore)


@numpy_face
def powm(A: Any, p: float, *, precision: Precision = "input", return_status: bool = False) -> Array:
    """Any real power of each Hermitian matrix.

    Parameters
    ----------
    A : (..., n, n) array
        Only its lower triangle is read. A negative eigenvalue is an error unless `p` is whole, and zero is one if
        `p` is negative.
    p : float

    Returns
    -------
    power : (..., n, n) array

    Examples
    --------
    >>> opsmith.linalg.powm([[4, 0], [0, 16]], -0.5).tolist()
    [[0.5, 0.0], [0.0, 0.25]]
    """
    exponent = on_host("powm", "p", p).item() if getattr(p, "shape", None) == () and hasattr(p, "item") else p
    if type(exponent) not in (int, float) or not abs(exponent) <= sys.float_info.max:
        raise InvalidArgumentError(f"powm: `p` must be a finite real number, but is {shown(p)}")
    return _of_hermitian("powm", A, "pow", float(exponent), precision, return_status)


def _of_hermitian(
    function: str, a: Any, of: str, exponent: float, precision: Precision, return_status: bool
) -> Array:
    a, dtype, restore = _squares(function, a)
    attrs = _HERMITIAN.attrs(function=of, exponent=exponent)
    call = MatrixCall(function, _HERMITIAN, attrs, precision, return_status, NOT_FINITE_BELOW, "`A`")
    result, *status = call.apply(dtype, a)
    return with_status(restore(result), status, restore)


def _may_have_had_negative_eigenvalue(logarithms: Array) -> bool:
    """Conjugate pairs cancel in the trace, and each negative eigenvalue adds pi. NaN adds nothing."""
    with np.errstate(all="ignore"):
        return is_lazy(logarithms) or (
            logarithms.size != 0 and may_hold(np.diagonal(logarithms.imag, 0, -2, -1).sum(-1) > np.pi / 2)
        )


def _squares(function: str, a: Any) -> tuple[Array, DType, Restore]:
    """SciPy takes a lone number as a matrix, integers as doubles, and halves as singles."""
    (a,), restore = adopt(function, {"A": a})
    if a.ndim < 2 and a.size == 1:
        a = a.reshape((1, 1))
    check_matrices(function, a, square=True, name="A")
    check_dtype(function, "A", a.dtype)
    return a, np.result_type(a.dtype, np.float32 if a.dtype.kind in "fc" else np.float64), restore
