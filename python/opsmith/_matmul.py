"""The matrix product."""

from typing import Any

import numpy as np

from ._blame import left_to_numpy
from ._built_in import OPS
from ._convert import placeholder
from ._detour import through_host
from ._dtypes import DType
from ._face import numpy_face
from ._foreign import Array, as_is, is_lazy, scalar_if_0d
from ._frameworks import adopt
from ._out import store
from .errors import InvalidArgumentError

_MATMUL = OPS["BatchMatMulV2"]
_ATTRS = _MATMUL.attrs(adj_x=False, adj_y=False)


@numpy_face
def matmul(x1: Any, x2: Any, /, out: Any = None) -> Array:
    """The matrix product, as `numpy.matmul`. The batches broadcast.

    Parameters
    ----------
    x1 : (..., m, k) array, or a (k,) vector that stands for a row
    x2 : (..., k, n) array, or a (k,) vector that stands for a column
    out : array with the result's shape, to fill and return, optional
        It may share memory with an input.

    Returns
    -------
    product : (..., m, n) array, without the axis that a vector lacks

    Examples
    --------
    >>> opsmith.matmul([[1, 2], [3, 4]], [1, 10])
    array([21, 43])
    """
    if out is None and (outputs := _MATMUL.attempt((x1, x2), _ATTRS)):
        return outputs[0]
    arrays, restore = adopt("matmul", {"x1": x1, "x2": x2}, autocast="narrow")
    product = _product(*arrays)
    if out is None:
        return restore(product)

    def check(dtype: DType) -> None:
        if not np.can_cast(product.dtype, dtype, "same_kind"):
            raise TypeError(f"matmul: `out` has dtype {dtype}, which cannot hold a product of {product.dtype}")

    store("matmul", "x1", product, out, check)
    return out


def _product(left: Array, right: Array) -> Array:
    for name, array in (("x1", left), ("x2", right)):
        if array.ndim == 0:
            raise InvalidArgumentError(f"matmul: `{name}` must have an axis, but has shape ()")
    with left_to_numpy("matmul"):
        dtype = np.result_type(left.dtype, right.dtype)
    if not _MATMUL.has_kernel(dtype):
        (left, right), back = through_host("matmul", f"dtype {dtype}", [left, right], as_is)
        with left_to_numpy("matmul"):
            return back(_by_numpy(left, right))
    rows, columns = left if left.ndim > 1 else left[None], right if right.ndim > 1 else right[:, None]
    (product,) = _MATMUL.apply((rows.astype(dtype, copy=False), columns.astype(dtype, copy=False)), _ATTRS)
    if left.ndim == 1:
        product = product[..., 0, :]
    return scalar_if_0d(product[..., 0] if right.ndim == 1 else product)


def _by_numpy(left: Array, right: Array) -> Array:
    if (left.size and right.size) or max(left.ndim, right.ndim) <= 2 or is_lazy(left) or is_lazy(right):
        return np.matmul(left, right)
    # NumPy would visit each of a huge batch of empty matrices.
    *_, dtype = np.matmul.resolve_dtypes((left.dtype, right.dtype, None))
    return np.zeros(matmul(*(placeholder(np.dtype(np.int16), x.shape) for x in (left, right))).shape, dtype)
