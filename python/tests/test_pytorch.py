"""Every function under PyTorch's autograd, transforms, compiler and autocast."""

import io

import numpy as np
import opsmith
import pytest
import torch
from differentiable import CASES, RANGES, RAW, assert_close, function_of, inputs_of
from opsmith import linalg, raw_ops
from opsmith.errors import InvalidArgumentError, InvalidArgumentLinAlgError, UnimplementedError
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.autograd import forward_ad, gradcheck, gradgradcheck
from torch.func import grad, hessian, jacfwd, jacrev, jvp, vmap
from torch.fx.experimental.proxy_tensor import make_fx

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
A = torch.tensor([[[2.0, 1], [1, 3]], [[4, 1], [2, 3]], [[1, 0], [0, 5]]], dtype=torch.float64)


def tensors_of(name, dtype=np.float64, seed=0):
    return tuple(torch.from_numpy(x).requires_grad_() for x in inputs_of(name, dtype, seed))


def values(tensors):
    return [x.detach().resolve_conj().numpy() for x in tensors]


@pytest.fixture
def compiled():
    torch.compiler.reset()
    return lambda function, backend="aot_eager", **options: torch.compile(
        function, fullgraph=True, backend=backend, **options
    )


def test_every_function_with_a_derivative_has_a_case():
    with_floats = {name for name, op in raw_ops._operators.items() if op.signature.has_gradient}
    faces = {*linalg.__all__, "arange", "linspace", "top_k"} - {"LinAlgError", "matrix_rank"}
    assert with_floats | faces == CASES.keys() | RANGES


@pytest.mark.parametrize("dtype", [np.float64, np.complex128])
@pytest.mark.parametrize("name", CASES)
def test_first_and_second_derivatives(name, dtype):
    function, inputs = function_of(name), tensors_of(name, dtype)
    assert_close(values(function(*inputs)), function(*values(inputs)))
    options = {"fast_mode": True, "check_batched_grad": True}
    # PyTorch's own `conj` fails the check of batched tangents.
    is_real = dtype is np.float64 and name.lower() != "eig"
    assert gradcheck(function, inputs, check_forward_ad=True, check_batched_forward_grad=is_real, **options)
    assert gradgradcheck(function, inputs, check_fwd_over_rev=True, **options)


@pytest.mark.parametrize("name", CASES)
def test_vmap_is_a_loop_and_meta_has_the_shapes(name):
    function, items = function_of(name), [tensors_of(name, seed=seed) for seed in range(2)]
    for mapped in range(len(items[0])):
        axes = tuple(-1 if at == mapped else None for at in range(len(items[0])))
        whole = [x if axis is None else torch.stack([x, y], -1) for x, y, axis in zip(*items, axes, strict=True)]
        second = [x if axis is None else y for x, y, axis in zip(*items, axes, strict=True)]
        wanted = map(torch.stack, zip(function(*items[0]), function(*second), strict=True))
        assert_close(values(vmap(function, axes)(*whole)), values(wanted))
    abstract = function(*(x.to("meta") for x in items[0]))
    assert [(x.shape, x.dtype, x.is_meta) for x in abstract] == [
        (x.shape, x.dtype, True) for x in function(*items[0])
    ]


def test_each_function_compiles_with_its_gradient(compiled):
    """The compiler's front end meets three ways in, and `make_fx` is all that its back end does with the rest."""
    for name in CASES:
        function, inputs = function_of(name), tensors_of(name)

        def both(*inputs, function=function):
            outputs = function(*inputs)
            return *outputs, *torch.autograd.grad(sum(x.abs().sum() for x in outputs), inputs)

        assert_close(values(make_fx(both, tracing_mode="fake")(*inputs)(*inputs)), values(both(*inputs)))
    for name in "lu_solve", "cho_solve", "multi_dot", "lstsq", "eigh", "Lu", "LinSpace", "top_k":
        function, inputs = function_of(name), tensors_of(name)
        got, wanted = compiled(function)(*inputs), function(*inputs)
        gradients = [torch.autograd.grad(sum(x.sum() for x in each), inputs) for each in (got, wanted)]
        assert_close(values([*got, *gradients[0]]), values([*wanted, *gradients[1]]))


