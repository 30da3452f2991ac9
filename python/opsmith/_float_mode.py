"""Keeps what NumPy computes for us, such as a change of dtype, in the default floating-point mode."""

import functools
from collections.abc import Callable
from types import ModuleType
from typing import Any, ParamSpec, TypeVar

P = ParamSpec("P")
R = TypeVar("R")

is_default: Callable[[], bool]
_call_in_default: Callable[[Callable[[], Any]], Any]


def connect(module: ModuleType) -> None:
    """Takes the native functions. Their module imports this one while it is being made."""
    global is_default, _call_in_default
    is_default, _call_in_default = vars(module)["_has_default_float_mode"], vars(module)["_in_default_float_mode"]


def in_default(function: Callable[P, R]) -> Callable[P, R]:
    """The thread gets its own mode back when the function ends."""

    @functools.wraps(function)
    def guarded(*arguments: P.args, **options: P.kwargs) -> R:
        if is_default():
            return function(*arguments, **options)
        result: R = _call_in_default(functools.partial(function, *arguments, **options))
        return result

    return guarded
