"""Runs one op of a bound module on any kind of array."""

import importlib
from collections import namedtuple
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any, Protocol

from . import _convert, _detour, _foreign
from ._device import Queue, queue_of
from ._dtypes import DType, name_of
from ._foreign import Array, Restore, is_untyped
from ._signature import Inferred, Signature, Values, identifier
from ._traced import Traced, first_traced
from .errors import InvalidArgumentError, ResourceExhaustedError


class NativeOp(Protocol):
    """Its methods give `None` if an argument has to be converted first."""

    def run(self, inputs: Values, attrs: Values, with_status: bool, /) -> list[Array] | None: ...
    def launch(
        self, queue: Queue, inputs: Values, attrs: Values, with_status: bool, is_strict: bool, /
    ) -> list[Array] | None: ...
    def is_direct(self, kind: str, inputs: Values, attrs: Values, /) -> bool | None: ...
    def infer(self, inputs: Values, attrs: Values, /) -> Inferred | None: ...
    def derived(self, is_pull_back: bool, /) -> tuple["NativeOp", dict[str, Any]]: ...
    def offer(self, name: str, /) -> object: ...


class Operator:
    def __init__(self, module: str, native: NativeOp, signature: Signature) -> None:
        self.module, self.native, self.signature = module, native, signature
        # The op that this one is a derivative of, and the first of those.
        self.parent: Operator | None = None
        self.root, self.is_pull_back, self.path = self, False, signature.name
        self._names = [operand.name for operand in signature.inputs]
        # The inputs that say where it runs: its tensors, or those of a sequence.
        self._placing = signature.tensors or range(len(self._names))
        self._result_type: Any = None
        if len(signature.outputs) > 1:
            fields = [identifier(output.name) for output in signature.outputs]
            self._result_type = namedtuple(identifier(signature.name), fields, rename=True, module=module)  # type: ignore[misc]
            # In the module, the function has this name, so pickle cannot find the class by it.
            self._result_type.__reduce__ = lambda result: (self.result, (list(result),))

    def __reduce__(self) -> tuple[Callable[..., "Operator"], tuple[Any, ...]]:
        return find, (self.module, self.signature.name)

    @cached_property
    def attrs(self) -> Callable[..., Values]:
        """Takes every attribute by keyword, and gives them in the order that the other methods need.

        It is compiled, since a tiny call would notice a loop over names.
        """
        names = "".join(f"{identifier(attr.name)}, " for attr in self.signature.attrs)
        in_order: Callable[..., Values] = eval(f"lambda {'*, ' if names else ''}{names}: ({names})", {})
        return in_order

    def has_kernel(self, dtype: DType) -> bool:
        """Whether its first input can have this dtype."""
        return name_of(dtype) in self.signature.inputs[0].dtypes

    def in_memory(self, inputs: Values, has_gradient: bool = True) -> tuple[Values, Restore]:
        """Lists and scalars go on as they came, since the op decides their dtype."""
        signature, named = self.signature, dict(zip(self._names, inputs, strict=True))
        has_gradient &= signature.has_gradient
        arrays, restore = _foreign.in_memory(signature.name, named, has_gradient, signature.hosts)
        return tuple([x if is_untyped(x) else array for x, array in zip(inputs, arrays, strict=True)]), restore

    def with_empty_seeds(self, inputs: Values) -> Values:
        """An empty list stands for zeros as `None` does, and has no say in the dtype of the others."""
        count = len(self.root.signature.inputs)
        return (*inputs[:count], *([] if seed is None else seed for seed in inputs[count:]))

    def result(self, outputs: list[Array], with_status: bool = False) -> Any:
        """The outputs as the op's function gives them."""
        if with_status:
            return self.result(outputs[:-1]), outputs[-1]
        return outputs[0] if self._result_type is None else self._result_type(*outputs)

    def apply(self, inputs: Values, attrs: Values, with_status: bool = False) -> list[Array]:
        """The outputs, and last the status, for inputs that have been adopted. Dask arrays give lazy ones."""
        outputs = self.native.run(inputs, attrs, with_status)
        if outputs is not None:
            return outputs
        if first_traced(inputs) is not None:
            return self.trace(inputs, attrs, with_status)
        if queue := queue_of(map(inputs.__getitem__, self._placing)):
            return self.launch(queue, inputs, attrs, with_status)
        inputs, attrs = _convert.typed_inputs(self.signature, inputs), _convert.attrs(self.signature, attrs)
        if not any(map(_foreign.is_lazy, inputs)):
            return self.run(inputs, attrs, with_status)
        from . import _dask

        kernel = partial(self.run, attrs=attrs, with_status=with_status)
        return _dask.split(self.signature, self.infer, kernel, inputs, attrs, with_status)

    def trace(self, inputs: Values, attrs: Values, with_status: bool, blame: str = "") -> list[Array]:
        """The same where one input is a `Traced`, as the outputs then are."""
        first = first_traced(inputs)
        assert first is not None
        if not all(type(x) is Traced and x.ndim <= _foreign.MAX_RANK for x in inputs):
            typed = _convert.typed_inputs(self.signature, self.with_empty_seeds(inputs))
            inputs = tuple(self._beside(first, at, array) for at, array in enumerate(typed))
        outputs = first.framework.apply(self, inputs, _convert.attrs(self.signature, attrs), with_status, blame)
        return [Traced(first.framework, output) for output in outputs]

    def _beside(self, first: Traced, at: int, array: Array) -> Array:
        """An input as a framework takes it."""
        if at >= len(self.root.signature.inputs) and array.shape == (0,):
            return None
        return array if self.signature.inputs[at].is_host else first.beside(array)

    def run(self, inputs: Values, attrs: Values, with_status: bool = False) -> list[Array]:
        """The same, for NumPy inputs of the right dtypes and converted attributes."""
        outputs = self.native.run(inputs, attrs, with_status)
        if outputs is None:
            outputs = self.native.run(_convert.readable(self.signature, inputs), attrs, with_status)
        assert outputs is not None, "the arguments were converted"
        return outputs

    def launch(self, queue: Queue, inputs: Values, attrs: Values, with_status: bool = False) -> list[Array]:
        """The same on a GPU. It uploads the tensors that are on the host."""
        try:
            return self._launch(queue, inputs, attrs, with_status)
        except ResourceExhaustedError:
            if not queue.release_cache():
                raise
        return self._launch(queue, inputs, attrs, with_status)

    def _launch(self, queue: Queue, inputs: Values, attrs: Values, with_status: bool) -> list[Array]:
        outputs = self.native.launch(queue, inputs, attrs, with_status, _detour.is_strict)
        if outputs is None:
            inputs = _convert.for_queue(self.signature, inputs, queue)
            attrs = _convert.attrs(self.signature, attrs)
            outputs = self.native.launch(queue, inputs, attrs, with_status, _detour.is_strict)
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
