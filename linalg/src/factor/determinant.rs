//! Determinants from the pivots of LU, with the exponent kept apart so that only the result can overflow.

use super::LuFactors;
use super::prelude::*;
use super::scaling::largest;

#[lanewise]
impl<T: Field, N: Dim> Mat<T, N, N> {
    /// The determinant: 1 for an empty matrix, and 0 for a singular one.
    pub fn determinant(mut self) -> T {
        let input = self.set_aside();
        let [determinant] = ruled(Routine::Determinant, input, [self.plain_determinant()]);
        determinant
    }

    fn plain_determinant(self) -> T {
        let is_expanded = self.order() == 3 || (self.order() == 2 && !T::COMPLEX);
        let (expansion, is_sure) = match () {
            () if !is_expanded => (T::zero(), false.into()),
            () if T::COMPLEX => self.plain_expansion(),
            () if self.order() == 2 => self.lone_minor(),
            () => self.expansion(),
        };
        if is_expanded && !(!is_sure).rarely() {
            return expansion;
        }
        let product = self.product_of_pivots();
        if is_expanded { select::<T>(is_sure, expansion, product) } else { product }
    }

    /// A real minor of two rows, within 2 ulps by Kahan's algorithm (Jeannerod, Louvet and Muller, 2013).
    fn minor(&self, top: usize, left: usize, right: usize) -> T::Real {
        let at = |i: usize, j: usize| self[(top + i, j)].re();
        let rounded = at(0, right) * at(1, left);
        at(0, left).mul_add(at(1, right), -rounded) - at(0, right).mul_add(at(1, left), -rounded)
    }

    /// A real determinant of order 2, and the items in which it is clear of a lost pivot, underflow and overflow.
    fn lone_minor(&self) -> (T, Mask<T>) {
        let (minor, term) = (self.minor(0, 0, 1), (self[(0, 1)].re() * self[(1, 0)].re()).abs());
        let noise = term.mul_add((16.0 * T::Real::EPSILON).into(), (T::Real::MIN_POSITIVE / T::Real::EPSILON).into());
        (T::from_real(minor), minor.abs().gt(noise) & minor.is_finite())
    }

    /// A real determinant of order 3, expanded along the first row, and the items in which it is clear of rounding
    /// errors, underflow and overflow.
    ///
    /// It is exact for a first row whose entries have each moved by a few ulps, which is more than elimination can promise.
    fn expansion(&self) -> (T, Mask<T>) {
        let at = |i: usize, j: usize| self[(i, j)].re();
        let term = |j: usize, left: usize, right: usize| at(0, j) * self.minor(1, left, right);
        let (a, b, c) = (term(0, 1, 2), term(1, 2, 0), term(2, 0, 1));
        let lost = (at(0, 0).abs() + at(0, 1).abs() + at(0, 2).abs() + 1.0) * T::Real::MIN_POSITIVE;
        let noise = (a.abs() + b.abs() + c.abs()).mul_add((16.0 * T::Real::EPSILON).into(), lost);
        (T::from_real(a + b + c), (a + b + c).abs().gt(noise))
    }

    /// The same with minors that are simply rounded, since Kahan's algorithm has no complex form. It is sure only where
    /// they cancel little, and so keeps that promise to within a small factor.
    fn plain_expansion(&self) -> (T, Mask<T>) {
        let (mut sum, mut size, mut uncancelled, mut lost) =
            (T::zero(), T::Real::zero(), T::Real::zero(), T::Real::one());
        for (j, left, right) in [(0, 1, 2), (1, 2, 0), (2, 0, 1)] {
            let (rounded, weight) = (self[(1, right)] * self[(2, left)], self[(0, j)].abs1());
            let minor = self[(1, left)].mul_add(self[(2, right)], -rounded);
            (sum, lost) = (self[(0, j)].mul_add(minor, sum), lost + weight);
            (size, uncancelled) = (weight.mul_add(minor.abs1(), size), weight.mul_add(rounded.abs1(), uncancelled));
        }
        let noise = size.mul_add((64.0 * T::Real::EPSILON).into(), lost * T::Real::MIN_POSITIVE);
        (sum, sum.abs1().gt(noise) & sum.is_finite() & uncancelled.le(size * 3.0))
    }

    fn product_of_pivots(self) -> T {
        let (factors, shift) = self.evened_lu();
        let (mut product, mut is_exact) = (factors.sign(), shift.eq(Ring::zero()));
        // While the partial products stay far from the ends of the range, scaling them would not change a bit.
        let least = T::Real::MIN_POSITIVE / T::Real::EPSILON.powi(2);
        for k in 0..factors.packed.order() {
            product *= factors.packed[(k, k)];
            is_exact = is_exact & product.abs1().gt(least.into());
        }
        (product, is_exact) = (product + T::zero(), is_exact & product.is_finite());
        if (!is_exact).rarely() {
            let (fraction, exponent) = factors.split_determinant();
            product =
                select::<T>(is_exact, product, fraction.map_parts(|part| part.times_power_of_two(exponent - shift)));
        }
        product
    }

