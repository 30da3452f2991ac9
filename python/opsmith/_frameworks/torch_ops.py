"""Each op as one of `torch.ops.opsmith`, with kernels for autograd, `vmap` and fake tensors.

A `torch.library.custom_op` has no forward mode, and gives a tangent of zero in silence. So autograd has a kernel
of ours, which handles one level of `torch.func` as that of a built-in op does.
"""

import functools
import re
import threading
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import torch
from torch._C import _functorch
from torch._functorch.utils import enable_single_level_autograd_function
from torch.autograd import forward_ad
from torch.autograd.function import _SingleLevelFunction

from .._failures import Blame
from .._operator import Operator
from .._signature import Values, identifier
from .._torch import FROM_TORCH, PLAIN_TYPES, TO_TORCH, from_numpy, is_usual, shared
from ..errors import InvalidArgumentError
from . import mapping
from .call import Call, spread
from .shapes import Abstract, infer

LIBRARY = torch.library.Library("opsmith", "FRAGMENT")
_NOTHING = {theirs: np.empty(0, ours) for theirs, ours in FROM_TORCH.items()}
_REGISTERED: dict[tuple[Operator, bool], Any] = {}
_NAMED: dict[str, Operator] = {}
_REGISTERING = threading.Lock()


def is_watched() -> bool:
    """Whether a transform, a dispatch mode or a tracer wants to see each op."""
    return bool(
        torch._C._are_functorch_transforms_active()
        or torch._C._len_torch_dispatch_stack()
        or torch._C._is_tracing()
    )


def is_plain(tensor: Any) -> bool:
    """Whether the dispatcher would take it straight to autograd and a kernel."""
    return type(tensor) in PLAIN_TYPES and not (
        tensor.is_meta
        or _functorch.is_functorch_wrapped_tensor(tensor)
        or _functorch.is_legacy_batchedtensor(tensor)
    )


def run(call: Call, inputs: Values) -> Sequence[Any]:
    """An input is a tensor, a number for a host argument with no gradient, or `None` for a zero seed."""
    tensors = [x for x in inputs if isinstance(x, torch.Tensor)]
    # The dispatcher would cost a small batch more than its arithmetic does.
    compute = None if is_watched() else _on_host if all(map(is_usual, tensors)) else Call.in_memory
    if compute is None or (compute is not _on_host and not all(map(is_plain, tensors))):
        return _as_tuple(registered(call.op, call.with_status)(*inputs, *_settings(call)))
    if _needs_derivatives(call, tensors):
        return _as_tuple(_Derivatives.apply(call, compute, *inputs))
    return compute(call, inputs)


def _on_host(call: Call, inputs: Values) -> Sequence[Any]:
    """A short cut for usual tensors. A call that needs converting, or is refused, is made again the long way."""
    zeros = _NOTHING[inputs[0].dtype] if isinstance(inputs[0], torch.Tensor) else None
    arrays = tuple([shared(x) if isinstance(x, torch.Tensor) else zeros if x is None else x for x in inputs])
    with_status = call.with_status or (call.op.signature.is_fallible and bool(call.blame))
    try:
        outputs = call.op.native.run(arrays, call.attrs, with_status)
    except InvalidArgumentError:
        outputs = None
    if outputs and with_status and not call.with_status and np.count_nonzero(status := outputs.pop()):
        Blame.parse(call.blame).raise_unless_excused(arrays[0], status)
    return call.in_memory(inputs) if outputs is None else list(map(from_numpy, outputs))


def _needs_derivatives(call: Call, tensors: list[Any]) -> bool:
    return call.op.signature.has_gradient and (
        (torch.is_grad_enabled() and torch._C._any_requires_grad(*tensors))
        or (torch._C._is_fwd_grad_enabled() and any(_unpacked(x)[1] is not None for x in tensors))
    )


def _unpacked(tensor: Any) -> tuple[Any, Any]:
    """Its value and its tangent. A compiled graph enters forward mode without telling `forward_ad`."""
    may_be_dual = forward_ad._current_level >= 0 or _functorch.is_gradtrackingtensor(tensor)
    has_level = may_be_dual and not _functorch.is_legacy_batchedtensor(tensor)
    return tuple(torch._unpack_dual(tensor, 0)) if has_level else (tensor, None)


