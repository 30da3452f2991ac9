"""The array types in the stubs. Each library's is known by an attribute that NumPy's lacks."""

from typing import Any, Protocol, TypeVar

from numpy.typing import NDArray

from ._device import DeviceArray


class _PyTorch(Protocol):
    def detach(self) -> Any: ...


class _Jax(Protocol):
    @property
    def at(self) -> Any: ...
    @property
    def sharding(self) -> Any: ...


class _Dask(Protocol):
    @property
    def numblocks(self) -> Any: ...


Plain = NDArray[Any]
Kept = TypeVar("Kept", bound=_PyTorch | _Jax | _Dask | DeviceArray)
"""An array whose results are of its own type."""
Kind = TypeVar("Kind", covariant=True)
