//! Which singular values count as zero by default.
//!
//! NumPy's cut-offs suit double precision, in which it computes whatever the dtype. Beside those, a value counts as zero
//! if rounding errors could explain it, each in proportion to its own entry. So neither the length of the columns nor
//! their units change the rank.

/// NumPy's, as a fraction of the largest value.
pub const PSEUDO_INVERSE_CUTOFF: f64 = 1e-15;

/// The error of an entry, in ε. It allows for a few roundings in whatever made the matrix.
pub const ENTRY_NOISE: f64 = 4.0;

/// NumPy's, as a fraction of the largest value.
#[inline(always)]
pub fn least_squares_cutoff(rows: usize, cols: usize) -> f64 {
    rows.max(cols) as f64 * f64::EPSILON
}

/// The error that reduction to two diagonals leaves in a value, in ε of the largest. Longer sums are taken in halves.
#[inline(always)]
pub fn reduction_noise(rows: usize, cols: usize) -> f64 {
    ENTRY_NOISE + rows.max(cols).min(512) as f64 / 2.0
}
