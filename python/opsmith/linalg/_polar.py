"""The polar decomposition, as in `scipy.linalg`, and the nearest rotation."""

from typing import Any, Literal

from .._built_in import OPS
from .._face import check_choice, numpy_face
from .._foreign import Array
from .._matrix_call import MatrixCall, Precision
from ._common import matrices, with_status


@numpy_face
def polar(
    a: Any,
    side: Literal["right", "left"] = "right",
    *,
    precision: Precision = "input",
    return_status: bool = False,
) -> tuple[Array, Array]:
    """The polar decomposition of each matrix: `a = u @ p`, or `a = p @ u` for the left side.

    Parameters
    ----------
    a : (..., m, n) array
    side : {"right", "left"}

    Returns
    -------
    u : (..., m, n) array
        The nearest matrix with orthonormal columns, or rows if it is wide.
    p : (..., n, n) or (..., m, m) array
        It is Hermitian and positive semidefinite.

    Examples
    --------
    >>> u, p = opsmith.linalg.polar([[0, -2], [3, 0]])
    >>> p.tolist()
    [[3.0, 0.0], [0.0, 2.0]]
    """
    check_choice("polar", "side", side, ("right", "left"))
    a, dtype, restore = matrices("polar", a, square=False)

    def turned(x: Array) -> Array:
        return x.swapaxes(-1, -2) if side == "left" else x

    u, p, *status = MatrixCall("polar", OPS["Polar"], (), precision, return_status).apply(dtype, turned(a))
    return with_status((restore(turned(u)), restore(turned(p))), status, restore)


@numpy_face
def nearest_rotation(a: Any, *, precision: Precision = "input", return_status: bool = False) -> Array:
    """The nearest orthogonal matrix with the determinant +1, for each real matrix.

    Parameters
    ----------
    a : (..., n, n) array

    Returns
    -------
    rotation : (..., n, n) array

    Examples
    --------
    >>> opsmith.linalg.nearest_rotation([[3, 0], [0, -2]]).tolist()
    [[1.0, 0.0], [0.0, 1.0]]
    """
    a, dtype, restore = matrices("nearest_rotation", a, square=True)
    call = MatrixCall("nearest_rotation", OPS["NearestRotation"], (), precision, return_status)
    rotation, *status = call.apply(dtype, a)
    return with_status(restore(rotation), status, restore)