def test_inductor_compiles_once_for_any_batch(compiled):
    def loss(a):
        u, s, vh = linalg.svd(a)
        x = linalg.cho_solve(linalg.cho_factor(a @ a.mT), u @ vh)
        return (
            (x * s[..., None]).sum()
            + opsmith.argmax(s, -1).sum()
            + raw_ops.Lu(a, output_idx_type=np.int64).lu.sum()
        )

    fast = compiled(loss, "inductor", dynamic=True)
    for count in 3, 7:
        a = torch.randn(count, 2, 2, dtype=torch.float64, requires_grad=True)
        with torch.compiler.set_stance("fail_on_recompile" if count > 3 else "default"):
            got = fast(a)
        assert_close(*(values([x, *torch.autograd.grad(x, a)]) for x in (got, loss(a))), 1e-8)


TRANSFORMS = {
    "grad": grad,
    "jvp": lambda f: lambda a: jvp(f, (a,), (a.mT,))[1],
    "hessian": hessian,
    "forward twice": lambda f: jacfwd(jacfwd(f)),
    "reverse twice": lambda f: jacrev(jacrev(f)),
    "reverse over forward": lambda f: jacrev(jacfwd(f)),
    "third": lambda f: jacfwd(jacrev(jacfwd(f))),
    "each item's gradient": lambda f: vmap(grad(f)),
    "nested maps": lambda f: lambda a: vmap(vmap(grad(f)), 1)(torch.stack([a, 2 * a], 1)),
    "more axes than a tensor may have": lambda f: (
        lambda a: vmap(vmap(f))(a[:, None, None, None, None, None, None])
    ),
    "functionalize": torch.func.functionalize,
}


def solved_by(library):
    return lambda a: (library.solve(a, A[0] + a[..., :1, :]) ** 2).sum()


@pytest.mark.parametrize("name", TRANSFORMS)
def test_transforms_nest_as_for_pytorchs_own_op(name, compiled):
    wanted = TRANSFORMS[name](solved_by(torch.linalg))(A)
    ours = TRANSFORMS[name](solved_by(linalg))
    torch.testing.assert_close(ours(A), wanted)
    if name in ("grad", "jvp", "hessian", "each item's gradient"):
        torch.testing.assert_close(compiled(ours)(A), wanted)


@pytest.mark.parametrize("backend", ["eager", "aot_eager"])
def test_dual_tensors_keep_their_tangents_in_a_compiled_function(backend, compiled):
    def tangent(a, library):
        with forward_ad.dual_level():
            dual = forward_ad.make_dual(a, a.mT)
            return forward_ad.unpack_dual(library.inv(dual) + dual).tangent

    torch.testing.assert_close(compiled(lambda a: tangent(a, linalg), backend)(A), tangent(A, torch.linalg))


class Inverting(torch.nn.Module):
    def forward(self, a):
        return linalg.inv(a) * linalg.svdvals(a)[..., None]


@pytest.mark.parametrize("is_strict", [False, True])
def test_an_exported_program_has_our_ops_and_their_derivatives(is_strict):
    batch = {"a": {0: torch.export.Dim("batch")}}
    program, saved = torch.export.export(Inverting(), (A,), dynamic_shapes=batch, strict=is_strict), io.BytesIO()
    assert "opsmith.MatrixInverse" in str(program.graph)
    torch.export.save(program, saved)
    loaded, more = torch.export.load(saved).module(), A.repeat(2, 1, 1)
    torch.testing.assert_close(jvp(loaded, (more,), (more.mT,)), jvp(Inverting(), (more,), (more.mT,)))


