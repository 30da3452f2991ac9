//! Picks a dtype's lane for whichever real lane a back end brings.
//!
//! A body is instantiated per family and width, not per dtype, so `f16`, `bf16` and `f32` share their code.

use super::{Field, Float, Integer, Natural, Ring, Signed};
use crate::dtype::Complex;
use crate::dtype::sets::{Complexes, Integers, Naturals, Reals};

/// Its lane is the real lane itself.
pub trait OfFloat {}

impl OfFloat for Reals {}

macro_rules! families {
    ($($set:ident: $lanes:ident { $($family:ident => $lane:ty),* })*) => {$(
        pub trait $set {
            type Lane<R: Float>: $lanes<Real = R>;
        }

        $(impl $set for $family {
            type Lane<R: Float> = $lane;
        })*
    )*};
}

families! {
    OfField: Field { Reals => R, Complexes => Complex<R> }
    OfComplexFloat: Field { Complexes => Complex<R> }
    OfRing: Ring { Reals => R, Complexes => Complex<R>, Integers => R::Int }
    OfSigned: Signed { Reals => R, Integers => R::Int }
    OfIndex: Integer { Integers => R::Int }
    OfInteger: Integer { Integers => R::Int, Naturals => Natural<R> }
    OfUnsigned: Integer { Naturals => Natural<R> }
}
