"""Each contender's functions for a case. They take and give [batch, n, n] layout, and allocate their outputs.

MKL's compact routines, Warp, Taichi and formulas under `jax.jit` were raced too, and were never the one to beat.
"""

import contextlib
import ctypes
import gc
import hashlib
import importlib.util
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial, reduce
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any

import formulas
import numpy as np
from cases import Array, Case

CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "opsmith-specialists"


@dataclass
class Entry:
    """Functions by the suffix of their name, and the conversion of an input, which is not timed."""

    functions: dict[str, Callable[..., Sequence[Any]]]
    upload: Callable[[Array], Any] = np.asarray


def level(threads: int) -> None:
    """Child processes get the same threads, and all reuse freed memory, as those with their own allocators do."""
    os.environ.update(OMP_NUM_THREADS=str(threads), OPSMITH_NUM_THREADS=str(threads), OPENBLAS_NUM_THREADS="1")
    os.environ.update(MALLOC_MMAP_MAX_="0", MALLOC_ARENA_MAX="1", MALLOC_TRIM_THRESHOLD_=str(1 << 30))


def quickest(call: Callable[[], Any], budget: float, pin: bool = True) -> float:
    """With `pin`, the caller has a core that its helpers keep off. On a busy machine, Linux often stacks them."""
    cores = sorted(os.sched_getaffinity(0))

    def place(caller: list[int], helpers: list[int]) -> None:
        for thread in map(int, os.listdir("/proc/self/task")):
            with contextlib.suppress(ProcessLookupError):
                os.sched_setaffinity(thread, caller if thread == os.getpid() else helpers)

    if pin:
        place(cores[:1], cores[1:] or cores)
    samples: list[float] = []
    while sum(samples) < budget:
        start = time.perf_counter()
        call()
        samples.append(time.perf_counter() - start)
    place(cores, cores)
    return min(samples, default=0)


def cached(text: str, suffix: str) -> Path:
    CACHE.mkdir(parents=True, exist_ok=True)
    return CACHE / f"k{hashlib.sha256(text.encode()).hexdigest()[:16]}{suffix}"


@cache
def compiled(name: str, *flags: str) -> ctypes.CDLL:
    source = Path(__file__).with_name(name)
    command = [os.environ.get("CXX", "c++"), "-std=c++17", "-O3", "-march=native", "-fno-math-errno", "-DNDEBUG"]
    if not shutil.which(command[0]):
        raise ModuleNotFoundError("there is no C++ compiler")
    library = cached(f"{source.read_text()}{command}{flags}", ".so")
    if not library.exists():
        draft = library.with_suffix(f".{os.getpid()}")
        subprocess.run([*command, "-fopenmp", "-shared", "-fPIC", source, *flags, "-o", draft], check=True)
        draft.rename(library)
    return ctypes.CDLL(str(library))


def native(function: Any, case: Case, extra: Sequence[Any], *inputs: Array) -> list[Array]:
    outputs = case.allocate(len(inputs[0]))
    pointers = [x.ctypes.data for x in [*inputs, *outputs]]
    function(ctypes.c_long(len(inputs[0])), (ctypes.c_void_p * len(pointers))(*pointers), *extra)
    return outputs


def opsmith(case: Case) -> Entry:
    from opsmith import linalg

    function = getattr(linalg, case.op)
    return Entry({"": function if len(case.output_shapes) > 1 else lambda *inputs: [function(*inputs)]})


