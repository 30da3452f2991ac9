//! The named sets of dtypes. The bound on a spec's first type parameter picks one.

use super::Element;

/// The families of dtypes, each of which has one kind of lane.
pub struct Reals;
pub struct Complexes;
pub struct Integers;
pub struct Naturals;

/// Hands the members of a set to a macro.
#[doc(hidden)]
#[macro_export]
macro_rules! __members {
    (Ordered => $($then:tt)*) => { $crate::__with!([bool u8 u16 u32 u64 i8 i16 i32 i64 f16 bf16 f32 f64] $($then)*) };
    (Signed => $($then:tt)*) => { $crate::__with!([i16 i32 i64 f16 bf16 f32 f64] $($then)*) };
    (Index => $($then:tt)*) => { $crate::__with!([i16 u16 i32 i64] $($then)*) };
    (Integer => $($then:tt)*) => { $crate::__with!([i32 i64 u32 u64] $($then)*) };
    (Unsigned => $($then:tt)*) => { $crate::__with!([u32 u64] $($then)*) };
    (Float => $($then:tt)*) => { $crate::__with!([f16 bf16 f32 f64] $($then)*) };
    (Field => $($then:tt)*) => { $crate::__with!([f16 bf16 f32 f64 c64 c128] $($then)*) };
    (ComplexFloat => $($then:tt)*) => { $crate::__with!([c64 c128] $($then)*) };
    (Ring => $($then:tt)*) => { $crate::__with!([i16 i32 i64 f16 bf16 f32 f64 c64 c128] $($then)*) };
}

/// The members by name, out of reach of what a caller's scope may call `f16`.
#[doc(hidden)]
pub mod types {
    pub use crate::dtype::{bf16, c64, c128, f16};
    pub use std::primitive::{bool, f32, f64, i8, i16, i32, i64, u8, u16, u32, u64};
}

/// An array with one element per member, in which `$T` is that member's type.
#[doc(hidden)]
#[macro_export]
macro_rules! __with {
    ([$($member:ident)*] $T:ident => $each:expr) => {
        [$({
            type $T = $crate::__private::types::$member;
            $each
        }),*]
    };
}

macro_rules! sets {
    ($($(#[$doc:meta])* $set:ident ($($bound:tt)*) $wanted:literal;)*) => {$(
        $(#[$doc])*
        #[diagnostic::on_unimplemented(message = "this op does not take the dtype `{Self}`", label = $wanted)]
        pub trait $set: $($bound)* {}

        const _: &[()] = &__members!($set => Member => { #[diagnostic::do_not_recommend] impl $set for Member {} });
    )*};
}

sets! {
    /// What can be ranked: `bool`, every integer and every real float.
    Ordered (Element + super::Keyed) "expected a bool, an integer or a real float";
    /// `i16`, `i32`, `i64` and the real floats.
    Signed (Ordered + Ring) "expected i16, i32, i64 or a real float";
    /// What holds a position: `i16`, `u16`, `i32` and `i64`.
    Index (Ordered) "expected i16, u16, i32 or i64";
    /// The integers that fill a lane: `i32`, `i64`, `u32` and `u64`.
    Integer (Ordered) "expected i32, i64, u32 or u64";
    /// `u32` and `u64`.
    Unsigned (Integer) "expected u32 or u64";
    /// The real floats: `f16`, `bf16`, `f32` and `f64`. The first two compute in `f32`.
    Float (Signed + Field) "expected f16, bf16, f32 or f64";
    /// What can be divided: the real floats, `c64` and `c128`.
    Field (Ring) "expected a real or complex float";
    /// The complex floats: `c64` and `c128`.
    ComplexFloat (Field) "expected c64 or c128";
    /// What can be multiplied: the fields, `i16`, `i32` and `i64`. Integers wrap around.
    Ring (Element) "expected a real or complex float, i16, i32 or i64";
}
