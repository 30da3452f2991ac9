//! What each kind of lane can do. A back end supplies the required methods, and the rest follow.

use super::simd::primitive;
use super::{Entries, Integer, Sealed, State, math, select};
use crate::dtype::Value;
use opsmith_macros::lanewise;
use std::fmt::Debug;
use std::iter::Sum;
use std::mem::MaybeUninit;
use std::ops::{Add, AddAssign, BitAnd, BitOr, Div, DivAssign, Mul, MulAssign, Neg, Not, Sub, SubAssign};

/// The real lane that goes with `T`.
pub type Real<T> = <T as Lanewise>::Real;
/// The lane of truth values that goes with `T`.
pub type Mask<T> = <Real<T> as Float>::Mask;
/// The integer lane that goes with `T`. It is as wide as `Real<T>`: 32 or 64 bits.
pub type Int<T> = <Real<T> as Float>::Int;

/// Anything made of lanes. A struct of your own needs it to be returned in a [`Checked`](super::Checked).
pub trait Lanewise {
    /// The real lane of the same width.
    type Real: Float;
}

/// One truth value per item.
#[lanewise]
pub trait Boolean:
    State<Real: Float<Mask = Self>>
    + Copy
    + Debug
    + Sealed
    + From<bool>
    + BitAnd<Output = Self>
    + BitOr<Output = Self>
    + Not<Output = Self>
{
    /// False only if no item's value is true. Use it to skip work that would change nothing in the other items;
    /// any other use makes an item depend on its neighbours.
    fn maybe(self) -> bool;

    /// The same for work that hardly any item needs, which a graph may then leave to another.
    #[doc(hidden)]
    fn rarely(self) -> bool {
        let is_needed = self.maybe();
        if is_needed {
            std::hint::cold_path();
        }
        is_needed
    }

    /// 1 or 0. In a body it is also `mask as Int<T>`.
    fn to_int(self) -> Int<Self> {
        select::<Int<Self>>(self, Ring::one(), Ring::zero())
    }

    /// 1 or 0. In a body it is also `mask as T`.
    fn to_float(self) -> Self::Real {
        select::<Self::Real>(self, Ring::one(), Ring::zero())
    }
}

/// One real, complex or integer number per item. Integers wrap around.
#[lanewise]
pub trait Ring:
    State
    + Copy
    + Debug
    + Sealed
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Neg<Output = Self>
    + AddAssign
    + SubAssign
    + MulAssign
    + Sum
{
    /// Whether it has an imaginary part.
    const COMPLEX: bool = false;
    /// The least and the greatest integer that `constant` takes.
    #[doc(hidden)]
    const LIMITS: (i128, i128) = (i128::MIN, i128::MAX);
    #[doc(hidden)]
    const IS_FLOAT: bool = Self::LIMITS.1 == i128::MAX;

    /// 0.
    fn zero() -> Self {
        Self::constant(Value::Int(0))
    }

    /// 1.
    fn one() -> Self {
        Self::constant(Value::Int(1))
    }

    /// `self * factor + addend`, rounded once if real.
    fn mul_add(self, factor: Self, addend: Self) -> Self;

    /// The complex conjugate; otherwise itself.
    fn conj(self) -> Self {
        self
    }

    #[doc(hidden)]
    fn constant(value: Value) -> Self;
    /// `first`, `first + 1` and so on across the lane.
    #[doc(hidden)]
    fn counting(first: usize) -> Self;
}

/// A [`Ring`] with an order. Every comparison with NaN is false, except `ne`.
#[lanewise]
pub trait Signed: Ring {
    /// `self < other`.
    fn lt(self, other: Self) -> Mask<Self>;
    /// `self <= other`.
    fn le(self, other: Self) -> Mask<Self>;
    /// `self == other`.
    fn eq(self, other: Self) -> Mask<Self>;

    /// `self > other`.
    fn gt(self, other: Self) -> Mask<Self> {
        other.lt(self)
    }

    /// `self >= other`.
    fn ge(self, other: Self) -> Mask<Self> {
        other.le(self)
    }

    /// `self != other`.
    fn ne(self, other: Self) -> Mask<Self> {
        !self.eq(other)
    }

    /// The larger; `self` if either is NaN.
    fn max(self, other: Self) -> Self {
        primitive!(Self::Real; &a = &self, &b = &other => select(a.lt(b), b, a))
    }

    /// The smaller; `self` if either is NaN.
    fn min(self, other: Self) -> Self {
        primitive!(Self::Real; &a = &self, &b = &other => select(b.lt(a), b, a))
    }

    /// Minus infinity, or the least integer.
    #[doc(hidden)]
    fn lowest() -> Self {
        Self::constant(if Self::IS_FLOAT { Value::Float(f64::NEG_INFINITY) } else { Value::Int(Self::LIMITS.0) })
    }

    #[doc(hidden)]
    fn highest() -> Self {
        Self::constant(if Self::IS_FLOAT { Value::Float(f64::INFINITY) } else { Value::Int(Self::LIMITS.1) })
    }

