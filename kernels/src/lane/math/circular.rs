//! The sine and cosine of any angle.

use super::parts::nearest;
use super::wide::{HALF_PI, Wide};
use super::{by_precision, polynomial, two_to};
use crate::lane::{Float, repeat, select};
use opsmith_macros::lanewise;
use std::f64::consts::FRAC_2_PI;

/// The fraction of 2/π, in digits of 48 bits.
#[rustfmt::skip]
const TWO_OVER_PI: [i64; 25] = [
    0xA2F9_836E_4E44, 0x1529_FC27_57D1, 0xF534_DDC0_DB62, 0x9599_3C43_9041, 0xFE51_63AB_DEBB,
    0xC561_B724_6E3A, 0x424D_D2E0_0649, 0x2EEA_09D1_921C, 0xFE1D_EB1C_B129, 0xA73E_E882_35F5,
    0x2EBB_4484_E99C, 0x7026_B45F_7E41, 0x3991_D639_8353, 0x39F4_9C84_5F8B, 0xBDF9_283B_1FF8,
    0x97FF_DE05_980F, 0xEF2F_118B_5A0A, 0x6D1F_6D36_7ECF, 0x27CB_09B7_4F46, 0x3F66_9E5F_EA2D,
    0x7527_BAC7_EBE5, 0xF17B_3D07_39F7, 0x8A52_92EA_6BFB, 0x5FB1_1F8D_5D08, 0x5603_3046_FC7B,
];

/// Digits that leave full precision even in the angle that is nearest to a multiple of π/2.
const WINDOW: usize = 5;

const INVERSE_FACTORIALS: [f64; 18] = {
    let (mut table, mut factorial, mut n) = ([1.0; 18], 1.0, 1);
    while n < table.len() {
        factorial *= n as f64;
        (table[n], n) = (1.0 / factorial, n + 1);
    }
    table
};

/// A whole number of quarter turns, and the high and low parts of the rest of an angle.
type Reduced<R> = (R, R, R);

#[lanewise]
pub fn sin_cos<R: Float>(x: R) -> (R, R) {
    let mut reduced = reduce(x.abs());
    // A loop of one step is a branch on every device.
    let is_far = x.abs().gt(R::from(two_to(by_precision::<R, _>(15, 35)))) & x.is_finite();
    repeat(1, &mut reduced, |_| is_far, |reduced, _| *reduced = select(is_far, reduce_far(x.abs()), *reduced));
    let (quarters, high, low) = reduced;

    let (square, terms) = (high * high, by_precision::<R, _>(4, 8));
    let leading = (high * -0.5).mul_add(high, R::one());
    let odd = polynomial(-square, terms, |k| -INVERSE_FACTORIALS[2 * k + 3]);
    let sin = high + (high * square).mul_add(odd, low * leading);
    let even = polynomial(-square, terms.min(7), |k| INVERSE_FACTORIALS[2 * k + 4]);
    let lost = (high * -0.5).mul_add(high, R::one() - leading);
    let cos = leading + (square * square).mul_add(even, (-high).mul_add(low, lost));

    let quarters = within_a_turn(quarters);
    let (sin, cos) = select(quarters.abs().eq(R::one()), (cos * quarters, -sin * quarters), (sin, cos));
    let (sin, cos) = select(quarters.abs().eq(R::from(2.0)), (-sin, -cos), (sin, cos));
    (sin * R::one().copysign(x), cos)
}

/// Takes whole turns from a number of quarter turns, exactly, and leaves from -2 to 2.
#[lanewise]
fn within_a_turn<R: Float>(quarters: R) -> R {
    nearest(quarters * 0.25).mul_add(R::from(-4.0), quarters)
}

/// Subtracts a multiple of π/2 in three parts, after Cody and Waite.
#[lanewise]
fn reduce<R: Float>(angle: R) -> Reduced<R> {
    let (quarters, (first, second, third)) = (nearest(angle * FRAC_2_PI), HALF_PI.parts::<R>());
    let (exact, rest) = ((-quarters).mul_add(first, angle), Wide::product(-quarters, second));
    let Wide { high, low } = Wide::new(exact).plus(Wide { low: (-quarters).mul_add(third, rest.low), ..rest });
    (quarters, high, low)
}

/// Multiplies by just those digits of 2/π that neither make whole turns nor are lost in rounding (Payne and Hanek,
/// *Radian reduction for trigonometric functions*, 1983).
#[lanewise]
fn reduce_far<R: Float>(mut angle: R) -> Reduced<R> {
    let bits = by_precision::<R, _>(24, 48);
    let digit = |at: usize| {
        let half = TWO_OVER_PI[at / 2] >> (24 - at % 2 * 24) & 0xFF_FFFF;
        R::from(by_precision::<R, _>(half, TWO_OVER_PI[at]) as f64)
    };
    let mut window = [R::zero(); WINDOW];
    for (at, place) in window.iter_mut().enumerate() {
        *place = digit(at);
    }
    for first in 1..by_precision::<R, _>(5, 21) {
        let makes_whole_turns = angle.ge(R::from(4.0 * two_to(bits) / R::EPSILON));
        angle = select(makes_whole_turns, angle * two_to(-bits), angle);
        for (at, place) in window.iter_mut().enumerate() {
            *place = select(makes_whole_turns, digit(first + at), *place);
        }
    }

    let (mut quarters, mut rest) = (R::zero(), Wide::new(R::zero()));
    for &digit in &window {
        angle *= two_to(-bits);
        let product = Wide::product(angle, digit);
        for &part in &[product.high, product.low] {
            rest = rest.plus(Wide::new(within_a_turn(part)));
            let whole = nearest(rest.high);
            (quarters, rest) = (quarters + whole, Wide::sum(rest.high - whole, rest.low));
        }
    }
    let Wide { high, low } = rest.times(HALF_PI.wide());
    (quarters, high, low)
}
