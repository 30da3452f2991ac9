"""Lets threadpoolctl, if it is installed, see and limit opsmith's threads."""

from importlib.metadata import version

from . import _threads


def register() -> None:
    try:
        import threadpoolctl
    except ImportError:
        return

    class Controller(threadpoolctl.LibController):  # type: ignore[misc]
        # The limit is one for all bound modules, so the built-in one stands for them.
        filename_prefixes, check_symbols = ("raw_ops.",), ("PyInit_raw_ops",)
        user_api = internal_api = "opsmith"

        def get_num_threads(self) -> int:
            return _threads.get_num_threads()

        def set_num_threads(self, num_threads: int) -> None:
            _threads.set_num_threads(num_threads)

        def get_version(self) -> str:
            return version("opsmith")

    threadpoolctl.register(Controller)
