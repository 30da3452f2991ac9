"""Fills an extension module with a function for each of its ops."""

import inspect
from collections.abc import Callable, Iterable
from functools import cached_property
from types import ModuleType
from typing import Any, cast

import numpy as np

from . import _raw_call
from ._derived import derived
from ._face import as_flag
from ._operator import NativeOp, Operator
from ._signature import Signature, identifier

_BOUND: list[Operator] = []
_VISITORS: list[Callable[[Iterable[Operator]], None]] = []


def visit_all(visit: Callable[[Iterable[Operator]], None]) -> None:
    """Shows it the ops of each module that has been bound, and of each that is bound later."""
    _VISITORS.append(visit)
    visit(_BOUND)


def install(module: ModuleType, ops: list[tuple[NativeOp, dict[str, Any]]]) -> None:
    """Called by `opsmith_python::bind`."""
    operators = [Operator(module.__name__, native, Signature.parse(described)) for native, described in ops]
    functions = {identifier(operator.signature.name): _function(operator) for operator in operators}
    by_name = {operator.signature.name: operator for operator in operators}
    vars(module).update(functions, _operators=by_name, __all__=[*vars(module).get("__all__", []), *functions])
    _BOUND.extend(operators)
    for visit in _VISITORS:
        visit(operators)


def _function(operator: Operator) -> Callable[..., Any]:
    """Compiles a real function, since Python itself binds keywords fastest and explains a wrong one best."""
    signature = operator.signature
    name = identifier(signature.name)
    inputs = "".join(f"{identifier(operand.name)}, " for operand in signature.inputs)
    attrs = "".join(f"{identifier(attr.name)}, " for attr in signature.attrs)
    device = {"device": None} if signature.takes_device else {}
    extras = {"return_status": False} if signature.is_fallible else {}
    ignored = {"name": None} if signature.takes_name else {}
    keywords = attrs + ", ".join([*device, *extras, *ignored])
    status = "return_status" if extras else "False"
    arguments = f"({inputs}), ({attrs}), {status}"
    # `torch.compile` cannot read the native call, so a tensor must not get that far.
    arrays = [
        identifier(signature.inputs[at].name) for at in signature.tensors or range(len(signature.inputs))[:1]
    ]
    tests = [f"__type({array}) is __ndarray" for array in arrays] + ["device is None"] * bool(device)
    quickly = " and ".join([*tests, f"__run({arguments})"])
    outputs = f"{quickly} or __outputs_of(__op, {arguments}{', device' if device else ''})"
    # A tiny call would notice each further Python frame.
    is_bare = f"not {status}" if len(signature.outputs) == 1 else "False"
    check = f"    if {status} is not False: {status} = __as_flag({name!r}, {status!r}, {status})\n"
    source = (
        f"def {name}({inputs}{'*, ' + keywords if keywords else ''}):\n"
        f"{check if extras else ''}    __outputs = {outputs}\n"
        f"    return __outputs[0] if {is_bare} else __op.result(__outputs, {status})"
    )
    scope: dict[str, Any] = {"__name__": operator.module, "__op": operator, "__run": operator.native.run}
    scope |= {"__as_flag": as_flag, "__outputs_of": _raw_call.outputs, "__type": type, "__ndarray": np.ndarray}
    exec(compile(source, f"<{operator.module}.{name}>", "exec"), scope)
    function: Callable[..., Any] = scope[name]
    defaults = {identifier(attr.name): attr.example for attr in signature.attrs if not attr.is_required}
    function.__kwdefaults__ = defaults | device | extras | ignored
    function.__doc__ = signature.docstring
    derivatives = {"pull_back": Derivative(operator, True), "push_forward": Derivative(operator, False)}
    vars(function).update(derivatives, _operator=operator)
    return function


class Derivative:
    """Stands for the function of a derived op. There is one of every order, so none is made in advance."""

    def __init__(self, parent: Operator, is_pull_back: bool) -> None:
        self._origin = parent, is_pull_back

    @cached_property
    def _function(self) -> Callable[..., Any]:
        return _function(derived(*self._origin))

    def __call__(self, *inputs: Any, **keywords: Any) -> Any:
        return self._function(*inputs, **keywords)

    def __reduce__(self) -> tuple[type["Derivative"], tuple[Operator, bool]]:
        return Derivative, self._origin

    @property
    def __signature__(self) -> inspect.Signature:
        return inspect.signature(self._function)

    @property
    def __doc__(self) -> str | None:  # type: ignore[override]
        return self._function.__doc__

    @property
    def pull_back(self) -> "Derivative":
        return cast(Derivative, vars(self._function)["pull_back"])

    @property
    def push_forward(self) -> "Derivative":
        return cast(Derivative, vars(self._function)["push_forward"])
