"""A call of a raw op whose arguments the binding could not take as they are."""

from typing import Any

from . import _convert, _derived, _detour, _frameworks, _native
from ._device import is_device_tensor, named_queue, pytorch
from ._foreign import Array, in_memory, is_untyped
from ._operator import Operator
from ._signature import Values
from ._traced import Framework
from .errors import UnimplementedError


def outputs(op: Operator, inputs: Values, attrs: Values, with_status: bool, device: object = None) -> Any:
    """The outputs, and last the status, as the kind of array that the caller gave."""
    if device is None and _frameworks.is_compiled(inputs):
        return _frameworks.in_graph(_by_name, (op.module, op.path, with_status, *inputs, *attrs), {})
    return _outputs(op, inputs, attrs, with_status, device)


def _by_name(module: str, path: str, with_status: bool, *arguments: Any) -> list[Array]:
    op = _derived.find(module, path)
    count = len(op.signature.inputs)
    return _outputs(op, arguments[:count], arguments[count:], with_status, None)


@_native.in_default_float_mode
def _outputs(op: Operator, inputs: Values, attrs: Values, with_status: bool, device: object) -> list[Array]:
    if framework := _frameworks.follower(inputs, op.signature.has_gradient):
        if device is not None:
            raise UnimplementedError(f"{op.signature.name}: `device` must be None where an argument is traced")
        return list(map(_frameworks.untraced, op.apply(_traced(framework, op, inputs), attrs, with_status)))
    if device is None and inputs and is_device_tensor(inputs[0]):
        found = pytorch().attempt(op.native.launch, inputs, attrs, with_status, _detour.is_strict)
        if found is not None:
            return list(found)
    queue, (inputs, restore) = device is not None and named_queue(op.signature.name, device), op.in_memory(inputs)
    if device is None:
        return list(map(restore, op.apply(inputs, attrs, with_status)))
    if queue:
        return list(map(restore, op.launch(queue, inputs, attrs, with_status)))
    return list(map(restore, op.run(inputs, _convert.attrs(op.signature, attrs), with_status)))


def _traced(framework: Framework, op: Operator, inputs: Values) -> Values:
    """Lists and scalars go on as they came, since the op decides their dtype."""
    signature = op.signature
    is_on_matrices = signature.axis is None and any(operand.core_rank for operand in signature.inputs)
    autocast = "narrow" if signature.name == "BatchMatMulV2" else "widen" if is_on_matrices else None
    adopted = []
    for operand, value in zip(signature.inputs, inputs, strict=True):
        if operand.is_host and not operand.is_differentiable and not is_untyped(value):
            (value,), _ = in_memory(signature.name, {operand.name: value}, False)
        elif value is not None and not is_untyped(value):
            value = _frameworks.traced(framework, signature.name, operand.name, value, autocast)
        adopted.append(value)
    return tuple(adopted)
