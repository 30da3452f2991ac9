//! The numbers that an op's body computes with.
//!
//! A *lane* holds one number for each of several items of a batch: a scalar, a vector register with an item in
//! each element, or a variable of a traced graph. A body cannot see the values, so it never branches on them: it
//! [`select`]s, [`iterate`]s with a cap, and [`require`]s conditions per item. Every operation rounds as IEEE 754 says
//! on every instruction set, so an item's result does not depend on its neighbours.
//!
//! The traits are sealed, except [`Lanewise`]. Users bound their types by those of `opsmith::body`, which enforce `#[lanewise]`.

pub(crate) mod checked;
mod complex;
mod control;
#[doc(hidden)]
pub(crate) mod derivative;
#[doc(hidden)]
pub(crate) mod family;
pub(crate) mod fit;
mod integer;
mod math;
mod natural;
#[doc(hidden)]
pub(crate) mod notation;
mod operators;
#[doc(hidden)]
pub(crate) mod pairwise;
mod plain;
#[doc(hidden)]
pub(crate) mod pool;
pub(crate) mod simd;
#[doc(hidden)]
pub(crate) mod steps;
#[doc(hidden)]
pub(crate) mod symbolic;
mod traits;

pub use crate::tensor::dim::{Const, Dim, Dyn, Longer, Shorter};
pub use checked::{Checked, require};
pub use control::{Limit, Outcome, State, iterate, iterate_best, repeat, select};
pub use derivative::{stop_gradient, with_derivative};
pub use integer::{Integer, UInt};
pub use natural::Natural;
pub use plain::Plain;
pub use traits::{Boolean, Field, Float, Int, Lanewise, Mask, Real, Ring, Signed};

pub(crate) use checked::Verdict;
pub(crate) use operators::{derived_operators, operators, real_field};
pub(crate) use simd::Entries;

pub(crate) use sealed::Sealed;

mod sealed {
    /// A [`Ring`](super::Ring) that has this is laid out as one real lane, or two if complex, and any bits are valid.
    pub trait Sealed {}
}
