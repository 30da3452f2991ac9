"""`opsmith.linalg` against NumPy and SciPy."""

import inspect
import tracemalloc

import numpy as np
import pytest
import scipy.linalg
from drawing import (
    FIELDS,
    adjoint,
    assert_near,
    assert_same,
    batches,
    dominant,
    generators,
    layouts,
    orders,
    random,
)
from hypothesis import given
from hypothesis import strategies as st
from opsmith import Status, linalg

dtypes = st.sampled_from([*FIELDS, *FIELDS, "int16", "int64", "uint8"])
precisions = st.sampled_from(["input", "double"])
OURS = ["solve", "inv", "det", "slogdet", "cholesky", "qr", "eigh", "eigvalsh", "svd", "svdvals"]
OURS += ["eig", "eigvals", "lstsq", "pinv"]
BEYOND_NUMPY = [
    "solve_triangular",
    "solve_tridiagonal",
    "expm",
    "logm",
    "sqrtm",
    "powm",
    "polar",
    "nearest_rotation",
    *("lu_factor", "lu_solve", "cho_factor", "cho_solve"),
]


@st.composite
def squares(draw):
    n = draw(orders)
    return draw(layouts)(dominant(draw(generators), (*draw(batches), n, n), draw(dtypes)))


@st.composite
def rectangles(draw):
    shape = (*draw(batches), draw(orders), draw(orders))
    return draw(layouts)(random(draw(generators), shape, draw(dtypes | st.just("bool"))))


@st.composite
def systems(draw):
    a = draw(squares())
    batch = tuple(draw(st.sampled_from([1, length])) for length in a.shape[draw(st.integers(0, 3)) : -2])
    n, k = a.shape[-1], draw(st.integers(0, 4))
    shape = draw(st.sampled_from([(n,), (*batch, n, k), (2, *a.shape[:-2], n, k)]))
    return a, draw(layouts)(random(draw(generators), shape, draw(dtypes)))


def by_numpy(name, *arguments, **options):
    """NumPy gets copies, since it misreads complex strides that are no multiple of an element."""
    return getattr(np.linalg, name)(*(x.copy() if isinstance(x, np.ndarray) else x for x in arguments), **options)


def assert_orthonormal(q):
    identity = np.broadcast_to(np.eye(q.shape[-1], dtype=q.dtype), (*q.shape[:-2], q.shape[-1], q.shape[-1]))
    assert_near(adjoint(q) @ q, identity, q.shape[-2])


def assert_alike(got, wanted):
    assert got._fields == wanted._fields
    assert [(x.dtype, x.shape) for x in got] == [(x.dtype, x.shape) for x in wanted]


@given(systems(), precisions)
def test_solve(system, precision):
    a, b = system
    assert_near(linalg.solve(a, b, precision=precision), by_numpy("solve", a, b), a.shape[-1])


@given(systems(), st.sampled_from([0, 1, 2, "N", "T", "C"]), st.booleans(), st.booleans())
def test_solve_triangular(system, trans, lower, unit):
    a, b = system
    if unit:
        a = a / np.float32(4 * a.shape[-1] + 4) * 0.5
    got = linalg.solve_triangular(a, b, trans, lower, unit)
    batch = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    assert got.shape == batch + b.shape[-2:]
    for index in np.ndindex(batch):
        one = np.broadcast_to(a, batch + a.shape[-2:])[index], np.broadcast_to(b, got.shape)[index]
        native = [x.astype(x.dtype.newbyteorder("=")) for x in one]
        assert_near(got[index], scipy.linalg.solve_triangular(*native, trans, lower, unit), a.shape[-1])


@given(squares(), precisions)
def test_inv(a, precision):
    assert_near(linalg.inv(a, precision=precision), by_numpy("inv", a), a.shape[-1])


@given(squares(), precisions, generators)
def test_determinants(a, precision, rng):
    n = a.shape[-1]
    a = a[..., rng.permutation(n), :]
    got, wanted = linalg.slogdet(a, precision=precision), by_numpy("slogdet", a)
    assert_alike(got, wanted)
    assert_near(got.sign, wanted.sign, n)
    assert_near(got.logabsdet, wanted.logabsdet, n)
    a = a if n < 13 else a / (4 * n + 4)
    assert_near(linalg.det(a, precision=precision), by_numpy("det", a), n)


