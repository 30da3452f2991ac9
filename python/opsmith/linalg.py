"""`numpy.linalg`, with opsmith's kernels behind the solvers and factorisations. Other names are NumPy's own.

Each of ours takes `precision="double"`, to compute float32 and complex64 in double precision as NumPy does. Those
that can fail take `return_status=True`, to give `(result, status)`: an `opsmith.Status` for each matrix, NaN for
the results of those that failed, and no exception.
"""

from typing import Any, Literal, NamedTuple, overload

import numpy as np
from numpy.linalg import (
    LinAlgError,
    cond,
    cross,
    diagonal,
    eig,
    eigvals,
    lstsq,
    matmul,
    matrix_norm,
    matrix_power,
    matrix_rank,
    matrix_transpose,
    multi_dot,
    norm,
    outer,
    pinv,
    tensordot,
    tensorinv,
    tensorsolve,
    trace,
    vecdot,
    vector_norm,
)

from ._dtypes import DType
from ._foreign import Array, Restore, adopt, is_lazy, scalar_if_0d
from ._matrix_call import MatrixCall, Precision, is_not_finite, is_not_finite_below, promoted
from .errors import InvalidArgumentError, InvalidArgumentLinAlgError

__all__ = [
    "LinAlgError",
    "cholesky",
    "cond",
    "cross",
    "det",
    "diagonal",
    "eig",
    "eigh",
    "eigvals",
    "eigvalsh",
    "inv",
    "lstsq",
    "matmul",
    "matrix_norm",
    "matrix_power",
    "matrix_rank",
    "matrix_transpose",
    "multi_dot",
    "norm",
    "outer",
    "pinv",
    "qr",
    "slogdet",
    "solve",
    "solve_triangular",
    "svd",
    "svdvals",
    "tensordot",
    "tensorinv",
    "tensorsolve",
    "trace",
    "vecdot",
    "vector_norm",
]


class EighResult(NamedTuple):
    eigenvalues: Array
    eigenvectors: Array


class QRResult(NamedTuple):
    Q: Array
    R: Array


class SlogdetResult(NamedTuple):
    sign: Array
    logabsdet: Array


class SVDResult(NamedTuple):
    U: Array
    S: Array
    Vh: Array


def solve(a: Any, b: Any, *, precision: Precision = "input", return_status: bool = False) -> Array:
    """Solves `a @ x = b`. `b` is one vector if it has one axis, and otherwise a stack of matrices."""
    (a, b), restore = adopt("solve", {"a": a, "b": b})
    _check_matrices("solve", a, square=True)
    call = MatrixCall("solve", "MatrixSolve", (False,), precision, return_status, is_not_finite)
    return _solution(call, promoted("solve", a.dtype, b.dtype), a, b, restore)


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
    """Solves `a @ x = b` for a triangular `a`, or its transpose or adjoint, as `scipy.linalg.solve_triangular`."""
    name = "solve_triangular"
    (a, b), restore = adopt(name, {"a": a, "b": b})
    _check_choice(name, "trans", trans, (0, 1, 2, "N", "T", "C"))
    _check_matrices(name, a, square=True)
    dtype = np.result_type(a.dtype, b.dtype, np.float32)
    if dtype.char not in "fdFD":
        raise TypeError(
            f"{name}: `a` and `b` have dtypes {a.dtype} and {b.dtype}, which are unsupported in linalg"
        )
    if check_finite:
        a, b = _finite(a, "a"), _finite(b, "b")
    if unit_diagonal:
        a = np.where(np.eye(a.shape[-1], dtype=bool), np.ones((), a.dtype), a)
    if trans in (1, "T"):
        a, lower = a.swapaxes(-1, -2), not lower
    attrs = (bool(lower), trans in (2, "C"))
    call = MatrixCall(name, "MatrixTriangularSolve", attrs, precision, return_status, _has_no_zero_pivot)
    return _solution(call, dtype, a, b, restore)


