"""What the extension provides besides its ops.

Loading the extension imports most of this package, so `_built_in` hands these over afterwards.
"""

import functools
from collections.abc import Callable
from types import ModuleType
from typing import Any, ParamSpec, TypeVar

P = ParamSpec("P")
R = TypeVar("R")

Stream: Any
available_threads: Callable[[], int]
has_default_float_mode: Callable[[], bool]
_call_in_default: Callable[[Callable[[], Any]], Any]


def connect(module: ModuleType) -> None:
    global Stream, available_threads, has_default_float_mode, _call_in_default
    Stream, available_threads = module._NativeStream, module._available_threads
    has_default_float_mode, _call_in_default = module._has_default_float_mode, module._in_default_float_mode


def in_default_float_mode(function: Callable[P, R]) -> Callable[P, R]:
    """For what NumPy computes for us, such as a change of dtype. The thread gets its own mode back afterwards."""

    @functools.wraps(function)
    def guarded(*arguments: P.args, **options: P.kwargs) -> R:
        if has_default_float_mode():
            return function(*arguments, **options)
        result: R = _call_in_default(functools.partial(function, *arguments, **options))
        return result

    return guarded
