//! Determinants from the pivots of LU, with the exponent kept apart so that only the result can overflow.

use super::prelude::*;
use super::scaling::largest;

#[lanewise]
impl<T: Field, N: Dim> Mat<T, N, N> {
    /// The determinant: 1 for an empty matrix, and 0 for a singular one.
    pub fn determinant(self) -> T {
        let (fraction, exponent) = self.split_determinant();
        fraction.map_parts(|part| part.times_power_of_two(exponent))
    }

    /// The determinant's sign, of modulus 1, and the logarithm of its modulus. A singular matrix gives 0 and -∞.
    pub fn log_determinant(self) -> (T, T::Real) {
        let (fraction, exponent) = self.split_determinant();
        let bound = T::Real::from(1.0 / T::Real::MIN_POSITIVE);
        let finite = fraction.map_parts(|part| part.min(bound).max(-bound));
        let modulus = finite.abs();
        let sign = select::<T>(modulus.eq(Ring::zero()), T::zero(), finite.map_parts(|part| part / modulus));
        (sign, exponent.to_float().mul_add(std::f64::consts::LN_2.into(), fraction.abs().ln()))
    }

    /// The determinant as `fraction * 2^exponent`.
    fn split_determinant(mut self) -> (T, Int<T>) {
        let mut exponent = -self.even_out_rows();
        let (factors, _) = self.lu().into_parts();
        let mut fraction = select::<T>(factors.odd, -T::one(), T::one());
        let mut near_one = |value: T| {
            exponent += value.abs1().exponent();
            value.scale(value.abs1().binade().1)
        };
        for k in 0..factors.packed.order() {
            fraction *= near_one(factors.packed[(k, k)]);
            // A subnormal pivot does not come all the way to 1, but four of them still fit.
            if k % 4 == 3 && k + 1 < factors.packed.order() {
                fraction = near_one(fraction);
            }
        }
        (fraction + T::zero(), exponent)
    }

    /// Where rows differ so much in size that elimination could overflow or underflow, scales them all to one large
    /// size. Gives the exponent by which that multiplied the determinant.
    fn even_out_rows(&mut self) -> Int<T> {
        let (reach, mut total) = (T::Real::MIN_POSITIVE.sqrt().sqrt(), Int::<T>::zero());
        let mut moderate = Mask::<T>::from(true);
        for i in 0..self.order() {
            let size = largest(self.row(i));
            moderate = moderate & size.gt(reach.into()) & size.lt((1.0 / reach).into());
        }
        if (!moderate).maybe() {
            let target = T::Real::from(T::Real::EPSILON / T::Real::MIN_POSITIVE).exponent();
            for i in 0..self.order() {
                let shift = select::<Int<T>>(moderate, Ring::zero(), target - largest(self.row(i)).exponent());
                for entry in self.row_mut(i) {
                    *entry = entry.map_parts(|part| part.times_power_of_two(shift));
                }
                total += shift;
            }
        }
        total
    }
}
