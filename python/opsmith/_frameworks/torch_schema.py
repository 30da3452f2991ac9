"""An op's name and arguments as PyTorch's dispatcher has them: inputs, attributes, and last the blame."""

import re

import torch

from .._operator import Operator
from .._signature import Attribute, Values, identifier
from .._torch import FROM_TORCH, TO_TORCH
from .call import Call

_OWNERS: dict[str, Operator] = {}


def name_of(op: Operator) -> str:
    own = identifier(op.signature.name)
    name = _word(own if op.module == "opsmith.raw_ops" else f"{op.module}.{own}")
    while _OWNERS.setdefault(name, op) is not op:
        name += "_"
    return name


def written(op: Operator, with_status: bool) -> str:
    """What follows the name. A number after each argument keeps it apart from the others, and from keywords."""
    signature, first_seed = op.signature, len(op.root.signature.inputs)
    kinds = ["Scalar" if x.is_host and not x.is_differentiable else "Tensor" for x in op.root.signature.inputs]
    kinds += ["Tensor?"] * (len(signature.inputs) - first_seed) + list(map(_kind, signature.attrs))
    names = [x.name for x in signature.inputs] + [x.name for x in signature.attrs]
    arguments = "".join(f"{kind} {_word(identifier(names[at]))}_{at}, " for at, kind in enumerate(kinds))
    return f"({arguments}str blame='') -> ({', '.join(['Tensor'] * (len(signature.outputs) + with_status))})"


def _kind(attr: Attribute) -> str:
    return "ScalarType" if attr.dtypes else "str" if type(attr.example) is str else "Scalar"


def _word(name: str) -> str:
    return re.sub(r"\W|^\d", "_", name, flags=re.ASCII)


def arguments_of(call: Call, inputs: Values) -> Values:
    pairs = zip(call.op.signature.attrs, call.attrs, strict=True)
    return (*inputs, *(TO_TORCH[value] if attr.dtypes else value for attr, value in pairs), call.blame)


def call_of(op: Operator, with_status: bool, arguments: Values) -> tuple[Call, Values]:
    """The reverse. The dispatcher leaves an empty blame out."""
    start, end = len(op.signature.inputs), len(op.signature.inputs) + len(op.signature.attrs)
    attrs = tuple(FROM_TORCH[x] if isinstance(x, torch.dtype) else x for x in arguments[start:end])
    return Call(op, attrs, with_status, *arguments[end:]), arguments[:start]
