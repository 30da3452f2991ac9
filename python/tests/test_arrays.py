"""Arrays as users hold them."""

import tracemalloc

import jax
import ml_dtypes
import numpy as np
import opsmith
import pytest
import torch
from drawing import BORROWED, CONVERTED, assert_same, dominant
from opsmith import _foreign, linalg, raw_ops
from opsmith.errors import InvalidArgumentError

MATRICES = dominant(np.random.default_rng(0), (4000, 4, 4), "complex64")


def determinant_and_bytes_copied(x):
    """NumPy reports its allocations to tracemalloc, and Rust does not."""
    tracemalloc.start()
    result = linalg.det(x), raw_ops.MatrixDeterminant(x)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_same(*result)
    return result[0], peak


@pytest.mark.parametrize("layout", BORROWED | CONVERTED)
def test_only_layouts_that_need_it_are_copied(layout):
    result, copied = determinant_and_bytes_copied((BORROWED | CONVERTED)[layout](MATRICES))
    assert_same(result, linalg.det(MATRICES))
    assert (copied > MATRICES.nbytes / 10) == (layout in CONVERTED)


def test_a_broadcast_array_is_not_copied():
    result, copied = determinant_and_bytes_copied(np.broadcast_to(MATRICES[0], MATRICES.shape))
    assert np.all(result == linalg.det(MATRICES[0]))
    assert copied < MATRICES.nbytes / 10


def test_a_memory_map_is_not_copied(tmp_path):
    np.save(tmp_path / "a.npy", MATRICES)
    result, copied = determinant_and_bytes_copied(np.load(tmp_path / "a.npy", mmap_mode="r"))
    assert_same(result, linalg.det(MATRICES))
    assert copied < MATRICES.nbytes / 10


def test_any_byte_but_zero_is_true():
    odd = np.array([0, 1, 255, 2], np.uint8).view(bool)
    assert opsmith.argmax(odd, 0) == 1
    assert opsmith.top_k(odd, 3).values.view(np.uint8).tolist() == [1, 1, 1]


def test_a_result_is_writable_and_outlives_its_views():
    row = raw_ops.Range(0, 1_000_000, 1)[-3:]
    raw_ops.Range(5, 1_000_005, 1)
    row += 1
    assert row.tolist() == [999_998, 999_999, 1_000_000]


@pytest.mark.parametrize("call", [opsmith.argmax, linalg.inv, raw_ops.Cholesky, lambda x: opsmith.argmax(x, 0)])
def test_a_masked_array_is_refused(call):
    with pytest.raises(InvalidArgumentError, match="masked array"):
        call(np.ma.masked_equal(np.eye(2), 0))


@pytest.mark.parametrize("dtype", [torch.bool, torch.int8, torch.float16, torch.bfloat16, torch.float64])
def test_torch_in_gives_torch_out_with_no_copy(dtype):
    x = torch.tensor([[0, 3, 0], [2, 0, 0]]).to(dtype).T
    (borrowed,), _ = _foreign.in_memory("test", {"x": x})
    assert borrowed.ctypes.data == x.data_ptr()
    torch.testing.assert_close(opsmith.top_k(x, 1, 0).values, x.amax(0, keepdim=True), rtol=0, atol=0)
    torch.testing.assert_close(
        raw_ops.ArgMax(x, torch.tensor(0), output_type=torch.int32), torch.tensor([1, 0]).int()
    )
    torch.testing.assert_close(opsmith.argmax(x), torch.tensor(1 if dtype == torch.bool else 2))


def test_torch_through_linalg():
    a = torch.from_numpy(MATRICES[:5])
    torch.testing.assert_close(linalg.solve(a, np.ones(4, "f4")), torch.linalg.solve(a, torch.ones(4) + 0j))
    (_, s, vh), status = linalg.svd(a, return_status=True)
    torch.testing.assert_close(s, torch.linalg.svdvals(a))
    assert isinstance(vh, torch.Tensor)
    assert status.dtype == torch.uint8


def test_lazy_conjugate_and_negative_bits_are_honoured():
    conjugate = torch.from_numpy(MATRICES[:5]).conj()
    negative = conjugate.imag
    assert conjugate.is_conj()
    assert negative.is_neg()
    assert_same(linalg.inv(conjugate).numpy(), linalg.inv(MATRICES[:5].conj()))
    assert_same(opsmith.argmax(negative, -1).numpy(), MATRICES[:5].imag.argmin(-1))


def test_a_gradient_is_never_lost_silently():
    x = torch.nn.Parameter(torch.eye(2))
    with pytest.raises(InvalidArgumentError, match="has a gradient"):
        opsmith.to_device(x, "cpu")
    with torch.autograd.forward_ad.dual_level(), pytest.raises(InvalidArgumentError, match="has a gradient"):
        opsmith.to_device(torch.autograd.forward_ad.make_dual(torch.eye(2), torch.eye(2)), "cpu")
    with pytest.raises(InvalidArgumentError, match="cannot be read"):
        jax.grad(lambda x: opsmith.to_device(x, "cpu").sum())(jax.numpy.eye(2))
    with torch.no_grad():
        assert opsmith.to_device(x, "cpu")[0, 0] == 1


def test_index_results_need_no_gradient():
    x = torch.eye(2, requires_grad=True)
    assert opsmith.argmax(x, 1).tolist() == raw_ops.ArgMax(x, 1).tolist() == [0, 1]
    assert opsmith.in_top_k(x, torch.tensor([0, 0]), 1).tolist() == [True, False]


@pytest.mark.parametrize(
    ("x", "message"),
    [(torch.eye(2, device="meta"), "on the device meta"), (torch.eye(2).to_sparse(), "cannot be read")],
    ids=["device", "sparse"],
)
def test_a_tensor_out_of_reach_is_refused(x, message):
    with pytest.raises(InvalidArgumentError, match=f"to_device: `x` .*{message}"):
        opsmith.to_device(x, "cpu")


@pytest.mark.parametrize("dtype", [np.float32, ml_dtypes.bfloat16])
def test_jax_arrays_are_borrowed(dtype):
    x = jax.numpy.array([[1, 3], [4, 2]], dtype)
    (borrowed,), _ = _foreign.in_memory("test", {"x": x})
    assert borrowed.ctypes.data == x.unsafe_buffer_pointer()
    assert_same(np.asarray(opsmith.top_k(x, 1).values), np.array([[3], [4]], dtype))


def test_numpy_is_the_only_import_and_torch_needs_no_ml_dtypes(fresh_python):
    script = """
        import sys
        import opsmith
        opsmith.linalg.inv([[2]])
        assert not {"dask", "jax", "ml_dtypes", "scipy", "torch"} & set(sys.modules)
        sys.modules["ml_dtypes"] = None
        import torch
        x = torch.tensor([[1, 3]], dtype=torch.bfloat16)
        print(opsmith.top_k(x, 1).values, opsmith.matmul(x, x.T).item())
    """
    assert fresh_python(script) == "tensor([[3.]], dtype=torch.bfloat16) 10.0"
