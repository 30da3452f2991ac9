"""The functions at the top level, against NumPy."""

import ml_dtypes
import numpy as np
import opsmith
import pytest
from drawing import FIELDS, INTEGERS, assert_near, assert_same, batches, generators, layouts, orders, random
from hypothesis import given
from hypothesis import strategies as st
from opsmith import raw_ops

FLOATS = ["float16", ml_dtypes.bfloat16, "float32", "float64"]
ORDERED = ["bool", *INTEGERS, *FLOATS]
lengths = st.one_of(st.integers(1, 6), st.integers(1, 300))


@st.composite
def rows(draw, dtypes):
    """Rows along the last axis, with many ties, and some with NaN or infinities."""
    rng, dtype = draw(generators), np.dtype(draw(st.sampled_from(dtypes)))
    shape = (*draw(batches), draw(lengths))
    if dtype.kind in "biu":
        return random(rng, shape, dtype)
    x = (4 * rng.standard_normal(shape)).round()
    x[rng.random(shape) < 0.3 / shape[-1]] = np.nan
    x[rng.random(shape) < 0.1] = draw(st.sampled_from([-np.inf, np.inf, -0.0]))
    return x.astype(dtype)


def lay_out(layout, x):
    """ml_dtypes has no swapped byte order."""
    return x if x.dtype == ml_dtypes.bfloat16 and not layout(np.zeros(1)).dtype.isnative else layout(x)


@given(rows([*ORDERED, "complex64"]), layouts, st.sampled_from(["argmax", "argmin"]), st.booleans(), st.data())
def test_arg_best(x, layout, name, keepdims, data):
    axis = data.draw(st.none() | st.integers(-x.ndim, x.ndim - 1))
    exact = x.astype(np.float32) if x.dtype == ml_dtypes.bfloat16 else x
    try:
        wanted = getattr(np, name)(exact, axis, keepdims=keepdims)
    except ValueError:
        with pytest.raises(ValueError, match="empty"):
            getattr(opsmith, name)(x, axis, keepdims=keepdims)
        return
    assert_same(getattr(opsmith, name)(lay_out(layout, x), axis, keepdims=keepdims), wanted)
    out = np.full(wanted.shape, -1)
    assert getattr(opsmith, name)(x, axis, out, keepdims=keepdims) is out
    assert_same(out, np.asarray(wanted))


def test_argmax_at_the_edges():
    for arguments in [(5,), (np.array(5), 0), (np.array(5), -1), ([[1, 9], [3, 2]], np.int8(1))]:
        assert_same(opsmith.argmax(*arguments), np.argmax(*arguments))
    with pytest.raises(np.exceptions.AxisError, match="argmax: axis 2"):
        opsmith.argmax(np.eye(2), 2)
    with pytest.raises(ValueError, match=r"`out` must have shape \(2,\), but has \(1, 2\)"):
        opsmith.argmax(np.eye(2), 0, np.zeros((1, 2), int))
    with pytest.raises(TypeError, match="int8, which cannot hold the index 199"):
        opsmith.argmax(np.ones(200), 0, np.zeros((), np.int8))
    with pytest.raises(TypeError, match="`out` must be a writable array"):
        opsmith.argmax(np.eye(2), 0, [0, 0])


@given(rows(ORDERED), layouts, st.booleans(), st.data())
def test_top_k_starts_a_stable_sort(x, layout, largest, data):
    k, axis = data.draw(st.integers(0, x.shape[-1])), data.draw(st.integers(-x.ndim, x.ndim - 1))
    exact = x.astype(np.float64)
    order = np.lexsort((-exact if largest else exact, ~np.isnan(exact)))[..., :k]
    got = opsmith.top_k(lay_out(layout, np.moveaxis(x, -1, axis)), k, axis, largest=largest)
    assert_same(np.moveaxis(got.indices, axis, -1), order)
    assert got.values.dtype == x.dtype
    assert np.moveaxis(got.values, axis, -1).tobytes() == np.take_along_axis(x, order, -1).tobytes()


@given(
    rows(FLOATS),
    layouts,
    generators,
    st.integers(-1, 40),
    st.sampled_from(["index", "optimistic", "pessimistic"]),
    st.sampled_from(["int8", "int32", "int64", "uint64"]),
)
def test_in_top_k_counts_those_ahead(x, layout, rng, k, ties, dtype):
    n, exact = x.shape[-1], x.astype(np.float64)
    targets = np.asarray(rng.integers(-1, n + 1, x.shape[:-1])).astype(dtype)
    wanted = np.zeros(targets.shape, bool)
    for index in np.ndindex(targets.shape):
        row, target = exact[index], int(targets[index])
        if 0 <= target < n and row[target] != -np.inf and not np.isnan(row).any():
            equal = np.flatnonzero(row == row[target])
            tied = {"index": (equal < target).sum(), "optimistic": 0, "pessimistic": len(equal) - 1}[ties]
            wanted[index] = (row > row[target]).sum() + tied < k
    assert_same(opsmith.in_top_k(lay_out(layout, x), layout(targets), k, ties=ties), wanted[()])


def test_a_constant_model_scores_by_chance():
    scores, targets = np.zeros((10, 10)), np.arange(10)
    assert opsmith.in_top_k(scores, targets, 3).sum() == 3
    with pytest.raises(ValueError, match=r'`ties` must be .* but is "random"'):
        opsmith.in_top_k(scores, targets, 3, ties="random")


