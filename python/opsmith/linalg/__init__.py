"""`numpy.linalg`, with opsmith's kernels behind the solvers and factorisations, and some of `scipy.linalg`.

The last two axes of an array are a matrix, and the others, written `...`, are a batch. Other names, such as
`norm`, are NumPy's own functions.
"""

from numpy.linalg import (
    LinAlgError,
    cond,
    cross,
    diagonal,
    matrix_norm,
    matrix_power,
    matrix_rank,
    matrix_transpose,
    multi_dot,
    norm,
    outer,
    tensordot,
    tensorinv,
    tensorsolve,
    trace,
    vecdot,
    vector_norm,
)

from .._matmul import matmul
from ._factorisations import cholesky, eig, eigh, eigvals, eigvalsh, qr, svd, svdvals
from ._functions import expm, logm, powm, sqrtm
from ._least_squares import lstsq, pinv
from ._polar import nearest_rotation, polar
from ._solvers import det, inv, slogdet, solve, solve_triangular, solve_tridiagonal

__all__ = [
    "LinAlgError",
    "cholesky",
    "cond",
    "cross",
    "det",
    "diagonal",
    "eig",
    "eigh",
    "eigvals",
    "eigvalsh",
    "expm",
    "inv",
    "logm",
    "lstsq",
    "matmul",
    "matrix_norm",
    "matrix_power",
    "matrix_rank",
    "matrix_transpose",
    "multi_dot",
    "nearest_rotation",
    "norm",
    "outer",
    "pinv",
    "polar",
    "powm",
    "qr",
    "slogdet",
    "solve",
    "solve_triangular",
    "solve_tridiagonal",
    "sqrtm",
    "svd",
    "svdvals",
    "tensordot",
    "tensorinv",
    "tensorsolve",
    "trace",
    "vecdot",
    "vector_norm",
]
