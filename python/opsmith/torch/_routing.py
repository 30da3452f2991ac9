"""What the stand-ins share. PyTorch's own function gets each call or matrix that no kernel of ours answers.

So every error is PyTorch's, and so is the result for a singular matrix.
"""

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any

import torch

from .._built_in import OPS
from .._foreign import MAX_RANK, broadcast_shapes
from .._frameworks import in_graph, is_compiled
from .._frameworks.call import Call
from .._frameworks.pytorch import autocasted, has_any, has_memory, is_ordinary
from .._frameworks.torch_ops import run
from .._status import Status

Function = Callable[..., Any]
_DTYPES = (torch.float32, torch.float64, torch.complex64, torch.complex128)
# The derivatives take no more, and `vmap` may add some.
_MOST_AXES = MAX_RANK - 2


def stands_in(
    own: Function, matrices: int = 1, square: bool = True, widens: bool = False
) -> Callable[[Function], Function]:
    """The function gets only calls whose first so many arguments are tensors that the kernels take.

    It gives `NotImplemented` for any other reason to leave a call to `own`. `widens` is for where autocast does.
    """

    def decorate(function: Function) -> Function:
        parameters = inspect.signature(function).parameters
        in_order = [name for name, each in parameters.items() if each.kind is not each.KEYWORD_ONLY]
        needed = {name for name, each in parameters.items() if each.default is each.empty}
        flags = {name for name, each in parameters.items() if each.annotation is bool}

        def attempt(arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
            given = dict(zip(in_order, arguments, strict=False), **options)
            if len(given) < len(arguments) + len(options) or not needed <= given.keys() <= parameters.keys():
                return NotImplemented
            if any(type(given[flag]) is not bool for flag in flags & given.keys()):
                return NotImplemented
            if widens and torch._C._is_any_autocast_enabled():
                given |= {name: _widened(given[name]) for name in in_order[:matrices]}
            is_fit = are_fit([given[name] for name in in_order[:matrices]], square)
            return function(**given) if is_fit else NotImplemented

        @functools.wraps(function)
        def routed(*arguments: Any, out: Any = None, **options: Any) -> Any:
            if out is not None:
                return own(*arguments, out=out, **options)
            if is_compiled((*arguments, *options.values())):
                return in_graph(function, arguments, options)
            result = attempt(arguments, options)
            return own(*arguments, **options) if result is NotImplemented else result

        routed.__doc__ = own.__doc__
        vars(routed)["_namesake"] = own
        return routed

    return decorate


def _widened(x: Any) -> Any:
    return autocasted(x, "widen") if isinstance(x, torch.Tensor) and x.is_cpu else x


def are_fit(tensors: list[Any], square: bool) -> bool:
    first = tensors[0]
    return (
        all(is_ordinary(x) and x.ndim <= _MOST_AXES and not _is_empty(x) for x in tensors)
        and all(x.dtype is first.dtype and x.device == first.device for x in tensors[1:])
        and first.dtype in _DTYPES
        and first.ndim >= 2
        and (not square or first.shape[-1] == first.shape[-2])
    )


def _is_empty(tensor: Any) -> bool:
    return any(type(length) is int and length == 0 for length in tensor.shape)


def fit_together(a: Any, b: Any) -> bool:
    """Whether `b` is right-hand sides for the matrices `a`."""
    return b.ndim >= 2 and b.shape[-2] == a.shape[-2] and broadcast_shapes(a.shape[:-2], b.shape[:-2]) is not None


def kernel(name: str, *inputs: Any, **attrs: Any) -> Sequence[Any]:
    """The outputs of a built-in op, and last the status if it can fail."""
    op = OPS[name]
    return run(Call(op, op.attrs(**attrs), op.signature.is_fallible), inputs)


def adjoint(x: Any) -> Any:
    return x.mH.resolve_conj()


def has_failed(status: Any, function: str) -> bool:
    """Whether PyTorch has to do the call over. A trace cannot know, so there a failure raises when it is met."""
    if (found := has_any(status)) is None:
        torch._linalg_check_errors(status.int(), function, is_matrix=status.ndim == 0)
    return bool(found)


def mended(own: Function, inputs: Sequence[Any], results: Sequence[Any], status: Any, cause: str) -> Sequence[Any]:
    """The results, and LAPACK's `info`. For each matrix that failed, they are those of `own`, an `_ex` form.

    In a trace they stay NaN, and `cause` names the factorisation whose `info` they get.
    """
    if (found := has_any(status)) is None:
        matrices = inputs[0].detach().expand(*status.shape, -1, -1)
        return *results, _info(matrices, status, cause)
    if not found:
        return *results, status.int()
    if status.ndim == 0 or not has_memory(status):
        return tuple(own(*inputs))
    # A failed item whose cotangents are zero has no gradient of ours.
    failed = status.nonzero(as_tuple=True)
    theirs = own(*(x.expand(*status.shape, -1, -1)[failed] for x in inputs))
    return [ours.index_put(failed, part) for ours, part in zip((*results, status.int()), theirs, strict=True)]


@torch.library.custom_op("opsmith::info", mutates_args=())  # type: ignore[untyped-decorator]
def _info(matrices: torch.Tensor, status: torch.Tensor, cause: str) -> torch.Tensor:
    info, failed = torch.zeros_like(status, dtype=torch.int32), status != int(Status.OK)
    if failed.any():
        picked = matrices[failed]
        theirs = getattr(torch.linalg, cause)(picked).info
        # PyTorch lets NaN pass, and can miss a singular matrix, whose results are NaN here.
        info[failed] = theirs.where((theirs != 0) | ~picked.isfinite().all(-1).all(-1), matrices.shape[-1])
    return info


@_info.register_fake  # type: ignore[untyped-decorator]
def _(matrices: Any, status: Any, cause: str) -> Any:
    return torch.empty_like(status, dtype=torch.int32)


@_info.register_vmap  # type: ignore[untyped-decorator]
def _(mapping: Any, axes: Any, matrices: Any, status: Any, cause: str) -> tuple[Any, int]:
    leading = (
        x.expand(mapping.batch_size, *x.shape) if axis is None else x.movedim(axis, 0)
        for x, axis in zip((matrices, status), axes, strict=False)
    )
    return _info(*leading, cause), 0


def check(info: Any, function: str) -> None:
    torch._linalg_check_errors(info, function, is_matrix=info.ndim == 0)
