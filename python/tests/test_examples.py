"""The rotation example trains, and to the same loss all four ways. The Kalman crate's tests run the other."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[2] / "examples/training/rotation_head.py"


def test_a_rotation_head_trains():
    printed = subprocess.check_output([sys.executable, SCRIPT, "10"], text=True, timeout=600)
    first, last = zip(*(map(float, pair) for pair in re.findall(r"loss (\S+) to (\S+),", printed)), strict=True)
    assert last == pytest.approx([last[0]] * 4, rel=1e-3) and last[0] < first[0] / 2
