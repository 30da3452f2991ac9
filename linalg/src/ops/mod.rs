//! Batched linear algebra. The last two axes of an input are a matrix, and the others a batch that broadcasts.
//!
//! `f16` and `bf16` compute in `f32`. A matrix that fails makes the call an error that names the lowest such batch
//! index; `run_with_status` gives all the results, and a status for each.
//!
//! Each op is built with the feature of its name, such as `triangular-solve`, and all of them with `linalg`.

#[cfg(feature = "banded-triangular-solve")]
mod banded_triangular_solve;
#[cfg(feature = "cholesky")]
mod cholesky;
#[cfg(feature = "cholesky-grad")]
mod cholesky_grad;
#[cfg(all(feature = "all", feature = "gradients"))]
mod derivative;
#[cfg(feature = "determinant")]
mod determinant;
#[cfg(feature = "eig")]
mod eig;
#[cfg(feature = "eigh")]
mod eigh;
#[cfg(feature = "exponential")]
mod exponential;
#[cfg(feature = "hermitian-function")]
mod hermitian_function;
#[cfg(feature = "inverse")]
mod inverse;
#[cfg(feature = "logarithm")]
mod logarithm;
#[cfg(feature = "lu")]
mod lu;
#[cfg(feature = "matmul")]
mod matmul;
#[cfg(feature = "polar")]
mod polar;
#[cfg(feature = "pseudo-inverse")]
mod pseudo_inverse;
#[cfg(feature = "qr")]
mod qr;
mod samples;
#[cfg(feature = "solve")]
mod solve;
#[cfg(feature = "solve-least-squares")]
mod solve_least_squares;
#[cfg(feature = "square-root")]
mod square_root;
#[cfg(feature = "svd")]
mod svd;
#[cfg(feature = "triangular-solve")]
mod triangular_solve;
#[cfg(feature = "tridiagonal")]
mod tridiagonal;

opsmith_kernels::__export_ops! {
    // file: struct function, ..
    #[cfg(feature = "banded-triangular-solve")] banded_triangular_solve: BandedTriangularSolve banded_triangular_solve;
    #[cfg(feature = "cholesky")] cholesky: Cholesky cholesky;
    #[cfg(feature = "cholesky-grad")] cholesky_grad: CholeskyGrad cholesky_grad;
    #[cfg(feature = "determinant")] determinant: Determinant determinant, LogDeterminant log_determinant;
    #[cfg(feature = "eig")] eig: Eig eig;
    #[cfg(feature = "eigh")] eigh: Eigh eigh;
    #[cfg(feature = "exponential")] exponential: Exponential exponential;
    #[cfg(feature = "hermitian-function")] hermitian_function: HermitianFunction hermitian_function;
    #[cfg(feature = "inverse")] inverse: Inverse inverse;
    #[cfg(feature = "logarithm")] logarithm: Logarithm logarithm;
    #[cfg(feature = "lu")] lu: Lu lu, PermutationToPivots permutation_to_pivots, PivotsToPermutation pivots_to_permutation;
    #[cfg(feature = "matmul")] matmul: Matmul matmul;
    #[cfg(feature = "polar")] polar: NearestRotation nearest_rotation, Polar polar;
    #[cfg(feature = "pseudo-inverse")] pseudo_inverse: PseudoInverse pseudo_inverse;
    #[cfg(feature = "qr")] qr: Qr qr;
    #[cfg(feature = "solve")] solve: Solve solve;
    #[cfg(feature = "solve-least-squares")] solve_least_squares: SolveLeastSquares solve_least_squares;
    #[cfg(feature = "square-root")] square_root: SquareRoot square_root;
    #[cfg(feature = "svd")] svd: Svd svd;
    #[cfg(feature = "triangular-solve")] triangular_solve: TriangularSolve triangular_solve;
    #[cfg(feature = "tridiagonal")] tridiagonal: TridiagonalMatmul tridiagonal_matmul, TridiagonalSolve tridiagonal_solve;
}

/// What each op needs.
mod prelude {
    pub(super) use super::samples::*;
    #[cfg(feature = "large")]
    pub(super) use crate::large::*;
    pub(super) use crate::mat::{Mat, Vector};
    pub(super) use crate::threshold::Threshold;
    pub(super) use opsmith_kernels::lane::Checked;
    pub(super) use opsmith_kernels::law::{Grid, Trial};
    pub(super) use opsmith_kernels::{Result, Status};
    pub(super) use opsmith_macros::op;

    /// An op's kernels for one kind of device, of those that are built.
    macro_rules! native {
        ($(cpu::$shortcut:ident,)? cuda::$kernel:ident) => {
            &[
                $(&cpu::$shortcut,)?
                #[cfg(feature = "cuda")]
                &cuda::$kernel,
            ]
        };
    }
    pub(super) use native;

    /// An op's outputs as a formula in its tensor inputs, for the derivatives that no graph gives.
    #[cfg(all(feature = "all", feature = "gradients"))]
    macro_rules! formula {
        (|$arguments:pat_param, $inputs:pat_param| $outputs:expr) => {
            Some(|call| {
                #[allow(unused_imports)]
                use crate::formula::{Part, Routine};
                crate::ops::derivative::run(call, |$arguments, inputs| {
                    let &$inputs = inputs else { unreachable!("it has the op's inputs") };
                    $outputs.into()
                })
            })
        };
    }
    #[cfg(not(all(feature = "all", feature = "gradients")))]
    macro_rules! formula {
        ($($unused:tt)*) => {
            None
        };
    }
    pub(super) use formula;
}