    #[doc(hidden)]
    fn max_or_nan(self, other: Self) -> Self {
        select(self.lt(other) | other.ne(other), other, self)
    }

    #[doc(hidden)]
    fn min_or_nan(self, other: Self) -> Self {
        select(other.lt(self) | other.ne(other), other, self)
    }

    /// The nearest number from `low` to `high`. NaN stays.
    fn clamp(self, low: Self, high: Self) -> Self {
        self.max(low).min(high)
    }
}

/// One real or complex number per item. Constants are `T::from(0.5)`, or plain `0.5` beside an operator.
#[lanewise]
pub trait Field:
    Ring
    + From<f64>
    + Div<Output = Self>
    + DivAssign
    + Add<f64, Output = Self>
    + Sub<f64, Output = Self>
    + Mul<f64, Output = Self>
    + Div<f64, Output = Self>
    + AddAssign<f64>
    + SubAssign<f64>
    + MulAssign<f64>
    + DivAssign<f64>
{
    /// A number made ready for dividing by many times.
    type Divisor: Copy + Sync;

    /// `re + im·i`, or just `re` if this lane is real.
    fn from_parts(re: Self::Real, im: Self::Real) -> Self;
    /// The real part.
    fn re(self) -> Self::Real;
    /// The imaginary part.
    fn im(self) -> Self::Real;
    /// The modulus. Only the result can overflow.
    fn abs(self) -> Self::Real;
    /// `|re| + |im|`, a cheap measure of size.
    fn abs1(self) -> Self::Real;
    /// The modulus squared.
    fn abs_squared(self) -> Self::Real;
    /// Neither infinite nor NaN.
    fn is_finite(self) -> Mask<Self>;
    /// Does the part of a division that depends on the divisor alone.
    fn divisor(self) -> Self::Divisor;
    /// The same bits as `self / divisor`.
    fn divide(self, divisor: Self::Divisor) -> Self;

    /// A number with no imaginary part.
    fn from_real(re: Self::Real) -> Self;
    /// Applies `change` to the real part, and to the imaginary part if there is one.
    fn map_parts(self, change: impl Fn(Self::Real) -> Self::Real) -> Self;
    /// The product with a real number.
    fn scale(self, factor: Self::Real) -> Self;

    /// `1 / self`.
    fn recip(self) -> Self {
        Self::one() / self
    }

    /// A whole power, by squaring. A real one is within `|exponent|` ulps, if it and its reciprocal are normal.
    fn powi(self, exponent: i32) -> Self {
        let Some(top) = exponent.unsigned_abs().checked_ilog2() else { return Self::one() };
        let mut power = self;
        for bit in (0..top).rev() {
            power = if exponent.unsigned_abs() >> bit & 1 == 1 { power * power * self } else { power * power };
        }
        if exponent < 0 { power.recip() } else { power }
    }
}

/// One real number per item.
///
/// The elementary functions give the same bits on every device. Their bounds hold for every argument, and zeros,
/// infinities and NaN are treated as by the methods of `f64`. An *ulp* is that of `f32` for the 16-bit dtypes.
#[lanewise]
pub trait Float: Field<Real = Self> + Signed {
    /// The lane of truth values of the same width.
    type Mask: Boolean<Real = Self>;
    /// The integer lane of the same width.
    type Int: Integer<Real = Self>;

    /// The distance from 1 to the next number.
    const EPSILON: f64;
    /// The least positive normal number.
    const MIN_POSITIVE: f64;
    #[doc(hidden)]
    const FRACTION_BITS: u32;
    #[doc(hidden)]
    const EXPONENT_BIAS: i64;
    /// Whether it records a graph, and has no values.
    #[doc(hidden)]
    const TRACED: bool = false;
    #[doc(hidden)]
    const ITEMS: usize = 1;

    /// The square root.
    fn sqrt(self) -> Self;
    /// The magnitude of `self` with the sign of `sign`.
    fn copysign(self, sign: Self) -> Self;

    /// The natural logarithm, within 1 ulp.
    fn ln(self) -> Self {
        math::ln(self)
    }

    /// `ln(1 + self)`, within 2 ulps.
    fn ln_1p(self) -> Self {
        math::ln_1p(self)
    }

    /// The logarithm to base 2, within 1 ulp, and exact for a power of two.
    fn log2(self) -> Self {
        math::log2(self)
    }

    /// 2 to this power, within 1 ulp, and exact for a whole one.
    fn exp2(self) -> Self {
        math::exp2(self)
    }

    /// The cube root, within 1 ulp.
    fn cbrt(self) -> Self {
        math::cbrt(self)
    }

    /// The error function, within 2 ulps.
    fn erf(self) -> Self {
        math::erf(self)
    }

    /// The hyperbolic sine, within 3 ulps.
    fn sinh(self) -> Self {
        math::sinh(self)
    }

    /// The hyperbolic cosine, within 2 ulps.
    fn cosh(self) -> Self {
        math::cosh(self)
    }

