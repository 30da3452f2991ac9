//! What the macros rewrite the notation of a body into.

mod adaptors;
mod conditions;
mod integers;
mod numbers;
mod operands;

pub use conditions::{Equality, Inequality, Logic, holds};
pub use integers::{Side, Whole};
pub use numbers::{Fractional, IntoLane, Literal, Scalar, from};
pub use operands::{Factor, dividend, factor, flipped, shifted_left, shifted_right};

/// Every body has these in scope.
pub mod methods {
    pub use super::adaptors::{OnArray as _, OnIterator as _, OnOption as _, OnOthers as _};
    pub use super::integers::{Cast as _, OtherBound as _, WholeBound as _};
    pub use super::numbers::{NamedFloat as _, NamedOther as _};
    pub use crate::lane::{Boolean as _, Dim as _, Field as _, Float as _, Integer as _, Ring as _, Signed as _};
}
