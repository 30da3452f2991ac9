//! Chooses the tiles of a matrix product.

use super::{scalar_bytes, template};
use opsmith_kernels::__private::Job;
use opsmith_kernels::__private::gpu::Geometry;
use opsmith_kernels::Result;

/// One running sum of more terms than this would lose accuracy.
const LONGEST_RUN: usize = 256;

pub(crate) fn matmul(job: Job<'_>, [m, k, n]: [usize; 3]) -> Result<()> {
    // A tile has `side` x `side` threads, and each of those `each` x `each` sums.
    let each = if scalar_bytes(job.dtype(0)) > 8 { 2 } else { 4 };
    let side = m.min(n).div_ceil(each).clamp(4, 16).next_power_of_two();
    let threads = (side * side).max(128);
    let tiles = [m, n].map(|len| len.div_ceil(side * each));
    let run = if k > LONGEST_RUN && job.dtype(0).is_inexact() { LONGEST_RUN } else { 0 };
    let constants = [("THREADS", threads), ("SIDE", side), ("EACH", each), ("RUN", run)];
    let blocks = (job.walk.count() * tiles[0] * tiles[1]).div_ceil(threads / (side * side));
    job.run(
        template!("matmul": "scalar.cuh", "matmul.cu"),
        &constants.map(|(name, value)| (name, value as i64)),
        Geometry { blocks, threads, shared_bytes: 0 },
        &tiles.map(|count| count as u64),
    )
}
