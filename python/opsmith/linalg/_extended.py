"""Extends a function of `numpy.linalg` to the arrays that it would turn into NumPy's, or compute at once."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar, cast

import numpy as np

from .._face import errors_of
from .._foreign import Array, in_memory, is_lazy
from .._frameworks import all_traced, framework_of, in_graph, is_compiled, untraced
from .._traced import Traced
from ..errors import OpError

P = ParamSpec("P")
R = TypeVar("R")


def extends_numpy(
    arrays: int | None, has_kernel: bool = False, autocast: str | None = None
) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """The function gets its first so many arguments as `Traced` or as Dask arrays. NumPy's gets any other call.

    `None` means that its first argument is a list of arrays. With `has_kernel`, the function is tried on NumPy's
    matrices too, and gives `NotImplemented` where it has no kernel.
    """

    def extend(function: Callable[P, R]) -> Callable[P, R]:
        name, signature = function.__name__, inspect.signature(function)
        namesake, names = getattr(np.linalg, name), list(signature.parameters)[: arrays or 1]

        def in_kind(call: inspect.BoundArguments, given: list[Any]) -> Any:
            named = dict(zip(names if arrays else map("arrays[{}]".format, range(len(given))), given, strict=True))
            framework = next(filter(None, map(framework_of, given)), None)
            adopted, _ = all_traced(framework, name, named, autocast) if framework else in_memory(name, named)
            call.arguments.update(zip(names, adopted if arrays else [adopted], strict=True))
            return untraced(function(*call.args, **call.kwargs))

        @functools.wraps(function)
        def extended(*arguments: P.args, **options: P.kwargs) -> R:
            given = [*arguments[: len(names)], *(options[key] for key in names if key in options)]
            if not arrays and given and isinstance(given[0], (list, tuple)):
                given = list(given[0])
            if is_compiled(tuple(given)):
                return cast(R, in_graph(function, arguments, options))
            if any(type(x) is not np.ndarray and (is_lazy(x) or framework_of(x)) for x in given):
                with errors_of(function):
                    return cast(R, in_kind(signature.bind(*arguments, **options), given))
            if has_kernel and given and _are_matrices(given[0]):
                try:
                    if (result := function(*arguments, **options)) is not NotImplemented:
                        return result
                except OpError:
                    # NumPy decides what such a call raises, or gives NaN for.
                    pass
            return cast(R, namesake(*arguments, **options))

        kinds = "PyTorch, JAX and Dask arrays give their own kind. Otherwise it is as in NumPy:"
        extended.__doc__ = f"{function.__doc__}\n\n{kinds}\n\n{inspect.getdoc(namesake)}"
        vars(extended)["_namesake"] = namesake
        return extended

    return extend


def _are_matrices(x: object) -> bool:
    return type(x) is np.ndarray and x.ndim >= 2 and x.size > 0 and x.dtype.char in "?bBhHiIlLqQfdFD"


def is_numpy(x: Array) -> bool:
    return type(x) is not Traced and not is_lazy(x)
