"""Fast batched linear algebra, argmax and top-k for NumPy, PyTorch, JAX and Dask arrays.

The functions here and in `opsmith.linalg` follow NumPy. Those in `opsmith.raw_ops` follow `tf.raw_ops`.
"""

from importlib.metadata import version as _version

from . import errors, linalg, raw_ops
from ._matmul import matmul
from ._ranking import argmax, argmin, in_top_k, top_k
from ._sequences import arange, linspace
from ._status import Status
from ._threads import get_num_threads, set_num_threads

__version__ = _version("opsmith")
__all__ = [
    "Status",
    "arange",
    "argmax",
    "argmin",
    "errors",
    "get_num_threads",
    "in_top_k",
    "linalg",
    "linspace",
    "matmul",
    "raw_ops",
    "set_num_threads",
    "top_k",
]
