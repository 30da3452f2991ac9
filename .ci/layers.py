"""Holds each crate's modules to depending one way, and a back end's name to its own folder."""

import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

ROOT = Path(__file__).parent.parent

# A module may use those of earlier layers. A crate with no list only has to be free of circles.
LAYERS = {
    "kernels": "dtype, error, device, tensor, graph, lane, op, codegen, cpu cuda opencl, call, derivative index, "
    "conformance",
    "linalg": "mat, formula, factor, cuda large threshold, ops",
    "linalg/dense": "",
    "macros": "",
}
# Beside the back end itself: the public name of the device, the tables that list it, and the option `devices`.
MAY_NAME_CUDA = re.compile(
    r"/cuda(/|\.rs)|^kernels/src/(device|lib|call/backends)\.rs|^linalg/src/(lib|ops/mod)\.rs|^macros/src/parse/options"
)
MAY_NAME_OPENCL = re.compile(r"/opencl/|^kernels/src/(device|lib|call/backends)\.rs|^macros/src/parse/options")
# How an op's folder brings in its own kernel.
HOOK = re.compile(r'#\[cfg\(feature = "cuda"\)\]\s*mod cuda;|native!\((cpu::\w+, )?cuda::\w+\)')


def code(path: Path) -> str:
    return re.sub(r"//.*", "", path.read_text())


def used(text: str, depth: int) -> Iterator[str]:
    """The top-level names that a file reaches from `depth` modules below its root, inline modules aside."""
    start = rf"(?<![\w$:])(?:crate::|(?:super::){{{depth}}})"
    for single, group in re.findall(
        start + r"(?:(\w+)|\{([^;]*)\};)", re.sub(r"(?ms)^(pub\S* )?mod \w+ \{.*?^\}", "", text)
    ):
        yield from [single] if single else re.findall(r"(?:^|,)\s*(\w+)", re.sub(r"\{[^{}]*\}", "", group))


def faults(crate: str, order: str) -> Iterator[str]:
    source, uses = ROOT / crate / "src", defaultdict(set)
    modules = {path.stem for path in source.iterdir()} - {"lib"}
    layer = {name: level for level, names in enumerate(order.split(",")) for name in names.split()}
    for path in sorted(source.rglob("*.rs")):
        name, parts = path.relative_to(ROOT).as_posix(), path.relative_to(source).with_suffix("").parts
        if not MAY_NAME_CUDA.search(name) and re.search("cuda|nvrtc", HOOK.sub("", code(path)), re.IGNORECASE):
            yield f"{name} names CUDA"
        if not MAY_NAME_OPENCL.search(name) and re.search("opencl", code(path), re.IGNORECASE):
            yield f"{name} names OpenCL"
        own = parts[0]
        for other in set(used(code(path), len(parts) - (parts[-1] == "mod"))) - {own} if own != "lib" else ():
            uses[own].add(other)
            if order and other not in modules and not other.startswith("__"):
                yield f"{name} takes {other} from the root, which hides the module that has it"
            elif order and other in modules and layer[other] >= layer[own]:
                yield f"{name} uses {other}, which is not below {own}"
    try:
        TopologicalSorter(uses).prepare()
    except CycleError as circle:
        yield f"{crate} has the circle {' -> '.join(reversed(circle.args[1]))}"


if __name__ == "__main__":
    sys.exit("\n".join(fault for crate, order in LAYERS.items() for fault in faults(crate, order)) or None)
