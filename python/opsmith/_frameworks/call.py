"""A call of an op, apart from its inputs, and the calls that are its derivatives."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from .. import _native
from .._derived import derived
from .._device import queue_of
from .._failures import Blame
from .._operator import Operator
from .._signature import Values


class Call(NamedTuple):
    op: Operator
    attrs: Values
    with_status: bool = False
    blame: str = ""
    """The text of a `Blame`. Without one, a failure is raised as the raw op's."""

    def pull_back(self, wanted: Iterable[bool]) -> "Call":
        """It takes this call's inputs, and then a seed for each of `float_outputs`."""
        return Call(derived(self.op, True), (*self.attrs, *wanted))

    def push_forward(self) -> "Call":
        """It takes this call's inputs, and then a seed for each of `float_inputs`."""
        return Call(derived(self.op, False), self.attrs)

    @_native.in_default_float_mode
    def in_memory(self, inputs: Values) -> list[Any]:
        """Runs it on arrays whose values exist, and gives the results in kind."""
        op, attrs, with_status, blame = self
        arrays, restore = op.in_memory(inputs, has_gradient=False)
        if with_status or not blame:
            outputs = op.apply(arrays, attrs, with_status)
        elif queue := queue_of(arrays):
            outputs = Blame.parse(blame).launch(op, queue, arrays, attrs)
        else:
            outputs = Blame.parse(blame).run(op, arrays, attrs)
        return list(map(restore, outputs))


def spread(values: Iterable[Any], places: Sequence[int], count: int) -> list[Any]:
    """A list with the values at those places, and `None` at the others."""
    whole = [None] * count
    for place, value in zip(places, values, strict=True):
        whole[place] = value
    return whole
