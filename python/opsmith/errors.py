"""The exceptions that ops raise. Each names the op, the argument and the value."""

from collections.abc import Iterable as _Iterable
from typing import Self as _Self

from numpy.linalg import LinAlgError as _LinAlgError

from . import _status

__all__ = [
    "InternalError",
    "InvalidArgumentError",
    "InvalidArgumentLinAlgError",
    "OpError",
    "ResourceExhaustedError",
    "UnavailableError",
    "UnimplementedError",
]


class OpError(Exception):
    """The base of the others."""


class ResourceExhaustedError(OpError, MemoryError):
    """An output or scratch space does not fit in memory."""

    def __reduce__(self) -> tuple[type[_Self], tuple[object, ...], dict[str, object]]:
        return type(self), self.args, vars(self)


class UnavailableError(OpError, RuntimeError):
    """A GPU, its driver or its compiler is missing. The message says what to install."""


class UnimplementedError(OpError, NotImplementedError):
    """A GPU has no kernel for the call, and strict mode refuses to go through the host."""


class InternalError(OpError, RuntimeError):
    """A GPU's driver or compiler failed. A fault on the device is reported by the next call that waits for it."""


class InvalidArgumentError(OpError, ValueError):
    """A dtype, shape, attribute or value is not one that the op takes.

    Attributes
    ----------
    batch_index : tuple of int, or None
        If an item of the batch failed: its index along each axis of the broadcast batch.
    status : `opsmith.Status`, or None
        If an item of the batch failed: why.

    Examples
    --------
    >>> try:
    ...     opsmith.linalg.inv([[[4]], [[0]]])
    ... except opsmith.errors.InvalidArgumentError as error:
    ...     print(error.batch_index, error.status.name)
    (1,) SINGULAR
    """

    batch_index: tuple[int, ...] | None = None
    status: _status.Status | None = None
    _subject = ""

    @classmethod
    def _of_item(cls, subject: str, batch_index: _Iterable[int], status: int) -> _Self:
        index, cause = tuple(map(int, batch_index)), _status.Status(status)
        place = f" at batch index {index[0] if len(index) == 1 else index}" if index else ""
        error = cls(f"{subject}{place} {_status.REASONS[cause]}")
        error._subject, error.batch_index, error.status = subject, index, cause
        return error

    def _shifted(self, offsets: _Iterable[int]) -> _Self:
        """The same error, for a part of a batch that starts at `offsets` in the whole."""
        if self.batch_index is None or self.status is None:
            return self
        index = (at + offset for at, offset in zip(self.batch_index, offsets, strict=True))
        return self._of_item(self._subject, index, self.status)


class InvalidArgumentLinAlgError(InvalidArgumentError, _LinAlgError):
    """A matrix failed, or `opsmith.linalg` was given something that `numpy.linalg` refuses with `LinAlgError`."""
