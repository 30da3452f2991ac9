//! Element types, and the named sets of them that ops accept.

mod complex;
pub(crate) mod halves;
pub(crate) mod order;
pub(crate) mod sets;
#[doc(hidden)]
pub(crate) mod value;

pub use complex::{Complex, c64, c128};
pub use half::{bf16, f16};
pub use sets::{ComplexFloat, Field, Float, Index, Integer, Ordered, Ring, Signed, Unsigned};

pub(crate) use order::{Key, Keyed, Ranking};
pub(crate) use sealed::Stored;
pub(crate) use value::{Convert, Value};

use sets::{Complexes, Integers, Naturals, Reals};
use std::fmt;

/// A type that tensors hold. It is sealed.
#[diagnostic::on_unimplemented(message = "`{Self}` is not a dtype of opsmith")]
pub trait Element: Stored + Convert + Copy + Default + PartialEq + fmt::Debug + Send + Sync + 'static {
    /// The dtype whose layout this type has.
    const DTYPE: DType;
}

/// The dtype of the real part of `T`: itself, unless it is complex.
pub type Real<T> = <T as Stored>::Real;

/// The complex dtype as precise as the one that `T` computes in.
pub type ComplexOf<T> = <T as Stored>::Complex;

#[doc(hidden)]
pub(crate) mod sealed {
    /// How a stored element enters a computation.
    pub trait Stored {
        /// Whether its lanes are real, complex or integer.
        type Family;
        /// The float as wide as its lanes.
        type Word;
        /// The dtype that it computes in.
        type Work: super::Element;
        type Real: super::Element;
        type Complex: super::Element;
    }
}

/// Hands the table of dtypes to a macro.
macro_rules! table {
    ($then:ident $($prefix:tt)*) => {
        $then! { $($prefix)*
            // variant, name, Rust type, lane family, word, computes in, real part
            [Bool "bool" bool, Integers f32 i32, bool]
            [U8 "u8" u8, Integers f32 i32, u8]
            [U16 "u16" u16, Integers f32 i32, u16]
            [U32 "u32" u32, Naturals f32 u32, u32]
            [U64 "u64" u64, Naturals f64 u64, u64]
            [I8 "i8" i8, Integers f32 i32, i8]
            [I16 "i16" i16, Integers f32 i32, i16]
            [I32 "i32" i32, Integers f32 i32, i32]
            [I64 "i64" i64, Integers f64 i64, i64]
            [F16 "f16" $crate::dtype::f16, Reals f32 f32, $crate::dtype::f16]
            [BF16 "bf16" $crate::dtype::bf16, Reals f32 f32, $crate::dtype::bf16]
            [F32 "f32" f32, Reals f32 f32, f32]
            [F64 "f64" f64, Reals f64 f64, f64]
            [C64 "c64" $crate::dtype::c64, Complexes f32 $crate::dtype::c64, f32]
            [C128 "c128" $crate::dtype::c128, Complexes f64 $crate::dtype::c128, f64]
        }
    };
}

macro_rules! define {
    ($([$variant:ident $name:literal $ty:ty, $family:ident $word:ident $work:ty, $real:ty])*) => {
        /// An element type, known at run time.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        #[non_exhaustive]
        pub enum DType {
            $(#[doc = concat!("`", $name, "`")] $variant,)*
        }

        impl DType {
            /// Every dtype.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// Its short name, such as `"bf16"`.
            pub const fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }

            /// Bytes per element.
            #[inline]
            pub const fn size(self) -> usize {
                match self { $(Self::$variant => size_of::<$ty>(),)* }
            }

            /// The dtype of its real part: itself, unless it is complex.
            #[inline]
            pub const fn real(self) -> Self {
                match self { $(Self::$variant => <$real>::DTYPE,)* }
            }

            /// The complex dtype as precise as the one that it computes in.
            #[inline]
            pub const fn complex(self) -> Self {
                match self { $(Self::$variant => <Complex<$word>>::DTYPE,)* }
            }

            /// The dtype that it computes in.
            #[inline]
            pub(crate) const fn work(self) -> Self {
                match self { $(Self::$variant => <$work>::DTYPE,)* }
            }

            pub(crate) const fn align(self) -> usize {
                match self { $(Self::$variant => align_of::<$ty>(),)* }
            }
        }

        $(
            impl Element for $ty {
                const DTYPE: DType = DType::$variant;
            }

            impl Stored for $ty {
                type Family = $family;
                type Word = $word;
                type Work = $work;
                type Real = $real;
                type Complex = Complex<$word>;
            }
        )*
    };
}
table!(define);

/// Evaluates an expression with `$T` as the Rust type of a run-time dtype.
macro_rules! with_dtype {
    ($dtype:expr, $T:ident => $body:expr) => {{
        use $crate::dtype::with_dtype as arms;
        $crate::dtype::table!(arms @match $dtype, $T => $body;)
    }};
    (@match $dtype:expr, $T:ident => $body:expr; $([$variant:ident $name:literal $ty:ty, $($rest:tt)*])*) => {
        match $dtype {
            $($crate::dtype::DType::$variant => {
                type $T = $ty;
                $body
            })*
        }
    };
}
pub(crate) use {table, with_dtype};

impl DType {
    /// The dtype with this [name](Self::name).
    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|dtype| dtype.name() == name)
    }

    /// Whether it has an imaginary part.
    #[inline]
    pub const fn is_complex(self) -> bool {
        self.real() as u8 != self as u8
    }

    /// Whether it is a floating-point type, real or complex.
    #[inline]
    pub const fn is_inexact(self) -> bool {
        !matches!(self.work(), Self::I32 | Self::I64 | Self::U32 | Self::U64)
    }

    /// Whether it fills an integer lane with no sign.
    #[inline]
    pub(crate) const fn has_unsigned_lanes(self) -> bool {
        matches!(self, Self::U32 | Self::U64)
    }

    /// The largest value of an integer dtype.
    pub(crate) fn largest(self) -> i128 {
        with_dtype!(self, T => T::LARGEST)
    }

    /// The distance from 1 to the next number; zero for integers.
    pub(crate) fn epsilon(self) -> f64 {
        with_dtype!(self, T => <T as Convert>::SPACING)
    }
}

impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