def floor(case: Case) -> Entry:
    words = [size * np.dtype(case.dtype).itemsize // 4 for size in case.sizes]
    extra = (ctypes.c_long * len(words))(*words), len(case.input_shapes), len(words)
    return Entry({"": partial(native, compiled("threads.cpp").copy, case, extra)})


def eigen(case: Case) -> Entry:
    found = subprocess.run("pkg-config --cflags eigen3", shell=True, capture_output=True, text=True)
    if found.returncode:
        raise ModuleNotFoundError("pkg-config does not find eigen3")
    real = "float" if case.dtype == "float32" else "double"
    library = compiled("eigen.cpp", *found.stdout.split(), f"-DREAL={real}", f"-DORDER={case.n}")
    names = {"": case.op, " closed": f"{case.op}_closed"}.items()
    return Entry({suffix: partial(native, library[f], case, ()) for suffix, f in names if hasattr(library, f)})


def unrolled(count: int, step: Callable[[Any], Any], state: Any) -> Any:
    return reduce(lambda state, _: step(state), range(count), state)


class Source:
    """The `xp` that writes a formula out as Python, with the scalar type `T`."""

    repeat = staticmethod(unrolled)

    def __init__(self, case: Case) -> None:
        self.lines: list[str] = []
        self.double = case.dtype == "float64"
        self.sqrt, self.abs = partial(self.emit, "sqrt({})"), partial(self.emit, "abs({})")
        self.where = partial(self.emit, "where({}, {}, {})")

    def emit(self, template: str, *operands: Any) -> "Name":
        text = template.format(*(x.text if isinstance(x, Name) else f"T({x})" for x in operands))
        self.lines.append(f"v{len(self.lines)} = {text}")
        return Name(self, f"v{len(self.lines) - 1}")


def operator(template: str) -> Callable[..., Any]:
    return lambda *operands: operands[0].source.emit(template, *operands)


@dataclass
class Name:
    source: Source
    text: str

    __add__, __sub__, __mul__, __lt__, __gt__, __truediv__ = (operator(f"{{}} {sign} {{}}") for sign in "+-*<>/")
    __neg__, __rtruediv__ = operator("-{}"), operator("{1} / {0}")


def body(case: Case, formula: formulas.Formula, place: Callable[[int, int], str]) -> list[str]:
    """Statements for one matrix. `place(array, entry)` names an entry of an input or output."""
    xp = Source(case)
    matrices = [
        [[xp.emit(place(k, i * columns + j)) for j in range(columns)] for i in range(rows)]
        for k, (rows, columns) in enumerate(case.input_shapes)
    ]
    for k, output in enumerate(formula(xp, *matrices), len(matrices)):
        xp.lines += [f"{place(k, entry)} = {x.text}" for entry, x in enumerate(output)]
    return xp.lines


def imported(text: str) -> ModuleType:
    """Numba caches only what comes from a file."""
    path = cached(text, ".py")
    if not path.exists():
        path.write_text(text)
    spec = importlib.util.spec_from_file_location(path.stem, path)
    assert spec and spec.loader
    module = sys.modules[path.stem] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


NUMBA = """
from math import sqrt
from numba import cfunc, types
from numba.extending import intrinsic
from numpy import empty, {dtype} as T

@intrinsic
def where(context, condition, x, y):
    return x(condition, x, y), lambda context, builder, signature, operands: builder.select(*operands)

SIGNATURE = types.void(types.CPointer(types.CPointer(types.{dtype})), types.int64, types.int64)

@cfunc(SIGNATURE, fastmath={{"contract", "nsz", "nnan", "ninf"}}, error_model="numpy", cache=True)
def part(arrays, first, last):
{statements}
"""


def numba(case: Case) -> Entry:
    importlib.import_module("numba")
    sizes, inputs = case.sizes, len(case.input_shapes)
    starts = [sum(sizes[:k]) for k in range(len(sizes))]

    def direct(formula: formulas.Formula) -> list[str]:
        lines = body(case, formula, lambda k, entry: f"a{k}[i * {sizes[k]} + {entry}]")
        return ["for i in range(first, last):", *(f"    {line}" for line in lines)]

    def blocked(formula: formulas.Formula, width: int = 32) -> list[str]:
        """Transposes a block of matrices into scratch space, so that LLVM puts one in each lane."""

        def move(k: int) -> list[str]:
            ends = [f"s[({starts[k]} + e) * {width} + i]", f"a{k}[(start + i) * {sizes[k]} + e]"]
            copy = " = ".join(ends if k < inputs else ends[::-1])
            return [f"    for e in range({sizes[k]}):", f"        for i in range({width}):", f"            {copy}"]

        lines = body(case, formula, lambda k, entry: f"s[{(starts[k] + entry) * width} + i]")
        return [
            f"s = empty({sum(sizes) * width}, T)",
            f"for block in range(first, last, {width}):",
            f"    start = min(block, last - {width})",
            *(line for k in range(inputs) for line in move(k)),
            f"    for i in range({width}):",
            *(f"        {line}" for line in lines),
            *(line for k in range(inputs, len(sizes)) for line in move(k)),
        ]

    entry = Entry({})
    if case.n > {"eigh": 4, "svd": 4, "inv": 6, "matmul": 6}.get(case.op, 8):  # Larger ones are slow to compile.
        return entry
    for suffix, formula in formulas.choices(case.op, case.n).items():
        for style, write in {"": direct, " blocked": blocked}.items():
            lines = [f"a{k} = arrays[{k}]" for k in range(len(sizes))] + write(formula)
            part = imported(NUMBA.format(dtype=case.dtype, statements="\n".join(f"    {x}" for x in lines))).part
            entry.functions[suffix + style] = partial(native, compiled("threads.cpp").split, case, [part.ctypes])
    return entry


def start_drjit() -> Any:
    dr = importlib.import_module("drjit")
    if not dr.has_backend(dr.JitBackend.LLVM):
        raise ModuleNotFoundError("Dr.Jit finds no LLVM; set DRJIT_LIBLLVM_PATH")
    dr.set_thread_count(int(os.environ["OMP_NUM_THREADS"]))
    return dr


def to_drjit(real: Any, array: Array) -> Any:
    dr = importlib.import_module("drjit")
    copy = dr.copy(real(array.reshape(-1)))
    dr.eval(copy)
    gc.collect()  # Freeing an array that NumPy lent, while a function is being frozen, aborts Dr.Jit.
    return copy


def drjit(case: Case) -> Entry:
    dr, double = start_drjit(), case.dtype == "float64"
    real, packet = (dr.llvm.Float64, dr.llvm.ArrayXf64) if double else (dr.llvm.Float, dr.llvm.ArrayXf)

    def kernel(formula: formulas.Formula, *arrays: Any) -> list[Any]:
        batch = dr.width(arrays[0]) // case.n**2

        def repeat(count: int, step: Callable[[Any], Any], state: Any) -> Any:
            start = dr.zeros(dr.llvm.UInt32, batch), [[real(x) for x in row] for row in state]
            return dr.while_loop(start, lambda k, _: k < count, lambda k, state: (k + 1, step(state)))[1]

        xp = SimpleNamespace(sqrt=dr.sqrt, abs=dr.abs, where=dr.select, repeat=repeat, double=double)
        index, matrices, outputs = dr.arange(dr.llvm.UInt32, batch), [], []
        for array, (rows, columns) in zip(arrays, case.input_shapes, strict=True):
            entries = dr.gather(packet, array, index, shape=(rows * columns, batch))
            matrices.append([[entries[i * columns + j] for j in range(columns)] for i in range(rows)])
        for entries in formula(xp, *matrices):
            outputs.append(entries[0] if len(entries) == 1 else dr.empty(real, batch * len(entries)))
            if len(entries) > 1:
                dr.scatter(outputs[-1], packet(entries), index, mode=dr.ReduceMode.Permute)
        dr.eval(outputs)
        return outputs

    def frozen(formula: formulas.Formula) -> Callable[..., Any]:
        """Replays the kernel without tracing it again."""
        replay = dr.freeze(lambda *arrays: kernel(formula, *arrays))
        return lambda *arrays: (replay(*arrays), dr.sync_thread())[0]

    choices = formulas.choices(case.op, case.n).items()
    return Entry({suffix: frozen(formula) for suffix, formula in choices}, partial(to_drjit, real))


RIVALS: dict[str, Callable[[Case], Entry]] = {f.__name__: f for f in [opsmith, floor, eigen, numba, drjit]}
