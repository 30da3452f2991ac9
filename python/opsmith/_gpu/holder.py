"""A thread that lets go of objects once the GPU is done with them, even if opsmith is never called again."""

import atexit
import threading
import time
from collections import deque
from queue import SimpleQueue
from typing import Any

_POLL_SECONDS = 0.002
# Past this many bytes, a call waits before it borrows more. An array counts as one mebibyte or more.
_LIMIT, _LEAST_WEIGHT = 512 << 20, 1 << 20


class Holder:
    def __init__(self) -> None:
        self._held: SimpleQueue[tuple[Any, object] | None] = SimpleQueue()
        self._weights: deque[int] = deque()
        self._thread = threading.Thread(target=self._release, name="opsmith-holder", daemon=True)
        self._thread.start()
        atexit.register(self._stop)

    def hold(self, event: Any, thing: object, size: int) -> None:
        """It takes no lock, so a `__del__` may call it."""
        self._weights.append(max(size, _LEAST_WEIGHT))
        self._held.put((event, thing))

    def wait_for_room(self) -> None:
        """CuPy's allocator never waits for memory, so a loop that ran ahead of the GPU would use it up."""
        while self._weights and sum(self._weights.copy()) > _LIMIT and self._thread.is_alive():
            time.sleep(_POLL_SECONDS)

    def _release(self) -> None:
        while held := self._held.get():
            while not held[0].is_done():
                time.sleep(_POLL_SECONDS)
            del held
            self._weights.popleft()
            # Waking for each call would take the GIL from the caller each time.
            if self._held.empty():
                time.sleep(_POLL_SECONDS)

    def _stop(self) -> None:
        """Python would otherwise end the thread wherever it is, perhaps inside a library's deleter."""
        self._held.put(None)
        self._thread.join()
