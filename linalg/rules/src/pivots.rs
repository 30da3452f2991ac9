//! When a pivot is *lost*: nothing but the rounding error of the sum that made it.
//!
//! An *allowance* is the error of a sum, as a fraction of the sizes of its terms. `epsilon` is that of the dtype.

/// A term with a factor that is itself lost counts this many times over, which covers the chance that it is small.
pub const LOST_WEIGHT: f64 = 16.0;

/// For pivot `k` of LU. A random matrix's last pivot is that small with a chance of about `n / 8` allowances.
#[inline(always)]
pub fn pivot_allowance(epsilon: f64, n: usize, k: usize) -> f64 {
    if k + 1 == n && n > 8 { epsilon * 8.0 / n as f64 } else { epsilon }
}

/// For the other entries of `L` and `U`, several of which must be lost before that matters.
#[inline(always)]
pub fn entry_allowance(epsilon: f64, n: usize) -> f64 {
    if n > 128 { epsilon * 256.0 / n as f64 } else { 2.0 * epsilon }
}

/// A pivot of LU under this fraction of its terms has lost two fifths of its digits.
#[inline(always)]
pub fn dwindled(epsilon: f64) -> f64 {
    if epsilon > f64::EPSILON { 1.0 / 512.0 } else { 1.0 / 2_097_152.0 }
}

/// Pivot `k` of Cholesky must exceed this fraction of its diagonal entry. `[[1, 1], [1, 1 + ε]]` just does.
#[inline(always)]
pub fn cholesky_allowance(epsilon: f64, k: usize) -> f64 {
    epsilon * 0.984_375 * k.clamp(1, 3) as f64
}