def test_another_process_loads_an_exported_program(tmp_path, fresh_python):
    torch.export.save(torch.export.export(Inverting(), (A,)), tmp_path / "model.pt2")
    script = f"""
        import opsmith.torch, torch
        model = torch.export.load({str(tmp_path / "model.pt2")!r}).module()
        print(model(torch.eye(2, dtype=torch.float64).repeat(3, 1, 1)).sum().item())
    """
    assert fresh_python(script) == "6.0"


def test_opcheck_passes_for_every_op_and_its_derivatives():
    class Recorder(torch.utils._python_dispatch.TorchDispatchMode):
        def __torch_dispatch__(self, op, types, arguments, options):
            if op.namespace == "opsmith":
                calls[op] = arguments
            return op(*arguments, **options)

    calls = {}
    for name in RAW:
        inputs = tensors_of(name)
        with Recorder():
            outputs = function_of(name)(*inputs)
            if name in ("MatrixSolve", "Svd", "TopKV2", "LinSpace"):
                torch.autograd.grad(outputs[0].sum(), inputs)
    with Recorder():
        opsmith.argmax(A, 1), opsmith.in_top_k(A, A[..., 0].long(), 1), linalg.lu_solve(linalg.lu_factor(A), A)
    assert len(calls) > len(RAW) + 8
    for op, arguments in calls.items():
        leaves = [x.detach().requires_grad_(x.is_floating_point()) if torch.is_tensor(x) else x for x in arguments]
        # The last check compiles, so a sample takes it.
        checks = ["test_schema", "test_autograd_registration", "test_faketensor"]
        checks += ["test_aot_dispatch_dynamic"] * (op._opname in ("Lu", "MatrixSolvePullBack", "TopKV2", "ArgMax"))
        torch.library.opcheck(op, tuple(leaves), test_utils=checks)


def test_a_failure_raises_however_the_call_is_made(compiled):
    a = torch.stack([A[0], 0 * A[0], A[0] * torch.nan])
    for call in linalg.inv, vmap(linalg.inv), compiled(lambda a: linalg.inv(a)), jacrev(linalg.inv):
        with pytest.raises(InvalidArgumentLinAlgError, match="inv: `a` at batch index 1 is singular"):
            call(a.clone().requires_grad_())
        assert call(a[::2].clone().requires_grad_())[1].isnan().any()
    with pytest.raises(InvalidArgumentError, match=r"solve: `b` must have shape"):
        vmap(linalg.solve)(A, A[:, :1])
    with pytest.raises(InvalidArgumentError, match=r"solve: .* broadcast"):
        linalg.solve(A.to("meta"), A[:2].to("meta"))
    with pytest.raises(InvalidArgumentError, match="`b` must be finite"):
        linalg.solve_triangular(A.clone().requires_grad_(), a)


def test_a_masked_failure_leaves_a_shared_gradient_clean():
    shared = torch.ones(2, 1, dtype=torch.float64, requires_grad=True)
    x, status = linalg.solve(torch.stack([A[0], 0 * A[0]]), shared, return_status=True)
    x[status == 0].sum().backward()
    assert status.tolist() == [0, 1] and shared.grad.flatten().tolist() == pytest.approx([0.4, 0.2])


def test_gradients_are_right_where_singular_values_repeat():
    identity, weights = torch.eye(3, dtype=torch.float64), torch.arange(9.0).double().reshape(3, 3)
    torch.testing.assert_close(
        grad(lambda a: (linalg.nearest_rotation(a) * weights).sum())(identity), (weights - weights.T) / 2
    )
    torch.testing.assert_close(grad(lambda a: linalg.norm(a, "nuc"))(identity), identity)
    torch.testing.assert_close(
        grad(lambda a: linalg.lstsq(a, weights)[0].sum())(identity), -weights.sum(1).expand(3, 3)
    )


