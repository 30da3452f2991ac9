"""Ops on an OpenCL device give what they give on the CPU."""

import os

import numpy as np
import opsmith
import pytest
import test_cuda
from drawing import assert_same
from opsmith import errors, linalg, opencl, raw_ops, to_device
from test_cuda import CALLS, DETOURS, ROWS, SIDES, SQUARES

# Each call compiles kernels, so most are left to a full sweep.
SPACING = 1 if os.environ.get("OPSMITH_SWEEPS") == "full" else 4


@pytest.fixture
def device(monkeypatch):
    if not opencl.devices():
        assert not os.environ.get("OPSMITH_EXPECT_OPENCL"), "there is no OpenCL driver"
        pytest.skip("there is no OpenCL driver")
    monkeypatch.setattr(test_cuda, "DEVICE", "opencl")


def up(x):
    return to_device(x, "opencl")


def test_devices_are_listed_and_named(device):
    first = opencl.devices()[0]
    assert first.name and first.device == up(ROWS).device == "opencl:0"
    with pytest.raises(errors.UnavailableError, match="there is no device opencl:99; there are: opencl:0"):
        to_device(ROWS, "opencl:99")
    with pytest.raises(ValueError, match=r"""`device` must be .* "opencl:N", but is 'opencl:-1'"""):
        to_device(ROWS, "opencl:-1")


@pytest.mark.parametrize("name", list(CALLS)[::SPACING])
def test_a_call_stays_on_the_device(device, strict, name):
    CALLS[name]()


@pytest.mark.parametrize("name", list(DETOURS)[::SPACING])
def test_only_strict_mode_refuses_the_host(device, name, request):
    DETOURS[name]()
    request.getfixturevalue("strict")
    with pytest.raises(errors.UnimplementedError, match=f"^{name}: there is no OpenCL kernel .*strict"):
        DETOURS[name]()


def test_the_route_is_known_without_a_device():
    routes = [opencl.route(raw_ops.Cholesky, np.eye(n)) for n in (3, 40)]
    assert routes == ["direct", "through_host"]


def test_failures_and_limits_are_named_and_the_device_stays_usable(device):
    a = np.stack([SQUARES, 0 * SQUARES])
    with pytest.raises(np.linalg.LinAlgError, match=r"^inv: `a` at batch index \(1, 0\) is singular"):
        linalg.inv(up(a))
    with pytest.raises(MemoryError, match=r"Range: cannot allocate .* on opencl:0"):
        raw_ops.Range(0, 2**45, 1, device="opencl")
    with pytest.raises(ValueError, match="solve: `b` is on cpu, but `a` is on opencl:0"):
        linalg.solve(up(SQUARES), SIDES)
    assert_same(opsmith.arange(3, device="opencl").numpy(), np.arange(3))


def test_two_kinds_of_device_meet_only_in_to_device(device, gpu):
    with pytest.raises(ValueError, match="solve: `b` is on cuda:0, but `a` is on opencl:0"):
        linalg.solve(up(SQUARES), to_device(SIDES, "cuda"))
    assert_same(up(to_device(up(ROWS), "cuda")).numpy(), ROWS)


def test_dlpack_gives_only_a_copy_on_the_host(device):
    assert_same(np.from_dlpack(up(ROWS), device="cpu"), ROWS)
    with pytest.raises(BufferError, match="an array on opencl:0 cannot be shared"):
        up(ROWS).__dlpack__()


def test_another_bound_module_shares_the_arrays(device, fresh_python, tmp_path):
    """A copy of the library has its own state, as a user's module does."""
    script = f"""
        import importlib.util, shutil
        import numpy as np, opsmith
        path = shutil.copy(opsmith.raw_ops.__file__, {str(tmp_path)!r})
        spec = importlib.util.spec_from_file_location("other.raw_ops", path)
        spec.loader.exec_module(other := importlib.util.module_from_spec(spec))
        assert other._NativeStream is not opsmith.raw_ops._NativeStream
        rows = np.arange(600, dtype=np.float32) % 301
        values = other.TopKV2(opsmith.to_device(rows, "opencl"), 40).values
        print(values.device, opsmith.argmin(values).numpy(), values.numpy()[:3])
    """
    assert fresh_python(script) == "opencl:0 38 [300. 299. 298.]"


def test_a_forked_child_is_refused_and_does_not_hang(device, fresh_python):
    script = """
        import os, sys, opsmith
        steps = opsmith.arange(3, device="opencl")
        if os.fork() == 0:
            for use in steps.numpy, lambda: opsmith.argmax(steps), opsmith.opencl.synchronize:
                try:
                    use()
                except opsmith.errors.UnavailableError as why:
                    print("forked" in str(why), flush=True)
            del steps, use
            os._exit(0)
        print(os.wait()[1], steps.numpy())
    """
    assert fresh_python(script).splitlines() == ["True"] * 3 + ["0 [0 1 2]"]


def test_without_a_driver_the_cpu_works_and_the_error_says_what_to_install(fresh_python):
    script = """
        import opsmith
        print(opsmith.argmax([1, 3, 2]), "libOpenCL" in open("/proc/self/maps").read(), opsmith.opencl.devices())
        try:
            opsmith.arange(3, device="opencl")
        except opsmith.errors.UnavailableError as why:
            print(why)
    """
    if not os.path.exists("/proc/self/maps"):
        pytest.skip("it needs Linux")
    found, reason = fresh_python(script, OCL_ICD_VENDORS="none.icd", OCL_ICD_FILENAMES="").splitlines()
    assert found == "1 False []"
    assert "pocl-opencl-icd" in reason
