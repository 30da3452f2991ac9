"""One level of PyTorch's autograd, backwards and forwards, for a call of any op.

A `torch.library.custom_op` has no forward mode, and gives a tangent of zero in silence. This serves the levels of
`torch.func` one at a time, as the derivative of a built-in op does.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.autograd import forward_ad
from torch.autograd.function import _SingleLevelFunction

from .._signature import Values
from .._torch import has_tangent
from .call import Call, spread

Run = Callable[[Call, Values], Sequence[Any]]


def is_needed(call: Call, tensors: list[Any]) -> bool:
    return call.op.signature.has_gradient and (
        (torch.is_grad_enabled() and torch._C._any_requires_grad(*tensors))
        or (torch._C._is_fwd_grad_enabled() and any(map(has_tangent, tensors)))
    )


def recorded(call: Call, inputs: Values, compute: Run, run: Run) -> Sequence[Any]:
    """`compute` gives the outputs, unseen by this level. `run` is for the derivatives, which any level sees."""
    outputs: Sequence[Any] = Opsmith.apply((call, compute, run), *inputs)
    return outputs


class Opsmith(_SingleLevelFunction):  # type: ignore[misc]
    """Its name is what a tensor's `grad_fn` shows."""

    @staticmethod
    def forward(context: Any, how: tuple[Call, Run, Run], *inputs: Any) -> tuple[Any, ...]:
        call, compute, run = how
        outputs = tuple(compute(call, inputs))
        tensors = [x if isinstance(x, torch.Tensor) else None for x in inputs]
        context.save_for_backward(*tensors)
        context.save_for_forward(*tensors)
        context.set_materialize_grads(False)
        context.rest = call, run, [None if isinstance(x, torch.Tensor) else x for x in inputs], len(outputs)
        return outputs

    @staticmethod
    def backward(context: Any, *cotangents: Any) -> tuple[Any, ...]:
        call, run, numbers, _ = context.rest
        signature, needs = call.op.signature, context.needs_input_grad[1:]
        seeds = [_seed(cotangents[at]) for at in signature.float_outputs]
        pull_back = call.pull_back([needs[at] for at in signature.float_inputs])
        found, gradients = run(pull_back, (*_merged(context.saved_tensors, numbers), *seeds)), [None] * len(needs)
        for at, gradient in zip(signature.float_inputs, found, strict=True):
            gradients[at] = gradient if needs[at] else None
        return None, *gradients

    @staticmethod
    def jvp(context: Any, _: None, *tangents: Any) -> tuple[Any, ...]:
        call, run, numbers, count = context.rest
        seeds = [_seed(tangents[at]) for at in call.op.signature.float_inputs]
        # PyTorch turns forward mode off here, which would lose the tangents of an outer `jvp`.
        with forward_ad._set_fwd_grad_enabled(True):
            primals = [x if x is None else torch._unpack_dual(x, 0)[0] for x in context.saved_tensors]
            changes = run(call.push_forward(), (*_merged(primals, numbers), *seeds))
        return tuple(spread(changes, call.op.signature.float_outputs, count))


def _merged(tensors: Sequence[Any], numbers: Sequence[Any]) -> list[Any]:
    return [number if x is None else x for x, number in zip(tensors, numbers, strict=True)]


def _seed(tensor: Any) -> Any:
    """An output that was not asked for has the shape `[0]`, whatever the batch."""
    is_absent = tensor is None or (tensor.ndim == 1 and type(length := tensor.shape[0]) is int and length == 0)
    return None if is_absent else tensor
