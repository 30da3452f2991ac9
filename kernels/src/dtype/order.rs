//! Ranks elements by integer keys, which compare the same on every processor and vectorise well.

use super::{Element, bf16, f16};
use opsmith_macros::lanewise;
use std::ops::{Add, BitAnd, BitXor, Neg, Sub};

/// Which elements come first. In both orders NaN comes before all numbers, -0 ties with +0, and ties go to the
/// lower position.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Order {
    /// Descending.
    Largest,
    /// Ascending.
    Smallest,
}

/// A signed integer as wide as an element: its bits, or its key.
pub trait Key:
    Element
    + Ord
    + From<i8>
    + Into<i64>
    + Add<Output = Self>
    + Sub<Output = Self>
    + Neg<Output = Self>
    + BitAnd<Output = Self>
    + BitXor<Output = Self>
{
    const MIN: Self;
    const MAX: Self;
}

/// Turns an element's bits into a key that is larger for the element that comes first.
///
/// The order and the dtype are values here, so that all dtypes of one kind and width share their kernels.
pub trait Ranking: Copy + Sync {
    type Key: Key;
    /// Whether the elements are `f32` or `f64`.
    const HAS_WIDE_FLOATS: bool = false;

    fn key(self, bits: Self::Key) -> Self::Key;
    /// No element's key is larger.
    fn highest(self) -> Self::Key;
    /// What a device needs to make the same keys.
    fn flip(self) -> i64;
    /// The bits of infinity, or 0 for integers.
    fn infinity(self) -> i64;
}

#[derive(Clone, Copy)]
pub struct Integers<K> {
    flip: K,
    highest: K,
}

/// NaN comes first in both orders, and -0 ties with +0.
#[derive(Clone, Copy)]
pub struct Floats<K> {
    flip: K,
    infinity: K,
}

#[lanewise]
impl<K: Key> Ranking for Integers<K> {
    type Key = K;

    fn key(self, bits: K) -> K {
        bits ^ self.flip
    }

    fn highest(self) -> K {
        self.highest
    }

    fn flip(self) -> i64 {
        self.flip.into()
    }

    fn infinity(self) -> i64 {
        0
    }
}

#[lanewise]
impl<K: Key> Ranking for Floats<K> {
    type Key = K;
    const HAS_WIDE_FLOATS: bool = size_of::<K>() >= size_of::<f32>();

    fn key(self, bits: K) -> K {
        // Clamping makes all NaNs one value above infinity, and a NaN is never negated.
        let magnitude = (bits & K::MAX).min(self.infinity + K::from(1));
        let negate = -K::from(i8::from(bits ^ self.flip <= K::MIN + self.infinity));
        (magnitude ^ negate) - negate
    }

    fn highest(self) -> K {
        self.infinity + K::from(1)
    }

    fn flip(self) -> i64 {
        self.flip.into()
    }

    fn infinity(self) -> i64 {
        self.infinity.into()
    }
}

pub trait Keyed: Copy {
    type Ranking: Ranking;

    fn ranking(order: Order) -> Self::Ranking;
    fn bits(self) -> <Self::Ranking as Ranking>::Key;
    fn is_finite_number(self) -> bool;

    #[inline(always)]
    fn key<const LARGEST_FIRST: bool>(self) -> <Self::Ranking as Ranking>::Key {
        Self::ranking(if LARGEST_FIRST { Order::Largest } else { Order::Smallest }).key(self.bits())
    }
}

macro_rules! integers {
    ($($key:ty: $($int:ty => $flip:expr, $ends:expr),*;)*) => {$(
        impl Key for $key {
            const MIN: Self = <$key>::MIN;
            const MAX: Self = <$key>::MAX;
        }

        $(#[lanewise]
        impl Keyed for $int {
            type Ranking = Integers<$key>;

            fn ranking(order: Order) -> Integers<$key> {
                let (flip, best): (_, Self) = if order == Order::Largest { ($flip, $ends.1) } else { (!$flip, $ends.0) };
                Integers { flip, highest: best.bits() ^ flip }
            }

            fn bits(self) -> $key {
                self as $key
            }

            fn is_finite_number(self) -> bool {
                true
            }
        })*
    )*};
}

integers! {
    i8: i8 => 0, (i8::MIN, i8::MAX), u8 => i8::MIN, (0, u8::MAX), bool => 0, (false, true);
    i16: i16 => 0, (i16::MIN, i16::MAX), u16 => i16::MIN, (0, u16::MAX);
    i32: i32 => 0, (i32::MIN, i32::MAX), u32 => i32::MIN, (0, u32::MAX);
    i64: i64 => 0, (i64::MIN, i64::MAX), u64 => i64::MIN, (0, u64::MAX);
}

macro_rules! floats {
    ($($float:ty: $key:ty),*) => {$(
        #[lanewise]
        impl Keyed for $float {
            type Ranking = Floats<$key>;

            fn ranking(order: Order) -> Floats<$key> {
                Floats { flip: if order == Order::Largest { 0 } else { <$key>::MIN }, infinity: <$float>::INFINITY.bits() }
            }

            fn bits(self) -> $key {
                self.to_bits() as $key
            }

            fn is_finite_number(self) -> bool {
                self.bits() & <$key>::MAX < <$float>::INFINITY.bits()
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