def inv(a: Any, *, precision: Precision = "input", return_status: bool = False) -> Array:
    """The inverse of each matrix."""
    a, dtype, restore = _matrices("inv", a, square=True)
    call = MatrixCall("inv", "MatrixInverse", (False,), precision, return_status, is_not_finite)
    inverse, *status = call.apply(dtype, a)
    return _with(restore(inverse), status, restore)


def det(a: Any, *, precision: Precision = "input") -> Array:
    """The determinant of each matrix."""
    a, dtype, restore = _matrices("det", a, square=True)
    return restore(scalar_if_0d(MatrixCall("det", "MatrixDeterminant", (), precision).apply(dtype, a)[0]))


def slogdet(a: Any, *, precision: Precision = "input") -> SlogdetResult:
    """The sign of each determinant, and the logarithm of its modulus."""
    a, dtype, restore = _matrices("slogdet", a, square=True)
    sign, logarithm = MatrixCall("slogdet", "LogMatrixDeterminant", (), precision).apply(dtype, a)
    return SlogdetResult(restore(scalar_if_0d(sign)), restore(scalar_if_0d(_real(logarithm))))


def cholesky(
    a: Any, /, *, upper: bool = False, precision: Precision = "input", return_status: bool = False
) -> Array:
    """The lower Cholesky factor of each matrix, or the upper. Only that triangle of `a` is read."""
    a, dtype, restore = _matrices("cholesky", a, square=True)
    call = MatrixCall("cholesky", "Cholesky", (), precision, return_status, is_not_finite_below)
    factor, *status = call.apply(dtype, a.swapaxes(-1, -2) if upper else a)
    return _with(restore(factor.swapaxes(-1, -2) if upper else factor), status, restore)


@overload
def qr(a: Any, mode: Literal["reduced", "complete"] = ..., *, precision: Precision = ...) -> QRResult: ...
@overload
def qr(a: Any, mode: Literal["r"], *, precision: Precision = ...) -> Array: ...
def qr(a: Any, mode: str = "reduced", *, precision: Precision = "input") -> Any:
    """The QR factorisation of each matrix. The signs of the columns of `Q` may differ from NumPy's."""
    _check_choice("qr", "mode", mode, ("reduced", "complete", "r"))
    a, dtype, restore = _matrices("qr", a, square=False)
    q, r = MatrixCall("qr", "Qr", (mode == "complete",), precision).apply(dtype, a)
    return restore(r) if mode == "r" else QRResult(restore(q), restore(r))


@overload
def eigh(
    a: Any, UPLO: str = ..., *, precision: Precision = ..., return_status: Literal[False] = ...
) -> EighResult: ...
@overload
def eigh(a: Any, UPLO: str = ..., *, precision: Precision = ..., return_status: bool) -> Any: ...
def eigh(a: Any, UPLO: str = "L", *, precision: Precision = "input", return_status: bool = False) -> Any:
    """The ascending eigenvalues, and the eigenvectors, of each Hermitian matrix. Only triangle `UPLO` is read."""
    (values, vectors, *status), restore = _eigh("eigh", a, UPLO, True, precision, return_status)
    # The upper triangle was read as the lower one of the transpose, which is the conjugate.
    vectors = _conjugate(vectors) if UPLO in "Uu" else vectors
    return _with(EighResult(restore(_real(values)), restore(vectors)), status, restore)


def eigvalsh(a: Any, UPLO: str = "L", *, precision: Precision = "input", return_status: bool = False) -> Array:
    """The ascending eigenvalues of each Hermitian matrix. Only triangle `UPLO` is read."""
    (values, _, *status), restore = _eigh("eigvalsh", a, UPLO, False, precision, return_status)
    return _with(restore(_real(values)), status, restore)


