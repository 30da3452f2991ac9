"""The steps before and after a matrix op, built from other ops so that the data stays on the GPU."""

from collections.abc import Sequence

import numpy as np

from .._built_in import OPS, top_k_along
from .._device import DeviceView, Queue, Shape
from .._dtypes import DType
from .._foreign import Array


def conjugate(x: DeviceView) -> DeviceView:
    """Each element is taken as a matrix, whose adjoint is multiplied by 1. Uploading that would wait."""
    op, part = OPS["BatchMatMulV2"], x.real.dtype
    (parts,) = OPS["LinSpace"].launch(x.queue, (np.array(1, part), np.array(0, part), 2), ())
    one = DeviceView(x.queue, parts.owner, parts.address, x.dtype, (1, 1), (1, 1))
    products: DeviceView = op.apply((x.reshape((x.size, 1, 1)), one), op.attrs(adj_x=True, adj_y=False))[0]
    return products.reshape(x.shape)


def joined(queue: Queue, parts: Sequence[Array], batch: Shape, dtype: DType) -> DeviceView:
    """The parts end to end along the last axis, each broadcast to `batch` along the others."""
    whole, start = queue.empty((*batch, sum(part.shape[-1] for part in parts)), dtype), 0
    for part in parts:
        stop = start + part.shape[-1]
        whole[..., start:stop] = part if type(part) is DeviceView else queue.upload(part.astype(dtype))
        start = stop
    return whole


def extremes(x: DeviceView) -> list[float]:
    """The largest and smallest of each real part, on the host. They are all finite only if `x` is."""
    if x.size == 0 or x.dtype.kind not in "fc":
        return []
    parts = [part.reshape(-1) for part in ((x.real, x.imag) if x.dtype.kind == "c" else (x,))]
    found = [top_k_along(part, 1, 0, largest)[0] for part in parts for largest in (True, False)]
    return [float(value.numpy()[0]) for value in found]
