"""The bound on threads, which every bound module reads before a long call."""

import os
from collections.abc import Callable

from . import _native
from ._foreign import as_index
from .errors import InvalidArgumentError

_limit: int | None = None
_informed: set[Callable[[int], None]] = set()
# More is surely a mistake, and starting them would stall the machine.
_MOST = 4096


def set_num_threads(count: int) -> None:
    """Limits the threads that one call uses, for the whole process.

    Parameters
    ----------
    count : int, from 1 to 4096
        With 1, all work stays on the calling thread.

    Examples
    --------
    >>> opsmith.set_num_threads(1)
    >>> opsmith.get_num_threads()
    1
    """
    global _limit
    count = as_index("set_num_threads", "count", count)
    if not 1 <= count <= _MOST:
        raise InvalidArgumentError(f"set_num_threads: `count` must be from 1 to {_MOST}, but is {count}")
    _limit = count
    for inform in tuple(_informed):
        inform(count)


def get_num_threads() -> int:
    """The most threads that one call uses.

    Returns
    -------
    count : int
        Until it is set, it is `OPSMITH_NUM_THREADS`, or else the cores available, up to `OMP_NUM_THREADS`.

    Examples
    --------
    >>> opsmith.get_num_threads() >= 1
    True
    """
    global _limit
    if _limit is None:
        _limit = _from_environment()
    return _limit


def keep_informed(inform: Callable[[int], None]) -> None:
    """For a bound module that XLA calls, which cannot ask without the GIL."""
    _informed.add(inform)
    inform(get_num_threads())


def _from_environment() -> int:
    if own := os.environ.get("OPSMITH_NUM_THREADS", "").strip():
        if not (own.isdecimal() and 1 <= int(own) <= _MOST):
            raise InvalidArgumentError(f"OPSMITH_NUM_THREADS must be from 1 to {_MOST}, but is {own!r}")
        return int(own)
    cores = _native.available_threads()
    # Dask and joblib set this in their workers, so that processes do not fight over cores.
    shared = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return min(cores, int(shared)) if shared.isdecimal() and int(shared) > 0 else cores
