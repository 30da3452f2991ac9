"""The right values for matrices with structure, at orders on lanes, one at a time, traced and cooperative."""

import numpy as np
import opsmith
import pytest
import scipy.linalg
from numpy.testing import assert_allclose
from opsmith import Status, linalg, raw_ops

REALS = [np.float32, np.float64]


class Device:
    """Calls a function of `linalg` with NumPy's arrays, wherever it is to run."""

    def __init__(self, name):
        self.name = name
        # The simulator takes seconds to compile each kernel, and to run a large matrix.
        self.count = 400 if name == "cpu" else 12

    def __call__(self, function, *arrays, **options):
        moved = arrays if self.name == "cpu" else [opsmith.to_device(array, self.name) for array in arrays]
        return self.fetched(function(*moved, **options))

    def fetched(self, result):
        if isinstance(result, tuple):
            return [self.fetched(each) for each in result]
        return result if self.name == "cpu" else result.numpy()

    def orders(self, *beyond):
        return [2, 3, 4, 5, 8, 13, *beyond] if self.name == "cpu" else [3, 10, 33]

    def dtypes(self):
        return [*REALS, np.complex64, np.complex128] if self.name == "cpu" else [np.float32, np.complex128]


@pytest.fixture(params=["cpu", "cuda"])
def on(request):
    if request.param == "cuda":
        request.getfixturevalue("gpu")
    return Device(request.param)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def noise(rng, shape, dtype):
    real = rng.standard_normal(shape)
    return real + 1j * rng.standard_normal(shape) if np.dtype(dtype).kind == "c" else real