    /// The determinant's sign, of modulus 1, and the logarithm of its modulus. A singular matrix gives 0 and -∞.
    pub fn log_determinant(mut self) -> (T, T::Real) {
        let input = self.set_aside();
        let (factors, shift) = self.evened_lu();
        let (fraction, exponent) = factors.split_determinant();
        let bound = T::Real::from(1.0 / T::Real::MIN_POSITIVE);
        let finite = fraction.map_parts(|part| part.min(bound).max(-bound));
        let modulus = finite.abs();
        let sign = select::<T>(modulus.eq(Ring::zero()), T::zero(), finite.map_parts(|part| part / modulus));
        let logarithm = (exponent - shift).to_float().mul_add(std::f64::consts::LN_2.into(), fraction.abs().ln());
        let [sign, logarithm] = ruled(Routine::LogDeterminant, input, [sign, T::from_real(logarithm)]);
        (sign, logarithm.re())
    }

    /// The transpose of the cofactors. It divides by no pivot, so a singular matrix has one too.
    pub(crate) fn adjugate(mut self) -> Self {
        let (n, dim) = (self.order(), self.dims().0);
        if n <= 3 {
            let at = |i: usize, j: usize| self[(i % n, j % n)];
            return Mat::from_fn(dim, dim, |j, i| match n {
                1 => T::one(),
                2 if i == j => at(i + 1, j + 1),
                2 => -at(i + 1, j + 1),
                _ => at(i + 1, j + 1).mul_add(at(i + 2, j + 2), -(at(i + 1, j + 2) * at(i + 2, j + 1))),
            });
        }
        let input = self.set_aside();
        let (factors, _) = self.eliminate();
        let (a, mut of_upper, mut product) = (&factors.packed, Mat::zeros(dim, dim), factors.sign());
        // That of each leading block of `U` follows from that of the one before.
        for k in 0..n {
            for i in 0..k {
                let mut sum = T::zero();
                for j in i..k {
                    sum = (-a[(j, k)]).mul_add(of_upper[(i, j)], sum);
                    of_upper[(i, j)] *= a[(k, k)];
                }
                of_upper[(i, k)] = sum;
            }
            (of_upper[(k, k)], product) = (product, product * a[(k, k)]);
        }
        let mut adjugate = of_upper * factors.identity_past_lower();
        if const { has_rules::<T::Real>() }
            && let Some(input) = input
        {
            follow(Routine::Adjugate, &[input], &mut [&mut adjugate]);
        }
        adjugate
    }

    /// The factors of the matrix with its rows evened out, and the exponent by which that multiplied the determinant.
    fn evened_lu(mut self) -> (LuFactors<T, N>, Int<T>) {
        let shift = self.even_out_rows();
        (self.lu().into_parts().0, shift)
    }

    /// Where rows differ so much in size that elimination could overflow or underflow, scales them all to one large
    /// size. Gives the exponent by which that multiplied the determinant.
    fn even_out_rows(&mut self) -> Int<T> {
        let (reach, mut moderate) = (T::Real::MIN_POSITIVE.sqrt().sqrt(), Mask::<T>::from(true));
        unrolled(self.dims().0, |i| {
            let size = self.row_size(i);
            moderate = moderate & size.gt(reach.into()) & size.lt((1.0 / reach).into());
        });
        let mut total = Int::<T>::zero();
        if (!moderate).rarely() {
            (*self, total) = self.clone().with_large_rows(!moderate);
        }
        total
    }

    fn with_large_rows(mut self, wanted: Mask<T>) -> (Self, Int<T>) {
        apart::<T::Real, _>(move || {
            let (target, mut total) =
                (T::Real::from(T::Real::EPSILON / T::Real::MIN_POSITIVE).exponent(), Int::<T>::zero());
            for i in 0..self.order() {
                let shift = select::<Int<T>>(wanted, target - largest(self.row(i)).exponent(), Ring::zero());
                for entry in self.row_mut(i) {
                    *entry = entry.map_parts(|part| part.times_power_of_two(shift));
                }
                total += shift;
            }
            (self, total)
        })
    }
}

/// Gives numbers the rule of a routine.
#[lanewise]
fn ruled<T: Field, const COUNT: usize>(routine: Routine, input: Option<Symbols>, numbers: [T; COUNT]) -> [T; COUNT] {
    if const { has_rules::<T::Real>() }
        && let Some(input) = input
    {
        let mut results = numbers.map(|number| Vector::<T, Const<1>>::new([number]));
        follow(routine, &[input], &mut results.each_mut().map(|result| result as &mut dyn Traced<T>));
        return results.map(|result| result[0]);
    }
    numbers
}

#[lanewise]
impl<T: Field, N: Dim> LuFactors<T, N> {
    fn sign(&self) -> T {
        select::<T>(self.odd, -T::one(), T::one())
    }

    /// The determinant as `fraction * 2^exponent`.
    fn split_determinant(&self) -> (T, Int<T>) {
        let (mut fraction, mut exponent) = (self.sign(), Int::<T>::zero());
        let mut near_one = |value: T| {
            exponent += value.abs1().exponent();
            value.scale(value.abs1().binade().1)
        };
        for k in 0..self.packed.order() {
            fraction *= near_one(self.packed[(k, k)]);
            // A subnormal pivot does not come all the way to 1, but four of them still fit.
            if k % 4 == 3 && k + 1 < self.packed.order() {
                fraction = near_one(fraction);
            }
        }
        (fraction + T::zero(), exponent)
    }
}
