"""Cholesky, QR, eigenvalues and singular values."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .._built_in import OPS
from .._detour import through_host
from .._dtypes import DType
from .._face import as_flag, check_choice, numpy_face
from .._failures import NOT_FINITE_BELOW
from .._foreign import Array, Restore
from .._frameworks import adopt
from .._matrix_call import MatrixCall, Precision
from ..errors import InvalidArgumentError
from ._common import (
    check_matrices,
    conjugate,
    joint_batch,
    matrices,
    may_hold,
    mirrored,
    promoted,
    real_part,
    with_status,
    working_dtype,
)

_QR, _EIG, _EIGH, _SVD = OPS["Qr"], OPS["Eig"], OPS["SelfAdjointEigV2"], OPS["Svd"]
_TRIANGULAR = OPS["MatrixTriangularSolve"]


class EigResult(NamedTuple):
    eigenvalues: Array
    eigenvectors: Array


class EighResult(NamedTuple):
    eigenvalues: Array
    eigenvectors: Array


class QRResult(NamedTuple):
    Q: Array
    R: Array


class SVDResult(NamedTuple):
    U: Array
    S: Array
    Vh: Array


@numpy_face
def cholesky(
    a: Any, /, *, upper: bool = False, precision: Precision = "input", return_status: bool = False
) -> Array:
    """The Cholesky factor of each Hermitian positive definite matrix.

    Parameters
    ----------
    a : (..., n, n) array
    upper : bool
        Read the upper triangle of `a` and give the upper factor. By default only the lower one is read.

    Returns
    -------
    factor : (..., n, n) array
        The lower triangular `L` with `a = L @ L.conj().mT`, or with `upper` its conjugate transpose.

    Examples
    --------
    >>> opsmith.linalg.cholesky([[4, 2], [2, 10]]).tolist()
    [[2.0, 0.0], [1.0, 3.0]]
    """
    upper = as_flag("cholesky", "upper", upper)
    a, dtype, restore = matrices("cholesky", a, square=True)
    call = MatrixCall("cholesky", OPS["Cholesky"], (), precision, return_status, NOT_FINITE_BELOW)
    factor, *status = call.apply(dtype, a.swapaxes(-1, -2) if upper else a)
    return with_status(restore(factor.swapaxes(-1, -2) if upper else factor), status, restore)


@numpy_face
def qr(a: Any, mode: str = "reduced", *, precision: Precision = "input") -> QRResult | Array:
    """The factorisation `a = Q @ R` of each matrix. The signs of the columns of `Q` may differ from NumPy's.

    Parameters
    ----------
    a : (..., m, n) array
    mode : {"reduced", "complete", "r"}
        Below, `k` is `m` for "complete", and otherwise `min(m, n)`. "r" gives `R` alone.

    Returns
    -------
    Q : (..., m, k) array with orthonormal columns
    R : (..., k, n) array, upper triangular

    Examples
    --------
    >>> Q, R = opsmith.linalg.qr([[3], [4]])
    >>> Q.shape, abs(R)
    ((2, 1), array([[5.]]))
    """
    check_choice("qr", "mode", mode, ("reduced", "complete", "r"))
    a, dtype, restore = matrices("qr", a, square=False)
    attrs = _QR.attrs(full_matrices=mode == "complete", compute_q=mode != "r")
    q, r = MatrixCall("qr", _QR, attrs, precision).apply(dtype, a)
    return restore(r) if mode == "r" else QRResult(restore(q), restore(r))


@numpy_face
def eig(a: Any, *, precision: Precision = "input", return_status: bool = False) -> EigResult:
    """The eigenvalues and right eigenvectors of each square matrix.

    They are real if `a` is real and so are all the eigenvalues of the batch, unless those have no values yet.

    Parameters
    ----------
    a : (..., n, n) array

    Returns
    -------
    eigenvalues : (..., n) array, ascending by modulus
    eigenvectors : (..., n, n) array, with a unit column for each eigenvalue

    Examples
    --------
    >>> values, vectors = opsmith.linalg.eig([[3, 1], [0, -2]])
    >>> values, abs(vectors[:, 1])
    (array([-2.,  3.]), array([1., 0.]))
    """
    (values, vectors, *status), restore = _eig("eig", a, True, precision, return_status)
    return with_status(EigResult(restore(values), restore(vectors)), status, restore)


@numpy_face
def eigvals(a: Any, *, precision: Precision = "input", return_status: bool = False) -> Array:
    """The eigenvalues of each square matrix. They are real or complex as in `eig`.

    Parameters
    ----------
    a : (..., n, n) array

    Returns
    -------
    eigenvalues : (..., n) array, ascending by modulus

    Examples
    --------
    >>> opsmith.linalg.eigvals([[3, 1], [0, -2]])
    array([-2.,  3.])
    """
    (values, _, *status), restore = _eig("eigvals", a, False, precision, return_status)
    return with_status(restore(values), status, restore)


@numpy_face
def eigh(
    a: Any, UPLO: str = "L", *, b: Any = None, precision: Precision = "input", return_status: bool = False
) -> EighResult:
    """The eigenvalues and eigenvectors of each Hermitian, or real symmetric, matrix.

    Parameters
    ----------
    a : (..., n, n) array
    UPLO : {"L", "U"}
        The triangle of `a`, and of `b`, that is read: lower or upper.
    b : (..., n, n) array of Hermitian positive definite matrices, optional
        Solve `a @ v = value * b @ v`, as SciPy does. The batches broadcast.

    Returns
    -------
    eigenvalues : (..., n) real array, ascending
    eigenvectors : (..., n, n) array, with a column for each eigenvalue
        They are orthonormal, or with `b` such that `v.conj().mT @ b @ v` is the identity.

    Examples
    --------
    >>> values, vectors = opsmith.linalg.eigh([[2, 1], [1, 2]])
    >>> values, vectors.shape
    (array([1., 3.]), (2, 2))
    """
    (values, vectors, *status), restore = _eigh("eigh", a, b, UPLO, True, precision, return_status)
    # The upper triangle was read as the lower one of the transpose, which is the conjugate.
    vectors = conjugate(vectors) if UPLO in "Uu" else vectors
    return with_status(EighResult(restore(real_part(values)), restore(vectors)), status, restore)


@numpy_face
def eigvalsh(
    a: Any, UPLO: str = "L", *, b: Any = None, precision: Precision = "input", return_status: bool = False
) -> Array:
    """The eigenvalues of each Hermitian, or real symmetric, matrix.

    Parameters
    ----------
    a : (..., n, n) array
    UPLO : {"L", "U"}
        The triangle of `a`, and of `b`, that is read: lower or upper.
    b : (..., n, n) array of Hermitian positive definite matrices, optional
        Solve the generalised problem, as `eigh` does.

    Returns
    -------
    eigenvalues : (..., n) real array, ascending

    Examples
    --------
    >>> opsmith.linalg.eigvalsh([[2, 1], [1, 2]])
    array([1., 3.])
    """
    (values, _, *status), restore = _eigh("eigvalsh", a, b, UPLO, False, precision, return_status)
    return with_status(restore(real_part(values)), status, restore)


@numpy_face
def svd(
    a: Any,
    full_matrices: bool = True,
    compute_uv: bool = True,
    hermitian: bool = False,
    *,
    precision: Precision = "input",
    return_status: bool = False,
) -> SVDResult | Array:
    """The singular value decomposition of each matrix: `a = U[..., :k] * S[..., None, :] @ Vh[..., :k, :]`.

    Parameters
    ----------
    a : (..., m, n) array
    full_matrices : bool
        Make `U` and `Vh` square. If false, they hold only `k = min(m, n)` singular vectors.
    compute_uv : bool
        If false, the result is `S` alone.
    hermitian : bool
        Take `a` as Hermitian, and read only its lower triangle.

    Returns
    -------
    U : (..., m, m) or (..., m, k) array, with the left singular vectors as columns
    S : (..., k) real array of singular values, descending
    Vh : (..., n, n) or (..., k, n) array, with the conjugated right singular vectors as rows

    Examples
    --------
    >>> U, S, Vh = opsmith.linalg.svd([[0, 2], [3, 0], [0, 0]], full_matrices=False)
    >>> S, np.allclose(U * S @ Vh, [[0, 2], [3, 0], [0, 0]])
    (array([3., 2.]), True)
    """
    compute_uv, hermitian = as_flag("svd", "compute_uv", compute_uv), as_flag("svd", "hermitian", hermitian)
    attrs = _SVD.attrs(compute_uv=compute_uv, full_matrices=as_flag("svd", "full_matrices", full_matrices))
    a, dtype, restore = matrices("svd", a, square=hermitian)
    call = MatrixCall("svd", _SVD, attrs, precision, return_status)
    s, u, v, *status = call.apply(dtype, mirrored("svd", a.astype(dtype, copy=False)) if hermitian else a)
    s = restore(real_part(s))
    result = SVDResult(restore(u), s, restore(conjugate(v).swapaxes(-1, -2))) if compute_uv else s
    return with_status(result, status, restore)


@numpy_face
def svdvals(x: Any, /, *, precision: Precision = "input", return_status: bool = False) -> Array:
    """The singular values of each matrix.

    Parameters
    ----------
    x : (..., m, n) array

    Returns
    -------
    S : (..., min(m, n)) real array, descending

    Examples
    --------
    >>> opsmith.linalg.svdvals([[0, 2], [3, 0]])
    array([3., 2.])
    """
    x, dtype, restore = matrices("svdvals", x, square=False, name="x")
    attrs = _SVD.attrs(compute_uv=False, full_matrices=False)
    s, _, _, *status = MatrixCall("svdvals", _SVD, attrs, precision, return_status, subject="`x`").apply(dtype, x)
    return with_status(restore(real_part(s)), status, restore)


def _eig(
    function: str, a: Any, with_vectors: bool, precision: Precision, return_status: bool
) -> tuple[list[Array], Restore]:
    a, dtype, restore = matrices(function, a, square=True)
    (a,), restore = through_host(function, "it", [a], restore)
    attrs = _EIG.attrs(compute_v=with_vectors, Tout=np.result_type(dtype, np.complex64))
    call = MatrixCall(function, _EIG, attrs, precision, return_status)
    values, vectors, *status = call.apply(dtype, a)
    # A matrix that failed has NaN, which is not positive.
    if dtype.kind == "f" and not may_hold(values.imag > 0):
        values, vectors = real_part(values), real_part(vectors)
    return [values, vectors, *status], restore


def _eigh(
    function: str, a: Any, b: Any, triangle: str, with_vectors: bool, precision: Precision, return_status: bool
) -> tuple[list[Array], Restore]:
    def as_lower(x: Array) -> Array:
        return x.swapaxes(-1, -2) if triangle in "Uu" else x

    check_choice(function, "UPLO", triangle, ("L", "U", "l", "u"))
    attrs = _EIGH.attrs(compute_v=with_vectors)
    call = MatrixCall(function, _EIGH, attrs, precision, return_status, NOT_FINITE_BELOW)
    if b is None:
        a, dtype, restore = matrices(function, a, square=True)
        return call.apply(dtype, as_lower(a)), restore
    (a, b), restore = adopt(function, {"a": a, "b": b})
    check_matrices(function, a, square=True)
    if b.shape[-2:] != a.shape[-2:]:
        raise InvalidArgumentError(
            f"{function}: `b` must have the order of `a`, {a.shape[-1]}, but has shape {b.shape}"
        )
    joint_batch(function, a=a.shape[:-2], b=b.shape[:-2])
    (a, b), restore = through_host(function, "`b`", [a, b], restore)
    return _generalised(call, promoted(function, a=a.dtype, b=b.dtype), as_lower(a), as_lower(b)), restore


@np.errstate(all="ignore")
def _generalised(call: MatrixCall, dtype: DType, a: Array, b: Array) -> list[Array]:
    """With `b = L Lᴴ`, it is the ordinary problem of `L⁻¹ a L⁻ᴴ` (Golub and Van Loan, section 8.7.2)."""
    working = working_dtype(dtype, call.precision)
    factor, *failed = replace(call, op=OPS["Cholesky"], attrs=(), subject="`b`").apply(working, b)

    def solved(x: Array, adjoint: bool = False) -> Array:
        attrs = _TRIANGULAR.attrs(lower=True, adjoint=adjoint, unit_diagonal=False, check_finite=False)
        return replace(call, op=_TRIANGULAR, attrs=attrs, return_status=True).apply(working, factor, x)[0]

    half = solved(mirrored(call.function, a.astype(working)))
    values, vectors, *status = call.apply(working, solved(conjugate(half).swapaxes(-1, -2)))
    vectors = solved(vectors, adjoint=True) if vectors.ndim > 1 else vectors
    status = [np.where(first != 0, first, second) for first, second in zip(failed, status, strict=True)]
    return [values.astype(dtype, copy=False), vectors.astype(dtype, copy=False), *status]
