"""Stand-ins for PyTorch's QR, eigenvalues and singular values, and for what is made of those."""

from typing import Any

import numpy as np
import torch
from torch import linalg as own
from torch import return_types

from .._frameworks.pytorch import has_any
from .._torch import FROM_TORCH
from ._routing import adjoint, fit_together, has_failed, kernel, stands_in

_SPECTRAL = (2, -2, "nuc")


@stands_in(own.qr, square=False, widens=True)
def qr(A: Any, mode: str = "reduced") -> Any:
    if mode not in ("reduced", "complete", "r"):
        return NotImplemented
    q, r = kernel("Qr", A, full_matrices=mode == "complete", compute_q=mode != "r")
    return return_types.linalg_qr((A.new_empty(0) if mode == "r" else q, r))


@stands_in(own.eigh, widens=True)
def eigh(input: Any, UPLO: str = "L") -> Any:
    if (found := _hermitian(input, UPLO, True)) is NotImplemented:
        return found
    return return_types.linalg_eigh(found)


@stands_in(own.eigvalsh, widens=True)
def eigvalsh(input: Any, UPLO: str = "L") -> Any:
    return found if (found := _hermitian(input, UPLO, False)) is NotImplemented else found[0]


def _hermitian(a: Any, triangle: str, with_vectors: bool) -> Any:
    if triangle not in ("L", "U", "l", "u"):
        return NotImplemented
    values, vectors, status = kernel("SelfAdjointEigV2", a.mH if triangle in "Uu" else a, compute_v=with_vectors)
    return NotImplemented if has_failed(status, "linalg.eigh") else (_real(values), vectors)


def _real(x: Any) -> Any:
    return x.real.contiguous() if x.is_complex() else x


@stands_in(own.eig, widens=True)
def eig(input: Any) -> Any:
    *found, status = _general(input, True)
    return NotImplemented if has_failed(status, "torch.linalg.eig") else return_types.linalg_eig(found)


@stands_in(own.eigvals, widens=True)
def eigvals(input: Any) -> Any:
    values, _, status = _general(input, False)
    return NotImplemented if has_failed(status, "torch.linalg.eig") else values


def _general(a: Any, with_vectors: bool) -> Any:
    return kernel("Eig", a, compute_v=with_vectors, Tout=np.result_type(FROM_TORCH[a.dtype], np.complex64))


@stands_in(own.svd, square=False, widens=True)
def svd(A: Any, full_matrices: bool = True, *, driver: str | None = None) -> Any:
    if driver is not None:
        return NotImplemented
    s, u, v, status = kernel("Svd", A, compute_uv=True, full_matrices=full_matrices)
    return (
        NotImplemented if has_failed(status, "linalg.svd") else return_types.linalg_svd((u, _real(s), adjoint(v)))
    )


@stands_in(torch.svd, square=False, widens=True)
def old_svd(input: Any, some: bool = True, compute_uv: bool = True) -> Any:
    s, u, v, status = kernel("Svd", input, compute_uv=compute_uv, full_matrices=not some)
    if not compute_uv:
        u, v = (input.new_zeros(*input.shape[:-2], side, side) for side in input.shape[-2:])
    return NotImplemented if has_failed(status, "linalg.svd") else return_types.svd((u, _real(s), v))


@stands_in(own.svdvals, square=False, widens=True)
def svdvals(A: Any, *, driver: str | None = None) -> Any:
    if driver is not None:
        return NotImplemented
    s, _, _, status = kernel("Svd", A, compute_uv=False, full_matrices=False)
    return NotImplemented if has_failed(status, "linalg.svd") else _real(s)


@stands_in(own.pinv, square=False)
def pinv(input: Any, rcond: Any = None, hermitian: bool = False, *, atol: Any = None, rtol: Any = None) -> Any:
    cutoff = _cutoff(input, rtol if rcond is None else rcond)
    if cutoff is None or hermitian or atol is not None or None not in (rcond, rtol):
        return NotImplemented
    if torch._C._is_any_autocast_enabled():
        return NotImplemented
    inverse, status = kernel("MatrixPseudoInverse", input, rcond=cutoff)
    return NotImplemented if has_failed(status, "linalg.svd") else inverse


def _cutoff(a: Any, given: Any) -> float | None:
    if given is None:
        return float(torch.finfo(a.dtype).eps * int(max(a.shape[-2:])))
    return float(given) if type(given) in (int, float) and given >= 0 else None


