"""Ops on opsmith's own device arrays give what they give on the CPU."""

import ctypes
import os
import pickle

import ml_dtypes
import numpy as np
import opsmith
import pytest
from drawing import FIELDS, INTEGERS, LAYOUTS, assert_near, assert_same, dominant, random
from opsmith import DeviceArray, Status, cuda, errors, linalg, raw_ops, to_device
from opsmith._gpu import nvrtc

# The tests for OpenCL change it, and so share `CALLS` and `DETOURS`.
DEVICE = "cuda"
RNG = np.random.default_rng(0)
ROWS, SQUARES = random(RNG, (3, 4, 5), "float32"), dominant(RNG, (2, 3, 3), "float32")
COMPLEX, SIDES = dominant(RNG, (2, 2, 2), "complex64"), random(RNG, (2, 3, 1), "float32")


def up(x):
    return to_device(x, DEVICE) if isinstance(x, np.ndarray) else x


def assert_as_on_cpu(function, *arguments, **options):
    got, wanted = function(*map(up, arguments), **options), function(*arguments, **options)
    for ours, theirs in zip(*(x if isinstance(x, tuple) else [x] for x in (got, wanted)), strict=True):
        assert (type(ours), ours.device) == (DeviceArray, f"{DEVICE}:0")
        (assert_near if theirs.dtype.kind in "fc" else assert_same)(ours.numpy(), np.asarray(theirs))


@pytest.mark.parametrize("dtype", ["bool", *INTEGERS, "float16", ml_dtypes.bfloat16, *FIELDS])
@pytest.mark.parametrize("shape", [(), (2, 0), (2, 3)])
def test_there_and_back(gpu, dtype, shape):
    x = (np.arange(np.prod(shape, dtype=int)) % 5).reshape(shape).astype(dtype)
    there = to_device(x, "cuda")
    assert (there.shape, there.ndim, there.dtype, there.device) == (x.shape, x.ndim, x.dtype, "cuda:0")
    assert_same(there.numpy(), x)
    assert_same(to_device(there, "cpu"), x)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_layout_is_uploaded(gpu, layout):
    assert_same(up(LAYOUTS[layout](ROWS)).numpy(), ROWS)


def test_a_device_array_is_never_read_by_accident(gpu):
    x = up(ROWS)
    assert repr(x) == "DeviceArray(shape=(3, 4, 5), dtype=float32, device='cuda:0')"
    assert to_device(x, "cuda:0") is x
    assert to_device(ROWS, "cpu") is ROWS
    assert not to_device(False, "cuda") and to_device([2], "cuda")
    with pytest.raises(TypeError, match=r"use `.numpy\(\)`"):
        np.asarray(x)


CALLS = {
    "ArgMax": lambda: assert_as_on_cpu(raw_ops.ArgMax, ROWS, 1, output_type="int32"),
    "axis on the device": lambda: assert_as_on_cpu(raw_ops.ArgMax, ROWS, np.array(-1)),
    "TopKV2": lambda: assert_as_on_cpu(raw_ops.TopKV2, ROWS, np.array(2, np.int32)),
    "a list is uploaded": lambda: assert_as_on_cpu(raw_ops.MatrixSolve, SQUARES, [[1], [2], [3]]),
    "status": lambda: assert_as_on_cpu(raw_ops.MatrixSolve, SQUARES[:1], SIDES[:0], return_status=True),
    "argmax": lambda: assert_as_on_cpu(opsmith.argmax, ROWS),
    "argmin": lambda: assert_as_on_cpu(opsmith.argmin, ROWS, np.array(1), keepdims=True),
    "top_k": lambda: assert_as_on_cpu(opsmith.top_k, ROWS, np.array(2), 1, largest=False),
    "in_top_k": lambda: assert_as_on_cpu(opsmith.in_top_k, ROWS[0], np.uint8([0, 1, 2, 3]), 2),
    "matmul": lambda: assert_as_on_cpu(opsmith.matmul, np.int16([1, 2, 3]), SQUARES),
    "matmul by a list": lambda: assert_as_on_cpu(opsmith.matmul, SQUARES, [1.0, 2.0, 3.0]),
    "solve": lambda: assert_as_on_cpu(linalg.solve, SQUARES, SIDES[0, :, 0]),
    "inv in double": lambda: assert_as_on_cpu(linalg.inv, SQUARES, precision="double", return_status=True),
    "det of integers": lambda: assert_as_on_cpu(linalg.det, np.array([[1, 2], [3, 4]])),
    "slogdet": lambda: assert_as_on_cpu(linalg.slogdet, COMPLEX),
    "cholesky": lambda: assert_as_on_cpu(linalg.cholesky, SQUARES, upper=True),
    "qr": lambda: assert_as_on_cpu(linalg.qr, SQUARES),
    "eigh": lambda: assert_as_on_cpu(linalg.eigh, COMPLEX, "U"),
    "svd": lambda: assert_as_on_cpu(linalg.svd, COMPLEX),
    "svdvals": lambda: assert_as_on_cpu(linalg.svdvals, COMPLEX),
    "triangular": lambda: assert_as_on_cpu(linalg.solve_triangular, SQUARES, SIDES, "T", unit_diagonal=True),
    "tridiagonal": lambda: assert_as_on_cpu(
        linalg.solve_tridiagonal, [1, 2, 1, 2], ROWS[0] + 9, ROWS[1, 0], np.ones(5)
    ),
}


