//! What a formula does to each entry.

use opsmith_kernels::lane::{Field, Float, Ring, Signed, select};
use opsmith_macros::lanewise;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Operator {
    Add,
    Sub,
    Mul,
    Div,
    /// Divides by a real number.
    Over,
    Neg,
    Conj,
    Re,
    /// The first, but zero where the second is.
    Where,
    /// The first, but zero in place of NaN where the second is zero.
    Mend,
    // These have no derivative.
    Size,
    /// The power of two at or below a real number, or 1 for zero.
    Binade,
    Sign,
    Equal,
}

#[lanewise]
impl Operator {
    /// Its name in an op's attribute is that which `Debug` writes.
    #[inline(never)]
    pub fn named(name: &str) -> Self {
        use Operator::*;
        let all = [Add, Sub, Mul, Div, Over, Neg, Conj, Re, Where, Mend, Size, Binade, Sign, Equal];
        all.into_iter().find(|operator| format!("{operator:?}") == name).expect("it is an operator")
    }

    /// In its first operand.
    pub fn is_linear(self) -> bool {
        (Self::Mul as u8..=Self::Mend as u8).contains(&(self as u8))
    }

    pub fn apply<T: Field>(self, a: T, b: T) -> T {
        let (zero, one) = (T::Real::zero(), T::Real::one());
        match self {
            Self::Add => a + b,
            Self::Sub => a - b,
            Self::Mul => a * b,
            Self::Div => a / b,
            Self::Over => a.map_parts(|part| part / b.re()),
            Self::Neg => -a,
            Self::Conj => a.conj(),
            Self::Re => T::from_real(a.re()),
            Self::Where => select::<T>(b.re().eq(zero), T::zero(), a),
            Self::Mend => select::<T>(b.re().eq(zero) & a.abs1().is_nan(), T::zero(), a),
            Self::Size => T::from_real(a.abs1()),
            Self::Binade => T::from_real(select::<T::Real>(a.re().eq(zero), one, a.re().binade().0)),
            Self::Sign => T::from_real(one.copysign(a.re())),
            Self::Equal => T::from_real(select::<T::Real>(a.re().eq(b.re()), one, zero)),
        }
    }
}

/// A function of the eigenvalues of a Hermitian matrix.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Function {
    Exp,
    Ln,
    Sqrt,
    Power,
}

#[lanewise]
impl Function {
    pub const NAMES: [&str; 4] = ["exp", "log", "sqrt", "pow"];

    pub fn named(name: &str) -> Self {
        let at = Self::NAMES.iter().position(|&own| own == name).expect("it was checked");
        [Self::Exp, Self::Ln, Self::Sqrt, Self::Power][at]
    }

    pub fn apply<R: Float>(self, x: R, exponent: R) -> R {
        match self {
            Self::Exp => x.exp(),
            Self::Ln => x.ln(),
            Self::Sqrt => x.sqrt(),
            Self::Power => x.powf(exponent),
        }
    }

    /// `(f(a) - f(b)) / (a - b)`, or its limit, with no cancellation however near they are.
    pub fn divided_difference<R: Float>(self, a: R, b: R, exponent: R) -> R {
        let (low, high) = select(a.lt(b), (a, b), (b, a));
        let (gap, is_equal) = (high - low, a.eq(b));
        match self {
            Self::Exp => high.exp() * select::<R>(is_equal, R::one(), -(-gap).exp_m1() / gap),
            Self::Ln => {
                let slope = select::<R>(is_equal, low.recip(), (gap / low).ln_1p() / gap);
                select::<R>(low.gt(R::zero()), slope, f64::NAN.into())
            }
            Self::Sqrt => (a.sqrt() + b.sqrt()).recip(),
            Self::Power => {
                let (small, large) = select(a.abs().lt(b.abs()), (a, b), (b, a));
                let change = (small - large) / large;
                let ratio = select::<R>(is_equal, exponent, (change.ln_1p() * exponent).exp_m1() / change);
                let near = select::<R>(
                    exponent.eq(R::zero()) & large.eq(R::zero()),
                    R::zero(),
                    large.powf(exponent - 1.0) * ratio,
                );
                let far = (large.powf(exponent) - small.powf(exponent)) / (large - small);
                select::<R>(is_equal | change.gt((-0.5).into()), near, far)
            }
        }
    }
}