@overload
def svd(
    a: Any,
    full_matrices: bool = ...,
    compute_uv: Literal[True] = ...,
    hermitian: bool = ...,
    *,
    precision: Precision = ...,
    return_status: Literal[False] = ...,
) -> SVDResult: ...
@overload
def svd(
    a: Any,
    full_matrices: bool = ...,
    compute_uv: bool = ...,
    hermitian: bool = ...,
    *,
    precision: Precision = ...,
    return_status: bool = ...,
) -> Any: ...
def svd(
    a: Any,
    full_matrices: bool = True,
    compute_uv: bool = True,
    hermitian: bool = False,
    *,
    precision: Precision = "input",
    return_status: bool = False,
) -> Any:
    """The singular value decomposition of each matrix. With `hermitian`, only the lower triangle is read."""
    a, dtype, restore = _matrices("svd", a, square=hermitian)
    call = MatrixCall("svd", "Svd", (bool(compute_uv), bool(full_matrices)), precision, return_status)
    s, u, v, *status = call.apply(dtype, _mirrored(a.astype(dtype, copy=False)) if hermitian else a)
    s = restore(_real(s))
    result = SVDResult(restore(u), s, restore(_conjugate(v).swapaxes(-1, -2))) if compute_uv else s
    return _with(result, status, restore)


def svdvals(x: Any, /, *, precision: Precision = "input", return_status: bool = False) -> Array:
    """The descending singular values of each matrix."""
    return svd(x, compute_uv=False, precision=precision, return_status=return_status)


def _matrices(function: str, a: Any, square: bool) -> tuple[Array, DType, Restore]:
    (a,), restore = adopt(function, {"a": a})
    _check_matrices(function, a, square)
    return a, promoted(function, a.dtype), restore


def _check_matrices(function: str, a: Array, square: bool) -> None:
    if a.ndim < 2 or (square and a.shape[-1] != a.shape[-2]):
        wanted = "[.., n, n]" if square else "[.., m, n]"
        raise InvalidArgumentLinAlgError(f"{function}: `a` must have shape {wanted}, but has {a.shape}")


def _check_choice(function: str, name: str, value: object, choices: tuple[object, ...]) -> None:
    if value not in choices:
        raise InvalidArgumentError(f"{function}: `{name}` must be one of {choices}, but is {value!r}")


def _solution(call: MatrixCall, dtype: DType, a: Array, b: Array, restore: Restore) -> Array:
    if b.ndim == 0 or b.shape[-min(b.ndim, 2)] != a.shape[-1]:
        wanted = f"({a.shape[-1]},) or [.., {a.shape[-1]}, k]"
        raise InvalidArgumentError(f"{call.function}: `b` must have shape {wanted} to fit `a`, but has {b.shape}")
    x, *status = call.apply(dtype, a, b[:, None] if b.ndim == 1 else b)
    return _with(restore(x[..., 0] if b.ndim == 1 else x), status, restore)


def _eigh(
    function: str, a: Any, triangle: str, with_vectors: bool, precision: Precision, return_status: bool
) -> tuple[list[Array], Restore]:
    _check_choice(function, "UPLO", triangle, ("L", "U", "l", "u"))
    a, dtype, restore = _matrices(function, a, square=True)
    call = MatrixCall(function, "SelfAdjointEigV2", (with_vectors,), precision, return_status, is_not_finite_below)
    return call.apply(dtype, a.swapaxes(-1, -2) if triangle in "Uu" else a), restore


def _with(result: Any, status: list[Array], restore: Restore) -> Any:
    return (result, restore(status[0])) if status else result


def _real(x: Array) -> Array:
    return x.real.copy() if x.dtype.kind == "c" else x


def _conjugate(x: Array) -> Array:
    return x.conj() if x.dtype.kind == "c" else x


def _mirrored(a: Array) -> Array:
    """The Hermitian matrices that lower triangles stand for."""
    rows, columns = np.indices(a.shape[-2:], sparse=True)
    return np.where(rows > columns, a, np.where(rows < columns, _conjugate(a).swapaxes(-1, -2), a.real))


def _finite(x: Array, argument: str) -> Array:
    if is_lazy(x):
        return x.map_blocks(_finite, argument, meta=x._meta)
    if not np.isfinite(x).all():
        raise InvalidArgumentError(
            f"solve_triangular: `{argument}` must be finite, but has {x[~np.isfinite(x)][0]}"
        )
    return x


def _has_no_zero_pivot(triangles: Array) -> Array:
    return (triangles.diagonal(0, -2, -1) != 0).all(-1)
