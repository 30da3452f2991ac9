//! Exact scaling by powers of two. A *shift* is the exponent of such a factor, as in a shift of bits.

use faer::reborrow::Reborrow;
use faer::{MatMut, MatRef};

use crate::fault::Fault;
use crate::number::{Number, c128};
use crate::simd::vectorized;
use crate::views::{column, prefers_rows, update};

/// `2^exponent`, which must be a normal number.
pub(crate) const fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}

/// `floor(log2(magnitude))`, for a finite magnitude other than zero.
pub(crate) fn exponent(magnitude: f64) -> Option<i32> {
    let bits = magnitude.to_bits();
    if magnitude.is_normal() {
        Some((bits >> 52) as i32 - 1023)
    } else {
        magnitude.is_subnormal().then(|| bits.ilog2() as i32 - 1074)
    }
}

/// Normal numbers of type `T` whose product is `2^shift`. There are none for a shift of zero.
fn factors<T: Number>(mut shift: i32) -> impl Iterator<Item = f64> {
    std::iter::from_fn(move || {
        let step = shift.clamp(1 - T::MAX_EXPONENT, T::MAX_EXPONENT);
        shift -= step;
        (step != 0).then(|| power_of_two(step))
    })
}

/// `x * 2^shift`.
pub(crate) fn ldexp<T: Number>(x: T, shift: i32) -> T {
    factors::<T>(shift).fold(x, T::times)
}

/// Multiplies `a` by `2^shift`.
pub(crate) fn apply_shift<T: Number>(mut a: MatMut<T>, shift: i32) {
    factors::<T>(shift).for_each(|factor| update(a.as_mut(), |x| x.times(factor)));
}

/// Splits `z` into a mantissa of magnitude in `[1, 2)` and an exponent. Zero and non-finite values stay whole.
pub(crate) fn split(z: c128) -> (c128, i32) {
    let exponent = exponent(z.magnitude()).unwrap_or(0);
    (ldexp(z, -exponent), exponent)
}

/// `x / y`, with no reciprocal or square that could leave the range.
pub(crate) fn divide<T: Number>(x: T, y: T) -> T {
    if T::IS_REAL {
        return x / y;
    }
    let ((x, x_exponent), (y, y_exponent)) = (split(x.widen()), split(y.widen()));
    T::narrow(ldexp(x / y, x_exponent - y_exponent))
}

/// The largest absolute value of any real or imaginary part, or NaN if there is one.
pub(crate) fn largest_part<T: Number>(a: MatRef<T>) -> f64 {
    let a = if prefers_rows(a) { a.transpose() } else { a };
    vectorized(
        #[inline(always)]
        || {
            let mut largest = 0;
            for j in 0..a.ncols() {
                if a.row_stride() == 1 {
                    largest = largest.max(T::largest_part(column(a, j)).to_bits());
                } else {
                    largest = a.col(j).iter().map(|x| x.magnitude().to_bits()).fold(largest, u64::max);
                }
            }
            f64::from_bits(largest)
        },
    )
}

pub(crate) fn is_finite<T: Number>(a: MatRef<T>) -> bool {
    let a = if prefers_rows(a) { a.transpose() } else { a };
    if a.row_stride() != 1 {
        return largest_part(a).is_finite();
    }
    vectorized(
        #[inline(always)]
        || {
            let mut is_finite = true;
            for j in 0..a.ncols() {
                is_finite &= T::are_finite(column(a, j));
            }
            is_finite
        },
    )
}

/// Exponents up to this one, of either sign, leave room for reciprocals, long sums and rounding errors.
const fn safe_exponent<T: Number>() -> i32 {
    T::MAX_EXPONENT * 3 / 4
}

/// Whether a magnitude is far from both underflow and overflow. Zero and NaN are not.
pub(crate) fn is_safe<T: Number>(magnitude: f64) -> bool {
    (power_of_two(-safe_exponent::<T>())..power_of_two(safe_exponent::<T>() + 1)).contains(&magnitude)
}

/// The shift that brings the largest element of `a` into the safe range, as far as that loses no bits.
pub(crate) fn safe_shift<T: Number>(a: MatRef<T>) -> i32 {
    let Some(largest) = exponent(largest_part(a)) else { return 0 };
    let shift = largest.clamp(-safe_exponent::<T>(), safe_exponent::<T>()) - largest;
    if shift >= 0 {
        return shift;
    }
    let elements = a.col_iter().flat_map(|col| col.iter());
    let smallest = elements.filter_map(|x| exponent(x.magnitude())).fold(largest, i32::min);
    shift.max(1 - T::MAX_EXPONENT - smallest).min(0)
}

/// Applies the [`safe_shift`], and returns it.
pub(crate) fn make_safe<T: Number>(a: MatMut<T>) -> i32 {
    let shift = safe_shift(a.rb());
    apply_shift(a, shift);
    shift
}

/// Brings the largest element of `a` into `[1, 2)`, and returns the shift. Negligible elements may underflow.
pub(crate) fn normalize<T: Number>(a: MatMut<T>) -> Result<i32, Fault> {
    let largest = largest_part(a.rb());
    if !largest.is_finite() {
        return Err(Fault::NotFinite);
    }
    let shift = -exponent(largest).unwrap_or(0);
    apply_shift(a, shift);
    Ok(shift)
}

/// Whether the `pivots` are all safe, and their ratios use at most half of the exponent range.
pub(crate) fn are_well_scaled<T: Number>(pivots: impl Iterator<Item = T>) -> bool {
    let (mut smallest, mut largest) = (f64::INFINITY, 0.0);
    for magnitude in pivots.map(T::magnitude) {
        if !is_safe::<T>(magnitude) {
            return false;
        }
        (smallest, largest) = (magnitude.min(smallest), magnitude.max(largest));
    }
    largest <= smallest * power_of_two(T::MAX_EXPONENT / 2)
}
