"""All that the rest of the package may use of a GPU back end. Only this imports `_gpu`."""

from ._gpu.array import DeviceArray
from ._gpu.dlpack import GPU_DEVICES, Borrowed, borrow, importer
from ._gpu.interop import XLA_PLATFORMS, check_not_hidden, is_device_tensor, on_own_queue, pytorch
from ._gpu.queue import OwnQueue, named_queue, queue_of
from ._gpu.solvers import Solvers, solvers_of
from ._gpu.view import KINDS, DeviceView, Queue, Shape

__all__ = ["GPU_DEVICES", "XLA_PLATFORMS", "Borrowed", "DeviceArray", "DeviceView", "OwnQueue", "Queue", "Shape"]
__all__ += ["borrow", "check_not_hidden", "importer", "is_device_tensor", "named_queue", "on_own_queue"]
__all__ += ["KINDS", "Solvers", "pytorch", "queue_of", "solvers_of"]