def test_results_are_real_if_their_values_say_so():
    a = A.clone().requires_grad_()
    for function in linalg.eigvals, linalg.logm, linalg.sqrtm:
        assert function(a).dtype == vmap(function)(a).dtype == torch.float64
        assert function(a.to("meta")).dtype == torch.complex128
    assert linalg.sqrtm(-a).dtype == linalg.logm(-a).dtype == torch.complex128


def test_index_ops_under_vmap():
    x, targets = torch.randn(4, 5, 6), torch.randint(6, (4, 5))
    for axis in None, 0, -1:
        assert torch.equal(
            vmap(lambda x, at=axis: opsmith.argmin(x, at), 1)(x), vmap(lambda x, at=axis: x.argmin(at), 1)(x)
        )
    hits = opsmith.in_top_k(x, targets, 2)
    assert torch.equal(vmap(lambda *both: opsmith.in_top_k(*both, 2))(x, targets), hits)
    # This one takes only matrices, so it is called for each item.
    assert torch.equal(vmap(lambda *both: raw_ops.InTopKV2(*both, 2))(x, targets), hits)
    assert vmap(raw_ops.DataFormatVecPermute)(torch.arange(12).reshape(3, 4))[2].tolist() == [8, 11, 9, 10]


def test_a_range_needs_its_values():
    start, step = torch.tensor(1.0, requires_grad=True), torch.tensor(0.5, requires_grad=True)
    assert torch.autograd.grad(opsmith.arange(start, 3, step).sum(), (start, step)) == (4, 6)
    with FakeTensorMode() as mode, pytest.raises(UnimplementedError, match="arange: its length cannot be known"):
        opsmith.arange(mode.from_tensor(start), 3)


def test_autocast_gives_pytorchs_dtypes():
    single = A.float().requires_grad_()
    with torch.autocast("cpu"):
        for a in single, single.bfloat16(), single.bfloat16().detach(), A:
            assert linalg.inv(a).dtype == raw_ops.MatrixInverse(a).dtype == torch.linalg.inv(a).dtype
            assert opsmith.matmul(a, a).dtype == (a @ a).dtype
            assert opsmith.top_k(a, 1).values.dtype == a.dtype
        loss = linalg.slogdet(opsmith.matmul(single, single)).logabsdet.sum()
    torch.testing.assert_close(torch.autograd.grad(loss, single)[0], 2 * single.inverse().mT, atol=0.05, rtol=0)


def test_a_result_may_be_changed_in_place_but_an_input_may_not():
    a = A.clone().requires_grad_()
    copy = a.clone()
    inverse = linalg.inv(copy).mul_(2)
    torch.testing.assert_close(
        *(torch.autograd.grad(x.sum(), a, retain_graph=True) for x in (inverse, 2 * a.inverse()))
    )
    copy.zero_()
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        inverse.sum().backward()


def test_what_cannot_be_followed_raises():
    a = A.clone().requires_grad_()
    with pytest.raises(TypeError, match="matmul: `out` must be None"):
        opsmith.matmul(a, a, out=A.clone())
    with pytest.raises(InvalidArgumentError, match="pinv: `rcond` has a gradient"):
        linalg.pinv(A, a[0, 0, 0])
    with pytest.raises(InvalidArgumentError, match=r"det: `a` .*to_dense"):
        linalg.det(a.to_sparse())
    with pytest.raises(UnimplementedError, match="only a first derivative"):
        hessian(lambda a: linalg.powm(a, 0.5).sum())(torch.eye(9, dtype=torch.float64))


def test_importing_opsmith_imports_no_framework(fresh_python):
    script = """
        import sys, opsmith
        opsmith.linalg.cond([[1.0]]), opsmith.raw_ops.Qr([[1.0]])
        print("torch" in sys.modules, "jax" in sys.modules)
        import torch
        a = torch.eye(2, requires_grad=True)
        print(torch.compile(lambda a: opsmith.linalg.det(a), fullgraph=True, backend="aot_eager")(a).item())
    """
    assert fresh_python(script).split() == ["False", "False", "1.0"]
