"""How a NumPy-style function reports a matrix that fails: in its own name, and only if NumPy would."""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np

from ._device import DeviceView, Queue
from ._foreign import Array
from ._operator import Operator
from ._signature import Values
from .errors import InvalidArgumentError, InvalidArgumentLinAlgError


def _is_not_finite(matrices: Array) -> Array:
    return ~np.isfinite(matrices).all((-2, -1))


def _is_not_finite_below(matrices: Array) -> Array:
    """Looks only at what a Hermitian op reads."""
    on_diagonal = ~np.isfinite(matrices.real.diagonal(0, -2, -1)).all(-1)
    return on_diagonal | np.tril(~np.isfinite(matrices), -1).any((-2, -1))


def _has_no_zero_pivot(triangles: Array) -> Array:
    return (triangles.diagonal(0, -2, -1) != 0).all(-1)


NOT_FINITE, NOT_FINITE_BELOW, NO_ZERO_PIVOT = "not finite", "not finite below", "no zero pivot"
_EXCUSES: dict[str, Callable[[Array], Array]] = {
    NOT_FINITE: _is_not_finite,
    NOT_FINITE_BELOW: _is_not_finite_below,
    NO_ZERO_PIVOT: _has_no_zero_pivot,
}


class Blame(NamedTuple):
    """It is all text, so that a compiled graph can hold it."""

    function: str
    subject: str
    excuse: str
    """Names the matrices that may fail without an exception, or is empty."""

    def __str__(self) -> str:
        return ";".join(self)

    @classmethod
    def parse(cls, text: str) -> Self:
        return cls(*text.split(";"))

    def run(self, op: Operator, inputs: Values, attrs: Values) -> list[Array]:
        # An empty matrix cannot fail, and there may be too many for a status each.
        if not (op.signature.is_fallible and inputs[0].size and inputs[-1].size):
            return op.run(inputs, attrs)
        *outputs, status = op.run(inputs, attrs, True)
        if np.count_nonzero(status):
            self.raise_unless_excused(inputs[0], status)
        return outputs

    def launch(self, op: Operator, queue: Queue, inputs: Values, attrs: Values) -> list[Array]:
        """The plain form reads back one word. The statuses and the matrices are fetched only if one failed."""
        try:
            return op.launch(queue, inputs, attrs)
        except InvalidArgumentError as error:
            if error.status is None:
                raise
        *outputs, status = op.launch(queue, inputs, attrs, True)
        matrices = inputs[0].numpy() if type(inputs[0]) is DeviceView else inputs[0]
        self.raise_unless_excused(matrices, status.numpy())
        return outputs

    def raise_unless_excused(self, matrices: Array, status: Array) -> None:
        blamed, excuse = np.flatnonzero(status != 0), _EXCUSES.get(self.excuse)
        if excuse and status.ndim and matrices.shape[:-2] == status.shape:
            # Looking at every matrix would take longer than the op.
            blamed = blamed[~excuse(matrices[np.unravel_index(blamed, status.shape)])]
        elif excuse:
            blamed = blamed[~np.broadcast_to(excuse(matrices), status.shape).flat[blamed]]
        if blamed.size:
            index = np.unravel_index(blamed[0], status.shape)
            subject = f"{self.function}: {self.subject}"
            raise InvalidArgumentLinAlgError._of_item(subject, map(int, index), status[index])
