//! What the body of an op computes with. Import all of it beside a spec: `use opsmith::body::*`.
//!
//! A *lane* holds one number for each of several items of a batch. A body cannot see the values, so it never branches
//! on them: it [`select`]s, [`iterate`]s with a cap, and [`require`]s conditions per item. What lanes can do is listed
//! in [`methods`]. A function that a body calls needs [`macro@lanewise`].

pub use methods::{Boolean as _, Field as _, Float as _, Integer as _, Ring as _, Signed as _};
pub use opsmith_kernels::lane::*;
pub use opsmith_kernels::{Failure, Large, Line, Lines, Order, Row, Ties};
#[cfg(feature = "mat")]
pub use opsmith_linalg::{
    CholeskyFactor, Columns, EighFactors, LuFactors, Mat, PolarFactors, QrFactors, Rows, Scatter, SvdFactors, Sweep,
    Table, Triangle, Vector,
};
#[cfg(all(feature = "mat", feature = "gradients"))]
pub use opsmith_linalg::{gradient, jacobian};
pub use opsmith_macros::{State, helper as lanewise, op};

/// As the result of an op, the sum of what its items give. The body gives one term, as a plain `Term`.
pub type Sum<Term> = Term;

/// What each kind of lane can do. As a bound, use the trait of the same name in [`body`](super).
pub mod methods {
    pub use opsmith_kernels::lane::{Boolean, Field, Float, Integer, Ring, Signed, State};
}

macro_rules! bounds {
    ($($name:ident $missing:literal;)*) => {$(
        #[doc = concat!("The bound that gives [`methods::", stringify!($name), "`] to an op or a `#[lanewise]` item.")]
        ///
        /// Never write its parameter: the attribute does, which is how the compiler notices a forgotten one.
        #[diagnostic::on_unimplemented(message = $missing)]
        pub trait $name<Mark = mark::Unmarked>: methods::$name {}

        impl<T: methods::$name, Mark: mark::Inlined> $name<Mark> for T {}
    )*};
}

bounds! {
    Boolean "this needs a mask, which `{Self}` is not";
    Field "this needs a `Field`, and `{Self}` is not known to be one";
    Float "this needs a `Float`, and `{Self}` is not known to be one";
    Integer "this needs an `Integer`, and `{Self}` is not known to be one";
    Ring "this needs a lane, which `{Self}` is not";
    Signed "this needs a `Signed`, and `{Self}` is not known to be one";
    State "this needs lanes, matrices, a tuple of those or a struct that derives `State`, which `{Self}` is not";
}

pub(crate) mod mark {
    #[doc(hidden)]
    pub struct Marked;
    pub struct Unmarked;

    #[diagnostic::on_unimplemented(
        message = "this uses an item that lacks `#[lanewise]`",
        label = "without it, lanes lose their vector instructions and run 20 times slower",
        note = "put `#[lanewise]` on the function, `impl` block or struct that has the bound below"
    )]
    pub trait Inlined {}

    #[diagnostic::do_not_recommend]
    impl Inlined for Marked {}
}
