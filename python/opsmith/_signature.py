"""What the registry says about an op."""

import keyword
import re
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self, cast

import numpy as np

from . import _dtypes

Values = tuple[Any, ...]
"""An op's inputs, or its attributes, in the order of its signature."""
Inferred = list[tuple[_dtypes.DType, Sequence[int]]]


@dataclass(frozen=True)
class Operand:
    name: str
    is_host: bool
    is_differentiable: bool
    is_total: bool
    """Whether it is an output that all the items add up to."""
    core_rank: int
    type_name: str | None
    dtypes: list[str]

    @property
    def entry(self) -> str:
        """Its line in a docstring."""
        form = "scalar" if self.is_host else "batch of matrices" if self.core_rank == 2 else "array"
        form = "total over the batch, an array" if self.is_total else form
        return f"{identifier(self.name)} : {form} of {_dtypes.listed(self.dtypes)}"


@dataclass(frozen=True)
class Attribute:
    name: str
    is_required: bool
    example: Any
    """The default, or else some value of the right type."""
    dtypes: list[str]


@dataclass(frozen=True)
class Signature:
    name: str
    doc: str
    inputs: list[Operand]
    attrs: list[Attribute]
    outputs: list[Operand]
    is_fallible: bool
    axis: int | str | None
    """For an op along an axis: the axis, or the name of the argument that gives it."""

    @classmethod
    def parse(cls, described: dict[str, Any]) -> Self:
        parts = {"inputs": Operand, "attrs": Attribute, "outputs": Operand}
        parsed: dict[str, Any] = {key: [part(**each) for each in described[key]] for key, part in parts.items()}
        return cls(**described | parsed)

    @cached_property
    def has_gradient(self) -> bool:
        """Whether some output varies smoothly with the inputs, as positions and booleans do not."""
        return any(_dtypes.is_inexact(name) for output in self.outputs for name in output.dtypes)

    @cached_property
    def hosts(self) -> frozenset[str]:
        """The names of the inputs that are scalars for the host to read."""
        return frozenset(operand.name for operand in self.inputs if operand.is_host)

    @cached_property
    def tensors(self) -> list[int]:
        """The places of the other inputs."""
        return [at for at, operand in enumerate(self.inputs) if not operand.is_host]

    @cached_property
    def float_inputs(self) -> list[int]:
        """The places of the inputs that have a tangent and a gradient."""
        return [at for at, operand in enumerate(self.inputs) if operand.is_differentiable]

    @cached_property
    def float_outputs(self) -> list[int]:
        return [at for at, operand in enumerate(self.outputs) if operand.is_differentiable]

    def axis_in(self, inputs: Values, attrs: Values) -> int:
        """That of an op along an axis, in a call."""
        if not isinstance(self.axis, str):
            return cast(int, self.axis)
        names = [operand.name for operand in self.inputs] + [attr.name for attr in self.attrs]
        return int(np.asarray((*inputs, *attrs)[names.index(self.axis)]).item())

    def core_start(self, inputs: Values, attrs: Values, batch_rank: int) -> int:
        """Where the axes of an item stand among those of the batch."""
        return batch_rank if self.axis is None else self.axis_in(inputs, attrs) % (batch_rank + 1)

    @property
    def is_sequence(self) -> bool:
        return not self.tensors

    @property
    def takes_device(self) -> bool:
        """A sequence has no array to say where it runs."""
        return self.is_sequence and self._is_free("device")

    @property
    def takes_name(self) -> bool:
        """Whether TensorFlow's `name`, which means nothing outside a graph, is free to be accepted."""
        return self._is_free("name")

    def _is_free(self, name: str) -> bool:
        return name not in [each.name for each in self.inputs] + [each.name for each in self.attrs]

    @property
    def docstring(self) -> str:
        without_examples = re.sub(r"(?ms)^```.*?^```", "", textwrap.dedent(self.doc))
        lines = [re.sub(r"\n{3,}", "\n\n", without_examples).strip(), "", "Parameters", "----------"]
        lines += [operand.entry for operand in self.inputs]
        for attr in self.attrs:
            form = f"one of {_dtypes.listed(attr.dtypes)}" if attr.dtypes else type(attr.example).__name__
            lines.append(f"{identifier(attr.name)} : {form}")
        if self.takes_device:
            devices = '"cpu", "cuda", "cuda:N", "opencl" or "opencl:N"'
            lines.append(f"device : {devices}, or None for where the arguments are")
        if self.is_fallible:
            lines.append("return_status : bool, to give `(result, status)` and raise nothing for items that fail")
        if self.takes_name:
            lines.append("name : str, ignored")
        return "\n".join([*lines, "", "Returns", "-------", *(output.entry for output in self.outputs)]).strip()


def identifier(name: str) -> str:
    """A name from a spec as Python spells it. Nothing else from a spec is ever compiled."""
    name = name.removeprefix("r#")
    if not name.isidentifier():
        raise ValueError(f"{name!r} cannot be a name in Python")
    return f"{name}_" if keyword.iskeyword(name) else name
