"""Runs a call under `vmap` as one call, with one more axis in its batch."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from .._foreign import MAX_RANK
from .._signature import Values
from ..errors import InvalidArgumentError
from .call import Call
from .shapes import Abstract, infer


def as_one_call(
    moveaxis: Callable[..., Any],
    broadcast_to: Callable[..., Any],
    call: Call,
    inputs: Values,
    described: Values,
    axes: Sequence[int | None],
    run: Callable[[Values], Sequence[Any]],
) -> tuple[list[Any], list[int]] | None:
    """The outputs and their mapped axes, or `None` if the op has to be called for each item in turn.

    `described` has each input as `infer` takes it, with the mapped axis, and `axes` says where that is.
    """
    signature = call.op.signature
    size = next(x.shape[axis] for x, axis in zip(described, axes, strict=True) if axis is not None)
    singles = tuple(
        x if axis is None else x._replace(shape=x.shape[:axis] + x.shape[axis + 1 :])
        for x, axis in zip(described, axes, strict=True)
    )
    results = infer(call, singles)
    tensors = [at for at in signature.tensors if inputs[at] is not None]
    if call.op.root.signature.is_sequence or any(a is not None and at not in tensors for at, a in enumerate(axes)):
        return None

    # A total would add up along the new axis too.
    if any(output.is_total for output in call.op.root.signature.outputs):
        return None

    # An axis that counts from the start keeps its meaning if the new one comes last.
    is_last = signature.axis is not None and signature.axis_in(singles, call.attrs) >= 0
    # A seed has the shape of what it belongs to, and a gradient must not be summed over the new axis.
    must_expand = signature.axis is not None or call.op.root is not call.op
    rank = max(len(singles[at].shape) - signature.inputs[at].core_rank for at in tensors)

    if signature.axis is not None and any(
        len(singles[at].shape) - signature.inputs[at].core_rank < rank for at in tensors
    ):
        return None

    def lifted(shape: tuple[Any, ...], length: Any, ones: int = 0) -> tuple[Any, ...]:
        return (*shape, length) if is_last else (length, *[1] * ones, *shape)

    arranged, whole = list(inputs), list(singles)
    for at in tensors:
        shape, axis = singles[at].shape, axes[at]
        if axis is None and not must_expand:
            continue
        ones = rank + signature.inputs[at].core_rank - len(shape)
        moved = inputs[at] if axis is None else moveaxis(inputs[at], axis, -1 if is_last else 0)
        moved = moved.reshape(lifted(shape, 1 if axis is None else size, ones))
        arranged[at] = broadcast_to(moved, lifted(shape, size, ones))
        whole[at] = Abstract(singles[at].dtype, lifted(shape, size, ones))

    # An op may limit its rank, or look at the batch.
    try:
        fits = all(len(whole[at].shape) <= MAX_RANK for at in tensors) and all(
            math.prod(all_items.shape) == size * math.prod(one.shape)
            for all_items, one in zip(infer(call, tuple(whole)), results, strict=True)
        )
    except InvalidArgumentError:
        fits = False
    if not fits:
        return None
    outputs = [x.reshape(lifted(one.shape, size)) for x, one in zip(run(tuple(arranged)), results, strict=True)]
    return outputs, [len(one.shape) if is_last else 0 for one in results]
