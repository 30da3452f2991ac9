//! Complex lanes: a real lane for each part.

use super::derivative::length_from;
use super::simd::primitive;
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
        primitive!(R; &mask = &mask, yes = &yes, no = &no => {
            Self::new(select(mask, yes.re, no.re), select(mask, yes.im, no.im))
        })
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
    Add: fn add(self, z: Self) { primitive!(R; a = &self, b = &z => Self::new(a.re + b.re, a.im + b.im)) }
    Sub: fn sub(self, z: Self) { primitive!(R; a = &self, b = &z => Self::new(a.re - b.re, a.im - b.im)) }
    Mul: fn mul(self, z: Self) {
        primitive!(R; a = &self, b = &z => {
            Self::new(a.re.mul_add(b.re, -(a.im * b.im)), a.re.mul_add(b.im, a.im * b.re))
        })
    }
    Div: fn div(self, z: Self) { self.divide(z.divisor()) }
    Neg: fn neg(self) { primitive!(R; a = &self => Self::new(-a.re, -a.im)) }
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
        primitive!(R; a = &self, b = &factor, c = &addend => Self::new(
            a.re.mul_add(b.re, (-a.im).mul_add(b.im, c.re)),
            a.re.mul_add(b.im, a.im.mul_add(b.re, c.im)),
        ))
    }

    fn conj(self) -> Self {
        primitive!(R; a = &self => Self::new(a.re, -a.im))
    }

    fn zero() -> Self {
        Self::from_real(R::zero())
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

    fn from_real(re: R) -> Self {
        Self::new(re, R::zero())
    }

    fn map_parts(self, change: impl Fn(R) -> R) -> Self {
        Self::new(change(self.re), change(self.im))
    }

    fn scale(self, factor: R) -> Self {
        primitive!(R; a = &self, &factor = &factor => Self::new(a.re * factor, a.im * factor))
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
        primitive!(R; a = &self => a.re.abs() + a.im.abs())
    }

    fn abs_squared(self) -> R {
        primitive!(R; a = &self => a.re.mul_add(a.re, a.im * a.im))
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
