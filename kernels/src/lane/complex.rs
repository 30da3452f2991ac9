//! Complex lanes: a real lane for each part.

use super::derivative::length_from;
use super::{Field, Float, Lanewise, Mask, Real, Ring, Sealed, State, derived_operators, operators, select};
use crate::dtype::{Complex, Value};
use crate::graph::Var;
use opsmith_macros::lanewise;

impl<R: Float> Sealed for Complex<R> {}

impl<R: Float> Lanewise for Complex<R> {
    type Real = R;
}

#[lanewise]
impl<R: Float> State for Complex<R> {
    fn blend(mask: R::Mask, yes: Self, no: Self) -> Self {
        Self::new(select(mask, yes.re, no.re), select(mask, yes.im, no.im))
    }

    fn snapshot(&self) -> Self {
        *self
    }

    fn permuted(&self, source: impl Fn(usize) -> usize + Copy) -> Self {
        Self::new(self.re.permuted(source), self.im.permuted(source))
    }

    fn each_var(&mut self, visit: &mut dyn FnMut(&mut Var)) {
        self.re.each_var(visit);
        self.im.each_var(visit);
    }
}

operators!(impl<R: Float> Complex<R> {
    Add: fn add(self, z: Self) { Self::new(self.re + z.re, self.im + z.im) }
    Sub: fn sub(self, z: Self) { Self::new(self.re - z.re, self.im - z.im) }
    Mul: fn mul(self, z: Self) {
        Self::new(self.re.mul_add(z.re, -(self.im * z.im)), self.re.mul_add(z.im, self.im * z.re))
    }
    Div: fn div(self, z: Self) { self.divide(z.divisor()) }
    Neg: fn neg(self) { Self::new(-self.re, -self.im) }
});
derived_operators!(field [R: Float] Complex<R>);

#[lanewise]
impl<R: Float> From<f64> for Complex<R> {
    fn from(re: f64) -> Self {
        Self::from_real(R::from(re))
    }
}

#[lanewise]
impl<R: Float> Ring for Complex<R> {
    const COMPLEX: bool = true;

    fn mul_add(self, factor: Self, addend: Self) -> Self {
        Self::new(
            self.re.mul_add(factor.re, (-self.im).mul_add(factor.im, addend.re)),
            self.re.mul_add(factor.im, self.im.mul_add(factor.re, addend.im)),
        )
    }

    fn conj(self) -> Self {
        Self::new(self.re, -self.im)
    }

    fn constant(value: Value) -> Self {
        Self::new(R::from(value.re()), R::from(value.im()))
    }

    fn counting(first: usize) -> Self {
        Self::from_real(R::counting(first))
    }
}

#[lanewise]
impl<R: Float> Field for Complex<R> {
    /// The reciprocal of the divisor brought near 1, and the power of two that brought it there.
    type Divisor = (Self, R);

    fn from_parts(re: R, im: R) -> Self {
        Self::new(re, im)
    }

    fn re(self) -> R {
        self.re
    }

    fn im(self) -> R {
        self.im
    }

    fn abs(self) -> R {
        let (up, down) = self.abs1().binade();
        length_from(self.scale(down).abs_squared()) * up
    }

    fn abs1(self) -> R {
        self.re.abs() + self.im.abs()
    }

    fn abs_squared(self) -> R {
        self.re.mul_add(self.re, self.im * self.im)
    }

    fn is_finite(self) -> Mask<Self> {
        self.re.is_finite() & self.im.is_finite()
    }

    fn divisor(self) -> (Self, R) {
        let (_, down) = self.abs1().binade();
        let near_one = self.scale(down);
        let square = near_one.abs_squared();
        (near_one.conj().map_parts(|part| part / square), down)
    }

    fn divide(self, (reciprocal, down): (Self, R)) -> Self {
        (self * reciprocal).scale(down)
    }
}
