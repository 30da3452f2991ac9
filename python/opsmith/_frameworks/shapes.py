"""The dtypes and shapes of a call's results, where its inputs have no values and their batch may be symbolic."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .._convert import placeholder
from .._dtypes import DType
from .._foreign import broadcast_shapes
from .._signature import Inferred, Values
from ..errors import InvalidArgumentError, UnimplementedError
from .call import Call

_GUESSES = (1, 0.5, 2, 100, 0.01, 0)


class Abstract(NamedTuple):
    dtype: DType
    shape: tuple[Any, ...]


def infer(call: Call, inputs: Values) -> list[Abstract]:
    """Checks a call. An input is an `Abstract`, the value of a host argument, or `None` for a seed that is zero.

    Last comes the status, if it is wanted. Only the lengths of an item are made constants of a compiled graph.
    """
    signature = call.op.signature
    tensors = {at: x.shape for at, x in enumerate(inputs) if at in signature.tensors and x is not None}
    rank = max((len(shape) - signature.inputs[at].core_rank for at, shape in tensors.items()), default=0)
    after = rank - signature.core_start(inputs, call.attrs, rank) if rank > 0 else 0

    def in_batch(shape: Sequence[Any], core_rank: int) -> list[int]:
        if len(shape) == core_rank:
            return []
        return [axis for axis in range(len(shape)) if not 0 < len(shape) - after - axis <= core_rank]

    axes = {at: in_batch(shape, signature.inputs[at].core_rank) for at, shape in tensors.items()}
    batch = broadcast_shapes(*(tuple(tensors[at][axis] for axis in own) for at, own in axes.items()))
    # The op says best why batches do not broadcast.
    stand_in = [2 if type(length) is not int else length for length in batch or ()]
    concrete = list(inputs)
    for at, shape in tensors.items():
        own = dict(zip(axes[at][::-1], stand_in[::-1], strict=False))
        lengths = [n if type(n) is int else own[axis] if axis in own else int(n) for axis, n in enumerate(shape)]
        concrete[at] = placeholder(inputs[at].dtype, lengths)

    results = []
    for output, (dtype, shape) in zip(signature.outputs, _by_the_op(call, concrete), strict=True):
        own = dict(zip(in_batch(shape, output.core_rank)[::-1], (batch or ())[::-1], strict=False))
        lengths = [own.get(axis, n) if n > 1 else n for axis, n in enumerate(shape)]
        results.append(Abstract(dtype, tuple(lengths)))
    if call.with_status:
        results.append(Abstract(np.dtype(np.uint8), (batch or ()) if tensors else results[0].shape))
    return results


def _by_the_op(call: Call, inputs: list[Any]) -> Inferred:
    """Host arguments whose values are unknown get the first guess that the op takes. It checks them as it runs."""
    signature = call.op.root.signature
    is_unknown = any(type(x) is Abstract for x in inputs)
    if is_unknown and signature.is_sequence and all(operand.is_differentiable for operand in signature.inputs):
        raise UnimplementedError(
            f"{signature.name}: its length cannot be known without the values of its arguments"
        )
    errors = []
    for guess in _GUESSES if is_unknown else _GUESSES[:1]:
        guessed = (np.full(x.shape, guess, x.dtype) if type(x) is Abstract else x for x in inputs)
        try:
            return call.op.infer(tuple([] if x is None else x for x in guessed), call.attrs)
        except InvalidArgumentError as error:
            errors.append(error)
    raise errors[0]
