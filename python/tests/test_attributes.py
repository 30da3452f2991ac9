"""Our own calls name their attributes, so the order in which a spec declares them changes no result."""

# It stands between the package and the extension, and shows the package each op's attributes in reverse.
REVERSE = """
import importlib.util, sys

spec = importlib.util.find_spec("opsmith")
sys.modules["opsmith"] = package = importlib.util.module_from_spec(spec)
from opsmith import _binding

class Reversed:
    def __init__(self, native):
        self.native = native
    def run(self, inputs, attrs, with_status):
        return self.native.run(inputs, attrs[::-1], with_status)
    def infer(self, inputs, attrs):
        return self.native.infer(inputs, attrs[::-1])
    def launch(self, queue, inputs, attrs, *options):
        return self.native.launch(queue, inputs, attrs[::-1], *options)

install = _binding.install
_binding.install = lambda module, ops: install(
    module, [(Reversed(native), op | {"attrs": op["attrs"][::-1]}) for native, op in ops]
)
spec.loader.exec_module(package)
assert package.raw_ops.Svd._operator.attrs(compute_uv=1, full_matrices=2) == (2, 1)
"""
CALLS = """
import numpy as np
import opsmith
from opsmith import linalg

def show(result):
    for array in result if isinstance(result, tuple) else [result]:
        print(repr(opsmith.to_device(array, "cpu")))

real = np.random.default_rng(0).random((4, 4), np.float32)
a, tall, row = (opsmith.to_device(x, DEVICE) for x in (real + 1j * real.T, real[:, :2], real[0]))
show(linalg.svd(a))
show(linalg.svd(tall, full_matrices=False))
show(linalg.svd(tall, compute_uv=False))
show(linalg.lstsq(tall, row))
show(linalg.pinv(tall, rcond=[0.1]))
show(linalg.eig(a, precision="double"))
show(linalg.eigvals(a))
show(linalg.solve_triangular(a, row, lower=True))
show(linalg.solve_triangular(a, row, trans="C"))
show(linalg.solve_tridiagonal(row, [0.0] * 4, row, row))
show(opsmith.top_k(row, 2, largest=False))
show(opsmith.matmul(a, a))
"""


def test_reversing_every_spec_changes_no_result(fresh_python):
    calls = CALLS.replace("DEVICE", '"cpu"')
    assert fresh_python(REVERSE + calls) == fresh_python(calls)


def test_nor_on_a_gpu(gpu, fresh_python):
    calls = CALLS.replace("DEVICE", '"cuda"')
    assert fresh_python(REVERSE + calls) == fresh_python(calls)
