//! Functions of a Hermitian matrix. Unlike the eigenvectors that they come from, they have derivatives where eigenvalues
//! are equal.

use super::EighFactors;
use super::prelude::*;
use crate::formula::Function;

#[lanewise]
impl<T: Field, N: Dim> Mat<T, N, N> {
    /// The exponential of a Hermitian matrix. It reads what [`eigh`](Self::eigh) does, and fails as that does.
    pub fn hermitian_exp(self) -> Checked<Self> {
        self.hermitian_function(Function::Exp, Ring::one())?
    }

    /// The same for the logarithm. It also fails with `NegativeEigenvalue`, or `Singular` for one that is zero.
    pub fn hermitian_ln(self) -> Checked<Self> {
        self.hermitian_function(Function::Ln, Ring::one())?
    }

    /// The same for the square root. An eigenvalue that is negative by more than rounding is `NegativeEigenvalue`.
    pub fn hermitian_sqrt(self) -> Checked<Self> {
        self.hermitian_function(Function::Sqrt, Ring::one())?
    }

    /// The same for any power. Only a whole one allows negative eigenvalues, and for a negative one zero is `Singular`.
    pub fn hermitian_powf(self, exponent: T::Real) -> Checked<Self> {
        self.hermitian_function(Function::Power, exponent)?
    }

    pub(crate) fn hermitian_function(mut self, function: Function, mut exponent: T::Real) -> Checked<Self> {
        self.mirror_lower();
        let (input, dim) = (self.for_rule(), self.dims().0);
        let largest = self.entries().iter().fold(T::Real::zero(), |most, entry| most.max(entry.abs1()));
        let is_tiny = largest.lt(function.least_unscaled(T::Real::EPSILON, T::Real::MIN_POSITIVE).into());
        let scale = select::<T::Real>(is_tiny, (T::Real::EPSILON * T::Real::EPSILON).into(), Ring::one());
        if is_tiny.rarely() {
            self = self.map(|entry| entry.scale(scale.recip()));
        }
        let EighFactors { mut values, mut vectors } = self.eigh()?;
        let noise = values.norm_max() * (4.0 * dim.get() as f64 * T::Real::EPSILON);
        for value in values.entries_mut() {
            *value = function.admitted(*value, exponent, noise)?;
        }
        let mut operands = None;
        if const { has_rules::<T::Real>() }
            && let Some(input) = input
        {
            let own = values.map(|value| value * scale);
            let difference = |i, j| T::from_real(function.divided_difference(own[i], own[j], exponent));
            let differences = Mat::from_fn(dim, dim, |i, j| difference(i.max(j), i.min(j)));
            let slope =
                |x: T::Real| select::<T::Real>(x.eq(Ring::zero()), Ring::zero(), function.apply(x, exponent) * x.ln());
            let (power, slopes) = (Vector::<T, _>::new([T::from_real(exponent)]), own.map(|x| T::from_real(slope(x))));
            operands = Some([input, power.symbols(), vectors.symbols(), differences.symbols(), slopes.symbols()]);
            (values, vectors, exponent) = held((values, vectors, exponent));
        }
        apply_to_all(function, values.entries_mut(), exponent);
        if is_tiny.rarely() {
            let mut image = [scale];
            apply_to_all(function, &mut image, exponent);
            values = values.map(|value| select::<T::Real>(is_tiny, function.of_product(value, image[0]), value));
        }
        let mut result = Mat::from_fn(dim, dim, |i, k| vectors[(i, k)].scale(values[k])) * vectors.adjoint();
        result.mirror_lower();
        if const { has_rules::<T::Real>() }
            && let Some(operands) = operands
        {
            follow(Routine::HermitianFunction, &operands, &mut [&mut result]);
        }
        result
    }
}

/// The functions are long, and one copy of them serves every order.
#[inline(never)]
fn apply_to_all<R: Float>(function: Function, values: &mut [R], exponent: R) {
    R::outlined(
        #[inline(always)]
        || {
            for value in values {
                *value = function.apply(*value, exponent);
            }
        },
    );
}

#[lanewise]
impl Function {
    /// A smaller matrix is divided by `epsilon²`, as subnormal eigenvalues lack digits that their roots would have.
    pub(crate) fn least_unscaled(self, epsilon: f64, least_normal: f64) -> f64 {
        if self == Self::Exp { 0.0 } else { least_normal / (epsilon * epsilon) }
    }

    /// Its value at a product, from those at the factors.
    pub(crate) fn of_product<R: Float>(self, first: R, second: R) -> R {
        if self == Self::Ln { first + second } else { first * second }
    }

    /// An eigenvalue that it can take. One that only `noise` made negative counts as zero.
    pub(crate) fn admitted<R: Float>(self, value: R, exponent: R, noise: R) -> Checked<R> {
        let (is_signed, has_pole): (R::Mask, R::Mask) = match self {
            Self::Exp => (true.into(), false.into()),
            Self::Ln => (false.into(), true.into()),
            Self::Sqrt => (false.into(), false.into()),
            Self::Power => (exponent.floor().eq(exponent), exponent.lt(R::zero())),
        };
        require(is_signed | value.ge(-noise), Failure::NegativeEigenvalue)?;
        let value = select::<R>(is_signed, value, value.max(R::zero()));
        require(!has_pole | value.ne(R::zero()), Failure::Singular)?;
        value
    }
}