@pytest.mark.parametrize("name", CALLS)
def test_a_call_stays_on_the_device(gpu, strict, name):
    CALLS[name]()


DETOURS = {
    "Eig": lambda: assert_as_on_cpu(raw_ops.Eig, SQUARES, Tout="complex64"),
    "argmax": lambda: assert_as_on_cpu(opsmith.argmax, COMPLEX, 0),
    "matmul": lambda: assert_as_on_cpu(opsmith.matmul, np.uint8([1, 2]), np.uint8([3, 4])),
    "linspace": lambda: assert_as_on_cpu(opsmith.linspace, ROWS[0, 0], 1, 4),
    "arange": lambda: assert_same(opsmith.arange(3, dtype="uint8", device=DEVICE).numpy(), np.uint8([0, 1, 2])),
    "eig": lambda: assert_as_on_cpu(linalg.eig, SQUARES),
    "logm": lambda: assert_as_on_cpu(linalg.logm, SQUARES),
    "sqrtm": lambda: assert_as_on_cpu(linalg.sqrtm, -SQUARES),
    "lstsq": lambda: assert_as_on_cpu(linalg.lstsq, ROWS[0].T, ROWS[1, 0]),
    "pinv": lambda: assert_as_on_cpu(linalg.pinv, SQUARES, [0.1, 0.2]),
    "svd": lambda: assert_as_on_cpu(linalg.svd, COMPLEX, hermitian=True),
}


@pytest.mark.parametrize("name", DETOURS)
def test_only_strict_mode_refuses_the_host(gpu, name, request):
    DETOURS[name]()
    request.getfixturevalue("strict")
    assert cuda.is_strict()
    with pytest.raises(errors.UnimplementedError, match=f"^{name}: there is no CUDA kernel .*strict"):
        DETOURS[name]()


def test_the_route_is_known_without_a_gpu():
    assert cuda.route(raw_ops.Cholesky, SQUARES) == cuda.route(raw_ops.Range, 0, 5, delta=1) == "direct"
    assert cuda.route(raw_ops.Eig, input=SQUARES, Tout="complex64") == "through_host"
    with pytest.raises(errors.InvalidArgumentError, match="Cholesky: `input`"):
        cuda.route(raw_ops.Cholesky, ROWS)
    with pytest.raises(TypeError, match="must be a raw op"):
        cuda.route(linalg.inv, SQUARES)


def test_sequences_are_made_where_they_are_asked_for(gpu, strict):
    five = to_device(np.int32(5), "cuda")
    assert_same(raw_ops.Range(0, 5, 2, device="cuda").numpy(), np.array([0, 2, 4]))
    assert_same(raw_ops.Range(0, five, 2).numpy(), np.int32([0, 2, 4]))
    assert_same(raw_ops.Range(0, five, 2, device="cpu"), np.int32([0, 2, 4]))
    assert_same(raw_ops.LinSpace(0, 1, five).numpy(), np.linspace(0, 1, 5))
    assert_same(raw_ops.ArgMax(ROWS, to_device(0, "cuda")), ROWS.argmax(0))
    assert_same(opsmith.arange(five).numpy(), np.arange(5))
    assert_same(opsmith.arange(five, device="cpu"), np.arange(5))
    assert_same(opsmith.arange(3, 0, device="cuda").numpy(), np.arange(0))
    assert_same(opsmith.linspace(-1, 1, 11, device="cuda").numpy(), np.linspace(-1, 1, 11))
    quarters = opsmith.linspace(0, 1, 4, endpoint=False, dtype="float32", device="cuda")
    assert_same(quarters.numpy(), np.float32([0, 0.25, 0.5, 0.75]))


def test_out_is_written_on_the_device(gpu):
    out = up(np.zeros((3, 4), np.int16))
    assert opsmith.argmax(up(ROWS), 2, out) is out
    assert_same(out.numpy(), ROWS.argmax(2).astype(np.int16))
    with pytest.raises(TypeError, match="argmax: on a GPU, `a` and `out`"):
        opsmith.argmax(ROWS, 2, out)


