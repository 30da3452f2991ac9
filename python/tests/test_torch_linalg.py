"""`opsmith.torch.linalg` and `accelerate`, against `torch.linalg` itself."""

import contextlib
import re
import threading

import opsmith
import pytest
import torch
from opsmith.torch import accelerate
from opsmith.torch import linalg as ours
from torch import linalg as theirs
from torch.func import vmap
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.checkpoint import checkpoint

pytestmark = pytest.mark.filterwarnings(
    "ignore::DeprecationWarning", "ignore::FutureWarning", "ignore::UserWarning"
)


def drawn(*shape, dtype=torch.float64, seed=0):
    x = 0.3 * torch.randn(shape, dtype=dtype, generator=torch.Generator().manual_seed(seed))
    return x + torch.eye(*shape[-2:]) * torch.arange(2, 2 + shape[-1]) if len(shape) > 1 else x


def positive(a):
    return a @ a.mH


def pivoted(a):
    return a[..., [2, 0, 1], :]


# Each takes a module, a batch of square matrices and right-hand sides.
CALLS = [
    "m.cholesky(positive(a))",
    "m.cholesky(input=positive(a), upper=True)",
    "m.cholesky_ex(positive(a), upper=True, check_errors=True)",
    "m.cond(a)",
    "m.cond(b, -2)",
    "m.det(A=a)",
    "m.eig(a)",
    "m.eigh(positive(a))",
    "m.eigh(a, UPLO='U')",
    "m.eigvals(a)",
    "m.eigvalsh(a, 'u')",
    "m.inv(a)",
    "m.inv_ex(a, check_errors=True)",
    "m.lstsq(b, a)",
    "m.lstsq(b.mT, a[..., 0, :2], 1e-9)",
    "m.lu(pivoted(a))",
    "m.lu_factor(pivoted(a))",
    "m.lu_factor_ex(pivoted(a), check_errors=True)",
    "m.lu_solve(*theirs.lu_factor(pivoted(a)), b[0])",
    "m.lu_solve(*theirs.lu_factor(pivoted(a[0])), b, adjoint=True)",
    "m.lu_solve(*theirs.lu_factor(pivoted(a)), b.mT, left=False)",
    "m.lu_solve(*theirs.lu_factor(pivoted(a)), b.mT, left=False, adjoint=True)",
    "m.matmul(a, b)",
    "m.matrix_exp(a / 4)",
    "m.matrix_norm(b, 'nuc', keepdim=True)",
    "m.matrix_norm(b[:, None], -2, (3, 2))",
    "m.matrix_power(a, -3)",
    "m.matrix_power(a, 6)",
    "m.matrix_rank(b @ b.mH, rtol=1e-4)",
    "m.matrix_rank(a, atol=2.5)",
    "m.matrix_sqrth(positive(a))",
    "m.norm(b, 2, dim=(-2, -1))",
    "m.pinv(b)",
    "m.pinv(b @ b.mH, rtol=1e-4)",
    "m.polar(b)",
    "m.qr(b)",
    "m.qr(b.mT, mode='complete')",
    "m.qr(b.detach(), 'r')",
    "m.slogdet(a)",
    "m.solve(a, b)",
    "m.solve(a, b[0, :, 0])",
    "m.solve(a, b[..., 0])",
    "m.solve(a, b[0].mT, left=False)",
    "m.solve_ex(a[:1], b)",
    "m.solve_ex(a, b[None].expand(2, -1, -1, -1))",
    "m.solve_triangular(a, b, upper=True, unitriangular=True)",
    "m.solve_triangular(a, b.mT, upper=False, left=False)",
    "m.svd(a)",
    "m.svd(b, False)",
    "m.svdvals(b.mT)",
]
OLD_SPELLINGS = [
    "a.det()",
    "a.inverse()",
    "a.logdet()",
    "a.slogdet()",
    "b.cholesky_solve(a.tril())",
    "b.svd()",
    "torch.cholesky_inverse(a.triu(), True)",
    "torch.cholesky_solve(b, a.triu(), upper=True)",
    "torch.det(input=a)",
    "torch.inverse(a)",
    "torch.logdet(-a.detach())",
    "torch.lu_solve(b, *theirs.lu_factor(a))",
    "torch.matrix_exp(a / 4)",
    "torch.matrix_power(a, -2)",
    "torch.pinverse(b)",
    "torch.slogdet(a)",
    "torch.svd(b.detach(), compute_uv=False)",
]


def evaluated(call, m, a, b):
    return eval(call, globals(), {"m": m, "a": a, "b": b})


