//! Twice the precision, as the unevaluated sum of two numbers (Dekker, *A floating-point technique for extending the
//! available precision*, 1971).

use super::by_precision;
use crate::lane::Float;
use opsmith_macros::lanewise;

/// A constant as the sum of three doubles, each lost in rounding the one before.
#[derive(Clone, Copy)]
pub struct Constant(pub [f64; 3]);

pub const HALF_PI: Constant =
    Constant([std::f64::consts::FRAC_PI_2, 6.123_233_995_736_766e-17, -1.497_384_904_859_169_8e-33]);

#[lanewise]
impl Constant {
    /// The same as the sum of three lanes.
    pub fn parts<R: Float>(self) -> (R, R, R) {
        let high = self.0[0] as f32 as f64;
        let rest = self.0[0] - high + self.0[1];
        let middle = rest as f32 as f64;
        let [high, middle, low] = by_precision::<R, _>([high, middle, rest - middle], self.0);
        (high.into(), middle.into(), low.into())
    }

    pub fn wide<R: Float>(self) -> Wide<R> {
        let (high, low, _) = self.parts();
        Wide { high, low }
    }
}

#[derive(Clone, Copy)]
pub struct Wide<R> {
    pub high: R,
    pub low: R,
}

#[lanewise]
impl<R: Float> Wide<R> {
    pub fn new(high: R) -> Self {
        Self { high, low: R::zero() }
    }

    /// Exactly `a + b`.
    pub fn sum(a: R, b: R) -> Self {
        let high = a + b;
        let from_b = high - a;
        Self { high, low: (a - (high - from_b)) + (b - from_b) }
    }

    /// Exactly `a * b`.
    pub fn product(a: R, b: R) -> Self {
        let high = a * b;
        Self { high, low: a.mul_add(b, -high) }
    }

    pub fn plus(self, other: Self) -> Self {
        let Self { high, low } = Self::sum(self.high, other.high);
        Self::sum(high, low + (self.low + other.low))
    }

    pub fn times(self, other: Self) -> Self {
        let Self { high, low } = Self::product(self.high, other.high);
        Self { high, low: self.high.mul_add(other.low, self.low.mul_add(other.high, low)) }
    }
}
