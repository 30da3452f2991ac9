"""Cholesky, QR, eigenvalues and singular values."""

from typing import Any, Literal, NamedTuple, overload

import numpy as np

from .._built_in import OPS
from .._detour import through_host
from .._face import as_flag, check_choice, numpy_face
from .._foreign import Array, Restore, is_lazy
from .._matrix_call import MatrixCall, Precision, is_not_finite_below
from ._common import conjugate, matrices, mirrored, real_part, with_status

_QR, _EIG, _EIGH, _SVD = OPS["Qr"], OPS["Eig"], OPS["SelfAdjointEigV2"], OPS["Svd"]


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
    """The lower Cholesky factor of each matrix, or the upper. Only that triangle of `a` is read."""
    upper = as_flag("cholesky", "upper", upper)
    a, dtype, restore = matrices("cholesky", a, square=True)
    call = MatrixCall("cholesky", OPS["Cholesky"], (), precision, return_status, is_not_finite_below)
    factor, *status = call.apply(dtype, a.swapaxes(-1, -2) if upper else a)
    return with_status(restore(factor.swapaxes(-1, -2) if upper else factor), status, restore)


@overload
def qr(a: Any, mode: Literal["reduced", "complete"] = ..., *, precision: Precision = ...) -> QRResult: ...
@overload
def qr(a: Any, mode: Literal["r"], *, precision: Precision = ...) -> Array: ...
@numpy_face
def qr(a: Any, mode: str = "reduced", *, precision: Precision = "input") -> Any:
    """The QR factorisation of each matrix. The signs of the columns of `Q` may differ from NumPy's."""
    check_choice("qr", "mode", mode, ("reduced", "complete", "r"))
    a, dtype, restore = matrices("qr", a, square=False)
    q, r = MatrixCall("qr", _QR, _QR.attrs(full_matrices=mode == "complete"), precision).apply(dtype, a)
    return restore(r) if mode == "r" else QRResult(restore(q), restore(r))


@overload
def eig(a: Any, *, precision: Precision = ..., return_status: Literal[False] = ...) -> EigResult: ...
@overload
def eig(a: Any, *, precision: Precision = ..., return_status: bool) -> Any: ...
@numpy_face
def eig(a: Any, *, precision: Precision = "input", return_status: bool = False) -> Any:
    """The eigenvalues of each matrix, ascending by modulus, and its right eigenvectors.

    They are real if `a` is real and so are all the eigenvalues of the batch, unless `a` is a Dask array.
    """
    (values, vectors, *status), restore = _eig("eig", a, True, precision, return_status)
    return with_status(EigResult(restore(values), restore(vectors)), status, restore)


@numpy_face
def eigvals(a: Any, *, precision: Precision = "input", return_status: bool = False) -> Array:
    """The eigenvalues of each matrix, as `eig` gives them."""
    (values, _, *status), restore = _eig("eigvals", a, False, precision, return_status)
    return with_status(restore(values), status, restore)


@overload
def eigh(
    a: Any, UPLO: str = ..., *, precision: Precision = ..., return_status: Literal[False] = ...
) -> EighResult: ...
@overload
def eigh(a: Any, UPLO: str = ..., *, precision: Precision = ..., return_status: bool) -> Any: ...
@numpy_face
def eigh(a: Any, UPLO: str = "L", *, precision: Precision = "input", return_status: bool = False) -> Any:
    """The ascending eigenvalues, and the eigenvectors, of each Hermitian matrix. Only triangle `UPLO` is read."""
    (values, vectors, *status), restore = _eigh("eigh", a, UPLO, True, precision, return_status)
    # The upper triangle was read as the lower one of the transpose, which is the conjugate.
    vectors = conjugate(vectors) if UPLO in "Uu" else vectors
    return with_status(EighResult(restore(real_part(values)), restore(vectors)), status, restore)


@numpy_face
def eigvalsh(a: Any, UPLO: str = "L", *, precision: Precision = "input", return_status: bool = False) -> Array:
    """The ascending eigenvalues of each Hermitian matrix. Only triangle `UPLO` is read."""
    (values, _, *status), restore = _eigh("eigvalsh", a, UPLO, False, precision, return_status)
    return with_status(restore(real_part(values)), status, restore)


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
@numpy_face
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
    """The descending singular values of each matrix."""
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
    if dtype.kind == "f" and not is_lazy(values) and not (values.imag > 0).any():
        values, vectors = real_part(values), real_part(vectors)
    return [values, vectors, *status], restore


def _eigh(
    function: str, a: Any, triangle: str, with_vectors: bool, precision: Precision, return_status: bool
) -> tuple[list[Array], Restore]:
    check_choice(function, "UPLO", triangle, ("L", "U", "l", "u"))
    a, dtype, restore = matrices(function, a, square=True)
    attrs = _EIGH.attrs(compute_v=with_vectors)
    call = MatrixCall(function, _EIGH, attrs, precision, return_status, is_not_finite_below)
    return call.apply(dtype, a.swapaxes(-1, -2) if triangle in "Uu" else a), restore
