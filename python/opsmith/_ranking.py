"""`argmax`, `argmin`, `top_k` and `in_top_k`."""

from typing import Any, Literal, NamedTuple

import numpy as np

from . import _native
from ._blame import left_to_numpy
from ._built_in import INT64, OPS, top_k_along
from ._detour import through_host
from ._dtypes import DType
from ._face import as_flag, errors_of, numpy_face
from ._foreign import Array, as_axis, as_index, as_is, is_lazy, reshaped, scalar_if_0d
from ._frameworks import adopt, in_graph, is_compiled
from ._out import store
from ._overrides import overrides
from ._traced import Traced
from .errors import OpError

_ARG, _HIT = {"argmax": OPS["ArgMax"], "argmin": OPS["ArgMin"]}, OPS["TopKHit"]
# `argmax` and `argmin` spell out `Operator.attempt`, since a tiny call would notice one more Python frame.
_RUN_ARG_MAX, _MAX_ATTRS = OPS["ArgMax"].native.run, OPS["ArgMax"].attrs(output_type=INT64)
_RUN_ARG_MIN, _MIN_ATTRS = OPS["ArgMin"].native.run, OPS["ArgMin"].attrs(output_type=INT64)
_BOOL = np.dtype(np.bool_)


class TopKResult(NamedTuple):
    values: Array
    indices: Array


def argmax(a: Any, axis: int | None = None, out: Any = None, *, keepdims: bool = False) -> Array:
    """The position of the largest element, as `numpy.argmax`: the first of equals, and the first NaN, wins.

    Parameters
    ----------
    a : array
    axis : int, or None to search the flattened array
    out : integer array with the result's shape, to fill and return, optional
    keepdims : bool, to keep the searched axes with length 1

    Returns
    -------
    positions : int64 array without `axis`, or a scalar if no axis is left

    Examples
    --------
    >>> opsmith.argmax([[1, 9, 9], [7, 2, 5]], axis=1)
    array([1, 0])
    """
    if type(a) is np.ndarray and out is None and keepdims is False:
        if a.dtype is _BOOL and _is_one_row(a, axis):
            return a.argmax()
        try:
            if type(axis) is int and (outputs := _RUN_ARG_MAX((a, axis), _MAX_ATTRS, False)):
                return outputs[0] if a.ndim > 1 else outputs[0][()]
        except OpError:
            pass
    if is_compiled((a,)):
        return in_graph(argmax, (a, axis, out), {"keepdims": keepdims})
    with errors_of(argmax):
        return _arg_best("argmax", a, axis, out, keepdims)


def argmin(a: Any, axis: int | None = None, out: Any = None, *, keepdims: bool = False) -> Array:
    """The position of the smallest element, as `numpy.argmin`: the first of equals, and the first NaN, wins.

    Parameters
    ----------
    a : array
    axis : int, or None to search the flattened array
    out : integer array with the result's shape, to fill and return, optional
    keepdims : bool, to keep the searched axes with length 1

    Returns
    -------
    positions : int64 array without `axis`, or a scalar if no axis is left

    Examples
    --------
    >>> opsmith.argmin([[1, 9, 9], [7, 2, 5]], axis=1)
    array([0, 1])
    """
    if type(a) is np.ndarray and out is None and keepdims is False:
        if a.dtype is _BOOL and _is_one_row(a, axis):
            return a.argmin()
        try:
            if type(axis) is int and (outputs := _RUN_ARG_MIN((a, axis), _MIN_ATTRS, False)):
                return outputs[0] if a.ndim > 1 else outputs[0][()]
        except OpError:
            pass
    if is_compiled((a,)):
        return in_graph(argmin, (a, axis, out), {"keepdims": keepdims})
    with errors_of(argmin):
        return _arg_best("argmin", a, axis, out, keepdims)


@numpy_face
def top_k(a: Any, k: int, axis: int = -1, *, largest: bool = True) -> TopKResult:
    """The `k` largest or smallest elements along an axis, best first, with their positions.

    Among equals the lower position comes first. NaN comes first in both orders, as in `argmax` and `argmin`.

    Parameters
    ----------
    a : array
    k : int, up to the length of `axis`
    axis : int
    largest : bool, or false for the smallest

    Returns
    -------
    values : array with the shape of `a`, but length `k` along `axis`
    indices : int64 array of their positions along `axis`

    Examples
    --------
    >>> opsmith.top_k([3, 9, 1, 9], 3)
    TopKResult(values=array([9, 9, 3]), indices=array([1, 3, 0]))
    """
    (array,), restore = adopt("top_k", {"a": a}, autocast=None)
    axis = as_axis("top_k", axis, array.ndim)
    largest = as_flag("top_k", "largest", largest)
    return TopKResult(*map(restore, _top_k(array, as_index("top_k", "k", k), axis, largest)))


