"""Reads the arrays of libraries other than PyTorch and Dask. A `ValueError` says why one cannot be read."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._device import GPU_DEVICES, DeviceView, borrow, check_not_hidden
from ._dtypes import NUMPY_NAMES
from ._imported import is_instance

# DLPack's CPU, and host memory that CUDA or ROCm has pinned.
_HOST_DEVICES = (1, 3, 11)


def read(value: Any) -> NDArray[Any] | DeviceView:
    """It shares the memory if it can."""
    if isinstance(value, np.ndarray):
        return np.asarray(value)
    if (device := dlpack_device(value)) is None:
        if not hasattr(value, "__dlpack__"):
            check_not_hidden(value)
        return _from_pandas(value) if _is_pandas(value) else _by_array_protocol(value)
    kind, ordinal = device
    if kind in GPU_DEVICES:
        return borrow(value, ordinal)
    if kind not in _HOST_DEVICES:
        raise ValueError(f"it is on the device {kind!r}, not the CPU or an NVIDIA GPU")
    try:
        return np.from_dlpack(value)
    except (BufferError, RuntimeError):
        # NumPy's DLPack has no bfloat16, which JAX shares by the array protocol.
        return np.asarray(value)


def dlpack_device(value: Any) -> tuple[int, int] | None:
    """`None` for an array that DLPack cannot share, but the array protocol may."""
    if is_instance(value, "jax.core", "Tracer"):
        raise ValueError("it is traced, but its value is needed now; make it a static argument")
    if not hasattr(value, "__dlpack_device__"):
        return None
    # TensorFlow's DLPack ends the process when it is asked about a string.
    if is_instance(value, "tensorflow", "Tensor") and value.dtype.name not in NUMPY_NAMES.values():
        raise ValueError(f"opsmith has no dtype tf.{value.dtype.name}")
    if is_instance(value, "jax", "Array"):
        if value.is_deleted():
            raise ValueError("it has been deleted, or donated to a jitted function")
        if len(devices := value.devices()) > 1:
            if any(device.platform != "cpu" for device in devices):
                raise ValueError(f"it is spread over {len(devices)} devices; put it on one with `jax.device_put`")
            return None
    device: tuple[int, int] = value.__dlpack_device__()
    return device


def _by_array_protocol(value: Any) -> NDArray[Any]:
    array = np.asarray(value)
    # NumPy takes a sparse or ragged array as one opaque element.
    if array.dtype == object and array.ndim == 0 and array[()] is value and hasattr(value, "shape"):
        raise ValueError(f"it is a {type(value).__name__}, not a dense array")
    return array


def _is_pandas(value: object) -> bool:
    is_labelled = any(is_instance(value, "pandas", name) for name in ("DataFrame", "Series", "Index"))
    return is_labelled or is_instance(value, "pandas.api.extensions", "ExtensionArray")


def _from_pandas(value: Any) -> NDArray[Any]:
    """NumPy would make objects or floats of nullable numbers, and NaN of those that are missing."""
    dtypes = list(value.dtypes) if value.ndim == 2 else [value.dtype]
    stored = [getattr(dtype, "numpy_dtype", dtype) for dtype in dtypes]
    if not stored or not all(isinstance(dtype, np.dtype) and dtype.kind in "biufc" for dtype in stored):
        return np.asarray(value)
    nullable = [
        at for at, dtype in enumerate(dtypes) if hasattr(dtype, "numpy_dtype") and dtype.na_value is not np.nan
    ]
    if nullable and np.asarray((value.iloc[:, nullable] if value.ndim == 2 else value).isna()).any():
        raise ValueError("it has missing values, whose mask would be lost; use `.fillna()` or `.dropna()`")
    array: NDArray[Any] = value.to_numpy(np.result_type(*set(stored)))
    return array
