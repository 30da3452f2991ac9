"""Subclasses, pandas, Dask's chunks, JAX's shards and TensorFlow: NumPy's result, or an error that says why."""

import importlib.util
import sys
import sysconfig

import dask.array as da
import numpy as np
import opsmith
import pandas as pd
import pytest
import scipy.linalg
import scipy.sparse
from drawing import assert_same
from opsmith import linalg, raw_ops
from opsmith.errors import InvalidArgumentError

pytestmark = pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
A = np.array([[2.0, 1], [1, 3]])


class Tagged(np.ndarray):
    pass


class Metres(np.ndarray):
    """Like an array with units, it defines NumPy's functions itself."""

    def __array_function__(self, function, types, arguments, options):
        return function.__name__, options

    def __array_ufunc__(self, function, method, *arguments, **options):
        return function.__name__, options


def kinds(result):
    return [(type(part), np.shape(part)) for part in (result if isinstance(result, tuple) else [result])]


@pytest.mark.parametrize("kind", [np.matrix, Tagged])
def test_a_subclass_comes_back_where_numpy_gives_it(kind):
    a, tall = A.view(kind), np.vstack([A, [1, 1]])
    unary = "cholesky det eig eigh eigvals eigvalsh inv pinv qr slogdet svd svdvals"
    calls = [(name, (a,)) for name in unary.split()] + [("qr", (a, "r")), ("svd", (a, True, False))]
    calls += [(name, pair) for name in ("solve", "lstsq", "matmul") for pair in ((a, A), (A, a), (a, A[0]))]
    for name, arguments in [*calls, ("lstsq", (tall, tall.view(kind)))]:
        assert kinds(getattr(linalg, name)(*arguments)) == kinds(getattr(np.linalg, name)(*arguments)), name
    assert kinds(linalg.expm(a)) == kinds(scipy.linalg.expm(a))
    assert linalg.eigh(a).eigenvectors.shape == (2, 2)
    assert list(map(type, linalg.inv(a=a, return_status=True))) == [kind, np.ndarray]
    assert type(raw_ops.MatrixInverse(a)) is np.ndarray


def test_a_matrix_keeps_its_product_and_its_axes():
    a = np.matrix(A)
    np.testing.assert_allclose(linalg.inv(a) * A, np.eye(2), atol=1e-15)
    for axis in None, 0, 1:
        assert kinds(opsmith.argmin(a, axis)) == kinds(np.argmin(a, axis))
        assert np.array_equal(opsmith.argmin(a, axis), np.argmin(a, axis))
    with pytest.raises(InvalidArgumentError, match=r"matmul: .*matrix"):
        opsmith.matmul(a, np.ones((3, 2, 2)))


def test_an_array_that_defines_a_function_itself_is_asked():
    a = A.view(Metres)
    assert linalg.solve(A, a) == np.linalg.solve(A, a)
    assert linalg.cholesky(a, upper=True, precision="input") == ("cholesky", {"upper": True})
    assert opsmith.matmul(A, a) == np.matmul(A, a)
    with pytest.raises(InvalidArgumentError, match=r"inv: `a` is a Metres, .* no `return_status`"):
        linalg.inv(a, return_status=True)


@pytest.mark.parametrize(
    "values",
    [
        pd.Series([2, np.nan, 3, 1]),
        pd.Series([np.nan, np.inf, -np.inf]),
        pd.Series([2**60, None, 2**60 + 1, 2**60 - 1], dtype="Int64"),
        pd.Series([None, True, False], dtype="boolean"),
        pd.Series(pd.to_datetime(["2020", None, "2021"])),
        pd.Series(pd.Categorical([1, 2, 3], categories=[3, 1, 2], ordered=True)),
        pd.Index([2, np.nan, 3]),
        pd.DataFrame({"x": [1, np.nan, 3]}),
    ],
    ids=lambda values: f"{type(values).__name__}-{getattr(values, 'dtype', '')}",
)
def test_positions_in_pandas_are_numpys(values):
    for name in "argmax", "argmin":
        assert getattr(opsmith, name)(values) == getattr(np, name)(values)
        assert getattr(opsmith, name)(values, 0) == getattr(np, name)(values, 0)
        assert getattr(opsmith, name)(values, out=np.array(-1)) == getattr(np, name)(values)


def test_a_series_with_no_value_has_no_largest():
    with pytest.raises(InvalidArgumentError, match=r"argmax: .*NA"):
        opsmith.argmax(pd.Series([None], dtype="Float64"))


def test_nullable_columns_are_numbers_unless_one_is_missing():
    frame = pd.DataFrame(A).astype({0: "Int64", 1: "Float32"})
    assert_same(linalg.inv(frame), linalg.inv(A))
    assert_same(opsmith.top_k(pd.array([2**60, 2**60 + 1]), 1).values, np.array([2**60 + 1]))
    frame.iloc[0, 0] = None
    for call in linalg.inv, raw_ops.MatrixInverse, lambda x: opsmith.top_k(x[0], 1):
        with pytest.raises(InvalidArgumentError, match="missing values"):
            call(frame)


def test_a_product_in_pandas_follows_the_labels():
    frame, weights = pd.DataFrame(A, ["p", "q"], ["x", "y"]), pd.Series({"y": 1.0, "x": 0.0})
    pd.testing.assert_series_equal(opsmith.matmul(frame, weights), np.matmul(frame, weights))


def test_a_sparse_array_is_named():
    with pytest.raises(InvalidArgumentError, match=r"inv: `a` .*csr_array, not a dense array"):
        linalg.inv(scipy.sparse.csr_array(A))


