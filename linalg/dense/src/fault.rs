//! The ways in which an operation fails.

/// Why a matrix has no result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// A pivot is zero, NaN or only rounding error.
    Singular,
    /// A Cholesky pivot is not finite, or not positive by more than its rounding error.
    NotPositiveDefinite,
    /// An iterative method was given an infinity or a NaN.
    NotFinite,
    /// An iteration reached its cap.
    NotConverged,
    /// A square root or a logarithm would not be real, or is lost in rounding so near the negative axis.
    NegativeEigenvalue,
    /// Working memory could not be allocated.
    OutOfMemory,
}
