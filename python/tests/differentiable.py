"""A smooth use of each function that has a derivative, written so that it takes the arrays of any library."""

import numpy as np
import opsmith
from drawing import adjoint, leaves
from opsmith import linalg, raw_ops


def positive(a):
    return a @ adjoint(a)


def rebuilt(left, values, right):
    """What is left of a factorisation if the phases of its vectors do not count."""
    return (left * (values**2)[..., None, :]) @ right


def eigen(values, vectors):
    return values, rebuilt(vectors, values, adjoint(vectors))


def singular(u, s, vh):
    return s, rebuilt(u, s, vh)


def complex_of(a):
    return np.complex64 if a.dtype.itemsize == (8 if "complex" in str(a.dtype) else 4) else np.complex128


def lu_solved(a, b):
    factors = linalg.lu_factor(a[..., [2, 0, 1], :])
    return tuple(linalg.lu_solve(factors, b, trans) for trans in range(3))


def raw_svd(a):
    s, u, v = raw_ops.Svd(a)
    return singular(u, s, adjoint(v))


SQUARE, TALL, WIDE, SIDES, VECTOR, SCALAR = (2, 3, 3), (2, 4, 3), (2, 2, 3), (3, 2), (3,), ()
# Each has its call, and the shapes of its inputs.
FACES = {
    "cho_factor": (lambda a: linalg.cho_factor(positive(a))[0], SQUARE),
    "cho_solve": (lambda a, b: (linalg.cho_solve((a, True), b), linalg.cho_solve((a, False), b)), SQUARE, SIDES),
    "cholesky": (lambda a: linalg.cholesky(positive(a), upper=True), SQUARE),
    "cond": (lambda a: (linalg.cond(a), linalg.cond(a, "fro"), linalg.cond(a, -2)), SQUARE),
    "cross": (linalg.cross, SQUARE, VECTOR),
    "det": (linalg.det, SQUARE),
    "diagonal": (lambda a: linalg.diagonal(a, offset=1), TALL),
    "eig": (lambda a: eigen(*linalg.eig(a + 0j)), SQUARE),
    "eigh": (
        lambda a, b: (*eigen(*linalg.eigh(positive(a), "U")), *eigen(*linalg.eigh(a + adjoint(a), b=positive(b)))),
        SQUARE,
        (3, 3),
    ),
    "eigvals": (lambda a: linalg.eigvals(a + 0j), SQUARE),
    "eigvalsh": (lambda a, b: linalg.eigvalsh(positive(a), "U", b=positive(b)), (3, 3), SQUARE),
    "expm": (lambda a: (linalg.expm(a / 3), linalg.expm(positive(a) / 9, hermitian=True)), SQUARE),
    "inv": (lambda a: linalg.inv(a, precision="double"), SQUARE),
    "linspace": (lambda a, b: opsmith.linspace(a, b, 4, retstep=True, axis=-1), VECTOR, SCALAR),
    "logm": (lambda a: (linalg.logm(a + 0j), linalg.logm(positive(a), hermitian=True)), SQUARE),
    "lstsq": (lambda a, b: (*linalg.lstsq(a, b)[:2], *linalg.lstsq(a, b, 1e-5)[::3]), TALL, (4, 2)),
    "lu_factor": (lambda a: linalg.lu_factor(a[..., [2, 0, 1], :])[0], SQUARE),
    "lu_solve": (lu_solved, SQUARE, SIDES),
    "matmul": (opsmith.matmul, TALL, VECTOR),
    "matrix_norm": (lambda a: tuple(linalg.matrix_norm(a, ord=p) for p in ("nuc", "fro", 2, -1)), WIDE),
    "matrix_power": (lambda a: (linalg.matrix_power(a, -3), linalg.matrix_power(a, 2)), SQUARE),
    "matrix_transpose": (linalg.matrix_transpose, TALL),
    "multi_dot": (lambda a, b: linalg.multi_dot([a, a, b]), (3, 3), SIDES),
    "nearest_rotation": (lambda a: linalg.nearest_rotation(a.real), SQUARE),
    "norm": (lambda a: (linalg.norm(a), linalg.norm(a, 2, (2, 0), True), linalg.norm(a, 3, 1)), SQUARE),
    "outer": (linalg.outer, VECTOR, (2,)),
    "pinv": (lambda a: (linalg.pinv(a), linalg.pinv(positive(a), hermitian=True)), WIDE),
    "polar": (lambda a: linalg.polar(a, "left"), WIDE),
    "powm": (lambda a: linalg.powm(positive(a), -0.3), SQUARE),
    "qr": (linalg.qr, TALL),
    "slogdet": (linalg.slogdet, SQUARE),
    "solve": (linalg.solve, SQUARE, VECTOR),
    "solve_triangular": (lambda a, b: linalg.solve_triangular(a, b, "C", unit_diagonal=True), (3, 3), SQUARE),
    "solve_tridiagonal": (lambda side, b: linalg.solve_tridiagonal(side, side + 9, side[1:], b), VECTOR, SQUARE),
    "sqrtm": (lambda a: (linalg.sqrtm(a + 0j), linalg.sqrtm(positive(a), hermitian=True)), SQUARE),
    "svd": (lambda a: singular(*linalg.svd(a, full_matrices=False)), TALL),
    "svdvals": (linalg.svdvals, WIDE),
    "tensordot": (lambda a, b: linalg.tensordot(a, b, axes=(2, 0)), TALL, SIDES),
    "tensorinv": (lambda a: linalg.tensorinv(a.reshape(4, 2, 2), 1), (4, 4)),
    "tensorsolve": (lambda a, b: linalg.tensorsolve(a.reshape(2, 2, 4), b), (4, 4), (2, 2)),
    "top_k": (lambda a: opsmith.top_k(a.real, 2, axis=1).values, TALL),
    "trace": (linalg.trace, SQUARE),
    "vecdot": (linalg.vecdot, SQUARE, VECTOR),
    "vector_norm": (lambda a: linalg.vector_norm(a, axis=(0, 2), keepdims=True), TALL),
}
RAW = {
    "BandedTriangularSolve": (lambda a, b: raw_ops.BandedTriangularSolve(a + 4, b), WIDE, SIDES),
    "BatchMatMulV2": (lambda a, b: raw_ops.BatchMatMulV2(a, b, adj_y=True), TALL, (2, 3)),
    "Cholesky": (lambda a: raw_ops.Cholesky(positive(a)), SQUARE),
    "CholeskyGrad": (lambda a, b: raw_ops.CholeskyGrad(a.real, b.real), SQUARE, SQUARE),
    "Eig": (lambda a: eigen(*raw_ops.Eig(a, Tout=complex_of(a))), SQUARE),
    "HermitianFunction": (lambda a: raw_ops.HermitianFunction(positive(a), function="pow", exponent=2), SQUARE),
    "LinSpace": (lambda a: raw_ops.LinSpace(a.real, 2.0, 5), SCALAR),
    "LogMatrixDeterminant": (raw_ops.LogMatrixDeterminant, SQUARE),
    "Lu": (lambda a: raw_ops.Lu(a, return_status=True)[0].lu, SQUARE),
    "MatrixDeterminant": (raw_ops.MatrixDeterminant, SQUARE),
    "MatrixExponential": (lambda a: raw_ops.MatrixExponential(a / 3), SQUARE),
    "MatrixInverse": (lambda a: raw_ops.MatrixInverse(a, adjoint=True), SQUARE),
    "MatrixLogarithm": (lambda a: raw_ops.MatrixLogarithm(a + 0j), SQUARE),
    "MatrixPseudoInverse": (raw_ops.MatrixPseudoInverse, TALL),
    "MatrixSolve": (lambda a: raw_ops.MatrixSolve(a, [[1], [2], [3]]), SQUARE),
    "MatrixSolveLs": (lambda a, b: raw_ops.MatrixSolveLs(a, b, 0.5), TALL, (4, 2)),
    "MatrixSquareRoot": (raw_ops.MatrixSquareRoot, SQUARE),
    "MatrixTriangularSolve": (raw_ops.MatrixTriangularSolve, SQUARE, SIDES),
    "NearestRotation": (lambda a: raw_ops.NearestRotation(a.real), SQUARE),
    "Polar": (raw_ops.Polar, TALL),
    "Qr": (raw_ops.Qr, WIDE),
    "SelfAdjointEigV2": (lambda a: raw_ops.SelfAdjointEigV2(positive(a), compute_v=False).e, SQUARE),
    "Svd": (raw_svd, WIDE),
    "TopKAlong": (lambda a: raw_ops.TopKAlong(a.real, 2, 0).values, SIDES),
    "TopKV2": (lambda a: raw_ops.TopKV2(a.real, 2).values, TALL),
    "TridiagonalMatMul": (lambda a, b: raw_ops.TridiagonalMatMul(a, 2 * a, a + 1, b), (1, 3), SQUARE),
    "TridiagonalSolve": (lambda a, b: raw_ops.TridiagonalSolve(a + 1, b), SQUARE, SIDES),
}
CASES = FACES | RAW
# A range's length depends on its values, so it has tests of its own.
RANGES = {"arange", "Range"}


def function_of(name):
    """It gives a flat tuple."""
    return lambda *arrays: tuple(leaves(CASES[name][0](*arrays)))


def inputs_of(name, dtype=np.float64, seed=0):
    """Matrices are well conditioned, and their values are well apart."""
    rng, arrays = np.random.default_rng(seed), []
    for at, shape in enumerate(CASES[name][1:]):
        real, imaginary = rng.uniform(-0.3, 0.3, (2, *shape))
        x = real + 1j * imaginary if np.dtype(dtype).kind == "c" else real
        diagonal = np.eye(*shape[-2:]) * (2 + np.arange(shape[-1])) ** (1 - 1.5 * at) if len(shape) > 1 else 1
        arrays.append(np.asarray(x + diagonal, dtype))
    return arrays


def assert_close(got, wanted, tolerance=1e-10):
    for x, y in zip(got, wanted, strict=True):
        np.testing.assert_allclose(np.asarray(x), y, rtol=tolerance, atol=tolerance, strict=True)