@numpy_face
def in_top_k(
    predictions: Any, targets: Any, k: int, *, ties: Literal["index", "optimistic", "pessimistic"] = "index"
) -> Array:
    """Whether each target class is among the `k` best of its row of predictions.

    Parameters
    ----------
    predictions : (..., classes) array
        A prediction of -inf masks its class.
    targets : (...) integer array
    k : int
    ties : {"index", "optimistic", "pessimistic"}
        Where the target ranks among its equals: by position as in `top_k`, before them all, or after them all.

    Returns
    -------
    hits : (...) bool array
        False if the target is masked or is not a class, or if the row has a NaN.

    Examples
    --------
    >>> opsmith.in_top_k([[0.1, 0.7, 0.2], [0.5, 0.1, 0.4]], [2, 1], k=2)
    array([ True, False])
    """
    (scores, classes), restore = adopt("in_top_k", {"predictions": predictions, "targets": targets}, False)
    # An empty list has become an array of floats.
    if classes.dtype.kind in ("iu" if classes.size else "iuf") and classes.dtype != np.int32:
        classes = classes.astype(INT64, copy=False)
    (hits,) = _HIT.apply((scores, classes, as_index("in_top_k", "k", k)), _HIT.attrs(ties=ties))
    return restore(scalar_if_0d(hits))


def _is_one_row(a: Array, axis: int | None) -> bool:
    """NumPy stops at the first flag that wins. The op would first have to see that every byte is 0 or 1."""
    return bool(a.ndim == 1 and a.size and a.flags.c_contiguous) and (
        axis is None or (type(axis) is int and axis in (0, -1))
    )


@_native.in_default_float_mode
def _arg_best(name: str, a: Any, axis: int | None, out: Any, keepdims: bool) -> Array:
    if overrides(a, name):
        return _by_its_own_method(name, a, axis, out, keepdims)
    (array,), restore = adopt(name, {"a": a}, False)
    rows = reshaped(array, (array.size,)) if axis is None or array.ndim == 0 else array
    along = 0 if axis is None else as_axis(name, axis, rows.ndim)
    if not _ARG[name].has_kernel(rows.dtype) and type(rows) is not Traced:
        (on_host,), back = through_host(name, f"dtype {rows.dtype}", [rows], as_is)
        with left_to_numpy(name):
            positions = back(getattr(on_host, name)(along))
    elif is_lazy(rows) and rows.numblocks[along] > 1 and rows.size:
        positions = _top_k(rows, 1, along, name == "argmax")[1].squeeze(along)
    else:
        (positions,) = _ARG[name].apply((rows, along), _ARG[name].attrs(output_type=INT64))
    if as_flag(name, "keepdims", keepdims):
        kept = [1 if axis is None or at == along else length for at, length in enumerate(array.shape)]
        positions = reshaped(positions, tuple(kept))
    if out is None:
        return restore(scalar_if_0d(positions))
    _store(name, positions, rows.shape[along] - 1, out)
    return out


def _by_its_own_method(name: str, a: Any, axis: int | None, out: Any, keepdims: bool) -> Array:
    """That of a pandas Series skips missing values, and that of a `numpy.matrix` keeps two axes."""
    axis = None if axis is None else as_index(name, "axis", axis)
    options = {"keepdims": True} if as_flag(name, "keepdims", keepdims) else {}
    with left_to_numpy(name):
        positions = getattr(np, name)(a, axis, **options)
    if out is None:
        return positions
    _store(name, np.asarray(positions), int(np.max(positions, initial=0)), out)
    return out


def _top_k(array: Array, k: int, axis: int, largest: bool) -> list[Array]:
    outputs = top_k_along(array, k, axis, largest)
    if is_lazy(array) and array.numblocks[axis] > 1 and outputs[0].size:
        from . import _dask_ranking

        return _dask_ranking.top_k(array, outputs[0].shape[axis], axis, largest)
    return outputs


def _store(name: str, positions: Array, highest: int, out: Any) -> None:
    def check(dtype: DType) -> None:
        if dtype.kind not in "iu" or np.iinfo(dtype).max < highest:
            raise TypeError(f"{name}: `out` has dtype {dtype}, which cannot hold the index {highest}")

    store(name, "a", positions, out, check)