class _Derivatives(_SingleLevelFunction):  # type: ignore[misc]
    """Takes a call, the function that computes it, and its inputs."""

    @staticmethod
    def forward(context: Any, call: Call, compute: Callable[[Call, Values], Sequence[Any]], *inputs: Any) -> Any:
        outputs = tuple(compute(call, inputs))
        tensors = [x if isinstance(x, torch.Tensor) else None for x in inputs]
        context.save_for_backward(*tensors)
        context.save_for_forward(*tensors)
        context.set_materialize_grads(False)
        context.call, context.count = call, len(outputs)
        context.numbers = [x if tensor is None else None for x, tensor in zip(inputs, tensors, strict=True)]
        return outputs

    @staticmethod
    def backward(context: Any, *cotangents: Any) -> tuple[Any, ...]:
        call, inputs = context.call, _saved(context, context.saved_tensors)
        places = call.op.signature.float_inputs
        wanted = [context.needs_input_grad[2 + at] for at in places]
        seeds = [_seed(cotangents[at]) for at in call.op.signature.float_outputs]
        gradients = run(call.pull_back(wanted), (*inputs, *seeds))
        kept = (gradient if is_wanted else None for gradient, is_wanted in zip(gradients, wanted, strict=True))
        return None, None, *spread(kept, places, len(inputs))

    @staticmethod
    def jvp(context: Any, *tangents: Any) -> tuple[Any, ...]:
        signature = context.call.op.signature
        seeds = [_seed(tangents[2 + at]) for at in signature.float_inputs]
        # PyTorch turns forward mode off here, which would lose the tangents of an outer `jvp`.
        with forward_ad._set_fwd_grad_enabled(True):
            primals = [x if x is None else torch._unpack_dual(x, 0)[0] for x in context.saved_tensors]
            changes = run(context.call.push_forward(), (*_saved(context, primals), *seeds))
        return tuple(spread(changes, signature.float_outputs, context.count))


def _saved(context: Any, tensors: Sequence[Any]) -> list[Any]:
    return [number if x is None else x for x, number in zip(tensors, context.numbers, strict=True)]


def _seed(tensor: Any) -> Any:
    """An output that was not asked for has this shape, whatever the batch."""
    return (
        None if tensor is None or (tensor.ndim == 1 and type(n := tensor.shape[0]) is int and n == 0) else tensor
    )


def registered(op: Operator, with_status: bool) -> Any:
    """The overload `default`, or `with_status`."""
    with _REGISTERING:
        if (op, with_status) not in _REGISTERED:
            _REGISTERED[op, with_status] = _register(op, with_status)
        return _REGISTERED[op, with_status]


def register_all(ops: Iterable[Operator]) -> None:
    for op in ops:
        for with_status in {False, op.signature.is_fallible}:
            registered(op, with_status)


def _register(op: Operator, with_status: bool) -> Any:
    signature, count = op.signature, len(op.signature.inputs)
    name = _word(identifier(signature.name) if op.module == "opsmith.raw_ops" else f"{op.module}.{signature.name}")
    while _NAMED.setdefault(name, op) is not op:
        name += "_"
    overload = "with_status" if with_status else ""
    full_name, results = (
        f"{name}.{overload}".removesuffix("."),
        ["Tensor"] * (len(signature.outputs) + with_status),
    )
    LIBRARY.define(f"{full_name}({_parameters(op)}) -> ({', '.join(results)})", tags=torch.Tag.pt2_compliant_tag)
    defined = getattr(getattr(torch.ops.opsmith, name), overload or "default")

    def kernel(function: Callable[..., Any], leading: int = 0) -> Callable[..., Any]:
        def parsed(*given: Any) -> Any:
            inputs, settings = given[leading : leading + count], given[leading + count :]
            attrs = tuple(
                FROM_TORCH[x] if isinstance(x, torch.dtype) else x for x in settings[: len(signature.attrs)]
            )
            return function(*given[:leading], Call(op, attrs, with_status, *settings[len(attrs) :]), inputs)

        return parsed

    LIBRARY.impl(full_name, kernel(_on_values), "CompositeExplicitAutograd")
    LIBRARY.impl(full_name, kernel(functools.partial(_for_autograd, defined), 1), "Autograd", with_keyset=True)
    torch.library.register_fake(defined, kernel(_on_shapes), lib=LIBRARY)
    torch.library.register_vmap(defined, kernel(_mapped, 2), lib=LIBRARY)
    return defined


