"""Every function under JAX's transforms, as a foreign call of XLA."""

import threading

import jax
import jax.numpy as jnp
import numpy as np
import opsmith
import pytest
from differentiable import CASES, assert_close, function_of, inputs_of
from jax.test_util import check_grads
from opsmith import Status, linalg, raw_ops
from opsmith.errors import InvalidArgumentError, InvalidArgumentLinAlgError, UnimplementedError

pytestmark = pytest.mark.filterwarnings("error")
A = np.array([[[2.0, 1], [1, 3]], [[4, 1], [2, 3]], [[1, 0], [0, 5]]], np.float32)
# JAX compiles each step that it runs by itself, so the rule for complex cotangents gets a sample.
COMPLEX = ["cholesky", "eigvals", "MatrixSolve", "Polar", "slogdet", "svdvals"]


@pytest.fixture
def doubles():
    with jax.enable_x64(True):
        yield


def flattened(function):
    return lambda *arrays: jnp.concatenate([x.ravel() for x in function(*arrays)])


@pytest.mark.parametrize("name", CASES)
def test_values_and_derivatives(name, doubles):
    function, inputs = function_of(name), inputs_of(name, np.complex128 if name in COMPLEX else np.float64)
    flat = jax.jit(flattened(function))
    assert_close([flat(*inputs)], [np.concatenate([np.ravel(x) for x in function(*inputs)])])
    check_grads(flat, inputs, order=1)


@pytest.mark.parametrize("dtype", [np.float64, np.complex128])
@pytest.mark.parametrize("name", ["MatrixSolve", "SelfAdjointEigV2", "LinSpace"])
def test_second_derivatives(name, dtype, doubles):
    check_grads(jax.jit(flattened(function_of(name))), inputs_of(name, dtype), order=2)


def test_every_function_maps_and_differentiates_without_doubles():
    """The rules do not know the op, so tracing shows what a function's own steps do."""
    for name in CASES:
        function, inputs = function_of(name), inputs_of(name, np.float32)
        gradient = jax.grad(lambda *arrays, f=function: sum(abs(x).sum() for x in f(*arrays)), range(len(inputs)))
        stacked = [np.stack([x, x]) for x in inputs]
        assert [x.shape for x in jax.eval_shape(jax.vmap(gradient), *stacked)] == [x.shape for x in stacked]


@pytest.mark.parametrize("name", ["lstsq", "lu_solve", "solve", "top_k", "LinSpace", "SelfAdjointEigV2"])
def test_vmap_is_a_loop(name, doubles):
    function, (first, second) = function_of(name), (inputs_of(name, seed=seed) for seed in range(2))
    axes, whole = [*[None] * (len(first) - 1), -1], [*first[:-1], np.stack([first[-1], second[-1]], -1)]
    wanted = map(np.stack, zip(function(*first), function(*first[:-1], second[-1]), strict=True))
    assert_close(jax.jit(jax.vmap(function, axes))(*whole), wanted)


def scanned(f):
    return lambda a: jax.lax.scan(lambda a, _: (a + f(a) / 100, None), a, length=3)[0].sum()


def transposed_twice(f):
    return lambda a: jax.linear_transpose(jax.vjp(f, a)[1], 1.0)((a,))[0]


TRANSFORMS = {
    "grad": jax.grad,
    "jacfwd": jax.jacfwd,
    "hessian": jax.hessian,
    "reverse twice": lambda f: jax.jacrev(jax.jacrev(f)),
    "each item's gradient": lambda f: jax.vmap(jax.grad(f)),
    "scan": lambda f: jax.grad(scanned(f)),
    "checkpoint": lambda f: jax.grad(jax.checkpoint(f)),
    "transposed twice": transposed_twice,
}


@pytest.mark.parametrize("name", TRANSFORMS)
def test_transforms_nest_as_for_jaxs_own_op(name):
    def loss(inverse):
        return TRANSFORMS[name](lambda a: ((inverse(a) @ A[1]) ** 2).sum())

    def by_hand(a):
        rows = [jnp.stack([a[..., 1, 1], -a[..., 0, 1]], -1), jnp.stack([-a[..., 1, 0], a[..., 0, 0]], -1)]
        return jnp.stack(rows, -2) / (a[..., 0, 0] * a[..., 1, 1] - a[..., 0, 1] * a[..., 1, 0])[..., None, None]

    np.testing.assert_allclose(jax.jit(loss(linalg.inv))(A), jax.jit(loss(by_hand))(A), rtol=2e-4, atol=1e-4)


def test_transforms_work_without_jit():
    gradient = jax.vmap(jax.grad(lambda a: linalg.slogdet(a).logabsdet))
    np.testing.assert_allclose(gradient(A), np.linalg.inv(A).mT, atol=1e-6)
    with jax.disable_jit():
        np.testing.assert_allclose(gradient(A), np.linalg.inv(A).mT, atol=1e-6)


def test_a_compiled_program_calls_no_python():
    text = jax.jit(jax.value_and_grad(lambda a: linalg.inv(a).sum())).lower(A).as_text()
    assert "opsmith.raw_ops.MatrixInverse.pull_back" in text and "callback" not in text


