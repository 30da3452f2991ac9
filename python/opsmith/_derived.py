"""The pull-back and the push-forward of an op, which are made when they are first used."""

from collections.abc import Callable
from functools import cache
from typing import Any

from ._foreign import Array, Restore, is_lazy
from ._operator import Operator
from ._signature import Signature, Values
from .errors import UnimplementedError


class DerivedOperator(Operator):
    def __init__(self, parent: Operator, is_pull_back: bool) -> None:
        native, described = parent.native.derived(is_pull_back)
        super().__init__(parent.module, native, Signature.parse(described))
        self._origin = parent, is_pull_back
        self._first_seed: int = getattr(parent, "_first_seed", len(parent.signature.inputs))

    def __reduce__(self) -> tuple[Callable[..., Operator], tuple[Any, ...]]:
        return derived, self._origin

    def adopt(self, inputs: Values) -> tuple[Values, Restore]:
        """An empty list stands for zeros, and has no say in the dtype of the others."""
        seeds: list[Array] = [[] if seed is None else seed for seed in inputs[self._first_seed :]]
        arrays, restore = super().adopt((*inputs[: self._first_seed], *seeds))
        for operand, array in zip(self.signature.inputs, arrays, strict=True):
            if is_lazy(array):
                raise UnimplementedError(
                    f"{self.signature.name}: `{operand.name}` is a Dask array; compute it first"
                )
        return arrays, restore


@cache
def derived(parent: Operator, is_pull_back: bool) -> Operator:
    return DerivedOperator(parent, is_pull_back)
