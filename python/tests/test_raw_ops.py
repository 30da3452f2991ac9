"""The functions generated from the registry. The corpus checks their numbers."""

import ast
import inspect
import pickle
import sys
import types

import numpy as np
import pytest
from drawing import assert_same
from opsmith import Status, _binding, _stubs, errors, raw_ops

EYE = np.eye(2)


def test_signatures_and_docs_come_from_the_spec():
    wanted = "(input, *, compute_uv=True, full_matrices=False, return_status=False, name=None)"
    assert str(inspect.signature(raw_ops.Svd)) == wanted
    assert raw_ops.Svd.__doc__.startswith("The singular value decomposition")
    assert "opsmith::" not in raw_ops.Svd.__doc__
    assert raw_ops.Svd(input=EYE, name="ignored")._fields == ("s", "u", "v")
    with pytest.raises(TypeError, match=r"InTopK\(\) missing 1 required keyword-only argument: 'k'"):
        raw_ops.InTopK(predictions=EYE, targets=[0, 1])


def test_text_from_a_spec_stays_text(monkeypatch):
    text = '"""\'\\\nraise SystemExit # {0} \\N'
    operand = {"name": "lambda", "is_host": False, "core_rank": 0, "type_name": "T", "dtypes": ["f32"]}
    operand |= {"is_differentiable": True, "is_total": False}
    attr = {"name": "r#in", "is_required": False, "example": text, "dtypes": []}
    described = {"name": "Echo", "doc": text, "inputs": [operand], "attrs": [attr], "outputs": [operand]}
    described |= {"is_fallible": False, "axis": None}
    module, echo = types.ModuleType("echo"), types.SimpleNamespace(run=lambda inputs, attrs, _: [inputs + attrs])
    monkeypatch.setitem(sys.modules, "echo", module)
    _binding.install(module, [(echo, described)])
    one = np.array(1)
    assert module.Echo(lambda_=one) == module.Echo(one, in_=text) == (one, text)
    _, _, function, _ = ast.parse(_stubs.of_module("echo")).body
    assert function.args.kw_defaults[0].value == text
    assert ast.get_docstring(function).startswith(text)
    with pytest.raises(ValueError, match="cannot be a name"):
        _binding.install(module, [(echo, described | {"name": "f(): pass\ndef g"})])


def test_python_numbers_take_the_dtype_that_the_op_needs():
    assert_same(raw_ops.Range(0, 3, 1), np.arange(3))
    assert_same(raw_ops.Range(0, 1, 0.5), np.array([0, 0.5]))
    assert_same(raw_ops.Range(0, np.float32(2), 1), np.float32([0, 1]))
    assert_same(raw_ops.LinSpace(0, 1, 2), np.array([0.0, 1.0]))
    assert_same(raw_ops.InTopKV2(EYE, np.int32([0, 0]), 1), np.array([True, False]))
    assert_same(raw_ops.MatrixSolve(np.float32([[2]]), [[1]]), np.float32([[0.5]]))
    assert_same(raw_ops.DataFormatDimMap([]), np.zeros(0, np.int64))


@pytest.mark.parametrize("spelling", ["int32", np.int32, np.dtype(">i4")])
def test_a_dtype_has_many_spellings(spelling):
    assert raw_ops.TopKV2(EYE, 1, sorted=np.True_, index_type=spelling).indices.dtype == np.int32


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: raw_ops.ArgMax(EYE, 2), r"ArgMax: `dimension` must be in \[-2, 2\), but is 2"),
        (lambda: raw_ops.ArgMax(EYE, 2**63), "ArgMax: `dimension` must fit int64, but is 9223372036854775808"),
        (lambda: raw_ops.ArgMax(EYE, 0.0), "ArgMax: `dimension` cannot have dtype f64"),
        (lambda: raw_ops.ArgMax(None, 0), "ArgMax: `input` cannot have dtype object"),
        (lambda: raw_ops.ArgMax([[1], [1, 2]], 0), "ArgMax: `input` cannot be read"),
        (lambda: raw_ops.ArgMax(np.ones((1,) * 9), 0), "ArgMax: `input` has shape .* limit is 8"),
        (lambda: raw_ops.ArgMax(EYE, 0, output_type="wide"), "ArgMax: `output_type` must be .* but is 'wide'"),
        (lambda: raw_ops.Qr(EYE, full_matrices="yes"), 'Qr: `full_matrices` must be a bool, but is "yes"'),
        (lambda: raw_ops.Qr(EYE, full_matrices=[]), r"Qr: `full_matrices` must be a bool, but is \[\]"),
        (
            lambda: raw_ops.Range(np.int32(0), 2**40, 1),
            "Range: `limit` must fit the dtype int32, but is 1099511627776",
        ),
        (lambda: raw_ops.Range(np.int32(0), 2.5, 1), "Range: `limit` must fit the dtype int32, but is 2.5"),
        (lambda: raw_ops.Range(np.float16(0), 1e9, 1), "Range: `limit` must fit the dtype float16"),
        (lambda: raw_ops.TopKHit(EYE, [0, 1], 1, ties="\ud800"), "TopKHit: `ties` must be a string"),
        (lambda: raw_ops.MatrixSolve(EYE, [[1j], [0]]), "MatrixSolve: `rhs` must fit the dtype float64"),
    ],
)
def test_a_bad_argument_is_named(call, message):
    with pytest.raises(errors.InvalidArgumentError, match=message) as caught:
        call()
    assert not isinstance(caught.value, np.linalg.LinAlgError)


def test_a_failed_matrix_is_located_in_the_broadcast_batch():
    matrices, rhs = np.stack([EYE, 0 * EYE])[:, None], np.ones((3, 2, 1))
    with pytest.raises(np.linalg.LinAlgError, match=r"MatrixSolve: matrix at batch index \(1, 0\) is singular"):
        raw_ops.MatrixSolve(matrices, rhs)
    x, status = raw_ops.MatrixSolve(matrices, rhs, return_status=True)
    assert_same(status, np.uint8([[Status.OK] * 3, [Status.SINGULAR] * 3]))
    assert_same(x, np.stack([rhs, rhs * np.nan]))
    assert_same(raw_ops.MatrixSolve(matrices, rhs, return_status=1)[1], status)


@pytest.mark.parametrize(
    ("call", "base", "batch_index", "status"),
    [
        (lambda: raw_ops.Range(0, 1, 0), ValueError, None, None),
        (lambda: raw_ops.Range(0, 2**62, 1), MemoryError, None, None),
        (lambda: raw_ops.DataFormatDimMap([0, 9]), ValueError, (1,), Status.OUT_OF_RANGE),
        (lambda: raw_ops.Cholesky([EYE, -EYE]), np.linalg.LinAlgError, (1,), Status.NOT_POSITIVE_DEFINITE),
        (lambda: raw_ops.Svd(EYE * np.nan), np.linalg.LinAlgError, (), Status.NOT_FINITE),
    ],
)
def test_errors_pickle(call, base, batch_index, status):
    with pytest.raises(errors.OpError) as caught:
        call()
    copy = pickle.loads(pickle.dumps(caught.value))
    assert (type(copy), str(copy)) == (type(caught.value), str(caught.value))
    assert isinstance(copy, base)
    assert (getattr(copy, "batch_index", None), getattr(copy, "status", None)) == (batch_index, status)


def test_functions_and_results_pickle():
    assert pickle.loads(pickle.dumps(raw_ops.Qr)) is raw_ops.Qr
    result = raw_ops.Qr(EYE)
    copy = pickle.loads(pickle.dumps(result))
    assert type(copy) is type(result)
    assert_same(copy.r, result.r)
