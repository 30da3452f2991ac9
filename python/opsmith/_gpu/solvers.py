"""The functions through which PyTorch, CuPy and JAX reach cuSOLVER, each for one matrix."""

import contextlib
import importlib
import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import partial
from typing import Any

from .array import DeviceArray
from .dlpack import Borrowed, borrow
from .interop import pytorch
from .queue import OwnQueue
from .view import DeviceView


@dataclass(frozen=True)
class Solvers:
    """A library's functions, with NumPy's and SciPy's arguments. A failure is an exception, or NaN."""

    xp: Any
    lend: Callable[[DeviceView], Any]
    take: Callable[[Any], DeviceView]
    cholesky: Callable[[Any], Any]
    lu_factor: Callable[[Any], Any]
    lu_solve: Callable[[Any, Any], Any]
    solve_triangular: Callable[..., Any]
    eigh: Callable[[Any], Any]
    svd: Callable[..., Any]
    first_row: int = 0
    """The number by which its pivots name the first row."""
    scope: Callable[[], AbstractContextManager[Any]] = contextlib.nullcontext


def solvers_of(view: DeviceView) -> Solvers | None:
    """Those of the library whose array it is."""
    if type(view.queue) is not OwnQueue:
        torch = importlib.import_module("torch")
        # Judging a result waits for it, which a graph cannot capture.
        return None if torch.cuda.is_current_stream_capturing() else of_torch(torch)
    library = view.owner.library if type(view.owner) is Borrowed else None
    return {"cupy": of_cupy, "jax": of_jax}[library](view.queue.ordinal) if library else None


def of_torch(torch: Any) -> Solvers:
    def solve_triangular(a: Any, b: Any, lower: bool, unit_diagonal: bool) -> Any:
        return torch.linalg.solve_triangular(a, b, upper=not lower, unitriangular=unit_diagonal)

    def svd(a: Any, full_matrices: bool, compute_uv: bool) -> Any:
        # Its default, Jacobi's method, stops well short of the dtype's precision.
        driver = "gesvd" if a.device.type == "cuda" else None
        return (
            torch.linalg.svd(a, full_matrices, driver=driver)
            if compute_uv
            else torch.linalg.svdvals(a, driver=driver)
        )

    return Solvers(
        torch,
        pytorch().as_tensor,
        lambda x: pytorch().borrow(x.resolve_conj()),
        torch.linalg.cholesky,
        torch.linalg.lu_factor,
        lambda factors, b: torch.linalg.lu_solve(*factors, b),
        solve_triangular,
        torch.linalg.eigh,
        svd,
        first_row=1,
    )


def of_jax(ordinal: int) -> Solvers:
    xp, scipy, lax = map(importlib.import_module, ["jax.numpy", "jax.scipy.linalg", "jax.lax.linalg"])
    return Solvers(
        xp,
        lambda view: xp.from_dlpack(DeviceArray(view.dense())),
        partial(borrow, ordinal=ordinal),
        partial(lax.cholesky, symmetrize_input=False),
        scipy.lu_factor,
        scipy.lu_solve,
        scipy.solve_triangular,
        partial(xp.linalg.eigh, symmetrize_input=False),
        xp.linalg.svd,
    )


def of_cupy(ordinal: int) -> Solvers:
    xp, extensions, scipy = map(importlib.import_module, ["cupy", "cupyx", "cupyx.scipy.linalg"])

    @contextlib.contextmanager
    def scope() -> Iterator[None]:
        # By default it ignores what cuSOLVER reports, and warns of a singular matrix.
        with (
            xp.cuda.Device(ordinal),
            extensions.errstate(linalg="raise"),
            warnings.catch_warnings(action="ignore"),
        ):
            yield

    return Solvers(
        xp,
        lambda view: xp.from_dlpack(DeviceArray(view)),
        partial(borrow, ordinal=ordinal),
        xp.linalg.cholesky,
        scipy.lu_factor,
        scipy.lu_solve,
        scipy.solve_triangular,
        xp.linalg.eigh,
        xp.linalg.svd,
        scope=scope,
    )
