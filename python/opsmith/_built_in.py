"""The operators behind the NumPy face."""

from . import _float_mode, raw_ops
from ._operator import Operator

OPS: dict[str, Operator] = vars(raw_ops)["_operators"]
_float_mode.connect(raw_ops)
