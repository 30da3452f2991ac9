"""`torch.linalg`, with opsmith's kernels behind the solvers and factorisations. Any other name is PyTorch's own.

So is any call that no kernel answers, such as one with `out`, and so is each error.
"""

import torch as _torch

from . import _solvers, _spectral

__all__ = [name for name, value in vars(_torch.linalg).items() if not name.startswith("_") and callable(value)]

for _name in __all__:
    _own = getattr(_torch.linalg, _name)
    _ours = getattr(_solvers, _name, None) or getattr(_spectral, _name, None)
    globals()[_name] = _ours if getattr(_ours, "_namesake", None) is _own else _own
