"""One primitive of JAX for all ops. Its derivative is an op's push-forward, whose transpose is the pull-back."""

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir
from numpy.typing import NDArray

from .._device import XLA_PLATFORMS
from .._dtypes import DType, name_of
from .._failures import Blame
from .._signature import Values
from .._traced import Framework, Traced
from ..errors import InvalidArgumentError, UnimplementedError
from . import mapping, xla
from .call import Call, spread
from .shapes import Abstract, infer


class Jax(Framework):
    def follows(self, tensor: Any, has_gradient: bool) -> bool:
        return isinstance(tensor, jax.core.Tracer)

    def traced(self, op: str, name: str, tensor: Any, autocast: str | None) -> Traced:
        if not isinstance(tensor.dtype, np.dtype) or name_of(tensor.dtype) is None:
            raise InvalidArgumentError(
                f"{op}: `{name}` cannot be read as an array: it has the dtype {tensor.dtype}"
            )
        return Traced(self, tensor)

    def apply(self, op: Any, inputs: Values, attrs: Values, with_status: bool, blame: str) -> list[Any]:
        outputs = _bind(Call(op, attrs, op.signature.is_fallible), inputs)
        # A compiled program cannot raise, so in a trace a failed item is NaN.
        is_traced = any(type(x) is Traced and self.follows(x.tensor, True) for x in inputs)
        if blame and op.signature.is_fallible and not (with_status or is_traced) and self.has_any(outputs[-1]):
            Blame.parse(blame).raise_unless_excused(np.asarray(inputs[0].tensor), np.asarray(outputs[-1]))
        return outputs[: len(op.signature.outputs) + with_status]

    def namesake(self, name: str) -> Callable[..., Any]:
        function: Callable[..., Any] = operator.attrgetter(name)(jnp)
        return function

    def constant(self, array: NDArray[Any], beside: Any) -> Any:
        return jnp.asarray(array)

    def dtype_of(self, tensor: Any) -> DType:
        dtype: DType = tensor.dtype
        return dtype

    def cast(self, tensor: Any, dtype: DType) -> Any:
        return tensor.astype(jax.dtypes.canonicalize_dtype(dtype))

    def detached(self, tensor: Any) -> Any:
        return jax.lax.stop_gradient(tensor)

    def has_any(self, tensor: Any) -> bool | None:
        return None if self.follows(tensor, True) else bool(tensor.any())


class _Form:
    """The primitive's parameter: a call, and the dtype in which each operand counts.

    An input that is no operand has its value there: a NumPy array, or `None` for a seed that is zero.
    """

    def __init__(self, call: Call, inputs: Values) -> None:
        self.call, self.inputs = call, inputs
        self.operands = [at for at, x in enumerate(inputs) if isinstance(x, np.dtype)]
        known = tuple((x.dtype, x.tobytes()) if type(x) is np.ndarray else str(x) for x in inputs)
        self._key = call.op, repr(call.attrs), known

    def __hash__(self) -> int:
        return hash(self._key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Form) and self._key == other._key

    def __repr__(self) -> str:
        return self.call.op.signature.name

    def filled(self, operands: Sequence[Any], make: Callable[[Any, DType], Any]) -> Values:
        """All the inputs, with what `make` gives for each operand and its dtype."""
        rest = iter(operands)
        return tuple(make(next(rest), x) if isinstance(x, np.dtype) else x for x in self.inputs)

    def described(self, operands: Sequence[Any]) -> Values:
        return self.filled(operands, lambda x, dtype: Abstract(dtype, tuple(x.shape)))


_JAX = Jax()
_PRIMITIVE = Primitive("opsmith")
_PRIMITIVE.multiple_results = True
_wrapped = functools.partial(Traced, _JAX)


def _bind(call: Call, inputs: Values) -> list[Any]:
    form = _Form(call, tuple(x.dtype if type(x) is Traced else x for x in inputs))
    operands = [x.tensor for x in inputs if type(x) is Traced]
    # Inside `shard_map`, the operands must all vary along the same axes of the mesh.
    varying = [jax.typeof(x).manual_axis_type.varying for x in operands]
    if everywhere := frozenset().union(*varying):
        pairs = zip(operands, varying, strict=True)
        operands = [jax.lax.pcast(x, tuple(everywhere - own), to="varying") for x, own in pairs]
    return list(_PRIMITIVE.bind(*operands, form=form))


@functools.partial(jax.jit, static_argnames="form")
def _eagerly(*operands: Any, form: _Form) -> Any:
    return _PRIMITIVE.bind(*operands, form=form)


def _implementation(*operands: Any, form: _Form) -> Any:
    with jax.disable_jit(False):
        return _eagerly(*operands, form=form)


def _abstractly(*operands: Any, form: _Form) -> list[Any]:
    like, results = operands[0], infer(form.call, form.described(operands))
    whole = like.sharding.update(spec=jax.sharding.PartitionSpec())
    canonical = jax.dtypes.canonicalize_dtype
    return [
        like.update(shape=shape, dtype=canonical(dtype), weak_type=False, sharding=whole)
        for dtype, shape in results
    ]


