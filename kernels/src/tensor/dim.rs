//! The length of a matrix's side, known to the compiler or not.

use std::fmt::Debug;

/// [`Const`], [`Dyn`], or one made from those. It is sealed.
pub trait Dim: Copy + Debug + Send + Sync + sealed::Sealed + 'static {
    /// The length, if the compiler knows it.
    const FIXED: Option<usize>;
    /// Room for a fixed length's worth of `X`.
    #[doc(hidden)]
    type Array<X>;
    /// `Yes` if the compiler knows the length, and otherwise `No`.
    #[doc(hidden)]
    type IfFixed<Yes, No>;

    /// The length.
    fn get(self) -> usize;

    /// A constant ignores `length`.
    #[doc(hidden)]
    fn with_length(length: usize) -> Self;

    /// The length as a traced loop has it.
    #[doc(hidden)]
    #[inline(always)]
    fn length(self) -> Length {
        Length::Fixed(self.get())
    }
}

/// A length as a traced body has it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Length {
    /// It is part of the graph.
    Fixed(usize),
    /// It is the call's dimension with this index.
    Dim(usize),
}

/// A length known to the compiler. A matrix with two of them lives in registers or on the stack.
#[derive(Clone, Copy, Debug, Default)]
pub struct Const<const N: usize>;

/// A length known at run time.
#[derive(Clone, Copy, Debug)]
pub struct Dyn(usize);

impl<const N: usize> Dim for Const<N> {
    const FIXED: Option<usize> = Some(N);
    type Array<X> = [X; N];
    type IfFixed<Yes, No> = Yes;

    #[inline(always)]
    fn get(self) -> usize {
        N
    }

    #[inline(always)]
    fn with_length(_: usize) -> Self {
        Self
    }
}

impl Dim for Dyn {
    const FIXED: Option<usize> = None;
    type Array<X> = [X; 0];
    type IfFixed<Yes, No> = No;

    #[inline(always)]
    fn get(self) -> usize {
        self.0
    }

    #[inline(always)]
    fn with_length(length: usize) -> Self {
        Self(length)
    }
}

/// The longer of two dimensions. It is constant if both are.
#[derive(Clone, Copy, Debug)]
pub struct Longer<A, B>(pub A, pub B);

/// The shorter of two dimensions. It is constant if both are.
#[derive(Clone, Copy, Debug)]
pub struct Shorter<A, B>(pub A, pub B);

macro_rules! extremes {
    ($($name:ident: $beats:tt, $array:ty;)*) => {$(
        impl<A: Dim, B: Dim> Dim for $name<A, B> {
            const FIXED: Option<usize> = match (A::FIXED, B::FIXED) {
                (Some(a), Some(b)) => Some(if a $beats b { a } else { b }),
                _ => None,
            };
            type Array<X> = $array;
            type IfFixed<Yes, No> = A::IfFixed<B::IfFixed<Yes, No>, No>;

            #[inline(always)]
            fn get(self) -> usize {
                let (a, b) = (self.0.get(), self.1.get());
                if a $beats b { a } else { b }
            }

            #[inline(always)]
            fn with_length(length: usize) -> Self {
                Self(A::with_length(length), B::with_length(length))
            }
        }

        impl<A, B> sealed::Sealed for $name<A, B> {}
    )*};
}

extremes! {
    Longer: >, (A::Array<X>, B::Array<X>);
    Shorter: <, A::Array<X>;
}

pub(crate) mod sealed {
    pub trait Sealed {}
    impl<const N: usize> Sealed for super::Const<N> {}
    impl Sealed for super::Dyn {}
}
