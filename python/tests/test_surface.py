"""The public API is the one in `api/python.txt`. Run as a script, this prints it."""

import enum
import importlib
import inspect
import pkgutil
import re
import typing
from pathlib import Path

import numpy as np
import opsmith
import pytest

SNAPSHOT = Path(__file__).parents[2] / "api/python.txt"
UPDATE = "if the change is meant, and breaks no caller: python python/tests/test_surface.py > api/python.txt"
# The names of `opsmith.torch.linalg` are those of the PyTorch that is installed.
MODULES = [opsmith] + [
    importlib.import_module(found.name)
    for found in pkgutil.walk_packages(opsmith.__path__, "opsmith.")
    if "._" not in found.name and found.name != "opsmith.torch.linalg"
]


def is_borrowed(value):
    """Whether it is another library's, or has the documentation of one."""
    return value is np.linalg.LinAlgError or hasattr(value, "_namesake")


def signature(function):
    """Without annotations, which print differently in each version of Python."""
    found = inspect.signature(function)
    parameters = [each.replace(annotation=each.empty) for each in found.parameters.values()]
    return re.sub(r"dtype\('(\w+)'\)", r"\1", str(inspect.Signature(parameters)))


def result_fields(function):
    """Those of the named tuple that a function's annotations say it gives."""
    returned = inspect.signature(function).return_annotation
    return getattr((typing.get_args(returned) or [returned])[0], "_fields", ())


def members(cls):
    if issubclass(cls, enum.Enum):
        return [f"{member.name} = {member.value}" for member in cls]
    return [
        name + signature(member) if inspect.isfunction(member) else name
        for name, member in sorted(vars(cls).items())
        if not name.startswith("_") or (name.endswith("__") and name != "__init__" and inspect.isfunction(member))
    ]


def described(module, name):
    value, path = getattr(module, name), f"{module.__name__}.{name}"
    if inspect.ismodule(value):
        return []
    if value is getattr(np.linalg, name, None):
        return [f"{path} = numpy.linalg.{name}"]
    if inspect.isclass(value):
        bases = ", ".join(base.__name__ for base in value.__bases__)
        return [f"class {path}({bases})", *(f"    {member}" for member in members(value))]
    if module is opsmith.raw_ops:
        fields = re.findall(r"(?m)^(\w+) : ", value.__doc__.rpartition("\nReturns\n")[2])
    else:
        fields = result_fields(value)
    return [path + signature(value) + (f" -> ({', '.join(fields)})" if len(fields) > 1 else "")]


def surface():
    lines = []
    for module in MODULES:
        lines += [f"module {module.__name__}"]
        lines += [line for name in sorted(module.__all__) for line in described(module, name)] + [""]
    return "\n".join(lines)


def test_the_surface_is_the_snapshot():
    assert surface() == SNAPSHOT.read_text(), UPDATE


@pytest.mark.parametrize("module", MODULES, ids=lambda module: module.__name__)
def test_a_module_shows_only_what_it_exports(module):
    shown = {
        name for name in dir(module) if not name.startswith("_") and not inspect.ismodule(getattr(module, name))
    }
    assert shown <= set(module.__all__)
    assert all(getattr(module, name).__doc__ for name in module.__all__)


if __name__ == "__main__":
    print(surface(), end="")