def comparable(call, result):
    """Without the order of eigenvalues, or the phases of vectors."""
    parts = list(result) if isinstance(result, tuple) else [result]
    if re.search(r"eig(vals)?\(", call):
        order = parts[0].real.argsort()
        parts = [x.take_along_dim(order if x.ndim == order.ndim else order[..., None, :], -1) for x in parts]
    return [x.abs() for x in parts] if re.search(r"(eigh?|qr|svd)\(", call) else parts


class Kernels(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.namespaces = set()

    def __torch_dispatch__(self, op, types, arguments, options=None):
        self.namespaces.add(op.namespace)
        return op(*arguments, **options or {})


def assert_same_results_and_gradients(call, got, wanted, inputs):
    assert type(got) is type(wanted)
    parts = comparable(call, got), comparable(call, wanted)
    tolerance = 1e-9 if inputs[0].dtype.to_real() is torch.float64 else 3e-3
    torch.testing.assert_close(*parts, rtol=tolerance, atol=tolerance, equal_nan=True)
    if any(x.requires_grad for x in parts[1]):
        losses = [sum((x.real * x.real.detach().cos()).sum() for x in each if x.requires_grad) for each in parts]
        gradients = [torch.autograd.grad(loss, inputs, materialize_grads=True) for loss in losses]
        torch.testing.assert_close(*gradients, rtol=10 * tolerance, atol=10 * tolerance)


def inputs_for(batch, dtype):
    return drawn(batch, 3, 3, dtype=dtype).requires_grad_(), drawn(
        batch, 3, 2, dtype=dtype, seed=1
    ).requires_grad_()


def test_it_has_every_name_and_each_kernel_has_a_case():
    public = {name for name in dir(theirs) if not name.startswith("_") and callable(getattr(theirs, name))}
    assert set(ours.__all__) == public and ours.LinAlgError is theirs.LinAlgError
    replaced = {name for name in public if getattr(ours, name) is not getattr(theirs, name)}
    assert replaced == {re.match(r"m\.(\w+)", call)[1] for call in CALLS}


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.complex128])
@pytest.mark.parametrize("call", CALLS)
def test_results_and_gradients_are_pytorchs(call, dtype):
    # With three matrices of order 3, a batch of vectors has the shape of one matrix.
    inputs = inputs_for(3, dtype)
    assert_same_results_and_gradients(call, *(evaluated(call, m, *inputs) for m in (ours, theirs)), inputs)
    with Kernels() as seen:
        traced = evaluated(call, ours, *inputs)
    assert "opsmith" in seen.namespaces
    assert_same_results_and_gradients(call, traced, evaluated(call, theirs, *inputs), inputs)


@pytest.mark.parametrize("call", CALLS)
def test_so_they_are_under_vmap_and_autocast(call):
    a, b = (torch.stack([x, 2 * x]).detach() for x in inputs_for(3, torch.float64))
    got = vmap(lambda a, b: tuple(comparable(call, evaluated(call, ours, a, b))))(a, b)
    torch.testing.assert_close([x[1] for x in got], comparable(call, evaluated(call, theirs, a[1], b[1])))
    for dtype in torch.float32, torch.bfloat16:
        with torch.autocast("cpu"):
            got, wanted = (outcome(call, m, a[0].to(dtype), b[0].to(dtype)) for m in (ours, theirs))
        assert got == wanted if isinstance(wanted, str) else [x.dtype for x in got] == [x.dtype for x in wanted]


def outcome(call, m, a, b):
    try:
        return comparable(call, evaluated(call, m, a, b))
    except Exception as error:
        return f"{type(error)}: {error}"


def assert_same_outcome(call, a, b):
    got, wanted = (outcome(call, m, a, b) for m in (ours, theirs))
    if isinstance(wanted, str) or isinstance(got, str):
        assert got == wanted, call
    else:
        torch.testing.assert_close(got, wanted, equal_nan=True, rtol=1e-4, atol=1e-4, msg=f"{call}: {{}}".format)


def with_item(x, value):
    x = x.clone()
    x[1] = value
    return x


ODD = {
    "integers": lambda a, b: (a.long(), b.long()),
    "halves": lambda a, b: (a.half(), b.half()),
    "mixed": lambda a, b: (a, b.float()),
    "empty": lambda a, b: (a[:0], b[:0]),
    "one matrix": lambda a, b: (a[0], b[0]),
    "not square": lambda a, b: (a[..., :2], b),
    "vectors": lambda a, b: (a[0, 0], b[0, 0]),
    "unequal batches": lambda a, b: (a[:2], b),
    "zero": lambda a, b: (with_item(a, 0), b),
    "one zero matrix": lambda a, b: (0 * a[0], b[0]),
    "lazily conjugate": lambda a, b: ((a + 0.1j).conj(), (b + 0.1j).conj()),
    "many axes": lambda a, b: (a[(None,) * 6], b[(None,) * 6]),
}


