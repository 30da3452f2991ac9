"""`numpy.linalg`, with opsmith's kernels behind the solvers and factorisations, and some of `scipy.linalg`.

The last two axes of an array are a matrix, and the others, written `...`, are a batch. Results are arrays
of the library that the arguments are from.
"""

from numpy.linalg import LinAlgError

from .._matmul import matmul
from ._factored import cho_factor, cho_solve, lu_factor, lu_solve
from ._factorisations import cholesky, eig, eigh, eigvals, eigvalsh, qr, svd, svdvals
from ._functions import expm, logm, powm, sqrtm
from ._least_squares import lstsq, pinv
from ._norms import cond, matrix_norm, matrix_rank, norm, vector_norm
from ._polar import nearest_rotation, polar
from ._solvers import det, inv, slogdet, solve, solve_triangular, solve_tridiagonal
from ._tensors import (
    cross,
    diagonal,
    matrix_power,
    matrix_transpose,
    multi_dot,
    outer,
    tensordot,
    tensorinv,
    tensorsolve,
    trace,
    vecdot,
)

__all__ = [
    "LinAlgError",
    "cho_factor",
    "cho_solve",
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
    "lu_factor",
    "lu_solve",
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