def _lowered(platform: str, *operands: Any, form: _Form) -> list[Any]:
    results = infer(form.call, form.described(operands))
    stored = [jax.dtypes.canonicalize_dtype(result.dtype) for result in results]
    # Doubles are safe here even if the program has none, since every transform is done.
    with jax.enable_x64(True):
        inputs = form.filled(operands, lambda x, dtype: x.astype(dtype))
        zeros = jnp.zeros(0, inputs[0].dtype)
        outputs = xla.foreign_call(platform, form.call, [zeros if x is None else x for x in inputs], results)
        return [output.astype(dtype) for output, dtype in zip(outputs, stored, strict=True)]


def _seed(value: Any, dtype: DType) -> Traced | None:
    is_zero = value is None or type(value) is ad.Zero or value.dtype == jax.dtypes.float0 or value.shape == (0,)
    return None if is_zero else _wrapped(value, dtype)


def _push_forward(primals: Sequence[Any], tangents: Sequence[Any], *, form: _Form) -> tuple[list[Any], list[Any]]:
    signature, outputs = form.call.op.signature, _PRIMITIVE.bind(*primals, form=form)
    seeds = spread(tangents, form.operands, len(form.inputs))
    seeds = [_seed(seeds[at], form.inputs[at]) for at in signature.float_inputs]
    changes = [None] * len(outputs)
    if signature.has_gradient and any(seed is not None for seed in seeds):
        pushed = _bind(form.call.push_forward(), (*form.filled(primals, _wrapped), *seeds))
        changes = spread(pushed, signature.float_outputs, len(outputs))
    zeros = (ad.Zero(jax.typeof(output).to_tangent_aval()) for output in outputs)
    return outputs, [zero if change is None else change for change, zero in zip(changes, zeros, strict=True)]


def _transposed(cotangents: Sequence[Any], *operands: Any, form: _Form) -> list[Any]:
    """A derived op is linear in its seeds. JAX's cotangents are the conjugates of ours."""
    op = form.call.op
    unknown = [at for at, x in zip(form.operands, operands, strict=True) if ad.is_undefined_primal(x)]
    if op.parent is None or min(unknown) < len(op.parent.signature.inputs):
        name = op.signature.inputs[min(unknown)].name
        raise UnimplementedError(f"{op.signature.name}: it cannot be transposed in `{name}`; use `jax.vjp`")
    count, parent = (
        len(op.parent.signature.inputs),
        Call(op.parent, form.call.attrs[: len(op.parent.signature.attrs)]),
    )
    shapes = [x.aval if ad.is_undefined_primal(x) else x for x in operands]
    pairs = zip(cotangents, infer(form.call, form.described(shapes)), strict=True)
    seeds = [_seed(x if type(x) is ad.Zero else x.conj(), result.dtype) for x, result in pairs]
    if all(seed is None for seed in seeds):
        return [None] * len(operands)
    primals = form.filled(operands, lambda x, dtype: None if ad.is_undefined_primal(x) else _wrapped(x, dtype))[
        :count
    ]
    wanted = [at in unknown for at in range(count, len(form.inputs))]
    results = _bind(parent.push_forward() if op.is_pull_back else parent.pull_back(wanted), (*primals, *seeds))
    places = zip(form.operands, shapes, strict=True)
    return [_sharded_as(like, results[at - count].conj()) if at in unknown else None for at, like in places]


def _sharded_as(like: Any, result: Any) -> Any:
    """XLA gathers the operands of a foreign call, so each device has all of a result."""
    return jax.reshard(result, like.sharding) if any(like.sharding.spec) else result


def _mapped(operands: Sequence[Any], axes: Sequence[int | None], *, form: _Form) -> tuple[list[Any], list[int]]:
    def bind(inputs: Sequence[Any]) -> list[Any]:
        return _bind(form.call, form.filled([inputs[at] for at in form.operands], _wrapped))

    inputs, all_axes = form.filled(operands, lambda x, _: x), spread(axes, form.operands, len(form.inputs))
    if found := mapping.as_one_call(
        jnp.moveaxis, jnp.broadcast_to, form.call, inputs, form.described(operands), all_axes, bind
    ):
        return found
    mapped = {at: jnp.moveaxis(inputs[at], axis, 0) for at, axis in enumerate(all_axes) if axis is not None}
    outputs = jax.lax.map(lambda item: bind([item.get(at, x) for at, x in enumerate(inputs)]), mapped)
    return outputs, [0] * len(outputs)


_PRIMITIVE.def_impl(_implementation)
_PRIMITIVE.def_abstract_eval(_abstractly)
ad.primitive_jvps[_PRIMITIVE] = _push_forward
ad.primitive_transposes[_PRIMITIVE] = _transposed
batching.primitive_batchers[_PRIMITIVE] = _mapped
for _platform, _handlers in XLA_PLATFORMS.items():
    mlir.register_lowering(_PRIMITIVE, mlir.lower_fun(functools.partial(_lowered, _handlers)), platform=_platform)
