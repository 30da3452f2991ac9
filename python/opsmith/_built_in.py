"""The built-in ops, for the functions that follow NumPy."""

import numpy as np

from . import _examples, _native, raw_ops
from ._foreign import Array
from ._operator import Operator

OPS: dict[str, Operator] = vars(raw_ops)["_operators"]
INT64 = np.dtype(np.int64)
_native.connect(raw_ops)
_examples.add_to(raw_ops)


def top_k_along(array: Array, k: int, axis: int, largest: bool) -> list[Array]:
    op = OPS["TopKAlong"]
    return op.apply((array, k, axis), op.attrs(largest=largest, index_type=INT64))
