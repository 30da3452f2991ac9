"""Dask arrays give what NumPy arrays give, however they are chunked."""

import dask
import dask.array as da
import numpy as np
import opsmith
import pytest
from drawing import assert_same, dominant, generators, leaves, random
from hypothesis import given, settings
from hypothesis import strategies as st
from opsmith import linalg, raw_ops


@pytest.fixture(autouse=True, scope="module")
def on_this_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


def assert_lazy_and_same(call, arrays, data):
    chunked = [da.from_array(x, [data.draw(st.integers(1, max(n, 1))) for n in x.shape]) for x in arrays]
    if len(arrays) > 1 and data.draw(st.booleans()):
        chunked[0] = arrays[0]
    with dask.config.set(scheduler=lambda *_, **__: pytest.fail("it was computed early")):
        lazy = leaves(call(*chunked))
    for array, got, wanted in zip(lazy, dask.compute(*lazy), leaves(call(*arrays)), strict=True):
        assert isinstance(array, da.Array)
        assert (array.dtype, array.shape) == (wanted.dtype, wanted.shape)
        assert_same(np.asarray(got), np.asarray(wanted))


MATRIX_OPS = {
    name: getattr(raw_ops, name)
    for name, operator in raw_ops._operators.items()
    if operator.signature.inputs[0].core_rank == 2
} | {
    "CholeskyGrad": lambda a, b: raw_ops.CholeskyGrad(a.real, b.real),
    "Eig": lambda a: raw_ops.Eig(a, Tout=np.result_type(a.dtype, np.complex64)),
    "HermitianFunction": lambda a: raw_ops.HermitianFunction(a, function="exp"),
    "NearestRotation": lambda a: raw_ops.NearestRotation(a.real),
    "MatrixLogarithm": lambda a: raw_ops.MatrixLogarithm(a * 1j),
    "MatrixSolveLs": lambda a, b: raw_ops.MatrixSolveLs(a, b, 0.5),
    "TridiagonalMatMul": lambda a, b: raw_ops.TridiagonalMatMul(a[..., :1, :], a[..., 1:2, :], a[..., 2:, :], b),
}
FACE = {
    "matmul": lambda a, b: opsmith.matmul(a, b),
    "solve": lambda a, b: linalg.solve(a, b, return_status=True),
    "solve_triangular": lambda a, b: linalg.solve_triangular(a, b, "T", unit_diagonal=True),
    "inv": lambda a: linalg.inv(a, precision="double"),
    "slogdet": lambda a: linalg.slogdet(a),
    "cholesky": lambda a: linalg.cholesky(a, upper=True),
    "qr": lambda a: linalg.qr(a),
    "eigh": lambda a: linalg.eigh(a, "U"),
    "svd": lambda a: linalg.svd(a, hermitian=True),
    "svdvals": lambda a: linalg.svdvals(a, precision="double", return_status=True),
    "eig": lambda a: linalg.eig(a * 1j, precision="double"),
    "lstsq": lambda a, b: linalg.lstsq(a[None, ..., :2], b, return_status=True),
    "pinv": lambda a: (linalg.pinv(a[..., :2]), linalg.pinv(a, [0.5])),
    "polar": lambda a: linalg.polar(a[..., :2], "left", precision="double"),
    "nearest_rotation": lambda a: linalg.nearest_rotation(a.real, return_status=True),
    "powm": lambda a: linalg.powm(a, 2),
    "expm": lambda a: linalg.expm(a),
    "logm": lambda a: linalg.logm(a * 1j),
    "sqrtm": lambda a: linalg.sqrtm(a * 1j, return_status=True),
    "solve_tridiagonal": lambda a, b: linalg.solve_tridiagonal(a[..., 0, 1:], a[..., 1, :], a[..., 2, :], b),
}


@pytest.mark.parametrize("name", MATRIX_OPS | FACE)
@settings(max_examples=12)
@given(
    generators, st.sampled_from([(), (5,), (2, 3), (0,)]), st.sampled_from(["float32", "complex128"]), st.data()
)
def test_matrix_ops(name, rng, batch, dtype, data):
    call = (MATRIX_OPS | FACE)[name]
    other = data.draw(st.sampled_from([batch, batch[1:], (1,) * len(batch), (2, *batch)]))
    arrays = [dominant(rng, (*each, 3, 3), dtype) for each in (batch, other)]
    assert_lazy_and_same(call, arrays[: call.__code__.co_argcount], data)


@given(generators, st.lists(st.integers(2, 7), min_size=1, max_size=3), st.booleans(), st.data())
def test_axis_ops_with_ties_and_nan(rng, shape, largest, data):
    x = random(rng, shape, "int8").astype(np.float32)
    x[rng.random(shape) < 0.05] = np.nan
    axis = data.draw(st.integers(-x.ndim, x.ndim - 1))
    k = data.draw(st.integers(0, x.shape[axis]))

    def calls(x):
        best = opsmith.argmax(x), opsmith.argmin(x, axis, keepdims=True), raw_ops.ArgMax(x, axis)
        return (*best, opsmith.top_k(x, k, axis, largest=largest), raw_ops.TopKV2(x, 2))

    assert_lazy_and_same(calls, [x], data)
    assert_lazy_and_same(
        lambda *both: opsmith.in_top_k(*both, 2), [x, np.asarray(rng.integers(0, 2, shape[:-1]))], data
    )


@settings(max_examples=10)
@given(st.data())
def test_an_element_op_and_a_fixed_axis(data):
    x = np.arange(-4, 4).reshape(4, 2)
    assert_lazy_and_same(lambda x: (raw_ops.DataFormatDimMap(x), raw_ops.DataFormatVecPermute(x)), [x], data)


def test_the_batch_keeps_its_chunks_and_calls_keep_their_names_apart():
    a = da.ones((10, 3, 3), chunks=(4, 3, 3))
    assert linalg.det(a).chunks == ((4, 4, 2),)
    assert linalg.inv(a).name == linalg.inv(a).name
    calls = linalg.inv(a), linalg.cholesky(a), raw_ops.MatrixInverse(a), raw_ops.MatrixInverse(a, adjoint=True)
    assert len({call.name for call in calls}) == len(calls)


@pytest.mark.parametrize("call", [linalg.inv, raw_ops.Cholesky, lambda a: linalg.inv(a, precision="double")])
def test_a_failure_is_named_in_the_whole_array(call):
    a = dominant(np.random.default_rng(0), (6, 7, 2, 2), "float32")
    a[4, 5] = 0
    with pytest.raises(np.linalg.LinAlgError, match=r"at batch index \(4, 5\)") as caught:
        call(da.from_array(a, (3, 2, 1, 2))).compute()
    assert caught.value.batch_index == (4, 5)


def test_a_dtype_that_depends_on_values_is_complex():
    a = da.from_array(np.diag([4.0, 9.0]))
    assert_same(linalg.eigvals(a).compute(), np.array([4, 9], complex))
    assert_same(linalg.sqrtm(a).compute(), np.diag([2 + 0j, 3]))
    assert_same(linalg.logm(a / a.max()).compute()[1], np.zeros(2, complex))


def test_mistakes_are_found_before_computing():
    with pytest.raises(ValueError, match="`input` must have shape"):
        raw_ops.Cholesky(da.ones((5, 2, 3)))
    x = da.arange(5)
    with pytest.raises(ValueError, match="compute_chunk_sizes"):
        opsmith.argmax(x[x > 1])
    with pytest.raises(ValueError, match="masked"):
        opsmith.argmax(da.ma.masked_equal(x, 1))
