//! Chooses the tiles of a matrix product.

use crate::cuda::*;
use opsmith_kernels::__private::MOST_COLUMNS;
use opsmith_kernels::__private::gpu::Geometry;

/// One running sum of more terms than this would lose accuracy.
const LONGEST_RUN: usize = 256;

static TEMPLATE: Template = Template { name: "matmul", sources: &[SCALAR, include_str!("kernel.cu")] };

cooperative!(KERNEL: takes, run);

fn takes(nest: &LoopNest<'_>) -> bool {
    let [m, k, n] = nest.first_dims();
    // A thread for each of many columns would read all of `x` again and again.
    let is_broad = n > MOST_COLUMNS && m.max(k) > LAST_ORDER / 2;
    is_broad || LastTraced([8, 7, 7, 5]).is_past(nest, [m, k, held(n)], |[m, k, n]| m * k + (m + k) * n)
}

fn run(job: Job<'_>) -> Result<()> {
    let [m, k, n] = job.nest.first_dims();
    // A tile has `side` x `side` threads, and each of those `each` x `each` sums.
    let each = if scalar_bytes(job.nest.dtype(0)) > 8 { 2 } else { 4 };
    let side = m.min(n).div_ceil(each).clamp(4, 16).next_power_of_two();
    let threads = (side * side).max(128);
    let tiles = [m, n].map(|len| len.div_ceil(side * each));
    let run = if k > LONGEST_RUN && job.nest.dtype(0).is_inexact() { LONGEST_RUN } else { 0 };
    let constants = [("THREADS", threads), ("SIDE", side), ("EACH", each), ("RUN", run)];
    let blocks = (job.nest.count() * tiles[0] * tiles[1]).div_ceil(threads / (side * side));
    job.run(
        &TEMPLATE,
        &constants.map(|(name, value)| (name, value as i64)),
        Geometry { blocks, threads, shared_bytes: 0 },
        &tiles.map(|count| count as u64),
    )
}
