"""PyTorch tensors whose memory is missing, too small or not their values, and writes that autograd must see."""

import numpy as np
import opsmith
import pytest
import torch
from opsmith import linalg, raw_ops
from opsmith.errors import InvalidArgumentError
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.distributed._functional_collectives import AsyncCollectiveTensor
from torch.testing._internal.two_tensor import TwoTensor

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
A = torch.tensor([[2.0, 1], [1, 3]])

ENTRIES = {
    "det: `a`": linalg.det,
    "solve: `b`": lambda x: linalg.solve(A, x),
    "pinv: `rcond`": lambda x: linalg.pinv(A, x),
    "matmul: `x2`": lambda x: opsmith.matmul(A, x),
    "argmax: `a`": lambda x: opsmith.argmax(x, 0),
    "argmin: `out`": lambda x: opsmith.argmin(torch.zeros(2, 2, 2), 0, out=x),
    "top_k: `k`": lambda x: opsmith.top_k(A, x),
    "arange: `stop`": opsmith.arange,
    "linspace: `start`": lambda x: opsmith.linspace(x, 1),
    "to_device: `x`": lambda x: opsmith.to_device(x, "cpu"),
    "MatrixInverse: `input`": raw_ops.MatrixInverse,
}
# The others take a tensor that stands for one.
READ_AT_ONCE = ["pinv: `rcond`", "argmin: `out`", "top_k: `k`", "to_device: `x`"]


def resized(view, size):
    view.untyped_storage().resize_(size)
    return view


def fake():
    with FakeTensorMode():
        return torch.eye(2)


UNREADABLE = {
    "freed": (lambda: resized(A.clone(), 0), "needs 16 bytes, but its storage was resized to 0"),
    "freed_view": (lambda: resized(torch.ones(3, 2)[1:], 0), "needs 24 bytes"),
    "short": (lambda: resized(A.clone(), 15), "needs 16 bytes"),
    "short_strided": (lambda: resized(torch.ones(2, 4)[:, 1::2], 28), "needs 32 bytes"),
    "freed_conjugate": (lambda: resized((A + 1j).conj(), 0), "resized"),
    "freed_bfloat16": (lambda: resized(A.bfloat16(), 0), "resized"),
    "wrapper": (lambda: TwoTensor(A, A.clone()), "is a TwoTensor"),
    "fake": (fake, "is a FakeTensor"),
    "meta": (lambda: A.to("meta"), "on the device meta"),
    "functional": (lambda: torch._to_functional_tensor(A), "no memory of its own"),
    "nested": (lambda: torch.nested.nested_tensor([A[0], A[1]]), "nested"),
    "jagged": (lambda: torch.nested.nested_tensor([A[0], A[1]], layout=torch.jagged), "nested"),
    "sparse": (A.to_sparse_csr, "to_dense"),
    "quantized": (lambda: torch.quantize_per_tensor(A, 0.1, 0, torch.qint8), "dequantize"),
    "uninitialised": (torch.nn.parameter.UninitializedBuffer, "uninitialized"),
}


@pytest.mark.parametrize("kind", UNREADABLE)
def test_every_entry_names_a_tensor_that_cannot_be_read(kind):
    make, cause = UNREADABLE[kind]
    for subject, call in ENTRIES.items():
        if kind in ("fake", "meta") and subject not in READ_AT_ONCE:
            continue
        with pytest.raises(InvalidArgumentError, match=f"^{subject} .*{cause}"):
            call(make())
    if kind.startswith(("freed", "short", "wrapper")):
        with pytest.raises(InvalidArgumentError, match=f"^det: `.*{cause}"), torch.autocast("cpu"):
            linalg.det(make())


def test_an_attribute_is_not_read_from_freed_memory():
    with pytest.raises(InvalidArgumentError, match=r"MatrixInverse: `adjoint` .*resized"):
        raw_ops.MatrixInverse(A, adjoint=resized(torch.tensor(True), 0))


