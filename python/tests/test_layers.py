"""The package's modules depend one way, and only the back end knows that the GPU is CUDA's."""

import ast
import graphlib
from importlib.util import resolve_name
from pathlib import Path

import opsmith
import pytest

ROOT = Path(opsmith.__file__).parent
PATHS = {
    ".".join(("opsmith", *path.relative_to(ROOT).with_suffix("").parts)).removesuffix(".__init__"): path
    for path in ROOT.rglob("*.py")
}
# The extension imports these from Rust.
NATIVE = {"opsmith.raw_ops": {f"opsmith.{name}" for name in ("_binding", "_convert", "_threads", "_gpu.view")}}


def imports(module):
    """Those inside functions count, and so do `importlib.import_module` and those only for a type checker."""
    package = module if PATHS[module].stem == "__init__" else module.rpartition(".")[0]
    found = set()
    for node in ast.walk(ast.parse(PATHS[module].read_text())):
        if isinstance(node, ast.Import):
            found |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            source = resolve_name("." * node.level + (node.module or ""), package)
            named = (f"{source}.{alias.name}" for alias in node.names)
            found |= {name if name in PATHS | NATIVE else source for name in named}
        elif isinstance(node, ast.Call) and ast.unparse(node.func).endswith("import_module"):
            found |= {
                resolve_name(name.value, package) for name in node.args[:1] if isinstance(name, ast.Constant)
            }
    return found & (PATHS | NATIVE).keys()


GRAPH = {module: imports(module) for module in PATHS} | NATIVE


@pytest.mark.parametrize("depth", [2, 3], ids=["folders", "modules"])
def test_there_are_no_circles(depth):
    def unit(module):
        return ".".join(module.split(".")[:depth])

    sorter = graphlib.TopologicalSorter()
    for module, used in GRAPH.items():
        sorter.add(unit(module), *set(map(unit, used)) - {unit(module)})
    sorter.prepare()


def test_only_the_back_end_names_cuda():
    """Messages and docstrings may, since users write `"cuda"`."""

    def names_cuda(path):
        nodes = [node for node in ast.walk(ast.parse(path.read_text())) if not isinstance(node, ast.Constant)]
        names = [value for node in nodes for _, value in ast.iter_fields(node) if isinstance(value, str)]
        return any("cuda" in name.lower() or "nvrtc" in name.lower() for name in names)

    outside = {module for module, path in PATHS.items() if "_gpu" not in path.parts[-2] and names_cuda(path)}
    # The first only exports the second, whose strict mode the third shares.
    assert outside == {"opsmith", "opsmith.cuda", "opsmith.opencl"}
