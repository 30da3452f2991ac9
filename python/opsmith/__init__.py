"""Fast batched linear algebra, argmax and top-k for NumPy, PyTorch, JAX, CuPy and Dask arrays, on CPUs and GPUs.

The functions here and in `opsmith.linalg` follow NumPy. Those in `opsmith.raw_ops` follow `tf.raw_ops`.
All of them work under the gradients and compilers of PyTorch and JAX. `opsmith.torch` follows `torch.linalg`.
The examples assume `import numpy as np` and `import opsmith`.
"""

from importlib.metadata import version as _version

from . import _threadpoolctl, cuda, errors, linalg, opencl, raw_ops
from ._device import DeviceArray
from ._matmul import matmul
from ._ranking import argmax, argmin, in_top_k, top_k
from ._sequences import arange, linspace
from ._status import Status
from ._threads import get_num_threads, set_num_threads
from ._transfer import to_device

_threadpoolctl.register()
__version__ = _version("opsmith")
__all__ = [
    "DeviceArray",
    "Status",
    "arange",
    "argmax",
    "argmin",
    "cuda",
    "errors",
    "get_num_threads",
    "in_top_k",
    "linalg",
    "linspace",
    "matmul",
    "opencl",
    "raw_ops",
    "set_num_threads",
    "to_device",
    "top_k",
]
