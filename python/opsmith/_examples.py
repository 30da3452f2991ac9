"""An example for each built-in op's docstring. The registry has only Rust ones."""

from types import ModuleType

# What follows the op's name in a call, and its value.
_EXAMPLES = {
    "ArgMax": ("([[1, 9, 3], [7, 2, 5]], dimension=1)", [1, 0]),
    "ArgMin": ("([[1, 9, 3], [7, 2, 5]], dimension=1)", [0, 1]),
    "BandedTriangularSolve": ("([[2, 4], [0, 1]], rhs=[[2], [9]])", [[1.0], [2.0]]),
    "BatchMatMulV2": ("([[1, 2], [3, 4]], [[1], [10]], adj_x=True)", [[31], [42]]),
    "Cholesky": ("([[4, 2], [2, 10]])", [[2.0, 0.0], [1.0, 3.0]]),
    "CholeskyGrad": ("(l=[[2]], grad=[[1]])", [[0.25]]),
    "DataFormatDimMap": ('([1, 3], src_format="NHWC", dst_format="NCHW")', [2, 1]),
    "DataFormatVecPermute": ('([8, 480, 640, 3], src_format="NHWC", dst_format="NCHW")', [8, 3, 480, 640]),
    "Eig": ("([[3, 1], [0, -2]], Tout=np.complex128).e.real", [-2.0, 3.0]),
    "HermitianFunction": ('([[4, 0], [0, 9]], function="sqrt")', [[2.0, 0.0], [0.0, 3.0]]),
    "InTopK": ("([[0.1, 0.7, 0.2], [0.5, 0.1, 0.4]], targets=[2, 1], k=2)", [True, False]),
    "InTopKV2": ("([[0.1, 0.7, 0.2], [0.5, 0.1, 0.4]], targets=[2, 1], k=2)", [True, False]),
    "LinSpace": ("(start=0, stop=1, num=3)", [0.0, 0.5, 1.0]),
    "LogMatrixDeterminant": ("([[[0, 2], [3, 0]], [[1, 1], [1, 1]]]).sign", [-1.0, 0.0]),
    "Lu": ("([[1, 3], [2, 4]]).lu", [[2.0, 4.0], [0.5, 1.0]]),
    "MatrixDeterminant": ("([[[2, 1], [0, 4]], [[0, 1], [1, 0]]])", [8.0, -1.0]),
    "MatrixExponential": ("([[0, 2], [0, 0]])", [[1.0, 2.0], [0.0, 1.0]]),
    "MatrixInverse": ("([[2, 1], [2, 2]])", [[1.0, -0.5], [-1.0, 1.0]]),
    "MatrixLogarithm": ("([[-1 + 0j]]).round(2)", [[3.14j]]),
    "MatrixPseudoInverse": ("([[3, 4]]).round(6)", [[0.12], [0.16]]),
    "MatrixSolve": ("([[2, 1], [0, 4]], rhs=[[4], [8]])", [[1.0], [2.0]]),
    "MatrixSolveLs": ("([[1], [1]], rhs=[[1], [3]], l2_regularizer=0).round(6)", [[2.0]]),
    "MatrixSquareRoot": ("([[4, 8], [0, 4]])", [[2.0, 2.0], [0.0, 2.0]]),
    "MatrixTriangularSolve": ("([[2, 0], [1, 4]], rhs=[[2], [9]])", [[1.0], [2.0]]),
    "NearestRotation": ("([[3, 0], [0, -2]])", [[1.0, 0.0], [0.0, 1.0]]),
    "PermutationToPivots": ("([2, 0, 1])", [2, 2, 2]),
    "PivotsToPermutation": ("([2, 2, 2])", [2, 0, 1]),
    "Polar": ("([[0, -2], [3, 0]]).p", [[3.0, 0.0], [0.0, 2.0]]),
    "Qr": ("([[3], [4]]).r.round(6)", [[-5.0]]),
    "Range": ("(start=1, limit=10, delta=4)", [1, 5, 9]),
    "SelfAdjointEigV2": ("([[2, 1], [1, 2]]).e.round(6)", [1.0, 3.0]),
    "Svd": ("([[0, 2], [3, 0]]).s.round(6)", [3.0, 2.0]),
    "TopKAlong": ("([[3, 9], [1, 8], [2, 7]], k=1, axis=0, largest=False).values", [[1, 7]]),
    "TopKHit": ('([[0.5, 0.5]], targets=[1], k=1, ties="optimistic")', [True]),
    "TopKV2": ("([3, 9, 1, 9], k=3).indices", [1, 3, 0]),
    "TridiagonalMatMul": ("([[1, 0]], [[2, 4]], [[0, 3]], rhs=[[1], [10]])", [[12.0], [43.0]]),
    "TridiagonalSolve": ("([[1, 0], [2, 4], [0, 1]], rhs=[[4], [9]])", [[1.0], [2.0]]),
}


def add_to(raw_ops: ModuleType) -> None:
    for name, (call, value) in _EXAMPLES.items():
        example = f">>> opsmith.raw_ops.{name}{call}.tolist()\n{value}"
        getattr(raw_ops, name).__doc__ += f"\n\nExamples\n--------\n{example}"
