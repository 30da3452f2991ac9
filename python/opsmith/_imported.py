"""Recognises the arrays of libraries that opsmith does not depend on."""

import sys


def is_instance(value: object, module: str, name: str) -> bool:
    """Nothing can be an instance of a class that was never imported, so this imports nothing."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))
