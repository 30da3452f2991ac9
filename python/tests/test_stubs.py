"""The stubs are those that the generator writes, and give a type checker the array type of each result."""

import subprocess
import sys
from pathlib import Path

import opsmith
import pytest
from mypy import api
from opsmith import _stubs

ROOT = Path(opsmith.__file__).parent
STUBS = {"opsmith": "__init__.pyi", "opsmith.linalg": "linalg/__init__.pyi", "opsmith.raw_ops": "raw_ops.pyi"}
# A tensor's own stubs take a minute to read.
PROGRAM = """
from typing import Any, assert_type

import numpy as np
import opsmith
from numpy.typing import NDArray
from opsmith import linalg, raw_ops


class Tensor:
    def detach(self) -> "Tensor":
        return self


def with_numpy(a: NDArray[np.float32]) -> NDArray[np.float32]:
    assert_type(linalg.svd(a, compute_uv=False), NDArray[Any])
    assert_type(linalg.inv([[1.0]], return_status=True), tuple[NDArray[Any], NDArray[Any]])
    assert_type(opsmith.linspace(0, 1, retstep=True)[0], NDArray[Any])
    return linalg.solve(a, opsmith.top_k(a, 2).values)


def with_another(a: NDArray[np.float32], b: Tensor) -> Tensor:
    assert_type(linalg.eigh(b).eigenvalues, Tensor)
    assert_type(linalg.cho_solve(linalg.cho_factor(b), a), Tensor)
    assert_type(raw_ops.Lu(b, return_status=True)[0].p, Tensor)
    assert_type(opsmith.argmax(opsmith.to_device(a, "cuda")), opsmith.DeviceArray)
    return linalg.solve(a, b)


def mistaken(a: Tensor) -> NDArray[np.float32]:
    return linalg.norm(a)
"""


@pytest.mark.parametrize("module", STUBS)
def test_the_stubs_are_current(module):
    assert _stubs.of_module(module) == (ROOT / STUBS[module]).read_text(), "see docs/python.md for the command"


def test_the_command_prints_them():
    printed = subprocess.check_output([sys.executable, "-m", "opsmith.stubs", "opsmith.raw_ops"], text=True)
    assert printed == _stubs.of_module("opsmith.raw_ops")


def test_returning_a_result_passes_a_strict_check(tmp_path):
    (tmp_path / "program.py").write_text(PROGRAM)
    (tmp_path / "mypy.ini").write_text(
        "[mypy]\nstrict=true\n[mypy-dask.*,jax.*,torch.*]\nfollow_imports=skip\nfollow_imports_for_stubs=true"
    )
    options = ["--config-file", tmp_path / "mypy.ini", "--cache-dir", tmp_path / "cache", tmp_path / "program.py"]
    (error,) = [line for line in api.run(list(map(str, options)))[0].splitlines() if ": error:" in line]
    assert 'Incompatible return value type (got "Tensor"' in error