@given(squares(), st.booleans(), precisions)
def test_cholesky(a, upper, precision):
    assert_near(
        linalg.cholesky(a, upper=upper, precision=precision), by_numpy("cholesky", a, upper=upper), a.shape[-1]
    )


@given(rectangles(), st.sampled_from(["reduced", "complete"]), precisions)
def test_qr(a, mode, precision):
    got = linalg.qr(a, mode, precision=precision)
    assert_alike(got, by_numpy("qr", a, mode))
    assert_orthonormal(got.Q)
    assert_same(got.R, np.triu(got.R))
    assert_near(got.Q @ got.R, a.astype(got.Q.dtype), max(a.shape[-2:]))
    assert_same(linalg.qr(a, "r", precision=precision), linalg.qr(a, precision=precision).R)


@given(squares(), st.sampled_from("LUlu"), precisions)
def test_eigh(a, triangle, precision):
    got, wanted, n = linalg.eigh(a, triangle, precision=precision), by_numpy("eigh", a, triangle), a.shape[-1]
    assert_alike(got, wanted)
    assert_near(got.eigenvalues, wanted.eigenvalues, n)
    assert_near(linalg.eigvalsh(a, triangle, precision=precision), wanted.eigenvalues, n)
    assert_orthonormal(got.eigenvectors)
    assert_near(*((v * w[..., None, :]) @ adjoint(v) for w, v in (got, wanted)), n)


@given(rectangles(), st.booleans(), precisions)
def test_svd(a, full, precision):
    got, wanted, n = linalg.svd(a, full, precision=precision), by_numpy("svd", a, full), max(a.shape[-2:])
    assert_alike(got, wanted)
    assert_near(got.S, wanted.S, n)
    assert_near(linalg.svdvals(a, precision=precision), wanted.S, n)
    assert_orthonormal(got.U)
    assert_orthonormal(adjoint(got.Vh))
    p = got.S.shape[-1]
    assert_near((got.U[..., :p] * got.S[..., None, :]) @ got.Vh[..., :p, :], a.astype(got.U.dtype), n)


@given(squares())
def test_hermitian_svd_reads_the_lower_triangle(a):
    got, wanted = linalg.svd(a, hermitian=True), by_numpy("svd", a, hermitian=True)
    assert_near(*((u * s[..., None, :]) @ vh for u, s, vh in (got, wanted)), a.shape[-1])


def test_one_import_suffices():
    assert set(linalg.__all__) == {*np.linalg.__all__, *BEYOND_NUMPY}
    assert linalg.LinAlgError is np.linalg.LinAlgError


@pytest.mark.parametrize("name", [*OURS, "solve_triangular", "expm", *BEYOND_NUMPY[-4:]])
def test_signatures_extend_the_originals(name):
    original = getattr(np.linalg if name in OURS else scipy.linalg, name)
    ours, theirs = (
        [(each.name, each.kind, each.default) for each in inspect.signature(function).parameters.values()]
        for function in (getattr(linalg, name), original)
    )
    assert ours[: len(theirs)] == theirs


@pytest.mark.parametrize("name", OURS)
@pytest.mark.parametrize(
    "a",
    [
        np.ones(3),
        np.ones((2, 3)),
        np.ones((2, 2)),
        -np.eye(2),
        np.eye(2, dtype="f2"),
        np.eye(2, dtype="g"),
        [["a"]],
        1,
    ],
    ids=["vector", "wide", "singular", "negative", "half", "long", "text", "scalar"],
)
def test_refuses_what_numpy_refuses(name, a):
    def outcome(module):
        try:
            getattr(module, name)(*[a, np.ones(2)] if name in ("solve", "lstsq") else [a])
        except (TypeError, ValueError) as error:
            return [isinstance(error, kind) for kind in (np.linalg.LinAlgError, TypeError)]

    # Only NumPy's `qr` tries to parse text as numbers. Ours refuses it as the other functions do.
    is_parsed = name == "qr" and isinstance(a, list)
    assert outcome(linalg) == ([False, True] if is_parsed else outcome(np.linalg))


