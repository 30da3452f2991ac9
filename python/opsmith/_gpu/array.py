"""The array on a GPU that users see."""

from typing import Any, NoReturn

from numpy.typing import NDArray

from .._dtypes import DType
from .queue import LEGACY, own_queue
from .view import DeviceView

# DLPack's kinds of device.
_CPU, _KINDS = 1, {"cuda": 2, "opencl": 4}


class DeviceArray:
    """An array on a GPU, from `opsmith.to_device` or an op. Other libraries' `from_dlpack` takes one on CUDA."""

    __module__ = "opsmith"
    __slots__ = ("_view",)

    def __init__(self, view: DeviceView) -> None:
        self._view = view

    @property
    def shape(self) -> tuple[int, ...]:
        return self._view.shape

    @property
    def ndim(self) -> int:
        return self._view.ndim

    @property
    def dtype(self) -> DType:
        return self._view.dtype

    @property
    def device(self) -> str:
        """Such as `"cuda:0"` or `"opencl:0"`."""
        return self._view.queue.device

    def numpy(self) -> NDArray[Any]:
        """Copies the array to the host, after waiting for the work that makes it.

        Returns
        -------
        copy : NumPy array

        Examples
        --------
        >>> opsmith.arange(3, device="cuda").numpy()
        array([0, 1, 2])
        """
        return self._view.numpy()

    def __repr__(self) -> str:
        return f"DeviceArray(shape={self.shape}, dtype={self.dtype}, device={self.device!r})"

    def __bool__(self) -> bool:
        return bool(self.numpy())

    def __array__(self, dtype: object = None, copy: object = None) -> NoReturn:
        self._view.__array__()

    def __dlpack_device__(self) -> tuple[int, int]:
        return _KINDS[self._view.queue.kind], self._view.queue.ordinal

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        """A capsule, as the array API standard has it. Later work on `stream` waits for the array."""
        if dl_device is not None and tuple(dl_device) != self.__dlpack_device__():
            if dl_device[0] != _CPU or copy is False:
                raise BufferError(f"an array on {self.device} cannot be shared with DLPack's device {dl_device}")
            # Only so does NumPy flag the capsule as a copy, which DLPack requires.
            return self.numpy().__dlpack__(max_version=max_version, copy=True)
        if self._view.queue.kind != "cuda":
            raise BufferError(f"an array on {self.device} cannot be shared through DLPack; use `.numpy()`")
        if stream is not None and (not isinstance(stream, int) or not -1 <= stream < 2**64):
            raise ValueError(f"__dlpack__: `stream` must be None, -1 or a stream's handle, but is {stream!r}")
        view = self._view.copy() if copy else self._view
        # DLPack calls the legacy stream 1, and asks for no order with -1.
        is_own_stream = stream in (None, LEGACY, 1)
        if not is_own_stream and stream != -1:
            view.queue.native.precede(stream)
        keeper = view if is_own_stream else _OnOtherStream(view)
        return view.queue.native.lend(view, keeper, max_version is not None and max_version[0] >= 1, bool(copy))


class _OnOtherStream:
    """A consumer may let go while its kernels are queued, and by then have destroyed the stream that it named."""

    def __init__(self, view: DeviceView) -> None:
        self._view, self._queue = view, own_queue(view.queue.ordinal)

    def __del__(self) -> None:
        self._queue.retire(self._view)
