"""Arrays that change what NumPy's functions mean: subclasses, and those with units, labels or missing values."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from ._blame import left_to_numpy
from ._imported import is_instance
from .errors import InvalidArgumentError

# The argument whose subclass `numpy.linalg` gives to a result, and if there are several results, to which.
_WRAPPED = {
    "cholesky": ("a", ()),
    "eig": ("a", (1,)),
    "eigh": ("a", (1,)),
    "inv": ("a", ()),
    "lstsq": ("b", (0, 1)),
    "pinv": ("a", ()),
    "qr": ("a", (0, 1)),
    "solve": ("b", ()),
    "svd": ("a", (0, 2)),
}
_OWN_OPTIONS = {"precision": "input", "return_status": False, "device": None}
# NumPy's `eigh` has no `b`, as its `solve` has.
_SCIPY_OPTIONS = {"eigh": {"b": None}, "eigvalsh": {"b": None}}


@functools.lru_cache
def may_override(kind: type) -> bool:
    """The libraries whose arrays opsmith takes as they are have DLPack, or are lazy or traced."""
    if issubclass(kind, np.ndarray):
        return kind is not np.ndarray
    if kind.__module__.startswith(("dask.array.", "jax.", "opsmith.")):
        return False
    if issubclass(kind, np.generic) or hasattr(kind, "__dlpack__"):
        return False
    return any(hasattr(kind, name) for name in ("__array_function__", "__array_ufunc__", "argmax"))


def overrides(value: object, method: str) -> bool:
    """Whether NumPy would call a method of the array's own. A masked array is refused instead."""
    kind: type = type(value)
    if not may_override(kind) or is_instance(value, "numpy.ma", "MaskedArray"):
        return False
    return getattr(kind, method, None) not in (None, getattr(np.ndarray, method))


def call(function: Callable[..., Any], arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
    """Runs one of our NumPy-style functions on arguments of which one may override it."""
    name = function.__name__
    given = inspect.signature(function).bind(*arguments, **options).arguments
    namesake = np.linspace if name == "linspace" else getattr(np.linalg, name, None)
    own_options = _OWN_OPTIONS | _SCIPY_OPTIONS.get(name, {})
    protocol = "__array_ufunc__" if name == "matmul" else "__array_function__"
    for argument, value in given.items():
        if namesake and (overrides(value, protocol) or overrides(value, "__array_function__")):
            if own := [key for key, usual in own_options.items() if _differs(options.get(key, usual), usual)]:
                raise InvalidArgumentError(
                    f"{name}: `{argument}` is a {type(value).__name__}, which defines this function itself and "
                    f"has no `{own[0]}`; use `numpy.asarray` for its bare elements"
                )
            shared = {key: option for key, option in options.items() if key not in own_options}
            return (np.matmul if name == "matmul" else namesake)(*arguments, **shared)

    result = function(*arguments, **options)
    if given.get("out") is not None:
        return result
    with left_to_numpy(name):
        if options.get("return_status"):
            return _wrapped(name, given, result[0]), result[1]
        return _wrapped(name, given, result)


def _differs(value: object, usual: object) -> bool:
    return value is not None if usual is None else value != usual


def _wrapped(name: str, given: dict[str, Any], result: Any) -> Any:
    if name in ("matmul", "linspace"):
        subclasses = [x for x in given.values() if isinstance(x, np.ndarray) and type(x) is not np.ndarray]
        model = max(subclasses, key=lambda x: x.__array_priority__, default=None)
        # A matrix cannot have the extra axis of a sequence.
        if name == "linspace" and isinstance(model, np.matrix):
            return result
        places: tuple[int, ...] = (0, 1)
    elif name in _WRAPPED and (name != "svd" or isinstance(result, tuple)):
        model, places = given[_WRAPPED[name][0]], _WRAPPED[name][1]
    else:
        return result

    def wrap(array: Any) -> Any:
        return (
            model.__array_wrap__(array) if isinstance(model, np.ndarray) and type(array) is np.ndarray else array
        )

    if not isinstance(result, tuple):
        return wrap(result)
    parts = [wrap(part) if at in places else part for at, part in enumerate(result)]
    return getattr(result, "_make", tuple)(parts)