def image(n):
    return dominant(np.random.default_rng(0), (4, 5, n, n), "float32")


def solve_ones(a, **options):
    return linalg.solve(a, np.ones(a.shape[-1], a.dtype), **options)


def eigenvectors(a):
    return linalg.eigh(a).eigenvectors


@pytest.mark.parametrize("n", [1, 3, 50])
@pytest.mark.parametrize("function", [linalg.inv, solve_ones, linalg.cholesky, linalg.eigvalsh, eigenvectors])
def test_a_nan_pixel_spoils_only_itself(function, n):
    a = image(n)
    wanted = function(a)
    a[2, 3, -1, 0] = wanted[2, 3] = np.nan
    assert_same(function(a), wanted)


@pytest.mark.parametrize("precision", ["input", "double"])
@pytest.mark.parametrize("function", [linalg.inv, solve_ones, linalg.cholesky])
def test_a_nan_pixel_does_not_hide_a_failure(function, precision):
    a = image(3)
    a[0, 1], a[2, 3], a[3, 0] = np.nan, 0, 0
    with pytest.raises(np.linalg.LinAlgError, match=r"`a` at batch index \(2, 3\) is") as caught:
        function(a, precision=precision)
    assert caught.value.batch_index == (2, 3)
    result, status = function(a, precision=precision, return_status=True)
    assert np.argwhere(status).tolist() == [[0, 1], [2, 3], [3, 0]]
    assert status[2, 3] == caught.value.status
    assert_same(np.isnan(result).reshape(4, 5, -1).all(-1), status != Status.OK)


def test_nan_is_excused_in_one_matrix_and_in_a_broadcast_one():
    assert np.isnan(linalg.inv([[np.nan]]))
    a, b = np.array([np.nan, 1, 0]).reshape(3, 1, 1, 1), np.ones((2, 1, 1))
    assert_same(linalg.solve(a[:2], b).ravel(), np.array([np.nan, np.nan, 1, 1]))
    with pytest.raises(np.linalg.LinAlgError, match=r"\(2, 0\)"):
        linalg.solve(a, b)


def test_nan_in_the_unread_triangle_is_no_excuse():
    with pytest.raises(np.linalg.LinAlgError, match="is not positive definite"):
        linalg.cholesky([[-1, np.nan], [0, 1]])


def test_svd_of_nan_fails_as_in_numpy():
    with pytest.raises(np.linalg.LinAlgError, match="is not finite"):
        linalg.svd([[np.nan]])
    assert linalg.svd([[np.nan]], return_status=True)[1] == Status.NOT_FINITE


def test_solve_triangular_fails_as_in_scipy():
    with pytest.raises(np.linalg.LinAlgError, match="is singular"):
        linalg.solve_triangular([[1, 1], [0, 0]], [1, 1])
    with pytest.raises(ValueError, match="`b` must be finite, but has inf"):
        linalg.solve_triangular(np.eye(2), [1, np.inf])
    assert np.isnan(linalg.solve_triangular([[np.nan]], [1], check_finite=False))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: linalg.qr(np.eye(2), "raw"), "qr: `mode` must be one of .* but is 'raw'"),
        (lambda: linalg.eigh(np.eye(2), "X"), "eigh: `UPLO` must be one of .* but is 'X'"),
        (lambda: linalg.inv(np.eye(2), precision="quad"), "inv: `precision` .* but is 'quad'"),
        (lambda: linalg.solve(np.eye(2), np.ones(3)), r"solve: `b` must have shape .* but has \(3,\)"),
    ],
)
def test_a_bad_option_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_double_precision_rounds_the_double_result_without_a_whole_copy():
    rng = np.random.default_rng(0)
    a, b = random(rng, (3, 40_000, 6, 6), "float32"), random(rng, (40_000, 6, 1), "float32")
    wanted = linalg.solve(a.astype(np.float64), b).astype(np.float32)
    tracemalloc.start()
    got = linalg.solve(a, b, precision="double")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_same(got, wanted)
    assert peak - got.nbytes < a.nbytes / 4
    a[2, 31_007] = 0
    with pytest.raises(np.linalg.LinAlgError, match=r"\(2, 31007\)"):
        linalg.solve(a, b, precision="double")
