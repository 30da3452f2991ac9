//! How the exponential of a matrix is summed.

/// Below this norm, the terms after degree 9 are lost in single precision, and those after 16 in double.
pub const RADIUS: f64 = 0.78;

/// With up to this many squarings, scaling costs even the smallest normal number only a few digits.
pub const HARMLESS_SQUARINGS: i32 = 8;
/// Balancing may stop anywhere. Each pass takes about the square root of what is left to gain.
pub const MOST_BALANCING_PASSES: u32 = 32;

/// The square root of the degree, which is how many terms Paterson and Stockmeyer's scheme takes at a time.
pub const fn stride(epsilon: f64) -> usize {
    if epsilon > f64::EPSILON { 3 } else { 4 }
}

/// The series of `exp(x) - 1`.
pub const COEFFICIENTS: [f64; 17] = {
    let (mut all, mut factorial, mut k) = ([0.0; 17], 1.0, 1);
    while k < all.len() {
        factorial *= k as f64;
        all[k] = 1.0 / factorial;
        k += 1;
    }
    all
};