def test_a_view_that_still_fits_its_storage_is_read():
    assert linalg.det(resized(torch.stack([A, A])[0], 16)) == 5
    assert linalg.det(resized(torch.ones(0, 2, 2), 0)).shape == (0,)
    assert linalg.det(A.expand(3, 2, 2)).tolist() == [5] * 3


def test_tensors_that_only_stand_for_plain_ones_are_read():
    class Tagged(torch.Tensor):
        pass

    for x in A.as_subclass(Tagged), AsyncCollectiveTensor(A), torch._neg_view(-A), torch._lazy_clone(A):
        assert linalg.det(x) == 5
        assert raw_ops.ArgMax(x, 0).tolist() == [0, 1]
    assert opsmith.matmul(torch._efficientzerotensor((2, 2)), A).tolist() == [[0, 0], [0, 0]]


def test_a_dtensor_is_read_only_if_it_is_replicated(fresh_python):
    script = """
        import opsmith, torch
        import torch.distributed as dist
        from torch.distributed.tensor import DeviceMesh, DTensor, Replicate, Shard
        from torch.testing._internal.distributed.fake_pg import FakeStore

        dist.init_process_group("fake", store=FakeStore(), rank=0, world_size=2)
        mesh, local = DeviceMesh("cpu", [0, 1]), 2 * torch.eye(3)[None]
        print(opsmith.linalg.det(DTensor.from_local(local, mesh, [Replicate()])).tolist())
        try:
            opsmith.linalg.det(DTensor.from_local(local, mesh, [Shard(0)]))
        except opsmith.errors.InvalidArgumentError as error:
            print("full_tensor" in str(error))
    """
    assert fresh_python(script).split() == ["[8.0]", "True"]


@pytest.mark.parametrize("transform", [torch.vmap, torch.func.functionalize])
def test_a_tensor_inside_a_transform_is_not_read(transform):
    with pytest.raises(InvalidArgumentError, match=r"to_device: `x` .*inside a transform"):
        transform(lambda x: opsmith.to_device(x, "cpu"))(A[None])


def test_positions_and_constants_inside_grad():
    constant = (A + 1j).conj()

    def loss(x):
        return x[opsmith.argmax(x)] * linalg.det(constant).real

    assert torch.func.grad(loss)(torch.tensor([1.0, 3, 2])).tolist() == pytest.approx([0, 5, 0])


def test_a_real_tensor_is_read_under_a_fake_mode():
    halves = torch.nn.Parameter(A.bfloat16())
    with FakeTensorMode(allow_non_fake_inputs=True), torch.no_grad():
        values = opsmith.to_device(halves, "cpu")
    assert values.astype(np.float32).tolist() == A.tolist()


def test_a_compiled_function_may_call_opsmith():
    compiled = torch.compile(lambda x: linalg.det(2 * x) + raw_ops.ArgMax(x, 0), backend="eager")
    assert compiled(A).tolist() == [20, 21]
    assert compiled(2 * A).tolist() == [80, 81]


@pytest.mark.parametrize("function", [opsmith.argmax, opsmith.argmin])
def test_autograd_sees_a_write_to_out(function):
    x, chosen = A.clone().requires_grad_(), torch.zeros(2, 1, dtype=torch.int64)
    loss = x.gather(1, chosen).sum()
    function(x, 1, out=chosen[:, 0])
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_out_is_written_in_place_or_refused():
    original = torch.zeros(2, dtype=torch.int64)
    assert opsmith.argmax(A, 1, out=torch._lazy_clone(original)).tolist() == [0, 1]
    assert original.tolist() == [0, 0]
    with torch.inference_mode():
        assert opsmith.argmax(A, 1, out=torch.zeros_like(original)).tolist() == [0, 1]
    zeros = torch._efficientzerotensor((2,), dtype=torch.int64)
    for out in torch._neg_view(original), zeros, AsyncCollectiveTensor(original):
        with pytest.raises(TypeError, match="argmax: `out` must be a tensor whose own memory"):
            opsmith.argmax(A, 1, out=out)
