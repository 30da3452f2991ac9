"""Stand-ins for PyTorch's solvers, inverses, determinants and products."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import linalg as own
from torch import return_types

from .._foreign import broadcast_shapes
from .._frameworks.pytorch import has_any
from ._routing import are_fit, check, fit_together, kernel, mended, stands_in


@stands_in(own.cholesky_ex, widens=True)
def cholesky_ex(input: Any, *, upper: bool = False, check_errors: bool = False) -> Any:
    factor, info = _cholesky(input, upper)
    if check_errors:
        check(info, "linalg.cholesky_ex")
    return return_types.linalg_cholesky_ex((factor, info))


@stands_in(own.cholesky, widens=True)
def cholesky(input: Any, *, upper: bool = False) -> Any:
    factor, info = _cholesky(input, upper)
    check(info, "linalg.cholesky")
    return factor


def _cholesky(a: Any, upper: bool) -> Sequence[Any]:
    lower = a.mT if upper else a
    factor, status = kernel("Cholesky", lower)
    factor, info = mended(own.cholesky_ex, [lower], [factor], status, "cholesky_ex")
    return factor.mT if upper else factor, info


@stands_in(own.inv_ex, widens=True)
def inv_ex(A: Any, *, check_errors: bool = False) -> Any:
    inverse, info = _inverse(A)
    if check_errors:
        check(info, "linalg.inv_ex")
    return return_types.linalg_inv_ex((inverse, info))


@stands_in(own.inv, widens=True)
def inv(A: Any) -> Any:
    inverse, info = _inverse(A)
    check(info, "linalg.inv")
    return inverse


def _inverse(a: Any) -> Sequence[Any]:
    inverse, status = kernel("MatrixInverse", a, adjoint=False)
    return mended(own.inv_ex, [a], [inverse], status, "lu_factor_ex")


@stands_in(own.solve_ex, 2)
def solve_ex(A: Any, B: Any, *, left: bool = True, check_errors: bool = False) -> Any:
    if (found := _solution(A, B, left)) is None:
        return NotImplemented
    if check_errors:
        check(found[1], "torch.linalg.solve_ex")
    return return_types.linalg_solve_ex(found)


@stands_in(own.solve, 2, widens=True)
def solve(A: Any, B: Any, *, left: bool = True) -> Any:
    if (found := _solution(A, B, left)) is None:
        return NotImplemented
    check(found[1], "torch.linalg.solve")
    return found[0]


def _solution(a: Any, b: Any, left: bool) -> tuple[Any, Any] | None:
    are_vectors = b.ndim == 1 or (b.ndim == a.ndim - 1 and b.shape == a.shape[:-1])
    if b.ndim == 0 or (are_vectors and not left):
        return None
    a, b = (a, b[..., None] if are_vectors else b) if left else (a.mT, b.mT)
    if not fit_together(a, b):
        return None
    x, status = kernel("MatrixSolve", a, b, adjoint=False)
    x, info = mended(_own_of_matrices, [a, b], [x], status, "lu_factor_ex")
    # `info` has the batch of `a` alone.
    extra = info.ndim - (a.ndim - 2)
    info = info[(0,) * extra + tuple(slice(1) if type(n) is int and n == 1 else slice(None) for n in a.shape[:-2])]
    return x[..., 0] if are_vectors else x if left else x.mT, info


def _own_of_matrices(a: Any, b: Any) -> Any:
    """With the batches spelled out, PyTorch cannot take `b` for vectors."""
    batch = broadcast_shapes(a.shape[:-2], b.shape[:-2]) or ()
    return own.solve_ex(a.expand(*batch, -1, -1), b.expand(*batch, -1, -1))


@stands_in(own.solve_triangular, 2)
def solve_triangular(input: Any, B: Any, *, upper: bool, left: bool = True, unitriangular: bool = False) -> Any:
    if B.ndim < 2:
        return NotImplemented
    a, b, lower = (input, B, not upper) if left else (input.mT, B.mT, upper)
    if not fit_together(a, b):
        return NotImplemented
    x = _substituted(a, b, [(lower, False)], unitriangular)
    return x if left or x is NotImplemented else x.mT


def _substituted(a: Any, b: Any, steps: Sequence[tuple[bool, bool]], unit: bool = False) -> Any:
    """Each step says whether it takes the lower triangle, and whether the adjoint. PyTorch divides by a zero."""
    for lower, is_adjoint in steps:
        if b is not NotImplemented:
            attrs = {"lower": lower, "adjoint": is_adjoint, "unit_diagonal": unit, "check_finite": False}
            b, status = kernel("MatrixTriangularSolve", a, b, **attrs)
            b = NotImplemented if has_any(status) else b
    return b


@stands_in(torch.cholesky_solve, 2, square=False, widens=True)
def cholesky_solve(input: Any, input2: Any, upper: bool = False) -> Any:
    if input2.ndim < 2 or input2.shape[-1] != input2.shape[-2] or not fit_together(input2, input):
        return NotImplemented
    return _substituted(input2, input, [(not upper, upper), (not upper, not upper)])


@stands_in(torch.cholesky_inverse, widens=True)
def cholesky_inverse(input: Any, upper: bool = False) -> Any:
    identity = torch.eye(input.shape[-1], dtype=input.dtype, device=input.device)
    return _substituted(input, identity, [(not upper, upper), (not upper, not upper)])


@stands_in(own.lu_factor_ex)
def lu_factor_ex(A: Any, *, pivot: bool = True, check_errors: bool = False) -> Any:
    if not pivot:
        return NotImplemented
    factors = return_types.linalg_lu_factor_ex(_factors(A))
    if check_errors and has_any(factors.info):
        return NotImplemented
    if check_errors:
        check(factors.info, "linalg.inv_ex")
    return factors


@stands_in(own.lu_factor)
def lu_factor(A: Any, *, pivot: bool = True) -> Any:
    if not pivot or has_any((factors := _factors(A))[2]):
        return NotImplemented
    check(factors[2], "linalg.inv")
    return return_types.linalg_lu_factor(factors[:2])


@stands_in(own.lu)
def lu(A: Any, *, pivot: bool = True) -> Any:
    return return_types.linalg_lu(torch.lu_unpack(*_factors(A)[:2])) if pivot else NotImplemented


def _factors(a: Any) -> tuple[Any, ...]:
    packed, order, status = kernel("Lu", a, output_idx_type=np.dtype(np.int32))
    pivots = kernel("PermutationToPivots", order)[0] + 1
    return tuple(mended(own.lu_factor_ex, [a], [packed, pivots], status, "lu_factor_ex"))


@stands_in(own.lu_solve)
def lu_solve(LU: Any, pivots: Any, B: Any, *, left: bool = True, adjoint: bool = False) -> Any:
    if not (torch.is_tensor(pivots) and pivots.dtype is torch.int32 and pivots.shape == LU.shape[:-1]):
        return NotImplemented
    if not (torch.is_tensor(B) and B.dtype is LU.dtype and B.ndim >= 2 and B.device == LU.device == pivots.device):
        return NotImplemented
    x, is_adjoint = (B, adjoint) if left else (B.mH, not adjoint)
    if not (fit_together(LU, x) and are_fit([LU, B], square=True)):
        return NotImplemented
    order, status = kernel("PivotsToPermutation", pivots - 1)
    if has_any(status):
        return NotImplemented
    shape = (*(broadcast_shapes(LU.shape[:-2], x.shape[:-2]) or ()), *x.shape[-2:])
    rows = (order.argsort() if is_adjoint else order.long())[..., None].expand(shape)
    if is_adjoint:
        x = _substituted(LU, _substituted(LU, x, [(False, True)]), [(True, True)], unit=True)
        x = x if x is NotImplemented else x.gather(-2, rows)
    else:
        x = _substituted(LU, x.expand(shape).gather(-2, rows), [(True, False)], unit=True)
        x = _substituted(LU, x, [(False, False)])
    return x if left or x is NotImplemented else x.mH.resolve_conj()


@stands_in(own.det)
def det(A: Any) -> Any:
    return kernel("MatrixDeterminant", A)[0]


@stands_in(own.slogdet)
def slogdet(A: Any) -> Any:
    sign, logarithm = kernel("LogMatrixDeterminant", A)
    return return_types.linalg_slogdet((sign, logarithm.real))


@stands_in(torch.logdet)
def logdet(input: Any) -> Any:
    sign, logarithm = kernel("LogMatrixDeterminant", input)
    return sign.log() + logarithm if input.is_complex() else logarithm.masked_fill(sign < 0, torch.nan)


@stands_in(own.matmul, 2, square=False)
def matmul(input: Any, other: Any) -> Any:
    # One matrix times a batch is one large product for PyTorch.
    if min(input.ndim, other.ndim) < 3 or not fit_together(input.mT, other) or torch._C._is_any_autocast_enabled():
        return NotImplemented
    return _product(input, other)


def _product(a: Any, b: Any) -> Any:
    return kernel("BatchMatMulV2", a, b, adj_x=False, adj_y=False)[0]


@stands_in(own.matrix_power)
def matrix_power(input: Any, n: int) -> Any:
    if type(n) is not int or n in (0, 1) or torch._C._is_any_autocast_enabled():
        return NotImplemented
    squares = [inv(input) if n < 0 else input]
    while len(squares) < abs(n).bit_length():
        squares.append(_product(squares[-1], squares[-1]))
    return functools.reduce(_product, (square for place, square in enumerate(squares) if abs(n) >> place & 1))
