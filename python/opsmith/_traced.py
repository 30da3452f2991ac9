"""An array that PyTorch or JAX follows, with as much of NumPy's interface as this package needs.

Its values may not exist yet, so every step on it is one of the framework's own, or an op that the framework knows.
"""

import math
import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from typing import Any, NoReturn

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ._dtypes import DType
from ._signature import Values


class Framework(ABC):
    """A library that differentiates, maps or compiles calls. Its methods take and give its own tensors."""

    @abstractmethod
    def follows(self, tensor: Any, has_gradient: bool) -> bool:
        """Whether reading its memory would fail, or hide from the framework something that it needs to see."""

    @abstractmethod
    def traced(self, op: str, name: str, tensor: Any, autocast: str | None) -> "Traced":
        """Takes in an argument. `autocast` is "narrow" for a product, and "widen" for another matrix op."""

    @abstractmethod
    def apply(self, op: Any, inputs: Values, attrs: Values, with_status: bool, blame: str) -> list[Any]:
        """Runs an `Operator`. An input is a `Traced`, a NumPy array, or `None` for a seed that is zero."""

    @abstractmethod
    def namesake(self, name: str) -> Callable[..., Any]:
        """Its function for one of NumPy's, such as "where" or "linalg.norm"."""

    @abstractmethod
    def constant(self, array: NDArray[Any], beside: Any) -> Any: ...

    @abstractmethod
    def dtype_of(self, tensor: Any) -> DType: ...

    @abstractmethod
    def cast(self, tensor: Any, dtype: DType) -> Any: ...

    @abstractmethod
    def detached(self, tensor: Any) -> Any: ...

    @abstractmethod
    def has_any(self, tensor: Any) -> bool | None:
        """Whether some element is not zero, in any item of any `vmap`. `None` if the values do not exist yet."""


def _method(name: str) -> Callable[..., "Traced"]:
    return lambda self, *arguments, **options: self._call(
        self.framework.namesake(name), self, *arguments, **options
    )


def _operator(function: Any) -> Callable[..., "Traced"]:
    return lambda self, *others: self._call(function, self, *others)


class Traced:
    """`dtype` is what an op computes in. JAX stores no more than 32 bits unless it is asked to."""

    __slots__ = ("dtype", "framework", "ndim", "shape", "tensor")

    def __init__(self, framework: Framework, tensor: Any, dtype: DType | None = None) -> None:
        self.framework, self.tensor = framework, tensor
        self.dtype = framework.dtype_of(tensor) if dtype is None else dtype
        self.shape: tuple[int, ...] = tuple(tensor.shape)
        self.ndim = len(self.shape)

    def __array__(self, dtype: object = None, copy: object = None) -> NoReturn:
        raise TypeError("an array that its framework follows has no values for NumPy to read")

    def __bool__(self) -> NoReturn:
        self.__array__()

    def __array_function__(self, function: Callable[..., Any], _: object, arguments: Values, options: Any) -> Any:
        name = f"{function.__module__}.{function.__name__}".removeprefix("numpy.")
        return self._call(self.framework.namesake(name), *arguments, **options)

    def __array_ufunc__(self, ufunc: np.ufunc, _: str, *arguments: Any) -> "Traced":
        return self._call(self.framework.namesake(ufunc.__name__), *arguments)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def real(self) -> "Traced":
        return Traced(self.framework, self.tensor.real) if self.dtype.kind == "c" else self

    @property
    def imag(self) -> "Traced":
        return Traced(self.framework, self.tensor.imag)

    def astype(self, dtype: DTypeLike, copy: bool = True) -> "Traced":
        if (wanted := np.dtype(dtype)) == self.dtype:
            return self
        return Traced(self.framework, self.framework.cast(self.tensor, wanted), wanted)

    def detached(self) -> "Traced":
        return Traced(self.framework, self.framework.detached(self.tensor), self.dtype)

    def beside(self, array: Any) -> "Traced":
        """A NumPy array as a constant of the same framework, on the same device."""
        if type(array) is Traced:
            return array
        array = np.asarray(array, array.dtype.newbyteorder("="))
        return Traced(self.framework, self.framework.constant(array, self.tensor), array.dtype)

    def __getitem__(self, key: Any) -> "Traced":
        return Traced(self.framework, self.tensor[key], self.dtype)

    all, any, conj, copy, max, min = map(_method, ("all", "any", "conj", "copy", "amax", "amin"))
    reshape, sum, swapaxes = map(_method, ("reshape", "sum", "swapaxes"))
    __abs__, __invert__, __and__ = map(_operator, (operator.abs, operator.invert, operator.and_))
    __add__, __sub__, __mul__ = map(_operator, (operator.add, operator.sub, operator.mul))
    __truediv__, __pow__ = map(_operator, (operator.truediv, operator.pow))
    __gt__, __eq__, __ne__ = map(_operator, (operator.gt, operator.eq, operator.ne))  # type: ignore[assignment]

    def _call(self, function: Callable[..., Any], *arguments: Any, **options: Any) -> "Traced":
        return Traced(self.framework, function(*map(self._unwrapped, arguments), **options))

    def _unwrapped(self, value: Any) -> Any:
        if type(value) is list:
            return list(map(self._unwrapped, value))
        return self.beside(value).tensor if isinstance(value, Traced | np.ndarray | np.generic) else value


def first_traced(arrays: Iterable[object]) -> Traced | None:
    for array in arrays:
        if type(array) is Traced:
            return array
    return None
