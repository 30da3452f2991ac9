"""Each op as one of `torch.ops.opsmith`, with kernels for values, fake tensors, autograd and `vmap`."""

import threading
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from torch._C import _functorch
from torch._functorch.utils import enable_single_level_autograd_function
from torch.autograd import forward_ad

from .._failures import Blame
from .._operator import Operator
from .._signature import Values
from .._torch import FROM_TORCH, PLAIN_TYPES, TO_TORCH, from_numpy, is_usual, shared
from ..errors import InvalidArgumentError
from . import torch_autograd, torch_schema
from .call import Call
from .mapping import as_one_call
from .shapes import Abstract, infer

_LIBRARY = torch.library.Library("opsmith", "FRAGMENT")
_REGISTERED: dict[tuple[Operator, bool], Any] = {}
_REGISTERING = threading.Lock()
_ZEROS = {theirs: np.empty(0, ours) for theirs, ours in FROM_TORCH.items()}


def is_watched() -> bool:
    """Whether a transform, a dispatch mode or a tracer wants to see each op."""
    is_transformed = torch._C._are_functorch_transforms_active()
    return bool(is_transformed or torch._C._len_torch_dispatch_stack() or torch._C._is_tracing())


def is_plain(tensor: Any) -> bool:
    """Whether the dispatcher would take it straight to autograd and a kernel."""
    is_wrapped = _functorch.is_functorch_wrapped_tensor(tensor) or _functorch.is_legacy_batchedtensor(tensor)
    return type(tensor) in PLAIN_TYPES and not (is_wrapped or tensor.is_meta)


def run(call: Call, inputs: Values) -> Sequence[Any]:
    """An input is a tensor, a number for a host argument with no gradient, or `None` for a zero seed."""
    tensors = [x for x in inputs if isinstance(x, torch.Tensor)]
    are_usual = all(map(is_usual, tensors))
    if is_watched() or not (are_usual or all(map(is_plain, tensors))):
        return _as_tuple(_registered(call.op, call.with_status)(*torch_schema.arguments_of(call, inputs)))
    # The dispatcher would cost a small batch more than its arithmetic does.
    compute = _on_host if are_usual else Call.in_memory
    if torch_autograd.is_needed(call, tensors):
        return torch_autograd.recorded(call, inputs, compute, run)
    return compute(call, inputs)


def _on_host(call: Call, inputs: Values) -> Sequence[Any]:
    """A short cut for usual tensors. A call that needs converting, or is refused, is made again the long way."""
    zeros = _ZEROS[inputs[0].dtype] if isinstance(inputs[0], torch.Tensor) else None
    arrays = tuple([shared(x) if isinstance(x, torch.Tensor) else zeros if x is None else x for x in inputs])
    is_blamed = call.blame and call.op.signature.is_fallible and not call.with_status
    try:
        outputs = call.op.native.run(arrays, call.attrs, bool(call.with_status or is_blamed))
    except InvalidArgumentError:
        outputs = None
    if outputs is None:
        return call.in_memory(inputs)
    if is_blamed and np.count_nonzero(status := outputs.pop()):
        Blame.parse(call.blame).raise_unless_excused(arrays[0], status)
    return list(map(from_numpy, outputs))


def register_all(ops: Iterable[Operator]) -> None:
    for op in ops:
        for with_status in {False, op.signature.is_fallible}:
            _registered(op, with_status)


def _registered(op: Operator, with_status: bool) -> Any:
    """The overload `default`, or `with_status`."""
    with _REGISTERING:
        if (op, with_status) not in _REGISTERED:
            _REGISTERED[op, with_status] = _register(op, with_status)
        return _REGISTERED[op, with_status]


def _register(op: Operator, with_status: bool) -> Any:
    name, parse = torch_schema.name_of(op), partial(torch_schema.call_of, op, with_status)
    full_name = f"{name}.with_status" if with_status else name
    _LIBRARY.define(full_name + torch_schema.written(op, with_status), tags=torch.Tag.pt2_compliant_tag)
    defined = getattr(getattr(torch.ops.opsmith, name), "with_status" if with_status else "default")

    def kernel(compute: Callable[..., Sequence[Any]]) -> Callable[..., Any]:
        return lambda *arguments: _as_returned(compute(*parse(arguments)))

    def for_autograd(keys: Any, *arguments: Any) -> Any:
        return kernel(partial(_for_autograd, defined, keys))(*arguments)

    def for_vmap(info: Any, axes: Sequence[int | None], *arguments: Any) -> tuple[Any, ...]:
        return tuple(map(_as_returned, _mapped(info.batch_size, axes, *parse(arguments))))

    _LIBRARY.impl(full_name, kernel(Call.in_memory), "CompositeExplicitAutograd")
    _LIBRARY.impl(full_name, for_autograd, "Autograd", with_keyset=True)
    torch.library.register_fake(defined, kernel(_on_shapes), lib=_LIBRARY)
    torch.library.register_vmap(defined, for_vmap, lib=_LIBRARY)
    return defined


def _as_tuple(returned: Any) -> Sequence[Any]:
    return returned if isinstance(returned, tuple) else (returned,)


def _as_returned(outputs: Sequence[Any]) -> Any:
    return tuple(outputs) if len(outputs) > 1 else outputs[0]


def _described(value: Any) -> Any:
    return Abstract(FROM_TORCH[value.dtype], tuple(value.shape)) if isinstance(value, torch.Tensor) else value


def _on_shapes(call: Call, inputs: Values) -> Sequence[Any]:
    placing = [inputs[at] for at in call.op.signature.tensors] + list(inputs)
    like = next(x for x in placing if isinstance(x, torch.Tensor))
    results = infer(call, tuple(map(_described, inputs)))
    return [like.new_empty(shape, dtype=TO_TORCH[dtype]) for dtype, shape in results]


def _for_autograd(defined: Any, keys: Any, call: Call, inputs: Values) -> Sequence[Any]:
    backwards, forwards = torch.is_grad_enabled(), torch._C._is_fwd_grad_enabled()

    def below(call: Call, inputs: Values) -> Sequence[Any]:
        arguments = torch_schema.arguments_of(call, inputs)
        # Recording turns both modes off, but the outer levels of `torch.func` need them.
        with (
            torch.set_grad_enabled(backwards),
            forward_ad._set_fwd_grad_enabled(forwards),
            torch._C._AutoDispatchBelowAutograd(),
        ):
            return _as_tuple(defined.redispatch(keys & torch._C._after_autograd_keyset, *arguments))

    if not torch_autograd.is_needed(call, [x for x in inputs if isinstance(x, torch.Tensor)]):
        return below(call, inputs)
    with enable_single_level_autograd_function():
        return torch_autograd.recorded(call, inputs, below, run)


def _mapped(size: int, axes: Sequence[int | None], call: Call, inputs: Values) -> tuple[list[Any], list[int]]:
    axes, described, compute = axes[: len(inputs)], tuple(map(_described, inputs)), partial(run, call)
    if found := as_one_call(torch.movedim, torch.broadcast_to, call, inputs, described, axes, compute):
        return found
    pairs = list(zip(inputs, axes, strict=True))
    items = (tuple(x if axis is None else x.select(axis, at) for x, axis in pairs) for at in range(size))
    outputs = [torch.stack(parts) for parts in zip(*map(compute, items), strict=True)]
    return outputs, [0] * len(outputs)
