//! The exponential, by scaling and squaring a Taylor polynomial, which needs no pivots and no division.
//!
//! The polynomial is summed as in Paterson and Stockmeyer, "On the number of nonscalar multiplications necessary to
//! evaluate polynomials" (1973).

use super::prelude::*;
use super::scaling::largest;
use opsmith_rules::taylor::{COEFFICIENTS, HARMLESS_SQUARINGS, MOST_BALANCING_PASSES, RADIUS, stride};

/// Sizes are summed in this unit, so that no row of finite entries overflows.
const UNIT: f64 = 65536.0;

/// The matrix, what its diagonal has beyond 1, and the number of squarings still to do.
type Squaring<T, N> = (Mat<T, N, N>, Vector<T, N>, Int<T>);
/// The matrix, the factor of each column and divisor of its row so far, and 1 if the last pass changed them.
type Balancing<T, N> = (Mat<T, N, N>, Vector<<T as Lanewise>::Real, N>, Int<T>);

#[lanewise]
impl<T: Field, N: Dim> Mat<T, N, N> {
    /// The matrix exponential. Each item is squared as often as its own norm needs. It fails with `NotFinite`.
    pub fn exp(mut self) -> Checked<Self> {
        let norm = self.largest_row_sum();
        let finite = require(norm.is_finite(), Failure::NotFinite)?;
        let mut squarings = select::<Int<T>>(finite, squarings_for(norm), Int::<T>::zero());
        let (is_lossy, mut factors) = (self.would_underflow(squarings), None);
        if is_lossy.rarely() {
            let balanced = self.clone().balanced(is_lossy);
            (self, factors) = (balanced.0, Some(balanced.1));
            squarings = select::<Int<T>>(is_lossy, squarings_for(self.largest_row_sum()), squarings);
        }
        let down = T::Real::one().times_power_of_two(-squarings);
        for entry in self.entries_mut() {
            *entry = entry.scale(down);
        }

        let mut x = self.small_exp_minus_identity();
        let excess = x.diagonal();
        for i in 0..x.order() {
            x[(i, i)] += T::one();
        }
        let (mut state, most) = ((x, excess, squarings), 32 - T::Real::MIN_POSITIVE.log2() as i32);
        repeat(most as u32, &mut state, |state| state.2.gt(Int::<T>::zero()), |state, active| square(state, active));
        let mut x = state.0;
        if let Some(factors) = &factors {
            for j in 0..x.order() {
                let inverse = factors[j].recip();
                for i in 0..x.order() {
                    x[(i, j)] = x[(i, j)].scale(factors[i] * inverse);
                }
            }
        }
        x
    }

    fn balanced(self, wanted: Mask<T>) -> Balancing<T, N> {
        apart::<T::Real, _>(move || {
            let ones = Mat::from_fn(self.dims().0, Const, |_, _| T::Real::one());
            let mut state: Balancing<T, N> = (self, ones, wanted.to_int());
            let pending = |state: &mut Balancing<T, N>| state.2.gt(Int::<T>::zero());
            repeat(MOST_BALANCING_PASSES, &mut state, pending, |state, active| balance(state, active));
            state
        })
    }

    /// The items that would lose an entry in being halved so often. That is the only harm in bad scaling, since
    /// products round alike under any diagonal similarity.
    fn would_underflow(&self, squarings: Int<T>) -> Mask<T> {
        let (is_large, mut loses) =
            (squarings.gt(Int::<T>::from(i64::from(HARMLESS_SQUARINGS))), Mask::<T>::from(false));
        if is_large.rarely() {
            let least = T::Real::from(T::Real::MIN_POSITIVE).times_power_of_two(squarings);
            for entry in self.entries() {
                loses = loses | (entry.abs1().gt(Ring::zero()) & entry.abs1().lt(least));
            }
        }
        is_large & loses
    }

    /// In `UNIT`s, and NaN if any entry is not finite.
    fn largest_row_sum(&self) -> T::Real {
        let (mut largest, mut total) = (T::Real::zero(), T::Real::zero());
        for i in 0..self.order() {
            let mut sum = T::Real::zero();
            for &entry in self.row(i) {
                sum += (entry * (1.0 / UNIT)).abs1();
            }
            (largest, total) = (largest.max(sum), total + sum);
        }
        total.mul_add(T::Real::zero(), largest)
    }