@pytest.mark.parametrize("chunks", [-1, 1])
@pytest.mark.parametrize(
    ("subject", "call"),
    [
        ("argmax: `a`", lambda x: opsmith.argmax(x, 1)),
        ("argmin: `a`", opsmith.argmin),
        ("top_k: `a`", lambda x: opsmith.top_k(x, 1).values),
        ("svd: `a`", lambda x: linalg.svd(x, hermitian=True).S),
        ("solve_tridiagonal: `d`", lambda x: linalg.solve_tridiagonal([1], x, [1], [1, 1])),
        ("matmul: `x2`", lambda x: opsmith.matmul(A, x)),
        ("to_device: `x`", lambda x: opsmith.to_device(x, "cpu")),
        ("MatrixInverse: `input`", raw_ops.MatrixInverse),
    ],
)
def test_masked_chunks_are_refused_though_dask_does_not_declare_them(subject, call, chunks):
    masked = da.from_array(A, chunks).map_blocks(np.ma.masked_greater, 2, meta=np.empty((0, 0)))
    with pytest.raises(InvalidArgumentError, match=f"{subject} is a masked array"):
        np.asarray(call(masked))


def test_chunks_of_a_subclass_are_read_as_arrays():
    matrices = da.from_array(A, 1).map_blocks(np.asmatrix, meta=np.empty((0, 0)))
    assert_same(opsmith.argmax(matrices, 1).compute(), np.array([0, 1]))
    assert_same(linalg.solve(matrices, A[0]).compute(), linalg.solve(A, A[0]))


def test_jax_arrays_on_several_processors(fresh_python):
    script = """
        import jax, numpy as np, opsmith, pytest
        from jax.sharding import Mesh, NamedSharding, PartitionSpec

        jax.config.update("jax_num_cpu_devices", 2)
        mesh, a = Mesh(jax.devices("cpu"), "x"), np.float32([[[2, 1], [1, 3]], [[4, 0], [0, 2]]])
        spread = lambda x, *axes: jax.device_put(x, NamedSharding(mesh, PartitionSpec(*axes)))
        for axes in ["x"], [None, "x"], []:
            assert opsmith.linalg.det(spread(a, *axes)).tolist() == [5, 8]
            assert opsmith.raw_ops.ArgMax(spread(a, *axes), spread(0)).tolist() == a.argmax(0).tolist()
        assert opsmith.top_k(spread(a.astype("bfloat16"), "x"), spread(1)).values.max() == 4
        assert opsmith.linspace(spread(0.0), 1, spread(3)).tolist() == [0, 0.5, 1]
        with pytest.raises(TypeError, match="`out` must be a writable array"):
            opsmith.argmax(a[0], 0, out=spread(np.int32([0, 0]), "x"))
        (gone := spread(a, "x")).delete()
        try:
            opsmith.linalg.det(gone)
        except opsmith.errors.InvalidArgumentError as error:
            print(error)
    """
    assert fresh_python(script).startswith("det: `a` cannot be read as an array: it has been deleted")


@pytest.mark.skipif(importlib.util.find_spec("tensorflow") is None, reason="TensorFlow is not installed")
def test_tensorflow(fresh_python):
    script = """
        import numpy as np, opsmith, pytest, tensorflow as tf
        from opsmith.errors import InvalidArgumentError

        a = [[2.0, 1], [1, 3]]
        for x in tf.constant(a), tf.Variable(a), tf.constant(a, tf.bfloat16), tf.eye(2, dtype=tf.bool):
            assert opsmith.argmax(x, tf.constant(1)).tolist() == opsmith.raw_ops.ArgMax(x, 1).tolist() == [0, 1]
        assert opsmith.linalg.det(tf.zeros((0, 2, 2))).shape == (0,)
        calls = {
            "argmax: `a`": opsmith.argmax,
            "argmax: `out`": lambda x: opsmith.argmax(a, 0, out=x),
            "top_k: `k`": lambda x: opsmith.top_k(a, x),
            "arange: `stop`": opsmith.arange,
            "linspace: `stop`": lambda x: opsmith.linspace(0, x),
            "to_device: `x`": lambda x: opsmith.to_device(x, "cpu"),
            "MatrixSolve: `rhs`": lambda x: opsmith.raw_ops.MatrixSolve(a, x),
        }
        others = {
            "string": tf.constant(["a"]),
            "resource": tf.Variable(1).handle,
            "variant": tf.data.experimental.to_variant(tf.data.Dataset.range(2)),
            "qint8": tf.constant([1], tf.qint8),
        }
        for name, x in others.items():
            for subject, call in calls.items():
                with pytest.raises(InvalidArgumentError, match=f"{subject} .*no dtype tf.{name}"):
                    call(x)
        for x in tf.ragged.constant([[1.0], [2, 3]]), tf.sparse.from_dense(a):
            with pytest.raises(InvalidArgumentError, match=f"argmax: `a` .*{type(x).__name__}, not a dense"):
                opsmith.argmax(x)
        with pytest.raises(InvalidArgumentError, match="det: `a` cannot be read"):
            tf.function(opsmith.linalg.det, autograph=False)(tf.constant(a))
        print("alive")
    """
    assert fresh_python(script) == "alive"


@pytest.mark.skipif(not sysconfig.get_config_var("Py_GIL_DISABLED"), reason="this Python always has a GIL")
def test_importing_opsmith_turns_the_gil_on():
    assert sys._is_gil_enabled()