@stands_in(own.lstsq, 2, square=False, widens=True)
def lstsq(input: Any, b: Any, rcond: Any = None, *, driver: str | None = None) -> Any:
    """For the CPU's default driver, which gives the solution of least norm and the rank."""
    are_vectors = b.ndim == 1 or (b.ndim == input.ndim - 1 and b.shape == input.shape[:-1])
    sides, cutoff = b[..., None] if are_vectors else b, _cutoff(input, rcond)
    if cutoff is None or not input.is_cpu or driver not in (None, "gelsy"):
        return NotImplemented
    if sides.ndim != input.ndim or not fit_together(input, sides):
        return NotImplemented
    inverse, status = kernel("MatrixPseudoInverse", input, rcond=cutoff)
    if has_failed(status, "linalg.svd"):
        return NotImplemented
    (x,), values = kernel("BatchMatMulV2", inverse, sides, adj_x=False, adj_y=False), svdvals(input.detach())
    rank, nothing = (values > values[..., :1] * cutoff).sum(-1), values.new_empty(0)
    return return_types.linalg_lstsq((x[..., 0] if are_vectors else x, nothing, rank, nothing.clone()))


@stands_in(own.matrix_rank, square=False, widens=True)
def matrix_rank(
    input: Any, tol: Any = None, hermitian: bool = False, *, atol: Any = None, rtol: Any = None
) -> Any:
    if hermitian or any(x is not None and type(x) not in (int, float) for x in (tol, atol, rtol)):
        return NotImplemented
    if tol is not None and (atol is not None or rtol is not None):
        return NotImplemented
    floor = (atol if tol is None else tol) or 0
    share = (0 if floor > 0 or tol is not None else _cutoff(input, None)) if rtol is None else rtol
    values = svdvals(input.detach())
    return (values > (values[..., :1] * share).clamp(min=floor)).sum(-1)


@stands_in(own.cond, square=False, widens=True)
def cond(input: Any, p: Any = None) -> Any:
    if p is not None and not (_is_spectral(p) and p != "nuc"):
        return NotImplemented
    values = svdvals(input)
    return values[..., -1] / values[..., 0] if p == -2 else values[..., 0] / values[..., -1]


def _is_spectral(order: object) -> bool:
    return type(order) in (int, float, str) and order in _SPECTRAL


@stands_in(own.matrix_norm, square=False)
def matrix_norm(input: Any, ord: Any = "fro", dim: Any = (-2, -1), keepdim: bool = False) -> Any:
    is_pair = isinstance(dim, tuple | list) and len(dim) == 2
    if not (_is_spectral(ord) and is_pair and all(type(x) is int and -input.ndim <= x < input.ndim for x in dim)):
        return NotImplemented
    first, second = sorted(axis % input.ndim for axis in dim)
    if first == second:
        return NotImplemented
    values = svdvals(input.movedim((first, second), (-2, -1)))
    norms = values.sum(-1) if ord == "nuc" else values.amax(-1) if ord > 0 else values.amin(-1)
    return norms.unsqueeze(first).unsqueeze(second) if keepdim else norms


@stands_in(own.norm, square=False)
def norm(input: Any, ord: Any = None, dim: Any = None, keepdim: bool = False) -> Any:
    axes = (0, 1) if dim is None and input.ndim == 2 else dim
    return matrix_norm.__wrapped__(input, ord, axes, keepdim)  # type: ignore[attr-defined]


@stands_in(own.matrix_exp)
def matrix_exp(input: Any) -> Any:
    exponential, status = kernel("MatrixExponential", input)
    return NotImplemented if has_any(status) else exponential


# Older versions of PyTorch lack these two.
if hasattr(own, "polar"):

    @stands_in(own.polar, square=False)
    def polar(A: Any) -> Any:
        if A.shape[-2] < A.shape[-1]:
            return NotImplemented
        *factors, status = kernel("Polar", A)
        return NotImplemented if has_failed(status, "linalg.svd") else return_types.linalg_polar(factors)


if hasattr(own, "matrix_sqrth"):

    @stands_in(own.matrix_sqrth, widens=True)
    def matrix_sqrth(input: Any) -> Any:
        root, status = kernel("HermitianFunction", input, function="sqrt", exponent=1.0)
        return NotImplemented if has_failed(status, "linalg.eigh") else root
