"""Takes a few large matrices on a GPU elsewhere, since our kernels give each only one multiprocessor.

They go to the library that the array came from. That has other rules for failure, so its result counts only if
ours would clearly not have failed. In any doubt the call stays with us.
"""

import contextlib
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from . import _detour
from ._device import DeviceView, OwnQueue, Queue, Solvers, solvers_of
from ._foreign import Array
from ._operator import Operator
from ._signature import Values
from .errors import InvalidArgumentError

# One matrix goes to a library from this order on, and the number that do grows with the square of the order.
LEAST_ORDER = 256
# The same for the host, where the number grows with the order. The back end sends there only results that are
# unique, since a pull-back must meet the same ones. A call that gets here has no pull-back.
LEAST_ON_HOST = 384
_NOT_UNIQUE = {"Qr", "SelfAdjointEigV2", "Svd"}
# Libraries do not scale, so the largest entry must be within this factor of 1.
_MODERATE = 2.0**30
# A pivot that is this many roundings of the entries that made it is not lost.
_CLEAR = 64


class _DoubtError(ArithmeticError):
    """The library's result cannot stand for ours."""


def attempt(op: Operator, queue: Queue, inputs: Values, attrs: Values, with_status: bool) -> list[Array] | None:
    """The outputs of `op.launch`, or `None` if that has to run."""
    a, name = inputs[0], op.signature.name
    if type(a) is not DeviceView or (order := min(a.shape[-2:])) < LEAST_ORDER or name not in _ROUTINES:
        return None
    if queue.kind == "opencl" or not all(type(x) is DeviceView and x.size for x in inputs):
        return None
    wanted = op.infer(inputs, attrs)
    batch = np.broadcast_shapes(*(x.shape[:-2] for x in inputs))
    if math.prod(batch) <= (order / LEAST_ORDER) ** 2 and (solvers := solvers_of(a)):
        outputs = [queue.empty(tuple(shape), dtype) for dtype, shape in wanted]
        options = {attr.name: value for attr, value in zip(op.signature.attrs, attrs, strict=True)}
        if _fill(outputs, solvers, _ROUTINES[name], inputs, options, batch):
            return outputs + [queue.upload(np.zeros(batch, np.uint8))] * with_status
    elif (
        name in _NOT_UNIQUE
        and math.prod(batch) <= order // LEAST_ON_HOST
        and type(queue) is OwnQueue
        and not _detour.is_strict
    ):
        with contextlib.suppress(InvalidArgumentError):
            return [queue.upload(x) for x in op.run((a.numpy(),), attrs, with_status)]
    return None


def _fill(
    outputs: list[DeviceView],
    solvers: Solvers,
    routine: Callable[..., list[Any]],
    inputs: Values,
    options: dict[str, Any],
    batch: tuple[int, ...],
) -> bool:
    try:
        with solvers.scope(), np.errstate(over="ignore", under="ignore"):
            for index in np.ndindex(batch):
                matrices = [solvers.lend(_item(x, index)) for x in inputs]
                if not all(1 / _MODERATE < _fetched(solvers, abs(x).max()) < _MODERATE for x in matrices):
                    return False
                for output, result in zip(outputs, routine(solvers, *matrices, **options), strict=True):
                    if isinstance(result, np.generic):
                        output[index] = output.queue.upload(np.array(result, output.dtype))
                    elif output.size:
                        _require(_fetched(solvers, solvers.xp.isfinite(result).all()))
                        output[index] = solvers.take(result)
    # Each library has its own exceptions for a bad matrix, a lack of memory and a dtype that it does not take.
    except Exception:
        return False
    return True


def _item(x: DeviceView, index: tuple[int, ...]) -> DeviceView:
    """The matrix that broadcasting puts at an index of the batch."""
    own = index[len(index) + 2 - x.ndim :]
    return x[tuple(at % length for at, length in zip(own, x.shape[:-2], strict=True))]


def _fetched(solvers: Solvers, x: Any) -> Array:
    return solvers.take(x).numpy()


def _require(condition: Array) -> None:
    if not np.all(condition):
        raise _DoubtError


def _require_clear(solvers: Solvers, pivots: Any, terms: Any) -> None:
    sizes = _fetched(solvers, abs(pivots))
    _require(sizes > _CLEAR * np.finfo(sizes.dtype).eps * _fetched(solvers, terms))


def _adjoint_if(adjoint: bool, a: Any) -> Any:
    return a.conj().T if adjoint else a


def _cholesky(solvers: Solvers, a: Any) -> list[Any]:
    factor = solvers.cholesky(a)
    _require_clear(solvers, factor.diagonal() ** 2, abs(a.diagonal()))
    return [factor]


def _factors(solvers: Solvers, a: Any) -> Any:
    factors = solvers.lu_factor(a)
    _require_clear(solvers, factors[0].diagonal(), solvers.xp.triu(abs(factors[0]), 1).sum(0))
    return factors


def _solve(solvers: Solvers, a: Any, b: Any, adjoint: bool) -> list[Any]:
    return [solvers.lu_solve(_factors(solvers, _adjoint_if(adjoint, a)), b)]


def _inverse(solvers: Solvers, a: Any, adjoint: bool) -> list[Any]:
    return _solve(solvers, a, solvers.xp.diag(solvers.xp.ones_like(a[0])), adjoint)


def _log_determinant(solvers: Solvers, a: Any) -> list[Any]:
    packed, rows = _factors(solvers, a)
    pivots = _fetched(solvers, packed.diagonal())
    pivots = pivots.astype(np.result_type(pivots.dtype, np.float64))
    exchanges = np.count_nonzero(_fetched(solvers, rows) != solvers.first_row + np.arange(len(pivots)))
    _require(np.isfinite(pivots))
    return [(-1) ** exchanges * np.prod(pivots / abs(pivots)), np.log(abs(pivots)).sum()]


def _determinant(solvers: Solvers, a: Any) -> list[Any]:
    sign, logarithm = _log_determinant(solvers, a)
    return [sign * np.exp(logarithm)]


def _triangular(
    solvers: Solvers, a: Any, b: Any, lower: bool, adjoint: bool, unit_diagonal: bool, **_: bool
) -> list[Any]:
    if not unit_diagonal:
        _require(_fetched(solvers, a.diagonal()) != 0)
    return [
        solvers.solve_triangular(_adjoint_if(adjoint, a), b, lower=lower != adjoint, unit_diagonal=unit_diagonal)
    ]


def _qr(solvers: Solvers, a: Any, full_matrices: bool, compute_q: bool) -> list[Any]:
    return list(solvers.xp.linalg.qr(a, "complete" if full_matrices else "reduced"))


def _eigh(solvers: Solvers, a: Any, compute_v: bool) -> list[Any]:
    return list(solvers.eigh(a))


def _svd(solvers: Solvers, a: Any, compute_uv: bool, full_matrices: bool) -> list[Any]:
    result = solvers.svd(a, full_matrices=full_matrices, compute_uv=compute_uv)
    return [result[1], result[0], _adjoint_if(True, result[2])] if compute_uv else [result, None, None]


_ROUTINES: dict[str, Callable[..., list[Any]]] = {
    "Cholesky": _cholesky,
    "LogMatrixDeterminant": _log_determinant,
    "MatrixDeterminant": _determinant,
    "MatrixInverse": _inverse,
    "MatrixSolve": _solve,
    "MatrixTriangularSolve": _triangular,
    "Qr": _qr,
    "SelfAdjointEigV2": _eigh,
    "Svd": _svd,
}
