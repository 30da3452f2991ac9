//! Plain integers on their way into lanes of 32 or 64 bits, where one that does not fit is an error.

use super::Ring;
use super::simd::Word;
use crate::error::Error;
use crate::error::abandon::abandon;
use opsmith_macros::lanewise;

/// The least and the greatest integer as wide as `W`.
pub(crate) const fn limits<W>() -> (i128, i128) {
    let greatest = (1 << (8 * size_of::<W>() - 1)) - 1;
    (!greatest, greatest)
}

/// The limits of `i64` stand for those of any lane.
#[inline(always)]
pub(crate) fn is_limit(int: i64) -> bool {
    int == i64::MIN || int == i64::MAX
}

#[cold]
pub(crate) fn misfit(subject: impl std::fmt::Display, (least, greatest): (i128, i128)) -> Error {
    let bits = (greatest - least).count_ones();
    let range = format_args!("which have {bits} bits for this dtype, and go from {least} to {greatest}");
    Error::invalid(format_args!("{subject} does not fit the body's integers, {range}"))
}

#[cold]
#[inline(never)]
fn refuse(int: i128, limits: (i128, i128)) -> ! {
    abandon(misfit(int, limits))
}

/// Ends the call with an error unless it fits.
#[lanewise]
pub(crate) fn within(int: i128, limits: (i128, i128)) -> i128 {
    if int < limits.0 || int > limits.1 {
        refuse(int, limits);
    }
    int
}

#[lanewise]
pub(crate) fn exact<W: Word>(int: i128) -> W {
    W::from_int(within(int, const { limits::<W>() }) as i64)
}

/// The integer that `From<i64>` puts in a lane.
#[inline]
pub(crate) fn exact_or_limit<T: Ring>(int: i64) -> i64 {
    // The usual case has a branch to itself, where the checks of a loop's counter come down to one comparison.
    if (0..=i32::MAX.into()).contains(&int) {
        return int;
    }
    within(if is_limit(int) { saturated::<T>(int.into()) } else { int.into() }, T::LIMITS) as i64
}

#[lanewise]
pub(crate) fn saturated<T: Ring>(int: i128) -> i128 {
    int.max(T::LIMITS.0).min(T::LIMITS.1)
}