def batch_of(on, n):
    return max(2, on.count * 3 // n**2) if n > 8 else on.count


def eps(dtype):
    return np.finfo(dtype).eps


# Singular values


def test_a_multiple_of_an_orthogonal_matrix_has_equal_singular_values(on, rng):
    for dtype in on.dtypes():
        for n in on.orders(40):
            count = batch_of(on, n) * (20 if on.name == "cpu" else 1)
            factors = rng.uniform(1, 4, (count, 1))
            a = (np.linalg.qr(noise(rng, (count, n, n), dtype)).Q * factors[..., None]).astype(dtype)
            u, s, vh = on(linalg.svd, a)
            assert_allclose(s / factors, 1, rtol=3 * (n + 2) * eps(dtype))
            assert_allclose(u * s[:, None] @ vh, a, rtol=0, atol=12 * (n + 2) * eps(dtype))


def test_zeros_on_the_diagonal_do_not_stall_the_svd(on):
    for n in on.orders(70):
        beside, k = np.eye(n, k=1), np.arange(n)
        a = np.float32([beside, *(beside + np.diag(1.01 * (k % step != 0)) for step in (2, 3, n))])
        assert_allclose(on(linalg.svdvals, a), np.linalg.svdvals(a), rtol=0, atol=6 * n * eps(np.float32))
    a = np.float32([[0, 0, 1.01], [0, 0.6, 0], [0, 0.8, 0]])
    assert_allclose(on(linalg.svdvals, a), [1.01, 1, 0], rtol=0, atol=4 * eps(np.float32))


def test_the_vectors_of_a_cluster_stay_orthogonal(on, rng):
    n = 33
    a = np.eye(n) + eps(float) * noise(rng, (batch_of(on, n), n, n), complex)
    u, _, vh = on(linalg.svd, a)
    for vectors in u, vh, on(linalg.eigh, a)[1]:
        assert np.linalg.norm(vectors.conj().mT @ vectors - np.eye(n), axis=(1, 2)).max() <= 3 * n * eps(float)


# Graded matrices


def in_mixed_units(rng, count, n, dtype):
    """Well conditioned matrices, some with zeros, and scales that span as many digits as the dtype has."""
    spread = noise(rng, (count, n, n), dtype) * (rng.random((count, n, n)) < 0.8)
    spread = spread + spread.conj().mT
    core = np.eye(n) + spread / (2 * np.linalg.norm(spread, 2, axis=(1, 2), keepdims=True) + 1e-9)
    scales = rng.permuted(np.tile(np.geomspace(1, eps(dtype), n), (count, 1)), axis=1)
    return core, scales


def test_eigh_finds_each_variance_of_a_covariance_in_mixed_units(on, rng):
    for dtype in on.dtypes():
        for n in on.orders(50):
            core, scales = in_mixed_units(rng, batch_of(on, n), n, dtype)
            a = (core * scales[:, None] * scales[..., None]).astype(dtype)
            values, vectors = on(linalg.eigh, a)
            assert (values > 0).all()
            # The product is the determinant, and the least is the reciprocal of the inverse's largest.
            wanted = np.linalg.slogdet(core)[1] + 2 * np.log(scales).sum(1)
            assert_allclose(np.log(values, dtype=float).sum(1), wanted, rtol=1e-14, atol=30 * n * eps(dtype))
            inverse = np.linalg.inv(core) / (scales[:, None] * scales[..., None])
            assert_allclose(values[:, 0] * np.linalg.eigvalsh(inverse)[:, -1], 1, rtol=30 * n * eps(dtype))
            assert_allclose(a @ vectors, vectors * values[:, None], rtol=0, atol=3 * (n + 2) * eps(dtype))


def test_the_svd_finds_each_value_of_columns_or_rows_in_mixed_units(on, rng):
    for dtype in on.dtypes():
        for n in on.orders(50):
            core, scales = in_mixed_units(rng, batch_of(on, n), n, dtype)
            wanted = np.linalg.slogdet(core)[1] + np.log(scales).sum(1)
            for a in (core * scales[:, None]).astype(dtype), (core * scales[..., None]).astype(dtype):
                u, s, vh = on(linalg.svd, a)
                # A spread of up to a few hundred, or a few million in double precision, is not treated apart.
                assert_allclose(np.log(s, dtype=float).sum(1), wanted, rtol=1e-14, atol=100 * n * eps(dtype))
                assert_allclose(u * s[:, None] @ vh, a, rtol=0, atol=3 * (n + 2) * eps(dtype))


@pytest.mark.parametrize("dtype", [*REALS, np.complex64])
def test_large_graded_matrices_keep_their_small_values(rng, dtype):
    n = 130
    (core,), (scales,) = in_mixed_units(rng, 1, n, dtype)
    determinant, tolerance = np.linalg.slogdet(core)[1], n * np.sqrt(eps(dtype))
    for values, power in (
        (linalg.eigh((core * np.outer(scales, scales)).astype(dtype))[0], 2),
        (linalg.eigvalsh((core * np.outer(scales, scales)).astype(dtype)), 2),
        (linalg.svd((core * scales).astype(dtype))[1], 1),
        (linalg.svdvals(np.vstack([core, np.zeros((2 * n, n))]).astype(dtype) * scales.astype(dtype)), 1),
    ):
        wanted = determinant + power * np.log(scales).sum()
        assert_allclose(np.log(values, dtype=float).sum(), wanted, rtol=0, atol=tolerance)


@pytest.mark.parametrize("dtype", REALS)
def test_a_penalty_on_the_diagonal_leaves_the_other_values(on, dtype):
    for n in on.orders(100)[1:]:
        # It pins the first or the last node, which leaves a chain of one fewer.
        chain = 2 * np.eye(n) - np.eye(n, k=1) - np.eye(n, k=-1)
        a = np.stack([chain + np.diag(1e25 * (np.arange(n) == end)) for end in (0, n - 1)]).astype(dtype)
        wanted = np.tile(4 * np.sin(np.arange(1, n) * np.pi / (2 * n)) ** 2, (2, 1))
        values, vectors = on(linalg.eigh, a)
        assert_allclose(values[:, :-1], wanted, rtol=0, atol=12 * n * eps(dtype))
        assert_allclose(on(linalg.svd, a)[1][:, :0:-1], wanted, rtol=0, atol=12 * n * eps(dtype))
        moved = (chain @ vectors - vectors * values[:, None])[:, 1:-1, :-1]
        assert_allclose(moved, 0, atol=12 * n * eps(dtype))


# Rank

FITS = {
    "lstsq": lambda a, b: linalg.lstsq(a, b)[0],
    "pinv": lambda a, b: linalg.pinv(a) @ b.astype(np.float64),
    "MatrixSolveLs": lambda a, b: raw_ops.MatrixSolveLs(a, b[:, None], 0.0, fast=False)[:, 0],
}


@pytest.mark.parametrize("fit", FITS.values(), ids=FITS)
class TestLeastSquaresInSinglePrecision:
    def test_a_line_through_calendar_years(self, fit):
        years = np.arange(1991, 2021, dtype=np.float32)
        assert_allclose(fit(np.stack([years**0, years], 1), 2 * years - 3930), [-3930, 2], rtol=1e-3)

    def test_the_mean_of_nine_million_numbers(self, fit):
        assert_allclose(
            fit(np.ones((9_000_000, 1), np.float32), np.full(9_000_000, 0.1, np.float32)), 0.1, rtol=1e-6
        )

    @pytest.mark.parametrize(
        "shape", [(3, 3), (12, 4), (256, 5), (8000, 3), (9000, 3), (200, 60), (3, 7), (30, 300)]
    )
    def test_columns_in_mixed_units(self, fit, rng, shape):
        scales = rng.permutation(np.geomspace(1e-4, 1e4, shape[1]))
        a, b = (
            np.float32((np.eye(*shape) * 4 + rng.standard_normal(shape)) * scales),
            rng.random(shape[0], np.float32),
        )
        wanted = np.linalg.lstsq(a, b)[0] * scales
        assert_allclose(fit(a, b) * scales, wanted, rtol=0, atol=1e-4 * abs(wanted).max())

    @pytest.mark.parametrize("rows", [6, 200, 8000, 100_000])
    def test_a_dependent_column_among_mixed_units(self, fit, rng, rows):
        x, y, b = rng.standard_normal((3, rows)) + np.array([[2], [0], [1]])
        a = np.stack([x, 1e4 * y, np.ones(rows), 0.3 * x + 0.7], 1)
        wanted = np.linalg.lstsq(a, b)[0]
        assert_allclose(fit(np.float32(a), np.float32(b)), wanted, rtol=1e-3, atol=1e-8)


@pytest.mark.parametrize("dtype", REALS)
@pytest.mark.parametrize("shape", [(3, 3), (100, 20), (20, 100), (1000, 20), (100_000, 20), (200, 200)])
def test_a_constant_matrix_has_rank_one(dtype, shape):
    for value in dtype([1, 0.1, 7.3]):
        a, b = np.full(shape, value), np.ones(shape[0], dtype)
        assert np.linalg.norm(linalg.pinv(a) * a.size * value - 1) <= 300 * eps(dtype) * np.sqrt(a.size)
        assert_allclose(FITS["MatrixSolveLs"](a, b) * shape[1] * value, 1, rtol=1000 * eps(dtype))
        assert linalg.lstsq(a, b)[2] == 1


def test_the_normal_equations_refuse_squares_that_underflow():
    for n in 2, 130:
        a = 1e-21 * np.eye(n, dtype=np.float32)
        with pytest.raises(opsmith.errors.InvalidArgumentError, match="not positive definite"):
            raw_ops.MatrixSolveLs(a, a, 0.0)


# Singular matrices


def refused(on, function, a):
    return on(function, a, return_status=True)[1] != Status.OK


def test_small_singular_matrices_are_refused(on):
    for dtype in on.dtypes():
        for a in np.array([[1, 2], [3, 6]], dtype), np.arange(1, 10).reshape(3, 3).astype(dtype):
            assert refused(on, linalg.inv, a) and on(linalg.det, a) == 0
            assert on(linalg.slogdet, a) == [0, -np.inf]
        assert refused(on, linalg.cholesky, np.array([[9, 3], [3, 1]], dtype))
        with pytest.raises(opsmith.errors.InvalidArgumentError, match="singular"):
            on(raw_ops.TridiagonalSolve, np.array([[2, 0], [1, 6], [0, 3]], dtype), np.ones((2, 1), dtype))


def test_a_row_or_column_that_is_a_multiple_of_another_is_found(on, rng):
    for dtype in on.dtypes():
        found = []
        for n in on.orders(130):
            a = np.round(5 * noise(rng, (batch_of(on, n), n, n), dtype))
            a[:, n // 2] = a[:, 0] * rng.choice([3, 5, 6, 7, 0.1], (len(a), 1))
            a = np.concatenate([a, a.mT]).astype(dtype)
            found.append(refused(on, linalg.inv, a))
            # NumPy finds up to nine in ten.
            assert found[-1].mean() >= 0.75, (dtype, n)
            assert n == 3 or not on(linalg.det, a)[found[-1]].any()
        assert np.concatenate(found).mean() >= 0.97


def test_cholesky_refuses_a_repeated_variable(on, rng):
    for dtype in on.dtypes():
        found = []
        for n in on.orders(130):
            x = np.round(5 * noise(rng, (batch_of(on, n), n, 2 * n), dtype))
            x[:, -1] = 3 * x[:, 0]
            found.append(refused(on, linalg.cholesky, (x @ x.conj().mT).astype(dtype)))
        assert np.concatenate(found).mean() >= 0.97


def test_ill_conditioned_and_badly_scaled_matrices_are_solved(on, rng):
    for dtype in on.dtypes():
        nearly = np.array([[1, 1], [1, 1 + eps(dtype)]], dtype)
        assert not refused(on, linalg.inv, nearly) and not refused(on, linalg.cholesky, nearly)
        for n in on.orders(40, 130):
            nodes = np.linspace(0, 1, n)
            smooth = [scipy.linalg.hilbert(n), np.exp(-9 * np.subtract.outer(nodes, nodes) ** 2)]
            assert not refused(on, linalg.inv, np.array(smooth, dtype)).any(), (dtype, n)
            core, scales = in_mixed_units(rng, batch_of(on, n), n, dtype)
            assert not refused(on, linalg.inv, (core * scales[:, None]).astype(dtype)).any()
            a = (core * scales[:, None] * scales[..., None]).astype(dtype)
            assert not refused(on, linalg.inv, a).any() and not refused(on, linalg.cholesky, a).any()


@pytest.mark.parametrize("n", [2, 4, 8])
def test_under_one_random_matrix_in_a_million_is_refused(rng, n):
    batches = (rng.random((500_000, n, n), np.float32) for _ in range(10))
    assert sum(np.count_nonzero(linalg.det(a) == 0) for a in batches) < 5
