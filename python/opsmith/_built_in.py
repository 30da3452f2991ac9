"""The built-in ops, for the functions that follow NumPy."""

import numpy as np

from . import _examples, _native, raw_ops
from ._foreign import Array
from ._operator import Operator

OPS: dict[str, Operator] = vars(raw_ops)["_operators"]
INT64 = np.dtype(np.int64)
_TOP_K = OPS["TopKAlong"]
_TOP_K_ATTRS = {largest: _TOP_K.attrs(largest=largest, index_type=INT64) for largest in (False, True)}
_native.connect(raw_ops)
_examples.add_to(raw_ops)


def top_k_along(array: Array, k: int, axis: int, largest: bool) -> list[Array]:
    return _TOP_K.apply((array, k, axis), _TOP_K_ATTRS[largest])
