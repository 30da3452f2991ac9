//! Ranks that the compiler knows, and the arithmetic on them that appears in ops' signatures.

/// A rank from 0 to 8, known to the compiler.
#[derive(Clone, Copy, Debug)]
pub enum Rank<const R: usize> {}

/// A rank that is checked at run time.
#[derive(Clone, Copy, Debug)]
pub enum DynRank {}

/// [`Rank`] or [`DynRank`]. It is sealed.
#[diagnostic::on_unimplemented(message = "`{Self}` is not a rank: a tensor has at most 8 axes")]
pub trait Ranked: sealed::Sealed + Copy + Send + Sync + 'static {
    /// The rank, if it is static.
    const STATIC: Option<usize>;
    #[doc(hidden)]
    type Next: Ranked;
    #[doc(hidden)]
    type Previous: Ranked;
    #[doc(hidden)]
    type Max<Other: Ranked>: Ranked;
}

/// The rank of a batch of vectors.
pub type Vectors<Batch> = <Batch as Ranked>::Next;
/// The rank of a batch of matrices.
pub type Matrices<Batch> = Vectors<Vectors<Batch>>;
/// The rank of two batches broadcast together.
pub type Broadcast<A, B> = <A as Ranked>::Max<B>;

/// A rank with `AXES` axes or more.
#[diagnostic::on_unimplemented(message = "`{Self}` has too few axes for this op", label = "needs {AXES} or more")]
pub trait AtLeast<const AXES: usize>: Ranked {
    /// The rank that is left without them.
    type Rest: Ranked;
}

/// A rank with `AXES` axes or fewer.
#[diagnostic::on_unimplemented(message = "`{Self}` has too many axes for this op", label = "takes {AXES} or fewer")]
pub trait AtMost<const AXES: usize>: Ranked {}

mod sealed {
    pub trait Sealed {}
    impl<const R: usize> Sealed for super::Rank<R> {}
    impl Sealed for super::DynRank {}
}

impl Ranked for DynRank {
    const STATIC: Option<usize> = None;
    type Next = Self;
    type Previous = Self;
    type Max<Other: Ranked> = Self;
}

impl<const AXES: usize> AtLeast<AXES> for DynRank {
    type Rest = Self;
}

impl<const AXES: usize> AtMost<AXES> for DynRank {}

impl Ranked for Rank<0> {
    const STATIC: Option<usize> = Some(0);
    type Next = Rank<1>;
    type Previous = Self;
    type Max<Other: Ranked> = Other;
}

macro_rules! successors {
    ($($rank:literal => $next:ty),*) => {$(
        impl Ranked for Rank<$rank> {
            const STATIC: Option<usize> = Some($rank);
            type Next = $next;
            type Previous = Rank<{ $rank - 1 }>;
            type Max<Other: Ranked> = Vectors<Broadcast<Self::Previous, Other::Previous>>;
        }
    )*};
}
successors!(1 => Rank<2>, 2 => Rank<3>, 3 => Rank<4>, 4 => Rank<5>, 5 => Rank<6>, 6 => Rank<7>, 7 => Rank<8>);
// A ninth axis is refused at run time.
successors!(8 => DynRank);

macro_rules! compare {
    () => {};
    ($low:literal $($high:literal)*) => {
        compare!(@pairs $low: $low $($high)*);
        compare!($($high)*);
    };
    (@pairs $low:literal: $($high:literal)*) => {$(
        #[doc(hidden)]
        #[diagnostic::do_not_recommend]
        impl AtLeast<$low> for Rank<$high> {
            type Rest = Rank<{ $high - $low }>;
        }

        #[doc(hidden)]
        #[diagnostic::do_not_recommend]
        impl AtMost<$high> for Rank<$low> {}
    )*};
}
compare!(0 1 2 3 4 5 6 7 8);
