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


def extends_numpy(arrays: int, has_kernel: bool = False) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """The function gets its first so many arguments as `Traced` or as Dask arrays. NumPy's gets any other call.

    With `has_kernel`, it is tried on NumPy's matrices too. It gives `NotImplemented` where it has no kernel.
    """

    def extend(function: Callable[P, R]) -> Callable[P, R]:
        name, signature = function.__name__, inspect.signature(function)
        namesake, names = getattr(np.linalg, name), list(signature.parameters)[:arrays]

        @functools.wraps(function)
        def extended(*arguments: P.args, **options: P.kwargs) -> R:
            given = [*arguments[:arrays], *(options[key] for key in names if key in options)]
            if name == "multi_dot" and given and isinstance(given[0], (list, tuple)):
                given = list(given[0])
            if is_compiled(tuple(given)):
                return cast(R, in_graph(function, arguments, options))
            if any(type(x) is not np.ndarray and (is_lazy(x) or framework_of(x)) for x in given):
                with errors_of(function):
                    return cast(R, _in_kind(function, signature.bind(*arguments, **options), names, given))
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
    return (
        type(x) is np.ndarray and x.ndim >= 2 and x.size > 0 and (x.dtype.kind in "biu" or x.dtype.char in "fdFD")
    )


def _in_kind(
    function: Callable[..., Any], call: inspect.BoundArguments, names: list[str], given: list[Any]
) -> Any:
    name = function.__name__
    labels = [f"arrays[{at}]" for at in range(len(given))] if name == "multi_dot" else names
    named = dict(zip(labels, given, strict=True))
    if framework := next(filter(None, map(framework_of, given)), None):
        adopted, _ = all_traced(framework, name, named, "widen" if name in _SOLVE else None)
    else:
        adopted, _ = in_memory(name, named)
    call.arguments.update({names[0]: adopted} if name == "multi_dot" else zip(names, adopted, strict=True))
    return untraced(function(*call.args, **call.kwargs))


def is_numpy(x: Array) -> bool:
    return type(x) is not Traced and not is_lazy(x)


_SOLVE = ("cond", "matrix_rank", "tensorinv", "tensorsolve")
