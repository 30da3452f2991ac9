//! Conditions that pass plain values through, and explain why they refuse lanes.

use crate::lane::Boolean;
use opsmith_macros::lanewise;

/// What `&&` and `||` can take.
pub trait Logic: Copy {
    /// Whether it is `value` for sure, so that the other side need not be looked at.
    fn is_surely(self, value: bool) -> bool;
}

#[lanewise]
impl Logic for bool {
    fn is_surely(self, value: bool) -> bool {
        self == value
    }
}

#[lanewise]
impl<M: Boolean> Logic for M {
    fn is_surely(self, _: bool) -> bool {
        false
    }
}

/// What `if` and `while` can take.
#[diagnostic::on_unimplemented(
    message = "a body cannot branch on lanes, since the items that run side by side may disagree",
    label = "this is not one `bool`",
    note = "choose with `select(mask, yes, no)`, loop with `iterate`, and fail with `require`"
)]
pub trait Condition: Into<bool> {}

#[diagnostic::do_not_recommend]
impl Condition for bool {}

#[lanewise]
pub fn holds(condition: impl Condition) -> bool {
    condition.into()
}

macro_rules! comparisons {
    ($($trait:ident: $plain:ident, $($method:ident)*;)*) => {$(
        #[diagnostic::on_unimplemented(
            message = "`{Self}` cannot be compared with an operator",
            label = "an operator gives one `bool`, but lanes have an answer for each item",
            note = "compare lanes with `lt`, `le`, `gt`, `ge`, `eq` or `ne`, as in `select(x.lt(0.0), -x, x)`"
        )]
        pub trait $trait<B: ?Sized> {
            $(fn $method(a: &Self, b: &B) -> bool;)*
        }

        #[diagnostic::do_not_recommend]
        impl<A: $plain<B> + ?Sized, B: ?Sized> $trait<B> for A {$(
            #[inline(always)]
            fn $method(a: &A, b: &B) -> bool {
                $plain::$method(a, b)
            }
        )*}
    )*};
}

comparisons! {
    Equality: PartialEq, eq ne;
    Inequality: PartialOrd, lt le gt ge;
}
