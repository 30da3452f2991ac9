"""Runs one op of a bound module on any kind of array."""

import importlib
from collections import namedtuple
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Protocol

from . import _convert, _foreign
from ._dtypes import DType, name_of
from ._foreign import Array
from ._signature import Signature, identifier
from .errors import InvalidArgumentError

Values = tuple[Any, ...]
Inferred = list[tuple[DType, Sequence[int]]]
Kernel = Callable[[Values], list[Array]]
"""Gives the outputs for NumPy inputs, which may be a part of a batch."""


class NativeOp(Protocol):
    """Its methods give `None` if an argument has to be converted first."""

    def run(self, inputs: Values, attrs: Values, with_status: bool, /) -> list[Array] | None: ...
    def infer(self, inputs: Values, attrs: Values, /) -> Inferred | None: ...


class Operator:
    def __init__(self, module: str, native: NativeOp, signature: Signature) -> None:
        self.module, self.native, self.signature = module, native, signature
        self._result_type: Any = None
        if len(signature.outputs) > 1:
            fields = [identifier(output.name) for output in signature.outputs]
            self._result_type = namedtuple(identifier(signature.name), fields, rename=True, module=module)  # type: ignore[misc]
            # In the module, the function has this name, so pickle cannot find the class by it.
            self._result_type.__reduce__ = lambda result: (self.result, (list(result),))

    def __reduce__(self) -> tuple[Callable[[str, str], "Operator"], tuple[str, str]]:
        return find, (self.module, self.signature.name)

    def has_kernel(self, dtype: DType) -> bool:
        """Whether its first input can have this dtype."""
        return name_of(dtype) in self.signature.inputs[0].dtypes

    def adopt_and_apply(self, inputs: Values, attrs: Values, with_status: bool) -> list[Array]:
        """The outputs, and last the status, as the kind of array that the caller gave."""
        named = {operand.name: value for operand, value in zip(self.signature.inputs, inputs, strict=True)}
        arrays, restore = _foreign.adopt(self.signature.name, named, self.signature.has_gradient)
        # Lists and scalars go on as they came, since the op decides their dtype.
        inputs = tuple(x if _convert.is_untyped(x) else array for x, array in zip(inputs, arrays, strict=True))
        return list(map(restore, self.apply(inputs, attrs, with_status)))

    def result(self, outputs: list[Array], with_status: bool = False) -> Any:
        """The outputs as the op's function gives them."""
        if with_status:
            return self.result(outputs[:-1]), outputs[-1]
        return outputs[0] if self._result_type is None else self._result_type._make(outputs)

    def apply(self, inputs: Values, attrs: Values, with_status: bool = False) -> list[Array]:
        """The outputs, and last the status, for inputs that have been adopted. Dask arrays give lazy ones."""
        outputs = self.native.run(inputs, attrs, with_status)
        if outputs is not None:
            return outputs
        inputs, attrs = _convert.typed_inputs(self.signature, inputs), _convert.attrs(self.signature, attrs)
        if not any(map(_foreign.is_lazy, inputs)):
            return self.run(inputs, attrs, with_status)
        from . import _dask

        kernel = partial(self.run, attrs=attrs, with_status=with_status)
        return _dask.split(self, kernel, inputs, attrs, with_status)

    def run(self, inputs: Values, attrs: Values, with_status: bool = False) -> list[Array]:
        """The same, for NumPy inputs of the right dtypes and converted attributes."""
        outputs = self.native.run(inputs, attrs, with_status)
        if outputs is None:
            outputs = self.native.run(_convert.readable(self.signature, inputs), attrs, with_status)
        assert outputs is not None, "the arguments were converted"
        return outputs

    def attempt(self, inputs: Values, attrs: Values) -> list[Array] | None:
        """A short cut for tiny calls. It gives `None` unless the op succeeds on the arguments as they are."""
        try:
            return self.native.run(inputs, attrs, False)
        except InvalidArgumentError:
            return None

    def infer(self, inputs: Values, attrs: Values) -> Inferred:
        """Checks a call without reading its arrays, and gives each output's dtype and shape."""
        inferred = self.native.infer(_convert.placeholders(self.signature, inputs), attrs)
        assert inferred is not None, "the arguments were converted"
        return inferred


def find(module: str, name: str) -> Operator:
    operator: Operator = importlib.import_module(module)._operators[name]
    return operator