@given(generators, batches, st.tuples(orders, orders, orders), layouts, st.data())
def test_matmul(rng, batch, sides, layout, data):
    m, k, n = sides
    shapes = [(k,), (m, k), (*batch, m, k)], [(k,), (k, n), (*batch, k, n), (1, k, n)]
    dtypes = st.sampled_from(["bool", "float16", *INTEGERS, *FIELDS, *FIELDS])
    x, y = (layout(random(rng, data.draw(st.sampled_from(each)), data.draw(dtypes))) for each in shapes)
    got, wanted = opsmith.matmul(x, y), np.matmul(x, y)
    if wanted.dtype.kind in "biu":
        assert_same(got, wanted)
    else:
        assert (type(got), got.dtype, got.shape) == (type(wanted), wanted.dtype, wanted.shape)
        scale = np.abs(x.astype(complex)) @ np.abs(y.astype(complex))
        assert np.all(np.abs(got - wanted) <= 2 * (k + 1) * float(np.finfo(wanted.dtype).eps) * scale)


numbers = st.integers(-300, 300) | st.integers(-3000, 3000).map(lambda tenths: tenths / 10)


@given(st.lists(numbers, min_size=1, max_size=3), st.sampled_from([None, None, "int16", "int32", "f4", "f8"]))
def test_arange(arguments, dtype):
    if arguments[2:] == [0]:
        with pytest.raises(ZeroDivisionError):
            opsmith.arange(*arguments, dtype=dtype)
        return
    got, wanted = opsmith.arange(*arguments, dtype=dtype), np.arange(*arguments, dtype=dtype)
    if wanted.dtype.kind == "i" or all(type(each) is int for each in arguments):
        assert_same(got, wanted)
    else:
        # NumPy rounds its step to the precision of `start`, and the error grows along the sequence.
        assert_near(got, wanted, len(wanted))


def test_arange_at_the_edges():
    for arguments in [
        (0, 5, -1),
        (5, 0),
        (3, 3),
        (1, 1.3, 0.1),
        (0, 5, np.inf),
        (np.int8(3),),
        (2**62, 2**62 + 3),
    ]:
        assert opsmith.arange(*arguments).shape == np.arange(*arguments).shape
    assert_same(opsmith.arange(start=2, stop=7, step=2), np.array([2, 4, 6]))
    assert_same(opsmith.arange(stop=2), np.array([0, 1]))
    with pytest.raises(TypeError, match="`stop` is required"):
        opsmith.arange()


@given(numbers, numbers, st.integers(0, 200), st.booleans(), st.sampled_from([None, "f4", "f8", "int32"]))
def test_linspace(start, stop, num, endpoint, dtype):
    (got, step), (wanted, spacing) = (xp.linspace(start, stop, num, endpoint, True, dtype) for xp in (opsmith, np))
    np.testing.assert_equal(step, spacing)
    assert_same(got, wanted)


@pytest.mark.parametrize("dtype", FLOATS)
def test_linspace_meets_zero_and_whole_numbers(dtype):
    for start, stop, num in (-1, 1, 7), (-1, 1, 11), (1, -1, 21), (-1, 1, 101), (-2, 4, 11), (-3, 7, 31):
        wanted = np.linspace(start, stop, num)
        assert (wanted[1:-1] % 1 == 0).any()
        assert_same(raw_ops.LinSpace(np.array(start, dtype), np.array(stop, dtype), num), wanted.astype(dtype))
        assert_same(opsmith.linspace(start, stop, num, dtype=dtype), wanted.astype(dtype))
        assert_same(opsmith.linspace(start, stop, num - 1, False, dtype=dtype), wanted[:-1].astype(dtype))
        assert_same(opsmith.linspace([start], stop, num, dtype=dtype)[:, 0], wanted.astype(dtype))


def test_linspace_at_the_ends_of_the_range():
    assert opsmith.linspace(-1.5e308, 1.5e308, 11)[5] == 0
    assert_same(opsmith.linspace(0, 1.5e-323, 20), np.linspace(0, 1.5e-323, 20))


def test_linspace_between_arrays():
    start = np.float32([0, 1])
    assert_same(opsmith.linspace(start, 5, 4, axis=1), np.linspace(start, 5, 4, axis=1))


@pytest.mark.parametrize(
    ("call", "kind", "message"),
    [
        (lambda x: opsmith.matmul(x, np.ones((3, 3))), ValueError, "matmul: `x2`"),
        (lambda x: opsmith.argmax(x[:0], 0), ValueError, "argmax: .*`a`"),
        (lambda x: opsmith.top_k(x, 1.0), TypeError, "top_k: `k` must be an integer, but is 1.0"),
        (lambda x: opsmith.top_k(x, 1, largest="no"), TypeError, "top_k: `largest` must be a bool, but is 'no'"),
        (lambda x: opsmith.argmax(x, 2**40), np.exceptions.AxisError, "argmax: axis 1099511627776"),
        (lambda x: opsmith.arange(3, dtype="wide"), TypeError, "arange: `dtype` must be a dtype, but is 'wide'"),
        (lambda x: opsmith.linalg.svdvals(x * np.nan), np.linalg.LinAlgError, "svdvals: `x` is not finite"),
        (lambda x: opsmith.raw_ops.Lu(x, return_status=x), TypeError, "Lu: `return_status` must be a bool"),
    ],
)
def test_an_error_has_the_names_that_the_caller_used(call, kind, message):
    with pytest.raises(kind, match=f"^{message}"):
        call(np.eye(2))


@pytest.mark.parametrize("name", ["argmax", "argmin"])
@pytest.mark.parametrize("axis", [None, 0, -1])
def test_the_first_flag_of_a_row_is_found_whatever_its_byte(name, axis):
    flags = np.array([2, 0, 255, 0] if name == "argmin" else [0, 2, 255, 1], np.uint8).view(bool)
    for row in flags, np.repeat(flags, 2)[::2]:
        position = getattr(opsmith, name)(row, axis)
        assert (type(position), position) == (np.int64, 1)
