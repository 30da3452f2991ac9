"""Runs a matrix op by NumPy's rules: its dtype promotion, its tolerance of NaN, and if asked its precision."""

import math
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from . import _hand_over
from ._device import queue_of
from ._dtypes import DType
from ._failures import Blame
from ._foreign import Array, is_lazy
from ._operator import Operator
from ._signature import Values
from ._traced import Traced
from .errors import InvalidArgumentError

Precision = Literal["input", "double"]

# Elements widened at a time: enough to share between threads, and few enough to stay in cache.
_SLAB = 1 << 18
_DOUBLE = {np.dtype(np.float32): np.dtype(np.float64), np.dtype(np.complex64): np.dtype(np.complex128)}
_SINGLE = {double: single for single, double in _DOUBLE.items()}


@dataclass(slots=True)
class MatrixCall:
    function: str
    op: Operator
    attrs: Values
    precision: Precision
    return_status: bool = False
    excuse: str = ""
    subject: str = "`a`"

    def apply(self, dtype: DType, *arrays: Array) -> list[Array]:
        """The outputs, and last the status if it is wanted."""
        is_plain = self.precision == "input" and not self.return_status and arrays[0].dtype == dtype
        if is_plain and arrays[0].ndim == 2 and (outputs := self.op.attempt(arrays, self.attrs)):
            return outputs
        inputs = tuple(array if array.dtype == dtype else array.astype(dtype) for array in arrays)
        if type(inputs[0]) is Traced or queue_of(inputs):
            return self._elsewhere(inputs)
        if not any(map(is_lazy, inputs)):
            return self(inputs)
        from . import _dask

        return _dask.split(self.op.signature, self.op.infer, self, inputs, self.attrs, self.return_status)

    def __call__(self, inputs: Values) -> list[Array]:
        if self.precision == "input" or inputs[0].dtype not in _DOUBLE:
            return self._run(inputs)
        outputs = [np.empty(shape, dtype) for dtype, shape in self.op.infer(inputs, self.attrs)]
        batch = np.broadcast_shapes(*(array.shape[:-2] for array in inputs))
        is_empty = not any(output.size for output in outputs)
        if self.return_status:
            outputs.append(np.zeros(batch, np.uint8))
        if is_empty:
            return outputs
        inputs = tuple(array[(None,) * (len(batch) + 2 - array.ndim)] for array in inputs)
        # Fresh memory for each slab would cost more in page faults than the op itself.
        room = max(_SLAB, *(math.prod(array.shape[-2:]) for array in inputs))
        with np.errstate(all="ignore"):
            self._doubled()._fill(outputs, inputs, batch, np.empty((len(inputs), room), _DOUBLE[inputs[0].dtype]))
        return outputs

    def _doubled(self) -> "MatrixCall":
        """The call for widened inputs, where an attribute may name the dtype of a result."""
        attrs = (_DOUBLE.get(attr, attr) if isinstance(attr, np.dtype) else attr for attr in self.attrs)
        return replace(self, attrs=tuple(attrs))

    def _fill(self, outputs: list[Array], inputs: Values, batch: tuple[int, ...], scratch: Array) -> None:
        """Computes in double precision, halving the batch until its widened copy is small."""
        if math.prod(batch) <= 1 or max(array.size for array in (*inputs, *outputs)) <= _SLAB:
            widened = tuple(
                row[: array.size].reshape(array.shape) for row, array in zip(scratch, inputs, strict=True)
            )
            for copy, array in zip(widened, inputs, strict=True):
                copy[...] = array
            for output, result in zip(outputs, self._run(widened), strict=True):
                if output.size:
                    output[...] = result
            return
        axis = next(axis for axis, length in enumerate(batch) if length > 1)
        for start, stop in (0, batch[axis] // 2), (batch[axis] // 2, batch[axis]):
            half = (*[slice(None)] * axis, slice(start, stop))
            try:
                self._fill(
                    [output[half] if output.size else output for output in outputs],
                    tuple(array[half] if array.shape[axis] > 1 else array for array in inputs),
                    (*batch[:axis], stop - start, *batch[axis + 1 :]),
                    scratch,
                )
            except InvalidArgumentError as error:
                raise error._shifted(start * (at == axis) for at in range(len(batch))) from None

    @property
    def blame(self) -> Blame:
        return Blame(self.function, self.subject, self.excuse)

    def _run(self, inputs: Values) -> list[Array]:
        if self.return_status:
            return self.op.run(inputs, self.attrs, True)
        return self.blame.run(self.op, inputs, self.attrs)

    def _elsewhere(self, inputs: Values) -> list[Array]:
        """On a GPU or in a trace, where the whole batch is widened at once."""
        if self.precision == "input" or inputs[0].dtype not in _DOUBLE:
            return self._launch(inputs)
        wide = self._doubled()._launch(tuple(array.astype(_DOUBLE[array.dtype]) for array in inputs))
        return [output.astype(_SINGLE.get(output.dtype, output.dtype), copy=False) for output in wide]

    def _launch(self, inputs: Values) -> list[Array]:
        if not (queue := queue_of(inputs)):
            return self.op.trace(inputs, self.attrs, self.return_status, str(self.blame))
        if outputs := _hand_over.attempt(self.op, queue, inputs, self.attrs, self.return_status):
            return outputs
        if self.return_status:
            return self.op.launch(queue, inputs, self.attrs, True)
        return self.blame.launch(self.op, queue, inputs, self.attrs)