def _word(name: str) -> str:
    return re.sub(r"\W|^\d", "_", name, flags=re.ASCII)


def _parameters(op: Operator) -> str:
    """Those of a schema. A number after each name keeps it apart from the others, and from keywords."""
    parameters = []
    for at, operand in enumerate(op.signature.inputs):
        kind = "Scalar" if operand.is_host and not operand.is_differentiable else "Tensor"
        parameters.append((kind if at < len(op.root.signature.inputs) else "Tensor?", operand.name))
    for attr in op.signature.attrs:
        parameters.append(
            ("ScalarType" if attr.dtypes else "str" if type(attr.example) is str else "Scalar", attr.name)
        )
    numbered = (f"{kind} {_word(identifier(name))}_{at}" for at, (kind, name) in enumerate(parameters))
    return ", ".join([*numbered, "str blame=''"])


def _settings(call: Call) -> Values:
    pairs = zip(call.op.signature.attrs, call.attrs, strict=True)
    return (*(TO_TORCH[value] if attr.dtypes else value for attr, value in pairs), call.blame)


def _as_tuple(outputs: Any) -> Sequence[Any]:
    return outputs if isinstance(outputs, tuple) else (outputs,)


def _as_returned(outputs: Sequence[Any]) -> Any:
    return tuple(outputs) if len(outputs) > 1 else outputs[0]


def _on_values(call: Call, inputs: Values) -> Any:
    return _as_returned(call.in_memory(inputs))


def _described(inputs: Values) -> Values:
    return tuple(
        Abstract(FROM_TORCH[x.dtype], tuple(x.shape)) if isinstance(x, torch.Tensor) else x for x in inputs
    )


def _on_shapes(call: Call, inputs: Values) -> Any:
    placing = [inputs[at] for at in call.op.signature.tensors] + list(inputs)
    like = next(x for x in placing if isinstance(x, torch.Tensor))
    results = infer(call, _described(inputs))
    return _as_returned([like.new_empty(shape, dtype=TO_TORCH[dtype]) for dtype, shape in results])


def _for_autograd(defined: Any, keys: Any, call: Call, inputs: Values) -> Any:
    backwards, forwards = torch.is_grad_enabled(), torch._C._is_fwd_grad_enabled()

    def below(call: Call, inputs: Values) -> Sequence[Any]:
        # A function turns both modes off, but the outer levels of `torch.func` need them.
        with (
            torch.set_grad_enabled(backwards),
            forward_ad._set_fwd_grad_enabled(forwards),
            torch._C._AutoDispatchBelowAutograd(),
        ):
            return _as_tuple(defined.redispatch(keys & torch._C._after_autograd_keyset, *inputs, *_settings(call)))

    if not _needs_derivatives(call, [x for x in inputs if isinstance(x, torch.Tensor)]):
        return _as_returned(below(call, inputs))
    with enable_single_level_autograd_function():
        return _as_returned(_Derivatives.apply(call, below, *inputs))


def _mapped(info: Any, axes: Sequence[int | None], call: Call, inputs: Values) -> tuple[Any, Any]:
    axes, compute = axes[: len(inputs)], functools.partial(run, call)
    if not (
        found := mapping.as_one_call(
            torch.movedim, torch.broadcast_to, call, inputs, _described(inputs), axes, compute
        )
    ):
        pairs = list(zip(inputs, axes, strict=True))
        items = (
            tuple(x if axis is None else x.select(axis, at) for x, axis in pairs) for at in range(info.batch_size)
        )
        outputs = [torch.stack(parts) for parts in zip(*map(compute, items), strict=True)]
        found = outputs, [0] * len(outputs)
    return _as_returned(found[0]), _as_returned(found[1])
