//! The SVD by a team of threads.

use crate::cuda::*;

static TEMPLATE: Template = Template { name: "svd", sources: &[TEAMS, SPECTRUM, include_str!("kernel.cu")] };

cooperative!(KERNEL: takes, run);

fn takes(nest: &LoopNest<'_>) -> bool {
    let [m, n, _, u, v] = nest.first_dims();
    LastTraced([6, 5, 5, 4])
        .is_past(nest, [m, n, u.max(v)], |[m, n, columns]| m * n + m.max(n) * columns + m.min(n).pow(2))
        && (nest.flag("compute_uv") || !yields(nest, SPECTRAL))
}

fn run(job: Job<'_>) -> Result<()> {
    let ([m, n, short, u, v], with_vectors) = (job.nest.first_dims(), job.nest.flag("compute_uv"));
    let (long, columns, right) = (m.max(n), u.max(v), if with_vectors { padded(short, short) } else { 0 });
    let arrays = &[padded(columns, long), right, right, short, short, 2 * short, 2 * short];
    Task { sides: [long, columns], arrays, parts: 1 }.run(job, &TEMPLATE, &[("WITH_VECTORS", with_vectors.into())], &[])
}
