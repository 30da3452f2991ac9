import os
import subprocess
import sys
import textwrap

import opsmith
import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.register_profile("search", settings.get_profile("seeded"), derandomize=False, max_examples=2000)
settings.load_profile("seeded")


@pytest.fixture
def fresh_python(tmp_path):
    """Runs a script in a new interpreter, and gives what it printed."""

    def run(script, **environment):
        path = tmp_path / "script.py"
        path.write_text(textwrap.dedent(script))
        inherited = {name: value for name, value in os.environ.items() if not name.endswith("_NUM_THREADS")}
        done = subprocess.run(
            [sys.executable, path], env=inherited | environment, capture_output=True, text=True, timeout=300
        )
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    return run


@pytest.fixture(scope="session")
def gpu():
    try:
        opsmith.to_device([0], "cuda")
    except opsmith.errors.UnavailableError as why:
        assert not os.environ.get("CUDA_SIM"), f"the simulator is not in use: {why}"
        pytest.skip(f"there is no GPU: {why}")


@pytest.fixture
def simulator(gpu):
    if not os.environ.get("CUDA_SIM"):
        pytest.skip("it needs the simulated driver")


@pytest.fixture
def strict():
    opsmith.cuda.set_strict(True)
    yield
    opsmith.cuda.set_strict(False)
