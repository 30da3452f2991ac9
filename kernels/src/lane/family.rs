//! Picks a dtype's lane for whichever real lane a back end brings.
//!
//! A body is instantiated per family and width, not per dtype, so `f16`, `bf16` and `f32` share their code.

use crate::dtype::Complex;
use crate::lane;

pub struct Reals;
pub struct Complexes;
pub struct Integers;

/// Its lane is the real lane itself.
pub trait Float {}

impl Float for Reals {}

macro_rules! families {
    ($($set:ident: $lanes:ident { $($family:ident => $lane:ty),* })*) => {$(
        pub trait $set {
            type Lane<R: lane::Float>: lane::$lanes<Real = R>;
        }

        $(impl $set for $family {
            type Lane<R: lane::Float> = $lane;
        })*
    )*};
}

families! {
    Field: Field { Reals => R, Complexes => Complex<R> }
    ComplexFloat: Field { Complexes => Complex<R> }
    Ring: Ring { Reals => R, Complexes => Complex<R>, Integers => R::Int }
    Signed: Signed { Reals => R, Integers => R::Int }
    Index: Integer { Integers => R::Int }
}
