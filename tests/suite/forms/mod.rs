//! Lines, tables, totals and integers, and bodies made of other bodies.

mod composition;
mod integers;
mod lines;
mod tables;
mod totals;

use opsmith::{Context, Isa};
use std::sync::Arc;

/// Each instruction set on one thread, and then several threads.
fn contexts() -> Vec<Context> {
    let pool = |threads| Arc::new(rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap());
    let alone = Isa::available().map(|isa| Context::serial().with_isa(isa));
    alone.chain([2, 5].map(|threads| Context::new().with_pool(pool(threads)))).collect()
}

/// The high bits of a linear congruential sequence.
fn random(mut state: u64) -> impl Iterator<Item = u64> {
    std::iter::repeat_with(move || {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        state ^ state >> 29
    })
}

/// Numbers in [0, 1).
fn fractions(seed: u64, count: usize) -> Vec<f32> {
    random(seed).map(|bits| (bits >> 40) as f32 / (1 << 24) as f32).take(count).collect()
}
