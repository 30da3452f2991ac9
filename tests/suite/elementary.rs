//! The elementary functions of lanes, against those of `f64` and the errors that their docs state.

use opsmith::body::*;
use std::f64::consts::{FRAC_PI_2, PI};

macro_rules! functions {
    (|$x:ident, $y:ident| $($call:expr => $ulps:literal,)*) => {
        #[allow(unstable_name_collisions)]
        const FUNCTIONS: &[(&str, fn(f64, f64) -> f64, u64)] = &[$((stringify!($call), |$x, $y| { let _ = $y; $call }, $ulps)),*];

        #[op]
        fn all<T: Float>($x: T, $y: T) -> Vector<T, 27> {
            Vector::new([$($call),*])
        }
    };
}

/// The C library's, which Rust has no stable method for.
trait Erf {
    fn erf(self) -> f64;
}

impl Erf for f64 {
    #[expect(unsafe_code)]
    fn erf(self) -> f64 {
        unsafe extern "C" {
            safe fn erf(x: f64) -> f64;
        }
        erf(self)
    }
}

functions! { |x, y|
    x.exp() => 1,
    x.exp_m1() => 2,
    x.ln() => 1,
    x.ln_1p() => 2,
    x.powf(y) => 2,
    x.tanh() => 3,
    x.sin() => 1,
    x.cos() => 1,
    x.tan() => 3,
    x.atan2(y) => 2,
    x.atan() => 2,
    x.asin() => 3,
    x.acos() => 3,
    x.hypot(y) => 2,
    x.log2() => 1,
    x.exp2() => 1,
    x.cbrt() => 1,
    x.erf() => 2,
    x.sinh() => 3,
    x.cosh() => 2,
    x.signum() => 0,
    x.fract() => 0,
    x.floor() => 0,
    x.ceil() => 0,
    x.trunc() => 0,
    x.round() => 0,
    x.clamp(-1.0, 2.0) => 0,
}

#[op]
fn whole_part<T: Float>(x: T) -> Int<T> {
    x as Int<T>
}

/// Numbers in [-1, 1).
fn random(mut state: u64) -> impl Iterator<Item = f64> {
    std::iter::repeat_with(move || {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (state as i64) as f64 / 2.0_f64.powi(63)
    })
}

/// Pairs of arguments for a dtype whose exponents reach `reach`, and which has these extreme values.
fn arguments(reach: f64, extremes: &[f64]) -> Vec<(f64, f64)> {
    let edges = [0.0, 0.5, 1.0, 2.0, 2.5, 3.0, 0.3, 0.72, PI, 2e9, 3e9, 9e18, 1e19, f64::INFINITY, f64::NAN];
    let edges = Vec::from_iter(edges.iter().chain(extremes).flat_map(|&edge| [edge, -edge]));
    let mut pairs = Vec::from_iter(edges.iter().flat_map(|&x| edges.iter().map(move |&y| (x, y))));
    for ((a, b), turns) in random(1).zip(random(2)).zip(1..60_000) {
        let anywhere = (a * reach * 1.06).exp2().copysign(b);
        pairs.extend([(a, b), (a * 4.0, b * 40.0), (a * reach * 0.8, b), (anywhere, (b * reach).exp2())]);
        pairs.extend([((a * 40.0).exp2().copysign(b), (b * 9.0).round()), (f64::from(turns) * FRAC_PI_2, a)]);
        // Powers across the whole range, from bases on the way to 1.
        let base = 1.0 + a.powi(2 * (turns % 8) + 1) * 0.5;
        pairs.push((base, b * reach * 1.06 / base.log2()));
    }
    pairs
}

macro_rules! within_their_bounds {
    ($test:ident, $float:ty, $int:ty) => {
        #[test]
        fn $test() {
            let (largest, normal, least) = (<$float>::MAX, <$float>::MIN_POSITIVE, <$float>::from_bits(1));
            let (no_fraction, below_half) = (1.0 / <$float>::EPSILON, (0.5 as $float).next_down());
            let extremes = [largest, normal, least, no_fraction + 1.0, no_fraction - 0.5, below_half];
            let pairs = arguments(<$float>::MAX_EXP.into(), &extremes.map(f64::from));
            let (xs, ys): (Vec<$float>, Vec<$float>) = pairs.iter().map(|&(x, y)| (x as $float, y as $float)).unzip();

            let results = all(&xs, &ys).unwrap();
            for (column, &(name, reference, ulps)) in FUNCTIONS.iter().enumerate() {
                for (row, (&x, &y)) in xs.iter().zip(&ys).enumerate() {
                    let (got, wanted) = (results[[row, column]], reference(x.into(), y.into()) as $float);
                    let is_near = u64::from(got.to_bits().abs_diff(wanted.to_bits())) <= ulps;
                    let is_right = if wanted.is_nan() { got.is_nan() } else { is_near && !got.is_nan() };
                    assert!(is_right, "{name} is {got:e}, not {wanted:e}, for x = {x:e} and y = {y:e}");
                }
            }
            let wanted = xs.iter().map(|&x| i64::from(x as $int));
            let wrong = whole_part(&xs).unwrap().as_slice().iter().zip(wanted).position(|(&got, wanted)| got != wanted);
            assert_eq!(wrong.map(|at| xs[at]), None);
        }
    };
}

within_their_bounds!(singles, f32, i32);
within_their_bounds!(doubles, f64, i64);

/// Of all numbers, these are nearest to a multiple of π/2. Some C libraries are 8 ulps off at the second.
#[test]
fn the_hardest_angles() {
    let cos = FUNCTIONS.iter().position(|(name, ..)| *name == "x.cos()").unwrap();
    assert_eq!(all(&(16_367_173.0 * 2.0_f32.powi(72)), &0.0_f32).unwrap()[[cos]], -1.614_769_8e-9);
    assert_eq!(Plain::from(6_381_956_970_095_103.0 * 2.0_f64.powi(797)).cos().value(), -4.687_165_924_254_628e-19);
}

#[test]
fn whole_powers_are_within_their_exponent() {
    for (x, exponent) in random(3).map(|x| x * 3.0).zip((-40..=40_i32).cycle()).take(50_000) {
        let (got, wanted) = (Plain::from(x).powi(exponent).value(), x.powf(exponent.into()));
        assert!(got.to_bits().abs_diff(wanted.to_bits()) <= exponent.unsigned_abs().into(), "{x}^{exponent} is {got}");
    }
    assert_eq!(Plain::from(-1.0).powi(i32::MIN).value(), 1.0);
}

#[test]
fn every_lane_gives_the_same_bits() {
    opsmith::conformance::check(All::op()).unwrap();
    opsmith::conformance::check(WholePart::op()).unwrap();
}
