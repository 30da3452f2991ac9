"""The pull-back and the push-forward of an op, which are made when they are first used."""

from collections.abc import Callable
from functools import cache
from typing import Any

from . import _operator
from ._foreign import Restore, is_lazy
from ._operator import Operator
from ._signature import Signature, Values
from .errors import UnimplementedError


class DerivedOperator(Operator):
    def __init__(self, parent: Operator, is_pull_back: bool) -> None:
        native, described = parent.native.derived(is_pull_back)
        super().__init__(parent.module, native, Signature.parse(described))
        self.parent, self.root, self.is_pull_back = parent, parent.root, is_pull_back
        self.path = f"{parent.path}.{'pull_back' if is_pull_back else 'push_forward'}"

    def __reduce__(self) -> tuple[Callable[..., Operator], tuple[Any, ...]]:
        return find, (self.module, self.path)

    def in_memory(self, inputs: Values, has_gradient: bool = True) -> tuple[Values, Restore]:
        arrays, restore = super().in_memory(self.with_empty_seeds(inputs), has_gradient)
        for operand, array in zip(self.signature.inputs, arrays, strict=True):
            if is_lazy(array):
                raise UnimplementedError(
                    f"{self.signature.name}: `{operand.name}` is a Dask array; compute it first"
                )
        return arrays, restore


@cache
def derived(parent: Operator, is_pull_back: bool) -> Operator:
    return DerivedOperator(parent, is_pull_back)


def find(module: str, path: str) -> Operator:
    name, *steps = path.split(".")
    op = _operator.find(module, name)
    for step in steps:
        op = derived(op, step == "pull_back")
    return op
