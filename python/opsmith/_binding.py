"""Fills an extension module with a function for each of its ops."""

import inspect
from collections.abc import Callable
from functools import cached_property
from types import ModuleType
from typing import Any, cast

from ._derived import derived
from ._face import as_flag
from ._operator import NativeOp, Operator
from ._signature import Signature, identifier


def install(module: ModuleType, ops: list[tuple[NativeOp, dict[str, Any]]]) -> None:
    """Called by `opsmith_python::bind`."""
    operators = [Operator(module.__name__, native, Signature.parse(described)) for native, described in ops]
    functions = {identifier(operator.signature.name): _function(operator) for operator in operators}
    by_name = {operator.signature.name: operator for operator in operators}
    vars(module).update(functions, _operators=by_name, __all__=[*vars(module).get("__all__", []), *functions])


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
    outputs = f"__run({arguments}) or __op.adopt_and_apply({arguments})"
    if device:
        outputs = f"({outputs}) if device is None else __op.make_on(device, {arguments})"
    # A tiny call would notice each further Python frame.
    is_bare = f"not {status}" if len(signature.outputs) == 1 else "False"
    check = f"    if {status} is not False: {status} = __as_flag({name!r}, {status!r}, {status})\n"
    source = (
        f"def {name}({inputs}{'*, ' + keywords if keywords else ''}):\n"
        f"{check if extras else ''}    __outputs = {outputs}\n"
        f"    return __outputs[0] if {is_bare} else __op.result(__outputs, {status})"
    )
    scope: dict[str, Any] = {"__name__": operator.module, "__op": operator, "__run": operator.native.run}
    scope["__as_flag"] = as_flag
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
