//! The value of an attribute.

use super::spec::AttrKind;
use crate::dtype::DType;
use opsmith_float_mode::DefaultMode;
use std::fmt;
use std::hint::black_box;

/// An attribute's value in a call through the registry.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum AttrValue<'a> {
    /// A switch.
    Bool(bool),
    /// An integer.
    Int(i64),
    /// A real number.
    Float(f64),
    /// Text.
    Str(&'a str),
    /// The dtype of an output.
    DType(DType),
}

/// The type of an attribute in the typed form.
pub trait FromAttr<'a> {
    /// # Panics
    /// If the value was not checked against the spec.
    fn from_attr(value: AttrValue<'a>) -> Self;
}

macro_rules! conversions {
    ($($ty:ty => $variant:ident),*) => {$(
        impl<'a> From<$ty> for AttrValue<'a> {
            #[inline]
            fn from(value: $ty) -> Self {
                Self::$variant(value.into())
            }
        }

        impl<'a> FromAttr<'a> for $ty {
            #[inline]
            fn from_attr(value: AttrValue<'a>) -> Self {
                let typed = if let AttrValue::$variant(value) = value { <$ty>::try_from(value).ok() } else { None };
                typed.expect("attributes are checked before they are read")
            }
        }
    )*};
}
conversions!(bool => Bool, i64 => Int, i32 => Int, u32 => Int, f64 => Float, &'a str => Str, DType => DType);

impl AttrKind {
    /// The value as this kind holds it, if it can.
    pub(crate) fn admit(self, value: AttrValue<'_>) -> Option<AttrValue<'_>> {
        match (self, value) {
            (Self::Float, AttrValue::Int(int)) => {
                let _mode = DefaultMode::enter();
                // The conversion must not be moved out from under the guard.
                Some(AttrValue::Float(black_box(black_box(int) as f64)))
            }
            (Self::Count, AttrValue::Int(int)) => u32::try_from(int).is_ok().then_some(value),
            (Self::Bool, AttrValue::Bool(_))
            | (Self::Int, AttrValue::Int(_))
            | (Self::Float, AttrValue::Float(_))
            | (Self::Str, AttrValue::Str(_))
            | (Self::Type(_) | Self::Complex, AttrValue::DType(_)) => Some(value),
            _ => None,
        }
    }

    pub(crate) fn description(self) -> &'static str {
        match self {
            Self::Bool => "a bool",
            Self::Int => "an integer",
            Self::Count => "an integer from 0 to 4294967295",
            Self::Float => "a number",
            Self::Str => "a string",
            Self::Type(_) | Self::Complex => "a dtype",
        }
    }

    /// Some value of this kind.
    pub(crate) fn example(self) -> AttrValue<'static> {
        match self {
            Self::Bool => AttrValue::Bool(false),
            Self::Int | Self::Count => AttrValue::Int(1),
            Self::Float => AttrValue::Float(1.0),
            Self::Str => AttrValue::Str(""),
            Self::Type(_) => AttrValue::DType(DType::I64),
            Self::Complex => AttrValue::DType(DType::C128),
        }
    }
}

impl fmt::Display for AttrValue<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bool(value) => value.fmt(f),
            Self::Int(value) => value.fmt(f),
            Self::Float(value) => write!(f, "{value:?}"),
            Self::Str(value) => write!(f, "{value:?}"),
            Self::DType(value) => value.fmt(f),
        }
    }
}
