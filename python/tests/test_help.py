"""`help` on each public function gives its arguments, its results and an example, and the example is true."""

import doctest
import inspect
import re

import numpy as np
import opsmith
import pytest
from test_surface import MODULES, is_borrowed, result_fields

PUBLIC = {
    f"{module.__name__}.{name}": getattr(module, name)
    for module in MODULES
    for name in module.__all__
    if not is_borrowed(getattr(module, name))
}
PUBLIC |= {
    f"{path}.{name}": member
    for path, value in PUBLIC.items()
    if inspect.isclass(value)
    for name, member in vars(value).items()
    if inspect.isfunction(member) and not name.startswith("_")
}
FUNCTIONS = [path for path, value in PUBLIC.items() if inspect.isroutine(value)]
NEED_A_GPU = {"opsmith.DeviceArray.numpy", "opsmith.cuda.synchronize", "opsmith.to_device"}


def section(function, title):
    found = re.search(rf"(?ms)^{title}\n-{{{len(title)}}}\n(.*?)(\n\n|\Z)", inspect.getdoc(function))
    return found[1] if found else ""


def entries(function, title):
    heads = re.findall(r"(?m)^(\S.*?) : \S", section(function, title))
    return [name.lstrip("*") for head in heads for name in head.split(", ")]


@pytest.mark.parametrize("path", FUNCTIONS)
def test_help_gives_arguments_results_and_an_example(path):
    function = PUBLIC[path]
    signature = inspect.signature(function)
    assert entries(function, "Parameters") == [name for name in signature.parameters if name != "self"]
    results = entries(function, "Returns")
    assert bool(results) == (signature.return_annotation is not None)
    assert result_fields(function) in ((), tuple(results))
    assert re.search(rf">>> .*\.{function.__name__}\(", section(function, "Examples"))


@pytest.mark.parametrize("path", [path for path, value in PUBLIC.items() if ">>>" in value.__doc__])
def test_the_example_is_true(path, request, monkeypatch):
    if path in NEED_A_GPU:
        request.getfixturevalue("gpu")
    # Some examples change these settings.
    monkeypatch.setattr("opsmith._threads._limit", opsmith.get_num_threads())
    monkeypatch.setattr("opsmith._detour.is_strict", False)
    test = doctest.DocTestParser().get_doctest(PUBLIC[path].__doc__, {"np": np, "opsmith": opsmith}, path, None, 0)
    failed, attempted = doctest.DocTestRunner(verbose=False).run(test)
    assert attempted and not failed