    /// `e` to this power, within 1 ulp.
    fn exp(self) -> Self {
        math::exp(self)
    }

    /// `exp(self) - 1`, within 2 ulps.
    fn exp_m1(self) -> Self {
        math::exp_m1(self)
    }

    /// `self` to any power, within 2 ulps.
    fn powf(self, exponent: Self) -> Self {
        math::powf(self, exponent)
    }

    /// The hyperbolic tangent, within 3 ulps.
    fn tanh(self) -> Self {
        math::tanh(self)
    }

    /// The sine and the cosine, each within 1 ulp however large the angle, for the price of one.
    fn sin_cos(self) -> (Self, Self) {
        math::sin_cos(self)
    }

    /// The sine, within 1 ulp.
    fn sin(self) -> Self {
        self.sin_cos().0
    }

    /// The cosine, within 1 ulp.
    fn cos(self) -> Self {
        self.sin_cos().1
    }

    /// The tangent, within 3 ulps.
    fn tan(self) -> Self {
        let (sin, cos) = self.sin_cos();
        sin / cos
    }

    /// The angle of the point `(x, self)`, from -π to π, within 2 ulps.
    fn atan2(self, x: Self) -> Self {
        math::atan2(self, x)
    }

    /// The arctangent, within 2 ulps.
    fn atan(self) -> Self {
        self.atan2(Self::one())
    }

    /// The arcsine, within 3 ulps.
    fn asin(self) -> Self {
        self.atan2((-self).mul_add(self, Self::one()).sqrt())
    }

    /// The arccosine, within 3 ulps.
    fn acos(self) -> Self {
        (-self).mul_add(self, Self::one()).sqrt().atan2(self)
    }

    /// The length of the vector `(self, other)`, within 2 ulps. Only the result can overflow.
    fn hypot(self, other: Self) -> Self {
        math::hypot(self, other)
    }

    /// The whole number at or below.
    fn floor(self) -> Self {
        math::floor(self)
    }

    /// The whole number at or above.
    fn ceil(self) -> Self {
        -(-self).floor()
    }

    /// The whole part.
    fn trunc(self) -> Self {
        self.abs().floor().copysign(self)
    }

    /// What is left without the whole part. It has the sign of `self`.
    fn fract(self) -> Self {
        self - self.trunc()
    }

    /// 1 with the sign of `self`, even that of a zero. NaN stays.
    fn signum(self) -> Self {
        select(self.is_nan(), self, Self::one().copysign(self))
    }

    /// The nearest whole number. Halves go away from zero.
    fn round(self) -> Self {
        math::round(self)
    }

    /// The whole part as an integer. It saturates, and NaN gives 0. In a body it is also `x as Int<T>`.
    fn to_int(self) -> Self::Int {
        math::to_int(self)
    }

    #[doc(hidden)]
    fn to_float(self) -> Self {
        self
    }

    /// Whether it is NaN.
    fn is_nan(self) -> Self::Mask {
        self.ne(self)
    }

    /// The power of two at or below `|self|`, and its reciprocal. Both are kept normal, so scaling by them is
    /// exact, and brings any finite number near 1.
    fn binade(self) -> (Self, Self) {
        primitive!(Self; &x = &self => math::binade(x))
    }

    /// The exponent of [`binade`](Self::binade).
    fn exponent(self) -> Self::Int {
        self.binade().0.to_bits().shift_right(Self::FRACTION_BITS) - Self::Int::from(Self::EXPONENT_BIAS)
    }

    /// `self * 2^exponent`. Only the result can overflow or underflow.
    fn times_power_of_two(self, exponent: Self::Int) -> Self {
        math::times_power_of_two(self, exponent)
    }

    #[doc(hidden)]
    fn to_bits(self) -> Self::Int;
    #[doc(hidden)]
    fn from_bits(bits: Self::Int) -> Self;
    /// The power of two at or below a positive normal number.
    #[doc(hidden)]
    fn without_fraction(self) -> Self {
        Self::from_bits(self.to_bits().shift_right(Self::FRACTION_BITS).shift_left(Self::FRACTION_BITS))
    }
    /// Calls `work` in a function that the compiler simplifies once, and only then inlines.
    #[doc(hidden)]
    #[inline]
    fn primitive<A, B, C, X>(a: A, b: B, c: C, work: impl FnOnce(A, B, C) -> X) -> X {
        work(a, b, c)
    }
    /// Calls `work` out of line, but with this lane's vector instructions.
    #[doc(hidden)]
    fn outlined(work: impl FnOnce()) {
        super::simd::Outlined::without_vectors(work);
    }
    /// Fills `lanes` with each item's entry, if the items have values and every index is in range.
    #[doc(hidden)]
    fn gather(_: Entries, _index: Self::Int, _lanes: &mut [MaybeUninit<Self>]) -> bool {
        false
    }
    /// The value of one of the `ITEMS`.
    #[doc(hidden)]
    fn item(&self, index: usize) -> f64;
    #[doc(hidden)]
    fn set_item(&mut self, index: usize, value: f64);
}
