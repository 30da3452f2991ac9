"""Routes the calls of code that was written for `torch.linalg`."""

import math
from collections.abc import Callable
from contextlib import ContextDecorator
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from . import _solvers, _spectral, linalg

# The least entries in a batch, and the greatest order, for which a kernel is quicker than PyTorch's.
_LEAST_ENTRIES, _GREATEST_ORDER = 512, 32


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
_ROUTES: dict[Any, Callable[..., Any]] = {
    ours._namesake: ours for name in linalg.__all__ if hasattr(ours := getattr(linalg, name), "_namesake")
} | {
    getattr(holder, name): ours
    for name, ours in _OLD_SPELLINGS.items()
    for holder in (torch, torch.Tensor)
    if hasattr(holder, name)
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
        if function in _ROUTES and _is_worth_it((*arguments, *options.values())):
            function = _ROUTES[function]
        return function(*arguments, **options)


def _is_worth_it(values: tuple[Any, ...]) -> bool:
    tensors = [x for x in values if isinstance(x, torch.Tensor) and not x.is_nested and x.ndim >= 2]
    if not tensors or min(tensors[0].shape[-2:]) > _GREATEST_ORDER:
        return False
    # Under `vmap` the batch is out of sight.
    return torch._C._are_functorch_transforms_active() or any(
        math.prod(x.shape) >= _LEAST_ENTRIES and x.ndim > 2 for x in tensors
    )