def test_a_failed_matrix_is_treated_as_on_the_cpu(gpu, strict):
    a = np.stack([SQUARES, SQUARES])
    a[0, 1] = np.nan
    assert_same(linalg.inv(up(a)).numpy(), linalg.inv(a))
    a[1, 0] = 0
    with pytest.raises(np.linalg.LinAlgError, match=r"^inv: `a` at batch index \(1, 0\) is singular"):
        linalg.inv(up(a))
    with pytest.raises(np.linalg.LinAlgError, match=r"^MatrixInverse: input at batch index \(0, 1\)"):
        raw_ops.MatrixInverse(up(a))
    inverse, status = linalg.inv(up(a), return_status=True)
    assert status.numpy()[1, 0] == Status.SINGULAR and np.isnan(inverse.numpy()[1, 0]).all()


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf, complex(0, np.inf)])
def test_check_finite_sees_every_kind(gpu, strict, bad):
    b = np.array([1, bad, 2], np.result_type(bad, np.float32))
    with pytest.raises(errors.InvalidArgumentError, match="`b` must be finite"):
        linalg.solve_triangular(up(SQUARES), up(b))


@pytest.mark.parametrize(
    ("call", "kind", "message"),
    [
        (lambda: linalg.solve(up(SQUARES), SIDES), ValueError, "solve: `b` is on cpu, but `a` is on cuda:0"),
        (
            lambda: raw_ops.MatrixSolve(SQUARES, up(SIDES)),
            ValueError,
            "`matrix` is on cpu, but `rhs` is on cuda:0",
        ),
        (lambda: raw_ops.ArgMax(up(ROWS), 3), ValueError, r"ArgMax: `dimension` must be in \[-3, 3\), but is 3"),
        (lambda: raw_ops.ArgMax(up(ROWS), up(np.int32([0, 1]))), ValueError, "ArgMax: `dimension` must"),
        (lambda: raw_ops.Cholesky(up(np.eye(2, dtype=int))), ValueError, "Cholesky: `input` cannot have dtype"),
        (lambda: to_device(ROWS, "gpu"), ValueError, "to_device: `device` must be .* but is 'gpu'"),
        (lambda: to_device(ROWS, "cuda:-1"), ValueError, "to_device: `device` must be"),
        (lambda: to_device(ROWS, "cuda:99"), errors.UnavailableError, "there is no device cuda:99"),
        (lambda: to_device(["a"], "cuda"), ValueError, "to_device: `x` cannot have dtype <U1"),
        (lambda: to_device(np.ones((1,) * 9), "cuda"), ValueError, "to_device: `x` .* the limit is 8 axes"),
        (lambda: raw_ops.Range(0, 2**45, 1, device="cuda"), MemoryError, "Range: cannot allocate .* on cuda:0"),
        (lambda: raw_ops.Range(0, 2**62, 1, device="cuda"), MemoryError, "Range: cannot allocate .* on cuda:0"),
    ],
)
def test_a_mistake_is_named(gpu, call, kind, message):
    with pytest.raises(kind, match=message) as caught:
        call()
    copy = pickle.loads(pickle.dumps(caught.value))
    assert isinstance(copy, errors.OpError) and str(copy) == str(caught.value)


def test_two_devices(simulator, fresh_python):
    script = """
        import opsmith
        first = opsmith.to_device([[2.0]], "cuda:0")
        second = opsmith.to_device(first, "cuda:1")
        product = opsmith.matmul(second, second)
        print(opsmith.cuda.device_count(), product.device, product.__dlpack_device__(), product.numpy())
        try:
            opsmith.matmul(first, second)
        except ValueError as why:
            print(why)
    """
    found, refusal = fresh_python(script, CUDA_SIM_DEVICES="2").splitlines()
    assert found == "2 cuda:1 (2, 1) [[4.]]"
    assert refusal.startswith("matmul: `x2` is on cuda:1, but `x1` is on cuda:0")


def test_without_a_device_the_cpu_works_and_cuda_says_why(fresh_python):
    script = """
        import opsmith
        print(opsmith.argmax([1, 3, 2]), "libcuda" in open("/proc/self/maps").read(), opsmith.cuda.device_count())
        try:
            opsmith.arange(3, device="cuda")
        except opsmith.errors.UnavailableError as why:
            print(why)
    """
    if not os.path.exists("/proc/self/maps"):
        pytest.skip("it needs Linux")
    found, reason = fresh_python(script, CUDA_SIM_DEVICES="0", CUDA_VISIBLE_DEVICES="").splitlines()
    assert found == "1 False 0"
    assert "NVIDIA driver" in reason


