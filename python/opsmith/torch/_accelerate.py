"""Routes the calls of code that was written for `torch.linalg`."""

import math
from collections.abc import Callable
from contextlib import ContextDecorator
from typing import Any, NamedTuple

import torch
from torch.overrides import TorchFunctionMode

from . import _solvers, _spectral, linalg


class _Range(NamedTuple):
    """The batches for which a kernel is quicker than PyTorch's, as measured on a CPU."""

    least_entries: int
    greatest_order: int
    greatest_order_with_gradient: int


# PyTorch spends microseconds on each of these matrices, and tens of nanoseconds on each of the last.
_ITERATIONS, _ELIMINATIONS, _PRODUCTS = _Range(512, 64, 64), _Range(4096, 64, 16), _Range(8192, 8, 8)
_RANGES = {
    **dict.fromkeys(["cholesky", "det", "inv", "inverse", "logdet", "lu", "lu_factor", "slogdet"], _ELIMINATIONS),
    **dict.fromkeys(["lstsq", "solve"], _Range(4096, 16, 16)),
    **dict.fromkeys(["cholesky_inverse", "cholesky_solve", "lu_solve", "solve_triangular"], _PRODUCTS),
    **dict.fromkeys(["matmul", "matrix_power"], _Range(8192, 4, 4)),
}
# Fewer leave most of the lanes empty.
_LEAST_MATRICES = 32
# Up to this a matrix and its gradient are one thread's work. Nothing has been measured there.
_GREATEST_ORDER_ON_GPU = 8


def _pinverse(input: Any, rcond: float = 1e-15) -> Any:
    return _spectral.pinv(input, rcond)


def _slogdet(input: Any, **options: Any) -> Any:
    return torch.return_types.slogdet(_solvers.slogdet(input, **options))


def _inverse(input: Any, **options: Any) -> Any:
    return _solvers.inv(input, **options)


def _det(input: Any) -> Any:
    return _solvers.det(input)


def _lu_solve(input: Any, LU_data: Any, LU_pivots: Any, **options: Any) -> Any:
    return _solvers.lu_solve(LU_data, LU_pivots, input, **options)


_OLD_SPELLINGS: dict[str, Callable[..., Any]] = {
    "cholesky_inverse": _solvers.cholesky_inverse,
    "cholesky_solve": _solvers.cholesky_solve,
    "det": _det,
    "inverse": _inverse,
    "logdet": _solvers.logdet,
    "lu_solve": _lu_solve,
    "matrix_exp": _spectral.matrix_exp,
    "matrix_power": _solvers.matrix_power,
    "pinverse": _pinverse,
    "slogdet": _slogdet,
    "svd": _spectral.old_svd,
}
_REPLACED = [
    *((torch.linalg, name, getattr(linalg, name)) for name in linalg.__all__),
    *((holder, name, ours) for name, ours in _OLD_SPELLINGS.items() for holder in (torch, torch.Tensor)),
]
_ROUTES = {
    own: (ours, _RANGES.get(name.removesuffix("_ex"), _ITERATIONS))
    for holder, name, ours in _REPLACED
    if (own := getattr(holder, name, ours)) is not ours
}


class accelerate(TorchFunctionMode, ContextDecorator):  # type: ignore[misc]
    """Within it, this thread's calls of `torch.linalg` run on opsmith's kernels wherever those are faster.

    So do the old spellings, such as `torch.inverse` and `Tensor.cholesky_solve`. It is a decorator too.

    Examples
    --------
    >>> import torch, opsmith.torch
    >>> with opsmith.torch.accelerate():
    ...     torch.linalg.det(2 * torch.eye(3).expand(1000, 3, 3))[0]
    tensor(8.)
    """

    def __torch_function__(
        self, function: Callable[..., Any], _: object, arguments: tuple[Any, ...] = (), options: Any = None
    ) -> Any:
        options = options or {}
        if function in _ROUTES and _is_within(_ROUTES[function][1], (*arguments, *options.values())):
            function = _ROUTES[function][0]
        return function(*arguments, **options)


def _is_within(quicker: _Range, values: tuple[Any, ...]) -> bool:
    tensors = [x for x in values if isinstance(x, torch.Tensor) and not x.is_nested and x.ndim >= 2]
    has_gradient = torch.is_grad_enabled() and any(x.requires_grad for x in tensors)
    greatest = quicker.greatest_order_with_gradient if has_gradient else quicker.greatest_order
    if not tensors or any(min(x.shape[-2:]) > greatest for x in tensors):
        return False
    if not tensors[0].is_cpu and any(max(x.shape[-2:]) > _GREATEST_ORDER_ON_GPU for x in tensors):
        return False
    # Under `vmap` the batch is out of sight.
    return torch._C._are_functorch_transforms_active() or any(
        math.prod(x.shape) >= quicker.least_entries and math.prod(x.shape[:-2]) >= _LEAST_MATRICES for x in tensors
    )
