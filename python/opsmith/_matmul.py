"""The matrix product."""

from typing import Any

import numpy as np

from ._blame import left_to_numpy
from ._built_in import OPS
from ._convert import placeholder
from ._detour import through_host
from ._face import numpy_face
from ._foreign import Array, adopt, is_lazy, scalar_if_0d
from .errors import InvalidArgumentError

_MATMUL = OPS["BatchMatMulV2"]
_ATTRS = _MATMUL.attrs(adj_x=False, adj_y=False)


@numpy_face
def matmul(x1: Any, x2: Any, /) -> Array:
    """The matrix product, as `numpy.matmul`. The batches broadcast.

    Parameters
    ----------
    x1 : (..., m, k) array, or a (k,) vector that stands for a row
    x2 : (..., k, n) array, or a (k,) vector that stands for a column

    Returns
    -------
    product : (..., m, n) array, without the axis that a vector lacks

    Examples
    --------
    >>> opsmith.matmul([[1, 2], [3, 4]], [1, 10])
    array([21, 43])
    """
    if outputs := _MATMUL.attempt((x1, x2), _ATTRS):
        return outputs[0]
    (left, right), restore = adopt("matmul", {"x1": x1, "x2": x2})
    for name, array in (("x1", left), ("x2", right)):
        if array.ndim == 0:
            raise InvalidArgumentError(f"matmul: `{name}` must have an axis, but has shape ()")
    with left_to_numpy("matmul"):
        dtype = np.result_type(left.dtype, right.dtype)
    if not _MATMUL.has_kernel(dtype):
        (left, right), restore = through_host("matmul", f"dtype {dtype}", [left, right], restore)
        with left_to_numpy("matmul"):
            return restore(_by_numpy(left, right))
    rows, columns = left if left.ndim > 1 else left[None], right if right.ndim > 1 else right[:, None]
    (product,) = _MATMUL.apply((rows.astype(dtype, copy=False), columns.astype(dtype, copy=False)), _ATTRS)
    if left.ndim == 1:
        product = product[..., 0, :]
    return restore(scalar_if_0d(product[..., 0] if right.ndim == 1 else product))


def _by_numpy(left: Array, right: Array) -> Array:
    if (left.size and right.size) or max(left.ndim, right.ndim) <= 2 or is_lazy(left) or is_lazy(right):
        return np.matmul(left, right)
    # NumPy would visit each of a huge batch of empty matrices.
    *_, dtype = np.matmul.resolve_dtypes((left.dtype, right.dtype, None))
    return np.zeros(matmul(*(placeholder(np.dtype(np.int16), x.shape) for x in (left, right))).shape, dtype)