@pytest.mark.parametrize(
    ("installed", "driver", "chosen"),
    [
        ([(12, 9), (13, 0)], (13, 2), (13, 0)),
        ([(12, 9), (13, 2)], (13, 0), (12, 9)),
        ([(12, 9), (13, 0)], (12, 4), (12, 9)),
        ([(13, 0)], (12, 8), None),
    ],
)
def test_nvrtc_is_one_that_the_driver_can_run(installed, driver, chosen):
    assert nvrtc.choose(installed, driver, (9, 0)) == chosen


def test_nvrtc_is_one_that_knows_the_oldest_gpu(simulator):
    assert nvrtc.choose([(12, 4), (13, 0)], (13, 0), (7, 0)) == (12, 4)
    assert nvrtc._oldest(ctypes.CDLL("libcuda.so.1")) == (9, 0)


def test_the_nvrtc_of_pip_is_found(simulator, fresh_python, tmp_path):
    folders = os.environ["LD_LIBRARY_PATH"].split(":")
    toolkit = next(folder for folder in folders if os.path.exists(f"{folder}/libnvrtc.so"))
    (tmp_path / "nvidia/cu13").mkdir(parents=True)
    (tmp_path / "nvidia/cu13/lib").symlink_to(toolkit)
    script = """
        import opsmith
        print(opsmith.arange(3, device="cuda").numpy())
        print(next(line.split()[-1] for line in open("/proc/self/maps") if "libnvrtc.so" in line))
    """
    others = ":".join(folder for folder in folders if folder != toolkit)
    made, library = fresh_python(script, LD_LIBRARY_PATH=others, OPSMITH_CACHE_DIR="").splitlines()
    assert made == "[0 1 2]" and os.path.samefile(os.path.dirname(library), toolkit)


@pytest.mark.parametrize(
    ("call", "launches"),
    [
        ("solve_triangular(a, a, unit_diagonal=True)", 1),
        ("solve(a, a)", 1),
        ("svd(a)", 1),
        ("qr(a, 'r')", 1),
        ("solve_tridiagonal(side, middle, side, a)", 4),
        ("svd(z)", 4),
    ],
)
def test_a_call_waits_at_most_once(simulator, fresh_python, call, launches):
    script = f"""
        import os, numpy, opsmith
        given = numpy.eye(3), numpy.eye(3) * 1j, numpy.zeros(2), numpy.ones(3)
        a, z, side, middle = (opsmith.to_device(x, "cuda") for x in given)
        os.dup2(1, 2)
        print("==", flush=True)
        result = opsmith.linalg.{call}
        print("==", flush=True)
    """
    calls = fresh_python(script, CUDA_SIM_TRACE="1").split("==")[1]
    assert (calls.count("cuLaunchKernel"), calls.count("cuMemcpyHtoD")) == (launches, 0)
    assert calls.count("cuMemcpyDtoH") <= 1


@pytest.mark.parametrize("n", [3, 12])
def test_the_kernels_check_that_a_triangular_system_is_finite(gpu, n):
    a, b = dominant(RNG, (2, n, n), "float32"), random(RNG, (2, n, 2), "float32")
    assert_as_on_cpu(linalg.solve_triangular, a, b, unit_diagonal=True)
    b[1, 2, 1] = np.inf
    with pytest.raises(errors.InvalidArgumentError, match="`b` must be finite, but has inf"):
        linalg.solve_triangular(up(a), up(b))
    a[1, 2, 0] = np.nan
    with pytest.raises(errors.InvalidArgumentError, match="`a` must be finite, but has nan"):
        linalg.solve_triangular(up(a), up(b[:1]))


def test_only_a_few_large_matrices_with_unique_results_leave_for_the_host():
    def route(op, count, n, **attrs):
        return cuda.route(op, np.broadcast_to(np.float32(0), (count, n, n)), **attrs)

    assert route(raw_ops.Cholesky, 2, 2000) == route(raw_ops.Svd, 1, 500, compute_uv=False) == "through_host"
    assert route(raw_ops.Cholesky, 20, 2000) == route(raw_ops.Cholesky, 1, 500) == "direct"
    assert route(raw_ops.Svd, 1, 2000) == route(raw_ops.Lu, 1, 2000) == "direct"


def test_a_lone_large_matrix_has_the_hosts_bits(gpu):
    a = dominant(RNG, (770, 770), "float32")
    assert_same(linalg.cholesky(up(a)).numpy(), linalg.cholesky(a))
    assert_same(linalg.eigh(up(a[:390, :390])).eigenvectors.numpy(), linalg.eigh(a[:390, :390]).eigenvectors)
