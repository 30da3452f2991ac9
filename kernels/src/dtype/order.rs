//! Ranks elements by integer keys, which compare the same on every processor and vectorise well.

use super::{bf16, f16};
use std::ops::{Add, BitAnd, Neg};

/// A signed integer as wide as the element that it ranks.
pub trait Key:
    Copy
    + Ord
    + Default
    + From<i8>
    + Into<i64>
    + Add<Output = Self>
    + Neg<Output = Self>
    + BitAnd<Output = Self>
    + Send
    + Sync
    + 'static
{
    const MIN: Self;
    const MAX: Self;
}

/// The better element has the larger key. NaN has the largest in both orders, and -0 ties with +0.
pub trait Keyed: Copy {
    type Key: Key;

    fn key<const LARGEST_FIRST: bool>(self) -> Self::Key;

    #[inline(always)]
    fn is_finite_number(self) -> bool {
        true
    }
}

macro_rules! integers {
    ($($key:ty: $($int:ty => $flip:expr),*;)*) => {$(
        impl Key for $key {
            const MIN: Self = <$key>::MIN;
            const MAX: Self = <$key>::MAX;
        }

        $(impl Keyed for $int {
            type Key = $key;

            #[inline(always)]
            fn key<const LARGEST_FIRST: bool>(self) -> $key {
                let key = self as $key ^ $flip;
                if LARGEST_FIRST { key } else { !key }
            }
        })*
    )*};
}

integers! {
    i8: i8 => 0, u8 => i8::MIN, bool => 0;
    i16: i16 => 0, u16 => i16::MIN;
    i32: i32 => 0, u32 => i32::MIN;
    i64: i64 => 0, u64 => i64::MIN;
}

macro_rules! floats {
    ($($float:ty: $key:ty),*) => {$(
        impl Keyed for $float {
            type Key = $key;

            #[inline(always)]
            fn key<const LARGEST_FIRST: bool>(self) -> $key {
                let (bits, infinity) = (self.to_bits() as $key, <$float>::INFINITY.to_bits() as $key);
                // Clamping makes all NaNs one value above infinity, and a NaN is never negated.
                let magnitude = (bits & <$key>::MAX).min(infinity + 1);
                let descends = if LARGEST_FIRST { bits } else { bits ^ <$key>::MIN };
                let negate = -<$key>::from(descends <= <$key>::MIN + infinity);
                (magnitude ^ negate).wrapping_sub(negate)
            }

            #[inline(always)]
            fn is_finite_number(self) -> bool {
                (self.to_bits() as $key & <$key>::MAX) < <$float>::INFINITY.to_bits() as $key
            }
        }
    )*};
}
floats!(f16: i16, bf16: i16, f32: i32, f64: i64);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_rank_every_half_as_its_value_does() {
        let probes = [f16::NEG_INFINITY, -f16::ONE, f16::NEG_ZERO, f16::from_bits(1), f16::INFINITY];
        for x in (0..=u16::MAX).map(f16::from_bits) {
            for y in probes {
                let nan_wins = std::cmp::Ordering::Greater;
                assert_eq!(x.key::<true>().cmp(&y.key::<true>()), x.partial_cmp(&y).unwrap_or(nan_wins));
                assert_eq!(x.key::<false>().cmp(&y.key::<false>()), y.partial_cmp(&x).unwrap_or(nan_wins));
            }
            assert_eq!(x.is_nan(), x.key::<true>() == f16::NAN.key::<true>());
        }
    }
}
