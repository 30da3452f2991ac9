//! The left sides of operators, as the right side needs them.
//!
//! The operator itself stays, so plain integers infer their types as ever. `Way` lets two impls cover the same types.

use opsmith_macros::lanewise;
use std::ops::{BitXor, Mul, Rem, Shl, Shr};

/// The left side stays as it is.
pub struct Usual;

/// What can stand to the right of `Left` in a product. The orphan rule keeps a lane itself from meeting a matrix.
#[diagnostic::on_unimplemented(
    message = "`{Left}` cannot be multiplied by `{Self}`",
    label = "expected numbers of one type, or as many columns on the left as rows on the right",
    note = "`as T` casts, `t()` transposes, `dot` and `outer` multiply vectors, and `zip_map` goes entry by entry"
)]
pub trait Factor<Left, Way> {
    type Left;

    fn left(left: Left) -> Self::Left;
}

macro_rules! factors {
    ($([$($bound:tt)*] $way:ty),*) => {$(
        #[lanewise]
        #[diagnostic::do_not_recommend]
        impl<Left: $($bound)*, Right> Factor<Left, $way> for Right {
            type Left = Left;

            fn left(left: Left) -> Left {
                left
            }
        }
    )*};
}
factors!([Mul<Right>] Usual, [Never] ());

#[lanewise]
pub fn factor<Left, Right: Factor<Left, Way>, Way>(left: Left, _: &Right) -> Right::Left {
    Right::left(left)
}

/// Nothing has it. With a second impl to choose from, the compiler reports a trait of ours, and not the operator too.
pub trait Never {}

macro_rules! only_for_integers {
    ($($function:ident: $trait:ident for $operator:ident, $message:literal, $note:literal;)*) => {$(
        #[diagnostic::on_unimplemented(message = $message, note = $note)]
        pub trait $trait<Right, Way> {
            type Same;

            fn same(self) -> Self::Same;
        }

        only_for_integers!(@same $trait: [$operator<Right>] Usual, [Never] ());

        #[lanewise]
        pub fn $function<Left: $trait<Right, Way>, Right, Way>(left: Left, _: &Right) -> Left::Same {
            left.same()
        }
    )*};
    (@same $trait:ident: $([$($bound:tt)*] $way:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        impl<Left: $($bound)*, Right> $trait<Right, $way> for Left {
            type Same = Self;

            #[inline(always)]
            fn same(self) -> Self {
                self
            }
        }
    )*};
}

only_for_integers! {
    dividend: Dividend for Rem, "`{Self}` has no such `%`: among lanes, only integers have it",
        "for floats there are `fract`, and `x - (x / y).trunc() * y`";
    shifted_left: ShiftedLeft for Shl, "`{Self}` has no such `<<`: among lanes, only integers have it",
        "the count is a lane of the same type, or an `i64`; for floats there is `times_power_of_two`";
    shifted_right: ShiftedRight for Shr, "`{Self}` has no such `>>`: among lanes, only integers have it",
        "the count is a lane of the same type, or an `i64`; for floats there is `times_power_of_two`";
    flipped: Flipped for BitXor, "`{Self}` has no such `^`: among lanes, only integers have it",
        "for masks there is `select(a, !b, b)`, and for powers `powi` and `powf`";
}