@pytest.mark.parametrize("kind", ODD)
def test_odd_inputs_and_failures_end_as_in_pytorch(kind):
    a, b = ODD[kind](drawn(3, 3, 3), drawn(3, 3, 2, seed=1))
    for call in CALLS:
        assert_same_outcome(call, a, b)


def test_nan_and_bad_options_end_as_in_pytorch():
    a, b = with_item(drawn(3, 3, 3), torch.nan), drawn(3, 3, 2)
    calls = ["inv_ex(a)", "solve(a, b)", "cholesky_ex(a)[1]", "cholesky(a)", "svd(a)", "eigh(a)", "det(a)"]
    calls += ["qr(b, 'raw')", "eigh(a, 'X')", "inv(a, 1)", "inv()", "inv([[1.0]])", "svd(b, full_matrices=1)"]
    calls += ["inv(a, out=torch.empty(0).double())", "solve(a, b[..., 0], left=False)", "svd(b, driver='gesvd')"]
    for call in (f"m.{call}" for call in calls):
        assert_same_outcome(call, a, b)


def test_a_matrix_that_only_opsmith_calls_singular_gets_pytorchs_answer_and_gradient():
    vectors = drawn(200, 3, 2, dtype=torch.float32)
    a = torch.cat([vectors @ vectors.mT, drawn(5, 3, 3, dtype=torch.float32)]).requires_grad_()
    (got, info), (wanted, their_info) = ours.inv_ex(a), theirs.inv_ex(a)
    failed = opsmith.linalg.inv(a, return_status=True)[1] != 0
    rescued = failed & (their_info == 0)
    assert rescued.sum() > 20 and torch.equal(info[failed], their_info[failed])
    assert torch.equal(got[rescued], wanted[rescued])
    gradients = (torch.autograd.grad(x[rescued].sum(), a)[0][rescued] for x in (got, wanted))
    torch.testing.assert_close(*gradients, rtol=1e-3, atol=0)


def test_a_compiled_call_reports_failures():
    def both(a):
        return ours.cholesky_ex(a).info, vmap(ours.inv_ex)(a).info, ours.svd(a).S

    torch.compiler.reset()
    a = torch.stack([torch.eye(3), torch.tensor([1.0, 0, 1]).diag()])
    first, second, _ = torch.compile(both, fullgraph=True, backend="aot_eager")(a)
    assert first.tolist() == second.tolist() == [0, 2]
    with pytest.raises(theirs.LinAlgError, match=r"Batch element 1.* leading minor of order 2"):
        torch.compile(lambda a: ours.cholesky(a), fullgraph=True, backend="aot_eager")(a)


@pytest.mark.parametrize("call", CALLS + OLD_SPELLINGS)
def test_accelerate_routes_a_batch(call):
    inputs = inputs_for(1500, torch.float64)
    with accelerate(), Kernels() as seen:
        got = evaluated(call, theirs, *inputs)
    assert "opsmith" in seen.namespaces
    assert_same_results_and_gradients(call, got, evaluated(call, theirs, *inputs), inputs)


def is_routed(call, scope=accelerate):
    with scope(), Kernels() as seen:
        call()
    return "opsmith" in seen.namespaces


def test_accelerate_leaves_the_rest_alone():
    batch, found = drawn(1000, 3, 3), []
    assert not is_routed(batch[0].inverse) and not is_routed(drawn(4, 200, 200).inverse)
    assert not is_routed(batch.inverse, contextlib.nullcontext)
    with accelerate():
        other = threading.Thread(target=lambda: found.append(is_routed(batch.inverse, contextlib.nullcontext)))
        other.start()
        other.join()
    assert found == [False]


def test_accelerate_compiles_and_decorates():
    a, graphs = drawn(1000, 3, 3).requires_grad_(), []

    def backend(graph, inputs):
        graphs.append(graph.code)
        return graph

    def loss(a):
        return theirs.svd(a).S.sum() + a.inverse().sum()

    torch.compiler.reset()
    with accelerate():
        torch.testing.assert_close(torch.compile(loss, fullgraph=True, backend=backend)(a), loss(a))
    assert "opsmith" in graphs[0] and "linalg_svd" not in graphs[0]
    again = checkpoint(accelerate()(loss), a, use_reentrant=False)
    torch.testing.assert_close(*(torch.autograd.grad(x, a) for x in (again, loss(a))))