    /// For a norm within `RADIUS`.
    fn small_exp_minus_identity(self) -> Self {
        let stride = const { stride(T::Real::EPSILON) };
        let square = &self * &self;
        let cube = &square * &self;
        let fourth = if stride == 4 { Some(&square * &square) } else { None };
        let top = if let Some(fourth) = &fourth { fourth } else { &cube };

        let mut sum = top * T::from(COEFFICIENTS[stride * stride]);
        for block in (0..stride).rev() {
            let coefficient = |k: usize| T::Real::from(COEFFICIENTS[block * stride + k]);
            for (flat, entry) in sum.entries_mut().iter_mut().enumerate() {
                if stride == 4 {
                    *entry = add_scaled(*entry, coefficient(3), cube.entries()[flat]);
                }
                *entry = add_scaled(*entry, coefficient(2), square.entries()[flat]);
                *entry = add_scaled(*entry, coefficient(1), self.entries()[flat]);
            }
            if block > 0 {
                for i in 0..sum.order() {
                    sum[(i, i)] += T::from_real(coefficient(0));
                }
                sum = &sum * top;
            }
        }
        sum
    }
}

/// How often a matrix with this norm, in `UNIT`s, must be halved to come within `RADIUS`.
#[lanewise]
fn squarings_for<R: Float>(norm: R) -> R::Int {
    ((norm * (2.0 / RADIUS)).exponent() + R::Int::from(i64::from((UNIT as u32).ilog2()))).max(R::Int::zero())
}

/// Evens out each row with its column in the `active` items, by powers of two. Neither shrinks below 1 or their
/// diagonal entry, which would gain nothing.
#[lanewise]
fn balance<T: Field, N: Dim>((a, factors, changed): &mut Balancing<T, N>, active: Mask<T>) {
    let (n, one, mut changes) = (a.order(), T::Real::one(), Mask::<T>::from(false));
    // Any ratio of two factors must be a normal number.
    let least = T::Real::MIN_POSITIVE.sqrt();
    for k in 0..n {
        let (mut row, mut column) = (one, one);
        for i in 0..n {
            (row, column) = (row.max(largest(&[a[(k, i)]])), column.max(largest(&[a[(i, k)]])));
        }
        let wanted = (factors[k] * (row / column).sqrt().binade().0).clamp(least.into(), least.recip().into());
        let up = select::<T::Real>(active, wanted / factors[k], one);
        let down = up.recip();
        for i in 0..n {
            if i != k {
                (a[(i, k)], a[(k, i)]) = (a[(i, k)].scale(up), a[(k, i)].scale(down));
            }
        }
        factors[k] *= up;
        changes = changes | up.ne(one);
    }
    *changed = changes.to_int();
}

#[lanewise]
fn add_scaled<T: Field>(sum: T, factor: T::Real, x: T) -> T {
    T::from_parts(factor.mul_add(x.re(), sum.re()), factor.mul_add(x.im(), sum.im()))
}

/// A diagonal entry is worked out from its excess while it stays near 1. So a slow mode keeps its digits, however many
/// squarings a fast one needs.
#[lanewise]
fn square<T: Field, N: Dim>((x, excess, left): &mut Squaring<T, N>, active: Mask<T>) {
    let (n, mut squared) = (x.order(), &*x * &*x);
    let is_small = |excess: T| excess.abs1().lt(T::Real::from(0.5));
    for i in 0..n {
        let mut grown = excess[i].mul_add(x[(i, i)], excess[i]);
        for k in 0..n {
            if k != i {
                grown = x[(i, k)].mul_add(x[(k, i)], grown);
            }
        }
        excess[i] = select::<T>(active & is_small(excess[i]), grown, excess[i]);
        squared[(i, i)] = select::<T>(is_small(excess[i]), excess[i] + T::one(), squared[(i, i)]);
    }
    for (old, &new) in x.entries_mut().iter_mut().zip(squared.entries()) {
        *old = select::<T>(active, new, *old);
    }
    *left = select::<Int<T>>(active, *left - Int::<T>::one(), *left);
}
