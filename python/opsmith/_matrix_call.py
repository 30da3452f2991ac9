"""Runs a matrix op by NumPy's rules: its dtype promotion, its tolerance of NaN, and if asked its precision."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from ._device import DeviceView, Queue, queue_of
from ._dtypes import DType
from ._foreign import Array, is_lazy
from ._operator import Operator
from ._signature import Values
from .errors import InvalidArgumentError, InvalidArgumentLinAlgError

Precision = Literal["input", "double"]

# Elements widened at a time: enough to share between threads, and few enough to stay in cache.
_SLAB = 1 << 18
_DOUBLE = {np.dtype(np.float32): np.dtype(np.float64), np.dtype(np.complex64): np.dtype(np.complex128)}


@dataclass(slots=True)
class MatrixCall:
    function: str
    op: Operator
    attrs: Values
    precision: Precision
    return_status: bool = False
    excuse: Callable[[Array], Array] | None = None
    """Finds the matrices that may fail without an exception."""
    subject: str = "`a`"

    def apply(self, dtype: DType, *arrays: Array) -> list[Array]:
        """The outputs, and last the status if it is wanted."""
        is_plain = self.precision == "input" and not self.return_status and arrays[0].dtype == dtype
        if is_plain and arrays[0].ndim == 2 and (outputs := self.op.attempt(arrays, self.attrs)):
            return outputs
        inputs = tuple(array if array.dtype == dtype else array.astype(dtype) for array in arrays)
        if queue := queue_of(inputs):
            return self._on_gpu(queue, inputs)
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

    def _run(self, inputs: Values) -> list[Array]:
        # An empty matrix cannot fail, and there may be too many for a status each.
        if self.return_status or not (self.op.signature.is_fallible and inputs[0].size and inputs[-1].size):
            return self.op.run(inputs, self.attrs, self.return_status)
        *outputs, status = self.op.run(inputs, self.attrs, True)
        if np.count_nonzero(status):
            self.raise_unless_excused(inputs[0], status)
        return outputs

    def _on_gpu(self, queue: Queue, inputs: Values) -> list[Array]:
        if self.precision == "input" or inputs[0].dtype not in _DOUBLE:
            return self._launch(queue, inputs)
        dtypes = [dtype for dtype, _ in self.op.infer(inputs, self.attrs)]
        wide = self._doubled()._launch(queue, tuple(array.astype(_DOUBLE[array.dtype]) for array in inputs))
        narrow = [output.astype(dtype, copy=False) for output, dtype in zip(wide, dtypes, strict=False)]
        return narrow + wide[len(dtypes) :]

    def _launch(self, queue: Queue, inputs: Values) -> list[Array]:
        """The plain form reads back one word. The statuses and the matrices are fetched only if one failed."""
        try:
            return self.op.launch(queue, inputs, self.attrs, self.return_status)
        except InvalidArgumentError as error:
            if error.status is None:
                raise
        *outputs, status = self.op.launch(queue, inputs, self.attrs, True)
        self.raise_unless_excused(
            inputs[0].numpy() if type(inputs[0]) is DeviceView else inputs[0], status.numpy()
        )
        return outputs

    def raise_unless_excused(self, matrices: Array, status: Array) -> None:
        blamed = np.flatnonzero(status != 0)
        if self.excuse is not None and status.ndim and matrices.shape[:-2] == status.shape:
            # Looking at every matrix would take longer than the op.
            blamed = blamed[~self.excuse(matrices[np.unravel_index(blamed, status.shape)])]
        elif self.excuse is not None:
            blamed = blamed[~np.broadcast_to(self.excuse(matrices), status.shape).flat[blamed]]
        if blamed.size:
            index = np.unravel_index(blamed[0], status.shape)
            subject = f"{self.function}: {self.subject}"
            raise InvalidArgumentLinAlgError._of_item(subject, map(int, index), status[index])


def is_not_finite(matrices: Array) -> Array:
    return ~np.isfinite(matrices).all((-2, -1))


def is_not_finite_below(matrices: Array) -> Array:
    """Looks only at what a Hermitian op reads."""
    on_diagonal = ~np.isfinite(matrices.real.diagonal(0, -2, -1)).all(-1)
    return on_diagonal | np.tril(~np.isfinite(matrices), -1).any((-2, -1))
