//! These are found by a lint, which runs only in a file with no other mistake.

use opsmith::body::*;

// Mistake: a bound that does not fit a plain integer.
#[op]
fn caps<T: Float>(x: Vector<T, N>) -> T {
    x.sum() * (x.rows() as u8).min(300) as T
}

// Mistake: a literal that fits no lane.
#[op]
fn shifts<T: Index>(x: T) -> T {
    x + 10_000_000_000_000_000_000
}

fn main() {}