def test_a_failed_matrix_is_nan_in_a_trace_and_raises_outside():
    a = jnp.array([A[0], 0 * A[0]])
    assert np.isnan(jax.jit(linalg.inv)(a)).all((1, 2)).tolist() == [False, True]
    _, status = jax.jit(lambda a: linalg.cholesky(a, return_status=True))(a)
    assert status.tolist() == [Status.OK, Status.NOT_POSITIVE_DEFINITE]
    for call in linalg.inv, lambda a: linalg.matrix_power(a, -1):
        with pytest.raises(InvalidArgumentLinAlgError, match="at batch index 1 is singular"):
            call(a)

    def masked(shared):
        x, status = linalg.solve(a, shared, return_status=True)
        return jnp.where(status[:, None] == 0, x, 0).sum()

    np.testing.assert_allclose(jax.jit(jax.grad(masked))(jnp.ones(2)), [0.4, 0.2], rtol=1e-6)


def test_bad_calls_are_refused_while_they_are_traced():
    with pytest.raises(InvalidArgumentError, match=r"solve: .*broadcast"):
        jax.jit(linalg.solve)(A, A[:2])
    with pytest.raises(InvalidArgumentError, match=r"top_k: `k` .*static argument"):
        jax.jit(opsmith.top_k)(A, 1)
    with pytest.raises(UnimplementedError, match="arange: its length cannot be known"):
        jax.jit(opsmith.arange)(5.0)
    with pytest.raises(UnimplementedError, match="Range: its length cannot be known"):
        jax.jit(lambda limit: raw_ops.Range(0, limit, 1))(5.0)
    with pytest.raises(UnimplementedError, match="cannot be transposed in `rhs`"):
        jax.linear_transpose(lambda b: linalg.solve(A, b), A)(A)
    with pytest.raises(jax.errors.JaxRuntimeError, match="only a first derivative"):
        jax.hessian(lambda x: linalg.powm(x * np.eye(9, dtype=np.float32), 0.5).sum())(1.0).block_until_ready()


def test_doubles_are_used_where_they_are_promised_even_if_jax_has_none():
    hilbert = (1 / (1 + np.arange(5) + np.arange(5)[:, None])).astype(np.float32)
    np.testing.assert_array_equal(
        jax.jit(lambda a: linalg.inv(a, precision="double"))(hilbert), linalg.inv(hilbert, precision="double")
    )
    np.testing.assert_allclose(jax.jit(linalg.cond)(hilbert), np.linalg.cond(hilbert), rtol=1e-6)
    years = np.stack([np.arange(1990, 2020), np.ones(30)], 1).astype(np.float32)
    x, _, rank, _ = jax.jit(linalg.lstsq)(years, 2 * years[:, 0] + 1)
    assert rank == 2 and x[0] == pytest.approx(2, rel=1e-4)
    assert jax.jit(linalg.det)(np.array([[1, 2], [3, 4]])) == -2


def test_index_ops_and_empty_arrays():
    x = np.random.default_rng(0).normal(size=(4, 5, 6)).astype(jnp.bfloat16)
    np.testing.assert_array_equal(jax.jit(jax.vmap(lambda x: opsmith.argmax(x, 0)))(x), x.argmax(1))
    targets = x.argmax(-1).astype(np.int32)
    assert jax.jit(jax.vmap(lambda *both: raw_ops.InTopKV2(*both, 1)))(x, targets).all()
    assert jax.jit(lambda x: raw_ops.DataFormatDimMap(x, dst_format="CWHN"))(np.arange(4)).tolist() == [3, 2, 1, 0]
    assert jax.jit(jax.grad(lambda a: linalg.det(a).sum()))(A[:0]).shape == (0, 2, 2)
    assert jax.jit(linalg.det)(A[:, :0, :0]).tolist() == [1, 1, 1]


def test_arrays_give_arrays_of_jax():
    a = jnp.asarray(A)
    results = linalg.inv(a), *linalg.eigh(a), linalg.det(a[0]), opsmith.argmax(a), linalg.norm(a), raw_ops.Qr(a).q
    assert all(isinstance(result, jax.Array) for result in (*results, linalg.solve(A, a)))


def test_programs_on_several_threads_keep_to_the_limit(monkeypatch):
    monkeypatch.setattr("opsmith._threads._limit", opsmith.get_num_threads())
    many, inverse, results = np.tile(A, (30_000, 1, 1)), jax.jit(linalg.inv), []
    threads = [threading.Thread(target=lambda: results.append(np.array(inverse(many)))) for _ in range(4)]
    for count, thread in enumerate(threads, 1):
        opsmith.set_num_threads(count)
        thread.start()
    for thread in threads:
        thread.join()
    np.testing.assert_array_equal(results, [linalg.inv(many)] * 4)


def test_sharded_arrays_and_the_limit_on_threads(fresh_python):
    script = """
        import glob, jax, numpy as np, opsmith
        from jax.sharding import PartitionSpec
        from opsmith import linalg

        a, b = np.tile(2 * np.eye(2, dtype=np.float32), (100_000, 1, 1)), np.ones(2, np.float32)
        opsmith.set_num_threads(3)
        for kind in jax.sharding.AxisType.Auto, jax.sharding.AxisType.Explicit:
            with jax.set_mesh(jax.make_mesh((2,), ("x",), (kind,))):
                split, whole = PartitionSpec("x"), PartitionSpec()
                sharded = jax.device_put(a, split)
                each = jax.shard_map(linalg.solve, in_specs=(split, whole), out_specs=split)
                for solve in linalg.solve, each:
                    print(*jax.jit(jax.grad(lambda *both: solve(*both).sum(), (0, 1)))(sharded, b)[1])
        print(sum(open(path).read().startswith("opsmith") for path in glob.glob("/proc/self/task/*/comm")))
    """
    printed = fresh_python(script, XLA_FLAGS="--xla_force_host_platform_device_count=2")
    assert printed.split() == ["50000.0"] * 8 + ["3"]
