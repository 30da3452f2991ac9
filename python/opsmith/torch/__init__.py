"""opsmith in place of `torch.linalg`: by changing an import, or with `accelerate` in code that you do not own.

Importing this also defines each op, yours too, in `torch.ops.opsmith`, which loading an exported program needs.
"""

from .._binding import visit_all as _visit_all
from .._frameworks.torch_ops import register_all as _register_all
from . import linalg
from ._accelerate import accelerate

__all__ = ["accelerate", "linalg"]
_visit_all(_register_all)
