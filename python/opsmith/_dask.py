"""Splits a call on Dask arrays by batch. All that it knows of an op is its signature and inferred outputs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from operator import getitem
from typing import Any

import dask.array as da
import numpy as np
from dask.base import tokenize

from . import _native
from ._convert import placeholder
from ._dtypes import DType
from ._foreign import Array, is_lazy
from ._signature import Inferred, Signature, Values
from .errors import InvalidArgumentError

Infer = Callable[[Values, Values], Inferred]
Kernel = Callable[[Values], list[Array]]
"""Gives the outputs for NumPy inputs, which may be a part of a batch."""


@dataclass(frozen=True)
class _Task:
    kernel: Kernel
    inputs: Values
    """The host arguments, and `None` where a block goes."""

    @_native.in_default_float_mode
    def __call__(self, *blocks: Array) -> tuple[Array, ...]:
        """Takes a block of each array, and then the positions that the blocks have along each batch axis."""
        rest = iter(blocks)
        inputs = tuple(next(rest) if host is None else host for host in self.inputs)
        try:
            return tuple(self.kernel(inputs))
        except InvalidArgumentError as error:
            raise error._shifted(positions[0] for positions in rest) from None


def split(
    signature: Signature, infer: Infer, kernel: Kernel, inputs: Values, attrs: Values, with_status: bool
) -> list[Array]:
    """Lazy outputs, and last the status. One task gives all of them for a block of the batch."""
    outputs = infer(inputs, attrs)
    pairs = list(zip(signature.inputs, inputs, strict=True))
    tensors = [(operand, array) for operand, array in pairs if not operand.is_host]
    rank = max(array.ndim - operand.core_rank for operand, array in tensors)
    batch = [f"batch{axis}" for axis in range(rank)]
    core_start = signature.core_start(inputs, attrs, rank)

    def labels(name: str, ndim: int, core_rank: int) -> list[str]:
        missing = rank - (ndim - core_rank)
        core = [f"{name}.{side}" for side in range(core_rank)]
        return [*batch[missing:core_start], *core, *batch[max(missing, core_start) :]]

    arguments: list[Any] = []
    for operand, array in tensors:
        own = labels(operand.name, array.ndim, operand.core_rank)
        arguments += [_with_whole_items(array, [label not in batch for label in own]), own]
    chunks, unified = da.unify_chunks(*arguments)
    if not _takes_blocks(signature, infer, inputs, attrs, unified):
        unified, chunks = [array.rechunk(-1) for array in unified], {key: (sum(chunks[key]),) for key in batch}
    arguments[::2] = unified
    for label in batch:
        arguments += [da.arange(sum(chunks[label]), chunks=(chunks[label],)), [label]]

    task = _Task(kernel, tuple(value if operand.is_host else None for operand, value in pairs))
    name = f"{signature.name}-{tokenize(task, *arguments)}"
    packed = da.blockwise(task, batch, *arguments, concatenate=True, name=name, meta=np.empty((0,) * rank, object))

    core_ranks = [output.core_rank for output in signature.outputs]
    if with_status:
        outputs, core_ranks = [*outputs, (np.dtype(np.uint8), packed.shape)], [*core_ranks, 0]
    results = []
    for index, ((dtype, shape), core_rank) in enumerate(zip(outputs, core_ranks, strict=True)):
        if 0 in shape:
            results.append(da.from_array(np.empty(shape, dtype), chunks=-1))
            continue
        if index < len(signature.outputs) and signature.outputs[index].is_total:
            results.append(_total(packed, batch, index, dtype, shape))
            continue
        own = labels("output", len(shape), core_rank)
        core = {label: length for label, length in zip(own, shape, strict=True) if label not in batch}
        meta = np.empty((0,) * len(shape), dtype)
        results.append(da.blockwise(getitem, own, packed, batch, index, None, new_axes=core, meta=meta))
    return results


def _total(packed: Array, batch: list[str], index: int, dtype: DType, shape: Sequence[int]) -> Array:
    """Adds up what each block of the batch gives for an output."""
    core = {f"total.{side}": length for side, length in enumerate(shape)}
    own, ones = [*batch, *core], dict.fromkeys(batch, 1)
    meta, part = np.empty((0,) * len(own), dtype), partial(_with_batch_axes, index, len(batch))
    parts = da.blockwise(part, own, packed, batch, new_axes=core, adjust_chunks=ones, meta=meta)
    wide = dtype if dtype.kind in "iu" else np.complex128 if dtype.kind == "c" else np.float64
    return parts.sum(tuple(range(len(batch))), dtype=wide).astype(dtype)


def _with_batch_axes(index: int, rank: int, outputs: tuple[Array, ...]) -> Array:
    return outputs[index][(None,) * rank]


def _takes_blocks(signature: Signature, infer: Infer, inputs: Values, attrs: Values, arrays: list[Array]) -> bool:
    """An op's own check may look at the batch, and refuse a part of it."""
    blocks = (placeholder(array.dtype, list(map(min, array.chunks))) for array in arrays)
    pairs = zip(signature.inputs, inputs, strict=True)
    try:
        infer(tuple(value if operand.is_host else next(blocks) for operand, value in pairs), attrs)
    except InvalidArgumentError:
        return False
    return True


def _with_whole_items(array: Array, is_core: list[bool]) -> Array:
    """Joins the chunks that split an item, and then splits the batch, so that blocks do not outgrow memory."""
    if not is_lazy(array):
        return da.from_array(array, chunks=-1)
    if all(blocks == 1 for blocks, core in zip(array.numblocks, is_core, strict=True) if core):
        return array
    return array.rechunk([-1 if core or array.size == 0 else "auto" for core in is_core])
