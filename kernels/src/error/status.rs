//! Failure of one item in a batch.

use crate::dtype::{Convert, DType, Element, Stored, Value, c64};
use std::fmt;

/// Why one matrix, row or element has no result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Failure {
    /// A pivot is zero or NaN.
    Singular = 1,
    /// A pivot of a Cholesky factorisation is not positive.
    NotPositiveDefinite,
    /// An entry is infinite or NaN.
    NotFinite,
    /// An iteration reached its cap.
    NotConverged,
    /// A value is outside the op's domain.
    OutOfRange,
    /// A real matrix has no real principal root.
    NegativeEigenvalue,
    /// An index is outside its table.
    IndexOutOfRange,
    /// An integer is divided by zero.
    DivisionByZero,
}

impl Failure {
    /// Every cause.
    pub const ALL: &[Self] = &[
        Self::Singular,
        Self::NotPositiveDefinite,
        Self::NotFinite,
        Self::NotConverged,
        Self::OutOfRange,
        Self::NegativeEigenvalue,
        Self::IndexOutOfRange,
        Self::DivisionByZero,
    ];
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Singular => "is singular",
            Self::NotPositiveDefinite => "is not positive definite",
            Self::NotFinite => "is not finite",
            Self::NotConverged => "did not converge",
            Self::OutOfRange => "is out of range",
            Self::NegativeEigenvalue => "has a negative eigenvalue",
            Self::IndexOutOfRange => "has an index out of range",
            Self::DivisionByZero => "divides by zero",
        })
    }
}

/// The outcome for one item. It is stored as a `u8`: zero, or the number of a [`Failure`].
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Status(pub(crate) u8);

impl Status {
    /// Success.
    pub const OK: Self = Self(0);

    /// Whether the item has a result.
    pub fn is_ok(self) -> bool {
        self == Self::OK
    }

    /// Why the item has no result.
    pub fn failure(self) -> Option<Failure> {
        Failure::ALL.iter().copied().find(|&failure| failure as u8 == self.0)
    }
}

impl From<Failure> for Status {
    fn from(failure: Failure) -> Self {
        Self(failure as u8)
    }
}

impl fmt::Debug for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.failure() {
            Some(failure) => failure.fmt(f),
            None if self.is_ok() => f.write_str("Ok"),
            None => write!(f, "Status({})", self.0),
        }
    }
}

impl Element for Status {
    const DTYPE: DType = DType::U8;
}

impl Stored for Status {
    type Family = ();
    type Word = f32;
    type Work = i32;
    type Real = u8;
    type Complex = c64;
}

impl Convert for Status {
    fn to_value(self) -> Value {
        self.0.to_value()
    }

    fn from_value(value: Value) -> Self {
        Self(u8::from_value(value))
    }
}
