"""The operators behind the NumPy face."""

from . import _native, raw_ops
from ._operator import Operator

OPS: dict[str, Operator] = vars(raw_ops)["_operators"]
_native.connect(raw_ops)
