"""What all the functions that follow NumPy share: checks of their options, and errors in their own names."""

import functools
import inspect
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from numbers import Integral
from typing import ParamSpec, TypeVar, cast

import numpy as np

from . import _dtypes, _native, _overrides
from ._blame import raise_if_exhausted, shown
from ._frameworks import in_graph, is_compiled
from .errors import InvalidArgumentError, OpError

P = ParamSpec("P")
R = TypeVar("R")

# NumPy's names for the arguments of the ops. An op's `input` is a function's first argument.
_ARGUMENTS = {"matrix": "a", "rhs": "b", "diagonals": "d", "x": "x1", "y": "x2", "dimension": "axis"}
# The entries for the options that opsmith adds to NumPy's, in the docstrings that do not have their own.
_OPTIONS = {
    "precision": """{"input", "double"}
    "double" computes float32 and complex64 in double precision, as NumPy does, and rounds the results.""",
    "return_status": """bool
    Give `(result, status)`, with an `opsmith.Status` for each matrix in a uint8 array. A matrix that fails then
    gets NaN results, and raises no `LinAlgError`.""",
    "check_finite": """bool
    Raise `InvalidArgumentError` if an input holds NaN or infinity, even with `return_status`.""",
    "device": '"cpu", "cuda", "cuda:N", "opencl" or "opencl:N", or None for where the arguments are',
}
_USUAL = frozenset({np.ndarray, bool, int, float, str, list})


def numpy_face(function: Callable[P, R]) -> Callable[P, R]:
    """Checks and documents the options that opsmith adds to NumPy's, and lets arrays override the function.

    It is also `errors_of` and `_native.in_default_float_mode`, at less cost to a tiny call.
    """
    name = function.__name__

    @functools.wraps(function)
    def checked(*arguments: P.args, **options: P.kwargs) -> R:
        may_be_overridden = False
        for value in (*arguments, *options.values()) if options else arguments:
            kind: type = type(value)
            if kind not in _USUAL:
                if is_compiled((*arguments, *options.values())):
                    return cast(R, in_graph(function, arguments, options))
                may_be_overridden = may_be_overridden or _overrides.may_override(kind)
        if not _native.has_default_float_mode():
            return _native.in_default_float_mode(checked)(*arguments, **options)
        if options:
            check_choice(name, "precision", options.get("precision", "input"), ("input", "double"))
            as_flag(name, "return_status", options.get("return_status", False))
        try:
            if may_be_overridden:
                return cast(R, _overrides.call(function, arguments, options))
            return function(*arguments, **options)
        except (OpError, MemoryError, ValueError):
            with errors_of(function):
                raise

    if doc := inspect.getdoc(function):
        missing = [key for key in inspect.signature(function).parameters if f"\n{key} : " not in doc]
        entries = "".join(f"{key} : {_OPTIONS[key]}\n" for key in missing if key in _OPTIONS)
        checked.__doc__ = doc.replace("\nReturns\n", f"{entries}\nReturns\n")
    return checked


@contextmanager
def errors_of(function: Callable[..., object]) -> Iterator[None]:
    """Gives its name, and those of its arguments, to the errors of the ops that it calls."""
    try:
        yield
    except OpError as error:
        error.args = (_renamed(str(error), function),)
        raise
    except (MemoryError, ValueError) as error:
        raise_if_exhausted(function.__name__, error)
        raise


def as_flag(function: str, name: str, value: object) -> bool:
    """It refuses text and arrays, whose truth is seldom what was meant."""
    if type(value) is bool:
        return value
    if value is None or isinstance(value, Integral | np.bool_):
        return bool(value)
    raise TypeError(f"{function}: `{name}` must be a bool, but is {shown(value)}")


def as_dtype(function: str, value: object) -> _dtypes.DType | None:
    if value is None:
        return None
    if (dtype := _dtypes.parse(value)) is None:
        raise TypeError(f"{function}: `dtype` must be a dtype, but is {shown(value)}")
    return dtype


def check_choice(function: str, name: str, value: object, choices: tuple[str | int, ...]) -> None:
    if not isinstance(value, str | Integral) or value not in choices:
        raise InvalidArgumentError(f"{function}: `{name}` must be one of {choices}, but is {shown(value)}")


def _renamed(message: str, function: Callable[..., object]) -> str:
    op, _, rest = message.partition(": ")
    if op == function.__name__ or not op.isidentifier():
        return message
    names = _ARGUMENTS | {"input": next(iter(inspect.signature(function).parameters))}
    return f"{function.__name__}: " + re.sub(r"`(\w+)`", lambda word: f"`{names.get(word[1], word[1])}`", rest)
