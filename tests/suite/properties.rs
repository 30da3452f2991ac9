//! The properties that every op gets from its spec.

use opsmith::linalg::*;
use opsmith::*;

macro_rules! conforms {
    ($($op:ident)*) => {
        paste::paste! {$(
            #[test]
            fn [<$op:snake _conforms>]() {
                conformance::check($op::op()).unwrap();
            }
        )*}

        #[test]
        fn every_built_in_op_is_checked() {
            let checked = [$($op::op().name()),*];
            assert_eq!(registry::built_in().ops().find(|op| !checked.contains(&op.name())).map(|op| op.name()), None);
        }
    };
}

conforms! {
    ArgMax ArgMin TopK TopKAlong InTopK InTopKV1 TopKHit DataFormatDimMap DataFormatVecPermute Range LinSpace
    Cholesky TriangularSolve Matmul Lu Determinant LogDeterminant Inverse Solve Qr Eigh Svd
    BandedTriangularSolve TridiagonalMatmul TridiagonalSolve
    SolveLeastSquares PseudoInverse CholeskyGrad Eig Exponential Logarithm SquareRoot
    Polar NearestRotation HermitianFunction PermutationToPivots PivotsToPermutation
}
