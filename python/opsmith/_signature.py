"""What the registry says about an op."""

import keyword
import re
import textwrap
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

from . import _dtypes


@dataclass(frozen=True)
class Operand:
    name: str
    is_host: bool
    core_rank: int
    type_name: str | None
    dtypes: list[str]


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

    @property
    def takes_name(self) -> bool:
        """Whether TensorFlow's `name`, which means nothing outside a graph, is free to be accepted."""
        return "name" not in [each.name for each in self.inputs] + [each.name for each in self.attrs]

    @property
    def docstring(self) -> str:
        without_examples = re.sub(r"(?ms)^```.*?^```", "", textwrap.dedent(self.doc))
        lines = [re.sub(r"\n{3,}", "\n\n", without_examples).strip(), "", "Args:"]
        for operand in self.inputs:
            form = "a scalar" if operand.is_host else "an array"
            lines.append(f"    {identifier(operand.name)}: {form} of {_dtypes.listed(operand.dtypes)}.")
        for attr in self.attrs:
            form = f"one of {_dtypes.listed(attr.dtypes)}" if attr.dtypes else type(attr.example).__name__
            lines.append(f"    {identifier(attr.name)}: {form}.")
        if self.is_fallible:
            lines.append("    return_status: give `(result, status)`, and raise nothing for items that fail.")
        lines += ["", "Returns:", "    " + ", ".join(identifier(output.name) for output in self.outputs)]
        return "\n".join(lines).strip()


def identifier(name: str) -> str:
    """A name from a spec as Python spells it. Nothing else from a spec is ever compiled."""
    name = name.removeprefix("r#")
    if not name.isidentifier():
        raise ValueError(f"{name!r} cannot be a name in Python")
    return f"{name}_" if keyword.iskeyword(name) else name
